from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fastrt
from fastrt import Data, simulate

CREDENTIAL = Path(__file__).parents[2] / "shared/data/credential.csv"


def test_groups(race):
    rng, bank = np.random.default_rng(1), simulate.item_bank(40, 1)
    group, means = rng.integers(0, 5, 100_000), np.array([0, -0.8, -0.3, 0.4, 0.9])
    theta = means[group] + rng.normal(size=len(group)) * (1 + 0.05 * group)
    responses = rng.random((len(group), 40)) < expit(bank.intercept + np.outer(theta, bank.slope))
    data = Data.from_arrays(responses=responses, group=group)
    fit = race.ours("2PL with five groups, 100,000 × 40", lambda: fastrt.fit_irt(data))
    assert np.abs(fit.bank.population.mean - means).max() < 0.05
    race.against("one group", lambda: fastrt.fit_irt(responses), within=2)


def test_joint(race):
    data = simulate.exam(100_000, 40, 1).data
    assert race.ours("Joint model, 100,000 × 40", lambda: fastrt.fit_joint(data)).converged
    race.against(
        "the two separate fits",
        lambda: (fastrt.fit_irt(data), fastrt.fit_lognormal(data)),
        within=3,
    )


@pytest.mark.skipif(not CREDENTIAL.exists(), reason="needs the credential data")
def test_joint_on_credential(race):
    table = pd.read_csv(CREDENTIAL)
    data = Data.from_arrays(*(table.filter(like=k).to_numpy()[:, :170] for k in ("idur", "iraw")))
    fit = race.ours("Joint model, credential, 1,636 × 170", lambda: fastrt.fit_joint(data))
    assert fit.correlation == pytest.approx(0.3669, abs=1e-3)
    note = "a time reported from another machine, and not measured here"
    race.record("R LNIRT, 1,000 draws", 176, 200, note=note)
