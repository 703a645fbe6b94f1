"""Banks and answers of each item family, for the studies of screening."""

import numpy as np

from fastrt import ItemBank, simulate
from fastrt.model.population import Population

MODELS = ("rasch", "3pl", "graded", "partial", "mixed")


def family_bank(model: str, items: int, seed: object) -> ItemBank:
    """Graded items are coded 1 to 5, and every third is reversed. Rasch abilities have SD 1.4."""
    models = ("2pl", "3pl", "graded", "partial") if model == "mixed" else model
    bank = simulate.item_bank(items, seed, model=models)
    graded = np.array(bank.models) == "graded"
    return bank.replace(
        slope=np.where(graded & (np.arange(items) % 3 == 2), -bank.slope, bank.slope),
        categories=[np.add(own, low) for own, low in zip(bank.categories, graded, strict=True)],
        population=Population(sd=1.4 if model == "rasch" else 1),
    )


def models_of(bank: ItemBank) -> dict[str, str]:
    return dict(zip(bank.names, bank.models, strict=True))


def answers(bank: ItemBank, persons: int, cohort: tuple[float, float], seed: object) -> np.ndarray:
    """`cohort` is the mean and SD of ability, in SDs of the bank's population."""
    rng, (mean, sd) = np.random.default_rng(seed), bank.population.prior
    return simulate.responses(mean + sd * rng.normal(*cohort, persons), bank, rng)


def shifted(bank: ItemBank, logits: np.ndarray) -> ItemBank:
    """With these added to slope·θ."""
    partial = np.array(bank.models)[:, None] == "partial"
    factors = np.where(partial, np.arange(bank.steps.shape[1]) + 1, 1)
    return bank.replace(steps=bank.steps + logits[:, None] * factors)
