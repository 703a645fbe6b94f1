import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastrt
from fastrt import simulate
from fastrt.timing import ml


def test_items_follow_ability_and_never_repeat():
    exam = simulate.adaptive(5000, 307, 1, length=20)
    assert (np.diff(np.sort(exam.items), axis=1) > 0).all()
    given = exam.bank.difficulty[exam.items]
    assert abs(np.corrcoef(given[:, 0], exam.theta)[0, 1]) < 0.05
    assert np.corrcoef(given[:, -5:].mean(axis=1), exam.theta)[0, 1] > 0.8
    at_random = simulate.adaptive(5000, exam.bank, 1, length=20, choices=1)
    scores, plain = (fastrt.score(own.data, own.bank) for own in (exam, at_random))
    assert scores.theta_se.mean() < 0.88 * plain.theta_se.mean()
    assert np.std((scores.theta - exam.theta) / scores.theta_se) == pytest.approx(1, abs=0.05)
    assert np.std((scores.tau - exam.tau) / scores.tau_se) == pytest.approx(1, abs=0.05)
    long = fastrt.score(exam.to_arrow(), exam.bank, position="position")
    assert_allclose([long.tau, long.theta], [scores.tau, scores.theta], atol=1e-8)


def test_a_pool_must_fill_the_test():
    with pytest.raises(fastrt.InputError, match="at least 30 items"):
        simulate.adaptive(10, 29)


def test_rare_items_do_not_cost_a_fit_each(monkeypatch):
    exam, climbs, maximize = simulate.adaptive(20_000, 2000, 1), [], ml.maximize

    def counted(*args, **options):
        climbs.append(maximize(*args, **options))
        return climbs[-1]

    monkeypatch.setattr(ml, "maximize", counted)
    fit = fastrt.fit_lognormal(exam.data)
    assert fit.converged
    assert len(climbs) <= 3
    assert np.nanmax(fit.bank.alpha) < 10
    errors = (fit.bank.beta - exam.bank.beta) / fit.bank.beta_se
    assert np.nanstd(errors) == pytest.approx(1, abs=0.1)
