import numpy as np

import fastrt
from fastrt import Data, simulate

PERSONS, ITEMS, COVARIATES, DRAWS = 100_000, 40, 20, 10


def survey():
    rng = np.random.default_rng(1)
    covariates = rng.normal(size=(PERSONS, COVARIATES))
    theta = covariates @ np.linspace(-0.2, 0.2, COVARIATES) + rng.normal(0, 0.8, PERSONS)
    return simulate.responses(theta, simulate.item_bank(ITEMS, 1, model="rasch"), rng), covariates


def fit_and_draw(data):
    fit = fastrt.fit_irt(data, "rasch", "ml")
    return fit, fastrt.plausible_values(data, fit.bank, DRAWS, 1).values


def test_rasch_regression_and_plausible_values(race, in_r):
    responses, covariates = survey()
    work = f"Rasch, {COVARIATES} covariates and {DRAWS} plausible values, {PERSONS:,} × {ITEMS}"
    fit, draws = race.ours(
        work, lambda: fit_and_draw(Data.from_arrays(responses=responses, covariates=covariates))
    )
    theirs = in_r("tam_plausible", np.hstack([responses, covariates]), ITEMS, DRAWS)
    race.record("R TAM", theirs["seconds"], 100)
    assert fit.converged
    ours = list(fit.bank.population.coefficients.values())
    assert np.abs(np.subtract(ours, theirs["coefficients"])).max() < 5e-3
    assert abs(draws.std() - fit.bank.population.prior[1]) < 0.005
    race.note(f"its draws have an SD of {theirs['sd']:.3f}, and ours {draws.std():.3f}")
