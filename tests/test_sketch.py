import numpy as np
from numpy.testing import assert_array_equal

from fastrt import Data
from fastrt.data.checks.sketch import sketch
from fastrt.data.checks.survey import survey


def sketch_of(times):
    block = Data.from_arrays(times)
    return sketch(block, survey(block, with_products=False))


def test_a_block_shared_among_threads_gives_the_sum_of_small_blocks():
    times = np.random.default_rng(0).lognormal(3, 1, (140_003, 3)).round(1)
    times[[5, 70_000, 140_002], 1] = 99999
    whole, (first, *others) = sketch_of(times), map(sketch_of, np.array_split(times, 7))
    summed = sum(others, first)
    assert whole.top == summed.top
    assert whole.top[99999] == 3
    assert whole.ends == summed.ends
    assert_array_equal(whole.paces[""], summed.paces[""])
    assert_array_equal(whole.speeds, summed.speeds)
