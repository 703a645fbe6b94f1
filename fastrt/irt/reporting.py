"""From an estimate back to named parameters, and what is to be said about them."""

from dataclasses import replace
from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np

from fastrt.errors import counted, listing
from fastrt.estimation.diagnosis import describe_groups, describe_set_aside
from fastrt.irt.default import Choice
from fastrt.irt.design import Design
from fastrt.irt.normality import Normality, normality
from fastrt.irt.problem import Problem
from fastrt.irt.result import IrtFit, aic, bic
from fastrt.irt.traits import Fitted
from fastrt.irt.uncertainty import Covariances, covariances
from fastrt.model.bank import ItemBank
from fastrt.model.families import DEFAULT, EXTRAS
from fastrt.model.items import Items
from fastrt.model.responses import LARGEST_SLOPE
from fastrt.runtime.arrays import Array, Bools, Floats, Ints

_KEY_LEVEL = 0.05  # the chance of doubting any key, were all slopes 0


def doubtful_keys(slope: Floats, slope_se: Floats) -> Bools:
    """Which slopes are negative beyond sampling error, allowing for their number."""
    return slope < NormalDist().inv_cdf(_KEY_LEVEL / len(slope)) * slope_se


def _spread(problem: Problem, by_item: Floats | Ints) -> Array:
    """Rows for all of the sample's items, with NaN for those that are set aside."""
    if not problem.set_aside:
        return by_item
    spread = np.full((len(problem.used), *by_item.shape[1:]), np.nan)
    spread[problem.used] = by_item
    return spread


def _fields(items: Items, values: Floats, errors: Floats) -> dict[str, Floats]:
    """The bank's fields, for the items in use."""
    steps = slice(1, items.outcomes.shape[1])
    fields = {"slope": values[:, 0], "steps": values[:, steps]}
    fields |= {"slope_se": errors[:, 0], "steps_se": errors[:, steps]}
    if len(items.shapes) > 1:
        lacking = np.arange(1, steps.stop) >= items.scores[:, None]
        fields |= {name: np.where(lacking, np.nan, fields[name]) for name in ("steps", "steps_se")}
    for name, (rows, columns) in items.extras.items():
        share, error = np.zeros((2, len(items)))
        share[rows] = 1 / (1 + np.exp(-values[rows, columns]))
        error[rows] = errors[rows, columns] * share[rows] * (1 - share[rows])
        fields |= {name: share, f"{name}_se": error}
    return fields


@lru_cache(maxsize=8)
def _cov_order(design: Design) -> Ints:
    """Fields by items: the parameter that each is; −1 if it is fixed, and −2 if there is none."""
    items, places = design.items, design.places[: design.size]
    steps = np.arange(1, items.outcomes.shape[1])
    order = [*np.where(steps < items.scores[:, None], places[:, steps], -2).T, places[:, 0]]
    for rows, columns in items.extras.values():
        order.append(np.full(len(items), -1))
        order[-1][rows] = places[rows, columns]
    return np.array(order)


def _matrices(problem: Problem, whole: Floats, scales: Floats | None) -> Floats:
    """The covariances of the bank's fields. `scales` are their derivatives by the values."""
    order, parameters = _cov_order(problem.objective.design), whole.shape[1]
    if problem.set_aside:
        order = np.nan_to_num(_spread(problem, order.T).T, nan=-2).astype(int)
    order = order.ravel()
    places = np.maximum(order, 0)
    picked = (
        whole.take(places, 1).take(places, 2)
        if parameters
        else np.zeros((2, len(order), len(order)))
    )
    if scales is not None and parameters:
        picked *= np.outer(*[problem.objective.map.select(scales)[places]] * 2)
    for blank, value in ((order == -1, 0.0), (order == -2, np.nan)):  # fixed, and set aside
        picked[:, blank] = picked[:, :, blank] = value
    return picked


def _scales(items: Items, values: Floats, sign: float) -> Floats | None:
    if sign > 0 and not items.extras:
        return None
    scales = np.ones(values.shape)
    scales[:, 0] = sign
    for rows, columns in items.extras.values():
        scales[rows, columns] = 0.25 / np.cosh(0.5 * values[rows, columns]) ** 2
    return scales


def _notes(problem: Problem, choice: Choice, failure: str, doubtful: Bools) -> list[str]:
    objective, loglik, sample = choice.objective, choice.estimate.loglik, problem.sample
    persons, parameters, worth = objective.persons, len(objective.map), loglik / objective.unit
    models = dict.fromkeys(shape.model for shape in problem.items.shapes)
    label = "" if list(models) == [DEFAULT] else f"{', '.join(models)}; "
    notes = [
        f"Response model ({label}{choice.method}): {counted(persons, 'person')}, "
        f"{counted(len(problem.names), 'item')}. Log-likelihood {loglik:,.3f}, "
        f"AIC {aic(worth, parameters):,.1f}, BIC {bic(worth, parameters, round(persons)):,.1f}."
    ]
    if failure:
        away = problem.named(problem.runaways(choice.estimate.x))
        notes.append(f"It did not converge: {failure}{f' for {listing(away)}' if away else ''}.")
    if np.count_nonzero(doubtful):
        rated = problem.items.scores > 2
        if keys := problem.named(doubtful & ~rated):
            notes.append(f"Negative slope, so check the key: {listing(keys)}.")
        if turned := problem.named(doubtful & rated):
            notes.append(
                f"Reversed, so that higher codes mean less of the trait: {listing(turned)}."
            )
    if choice.shrunk is not None:
        shrunk = listing(problem.named(choice.shrunk))
        notes.append(f"Too few answers, so shrunk towards the other items: {shrunk}.")
    notes += sample.notes + describe_set_aside(problem.set_aside, "response model")
    if objective.longest < len(problem.names):
        notes += describe_groups(sample.blocks, "responses", sample.names, problem.used)
    anchoring = problem.request.anchoring
    return notes + ([] if anchoring is None else anchoring.notes("response model"))


def _with_anchors(problem: Problem, fields: dict[str, Any]) -> dict[str, Any]:
    """Anchors keep their values exactly, even those that nobody answered."""
    if (anchoring := problem.request.anchoring) is None:
        return fields
    held = np.flatnonzero(anchoring.rows >= 0)
    for name, given in anchoring.bank.keywords().items():
        if name == "steps":
            width = max(given.shape[1], fields[name].shape[1])
            given, fields[name], fields["steps_se"] = (
                np.pad(own, ((0, 0), (0, width - own.shape[1])), constant_values=np.nan)
                for own in (given, fields[name], fields["steps_se"])
            )
        if name in EXTRAS:  # An anchor that nobody answered may be the only one to have it.
            fields.setdefault(name, 0 * fields["slope"])
        if name in fields and not name.endswith("_se"):
            fields[name] = fields[name].copy()
            fields[name][held] = given[anchoring.rows[held]]
    return fields


def report(problem: Problem, choice: Choice, notes: tuple[str, ...] = ()) -> IrtFit:
    choice = choice._replace(
        estimate=problem.request.trait.oriented(choice.objective, choice.estimate)
    )
    objective, estimate, items = choice.objective, choice.estimate, problem.items
    values, failure, size = objective.map.values(estimate.x), estimate.failure, len(items)
    found = None if failure else covariances(objective, estimate)
    if found is None:
        failure = failure or "the data do not identify every parameter"
        found = Covariances(np.full((*values.shape, values.shape[1]), np.nan), None)
        values[:, 0] = np.clip(values[:, 0], 1 - LARGEST_SLOPE, LARGEST_SLOPE - 1)
    width = items.formulas.forms.shape[1]
    blocks = found.blocks[:size, :width, :width]
    # Unless something holds the trait's direction, the slopes get a positive sum.
    sign = -1.0 if objective.design.standardised and values[:size, 0].sum() < 0 else 1.0
    if sign < 0:
        objective.design.trait.mirror(values[size:])
        values[:size, 0], blocks[:, 0, 1:], blocks[:, 1:, 0] = (
            -values[:size, 0],
            -blocks[:, 0, 1:],
            -blocks[:, 1:, 0],
        )
    errors = np.sqrt(np.abs(blocks.diagonal(0, 1, 2)))
    fields = _fields(items, values[:size], errors)
    doubtful = doubtful_keys(fields["slope"], fields["slope_se"]) & ~problem.anchored
    trait, fitted = problem.request.trait, Fitted(objective, values, found)
    population = trait.population(fitted)
    if problem.sample.booklets:
        population = replace(population, booklets=problem.sample.booklets)
    mean, sd = (0.0, np.nan) if population.traits else population.prior
    tested = Normality() if failure else normality(objective, objective.design, estimate.curvature)
    notes = *tested.notes(), *notes
    bank = ItemBank(
        names=problem.sample.names,
        models=problem.request.coding.models,
        categories=problem.request.coding.categories,
        population=population,
        notes=[*_notes(problem, choice, failure, doubtful), *trait.notes(population), *notes],
        **_with_anchors(problem, {name: _spread(problem, own) for name, own in fields.items()}),
    )
    observed = sandwich = None
    if found.whole is not None:
        observed, sandwich = _matrices(problem, found.whole, _scales(items, values, sign))
    anchoring = problem.request.anchoring
    return IrtFit(
        bank=trait.completed(bank, fitted),
        cov=sandwich if objective.weighted else observed,
        observed_cov=observed,
        sandwich_cov=sandwich,
        item_cov=_spread(problem, blocks),
        loglik=float(estimate.loglik),
        converged=not failure,
        method=choice.method,
        n_persons=round(objective.persons),
        n_parameters=len(estimate.x),
        mean_weight=float(objective.unit),
        ability_mean=mean,
        ability_sd=sd,
        set_aside=problem.set_aside,
        shrunk=[] if choice.shrunk is None else problem.named(choice.shrunk),
        freed=[] if anchoring is None else anchoring.freed,
        normality_p=tested.p,
    )
