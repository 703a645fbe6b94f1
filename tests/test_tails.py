import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from fastrt.estimation import tails


@pytest.mark.parametrize("degrees", [1, 2, 3, 4, 29, 50, 301, 5000, 99_999])
def test_chi_square(degrees):
    x = stats.chi2.isf([1 - 1e-12, 0.99, 0.6, 0.5, 0.4, 0.01, 1e-10, 1e-280], degrees)
    x = np.append(x, [0, degrees, 1e9, np.inf, np.nan])
    found = tails.chi_square_tail(x, np.full(len(x), degrees))
    assert_allclose(found, stats.chi2.sf(x, degrees), rtol=1e-9)
    for p in (0.5, 0.2, 1e-4):
        assert_allclose(tails.chi_square_quantile(p, degrees), stats.chi2.isf(p, degrees), 1e-10)


def test_each_row_has_its_own_degrees():
    degrees = np.random.default_rng(0).integers(-1, 6, 200)
    assert_allclose(tails.chi_square_tail(np.full(200, 3), degrees), stats.chi2.sf(3, degrees))


def test_normal():
    z = np.append(np.linspace(-37, 37, 99), [np.nan, np.inf, -np.inf]).reshape(2, -1).T
    assert_allclose(tails.normal_tail(z), stats.norm.sf(z), rtol=1e-11)
    assert_allclose(tails.normal_quantile(1e-4), stats.norm.isf(1e-4))
