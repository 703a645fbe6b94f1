"""A bank as the JSON document that stores it, and the way up from older versions of that."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fastrt.data.declared import Declared
from fastrt.errors import InputError
from fastrt.model.population import Population
from fastrt.model.rules import Rules

FORMAT_VERSION = 2
_FORMAT = "fastrt item bank"
_TIMES = {"time_unit": "s", "time_model": "log(time) ~ Normal(beta - tau, 1 / alpha^2)"}
_RESPONSES = {
    1: "logit P(right) = intercept + slope * theta, theta ~ Normal(0, 1)",
    2: "each item's model, with logits of step + slope * theta, theta ~ population",
}
# The keywords of a bank whose entries are stored with their items, and the names there.
_BY_ITEM = {"names": "name", "models": "model", "categories": "categories"}
_INFINITE = "inf"  # JSON has no such number
_POPULATIONS = ("population", "speed_population")


@dataclass(frozen=True)
class Null:
    """How a screening statistic departs from the model among persons with about `items` items."""

    items: float
    persons: float
    shift: float
    spread: float
    skew: float = 0.0


def _entries(column: Any) -> list[Any]:
    """With null for NaN."""
    return [
        _entries(value) if isinstance(value, list) else value if math.isfinite(value) else None
        for value in column
    ]


def _stated(keywords: dict[str, Any]) -> dict[str, Any]:
    """The settings that a document has only where they say something."""
    stated: dict[str, Any] = {"rapid": "drop"} if keywords["rapid"] == "drop" else {}
    if (steadiness := keywords.get("steadiness")) is not None:
        stated["steadiness"] = _INFINITE if steadiness == math.inf else steadiness
    if (declared := keywords.get("declared")) is not None:
        stated["declared"] = declared._asdict()
    return stated


def _null_entry(null: Null) -> dict[str, float]:
    return {key: value for key, value in asdict(null).items() if value or key != "skew"}


def to_document(keywords: dict[str, Any], rules: Rules) -> dict[str, Any]:
    """From the keywords and the rules of an `ItemBank`."""
    columns = {key: list(keywords[field]) for field, key in _BY_ITEM.items() if field in keywords}
    for field, column in keywords.items():
        if isinstance(column, np.ndarray):
            columns[field] = _entries(column.tolist())
    if "time_limit" in columns:
        for item in np.flatnonzero(np.isinf(keywords["time_limit"])):
            columns["time_limit"][item] = _INFINITE
    if "categories" in columns:
        columns["categories"] = [own and list(own) for own in columns["categories"]]
    return {
        "format": _FORMAT,
        "format_version": FORMAT_VERSION,
        **_TIMES,
        "response_model": _RESPONSES[FORMAT_VERSION],
        "notes": keywords["notes"],
        "speed_sd": keywords.get("speed_sd"),
        **_stated(keywords),
        "time_method": keywords["time_method"],
        **{name: (own := keywords.get(name)) and own.document() for name in _POPULATIONS},
        "rules": rules.document(),
        "items": [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ],
        "nulls": {name: list(map(_null_entry, own)) for name, own in keywords["nulls"].items()},
    }


def _from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """Every item was a 2PL, whose intercept is its one step, and ability was standard normal."""
    renamed = {"intercept": "steps", "intercept_se": "steps_se"}
    items = [
        {renamed.get(key, key): [value] if key in renamed else value for key, value in item.items()}
        for item in document["items"]
    ]
    return {**document, "items": items, "rules": Rules().document()}


def from_document(document: dict[str, Any]) -> dict[str, Any]:
    """The keywords of an `ItemBank`."""
    version = document["format_version"]
    if document["format"] == _FORMAT and version > FORMAT_VERSION:
        raise InputError(
            f"This bank has format version {version}, which is newer than "
            f"this fastrt reads ({FORMAT_VERSION}). Upgrade fastrt."
        )
    for key, value in {"format": _FORMAT, **_TIMES, "response_model": _RESPONSES[version]}.items():
        if document[key] != value:
            raise ValueError(f"{key} must be {value!r}")
    if version == 1:
        document = _from_version_1(document)
    items, fields = document["items"], {key: field for field, key in _BY_ITEM.items()}
    keys = {"name"}.union(*items)
    nulls = {name: [Null(**null) for null in rows] for name, rows in document["nulls"].items()}
    for classes in nulls.values():
        table = np.array([[n.items, n.persons, n.spread, n.skew, n.shift] for n in classes])
        if not np.isfinite(table).all() or (table[:, :-1] < 0).any():
            raise ValueError("a null distribution is out of range")
    steadiness = document.get("steadiness")
    return {
        "speed_sd": document["speed_sd"],
        "steadiness": math.inf if steadiness == _INFINITE else steadiness,
        "rapid": document.get("rapid", "keep"),
        "declared": (codes := document.get("declared")) and Declared.of(**codes),
        "time_method": document["time_method"],
        "nulls": nulls,
        "notes": document["notes"],
        **{name: (own := document.get(name)) and Population(**own) for name in _POPULATIONS},
        **Rules.from_document(document["rules"]).keywords(),
        **{fields.get(key, key): [item[key] for item in items] for key in keys},
    }
