import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastrt
from fastrt import simulate
from fastrt.estimation import inverse
from fastrt.estimation.inverse import positive_inverse, sandwich
from fastrt.irt.regression import trait


def products(size, head, rng):
    """Of rows that each touch the first `head` columns and one later pair."""
    rows = rng.normal(size=(6 * size, size))
    pairs = np.arange(len(rows))[:, None] % max((size - head) // 2, 1)
    rows[:, head:] *= np.arange(size - head) // 2 == pairs
    return rows.T @ rows


@pytest.mark.parametrize(("size", "head"), [(20, 20), (100, 10), (520, 520), (620, 20)])
def test_every_kind_of_matrix_is_inverted(size, head):
    rng = np.random.default_rng(size)
    matrix, filling = products(size, head, rng), products(size, head, rng)
    order = np.ix_(*[np.roll(np.arange(size), 3)] * 2)
    matrix, filling = matrix[order], filling[order]
    expected = np.linalg.inv(matrix)
    assert_allclose(positive_inverse(matrix), expected, atol=1e-12)
    assert_allclose(sandwich(matrix, expected, filling), expected @ filling @ expected, atol=1e-12)
    for place in (0, -1):
        spoilt = matrix.copy()
        spoilt[place, place] = 1e-9
        assert positive_inverse(spoilt) is None


@pytest.mark.parametrize("fit", [fastrt.fit_irt, fastrt.fit_joint])
def test_many_groups_get_the_errors_of_the_plain_inverse(monkeypatch, fit):
    exam = simulate.exam(6000, 8, 1)
    data = fastrt.Data.from_arrays(exam.times, exam.responses, group=np.arange(6000) % 260)
    quick = fit(data, method="ml", weights=np.linspace(1, 2, 6000)).bank
    monkeypatch.setattr(inverse, "_LARGE", 10_000)
    monkeypatch.setattr(trait, "_MANY_VALUES", 10_000)
    plain = fit(data, method="ml", weights=np.linspace(1, 2, 6000)).bank
    assert_allclose(quick.slope_se, plain.slope_se, atol=1e-8)
    assert_allclose(quick.population.mean_se, plain.population.mean_se, atol=1e-8)
