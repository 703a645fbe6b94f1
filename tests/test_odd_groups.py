import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastrt
from fastrt import Data, InputError, fit_irt, fit_joint, simulate

GROUP = np.arange(900) % 3
EXAM = simulate.exam(900, 12, seed=3)


def data(responses=EXAM.responses, **options):
    return Data.from_arrays(EXAM.times, responses, group=GROUP, **options)


@pytest.mark.parametrize("fit", [fit_irt, fit_joint])
def test_a_group_without_weight_changes_nothing(fit):
    found = fit(data(), method="ml", weights=1.5 * (GROUP < 2))
    without = fit(data().take(np.flatnonzero(GROUP < 2)), method="ml")
    assert found.converged
    assert_allclose(found.bank.slope, without.bank.slope, atol=1e-3)
    assert "only a guess: '2'" in found.message


@pytest.mark.parametrize("fit", [fit_irt, fit_joint])
@pytest.mark.parametrize("covariates", [None, np.random.default_rng(0).normal(size=900)])
def test_a_group_with_everything_right_is_named_and_cannot_set_the_scale(fit, covariates):
    perfect = data(np.where(GROUP[:, None] == 2, 1, EXAM.responses), covariates=covariates)
    found = fit(perfect)
    assert found.converged
    assert 3 < found.bank.population.mean[2] < 10
    assert "keeps the mean finite: '2'" in found.message
    with pytest.raises(InputError, match="'2' sets the scale, but all its answers are the same"):
        fit(perfect, reference="2")


def test_a_tiny_first_group_stops_a_calibration_but_no_scoring():
    exam = simulate.exam(300, 12, 4)
    data = fastrt.Data.from_arrays(exam.times, exam.responses, group=["a"] * 2 + ["b"] * 298)
    with pytest.raises(fastrt.InputError, match="--reference b"):
        fastrt.calibrate(data)
    scores = fastrt.score(data, screen=True)
    assert "the largest does: 'b'" in str(scores)
    np.testing.assert_array_equal(scores.theta, fastrt.score(data, reference="b").theta)
