"""A bank's items in the forms that the kernels of ability take, kept for all blocks of a job."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastrt.irt.design import design_of
from fastrt.irt.distributions import extent_of
from fastrt.irt.kernels.bundles import STRIDE, Bundles
from fastrt.irt.kernels.equations import ITEM, LEVEL, SCORE, SLOPE
from fastrt.irt.kernels.means import Grid
from fastrt.irt.kernels.panels import BY_SCORE, POINTS, Panels, fill_panels
from fastrt.irt.kernels.patterns import Outcomes
from fastrt.irt.kernels.roots import Parameters
from fastrt.irt.tables import table_of_zeros
from fastrt.model.items import formula
from fastrt.model.mixture import Mixture
from fastrt.model.normal import LOG_SD, MEAN
from fastrt.model.responses import Selection
from fastrt.runtime.arrays import Floats, Ints, frozen
from fastrt.runtime.simd import LANES

# Scores then agree to 1e-10, whichever other rows shaped the grid.
_FINENESS = 1.4
MODE_FINENESS = 5.0  # Modes are then interpolated to about 1e-5.
_MOST_PATTERNS = (243, 81, 36, 9)  # of a bundle; the first is taken whose table is small enough
_LARGEST_TABLE = 1 << 19  # numbers
# Doubles span e^±708. Products start this high, and a posterior's peak may fall by as much.
_HEADROOM = 600.0
_MOST_LINEAR_BUNDLES = 8  # beyond, a complete row is quicker from its weighted score
_PANEL_WIDTH = 0.35  # in the steepest logit; terms are then interpolated to about 1e-11
_PANEL_REACH, _LARGEST_PANELS = 6.0, 1 << 22  # in the prior's SDs, and in numbers


class Tabulated(NamedTuple):
    outcomes: Outcomes
    nodes: Floats
    table: Floats  # log-chances by outcome; the last row is the prior's


def tabulated(
    chosen: Selection,
    prior: tuple[float, float],
    longest: int,
    fineness: float,
    shape: Mixture | None = None,
) -> Tabulated:
    """Under a prior with this mean and SD, which is normal unless it has a `shape`."""
    values = np.vstack([chosen.values, np.zeros_like(chosen.values[:1])])
    values[-1, [MEAN, LOG_SD]] = prior[0], math.log(prior[1])
    free = np.zeros(values.shape, bool)
    free[-1, [MEAN, LOG_SD]] = shape is None
    design = design_of(chosen.items, free)
    if shape is None:
        return Tabulated(design.outcomes, *design.tabulate(frozen(values), longest, fineness))
    mixture = shape.rescaled(*prior)
    extent = extent_of(mixture.means, mixture.sds)
    nodes, normal = design.tabulate(frozen(values), longest, fineness, extent)
    table = table_of_zeros(*normal.shape)
    table[:-1], table[-1] = normal[:-1], mixture.log_density(nodes) + math.log(nodes[1] - nodes[0])
    return Tabulated(design.outcomes, nodes, frozen(table))


def grid_of(
    chosen: Selection,
    prior: tuple[float, float],
    longest: int,
    shape: Mixture | None = None,
    fineness: float = _FINENESS,
) -> Grid:
    items, values, numbers = chosen
    _, nodes, table = tabulated(chosen, prior, longest, fineness, shape)
    score_zero = np.where(numbers < 0, -1, items.outcomes[numbers, 0])
    slopes = values[numbers, 0] if items.linear else np.zeros(0)
    concave = items.concave and shape is None
    return Grid(nodes, table[-1], table, frozen(score_zero), frozen(slopes), concave)


def _bundle_edges(radixes: list[int], most: int) -> list[int]:
    edges, patterns = [0], 1
    for column, radix in enumerate(radixes):
        patterns *= radix
        if patterns > most and column:
            edges.append(column)
            patterns = radix
    return [*edges, len(radixes)]


def _bundled(grid: Grid, columns: list[Floats], edges: list[int], patterns: int) -> Bundles:
    """`columns` have their chances by outcome and node, "no answer" first."""
    size = len(grid.nodes)
    table = table_of_zeros(patterns + 2, size + -size % STRIDE)
    table[-2, :size], table[-1, :size] = grid.nodes, np.exp(grid.log_prior + _HEADROOM)
    answers, all_zero, steps, first = [], [], [], 0
    for low, high in pairwise(edges):
        chances, given, zero = np.ones((1, size)), np.zeros(1, np.int8), first
        for own in columns[low:high]:
            steps.append(len(chances) if len(own) > 1 else 0)
            zero += steps[-1]
            chances = (own[:, None] * chances).reshape(-1, size)
            given = np.add.outer(np.arange(len(own)) > 0, given).ravel()
        table[first : first + len(chances), :size] = chances
        first += len(chances)
        answers.append(given)
        all_zero.append(zero)
    indexes = np.concatenate(answers), np.array(edges), np.array(all_zero), np.array(steps)
    return Bundles(*map(frozen, (table[-2], table[-1], table, *indexes)))


def bundles_of(chosen: Selection, grid: Grid, columns: Ints) -> Bundles | None:
    """For dense rows with these items. None if the test is too long for products to serve."""
    numbers, size = chosen.numbers[columns], len(grid.nodes)
    radixes = np.where(numbers < 0, 1, chosen.items.scores[numbers] + 1).tolist()
    if sum(radixes) * size > _LARGEST_TABLE:
        return None
    logs = [
        np.vstack([np.zeros(size), grid.log_chances[zero : zero + radix - 1]])
        for zero, radix in zip(grid.score_zero[columns].tolist(), radixes, strict=True)
    ]
    least_likely = grid.log_prior + sum(own.min(axis=0) for own in logs)
    if not least_likely.max() > -_HEADROOM:
        return None
    for most in _MOST_PATTERNS:
        edges = _bundle_edges(radixes, most)
        patterns = sum(math.prod(radixes[low:high]) for low, high in pairwise(edges))
        if chosen.items.linear and len(edges) - 1 > _MOST_LINEAR_BUNDLES:
            break
        if patterns * size <= _LARGEST_TABLE:
            return _bundled(grid, list(map(np.exp, logs)), edges, patterns)
    return None


def is_logistic(chosen: Selection) -> bool:
    return chosen.items.linear and chosen.values.shape[1] == 2


def parameters_of(chosen: Selection) -> Parameters:
    items, values, numbers = chosen
    formulas = [] if is_logistic(chosen) else list(map(formula, items.shapes))
    constants = np.zeros((len(items), ITEM + bool(formulas)))
    offsets = np.zeros((max((len(own.forms) for own in formulas), default=0), len(items)))
    constants[:, SLOPE], constants[:, SCORE] = values[:, 0], items.scores - 1
    constants[:, LEVEL] = (values * items.shifts).sum(axis=1) / (items.shifts**2).sum(axis=1)
    for own, rows in zip(formulas, items.members, strict=False):
        offsets[: len(own.forms), rows] = own.forms[:, 1:] @ values[rows, 1 : len(own.shift)].T
        constants[rows, ITEM] = np.arange(len(items))[rows]
    shapes = items.shape_numbers if formulas else np.zeros(len(items), np.int64)
    examples = np.unique(shapes, return_index=True)[1]
    kinds = np.where(numbers < 0, -1, shapes[numbers])
    return Parameters(*map(frozen, (constants[numbers], kinds, examples, offsets)))


def panels_of(chosen: Selection, parameters: Parameters, prior: tuple[float, float]) -> Panels:
    """They cover the prior, or its middle if the table would be too large."""
    items, slopes = chosen.items, frozen(chosen.values[:, 0].copy())
    multiples = np.array([formula(shape).forms[:, 0].max() for shape in items.shapes])
    width = _PANEL_WIDTH / max(np.abs(slopes * multiples[items.shape_numbers]).max(), 0.5)
    each = len(items), BY_SCORE + 2 * int(items.scores.max()), LANES
    count = min(math.ceil(2 * _PANEL_REACH * prior[1] / width), _LARGEST_PANELS // math.prod(each))
    table = table_of_zeros(count, math.prod(each)).reshape(count, *each)
    panels = Panels(table, frozen(POINTS), float(prior[0] - 0.5 * count * width), float(width))
    offsets, examples = parameters.offsets, parameters.examples
    fill_panels(items.formulas, slopes, offsets, examples, frozen(items.shape_numbers), panels)
    return panels._replace(table=frozen(table))
