"""Numbers and caveats that several sections word alike."""

import numpy as np

from fastrt.data.tally import Count
from fastrt.errors import counted
from fastrt.report.document import Column, Format
from fastrt.report.overview import Overview
from fastrt.runtime.arrays import Floats, Ints

SHRUNKEN = "Scores are drawn towards the mean, so they understate how much {} differ."
CLUSTERED = (
    "Standard errors take the persons as independent. If whole schools or centres were sampled, "
    "they are too small."
)
DOTS = "Dots are persons, thinned where they crowd."
BINNED = "Each dot is ten or more persons. Those who lie apart are not drawn."
_FEW_GROUPS = 12
_FINE_ERROR = 0.01  # A smaller one needs more than two decimals.


def number(value: float, decimals: int = 2) -> str:
    return f"{value:z,.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def share(part: float, whole: float) -> str:
    """A percentage that says neither none nor all unless it is so."""
    text = f"{part / (whole or 1):.1%}"
    if text == "0.0%" and part > 0:
        return "under 0.1%"
    return "over 99.9%" if text == "100.0%" and part < whole * (1 - 1e-9) else text


def persons_text(found: Overview, count: Count) -> str:
    """A head count, with its share of the sitting."""
    ledger = found.run.ledger
    by_weight = " by weight" * ledger.weighted
    return (
        f"{counted(count.persons, 'person')} ({share(count.weight, ledger.size.weight)}{by_weight})"
    )


def sample_caveat(found: Overview, what: str) -> str:
    sampled = found.sample.data.mass(0).sum() < found.run.ledger.persons - 0.5
    return f"{what} are from an evenly spaced sample of the persons." if sampled else ""


def listed(rows: Ints, sizes: Floats) -> Ints:
    """A few groups keep their order. Of many, the largest come first."""
    return rows if len(rows) <= _FEW_GROUPS else rows[np.argsort(-sizes[rows], kind="stable")]


def error_column(name: str, heading: str, errors: Floats, meaning: str) -> Column:
    form: Format = "digits" if ((errors > 0) & (errors < _FINE_ERROR)).any() else "number"
    return Column(name, heading, errors, form, meaning)
