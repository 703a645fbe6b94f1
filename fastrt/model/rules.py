"""A programme's rules: which items count, how answers are marked, the scale and the cuts."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastrt.choices import MAX_CUTS, OMITS
from fastrt.data.answers import normalised
from fastrt.data.results import FixedDict, FixedList
from fastrt.errors import InputError, check_choice, listing
from fastrt.runtime.arrays import Floats


class Scale(NamedTuple):
    """scaled = intercept + slope·θ"""

    slope: float
    intercept: float

    def scaled(self, theta: Any) -> Any:
        return self.intercept + self.slope * theta

    def theta(self, scaled: Any) -> Any:
        return (scaled - self.intercept) / self.slope


_THETA = Scale(1.0, 0.0)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _scale(given: Any) -> Scale | None:
    if given is None:
        return None
    if isinstance(given, Mapping) and given.keys() == set(Scale._fields):
        given = [given[field] for field in Scale._fields]
    pair = list(given) if isinstance(given, Iterable) else []
    if len(pair) != len(Scale._fields) or not all(map(_is_number, pair)):
        raise InputError(f"scale must be a slope and an intercept, as (100, 500), not {given!r}.")
    scale = Scale(*map(float, pair))
    if scale.slope <= 0:
        raise InputError(
            f"The scale's slope must be positive, not {scale.slope:g}, so that higher scores mean "
            "more ability. The slope comes first, and then the intercept."
        )
    return scale


def _cuts(given: Any) -> FixedDict:
    if given is None:
        return FixedDict()
    if not isinstance(given, Mapping):
        raise InputError("cuts must map each level's name to its lowest score, as {'pass': 500}.")
    cuts = {str(name).strip(): score for name, score in given.items()}
    if len(cuts) < len(given) or "" in cuts:
        raise InputError(f"Each level needs a name of its own, but they are {listing(given)}.")
    for place, (name, score) in enumerate(cuts.items()):
        if place == 0 and len(cuts) > 1 and score in (None, -math.inf):
            cuts[name] = None
        elif _is_number(score):
            cuts[name] = float(score)
        else:
            raise InputError(
                f"The cut {name!r} must be a number, not {score!r}. Only the lowest of several "
                "levels goes without one."
            )
    scores = [(name, score) for name, score in cuts.items() if score is not None]
    if len(scores) > MAX_CUTS:
        raise InputError(f"{len(scores):,} cuts exceed the limit of {MAX_CUTS}. Merge some levels.")
    for (lower, low), (upper, high) in pairwise(scores):
        if high <= low:
            raise InputError(
                f"The cuts are out of order: {upper!r} at {high:g} is not above {lower!r} at "
                f"{low:g}. List the levels from the lowest to the highest, each with a higher cut."
            )
    return FixedDict(cuts)


def _texts(what: str, given: Any) -> FixedList:
    listed = [given] if isinstance(given, str | int) else given
    if not isinstance(listed, Iterable) or isinstance(listed, Mapping):
        raise InputError(f"{what} must be a list, not {given!r}.")
    return FixedList(dict.fromkeys(map(str, listed)))


def _key(given: Any) -> FixedDict | None:
    if given is None:
        return None
    if not isinstance(given, Mapping):
        raise InputError("A bank's key must map items to their right answers.")
    key = {}
    for item, own in given.items():
        listed = _texts(
            f"The key of item {item!r}", own.split("|") if isinstance(own, str) else own
        )
        if not (answers := FixedList(filter(None, map(normalised, listed)))):
            raise InputError(f"The key has no right answer for item {item!r}.")
        key[str(item)] = answers
    return FixedDict(key)


@dataclass(frozen=True)
class Rules:
    """`cuts` maps each level, from the lowest up, to its least score: scaled, or θ without a
    `scale`. A first level whose cut is None names those who reach no cut."""

    unscored: Any = ()
    scale: Any = None
    cuts: Any = None
    key: Any = None
    omits: str = OMITS[0]

    def __post_init__(self) -> None:
        check_choice("omits", self.omits, OMITS)
        vars(self).update(
            unscored=_texts("unscored", () if self.unscored is None else self.unscored),
            scale=_scale(self.scale),
            cuts=_cuts(self.cuts),
            key=_key(self.key),
        )
        if len(set(self.levels)) < len(self.levels):
            raise InputError(f"Each level needs a name of its own: {listing(self.levels)}.")

    def keywords(self) -> dict[str, Any]:
        """The rules that are in force."""
        found = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: rule for name, rule in found.items() if rule and rule != OMITS[0]}

    @property
    def cut_scores(self) -> dict[str, float]:
        return {name: score for name, score in self.cuts.items() if score is not None}

    @property
    def levels(self) -> list[str]:
        """From the lowest up: one more than there are cuts."""
        names = list(self.cuts)
        return [f"below {names[0]}", *names] if names and self.cuts[names[0]] is not None else names

    def reported(self, theta: Floats) -> Floats:
        """Abilities in the unit of the cuts."""
        return theta if self.scale is None else self.scale.scaled(theta)

    @property
    def theta_cuts(self) -> Floats:
        return np.array((self.scale or _THETA).theta(np.array(list(self.cut_scores.values()))))

    def overridden(self, scale: Any, cuts: Any) -> "Rules":
        """Under another scale, cuts that are not given again stay at the same abilities."""
        scale = _scale(scale) or self.scale
        if cuts is None and scale != self.scale:
            moved = scale.scaled(self.theta_cuts).tolist()
            cuts = self.cuts | dict(zip(self.cut_scores, moved, strict=True))
        return replace(self, scale=scale, cuts=self.cuts if cuts is None else cuts)

    def document(self) -> dict[str, Any]:
        return {
            "unscored": self.unscored,
            "scale": self.scale and self.scale._asdict(),
            "cuts": [{"level": name, "from": score} for name, score in self.cuts.items()],
            "key": self.key,
            "omits": self.omits,
        }

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Rules":
        if document.keys() != (names := {field.name for field in fields(cls)}):
            raise ValueError(f"the rules must be {listing(sorted(names))}")
        cuts = {cut["level"]: cut["from"] for cut in document["cuts"]}
        if len(cuts) < len(document["cuts"]):
            raise ValueError("a level is named twice")
        keywords: dict[str, Any] = {**document, "cuts": cuts}
        return cls(**keywords)
