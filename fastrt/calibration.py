"""`calibrate`: both models, and the null distributions that screening needs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import compress
from operator import attrgetter
from typing import Any

import numpy as np

from fastrt.choices import FITTED_TRAITS, JOINT_METHODS, RAPID, RESPONSE_METHODS, TIME_METHODS
from fastrt.data.core import Data, Kind, united
from fastrt.data.seconds import AUTO, checked_seconds
from fastrt.errors import InputError, check_choice, counted, listing
from fastrt.estimation.rapid import effortful_sample, find_thresholds
from fastrt.io.inputs import check_bank, kept_blocks
from fastrt.io.marking import with_marking
from fastrt.io.options import as_list
from fastrt.io.selection import select_items
from fastrt.io.sitting import Overrides, codes_checked, under_rules
from fastrt.model.bank import ItemBank
from fastrt.model.rules import Rules
from fastrt.runtime.blocks import Blocks


def _converged(fit: Any) -> ItemBank:
    if not fit.converged:
        raise InputError(f"{fit.message} Try the default method, add persons, or leave items out.")
    return fit.bank


def fit_models(
    blocks: Blocks[Data],
    kinds: Sequence[Kind],
    time_method: str,
    response_method: str,
    anchors: ItemBank | None = None,
    seed: int | None = 0,
    reference: str | None = None,
    **response_options: Any,
) -> ItemBank:
    banks = []
    for kind in kinds:
        own = anchors if anchors is not None and kind in anchors.kinds else None
        fit: Any
        if kind == "times":
            from fastrt.timing.fit import fit_lognormal

            fit = fit_lognormal(blocks, time_method, anchors=own, reference=reference, seed=seed)
        else:
            from fastrt.irt.fit import fit_irt

            fit = fit_irt(
                blocks,
                method=response_method,
                anchors=own,
                reference=reference,
                seed=seed,
                **response_options,
            )
        banks.append(_converged(fit))
    return reduce(ItemBank.join, banks)


def _describe(rules: Rules) -> list[str]:
    parts = [f"unscored {listing(rules.unscored)}"] if rules.unscored else []
    if rules.scale:
        parts.append(f"scaled = {rules.scale.intercept:g} + {rules.scale.slope:g} × theta")
    parts += [f"{name} from {score:g}" for name, score in rules.cut_scores.items()]
    parts += [f"a key for {counted(len(rules.key), 'item')}"] if rules.key else []
    parts += ["omitted answers are wrong"] if rules.omits == "wrong" else []
    return [f"Rules: {'; '.join(parts)}."] if parts else []


def _rules(
    blocks: Blocks[Data], anchors: ItemBank | None, given: Overrides
) -> tuple[Rules, list[str]]:
    """The new bank's rules, and its notes on them. Anchors set the scale of θ, so theirs hold."""
    kinds, keyed, omits = next(iter(blocks.map(attrgetter("kinds", "key", "omits"))))
    inherited, notes = Rules(), list[str]()
    if anchors is not None and "responses" in anchors.kinds and "responses" in kinds:
        anchors, notes = under_rules(anchors, given)
        inherited = anchors.rules
    keys = blocks.map(attrgetter("key")) if keyed else [inherited.key or {}]
    key = {item: answers for own in keys for item, answers in own.items()} or None
    rules = replace(inherited.overridden(given.scale, given.cuts), key=key, omits=omits)
    if given.unscored is not None or rules.unscored:
        names = united(blocks.map(attrgetter("items")))
        unscored = set(select_items(map(str, as_list(given.unscored)), names, "--unscored"))
        if anchors is not None:
            stay = np.isin(anchors.numbers(names), anchors.numbers(inherited.unscored))
            unscored |= set(compress(names, stay))
        rules = replace(rules, unscored=[name for name in names if name in unscored])
    return rules, notes + _describe(rules)


def calibrate(
    data: Any,
    time_method: str = "ml",
    response_method: str = "auto",
    *,
    model: str | Mapping[Any, str] | None = None,
    guessing: float | None = None,
    dimensions: Mapping[Any, Any] | None = None,
    trait: str = "normal",
    unscored: Sequence[Any] | None = None,
    scale: Any = None,
    cuts: Mapping[Any, float | None] | None = None,
    anchors: ItemBank | None = None,
    reference: str | None = None,
    joint: bool = False,
    rapid: str = "keep",
    rapid_threshold: float | str | Mapping[Any, Any] | None = None,
    seed: int | None = 0,
    nulls: bool = True,
    **options: Any,
) -> ItemBank:
    """Fit a model to each measure in the data, and with `nulls` what screening needs.

    `data` may also be paths, which are streamed, or a Dask dataframe. `options` are then those
    of `read`, and `client` names a Dask client. A fit that does not converge is an error.

    A `group` and `covariates` enter both models, and the `reference` group sets their scales.
    `joint` fits the two models as one, by `fit_joint`.

    `rapid="drop"` leaves answers that took less than their item's threshold out of both models.
    That is a tenth of its mean time and at most 10 s, or `rapid_threshold`: seconds, or a mapping
    from items to seconds. The bank stores the thresholds in either case.

    The bank stores the key, `omits` and these rules: `unscored` items (names, patterns or ranges),
    the `scale` (slope and intercept), and `cuts` (each level's name and least scaled score). Those
    that are not given come from `anchors`. `model`, `guessing` and `dimensions` go to `fit_irt`.
    """
    check_choice("time_method", time_method, TIME_METHODS)
    check_choice("response_method", response_method, RESPONSE_METHODS)
    if dimensions is not None and (scale is not None or cuts):
        raise InputError("--scale and --cuts apply to one trait, so --dimensions takes neither.")
    check_choice("trait", trait, FITTED_TRAITS)
    check_choice("rapid", rapid, RAPID)
    rapid_threshold = checked_seconds("rapid_threshold", rapid_threshold)
    if joint:
        if dimensions is not None or trait != "normal":
            raise InputError("--joint fits one normal ability. Leave out --dimensions and --trait.")
        check_choice("With joint, time_method", time_method, ("ml",))
        check_choice("With joint, response_method", response_method, JOINT_METHODS)
    Rules().overridden(scale, cuts)  # to refuse bad ones before any work
    if anchors is not None:
        check_bank(anchors)
    data, options, notes = with_marking(data, options, anchors)
    blocks = kept_blocks(data, options, scores=model is not None)
    declared = next(iter(blocks.map(attrgetter("declared"))))
    if anchors is not None and anchors.declared is not None:
        list(codes_checked(blocks, anchors).map(len))
    rules, remarks = _rules(blocks, anchors, Overrides(unscored, scale, cuts))
    model = "2pl" if model is None else model
    kinds = next(iter(blocks.map(attrgetter("kinds"))))
    if dimensions is not None and "responses" not in kinds:
        raise InputError("--dimensions applies to responses, but the data have only times.")
    if rapid_threshold != AUTO and "times" not in kinds:
        raise InputError("--rapid-threshold applies to times, but the data have only responses.")
    sample, thresholds = blocks, dict[str, float]()
    if rapid == "drop":
        sample, thresholds, dropped = effortful_sample(blocks, rapid_threshold, anchors)
        notes = [*notes, dropped]
    shared: dict[str, Any] = {"model": model, "guessing": guessing}
    shared |= {"anchors": anchors, "reference": reference}
    if joint:
        from fastrt.joint.fit import fit_joint

        if len(kinds) == 1:
            raise InputError(f"--joint needs times and responses, but there are only {kinds[0]}.")
        bank = _converged(fit_joint(sample, method=response_method, **shared))
    else:
        shared |= {"dimensions": dimensions, "trait": trait}
        bank = fit_models(sample, kinds, time_method, response_method, seed=seed, **shared)
    if "times" in kinds:
        thresholds = thresholds or find_thresholds(blocks, rapid_threshold, anchors, bank)
        seconds = [thresholds.get(name, np.nan) for name in bank.names]
        bank = bank.replace(rapid=rapid, rapid_threshold=seconds)
    if rules.keywords() or notes or declared:
        notes = bank.notes + notes + remarks
        bank = bank.replace(**rules.keywords(), declared=declared, notes=notes)
    if not nulls:
        return bank
    from fastrt.security.null_fit import FEWEST_PERSONS, fit_nulls

    fitted = fit_nulls(blocks, bank)  # Screening sees every answer.
    few = [] if fitted else [f"Null distributions for screening need {FEWEST_PERSONS} persons."]
    return bank.replace(nulls=fitted, notes=bank.notes + few)
