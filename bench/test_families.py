import mirt
import numpy as np
import pytest
from scipy.special import logsumexp

import fastrt
from bench.conftest import median_seconds
from fastrt import ItemBank, simulate
from fastrt.model.families import FAMILIES
from fastrt.model.population import Population

PYPI_NAMES = {"rasch": "1PL", "partial": "GPCM", "graded": "GRM", "3pl": "3PL"}
ITEMS = {"rasch": 40, "partial": 20, "graded": 20, "3pl": 40}
TITLES = {
    "rasch": "Rasch",
    "partial": "Partial credit (5 categories)",
    "graded": "Graded (5 categories)",
    "3pl": "3PL",
}


def loglik(responses, bank):
    """On one fine grid, whatever the peer used."""
    nodes, (mean, sd) = np.linspace(-8, 8, 161), bank.population.prior
    logs = np.log(np.maximum(bank.responses.chances(mean + sd * nodes), 1e-300))
    joint = sum((responses == score) @ logs[:, score] for score in range(logs.shape[1]))
    return (logsumexp(joint - nodes**2 / 2, axis=1) + np.log(0.1 / np.sqrt(2 * np.pi))).sum()


def bank_of(model, slope, steps, guessing=None, sd=1.0):
    extras = {"guessing": guessing} if model == "3pl" else {}
    steps, population = np.reshape(steps, (len(slope), -1)), Population(mean=0.0, sd=sd)
    return ItemBank(slope=slope, steps=steps, models=model, population=population, **extras)


def pypi_bank(model, fit):
    found = fit.model.parameters
    slope = found["discrimination"]
    [places] = (found[name] for name in ("difficulty", "thresholds", "steps") if name in found)
    steps = -slope[:, None] * places.reshape(len(slope), -1)
    steps = steps.cumsum(axis=1) if model == "partial" else steps
    return bank_of(model, slope, steps, found.get("guessing"))


def gap(responses, ours, theirs):
    """A note on the peer's log-likelihood. Only a prior may keep ours from the top."""
    lower = loglik(responses, ours) - loglik(responses, theirs)
    note = f"its log-likelihood is {abs(lower):,.3f} {'lower' if lower > 0 else 'higher'}"
    if FAMILIES[ours.models[0]].extras:
        return f"{note}; ours has a prior on guessing"
    assert lower > -1e-3
    return note


def race_ml(race, model):
    responses = simulate.exam(100_000, ITEMS[model], 1, model=model).responses
    work = f"{TITLES[model]} ML, 100,000 × {ITEMS[model]}"
    fit = race.ours(work, lambda: fastrt.fit_irt(responses, model, "ml"))
    assert fit.converged
    return responses, fit.bank


@pytest.mark.parametrize(
    ("model", "target"), [("rasch", 100), ("partial", 30), ("graded", 15), ("3pl", 10)]
)
def test_ml(race, model, target):
    responses, bank = race_ml(race, model)
    coded, name = responses.astype(int), PYPI_NAMES[model]
    mirt.fit_mirt(coded[:200], model=name)  # loads what it imports on first use
    seconds, theirs = median_seconds(lambda: mirt.fit_mirt(coded, model=name), long=1)
    race.record("PyPI mirt", seconds, target, note=gap(responses, bank, pypi_bank(model, theirs)))
    if model == "rasch":
        race.note("it holds the trait's SD at 1")


@pytest.mark.parametrize("model", PYPI_NAMES)
def test_ml_in_r(race, in_r, model):
    responses, bank = race_ml(race, model)
    peers = {"mirt": "R mirt"} if model == "graded" else {"mirt": "R mirt", "tam": "R TAM"}
    for peer, name in peers.items():
        found = dict(in_r(peer, responses, model))
        seconds = found.pop("seconds")
        race.record(name, seconds, note=gap(responses, bank, bank_of(model, **found)))


@pytest.mark.parametrize("model", PYPI_NAMES)
def test_irbm(race, model):
    def plain_fit(responses):
        coded = responses.astype(int)
        return lambda: mirt.fit_mirt(coded, model=PYPI_NAMES[model])

    heats = race.over_data_sets(
        f"{TITLES[model]} iRBM, 500 × 15",
        lambda responses: fastrt.fit_irt(responses, model, "irbm"),
        "PyPI mirt, ML",
        plain_fit,
        [simulate.exam(500, 15, seed, model=model).responses for seed in range(1, 6)],
        2,
    )
    assert all(heat.ours.converged for heat in heats)


@pytest.mark.parametrize("model", PYPI_NAMES)
def test_eap(race, model):
    responses = simulate.exam(1_000_000, ITEMS[model], 1, model=model).responses
    coded = responses.astype(int)
    theirs = mirt.fit_mirt(coded[:5000], model=PYPI_NAMES[model])
    bank, work = pypi_bank(model, theirs), f"{TITLES[model]} EAP, 1,000,000 × {ITEMS[model]}"
    theta = race.ours(work, lambda: fastrt.estimate_ability(responses, bank)).theta
    scores = race.against("PyPI mirt", lambda: mirt.fscores(theirs, coded, method="EAP"), faster=10)
    race.note(f"its coarser grid moves scores by up to {np.abs(theta - scores.theta).max():.2g}")
    assert np.corrcoef(theta, scores.theta)[0, 1] > 0.999
