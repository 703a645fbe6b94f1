"""The engine's three derivatives, against differences of a naive likelihood."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose

from fastrt import simulate
from fastrt.estimation.anchors import Anchoring
from fastrt.estimation.sample import Sample
from fastrt.irt import sums
from fastrt.irt.coding import Coding
from fastrt.irt.problem import Problem, Request


@pytest.mark.parametrize(
    ("persons", "items", "missing", "anchors", "parts"),
    [(150, 3, 0, 0, 1), (150, 5, 0.25, 2, 1), (90, 6, 0.7, 0, 2), (700, 5, 0.05, 0, 6)],
)
def test_derivatives_match_differences(persons, items, missing, anchors, parts, monkeypatch):
    monkeypatch.setattr(sums, "parts_for", lambda *_: parts)
    exam, rng = simulate.exam(persons, items, 1, missing=missing), np.random.default_rng(0)
    weights, counts = rng.uniform(0.5, 2.5, persons), rng.choice([1.0, 3], persons)
    sample = Sample(exam.responses, "responses", weights, counts, "all")
    rows = np.where(np.arange(items) < anchors, np.arange(items), -1)
    anchoring = Anchoring(exam.bank, rows, []) if anchors else None
    objective = Problem(
        Request(sample, Coding(["2pl"] * items, [(0, 1)] * items), {}, anchoring, 2.0), {}
    ).objective
    at = objective.start() + 0.1 * rng.normal(size=len(objective.map))
    distinct, back = np.unique(np.nan_to_num(exam.responses, nan=9), axis=0, return_inverse=True)

    def logliks(x):
        values = objective.map.values(x)
        (slope, intercept), (mean, log_sd) = values[:-1].T, values[-1]
        theta = np.r_[intercept + slope * mean, slope * np.exp(log_sd)]
        return oracle.two_pl_logliks(distinct, theta)[back]

    def trace(x):
        return np.trace(np.linalg.solve(*objective.information(objective.rough(x).terms)))

    point, scale = objective.rough(at), persons / 150
    j, e = objective.information(point.terms)
    assert point.value == pytest.approx(logliks(at) @ (weights * counts), abs=1e-7 * scale)
    expected = oracle.derivative(logliks, at) @ (weights * counts)
    assert_allclose(point.gradient, expected, atol=1e-6 * scale)
    expected = oracle.two_pl_information(logliks, at, counts, weights)
    assert_allclose((j, e), expected, atol=2e-4 * scale)
    inverse = np.linalg.inv(j)
    found = objective.trace_gradient(point.terms, inverse @ e @ inverse, inverse)
    assert_allclose(found, oracle.derivative(trace, at), rtol=1e-4, atol=1e-4)
