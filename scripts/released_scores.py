"""Write a small sample, and the scores that a release gives it with tests/data/bank_v1.json.

Run it with release 0.1.0 installed, never with the working tree: python scripts/released_scores.py
"""

from pathlib import Path

import numpy as np
import pandas as pd

import fastrt

DATA = Path(__file__).parents[1] / "tests" / "data"
# Every estimator of speed and of ability occurs.
METHODS = [
    ("bisquare", "eap"),
    ("huber", "map"),
    ("ml", "ml"),
    ("ordered", "wle"),
    ("bisquare", "huber"),
    ("bisquare", "bisquare"),
]


def sample(bank: fastrt.ItemBank) -> pd.DataFrame:
    """Some persons start slowly, rush the end, know two items, or leave gaps."""
    rng = np.random.default_rng(1)
    noise = rng.normal(size=(24, len(bank))) / bank.alpha
    times = np.exp(bank.beta - rng.normal(0, 0.3, (24, 1)) + noise)
    times[:4, :2] *= 6
    times[4:8, -2:] /= 6
    times[8:12, [1, 3]] /= 12
    responses = rng.integers(0, 2, times.shape).astype(float)
    gaps = rng.random(times.shape) < np.r_[np.zeros(18), np.linspace(0.2, 1, 6)][:, None]
    times[gaps] = responses[gaps] = np.nan
    columns = [f"{measure}_{name}" for measure in ("rt", "resp") for name in bank.names]
    return pd.DataFrame(np.hstack([times.round(1), responses]), columns=columns).rename_axis("id")


if __name__ == "__main__":
    if fastrt.__version__ != "0.1.0":
        raise SystemExit(__doc__)
    stored, file = fastrt.ItemBank.load(DATA / "bank_v1.json"), DATA / "bank_v1_sample.csv"
    sample(stored).to_csv(file, float_format="%g")
    tables = {
        (method, ability): fastrt.score(
            file, stored, method=method, ability_method=ability, screen=True, compromised=["2", "4"]
        ).to_pandas()
        for method, ability in METHODS
    }
    scores = pd.concat(tables, names=["method", "ability_method", "row"]).droplevel("row")
    scores.to_csv(DATA / "bank_v1_scores.csv", float_format="%.9g")
