"""A table's response model: each item's family, and its parameters as a bank has them."""

import re
from typing import Any, NamedTuple

import numpy as np

from fastrt.errors import counted
from fastrt.io.parameters.layouts import FAMILY_WORDS, MODEL_KEYS, UNCLEAR_STEPS
from fastrt.io.parameters.scale import population_of, scaling_of
from fastrt.io.parameters.scores import categories_of
from fastrt.io.parameters.table import ROUNDING, Table
from fastrt.model.families import DEFAULT, FAMILIES
from fastrt.runtime.arrays import Array, Bools, Floats

_ORDINAL = [name for name, family in FAMILIES.items() if not family.binary]


class Stated(NamedTuple):
    """What the user says of a table."""

    scaling: float
    ability_sd: float | None
    family: str | None  # of items with steps, where the table does not give it
    lowest_code: int | None


class _Values:
    """A table's parameters by item, with NaN for those that it lacks."""

    def __init__(self, found: dict[str, Floats]) -> None:
        self._found, self.slope = found, found["slope"]
        numbered = (re.fullmatch(r"(?:step|threshold)_(\d+)", role) for role in found)
        self.width = max([1, *(int(match[1]) for match in numbered if match)])
        self.steps, self.thresholds = self.by_step("step_{}"), self.by_step("threshold_{}")
        self.known: Bools = ~np.isnan(self.steps) | ~np.isnan(self.thresholds)
        self.several: Bools = np.count_nonzero(self.known, axis=1) > 1

    def __getitem__(self, role: str) -> Floats:
        return self._found.get(role, np.full(len(self.slope), np.nan))

    def by_step(self, role: str) -> Floats:
        return np.column_stack([self[role.format(step + 1)] for step in range(self.width)])


def _worded_families(table: Table) -> Array:
    """By item; empty where no column names one."""
    families = np.full(len(table.names), "", object)
    for column in (own for own in table.columns if re.fullmatch(MODEL_KEYS, own.key)):
        for family, words in FAMILY_WORDS.items():
            said = np.array([bool(re.fullmatch(words, cell, re.I)) for cell in column.cells])
            table.check(said & ~np.isin(families, ("", family)), "it is given two models.")
            families[said] = family
    return families


def _marked_partial(table: Table, values: _Values) -> Bools:
    """mirt and TAM write partial credit as a nominal model whose weights are the scores."""
    scores, weights = np.arange(1, values.width + 1), values.by_step("weight_{}")
    slopes = np.where(values.known, values.by_step("weighted_slope_{}"), np.nan)
    nominal = "its scores are not weighted 0, 1, 2, …, so it is nominal. fastrt cannot score it."
    table.check(np.abs(weights - scores) > ROUNDING, nominal)
    table.check(np.abs(values["weight_0"]) > ROUNDING, nominal)
    table.check(np.abs(slopes - np.outer(values.slope, scores)) > ROUNDING * (1 + scores), nominal)
    table.check(np.abs(values["step_0"]) > 0, "d0 must be 0. Subtract it from each of the steps.")
    return ~np.isnan(np.column_stack([weights, slopes, values["step_0"]])).all(axis=1)


def _families(
    table: Table, values: _Values, slope: Floats, named: str | None, notes: list[str]
) -> Array:
    """From the table's words, then its columns, then the user. `slope` is on the logit scale."""
    worded, guesses = _worded_families(table), np.abs(values["guessing"]) > 0
    families, marked = worded.copy(), _marked_partial(table, values)
    table.check(marked & (worded == "graded"), "it is called graded, but has gpcm's columns.")
    families[(worded == "rasch") & values.several] = "partial"
    families[(worded == "") & marked] = "partial"
    unsaid = (families == "") & values.known[:, 0] & ~guesses
    if named is not None:
        families[unsaid] = named
    elif table.find("a1") and table.find("d2"):  # mirt's gpcm would have had ak and d0.
        families[unsaid] = "graded"
    table.check(
        values.several & guesses,
        "it has several steps and a lower asymptote, or a rating scale's shift. fastrt cannot "
        "score it.",
    )
    table.check(
        values.several & (families == ""),
        "it has several scores, and the table does not say whether it is graded (--layout graded) "
        "or partial credit (--layout partial). Name one; in Python, layout=. For a mixed test, "
        "add a column model.",
    )
    table.check(values.several & ~np.isin(families, _ORDINAL), "its model takes only one step.")
    for family in _ORDINAL:
        if count := int(np.count_nonzero((families == family) & (worded == ""))):
            notes.append(f"The {FAMILIES[family].title} is taken for {counted(count, 'item')}.")
    families[(families == "") & guesses] = "3pl"
    table.check(guesses & (families != "3pl"), "it has a lower asymptote, but its model has none.")
    used, unit = ~np.isnan(slope), np.isclose(slope, 1, rtol=1e-12, atol=0)
    table.check(
        used & (families == "3pl") & np.isnan(values["guessing"]),
        "it is a 3PL item, but has no guessing (g or c).",
    )
    families[(families == "rasch") & used & ~unit] = DEFAULT  # a 1PL, with a common slope
    like_rasch = used.sum() > 1 and unit[used].all() and table.find("slope") is None
    families[families == ""] = "rasch" if like_rasch else DEFAULT
    return families


def _from_thresholds(table: Table, slope: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
    """−slope × b, and how far rounding may have moved it."""
    slope, thresholds = slope[:, None], np.where(np.isinf(thresholds), np.nan, thresholds)
    table.check(np.isnan(slope) & ~np.isnan(thresholds), "there is a difficulty, but no slope.")
    return -slope * thresholds, ROUNDING * (1 + np.abs(slope) + np.abs(thresholds))


def _steps(table: Table, values: _Values, families: Array) -> Floats:
    table.check(
        values.known[:, 1:] & ~values.known[:, :-1],
        "a step is blank, but a later one is not. Number each item's steps from 1, and list the "
        "codes of its scores in a column categories.",
    )
    implied, slack = _from_thresholds(table, values.slope, values.thresholds)
    partial = families == "partial"
    implied[partial], slack[partial] = implied[partial].cumsum(1), slack[partial].cumsum(1)
    steps = table.merged(values.steps, implied, slack, "the steps and the thresholds")
    implied, slack = _from_thresholds(table, values.slope, values["difficulty"][:, None])
    which = "the intercept and −slope × difficulty"
    intercept = table.merged(values["intercept"], implied[:, 0], slack[:, 0], which)
    table.check(values.several & ~np.isnan(intercept), f"it has a location and {UNCLEAR_STEPS}")
    slack = np.fmax(slack[:, 0], 2 * ROUNDING)
    steps[:, 0] = table.merged(steps[:, 0], intercept, slack, "the intercept and the first step")
    table.check(
        ~np.isnan(values.slope) & np.isnan(steps[:, 0]),
        "there is a slope, but no intercepts (d) or difficulties (b).",
    )
    table.check(
        (families == "graded") & (steps[:, 1:] >= steps[:, :-1]).any(axis=1),
        "the steps are out of order. In the graded model d1, d2, … fall, and b1, b2, … rise. "
        "Correct them, or for partial credit pass --layout partial, or say so in a column model.",
    )
    return steps


def _errors(values: _Values, scaling: Floats) -> dict[str, Floats]:
    steps = values.by_step("step_{}_se")
    steps[:, 0] = np.fmax(steps[:, 0], values["intercept_se"])
    return {"slope_se": scaling * values["slope_se"], "steps_se": scaling[:, None] * steps}


def response_model(table: Table, found: dict[str, Floats], stated: Stated) -> dict[str, Any]:
    """The keywords of an `ItemBank`, with notes on what was taken for granted."""
    if "slope" not in found:
        raise table.refuse(
            "there are no slopes. From TAM, write $item in place of $xsi. For a Rasch model, add "
            "a column a of ones."
        )
    values, notes = _Values(found), list[str]()
    scaling = np.ones(len(table.names)) * scaling_of(table, found.get("scaling"), stated.scaling)
    if "scaling" in found:
        notes.append("The table's logits are multiplied by its scaling constant.")
    slope = scaling * values.slope
    families = _families(table, values, slope, stated.family, notes)
    steps, models = _steps(table, values, families), families.tolist()
    scores, ordinal = np.maximum(values.known.sum(axis=1), 1) + 1, np.isin(families, _ORDINAL)
    model = {
        "models": models,
        "slope": np.where(families == "rasch", slope.round(), slope),
        "steps": scaling[:, None] * steps,
        "categories": categories_of(table, scores, ordinal, stated.lowest_code, notes),
        "population": population_of(table, found, stated.ability_sd, models),
        "notes": notes,
    }
    if "3pl" in models:
        blank = np.isnan(values["guessing"]) & ~np.isnan(slope)
        model["guessing"] = np.where(blank, 0.0, values["guessing"])
        model["guessing_se"] = found.get("guessing_se")
    if any(role.endswith("_se") for role in found):
        model |= _errors(values, scaling)
    return model
