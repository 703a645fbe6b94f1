"""Labels of groups and covariates that would make more levels than were meant."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from fastrt.data.checks.stops import stop
from fastrt.data.core import Data

# More than a fit takes, so that a column of IDs costs little.
_MOST_LABELS = 4096
# With fewer different numbers, a word among them may be one more level, as K among grades.
_MANY_NUMBERS = 10
_LIKE_A_NUMBER = re.compile(r"[-+−(]?[$€£]?\s?\d[\d.,\s'’]*[$€£%)-]?")
_PLAIN_NUMBER = re.compile(r"[-+]?[0-9]+\.?[0-9]*")


class Labelled(NamedTuple):
    """A column of labels."""

    role: str
    name: str = ""

    def __str__(self) -> str:
        return f"The {self.role} {self.name!r}" if self.name else f"The {self.role} column"


def labels_of(block: Data) -> dict[Labelled, list[str]]:
    columns = {Labelled("covariate", name): own for name, own in block.covariates.items()}
    return {
        column: own.unique().drop_null()[:_MOST_LABELS].to_pylist()
        for column, own in {Labelled("group"): block.group, **columns}.items()
        if own is not None and not isinstance(own, np.ndarray)
    }


def _check_spelling(column: Labelled, labels: list[str]) -> None:
    spelt: dict[str, str] = {}
    for label in labels:
        plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
        if (other := spelt.setdefault(plain, label)) != label:
            raise stop(
                "labels",
                f"{column} has both {other[:40]!r} and {label[:40]!r}, which differ only in "
                "letter case, spaces, a full stop or the form of a letter. If they mean the same, "
                "spell them alike.",
            )


def _check_numbers(column: Labelled, labels: list[str]) -> None:
    numbers = sum(bool(_LIKE_A_NUMBER.fullmatch(label)) for label in labels)
    odd = [label for label in labels if not _PLAIN_NUMBER.fullmatch(label)]
    if odd and (numbers == len(labels) or numbers >= max(_MANY_NUMBERS, len(labels) / 2)):
        raise stop(
            "labels",
            f"{column} has mostly numbers, but {odd[0][:40]!r} is no plain number, so each value "
            "would be a level of its own. Correct or empty such cells, or name the decimal mark "
            "with --decimal.",
        )


def check_labels(found: Mapping[Labelled, Collection[str]]) -> None:
    """`found` has the whole input's labels."""
    for column, labels in found.items():
        _check_spelling(column, sorted(labels))
        if column.role == "covariate":
            _check_numbers(column, sorted(labels))
