"""How often `response_fit` flags ordinary and careless persons, for docs/studies.md.

Run from the project's folder: python -m scripts.person_study
"""

import numpy as np

import fastrt
from fastrt import Data, ItemBank, simulate
from scripts.family_samples import MODELS, answers, family_bank, models_of
from scripts.pages import markdown_table, rewrite

HEADER = ["Model", "ordinary, model's null", "ordinary, fitted null", "careless, fitted null"]


def flag_rate(codes: np.ndarray, bank: ItemBank, model_nulls: bool = False) -> float:
    found = fastrt.screen(Data.from_arrays(responses=codes), bank, model_nulls=model_nulls)
    return found.response_fit_flag.mean()


def rates(model: str, items: int = 20, persons: int = 40_000) -> list[float]:
    truth = family_bank(model, items, 1)
    bank = fastrt.calibrate(answers(truth, 3000, (0, 1), 2), model=models_of(truth))
    ordinary, careless = answers(truth, persons, (0, 1), 3), simulate.exam(2000, truth, careless=1)
    return [
        flag_rate(ordinary, truth, model_nulls=True),
        flag_rate(ordinary, bank),
        flag_rate(careless.responses, bank),
    ]


if __name__ == "__main__":
    rows = ([model, *(f"{rate:.1%}" for rate in rates(model))] for model in MODELS)
    rewrite("studies.md", "persons", markdown_table(HEADER, rows))
