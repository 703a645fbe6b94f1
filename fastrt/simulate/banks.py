"""Simulated item parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastrt.choices import MAX_CATEGORIES, MAX_ITEMS
from fastrt.errors import InputError, check_choice, check_whole
from fastrt.model.bank import ItemBank
from fastrt.model.families import DEFAULT, FAMILIES
from fastrt.runtime.arrays import Array, Floats

SPEED_SD = 0.3


def _falling_steps(intercept: Floats, categories: int, rng: np.random.Generator) -> Floats:
    """Cuts about the intercept, which give an average item like shares of each score."""
    cuts = np.arange(1, categories) + rng.uniform(-0.25, 0.25, (len(intercept), categories - 1))
    return intercept[:, None] / 2 + 1.4 * np.log(categories / cuts - 1)


def _families(
    slope: Floats, intercept: Floats, models: Array, categories: int, rng: np.random.Generator
) -> dict[str, Any]:
    """The response model that a 2PL's parameters become in each item's family."""
    found: dict[str, Any] = {"slope": np.where(models == "rasch", 1.0, slope)}
    steps, several = intercept[:, None], np.isin(models, ("graded", "partial"))
    if several.any():
        steps = _falling_steps(intercept, categories, rng)
        steps[~several, 0], steps[~several, 1:] = intercept[~several], np.nan
        # Neighbouring scores differ less, the more of them there are.
        partial, closeness = models == "partial", (categories - 1) ** -0.5
        found["slope"][partial] *= closeness
        steps[partial] = closeness * steps[partial].cumsum(axis=1)
    if (guessed := models == "3pl").any():
        found["guessing"] = guessed * rng.uniform(0.1, 0.3, len(slope))
    return {**found, "steps": steps, "models": models.tolist()}


def item_bank(
    items: int,
    seed: Any = 0,
    speed_sd: float = SPEED_SD,
    *,
    model: str | Sequence[str] = DEFAULT,
    categories: int = 5,
) -> ItemBank:
    """α ~ U(1.75, 3.25), β ~ N(3.8, 0.25), slope ~ U(1, 2) and intercept ~ U(−1.5, 1.5).

    `model` names a family, or several that take turns. 3PL items have guessing ~ U(0.1, 0.3).
    Graded and partial-credit items have `categories` scores, and the latter's slopes are divided
    by √(categories − 1).
    """
    check_whole(items=(items, 1), categories=(categories, 2))
    if items > MAX_ITEMS:
        raise InputError(f"{items:,} items exceed the limit of {MAX_ITEMS:,}.")
    if categories > MAX_CATEGORIES:
        raise InputError(f"{categories:,} categories exceed the limit of {MAX_CATEGORIES}.")
    models = [model] if isinstance(model, str) else list(model)
    for name in models or [""]:
        check_choice("model", name, FAMILIES)
    rng = np.random.default_rng(seed)
    alpha, beta = rng.uniform(1.75, 3.25, items), rng.normal(3.8, 0.5, items)
    slope, intercept = rng.uniform(1, 2, items), rng.uniform(-1.5, 1.5, items)
    families: dict[str, Any] = {"slope": slope, "intercept": intercept}
    if models != [DEFAULT]:
        families = _families(slope, intercept, np.resize(models, items), categories, rng)
    return ItemBank(alpha=alpha, beta=beta, speed_sd=speed_sd, **families)
