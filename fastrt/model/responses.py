"""A bank's response model: each item's family, its parameters, and the codes of its scores."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastrt.choices import MAX_CATEGORIES, MAX_CODE
from fastrt.data.results import FixedList
from fastrt.errors import InputError, check_choice
from fastrt.model.families import DEFAULT, FAMILIES
from fastrt.model.items import Items, Shape, formula, items_of
from fastrt.runtime.arrays import Bools, Floats, Ints, frozen

# Beyond these, exponentials overflow; no real item comes near.
LARGEST_SLOPE, LARGEST_STEP = 100.0, 1000.0
Categories: TypeAlias = tuple[int, ...]  # the code of each score
BINARY: Categories = (0, 1)
_LARGEST_LOGIT = 100.0  # stands for an extra of 0


class Selection(NamedTuple):
    """Some items as the engine takes them. Those that are set aside are left out."""

    items: Items
    values: Floats
    numbers: Ints  # where each of the items asked for stands among them, or −1


def logit(share: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.clip(np.log(share) - np.log1p(-share), -_LARGEST_LOGIT, _LARGEST_LOGIT)


def _shape_chances(shape: Shape, values: Floats, theta: Floats) -> Floats:
    """Scores by items by abilities."""
    own, trait = formula(shape), np.outer(values[:, 0], theta)
    offsets = own.forms[:, 1:] @ values[:, 1 : len(own.shift)].T
    logs, first = np.zeros((shape.scores, *trait.shape)), 0
    for length, powers in zip(own.lengths, own.powers, strict=True):
        terms = slice(first, first := first + length)
        forms = offsets[terms, :, None] + own.forms[terms, :1, None] * trait
        top = forms.max(axis=0)
        if length > 1:
            top += np.log(np.tensordot(own.signs[terms], np.exp(forms - top), 1))
        for score in np.flatnonzero(powers):
            logs[score] += powers[score] * top
    return np.exp(logs)


@lru_cache(maxsize=64)
def _whole_codes(codes: tuple[Any, ...]) -> Categories:
    """Empty unless they are rising whole codes."""
    valid = all(code in range(MAX_CODE + 1) for code in codes) and list(codes) == sorted(set(codes))
    return tuple(map(int, codes)) if valid else ()


class ResponseModel:
    """Arrays run over all of a bank's items. One whose slope is NaN is set aside."""

    def __init__(
        self,
        names: Sequence[str],
        slope: Floats,
        steps: Floats,
        extras: Mapping[str, Floats],
        models: Any,
        categories: Any,
    ) -> None:
        self.names, self.slope, self.steps, self.extras = names, slope, steps, extras
        self.used: Bools = frozen(~np.isnan(slope))
        known = ~np.isnan(steps)
        self.scores: Ints = frozen(np.maximum(known.sum(axis=1), 1) + 1)
        self.models = FixedList(self._models(models))
        self._check_range("slope", slope, LARGEST_SLOPE, self.used | known.any(axis=1))
        needed = self.used[:, None] & (np.arange(1, steps.shape[1] + 1) < self.scores[:, None])
        self._check_range(
            "steps" if steps.shape[1] > 1 else "intercept", steps, LARGEST_STEP, needed
        )
        for model in dict.fromkeys(self.models):
            self._check_family(model)
        given = [None] * len(names) if categories is None else list(categories)
        self.categories: list[Categories] = FixedList(self._categories(given))
        # Items of over two scores whose entry is None may be coded from 0 or from 1.
        unstated = [categories is not None and own is None for own in given]
        self.assumed: Bools = frozen(np.array(unstated) & (self.scores > 2))

    def stated_categories(self) -> list[Categories | None]:
        """None where the codes are only `assumed` to start at 0."""
        pairs = zip(self.categories, self.assumed.tolist(), strict=True)
        return [None if assumed else own for own, assumed in pairs]

    def _check_family(self, model: str) -> None:
        family = FAMILIES[model]
        if (
            family.binary
            and self.steps.shape[1] == 1
            and not (self.extras or family.extras or family.unit_slope)
        ):
            return
        own = self.used & (np.array(self.models) == model)
        most = 2 if family.binary else MAX_CATEGORIES
        remedy = (
            "Name its family in models, as graded or partial." if family.binary else "Merge some."
        )
        self.refuse(
            own & (self.scores > most), f"the {family.title} takes at most {most} scores. {remedy}"
        )
        if family.unit_slope:
            self.refuse(
                own & (self.slope != 1), f"the {family.title} has slopes of 1. For others, use 2pl."
            )
        if family.falling_steps:
            self.refuse(
                own & (np.diff(self.steps, axis=1) >= 0).any(axis=1),
                f"the steps of the {family.title} are out of order. Each must be under the one "
                "before, as mirt's d1, d2, … are. From thresholds b, take −slope × b.",
            )
        needed = {extra.name for extra in family.extras}
        for name in needed | self.extras.keys():
            values = self.extras.get(name, np.full(len(own), np.nan))
            if name in needed:
                self.refuse(
                    own & ~((values >= 0) & (values < 1)), f"{name} must lie from 0 to under 1."
                )
            else:
                self.refuse(
                    own & (np.abs(values) > 0),
                    f"the {family.title} has no {name}. Name its family in models.",
                )

    def _categories(self, given: list[Any]) -> list[Categories]:
        if len(given) != len(self.names):
            raise InputError("categories must have the codes of each item's scores.")
        categories = [
            tuple(range(scores)) if own is None else _whole_codes(tuple(own))
            for own, scores in zip(given, self.scores.tolist(), strict=True)
        ]
        found = np.array(list(map(len, categories)))
        self.refuse(
            (found == 0) | (self.used & (found != self.scores)),
            f"its categories must be rising whole codes up to {MAX_CODE}, one for each score.",
        )
        return categories

    def refuse(self, wrong: Bools, trouble: str) -> None:
        if np.count_nonzero(wrong):
            raise InputError(f"Item {self.names[int(np.argmax(wrong))]!r}: {trouble}")

    def _check_range(self, field: str, values: Floats, largest: float, needed: Bools) -> None:
        if np.count_nonzero(wrong := needed & ~(np.abs(values) < largest)):
            trouble = (
                f"{field} must lie between {-largest:g} and {largest:g}, not {values[wrong][0]:g}."
            )
            self.refuse(np.asarray(wrong.reshape(len(values), -1).any(axis=1)), trouble)

    def _models(self, given: Any) -> list[str]:
        if given is None and self.extras:  # Each item's family is the one that has its extras.
            by_extra = {
                extra.name: model for model, own in FAMILIES.items() for extra in own.extras
            }
            cases = [np.abs(values) > 0 for values in self.extras.values()]
            given = np.select(cases, [by_extra[name] for name in self.extras], DEFAULT).tolist()
        models = (
            [given or DEFAULT] * len(self.names) if isinstance(given, str | None) else list(given)
        )
        if len(models) != len(self.names):
            raise InputError("models must name one model for each item, or one for all.")
        for model in dict.fromkeys(models):
            check_choice("model", model, FAMILIES)
        return models

    def _values(self, rows: Ints, shapes: Sequence[Shape]) -> tuple[Items, Floats]:
        items = items_of(tuple(shapes))
        values: Floats = np.zeros(items.shifts.shape)
        width = min(self.steps.shape[1], values.shape[1] - 1)
        values[:, 0], values[:, 1 : width + 1] = (
            self.slope[rows],
            np.nan_to_num(self.steps[rows, :width]),
        )
        for name, (own, columns) in items.extras.items():
            values[own, columns] = logit(self.extras[name][rows[own]])
        return items, frozen(values)

    def select(self, rows: Ints | slice = slice(None)) -> Selection | None:
        """None if all of these items are set aside."""
        used, rows = self.used[rows], np.arange(len(self.names))[rows]
        if not used.any():
            return None
        rows, scores = rows[used], self.scores.tolist()
        shapes = [Shape(self.models[row], scores[row]) for row in rows.tolist()]
        return Selection(*self._values(rows, shapes), frozen(used.cumsum() * used - 1))

    def chances(self, theta: Floats) -> Floats:
        """Items by scores by abilities; NaN for items that are set aside."""
        chances = np.zeros((len(self.names), self.scores.max(), len(theta)))
        chances[~self.used] = np.nan
        if (chosen := self.select()) is not None:
            rows = np.flatnonzero(self.used)
            for number, shape in enumerate(chosen.items.shapes):
                own = chosen.items.shape_numbers == number
                found = _shape_chances(shape, chosen.values[own], np.asarray(theta, float))
                chances[rows[own], : shape.scores] = found.transpose(1, 0, 2)
        return chances
