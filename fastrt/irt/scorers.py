"""A bank's items in the forms that the kernels of ability take, kept for all blocks of a job."""

import math
from typing import NamedTuple

import numpy as np

from fastrt.irt.design import design_of
from fastrt.irt.kernels.equations import LEVEL, OFFSETS, SCORE, SLOPE
from fastrt.irt.kernels.means import Grid
from fastrt.irt.kernels.patterns import Outcomes
from fastrt.irt.kernels.roots import Parameters
from fastrt.model.items import formula
from fastrt.model.normal import LOG_SD, MEAN
from fastrt.model.responses import Selection
from fastrt.runtime.arrays import Floats, frozen

# Scores then agree to 1e-10, whichever other rows shaped the grid.
_FINENESS = 1.4


class Tabulated(NamedTuple):
    outcomes: Outcomes
    nodes: Floats
    table: Floats  # log-chances by outcome; the last row is the prior's


def tabulated(
    chosen: Selection, prior: tuple[float, float], longest: int, fineness: float
) -> Tabulated:
    """Under a normal prior with this mean and SD."""
    values = np.vstack([chosen.values, np.zeros_like(chosen.values[:1])])
    values[-1, [MEAN, LOG_SD]] = prior[0], math.log(prior[1])
    free = np.zeros(values.shape, bool)
    free[-1, [MEAN, LOG_SD]] = True
    design = design_of(chosen.items, free)
    return Tabulated(design.outcomes, *design.tabulate(frozen(values), longest, fineness))


def grid_of(chosen: Selection, prior: tuple[float, float], longest: int) -> Grid:
    items, values, numbers = chosen
    _, nodes, table = tabulated(chosen, prior, longest, _FINENESS)
    score_zero = np.where(numbers < 0, -1, items.outcomes[numbers, 0])
    slopes = values[numbers, 0] if items.linear else np.zeros(0)
    return Grid(nodes, table[-1], table, frozen(score_zero), frozen(slopes), items.concave)


def is_logistic(chosen: Selection) -> bool:
    return chosen.items.linear and chosen.values.shape[1] == 2


def parameters_of(chosen: Selection) -> Parameters:
    items, values, numbers = chosen
    formulas = [] if is_logistic(chosen) else list(map(formula, items.shapes))
    constants = np.zeros(
        (len(items), OFFSETS + max((len(own.forms) for own in formulas), default=0))
    )
    constants[:, SLOPE], constants[:, SCORE] = values[:, 0], items.scores - 1
    constants[:, LEVEL] = (values * items.shifts).sum(axis=1) / (items.shifts**2).sum(axis=1)
    for own, rows in zip(formulas, items.members, strict=False):
        offsets = values[rows, 1 : len(own.shift)] @ own.forms[:, 1:].T
        constants[rows, OFFSETS : OFFSETS + len(own.forms)] = offsets
    shapes = items.shape_numbers if formulas else np.zeros(len(items), np.int64)
    examples = np.unique(shapes, return_index=True)[1]
    return Parameters(
        *map(frozen, (constants[numbers], np.where(numbers < 0, -1, shapes[numbers]), examples))
    )
