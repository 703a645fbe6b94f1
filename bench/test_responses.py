import mirt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_expit, logsumexp

import fastrt
from bench import rivals
from fastrt import simulate


def loglik(responses, slope, intercept):
    """On one fine grid, whatever the peer used."""
    nodes = np.linspace(-8, 8, 161)
    logits = np.array(intercept)[:, None] + np.outer(slope, nodes)
    joint = (
        (responses == 1) @ log_expit(logits) + (responses == 0) @ log_expit(-logits) - nodes**2 / 2
    )
    return (logsumexp(joint, axis=1) + np.log(0.1 / np.sqrt(2 * np.pi))).sum()


def note_gap(race, responses, ours, slope, intercept):
    gap = loglik(responses, ours.slope, ours.intercept) - loglik(responses, slope, intercept)
    race.note(f"its log-likelihood is {gap:,.3f} lower")
    assert gap > -1e-3


def fit_with_pypi_mirt(race, responses, **target):
    coded = np.nan_to_num(responses, nan=-1).astype(int)
    return race.against("PyPI mirt, ML", lambda: mirt.fit_mirt(coded, model="2PL"), **target)


@pytest.mark.parametrize(
    ("persons", "items", "missing", "target"),
    [(100_000, 40, 0, 50), (1000, 15, 0, 10), (100, 10, 0, 5), (100_000, 40, 0.3, 10)],
)
def test_ml(race, persons, items, missing, target):
    responses = simulate.exam(persons, items, 1, missing=missing).responses
    work = f"2PL ML, {persons:,} × {items}" + (f", {missing:.0%} missing" if missing else "")
    bank = race.ours(work, lambda: fastrt.fit_2pl(responses, "ml")).bank
    theirs = fit_with_pypi_mirt(race, responses, faster=target).model.parameters
    note_gap(
        race,
        responses,
        bank,
        theirs["discrimination"],
        -theirs["discrimination"] * theirs["difficulty"],
    )


def test_ml_in_r(race, in_r):
    responses = simulate.exam(100_000, 40, 1).responses
    bank = race.ours("2PL ML, 100,000 × 40", lambda: fastrt.fit_2pl(responses, "ml")).bank
    for peer, name in (("mirt", "R mirt"), ("tam", "R TAM")):
        theirs = in_r(peer, responses)
        race.record(name, theirs["seconds"])
        note_gap(race, responses, bank, theirs["slope"], theirs["intercept"])


def test_booklets(race):
    complete = simulate.exam(100_000, 40, 1).responses
    booklets = np.where(np.arange(40) // 10 == np.arange(100_000)[:, None] % 4, np.nan, complete)
    assert race.ours(
        "2PL ML, 100,000 × 40, four booklets", lambda: fastrt.fit_2pl(booklets)
    ).converged
    race.against("complete data", lambda: fastrt.fit_2pl(complete), within=1.2)


def test_irbm(race):
    responses = simulate.exam(1000, 15, 1).responses
    bank = race.ours("iRBM, 1,000 × 15", lambda: fastrt.fit_2pl(responses, "irbm")).bank
    fit_with_pypi_mirt(race, responses, faster=2)
    fit = rivals.jax_irbm(responses)
    fit()
    theirs = race.against("JAX and SciPy's BFGS", fit, faster=500)
    assert_allclose(np.r_[bank.intercept, bank.slope], theirs, atol=1e-4)


def test_eap(race):
    responses = simulate.exam(1_000_000, 40, 1).responses
    coded = responses.astype(int)
    theirs = mirt.fit_mirt(coded[:5000], model="2PL")
    slope, difficulty = (theirs.model.parameters[name] for name in ("discrimination", "difficulty"))
    bank = fastrt.ItemBank(slope=slope, intercept=-slope * difficulty)
    theta = race.ours("EAP, 1,000,000 × 40", lambda: fastrt.estimate_ability(responses, bank)).theta
    scores = race.against("PyPI mirt", lambda: mirt.fscores(theirs, coded, method="EAP"), faster=10)
    race.note(f"its coarser grid moves scores by up to {np.abs(theta - scores.theta).max():.2g}")
    assert np.corrcoef(theta, scores.theta)[0, 1] > 0.999
