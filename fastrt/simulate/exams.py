"""A simulated sitting of one fixed form."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

import numpy as np

from fastrt.data.core import KINDS
from fastrt.data.seconds import by_item, check_named, checked_seconds
from fastrt.errors import InputError, check_whole
from fastrt.model.bank import ItemBank
from fastrt.model.families import DEFAULT
from fastrt.runtime.arrays import Floats
from fastrt.simulate import conduct
from fastrt.simulate.banks import item_bank
from fastrt.simulate.draws import draw_persons, random_answers, responses, times
from fastrt.simulate.truth import Exam


def _check_design(bank: ItemBank, steadiness: float | None, options: int | None) -> None:
    if steadiness is not None and not steadiness > 2:
        raise InputError(f"steadiness must be over 2, not {steadiness!r}.")
    if options is not None:
        check_whole(options=(options, 2))
        if options > len(ascii_uppercase):
            raise InputError(f"{options:,} options exceed the limit of {len(ascii_uppercase)}.")
        if set(bank.responses.categories) != {(0, 1)}:
            raise InputError("Options are simulated for items that are scored 0 and 1.")


def _limits(bank: ItemBank, time_limit: Any) -> Floats:
    given = checked_seconds("time_limit", time_limit)
    check_named("time_limit", given, bank.names)
    return np.nan_to_num(by_item("time_limit", given, bank.names), nan=np.inf, posinf=np.inf)


def exam(
    persons: int,
    items: int | ItemBank,
    seed: Any = 0,
    *,
    warm_up: float = 0.0,
    speeded: float = 0.0,
    careless: float = 0.0,
    shift: float = 1.5,
    span: float = 0.3,
    missing: float = 0.0,
    trait: str = "normal",
    model: str | Sequence[str] = DEFAULT,
    categories: int = 5,
    steadiness: float | None = None,
    time_limit: float | str | Mapping[Any, Any] | None = None,
    rapid_guessers: float = 0.0,
    guessed: float = 0.3,
    preknowledge: float = 0.0,
    leaked: float = 0.3,
    leak_speed: float = 2.0,
    leak_accuracy: float = 0.92,
    copiers: float = 0.0,
    copied: float = 0.6,
    options: int | None = None,
    item_seed: Any = None,
) -> Exam:
    """Simulate times and responses, for a number of items of a `model`, or for a bank.

    A share `warm_up` of the persons is `shift` slower on the first `span` of the items, `speeded`
    are as much faster on the last, and `careless` choose any category. `missing` cells are blank,
    and so is a measure that the bank lacks. Abilities come from its population, whose shape
    a `trait` of "t5" or "beta" replaces.

    Persons differ in `steadiness` by that ν, and times stop at the `time_limit`, as `read` has it.
    `rapid_guessers` each guess their own `guessed` share of the items, in about 4% of the usual
    time. Those with `preknowledge` all know the same `leaked` share, on which they are `leak_speed`
    times as fast, and right with the chance `leak_accuracy`. `copiers` each take the `copied` share
    of their answers from an ordinary person of their own. With `options`, everyone chooses among so
    many, and the bank has the key. None of these changes the rest of a seed's data. Exams with one
    `item_seed` share their leak and their key.
    """
    check_whole(persons=(persons, 1))
    shares = [warm_up, speeded, careless, 1 - warm_up - speeded - careless]
    cast = [rapid_guessers, preknowledge, copiers, copiers]
    others = span, missing, guessed, leaked, leak_accuracy, copied
    if not all(0 <= own <= 1 for own in (*shares, *cast, *others)) or sum(cast) > shares[3] + 1e-9:
        raise InputError(
            "Shares must lie between 0 and 1, and those of persons, with a source for each copier, "
            "add up to at most 1."
        )
    if not 0 < leak_speed < np.inf:
        raise InputError(f"leak_speed must be positive, not {leak_speed!r}.")
    rng = np.random.default_rng(seed)
    if not isinstance(bank := items, ItemBank):
        bank = item_bank(bank, rng, model=model, categories=categories)
    elif model != DEFAULT:
        raise InputError("A bank has its own models. Give a number of items, or no model.")
    _check_design(bank, steadiness, options)
    tau, theta = draw_persons(persons, bank, trait, rng)
    kinds = rng.choice(4, persons, p=shares)
    length, shifts = round(span * len(bank)), np.zeros((4, len(bank)))
    shifts[0, :length], shifts[1, len(bank) - length :] = shift, -shift
    shape = persons, len(bank)
    timed, answered = (kind in bank.kinds for kind in KINDS)
    seconds = times(tau, bank, rng, shifts[kinds]) if timed else np.full(shape, np.nan)
    answers = responses(theta, bank, rng) if answered else np.full(shape, np.nan)
    if answered and careless:
        answers[kinds == 2] = random_answers(int((kinds == 2).sum()), bank, rng)
    blank = rng.random(shape) < missing if missing else None
    behaviour = np.array(["warm_up", "speeded", "careless", "ordinary"], object)[kinds]
    source, guesses = np.full(persons, -1), np.zeros(shape, bool)
    found = Exam(seconds, answers, bank, tau, theta, behaviour, source, guesses, [])
    # The rest draws from streams of its own, which leave that of `seed` where it was.
    if any(cast) or steadiness is not None or options is not None:
        rng, item_rng = rng.spawn(2)
        item_rng = item_rng if item_seed is None else np.random.default_rng([item_seed, 2])
        if timed and steadiness is not None:
            conduct.vary_steadiness(found, shifts[kinds], steadiness, rng)
        guessers, knowers, takers, givers, _ = conduct.cast(
            np.flatnonzero(kinds == 3), persons, cast, rng
        )
        leak = conduct.some_items(1, len(bank), leaked, item_rng)[0]
        if rapid_guessers:
            conduct.guess_rapidly(found, guessers, guessed, options or conduct.USUAL_OPTIONS, rng)
        if preknowledge:
            conduct.recall(found, knowers, leak, leak_speed, leak_accuracy, rng)
        if options is not None:
            conduct.choose_options(found, options, item_rng, rng)
        conduct.copy(found, takers[: len(givers)], givers[: len(takers)], copied, rng)
    if timed and time_limit is not None:
        found.bank = found.bank.replace(time_limit=_limits(bank, time_limit))
        np.minimum(seconds, found.bank.time_limit, out=seconds)
    if blank is not None:
        seconds[blank] = answers[blank] = np.nan
        guesses[blank] = False
    if found.chosen is not None:
        found.chosen[np.isnan(answers)] = 0
    return found
