"""A bank as a table, with a row for each item."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastrt.model.arrays import SECONDS
from fastrt.model.families import DEFAULT, FAMILIES
from fastrt.model.population import STANDARD
from fastrt.model.responses import BINARY

if TYPE_CHECKING:
    from fastrt.model.bank import ItemBank


def bank_columns(bank: "ItemBank") -> dict[str, Any]:
    model = bank.responses if "responses" in bank.kinds else None
    estimates = {name: getattr(bank, name) for name in ("alpha", "beta", "slope")}
    errors = {name: getattr(bank, f"{name}_se") for name in estimates}
    if model is not None:
        binary = model.scores == 2
        if binary.any():
            estimates["intercept"], errors["intercept"] = bank.intercept, bank.intercept_se
        for step in range(0 if binary.all() else bank.steps.shape[1]):
            estimates[f"step_{step + 1}"] = bank.steps[:, step]
            errors[f"step_{step + 1}"] = None if bank.steps_se is None else bank.steps_se[:, step]
        for name, values in model.extras.items():
            estimates[name], errors[name] = values, getattr(bank, f"{name}_se")
    columns = {"item": list(bank.names)}
    if model is not None and set(model.models) != {DEFAULT}:
        columns["model"] = list(model.models)
    found = estimates | {f"{name}_se": error for name, error in errors.items()}
    found["difficulty"] = bank.difficulty if "intercept" in estimates else None
    columns |= {name: column for name, column in found.items() if column is not None}
    return columns | ({} if model is None else _reading_columns(bank)) | _time_columns(bank)


def _time_columns(bank: "ItemBank") -> dict[str, Any]:
    """Those that are known."""
    known = bank.keywords()
    columns = {name: known[name] for name in SECONDS if name in known}
    if bank.steadiness is not None:
        columns["steadiness"] = np.full(len(bank), bank.steadiness)
    return columns


def _reading_columns(bank: "ItemBank") -> dict[str, Any]:
    """The codes and the population, unless they are those of a plain 2PL or 3PL."""
    model, columns = bank.responses, dict[str, Any]()
    ordinal = not all(FAMILIES[name].binary for name in set(model.models))
    if ordinal or set(model.categories) != {BINARY}:
        columns["categories"] = [" ".join(map(str, own or ())) for own in model.stated_categories()]
    if traits := list(bank.population.traits):
        columns["trait"] = [[*traits, None][own] for own in bank.trait_numbers]
        columns["trait_sd"] = np.append(bank.population.trait_sd, np.nan)[bank.trait_numbers]
    elif bank.population.prior != STANDARD.prior or "rasch" in model.models:
        for name, value in zip(("mean", "sd"), bank.population.prior, strict=True):
            columns[f"ability_{name}"] = np.full(len(bank), value)
    return columns
