"""Write tests/data/peers: small simulated samples, and what R's packages make of them.

Needs R with mirt, lavaan, aberrance and jsonlite. Run from the project's folder:
python -m scripts.peer_values [CASE...]. Nothing here may import fastrt.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit, softmax

FOLDER = Path(__file__).parents[1] / "tests" / "data" / "peers"
PERSONS = 300
SLOPE = np.array([1.0, 1.6, 0.7, 1.3, 2.1, 0.9, 1.2, 0.5, 1.8, 1.1, 1.4, 0.8])
INTERCEPT = np.array([0.4, -0.9, 1.3, 0.0, 0.8, -1.5, 1.9, -0.3, -0.6, 0.2, -1.1, 0.7])
ALPHA = np.array([1.9, 2.6, 1.4, 2.2, 3.0, 1.7, 2.4, 1.2, 2.0, 2.8, 1.6, 2.1])
BETA = np.array([3.9, 3.2, 4.4, 3.6, 2.9, 4.1, 3.4, 4.6, 3.0, 3.8, 4.2, 3.3])


def responses(seed: int, mean: float = 0.0, sd: float = 1.0) -> np.ndarray:
    rng = np.random.default_rng(seed)
    chances = expit(INTERCEPT + SLOPE * rng.normal(mean, sd, (PERSONS, 1)))
    return (rng.random(chances.shape) < chances).astype(float)


def item_chances(itemtype: str, item: int, theta: np.ndarray) -> np.ndarray:
    """Persons by scores. Items with steps have three, four or five scores."""
    trait = theta * (1.0 if itemtype == "Rasch" else SLOPE[item])
    cuts = INTERCEPT[item] / 2 + np.linspace(1.3, -1.3, 2 + item % 3)
    if itemtype == "gpcm":
        return softmax(0.6 * np.cumsum(np.r_[0, cuts] + trait, axis=1), axis=1)
    at_least = expit(trait + (cuts if itemtype == "graded" else INTERCEPT[item]))
    if itemtype == "3PL":
        at_least = 0.2 + 0.8 * at_least
    return -np.diff(at_least, prepend=1, append=0)


def scores(seed: int, itemtypes: list[str], sd: float = 1.0) -> np.ndarray:
    rng = np.random.default_rng(seed)
    theta = rng.normal(0, sd, (PERSONS, 1))
    chances = [item_chances(own, item, theta) for item, own in enumerate(itemtypes)]
    return np.column_stack([rng.multinomial(1, own).argmax(axis=1) for own in chances])


def times(seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(PERSONS, len(ALPHA))) / ALPHA
    return np.exp(BETA - rng.normal(0, 0.3, (PERSONS, 1)) + noise).round(1)


def with_gaps(sample: np.ndarray, seed: int) -> np.ndarray:
    return np.where(np.random.default_rng(seed).random(sample.shape) < 0.25, np.nan, sample)


def aberrant_times(seed: int) -> np.ndarray:
    """Ten persons each start slowly, rush the end, know three items, and behave."""
    sample = times(seed)[:40]
    sample[:10, :3] *= 4
    sample[10:20, -4:] /= 4
    sample[20:30, [1, 4, 8]] /= 4
    return sample


def aberrant_responses(seed: int) -> np.ndarray:
    """Ten persons of forty guess."""
    sample = responses(seed)[:40]
    sample[:10] = np.random.default_rng([seed, 1]).integers(0, 2, sample[:10].shape)
    return sample


MIXED = ["graded", "3PL", "gpcm", "2PL", "gpcm", "graded", "2PL", "3PL", "3PL"]
SAMPLES = {
    "rasch": scores(11, ["Rasch"] * 8, sd=1.4),
    "3pl": scores(12, ["3PL"] * 10),
    "graded": scores(13, ["graded"] * 6),
    "gpcm": scores(14, ["gpcm"] * 6),
    "mixed_missing": with_gaps(scores(15, MIXED), 16),
    "responses": responses(1),
    "responses_missing": with_gaps(responses(2), 3),
    "responses_abler": responses(4, mean=0.5, sd=1.3),
    "responses_aberrant": aberrant_responses(5),
    "times": times(6),
    "times_missing": with_gaps(times(7), 8),
    "times_aberrant": aberrant_times(9),
}

# `peer` names a function in peer_values.R, which gets the sample and the whole case.
TWO_PL = {"peer": "mirt", "itemtype": "2PL"}
CASES: dict[str, dict[str, Any]] = {
    "2pl": {**TWO_PL, "sample": "responses"},
    "2pl_missing": {**TWO_PL, "sample": "responses_missing"},
    "2pl_weighted": {
        **TWO_PL,
        "sample": "responses_missing",
        "counts": np.random.default_rng(10).integers(1, 5, PERSONS).tolist(),
    },
    "2pl_anchored": {
        **TWO_PL,
        "sample": "responses_abler",
        "anchors": {"a1": SLOPE[:4].tolist(), "d": INTERCEPT[:4].tolist()},
    },
    "rasch": {"peer": "mirt", "itemtype": "Rasch", "sample": "rasch"},
    "3pl": {"peer": "mirt", "itemtype": "3PL", "sample": "3pl"},
    "graded": {"peer": "mirt", "itemtype": "graded", "sample": "graded"},
    "gpcm": {"peer": "mirt", "itemtype": "gpcm", "sample": "gpcm"},
    "mixed_missing": {"peer": "mirt", "itemtype": MIXED, "sample": "mixed_missing"},
    "lognormal": {"peer": "lavaan", "sample": "times"},
    "lognormal_missing": {"peer": "lavaan", "sample": "times_missing"},
    "screen_times": {
        "peer": "aberrance_times",
        "sample": "times_aberrant",
        "alpha": ALPHA.tolist(),
        "beta": BETA.tolist(),
        "compromised": [2, 5, 9],
    },
    "screen_responses": {
        "peer": "aberrance_responses",
        "sample": "responses_aberrant",
        "slope": SLOPE.tolist(),
        "intercept": INTERCEPT.tolist(),
    },
}


def write(name: str) -> None:
    case = CASES[name]
    sample = FOLDER / f"{case['sample']}.csv"
    np.savetxt(sample, SAMPLES[case["sample"]], "%g", ",")
    command = ["Rscript", Path(__file__).with_suffix(".R"), sample, json.dumps(case)]
    values = json.loads(subprocess.check_output(command))
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in (case | values).items()]
    (FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    for chosen in sys.argv[1:] or CASES:
        write(chosen)
