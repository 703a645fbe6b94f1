"""What dropping rapid answers does to items and abilities, for docs/studies.md.

Run from the project's folder: python -m scripts.rapid_study
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import fastrt
from fastrt import simulate
from fastrt.security.rapid import is_rapid_guesser
from scripts.pages import markdown_table, rewrite

PERSONS, ITEMS, REPLICATIONS = 2000, 30, 20
GUESSERS, GUESSED = 0.2, 0.4
NOBODY, HARDEST = "nobody guesses", "on the hardest items"
LESS_ABLE, UNSURE = "the less able guess", "whenever they would be wrong"
DESIGNS = (NOBODY, "at random", HARDEST, LESS_ABLE, UNSURE)
SIMULATED = ["Guesses", "`rapid`", "difficulty", "slope", "α", "guessers' θ", "its RMSE"]
REAL = ["File", "thresholds", "rapid answers", "right: rapid, other", "rapid guessers"]
REAL += ["mean change: difficulty", "α", "guessers' θ"]
SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
FILES = {
    "pisa": ("pisa_long.csv", {"item": "item", "times": "RT", "responses": "y"}),
    "mars": ("mars.csv", {"item": "item", "times": "rt", "responses": "accuracy"}),
}


def sitting(design: str, seed: int) -> tuple[simulate.Exam, np.ndarray]:
    """An exam, and who guesses. Guesses come from the same exam with everyone guessing."""
    exam, rng = simulate.exam(PERSONS, ITEMS, seed), np.random.default_rng([seed, 1])
    guesses = simulate.exam(PERSONS, ITEMS, seed, rapid_guessers=1, guessed=1)
    reluctance = rng.standard_normal(PERSONS) - exam.theta * (design == LESS_ABLE)
    guessers = reluctance > np.quantile(reluctance, 1 - GUESSERS)
    guessed = rng.random((PERSONS, ITEMS)) < GUESSED * (design != NOBODY)
    if design == HARDEST:
        guessed[:] = exam.bank.difficulty > np.quantile(exam.bank.difficulty, 1 - GUESSED)
    if design == UNSURE:
        guessed = exam.responses == 0
    guessed &= guessers[:, None]
    exam.times[guessed], exam.responses[guessed] = (
        guesses.times[guessed],
        guesses.responses[guessed],
    )
    return exam, guessers


def errors(exam: simulate.Exam, guessers: np.ndarray, rapid: str) -> list[float]:
    bank, truth = fastrt.calibrate(exam.data, rapid=rapid, nulls=False), exam.bank
    theta = fastrt.estimate_ability(exam.data, bank, rapid=rapid).theta
    missed = (theta - exam.theta)[guessers & np.isfinite(theta)]
    return [
        np.mean(bank.difficulty - truth.difficulty),
        np.mean(bank.slope / truth.slope - 1),
        np.mean(bank.alpha / truth.alpha - 1),
        missed.mean(),
        np.mean(missed**2),
    ]


def simulated_rows() -> Iterator[tuple[str, ...]]:
    for design in DESIGNS:
        sittings = [sitting(design, seed) for seed in range(REPLICATIONS)]
        for rapid in ("keep", "drop"):
            found = np.mean([errors(*own, rapid) for own in sittings], axis=0)
            difficulty, slope, alpha, theta, squares = found
            items = f"{difficulty:+z.2f}", f"{slope:+z.0%}", f"{alpha:+z.0%}"
            yield design, rapid, *items, f"{theta:+z.2f}", f"{np.sqrt(squares):.2f}"


def real_row(name: str) -> list[str]:
    file, options = FILES[name]
    data = fastrt.read(SHARED / file, **options)
    kept, dropped = (fastrt.calibrate(data, rapid=own, nulls=False) for own in ("keep", "drop"))
    times, responses = np.asarray(data.times), np.asarray(data.responses)
    rapid, n_times = times < dropped.rapid_threshold, (times > 0).sum(axis=1)
    guessers = is_rapid_guesser(rapid.sum(axis=1) / n_times, n_times)
    before = fastrt.estimate_ability(data, kept).theta
    after = fastrt.estimate_ability(data, dropped, rapid="drop").theta
    return [
        f"`{name}`",
        f"{dropped.rapid_threshold.min():.1f} to {dropped.rapid_threshold.max():.1f} s",
        f"{rapid.sum() / n_times.sum():.1%}",
        f"{np.nanmean(responses[rapid]):.0%}, {np.nanmean(responses[~rapid]):.0%}",
        f"{guessers.mean():.1%}",
        f"{np.nanmean(dropped.difficulty - kept.difficulty):+z.2f}",
        f"{np.nanmean(dropped.alpha / kept.alpha - 1):+z.0%}",
        f"{np.nanmean((after - before)[guessers]):+z.2f}",
    ]


if __name__ == "__main__":
    rewrite("studies.md", "rapid", markdown_table(SIMULATED, simulated_rows()))
    if SHARED.exists():
        rewrite("studies.md", "rapid-real", markdown_table(REAL, map(real_row, FILES)))
