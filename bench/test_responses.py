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


def gap(responses, ours, slope, intercept):
    """How far the peer's log-likelihood is below ours."""
    lower = loglik(responses, ours.slope, ours.intercept) - loglik(responses, slope, intercept)
    assert lower > -1e-3
    return lower


def pypi_mirt(responses):
    coded = np.nan_to_num(responses, nan=-1).astype(int)
    return lambda: mirt.fit_mirt(coded, model="2PL")


def pypi_parameters(fit):
    slope, difficulty = (fit.model.parameters[name] for name in ("discrimination", "difficulty"))
    return {"slope": slope, "intercept": -slope * difficulty}


def race_pypi_mirt(race, work, method, target, persons, items, missing=0):
    data_sets = [
        simulate.exam(persons, items, seed, missing=missing).responses for seed in range(1, 6)
    ]
    pypi_mirt(data_sets[0][:100])()  # loads what it imports on first use
    return race.over_data_sets(
        f"{work}, {persons:,} × {items}" + (f", {missing:.0%} missing" if missing else ""),
        lambda responses: fastrt.fit_2pl(responses, method),
        "PyPI mirt, ML",
        pypi_mirt,
        data_sets,
        target,
    )


@pytest.mark.parametrize(
    ("persons", "items", "missing", "target"),
    [(100_000, 40, 0, 60), (100_000, 40, 0.3, 12), (1000, 15, 0, 12), (100, 10, 0, 5)],
)
def test_ml(race, persons, items, missing, target):
    heats = race_pypi_mirt(race, "2PL ML", "ml", target, persons, items, missing)
    assert all(heat.ours.converged for heat in heats)
    gaps = [gap(heat.data, heat.ours.bank, **pypi_parameters(heat.theirs)) for heat in heats]
    race.note(f"its log-likelihood is lower by a median of {np.median(gaps):,.3f}")


def test_ml_in_r(race, in_r):
    responses = simulate.exam(100_000, 40, 1).responses
    bank = race.ours("2PL ML, 100,000 × 40", lambda: fastrt.fit_2pl(responses, "ml")).bank
    for peer, name in (("mirt", "R mirt"), ("tam", "R TAM")):
        theirs = in_r(peer, responses, "2pl")
        lower = gap(responses, bank, theirs["slope"], np.ravel(theirs["steps"]))
        race.record(name, theirs["seconds"], note=f"its log-likelihood is {lower:,.3f} lower")


def test_booklets(race):
    responses = simulate.exam(100_000, 40, 1).responses
    booklets = np.where(np.arange(40) // 10 == np.arange(100_000)[:, None] % 4, np.nan, responses)
    complete = responses[: np.isfinite(booklets).sum() // 40]
    work = "2PL ML, 100,000 × 30 of 40, four booklets"
    assert race.ours(work, lambda: fastrt.fit_2pl(booklets, "ml")).converged
    rival = f"as many cells, complete: {len(complete):,} × 40"
    assert race.against(rival, lambda: fastrt.fit_2pl(complete, "ml"), within=1.2).converged


def test_irbm(race):
    heats = race_pypi_mirt(race, "iRBM", "irbm", 4, 1000, 15)
    assert all(heat.ours.converged for heat in heats)


def test_irbm_against_jax(race):
    responses = simulate.exam(1000, 15, 1).responses
    bank = race.ours("iRBM, 1,000 × 15", lambda: fastrt.fit_2pl(responses, "irbm")).bank
    fit = rivals.jax_irbm(responses)
    fit()
    theirs = race.against("JAX and SciPy's BFGS", fit, faster=500)
    assert_allclose(np.r_[bank.intercept, bank.slope], theirs, atol=1e-4)


def test_eap(race):
    responses = simulate.exam(1_000_000, 40, 1).responses
    coded = responses.astype(int)
    theirs = mirt.fit_mirt(coded[:5000], model="2PL")
    bank = fastrt.ItemBank(**pypi_parameters(theirs))
    theta = race.ours("EAP, 1,000,000 × 40", lambda: fastrt.estimate_ability(responses, bank)).theta
    scores = race.against("PyPI mirt", lambda: mirt.fscores(theirs, coded, method="EAP"), faster=10)
    race.note(f"its coarser grid moves scores by up to {np.abs(theta - scores.theta).max():.2g}")
    assert np.corrcoef(theta, scores.theta)[0, 1] > 0.999
