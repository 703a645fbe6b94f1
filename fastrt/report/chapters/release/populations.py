"""The model's own figures for groups and covariates."""

import math
from collections.abc import Iterator

import numpy as np

from fastrt.estimation.background import FEW_PERSONS, MISSING
from fastrt.model.population import Population
from fastrt.model.rules import Scale
from fastrt.report.chapters.release.wording import CLUSTERED, error_column, listed
from fastrt.report.document import Column, Listing, Section, Statement
from fastrt.report.overview import Overview

_PLAIN = Scale(1.0, 0.0)


def _by_group(what: str, own: Population, scale: Scale, large: set[str] | None) -> Listing:
    rows = listed(
        np.flatnonzero([large is None or name in large for name in own.groups]), own.share
    )
    of_mean = "The standard error of the mean. It is 0 for the group that sets the scale."
    of_sd = "The standard deviation among persons with the same covariates."
    columns = [
        Column("group", "Group", [own.groups[row] for row in rows], "text", shown="always"),
        Column("share", "Share", own.share[rows], "share", shown="always"),
        Column("mean", "Mean", scale.scaled(own.mean[rows]), shown="always"),
        error_column("mean_se", "SE mean", scale.slope * own.mean_se[rows], of_mean),
        Column("sd", "SD", scale.slope * own.sd[rows], meaning=of_sd),
        error_column("sd_se", "SE SD", scale.slope * own.sd_se[rows], "Its standard error."),
    ]
    return Listing(f"{what.lower()}-groups", f"{what} by group, in the model", "group", columns)


def _common_terms(found: Overview) -> set[str]:
    """The covariates and levels that enough persons have for an anonymous report."""
    data, terms = found.sample.data, set[str]()
    for name, column in data.covariates.items():
        if isinstance(column, np.ndarray):
            labels = np.where(np.isnan(column), f"{name}={MISSING}", name)
        else:
            labels = np.array([f"{name}={own}" for own in column.fill_null(MISSING).to_pylist()])
        distinct, numbers = np.unique(labels, return_inverse=True)
        terms.update(distinct[np.bincount(numbers, data.mass(0)) >= found.request.fewest].tolist())
    return terms


def _by_covariate(what: str, own: Population, scale: Scale, common: set[str] | None) -> Listing:
    terms = [term for term in own.coefficients if common is None or term in common]
    values = scale.slope * np.array([own.coefficients[term] for term in terms])
    errors = scale.slope * np.array([own.coefficients_se.get(term, math.nan) for term in terms])
    meaning = "The difference that goes with one unit more, or with this level against the first."
    columns = [
        Column("covariate", "Covariate", terms, "text", shown="always"),
        Column("coefficient", "Coefficient", values, "digits", meaning, "always"),
        Column("se", "SE", errors, "digits", shown="always"),
    ]
    title = f"{what} by covariate, in the model"
    return Listing(f"{what.lower()}-covariates", title, "covariate", columns)


def populations(found: Overview, large: set[str]) -> Iterator[Section]:
    """`large` names the groups that an anonymous report may show."""
    bank, anonymous, listings = found.bank, found.request.anonymous, []
    common = _common_terms(found) if anonymous else None
    for kind, what, own, scale in (
        ("responses", "Score", bank.population, bank.scale or _PLAIN),
        ("times", "Speed", bank.speed_population, _PLAIN),
    ):
        if kind in found.kinds and own is not None:
            if len(own.groups) > 1:
                listings.append(_by_group(what, own, scale, large if anonymous else None))
            listings.append(_by_covariate(what, own, scale, common))
    if not (listings := [own for own in listings if len(own.columns[0].values)]):
        return
    whom = "these persons" if found.own_bank else "the persons on whom the bank was calibrated"
    lead = Statement(
        f"These are the model's figures for {whom}. They allow for the error in each score, so "
        "they are the ones to compare. A person's own score does not depend on their group or "
        "covariates.",
        f"A group of under {FEW_PERSONS} is drawn towards the others. "
        f"A difference does not show its cause. {CLUSTERED}",
    )
    yield Section("populations", "What the model says of them", [lead, *listings])
