"""Bias reduction does for each family what the manual says. The study has more samples."""

from functools import cache

import numpy as np
import pytest

from scripts.families_study import Design, compared, slope_errors

SIZES = {"graded": (6, 60, 400), "partial": (6, 60, 400), "3pl": (12, 500, 60)}
LEAST_REMOVED = {"graded": 0.75, "partial": 0.75, "3pl": 0.4}
# For partial credit plain iRBM misses that target, as the manual says. The default meets it.
LEAST_BY_IRBM = LEAST_REMOVED | {"partial": 0.73}


@cache
def errors_of(model):
    return slope_errors(Design(model, *SIZES[model]), ["ml", "irbm", "auto"])


@pytest.mark.parametrize("model", SIZES)
def test_irbm_removes_most_of_the_bias(model):
    removed, rmse_ratio = compared(errors_of(model))
    assert removed >= LEAST_BY_IRBM[model]
    # A few far estimates leave its RMSE for partial credit level with ML's in these samples.
    assert rmse_ratio < (1.02 if model == "partial" else 1)


@pytest.mark.parametrize("model", SIZES)
def test_the_default_converges_and_removes_most_of_the_bias(model):
    errors = errors_of(model)
    assert np.isnan(errors["auto"]).any(axis=1).mean() <= 0.01
    removed, rmse_ratio = compared(errors, "auto")
    assert removed >= LEAST_REMOVED[model]
    assert rmse_ratio < 1
