"""How often the examination stops or alters a clean sample.

python scripts/clean_samples.py [SAMPLES] [FIRST_SEED]
"""

import sys

import numpy as np
from scipy.special import expit

from fastrt import Data, InputError, estimate_speed, fit_lognormal
from fastrt.estimation.sample import Sample


def clean_sample(seed: int) -> tuple[Data, str]:
    """Times and responses with nothing to find, and a description of their design."""
    rng = np.random.default_rng(seed)
    persons, items = (round(np.exp(rng.uniform(*np.log(r)))) for r in ((5, 20_000), (2, 200)))
    shape, traits = (persons, items), []

    def has(trait: str, chance: float) -> bool:
        if drawn := rng.random() < chance:
            traits.append(trait)
        return drawn

    heavy = has("heavy tails", 0.3)

    def draw(size: tuple[int, ...]) -> np.ndarray:
        return rng.standard_t(4, size) * 0.8 if heavy else rng.normal(size=size)

    beta = rng.normal(rng.uniform(1.5, 4.8), rng.uniform(0.1, 0.7), items)
    difficulty = rng.normal(rng.uniform(-1.5, 1), rng.uniform(0.3, 1.3), items)
    if has("rising", 0.15):
        beta, difficulty = np.sort(beta), np.sort(difficulty)
    alpha, slope = rng.uniform(1.2, 3.2, items), rng.lognormal(rng.uniform(-0.2, 0.7), 0.3, items)
    speed, ability = draw((persons, 1)) * rng.uniform(0.1, 0.5), draw((persons, 1))
    times = np.exp(beta - speed + draw(shape) / alpha)
    responses = (rng.random(shape) < expit(slope * (ability - difficulty))).astype(float)
    if has("rapid guessers", 0.25):
        starts = np.where(rng.random(persons) < 0.15, rng.uniform(-0.5, 1, persons) * items, items)
        rapid = np.arange(items) >= starts[:, None]
        times[rapid] = rng.lognormal(0.3, 0.5, rapid.sum())
        responses[rapid] = rng.random(rapid.sum()) < 0.25
    if has("time limit", 0.25):
        times = np.minimum(times, np.ceil(np.quantile(times, rng.uniform(0.8, 0.995))))
    times = times.round(0 if has("whole seconds", 0.3) else 3)
    unseen = np.zeros(shape, bool)
    if items >= 20 and has("adaptive", 0.2):
        distance = np.abs(ability - difficulty) + rng.gumbel(0, 0.4, shape)
        unseen = distance > np.quantile(distance, 0.3, axis=1, keepdims=True)
    elif has("sparse", 0.3):
        unseen = rng.random(shape) < rng.uniform(0.05, 0.8)
    elif has("not reached", 0.2):
        unseen = np.arange(items) > rng.uniform(0.6, 2, (persons, 1)) * items
    times[unseen] = responses[unseen] = np.nan
    if has("lost times", 0.15):
        times[rng.random(shape) < 0.05] = np.nan
    return Data.from_arrays(times, responses), ", ".join([f"{persons} x {items}", *traits])


def findings(data: Data) -> list[str]:
    try:
        responses = Sample(data, "responses")
        found = [*responses.notes, *responses.set_aside.values()]
        fit = fit_lognormal(data)
        estimate_speed(data, fit.bank)
    except InputError as error:
        return [] if str(error).startswith("Too few") else [f"Stopped. {error}"]
    # An item without times, or with one value, has no estimate whatever the examination says.
    return found + [why for why in fit.set_aside.values() if why.startswith("it ")]


def main(samples: int = 1000, first: int = 0) -> None:
    stopped = altered = 0
    for seed in range(first, first + samples):
        data, design = clean_sample(seed)
        if found := findings(data):
            stop = found[0].startswith("Stopped")
            stopped, altered = stopped + stop, altered + (not stop)
            print(f"Seed {seed} ({design}): {found[0]}")
    print(f"Of {samples:,} clean samples, {stopped} were stopped and {altered} altered.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
