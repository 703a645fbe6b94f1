"""What a programme reports of ability: raw and scaled scores, levels and the conversion table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastrt.data.cells import Cells
from fastrt.data.core import Data
from fastrt.data.rapid import Effortful
from fastrt.data.results import Table
from fastrt.data.tally import Count
from fastrt.errors import InputError, counted
from fastrt.io.inputs import check_bank
from fastrt.io.options import as_list
from fastrt.io.selection import select_items
from fastrt.io.sitting import Overrides, checked_rules
from fastrt.irt.ability import Ability, estimate_ability, summed_ability, timed_ability
from fastrt.irt.classification import Accuracy, Classified, classify, pattern_chances
from fastrt.irt.counted import counted_items, raw_scores
from fastrt.irt.summed import every_sum
from fastrt.model.bank import ItemBank
from fastrt.model.families import DEFAULT
from fastrt.model.rules import Rules
from fastrt.runtime.arrays import Floats
from fastrt.timing.speed import Speed


@dataclass(frozen=True)
class Standing:
    """Where some persons stand among the levels."""

    levels: list[Count]
    accuracy: Accuracy
    # Persons whose level would rise without their rapid answers, and those whose level falls.
    held: int = 0
    lowered: int = 0

    def __add__(self, other: "Standing") -> "Standing":
        levels = [own + more for own, more in zip(self.levels, other.levels, strict=True)]
        moved = self.held + other.held, self.lowered + other.lowered
        return Standing(levels, self.accuracy + other.accuracy, *moved)

    @property
    def overall(self) -> float:
        return self.accuracy.overall / (self.accuracy.weight or np.nan)

    def by_cut(self, rules: Rules) -> dict[str, float]:
        shares = self.accuracy.by_cut / (self.accuracy.weight or np.nan)
        return dict(zip(rules.cut_scores, shares.tolist(), strict=True))

    def describe(self, rules: Rules, weighted: bool) -> Iterator[str]:
        everyone, parts = sum(self.levels, Count()), []
        for name, own in zip(rules.levels, self.levels, strict=True):
            remarks = [f"from {rules.cuts[name]:.6g}"] if name in rules.cut_scores else []
            remarks += [own.weighted_share(everyone)] if weighted else []
            parts.append(f"{own.persons:,} {name}" + (f" ({'; '.join(remarks)})" * bool(remarks)))
        yield f"Levels: {', '.join(parts)}."
        if self.accuracy.weight:
            cuts = ", ".join(f"{name} {share:.1%}" for name, share in self.by_cut(rules).items())
            by_cut = f"; by cut, {cuts}" if len(self.levels) > 2 else ""
            yield f"Classification accuracy: {self.overall:.1%}{by_cut}."
        if self.held or self.lowered:
            yield (
                f"Leaving out rapid answers never raises a level: it would for "
                f"{counted(self.held, 'person')}, held at that of all their answers. It lowers or "
                f"blanks the level of {counted(self.lowered, 'person')}."
            )


class Reported(NamedTuple):
    ability: Ability
    columns: dict[str, Any]
    standing: Standing | None


def _scaled(theta: Floats, se: Floats, rules: Rules) -> dict[str, Any]:
    if rules.scale is None:
        return {}
    return {"scaled": rules.reported(theta), "scaled_se": rules.scale.slope * se}


def _level_columns(found: Classified, rules: Rules) -> dict[str, Any]:
    names = pa.array(rules.levels).take(pa.array(found.levels, mask=found.levels < 0))
    return {"level": names, "level_chance": found.chances}


def _usually_raw(block: Data, bank: ItemBank, method: str) -> bool:
    plain = set(bank.responses.models) == {DEFAULT} and not bank.rules.keywords()
    return not plain or method == "sum" or block.key is not None


def _report_subscores(
    block: Data, bank: ItemBank, method: str, tuning: float | None, raw: bool | None
) -> Reported:
    found: Any = estimate_ability(block, bank, method, tuning=tuning)
    columns = {}
    if _usually_raw(block, bank, method) if raw is None else raw:
        for name, answers in zip(found.traits, found.answers.T, strict=True):
            sums = raw_scores(block.cells("responses"), bank.trait(name)).astype(np.int32)
            columns[f"raw_{name}"] = pa.array(sums, mask=answers == 0)
    return Reported(found, columns, None)


def report_ability(
    block: Data,
    bank: ItemBank,
    method: str,
    tuning: float | None,
    raw: bool | None,
    speed: Speed | None = None,
    ceiling: Floats | None = None,
) -> Reported:
    """`speed`, if given, informs ability. Nobody gets a higher level than their `ceiling` has."""
    if bank.population.traits:
        return _report_subscores(block, bank, method, tuning, raw)
    rules, columns = bank.rules, dict[str, Any]()
    if speed is not None:
        ability, above = timed_ability(block, bank, method, speed, rules.theta_cuts)
    elif method == "sum":
        ability, above = summed_ability(block, bank, rules.theta_cuts)
    else:
        ability = estimate_ability(block, bank, method, tuning=tuning)
        above = pattern_chances(block, bank, ability.n_items) if rules.cuts else np.zeros((0, 0))
    if _usually_raw(block, bank, method) if raw is None else raw:
        sums = raw_scores(block.cells("responses"), bank).astype(np.int32)
        columns["raw"] = pa.array(sums, mask=ability.n_items == 0)
    columns |= _scaled(ability.theta, ability.se, rules)
    if not rules.cuts:
        return Reported(ability, columns, None)
    found, moved = classify(ability.theta, above, rules, block.mass()), []
    if ceiling is not None:
        capped = np.where(ceiling < ability.theta, ceiling, ability.theta)
        others = found.levels, classify(ceiling, above, rules, block.mass()).levels
        found = classify(capped, above, rules, block.mass())
        moved = [Count.of(block, levels > found.levels).persons for levels in others]
    sizes = [Count.of(block, found.levels == level) for level in range(len(rules.levels))]
    return Reported(
        ability, columns | _level_columns(found, rules), Standing(sizes, found.accuracy, *moved)
    )


def report_effortful(
    whole: Reported,
    found: Effortful,
    bank: ItemBank,
    method: str,
    tuning: float | None,
    speed: Speed | None,
) -> Reported:
    """Ability without rapid answers, beside the raw scores of the `whole` of them.

    Guessing fast is a way to have the hard items left out, so it must not raise a level.
    """
    ceiling = whole.ability.theta if bank.cuts else None
    own = report_ability(found.data, bank, method, tuning, False, speed, ceiling)
    n_rapid = found.n_responses.astype(np.int32)
    return own._replace(columns=whole.columns | own.columns | {"n_rapid": n_rapid})


def conversion_table(
    bank: ItemBank,
    items: Sequence[Any] | None = None,
    *,
    unscored: Sequence[Any] | None = None,
    scale: Any = None,
    cuts: Mapping[Any, float | None] | None = None,
) -> Table:
    """What the ability method "sum" gives each raw score, for a person who answers every item.

    `items` names those of one form, if the bank has more. The other options are those of `score`.
    """
    check_bank(bank)
    bank, notes = checked_rules(bank, Overrides(unscored, scale, cuts))
    entries, rules = list(map(str, as_list(items))), bank.rules
    names = select_items(entries, bank.names, "--items") if entries else bank.names
    form = Cells.dense(np.zeros((1, len(names)), np.int8), names)
    if (scored := counted_items(form, bank)) is None:
        raise InputError("None of these items counts: they are unscored, or set aside.")
    raw, found = every_sum(form, scored, rules.theta_cuts)
    columns = {"raw": raw, "theta": found.theta, "theta_se": found.se}
    columns |= _scaled(found.theta, found.se, rules)
    if rules.cuts:
        levels = classify(found.theta, found.above, rules, np.ones(len(raw)))
        columns |= _level_columns(levels, rules)
    lines = [f"Raw scores from {raw[0]} to {raw[-1]}, with answers to {found.answers[0]:,} items."]
    if (np.diff(found.theta) < 0).any():
        lines.append("Ability falls at some raw scores. Look for items with negative slopes.")
    return Table(columns, lines + notes)
