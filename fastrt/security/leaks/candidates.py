"""Sets of items on which some persons gain, from many starts at once.

A standardised residual is gain × lever × knows(person) × leaked(item) plus noise, less what the
person's level and the item's mean absorb. Persons' and items' chances are updated in turn, by
approximate message passing: EM in which each side's echo in the other is taken out, so that a fit
cannot feed on its own noise. Each start is a column, and the work is products of matrices.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastrt.data.core import Kind
from fastrt.runtime.arrays import Floats
from fastrt.security.leaks.residuals import Standardised

MOST_KNOWING = 0.45
_ROUNDS = 20
_COMPONENTS, _SEEDS = 3, 8
# Gains are in log speed, and in the share of the way to nearly always right.
_FIRST_GAIN: dict[Kind, float] = {"times": 0.6, "responses": 0.9}
_LEAST_GAIN: dict[Kind, float] = {"times": 0.45, "responses": 0.7}
_MOST_GAIN = 2.0
_ITEM_PRIOR = (0.03, 0.4)


class Candidates(NamedTuple):
    """Each has one column for each start."""

    items: Floats
    persons: Floats
    evidence: Floats  # the log-likelihood ratio of the persons


def _expit(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def _logit(p: Floats) -> Floats:
    return np.log(p / (1 - p))


def _components(residuals: Any) -> Floats:
    """The leading principal components, as items' loadings with a mean square of 1."""
    items = residuals.shape[1]
    basis = np.random.default_rng(0).normal(size=(items, 2 * _COMPONENTS)).astype(np.float32)
    for _ in range(10):
        basis = np.linalg.qr(residuals.T @ (residuals @ basis))[0]
    leading = basis[:, :_COMPONENTS] * items**0.5
    return np.hstack([leading, -leading])


def _seeds(residuals: Any) -> Floats:
    """The residuals of the persons who most often did far better than expected."""
    above = (residuals + abs(residuals)) / 2
    squares, counts = (above * above).sum(axis=1), (residuals != 0).sum(axis=1)
    chosen = np.argsort((counts / 2 - squares) / np.sqrt(counts + 1), kind="stable")[:_SEEDS]
    return residuals[chosen].T @ np.eye(len(chosen), dtype=np.float32)


def starts(measures: Mapping[Kind, Standardised]) -> Floats:
    """Items' chances. A large group shows in the components, and a small one in its members."""
    each = [measure.residuals for measure in measures.values()]
    together = sum(each[1:], each[0]) / len(each) ** 0.5
    patterns = [_components(together), _seeds(together)]
    if len(each) > 1:
        patterns.append(_components(measures["responses"].residuals))
    return _expit(1.5 * np.hstack(patterns) - 1)


class _Messages:
    """One measure's evidence on persons given the items' chances, and the reverse."""

    def __init__(self, measure: Standardised, gain: Floats, least: float) -> None:
        self._residuals, self._seen = measure.residuals, measure.seen
        self._lever = measure.lever.astype(np.float32)[:, None]
        self._loading = measure.loading.astype(np.float32)[:, None]
        self._information = self._seen @ self._loading**2 + 1e-6
        self._takers = self._seen.sum(axis=0)[:, None] + 1e-6
        self._gain, self._least = gain, least

    def on_persons(self, items: Floats, persons: Floats, share: Floats) -> Floats:
        effect, gain = self._lever * items, self._gain
        along = self._seen @ (effect * self._loading)
        self._absorbed = along / self._information
        size = self._seen @ effect**2 - along * self._absorbed
        echo = (self._seen @ (effect * (self._lever - effect))) * (persons - share)
        return gain * (self._residuals @ effect + gain * ((share - 0.5) * size - echo))

    def on_items(self, items: Floats, persons: Floats) -> Floats:
        lever, gain, knowing = self._lever, self._gain, persons.sum(axis=0) + 1e-6
        absorbed = self._loading * ((persons * self._absorbed).sum(axis=0) / knowing)
        total, squares = self._seen.T @ persons, self._seen.T @ persons**2
        size = np.maximum(squares - total**2 / self._takers, 0)
        echo = (total - squares) * (lever * items - absorbed)
        pull = self._residuals.T @ (persons - knowing / len(persons))
        pull += gain * (size * absorbed - echo)
        self._pull, self._size = lever * pull, lever**2 * size
        return gain * (self._pull - gain * self._size / 2)

    def refit(self, items: Floats) -> None:
        gain = (items * self._pull).sum(axis=0) / ((items * self._size).sum(axis=0) + 1e-6)
        self._gain = np.clip(gain, self._least, _MOST_GAIN)


def improve(measures: Mapping[Kind, Standardised], items: Floats) -> Candidates:
    """From these chances of the items. Where there are responses, they must show a gain."""
    items, columns = items.astype(np.float32), np.ones(items.shape[1], np.float32)
    needed: Kind = "responses" if "responses" in measures else "times"
    messages = [
        _Messages(measure, _FIRST_GAIN[kind] * columns, _LEAST_GAIN[kind] * (kind == needed))
        for kind, measure in measures.items()
    ]
    rows, share = measures[needed].seen.shape[0], 0.03 * columns
    persons = share
    for _ in range(_ROUNDS):
        ratios: Any = sum(own.on_persons(items, persons, share) for own in messages)
        persons = _expit(_logit(share) + ratios)
        share = np.clip(persons.mean(axis=0), 2 / rows, MOST_KNOWING)
        prior = _logit(np.clip(items.mean(axis=0), *_ITEM_PRIOR))
        items = _expit(prior + sum(own.on_items(items, persons) for own in messages))
        for own in messages:
            own.refit(items)
    evidence = np.logaddexp(np.log1p(-share), np.log(share) + ratios).sum(axis=0)
    return Candidates(items, persons, evidence)
