import numpy as np
from numpy.testing import assert_allclose

import fastrt
from fastrt import simulate


def test_censored_calibration(race):
    exam = simulate.exam(100_000, 32, 3)
    times = np.minimum(exam.times, np.quantile(exam.times, 0.85).round())
    fit = race.ours("Lognormal ML, 100,000 × 32, 15% censored", lambda: fastrt.fit_lognormal(times))
    ignored = fastrt.Data.from_arrays(times, time_limit="none")
    race.against("fastrt with the limit ignored", lambda: fastrt.fit_lognormal(ignored))
    assert_allclose(fit.bank.alpha, exam.bank.alpha, rtol=0.03)
