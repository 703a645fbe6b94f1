from dataclasses import replace

import numpy as np
import oracle_similarity as oracle
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy.special import ndtr

import fastrt
from fastrt import Data, InputError, simulate
from fastrt.runtime import threads
from fastrt.runtime.blocks import Blocks
from fastrt.security.similarity import check_size, compare, search
from fastrt.security.similarity.answers import gather
from fastrt.security.similarity.chances import fit, unfitted
from fastrt.security.similarity.evidence import tails_of
from scripts.option_samples import LETTERS, copy, leak, sitting


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def modelled(own, kind="options"):
    """The model, and the same in the oracle's terms."""
    answers = gather(getattr(own, kind)(), own.bank, np.zeros(len(own.chosen), np.int64))
    model = fit(answers, own.bank, unfitted(answers, own.bank), answers.counts)
    chosen, sheets = np.full((len(model.nodes), own.chosen.shape[1]), -1), model.sheets
    chosen[np.repeat(np.arange(len(chosen)), np.diff(sheets.starts)), sheets.items] = sheets.options
    return answers, model, chosen, model.chances[model.nodes].astype(float)


def listed(found):
    return set(zip(found.pairs["first"].tolist(), found.pairs["second"].tolist(), strict=True))


def assert_same(one, other):
    for name in ("similarity", "p", "partner", "cluster"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name))
    np.testing.assert_equal(dict(one.pairs), dict(other.pairs))


@pytest.mark.parametrize("dense", [True, False])
def test_the_search_finds_what_a_look_at_every_pair_does(rng, monkeypatch, dense):
    own = sitting(1101, 36)
    own.chosen[rng.random(own.chosen.shape) < 0.4] = -1
    _, model, chosen, chances = modelled(own)
    size = len(chosen)
    groups, counts = np.sort(rng.integers(0, 2, size)), rng.integers(1, 4, size).astype(float)
    persons = search.Persons(groups, counts, rng.random(size), rng.uniform(1, 2, size))
    monkeypatch.setattr(search, "is_dense", lambda _: dense)
    found = search.closest(model, persons, Blocks([]), lambda *_: None)

    products, commons = oracle.every_pair(chosen, chances, persons.scales, groups)
    sums = (commons > 0) @ counts, products**2 @ persons.weights, commons @ persons.weights
    np.testing.assert_allclose(found.sums, sums, rtol=1e-4)
    closeness = np.where(commons > 0, products * abs(products) / np.maximum(commons, 1), -np.inf)
    best = -np.sort(-closeness)[:, : search.PARTNERS]
    np.testing.assert_allclose(found.closeness, best, atol=1e-4)
    named = np.where(found.partners < 0, -np.inf, np.take_along_axis(closeness, found.partners, 1))
    np.testing.assert_allclose(named, best, atol=1e-4)


@pytest.mark.parametrize(("kind", "items", "share"), [("options", 80, 0.5), ("scores", 100, 0.6)])
def test_tails_are_right_far_out(rng, kind, items, share):
    own = sitting(1000, items)
    copy(own.chosen, 30, share, rng)
    own.chosen[rng.random(own.chosen.shape) < 0.05] = -1
    answers, model, chosen, chances = modelled(own, kind)
    sources, copiers = answers.sheet_of[0:60:2], answers.sheet_of[1:60:2]
    found = tails_of(model, sources.copy(), copiers[:, None].copy())
    pairs = zip(sources, copiers, strict=True)
    exact = np.array([oracle.exact_tail(chosen, chances, *pair) for pair in pairs])
    assert exact.min() < 1e-9 < 1e-6 < exact.max()
    compared = found.common[:, 0] > 0
    np.testing.assert_allclose(ndtr(-found.deviates[compared, 0]), exact[compared], rtol=0.15)
    both = (chosen[sources] >= 0) & (chosen[copiers] >= 0)
    assert (found.common[:, 0] == both.sum(axis=1)).all()
    assert (found.matches[:, 0] == (both & (chosen[sources] == chosen[copiers])).sum(axis=1)).all()
    expected = ((chances[sources] * chances[copiers]).sum(axis=2) * both).sum(axis=1)
    np.testing.assert_allclose(found.expected[:, 0], expected, rtol=1e-5)


@pytest.mark.parametrize("items", [12, 40])
def test_the_tail_of_identical_answers_is_their_chance(items):
    own = sitting(500, items)
    own.chosen[1:20:2] = own.chosen[0:20:2]
    answers, model, chosen, chances = modelled(own)
    first, second = answers.sheet_of[0:20:2].copy(), answers.sheet_of[1:20:2].copy()
    exact = [oracle.exact_tail(chosen, chances, *pair) for pair in zip(first, second, strict=True)]
    found = ndtr(-tails_of(model, first, second[:, None]).deviates[:, 0])
    np.testing.assert_allclose(found, exact, rtol=0.3)


@pytest.mark.parametrize("kind", ["options", "scores"])
@pytest.mark.parametrize("misfit", [{}, {"second": 0.5}, {"guessing": 0.25}, {"drift": 0.7}])
def test_p_is_uniform_on_clean_sittings(kind, misfit):
    own = sitting(4000, 80, 1, **misfit)
    found = compare(getattr(own, kind)(), own.bank, 0.01)
    assert 0.004 < np.mean(found.p < 0.01) < 0.017
    for level in (0.05, 0.2, 0.5, 0.9):
        assert np.mean(found.p < level) == pytest.approx(level, abs=0.015)
    assert np.sum(found.p < 1e-4) <= 3 and np.mean(found.cluster > 0) < 0.012
    score = (own.chosen == own.key).sum(axis=1)
    for third in np.array_split(np.argsort(score), 3):
        assert 0.025 < np.mean(found.p[third] < 0.05) < 0.075


def test_copiers_are_found_among_5000(rng):
    own = sitting(5000, 100, 2)
    copy(own.chosen, 50, 0.6, rng)
    found = compare(own.options(), own.bank, 0.01)
    true = listed(found) & {(row, row + 1) for row in range(0, 100, 2)}
    assert len(true) >= 45
    for first, second in true:
        assert found.partner[first] == second and found.partner[second] == first
        assert found.cluster[first] == found.cluster[second] > 0
    assert np.mean(found.p[:100] < 0.01) > 0.9 and np.mean(found.p[100:] < 0.01) < 0.015
    pairs = found.pairs
    assert (pairs["matches"] > pairs["expected"]).all() and (pairs["p_adjusted"] < 0.01).all()
    assert (pairs["p_adjusted"] > 0.99 * 4900 * pairs["p"]).all()


def test_a_ring_is_found_where_its_pairs_are_not(rng):
    own = sitting(3000, 100, 3)
    leak(own, 90, 0.3, rng)
    found = compare(own.options(), own.bank, 0.01)
    assert np.mean(found.p[:90] < 0.01) > max(0.7, np.mean(found.cluster[:90] > 0) + 0.1)
    assert np.mean(found.p[90:] < 0.01) < 0.015


@pytest.mark.parametrize("kind", ["options", "scores"])
def test_a_sheet_that_half_of_all_used_accuses_only_them(rng, kind):
    own = sitting(2000, 100, 4)
    leak(own, 1000, 1, rng)
    found = compare(getattr(own, kind)(), own.bank, 0.01)
    assert np.mean(found.cluster[:1000] == 1) > 0.9
    assert np.mean(found.p[1000:] < 0.01) < 0.02 and np.nanmin(found.p[1000:]) > 1e-5
    assert len(found.pairs["p"]) <= search.PARTNERS * 1010
    assert any("12 closest" in note for note in found.notes)


@pytest.mark.parametrize("persons", [2, 100])
@pytest.mark.parametrize("habit", ["C", "C at the end", "ABCD", "guess at the end", "guess"])
def test_mindless_answers_make_no_pairs(rng, habit, persons):
    own = sitting(2000, 100, 5)
    chosen = own.chosen[:persons]
    guesses = rng.integers(0, 4, chosen.shape)
    cells, answers = {
        "C": (True, 2),
        "C at the end": (np.arange(100) >= 70, 2),
        "ABCD": (np.arange(100) >= 50, np.arange(100) % 4),
        "guess at the end": (np.arange(100) >= 60, guesses),
        "guess": (rng.random(chosen.shape) < 0.4, guesses),
    }[habit]
    chosen[:] = np.where(cells, answers, chosen)
    found = compare(own.options(), own.bank, 0.01)
    assert np.sum(found.p[:persons] < 0.01) <= persons // 20
    assert sum(second < persons for _, second in listed(found)) <= persons // 100


def test_unreached_items_scored_as_wrong_make_no_pairs():
    own = sitting(2000, 100, 6)
    own.chosen[:100, 65:] = (own.key[65:] + 1) % 4
    found = compare(own.scores(), own.bank, 0.01)
    assert np.sum(found.p[:100] < 0.01) <= 4


def test_omitted_and_rapid_answers_are_not_compared(rng):
    own = sitting(500, 60, 7)
    names = [f"q{item}" for item in range(60)]
    letters, seconds = np.array(LETTERS)[own.chosen], rng.uniform(20, 60, own.chosen.shape)
    letters[[1, 3]] = letters[[0, 2]]
    letters[:2, ::4], seconds[2, ::3] = "-", 1.0
    frame = pd.DataFrame(letters, columns=names).join(pd.DataFrame(seconds).add_prefix("tq"))
    key = dict(zip(names, np.array(LETTERS)[own.key].tolist(), strict=True))
    data = fastrt.read(frame, responses="q*", times="tq*", key=key, omits="wrong", omit_codes=["-"])
    found = compare(data, fastrt.calibrate(data, nulls=False), 0.01)
    common = dict(zip(found.pairs["first"].tolist(), found.pairs["common"], strict=True))
    assert 40 < common[0] <= 45 and 35 < common[2] <= 40
    assert any("20 rapid" in note for note in found.notes)


def test_identical_rows_are_a_pair_unless_their_times_are_too(rng):
    own = sitting(500, 100, 8)
    weak = np.argsort((own.chosen == own.key).sum(axis=1))[[150, 160]]
    own.chosen[:4] = own.chosen[weak.repeat(2)]
    own.chosen[weak] = -1
    seconds = rng.uniform(20, 60, own.chosen.shape)
    seconds[3] = seconds[2]
    found = compare(replace(own.options(), times=Data.from_arrays(seconds).times), own.bank, 0.01)
    assert (0, 1) in listed(found) and found.p[0] < 1e-9
    assert not found.cluster[2:4].any() and found.p[2] == found.p[3] > 0.01
    notes = " ".join(found.notes)
    assert "4 = 3" in notes and "the same in 1 pair" in notes


@pytest.mark.parametrize("kind", ["options", "scores"])
def test_ordinary_identical_rows_make_no_pairs(rng, kind):
    same, short, easy = sitting(200, 60), sitting(3000, 11), sitting(1500, 60, ease=2.5)
    same.chosen[:] = same.chosen[0]
    easy.chosen[:300] = easy.key
    easy.chosen[np.arange(100), rng.integers(0, 60, 100)] += 1
    easy.chosen[:] %= 4
    easy.chosen[300:310] = -1
    found = compare(getattr(same, kind)(), same.bank, 0.01)
    assert not listed(found) and not (found.p < 0.1).any()
    found = compare(getattr(short, kind)(), short.bank, 0.01)
    assert np.mean(found.cluster > 0) < 0.005 and np.mean(found.p < 0.01) < 0.015
    found = compare(getattr(easy, kind)(), easy.bank, 0.01)
    assert not found.cluster[:310].any() and not (found.p[100:300] < 0.05).any()
    assert np.isnan(found.p[300:310]).all() and (found.partner[300:310] == -1).all()


def test_a_row_with_a_frequency_is_no_pair_and_counts_as_so_many_others(rng):
    own = sitting(600, 80, 9)
    copy(own.chosen, 1, 0.7, rng)
    counts = np.r_[1, 1, 0, rng.integers(1, 6, 597)].astype(float)
    found = compare(replace(own.options(), counts=counts), own.bank, 0.001)
    assert listed(found) == {(0, 1)} and np.isnan(found.p[2])
    assert found.pairs["p_adjusted"][0] > 0.99 * (counts.sum() - 1) * found.pairs["p"][0]


@pytest.mark.parametrize("case", ["persons", "items", "common", "empty", "times"])
def test_too_little_gives_no_p_value(rng, case):
    own = sitting(29 if case == "persons" else 60, 9 if case == "items" else 600)
    own.chosen[1] = own.chosen[0]
    if case == "common":
        own.chosen[np.arange(600) // 10 != np.arange(60)[:, None]] = -1
    if case == "empty":
        own.chosen[:] = -1
    data = Data.from_arrays(rng.uniform(5, 9, (60, 600))) if case == "times" else own.options()
    found = compare(data, own.bank, 0.01)
    assert np.isnan(found.p).all() and not listed(found) and not found.cluster.any()
    assert found.notes[0].startswith("No similarity")


@pytest.mark.parametrize("model", ["3pl", "graded", "partial"])
def test_scores_of_other_families(model, rng):
    bank = simulate.item_bank(60, 1, model=model)
    codes = simulate.responses(rng.normal(size=2000), bank, rng)
    codes[1] = codes[0]
    found = compare(codes, bank, 0.01)
    assert (0, 1) in listed(found) and 0.003 < np.mean(found.p[2:] < 0.01) < 0.02


def test_a_large_pool_in_long_form(rng):
    own = sitting(1500, 1200, 10)
    seen = rng.random(own.chosen.shape) < 0.1
    seen[1], own.chosen[1] = seen[0], own.chosen[0]
    own.chosen[~seen] = -1
    wide = own.scores()
    found = compare(Data(responses=wide.responses.as_sparse()), own.bank, 0.01)
    assert (0, 1) in listed(found) and np.mean(found.p[2:] < 0.01) < 0.02
    assert_same(found, compare(wide, own.bank, 0.01))


def test_within_compares_only_persons_of_one_group(rng):
    own = sitting(2000, 100, 11)
    copy(own.chosen, 3, 0.8, rng)
    labels = ["a", "a", "a", "b", None, None, *(f"room {row % 60}" for row in range(1994))]
    found = compare(own.options(), own.bank, 0.01, within=labels)
    assert (0, 1) in listed(found) and not found.cluster[3:6].any() and np.isnan(found.p[3:6]).all()
    known = np.flatnonzero(found.partner >= 0)
    assert all(labels[row] == labels[found.partner[row]] for row in known)
    assert 0.003 < np.mean(found.p[6:] < 0.01) < 0.02
    with pytest.raises(InputError, match="2,000 rows, but within has 3 labels"):
        compare(own.options(), own.bank, within=labels[:3])


def test_too_many_pairs_are_refused():
    bank = simulate.item_bank(12)
    with pytest.raises(InputError, match=r"limit is 20,000,000,000.*--within-groups"):
        compare(np.zeros((200_001, 12), np.int8), bank)
    check_size(200_000)
    check_size(400_000, np.arange(400_000) % 5)
    with pytest.raises(InputError, match="smaller groups"):
        check_size(400_000, np.arange(400_000) % 2)


def test_results_do_not_depend_on_row_order_threads_or_a_cluster(rng, monkeypatch):
    own = sitting(1300, 60, 12)
    copy(own.chosen, 10, 0.8, rng)
    data, order, steps = own.options(), rng.permutation(1300), []
    found = compare(data, own.bank, on_progress=lambda *step: steps.append(step))
    assert steps == [(1, 3), (2, 3), (3, 3)]
    shuffled = compare(data.take(order), own.bank)
    np.testing.assert_array_equal(shuffled.p, found.p[order])
    np.testing.assert_array_equal(shuffled.cluster, found.cluster[order])
    assert {tuple(sorted(order[list(pair)])) for pair in listed(shuffled)} == listed(found)
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        assert_same(found, compare(data, own.bank, client=client))
    monkeypatch.setattr(threads.state, "pooled", True)
    assert_same(found, compare(data, own.bank))
