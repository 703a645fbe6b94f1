"""In a small sample, the estimators that reduce bias beside maximum likelihood."""

from typing import Any

import numpy as np

from fastrt.charts.curves import bias_corrections
from fastrt.errors import InputError
from fastrt.irt.fit import fit_irt
from fastrt.item_checks.changes import bank_error
from fastrt.model.bank import ItemBank
from fastrt.report.chapters.items.evidence import Evidence
from fastrt.report.document import Column, Figure, Listing, Part, Section, Statement

# Bias corrections are of interest up to this many persons, and quick up to this many items.
_SMALL_SAMPLE, _SHORT_TEST = 1000, 100


def _families(evidence: Evidence) -> dict[str, Any]:
    """The options of `fit_irt` that fit these data as the bank was fitted."""
    found, bank = evidence.found, evidence.found.bank
    models = bank.responses.models
    guessing = set(bank.guessing[(np.array(models) == "3pl") & bank.responses.used].tolist())
    fixed = len(guessing) == 1 and not bank_error(bank, "guessing").any()
    model: Any = models[0]
    if len(set(models)) > 1:
        names = found.sample.data.cells("responses").names
        model = {name: models[row] for name, row in zip(names, evidence.in_bank, strict=True)}
        fixed &= "3pl" in model.values()
    options = {"model": model, "guessing": guessing.pop() if fixed else None}
    at_origin = np.flatnonzero(bank.population.mean == 0)
    if found.own_bank and len(bank.population.groups) > 1 and at_origin.size:
        options["reference"] = bank.population.groups[at_origin[0]]
    return options


def _fits(evidence: Evidence) -> tuple[dict[str, ItemBank], list[str]]:
    """The banks by method, and the methods that have no valid estimate."""
    banks, failed, options = {}, [], _families(evidence)
    for name in ("ML", "eRBM", "iRBM", "iRBMp"):
        try:
            fit = fit_irt(evidence.blocks, method=name.lower(), as_is="booklets", **options)
        except InputError:
            continue
        if fit.converged:
            banks[name] = fit.bank
        else:
            failed.append(name)
    return banks, failed


def _table(banks: dict[str, ItemBank], rasch: bool) -> Listing:
    first = next(iter(banks.values()))
    steps = [f"step_{step + 1}" for step in range(first.steps.shape[1])]
    parameters = ["slope", *(steps if len(steps) > 1 else ["intercept"]), "guessing"][rasch:]
    found = {method: bank.columns() for method, bank in banks.items()}
    columns = [
        Column(
            f"{method.lower()}_{parameter}",
            f"{method} {parameter.replace('_', ' ')}",
            own[parameter],
            "digits",
            shown="always" if parameter == parameters[0] else "wide",
        )
        for parameter in parameters
        for method, own in found.items()
        if parameter in own
    ]
    names = Column("item", "Item", list(first.names), "text", shown="always")
    return Listing("correction-list", "Estimates by method", "item", [names, *columns])


def corrections(evidence: Evidence) -> list[Section]:
    """One section, or none."""
    found = evidence.found
    small = found.run.ledger.persons <= _SMALL_SAMPLE and len(found.items) <= _SHORT_TEST
    if not (small and evidence.checks) or found.bank.population.traits:
        return []
    banks, failed = _fits(evidence)
    if not banks:
        return []
    rasch = set(found.bank.responses.models) == {"rasch"}
    text = (
        "With few persons, the usual estimates (maximum likelihood, ML) tend to make "
        f"{'intercepts too extreme' if rasch else 'slopes too steep'}. eRBM, iRBM and iRBMp are "
        "three ways to correct that. Where they differ much from ML, an item needs more data."
    )
    caveat = " ".join(f"{name} has no valid estimate on these data." for name in failed)
    parts: list[Part] = [Statement(text, caveat)]
    corrected = {name: bank for name, bank in banks.items() if name != "ML"}
    if "ML" in banks and corrected:
        caption = (
            "Each mark is an item. The further it lies from the line, the larger the correction."
        )
        parts.append(
            Figure("Corrections to ML", caption, [bias_corrections(banks["ML"], corrected)])
        )
    return [Section("corrections", "Bias corrections beside ML", [*parts, _table(banks, rasch)])]
