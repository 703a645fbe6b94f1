"""Write the simulated files that the job guides use, into examples/."""

from pathlib import Path

import numpy as np
import pandas as pd

from fastrt import ItemBank, simulate
from fastrt.runtime.arrays import Array

EXAMPLES = Path(__file__).parents[1] / "examples"
LICENCE_ITEMS, MISKEYED = 40, "Q17"


def columns(cells: Array, prefix: str) -> pd.DataFrame:
    return pd.DataFrame(cells, columns=[f"{prefix}{at + 1}" for at in range(cells.shape[1])])


def save(name: str, id_column: str, prefix: str, *parts: pd.DataFrame) -> None:
    table = pd.concat(parts, axis=1)
    table.index = [f"{prefix}{row + 1:04}" for row in range(len(table))]
    table.to_csv(EXAMPLES / name, index_label=id_column, float_format="%g")


def save_sitting(name: str, prefix: str, exam: simulate.Exam, centre: Array, omits: Array) -> None:
    letters = np.array(["", *"ABCD"])[np.where(omits, 0, exam.chosen)]
    parts = columns(letters, "answer_Q"), columns(np.ceil(exam.times), "time_Q")
    save(name, "candidate", prefix, pd.DataFrame({"centre": centre}), *parts)


def licence_exam() -> None:
    """Two sittings of one form. By the second, a quarter of it has leaked, above all in Harbour."""
    rng, bank = np.random.default_rng(1), simulate.item_bank(LICENCE_ITEMS, 1)
    centres = ["Airport", "Bridge", "Castle", "Harbour", "Market", "Mill", "Park", "Station"]
    form = {"options": 4, "item_seed": 1, "steadiness": 30}

    spring = simulate.exam(600, bank, 2, **form)
    omits = (spring.responses == 0) & (rng.random(spring.times.shape) < 0.02)
    save_sitting("spring.csv", "S", spring, rng.choice(centres, 600), omits)

    key = pd.Series({f"Q{item}": right for item, right in spring.bank.key.items()}, name="key")
    key = key.map("".join).rename_axis("item")
    key.to_csv(EXAMPLES / "key.csv")
    key[MISKEYED] = "A" if key[MISKEYED] != "A" else "B"
    key.to_csv(EXAMPLES / "draft-key.csv")

    autumn = simulate.exam(
        800, bank, 3, preknowledge=0.04, leaked=0.25, copiers=0.005, copied=0.9, **form
    )
    knew = autumn.behaviour == "preknowledge"
    centre = np.where(knew & (rng.random(800) < 0.7), "Harbour", rng.choice(centres, 800))
    copiers = np.flatnonzero(autumn.source >= 0)
    centre[copiers] = centre[autumn.source[copiers]]
    save_sitting("autumn.csv", "A", autumn, centre, np.zeros(autumn.times.shape, bool))
    print(f"Leaked: {autumn.leaked}, to {knew.sum()} persons. Copiers: {copiers + 1}.")


def survey() -> None:
    """Two scales of six ratings from 1 to 5. calm4 is reversed, 9 is no opinion, 4% guess."""
    rng, persons, scales = np.random.default_rng(4), 500, []
    traits = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], persons)
    careless = rng.random((persons, 1)) < 0.04
    for name, theta in zip(["calm", "drive"], traits.T, strict=True):
        bank = simulate.item_bank(6, rng, model="graded")
        ratings = simulate.responses(1.3 * theta, bank, rng) + 1
        if name == "calm":
            ratings[:, 3] = 6 - ratings[:, 3]
        ratings = np.where(careless, rng.integers(1, 6, ratings.shape), ratings)
        scales.append(columns(np.where(rng.random(ratings.shape) < 0.02, 9, ratings), name))
    save("survey.csv", "id", "R", *scales)


def assessment() -> None:
    """Three regions take three booklets of 16 of 24 items. M5 is a logit harder in the south."""
    rng, pupils, bank = np.random.default_rng(5), 2400, simulate.item_bank(24, 5)
    region, ses = rng.integers(0, 3, pupils), rng.normal(size=pupils).round(2)
    theta = np.array([0, 0.4, -0.5])[region] + 0.3 * ses + rng.normal(size=pupils)
    harder = bank.replace(steps=bank.steps - (np.arange(24) == 4)[:, None])
    usual, southern = (simulate.responses(theta, own, rng) for own in (bank, harder))
    scores = np.where(region[:, None] == 2, southern, usual)
    scores[np.arange(24) // 8 == rng.integers(0, 3, (pupils, 1))] = np.nan
    background = {
        "region": np.array(["east", "north", "south"])[region],
        "ses": ses,
        "weight": rng.uniform(20, 60, pupils).round(1),
    }
    save("assessment.csv", "pupil", "P", pd.DataFrame(background), columns(scores, "M"))


def pilot() -> None:
    """Sixty persons, and the slides' study's ten items: slopes from 1 to 2."""
    bank = ItemBank(slope=np.linspace(1, 2, 10), intercept=np.linspace(-1, 1, 10))
    save("pilot.csv", "id", "T", columns(simulate.exam(60, bank, 1).responses, "resp_"))


if __name__ == "__main__":
    licence_exam()
    survey()
    assessment()
    pilot()
