"""What must hold of a population's several traits."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastrt.errors import InputError, counted, listing

_MOST_TRAITS = 3


def check_traits(traits: Mapping[str, Sequence[str]], items: Sequence[str]) -> None:
    """There are two or three, and each of these items is on exactly one."""
    if not 2 <= len(traits) <= _MOST_TRAITS:
        raise InputError(
            f"--dimensions takes two or three traits, but names {counted(len(traits), 'trait')}: "
            f"{listing(traits)}."
        )
    for name in traits:
        if not name.strip() or name == "se" or (name.endswith("_se") and name[:-3] in traits):
            raise InputError(f"{name!r} cannot name a trait: its columns would be mistaken.")
    times = Counter(item for own in traits.values() for item in set(own))
    if twice := [item for item in items if times[item] > 1]:
        owners = (name for name, own in traits.items() if set(own) & set(twice))
        raise InputError(
            f"Each item is on one trait, but {listing(owners)} share the items {listing(twice)}."
        )
    if none := [item for item in items if not times[item]]:
        raise InputError(
            f"No trait has the items {listing(none)}. Name them in --dimensions, or leave them "
            "out with --exclude."
        )


def trait_fields(given: Mapping[str, Any]) -> dict[str, Any]:
    """A `Population`'s fields for its several traits, checked and with their defaults."""
    traits = {str(name): list(map(str, items)) for name, items in dict(given["traits"]).items()}
    count, fields = len(traits), dict[str, Any]()
    defaults = {
        "trait_sd": np.ones(count),
        "trait_sd_se": np.zeros(count),
        "correlation": np.eye(count),
        "correlation_se": np.zeros((count, count)),
    }
    for name, default in defaults.items():
        fields[name] = np.array(default if given[name] is None else given[name], float)
        if fields[name].shape != default.shape:
            raise InputError(f"With {count} traits, {name} must have the shape {default.shape}.")
    matrix = fields["correlation"]
    valid = np.allclose(matrix, matrix.T) and np.allclose(matrix.diagonal(), 1)
    if not (valid and np.linalg.eigvalsh(matrix)[0] > 0):
        raise InputError("The traits' correlation must be a positive definite correlation matrix.")
    if not ((fields["trait_sd"] > 0) & (fields["trait_sd"] < 1e3)).all():
        raise InputError("The traits' SDs must be finite and positive.")
    if len(given["groups"]) > 1 or given["coefficients"]:
        raise InputError("A population with several traits has no groups or covariates.")
    return fields | {"traits": traits}


def refusal(traits: Mapping[str, Any]) -> InputError:
    return InputError(
        f"The bank has the traits {listing(traits)}, and this takes a bank of one. Make that with "
        f"bank.trait({next(iter(traits))!r}) in Python, or calibrate one trait's --items."
    )
