"""A score test of a normal trait, against skewness and excess kurtosis.

It multiplies each group's density by 1 + skewness·He₃(z)/6 + kurtosis·He₄(z)/24, with Hermite's
polynomials. These two probes ride along in a pass for the information, where they cost next to
nothing. The statistic is Neyman's C(α) with a sandwich variance, so it allows for the estimated
parameters, for bias reduction and for sampling weights.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastrt.estimation.objective import Curvature, Objective
from fastrt.irt.design import Design
from fastrt.irt.kernels.items import Slots
from fastrt.irt.kernels.scores import Tables
from fastrt.irt.tables import table_of_zeros
from fastrt.model.normal import LOG_SD, MEAN
from fastrt.runtime.arrays import Floats, Ints, frozen

PROBES = 2
_FEWEST_PERSONS, _FEWEST_ANSWERS = 500, 5  # With fewer, the test has next to no power.
# The summary speaks up at this level, and only for a departure of this size.
_LEVEL, _SKEWNESS, _KURTOSIS = 0.001, 0.25, 0.5


def testable(persons: float, longest: int) -> bool:
    return bool(persons >= _FEWEST_PERSONS and longest >= _FEWEST_ANSWERS)


class Probed(NamedTuple):
    """A design's slots with the probes', and where the lines of each lie."""

    slots: Slots
    old_lines: Ints
    probe_lines: Ints  # by group and probe


@lru_cache(maxsize=8)
def _probed(design: Design) -> Probed:
    slots, owners, groups = design.slots, design.outcomes.items, len(design.group_free)
    counts = np.diff(slots.first) + PROBES * (np.arange(len(slots.first) - 1) >= design.size)
    ends, probes = np.repeat(slots.first[-groups:], PROBES), np.tile(np.arange(PROBES), groups)
    widths, old_widths = counts[owners], np.diff(slots.first)[owners]
    first_line = widths.cumsum() - widths
    arrays = (
        np.append(0, counts.cumsum()),
        np.insert(slots.columns, ends, 0),
        np.insert(slots.places, ends, design.parameters + probes),
        first_line,
    )
    return Probed(
        Slots(*map(frozen, arrays)),
        np.arange(design.lines) + np.repeat(first_line - slots.first_line, old_widths),
        (first_line + old_widths)[design.of_groups, None] + np.arange(PROBES),
    )


def _hermite(values: Floats, nodes: Floats) -> Floats:
    """Heₖ(z)/k! by group, k from 1 to 4, and node. Each is the derivative of the next."""
    z = (nodes - values[:, MEAN, None]) * np.exp(-values[:, LOG_SD, None])
    square = z * z
    terms = z, (square - 1) / 2, z * (square - 3) / 6, (square * (square - 6) + 3) / 24
    return np.array(terms).transpose(1, 0, 2)


def with_probes(
    design: Design, values: Floats, nodes: Floats, tables: Tables
) -> tuple[Slots, Tables]:
    slots, old_lines, probe_lines = _probed(design)
    lines = table_of_zeros(design.lines + 2 * probe_lines.size, len(nodes))
    lines[old_lines] = tables.lines
    lines[probe_lines] = _hermite(values[design.size :], nodes)[:, -PROBES:]
    return slots, tables._replace(lines=frozen(lines))


class Probes(NamedTuple):
    """What the pass leaves: the probes' rows of j, but for a term of `_by_trait`, and of e."""

    information: Floats
    products: Floats


def _by_trait(design: Design, terms: Any) -> tuple[Floats, Floats]:
    """The probes' scores; and by probe and parameter, their complete-data information."""
    own, counts = terms.values[design.size :], terms.counts[design.of_groups]
    hermite = _hermite(own, terms.nodes)
    rises = hermite[:, 1:3] * counts[:, None]
    by_value = np.zeros((PROBES, *terms.values.shape))
    by_value[:, design.size :, MEAN] = rises.sum(axis=2).T * np.exp(-own[:, LOG_SD])
    by_value[:, design.size :, LOG_SD] = (rises * hermite[:, :1]).sum(axis=2).T
    return np.einsum("gpq,gq->p", hermite[:, -PROBES:], counts), by_value[:, design.places >= 0]


class Normality(NamedTuple):
    p: float = math.nan
    skewness: float = 0.0  # one step's estimate, which is rough
    kurtosis: float = 0.0

    def notes(self) -> list[str]:
        signs = ["skewed"] * (abs(self.skewness) > _SKEWNESS)
        if abs(self.kurtosis) > _KURTOSIS:
            signs.append("heavy-tailed" if self.kurtosis > 0 else "light-tailed")
        if not (self.p < _LEVEL and signs):
            return []
        return [
            f"Ability looks {' and '.join(signs)} (p < {_LEVEL}), which biases a fit that takes "
            "it as normal. Try --trait flexible."
        ]


def normality(objective: Objective, design: Design, curvature: Curvature | None) -> Normality:
    """At a converged estimate. Its p is NaN where there were no probes."""
    if curvature is None or curvature.inverse is None:
        return Normality()
    if (probes := getattr(curvature.point.terms, "probes", None)) is None:
        return Normality()
    scores, complete = _by_trait(design, curvature.point.terms)
    regression = (probes.information[:, :-PROBES] + complete) @ curvature.inverse
    scores -= regression @ curvature.point.gradient
    across, own = probes.products[:, :-PROBES], probes.products[:, -PROBES:]
    shared = across @ regression.T
    variance = own - shared - shared.T + regression @ curvature.products @ regression.T
    if objective.prior is not None:
        variance += regression * (objective.unit * objective.prior.precision) @ regression.T
    if not np.linalg.eigvalsh(variance)[0] > 1e-9 * own.trace():
        return Normality()
    step = np.linalg.solve(variance, scores)
    weight = curvature.products.trace() / curvature.information.trace()
    # The upper tail of χ² with two degrees of freedom.
    return Normality(math.exp(-0.5 * scores.dot(step)), *(weight * step).tolist())
