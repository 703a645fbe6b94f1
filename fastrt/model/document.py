"""A bank as the JSON document that stores it."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fastrt.errors import InputError

FORMAT_VERSION = 1
_HEADER = {
    "format": "fastrt item bank",
    "format_version": FORMAT_VERSION,
    "time_unit": "s",
    "time_model": "log(time) ~ Normal(beta - tau, 1 / alpha^2)",
    "response_model": "logit P(right) = intercept + slope * theta, theta ~ Normal(0, 1)",
}


@dataclass(frozen=True)
class Null:
    """How a screening statistic departs from the model among persons with about `items` items."""

    items: float
    persons: float
    shift: float
    spread: float


def to_document(bank: Any) -> dict[str, Any]:
    columns = {
        field: [value if math.isfinite(value) else None for value in column.tolist()]
        for field, column in bank.columns().items()
        if field not in ("item", "difficulty")
    }
    rows = zip(bank.names, *columns.values(), strict=True)
    return {
        **_HEADER,
        "notes": bank.notes,
        "speed_sd": bank.speed_sd,
        "time_method": bank.time_method,
        "items": [dict(zip(["name", *columns], row, strict=True)) for row in rows],
        "nulls": {name: list(map(asdict, classes)) for name, classes in bank.nulls.items()},
    }


def from_document(document: dict[str, Any]) -> dict[str, Any]:
    """The keywords of an `ItemBank`."""
    if document["format"] == _HEADER["format"] and document["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"This bank has format version {document['format_version']}, which is newer than "
            f"this fastrt reads ({FORMAT_VERSION}). Upgrade fastrt."
        )
    for key, value in _HEADER.items():
        if document[key] != value:
            raise ValueError(f"{key} must be {value!r}")
    items = document["items"]
    fields = {field for item in items for field in item} - {"name"}
    nulls = {name: [Null(**null) for null in rows] for name, rows in document["nulls"].items()}
    for classes in nulls.values():
        table = np.array([[null.items, null.persons, null.spread, null.shift] for null in classes])
        if not np.isfinite(table).all() or (table[:, :3] < 0).any():
            raise ValueError("a null distribution is out of range")
    return {
        "names": [item["name"] for item in items],
        "speed_sd": document["speed_sd"],
        "time_method": document["time_method"],
        "nulls": nulls,
        "notes": document["notes"],
        **{field: [item[field] for item in items] for field in fields},
    }
