import numpy as np
import pytest
from scipy import stats

from fastrt.security.centres import excess_flags

LEVEL = 0.01


def judged(*centres):
    """Each centre is its numbers of persons, of flags and, optionally, of flags in one cluster."""
    groups, p, clusters = [], [], []
    for number, (persons, flags, *together) in enumerate(centres):
        groups += [number] * persons
        p += list(1.0 - (np.arange(persons) < flags))
        clusters += list((number + 1) * (np.arange(persons) < sum(together)))
    return excess_flags(np.array(groups), np.array(p), LEVEL, np.ones(len(p)), np.array(clusters))


def flagged(*centres):
    return np.flatnonzero(judged(*centres).p_adjusted < LEVEL).tolist()


def test_among_many_alike_the_tail_is_a_negative_binomial():
    found = judged((100, 15), *[(100, 3)] * 2000)
    assert found.expected[0] == pytest.approx(3, rel=1e-3)
    assert found.p[0] == pytest.approx(stats.nbinom.sf(14, 16, 16 / 19), rel=0.03)
    assert found.p_adjusted[0] == pytest.approx(2001 * found.p[0])


def test_chance_is_the_rest_of_the_sitting():
    assert flagged(*[(500, 30)] * 10) == []
    assert flagged((100_000, 1300), (100_000, 1000)) == []
    assert flagged((100_000, 1000), *[(500, 20)] * 10) == []  # a huge centre frames nobody
    assert flagged((20_000, 2000), (100, 20), *[(100, 1)] * 20) == [0, 1]  # and hides nobody
    assert flagged(*[(60, 20)] * 6, *[(60, 1)] * 14) == list(range(6))
    assert flagged((5000, 50), (5000, 0)) == []  # the level itself is never too many


def test_a_pair_is_one_event_and_a_ring_is_many():
    others = [(100, 2)] * 30
    assert judged((5, 2, 2), *others).p[0] == pytest.approx(judged((5, 1), *others).p[0])
    assert flagged((20, 10, 10), *others) == [0]


def test_untested_persons_do_not_count_and_frequencies_do():
    groups, p = np.array([0, 0, 0, 1, 1, 2]), np.array([0, 1, np.nan, 0, 1, np.nan])
    found = excess_flags(groups, p, LEVEL, np.array([8.0, 12, 500, 3, 297, 9]), np.zeros(6, int))
    assert found.p[:2] == pytest.approx(judged((20, 8), (300, 3)).p)
    assert np.isnan(found.p[2])
    assert np.isnan(judged((300, 100)).p).all()


def test_clean_sittings_hold_the_level():
    rng, alarms = np.random.default_rng(1), 0
    for _ in range(200):
        sizes = rng.integers(1, 150, 30)
        flags = rng.binomial(sizes, 0.03 * rng.lognormal(0, 0.2, 30))
        alarms += bool(flagged(*zip(sizes, flags, strict=True)))
    assert alarms <= 5
