import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import fastrt
from fastrt import Data, InputError, ItemBank, fit_irt, fit_joint, fit_lognormal
from fastrt.estimation.linking import check_linking
from fastrt.estimation.sample import Sample
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.threads import serial_blas

TWO = [range(12), range(8, 20)]
APART = [range(10), range(10, 20)]


class Sitting:
    """Booklets in rotation. Each has a mean ability, and a mean speed of 0.3 times that."""

    def __init__(self, booklets, means=0.0, persons=1200, seed=0, scattered=0.0, endings=0.0):
        rng, items = np.random.default_rng(seed), 1 + max(map(max, booklets))
        self.booklet = np.arange(persons) % len(booklets)
        mean = np.broadcast_to(means, len(booklets))[self.booklet]
        self.theta, speed = mean + rng.normal(size=(2, persons))
        self.slope, self.difficulty = rng.uniform(0.9, 1.7, items), rng.normal(0, 0.7, items)
        self.beta = rng.normal(3.5, 0.3, items)
        given = np.array([np.isin(np.arange(items), own) for own in booklets])[self.booklet]
        # The weak omit more, and reach less.
        weak = expit(-self.theta)[:, None]
        reached = np.where(rng.random((persons, 1)) < 2 * endings * weak, 0.4, 1)
        reached = rng.uniform(reached, 1) * given.sum(axis=1, keepdims=True)
        given &= (given.cumsum(axis=1) <= reached) & (
            rng.random(given.shape) > 2 * scattered * weak
        )
        chances = expit(self.slope * (self.theta[:, None] - self.difficulty))
        self.responses = np.where(given, rng.random(given.shape) < chances, np.nan)
        logs = self.beta - 0.3 * speed[:, None] + rng.normal(0, 0.45, given.shape)
        self.times = np.where(given, np.exp(logs), np.nan)

    def anchors(self, items, easier=()):
        moved = np.isin(items, easier)
        return ItemBank(
            names=[str(item + 1) for item in items],
            slope=self.slope[items],
            intercept=-(self.slope * self.difficulty)[items] - 1.5 * moved,
            alpha=np.full(len(items), 1 / 0.45),
            beta=self.beta[items] + 0.5 * moved,
        )

    def data(self, **options):
        return Data.from_arrays(self.times, self.responses, **options)


@serial_blas
def stops(data, kind="responses", anchors=None):
    try:
        check_linking(Sample(data, kind), anchors)
    except InputError as error:
        assert "--as-is booklets" in str(error)
        return True
    return False


def in_blocks(data, count):
    return Blocks([data.take(rows) for rows in np.array_split(np.arange(len(data)), count)])


def balanced(blocks, taken, size):
    sets = itertools.combinations(np.arange(blocks * size).reshape(blocks, size), taken)
    return [np.concatenate(own) for own in sets]


@pytest.mark.parametrize("fit", [fit_irt, fit_lognormal, fit_joint])
def test_unequal_takers_stop_and_both_readings_work(fit):
    sitting = Sitting(TWO, [0, 1], scattered=0.05, endings=0.1)
    with pytest.raises(InputError, match=r"'9-20' are about .*--group booklet.*--as-is booklets"):
        fit(sitting.data())
    assert fit(sitting.data(), as_is="booklets").converged
    bank = fit(sitting.data(group="booklet")).bank
    speed = fit is fit_lognormal
    population = bank.speed_population if speed else bank.population
    assert population.groups == ["1-12", "9-20"]
    assert np.diff(population.mean) / (0.3 if speed else 1) == pytest.approx(1, abs=0.25)
    assert len(fastrt.score(sitting.data(), bank)) == 1200


def test_found_groups_are_the_true_ones_in_any_order_and_any_blocks():
    sitting = Sitting([range(12), range(8, 20), [*range(4), *range(16, 24)]], [0, 1, -0.5], 9000)
    labels = np.array(["1-12", "9-20", "1-4+17-24"])[sitting.booklet]
    named = fit_irt(sitting.data(group=labels)).bank
    sorted_rows = sitting.data(group="booklet").take(np.argsort(-sitting.booklet))
    found = fit_irt(in_blocks(sorted_rows, 4)).bank
    assert found.population.groups == named.population.groups
    assert_allclose(found.intercept, named.intercept, atol=1e-4)
    assert stops(in_blocks(replace(sorted_rows, by_booklet=False), 4))


@pytest.mark.parametrize("fit", [fit_irt, fit_joint])
def test_a_stored_bank_places_persons_in_their_booklets_for_plausible_values(fit, tmp_path):
    sitting = Sitting(TWO, [0, 1], scattered=0.03)
    fit(sitting.data(group="booklet")).bank.save(tmp_path / "bank.json")
    bank, labels = ItemBank.load(tmp_path / "bank.json"), np.array(["1-12", "9-20"])
    named = fastrt.plausible_values(sitting.data(group=labels[sitting.booklet]), bank)
    assert_allclose(fastrt.plausible_values(sitting.data(), bank).values, named.values)


def test_the_command_finds_booklets_unless_a_column_names_them(run):
    sitting = Sitting(TWO, [0, 1], 700)
    frame = pd.DataFrame(sitting.responses, columns=[f"resp_{item + 1}" for item in range(20)])
    frame.to_csv("wide.csv", index_label="id")
    assert "--group booklet" in run("calibrate", "wide.csv", "-o", "b.json", code=1).stderr
    run("calibrate", "wide.csv", "--group", "booklet", "-o", "b.json")
    bank = ItemBank.load("b.json")
    assert bank.population.groups == ["1-12", "9-20"]
    long = frame.reset_index(names="id").melt("id", var_name="item").dropna()
    data = fastrt.read(long, person="id", item="item", responses="value", group="booklet")
    assert_allclose(fit_irt(data).bank.population.mean, bank.population.mean, atol=1e-4)
    data = fastrt.read(frame.assign(booklet=sitting.booklet), responses="resp_*", group="booklet")
    assert fit_irt(data).bank.population.groups == ["0", "1"]


@pytest.mark.parametrize(
    "booklets",
    [TWO, [range(20)], balanced(7, 3, 4), balanced(22, 2, 5), [range(12), range(24)]],
    ids=["two", "one", "35", "231", "short form"],
)
def test_random_booklets_go_on_and_unequal_ones_stop(booklets):
    for seed, persons in enumerate([60, 300, 2000, 20000]):
        for gaps in ({}, {"scattered": 0.1}, {"scattered": 0.03, "endings": 0.4}):
            data = Sitting(booklets, 0, persons, seed, **gaps).data()
            assert not stops(data) and not stops(data, "times")
    means = np.linspace(-0.8, 0.8, len(booklets))
    data = Sitting(booklets, means, 8000, scattered=0.05).data()
    assert stops(data) == stops(data, "times") == (len(booklets) > 1)


def test_a_significant_but_slight_gap_goes_on():
    assert not stops(Sitting([range(30), range(10, 40)], [0, 0.12], 50_000).data(), "times")


def test_a_few_pilot_items_beside_a_long_test_go_on():
    pilots = [[*range(80), *range(first, first + 4)] for first in (80, 84, 88)]
    assert not stops(Sitting(pilots, [0, 0.5, 0.9]).data())


def test_a_rare_booklet_with_items_of_its_own_is_found():
    sitting = Sitting([range(12)] * 999 + [range(6, 18)], [0] * 999 + [1.2], 100_000)
    assert stops(sitting.responses)
    assert fit_lognormal(sitting.data(group="booklet")).bank.speed_population.groups[1] == "7-18"


@pytest.mark.parametrize(("length", "choices"), [(4, 1), (6, 1), (12, 1), (10, 3), (20, 5)])
def test_adaptive_tests_go_on(length, choices):
    rng, persons = np.random.default_rng(1), np.arange(3000)
    theta, difficulty = rng.normal(size=3000), np.linspace(-2.5, 2.5, 60)
    responses, guess = np.full((3000, 60), np.nan), np.zeros(3000)
    for step in range(length):
        distance = np.where(np.isnan(responses), np.abs(guess[:, None] - difficulty), np.inf)
        item = distance.argsort(axis=1)[persons, rng.integers(0, choices, 3000)]
        responses[persons, item] = rng.random(3000) < expit(1.5 * (theta - difficulty[item]))
        guess += (responses[persons, item] - 0.5) * 3 / (step + 2)
    assert not stops(responses)


def test_multistage_routing_is_asked_about_and_right_as_one_population():
    sitting = Sitting([range(24)], persons=4000)
    responses, high = sitting.responses, sitting.responses[:, :8].sum(axis=1) > 4
    responses[high, 8:16] = responses[~high, 16:] = np.nan
    assert stops(responses)
    bank = fit_irt(responses, as_is="booklets").bank
    assert abs((-bank.intercept / bank.slope - sitting.difficulty)[16:].mean()) < 0.1


@pytest.mark.parametrize(
    ("linking", "message"), [(0, "No person links"), (3, "only 3 persons"), (12, "only 12")]
)
def test_few_persons_are_no_link(linking, message):
    responses = Sitting(APART).responses
    responses[:linking] = Sitting([range(20)]).responses[:linking]
    with pytest.raises(InputError, match=message):
        fit_irt(responses)
    responses[:200] = Sitting([range(20)]).responses[:200]
    assert not stops(responses)


@pytest.mark.parametrize("kind", ["times", "responses"])
def test_anchors_judge_booklets_that_nothing_else_links(kind):
    held = [*range(6), *range(10, 16)]
    for means, easier, stopped in ((0.5, (), False), (0.5, (0, 1), False), ([0, 1], (), True)):
        sitting = Sitting(APART, means, 3000)
        assert stops(sitting.data(), kind, sitting.anchors(held, easier)) == stopped
    assert stops(Sitting(APART).data(), kind, sitting.anchors(held[:6]))


@pytest.mark.parametrize("fit", [fit_irt, fit_lognormal])
@pytest.mark.parametrize("booklets", [TWO, APART], ids=["linked", "apart"])
def test_only_the_drifted_anchor_is_freed_under_groups(fit, booklets):
    sitting, held = Sitting(booklets, [0, 1], 4000), [*range(6), *range(14, 20)]
    data = sitting.data(group="booklet")
    assert fit(data, anchors=sitting.anchors(held)).freed == []
    blocks = in_blocks(data.take(np.argsort(sitting.booklet)), 3)
    assert fit(blocks, anchors=sitting.anchors(held, [15])).freed == ["16"]


def test_a_small_first_group_does_not_hide_drift():
    sitting = Sitting([range(12)], persons=2000)
    data = sitting.data(group=np.arange(2000) > 2)
    assert fit_irt(data, anchors=sitting.anchors(range(8), [3])).freed == ["4"]


def test_covariates_excuse_only_a_gap_that_they_explain():
    sitting = Sitting(TWO, [0, 1])
    assert stops(sitting.data(covariates=np.random.default_rng(1).normal(size=1200)))
    assert not stops(sitting.data(covariates={"year": 2020 + sitting.booklet}))


@pytest.mark.parametrize("fit", [fit_irt, fit_lognormal, fit_joint])
def test_groups_that_share_no_item_are_named(fit):
    sitting = Sitting([range(8), range(4, 12), range(12, 20)])
    data = sitting.data(group=np.array(["a", "b", "c"])[sitting.booklet])
    for anchors in (None, sitting.anchors([0, 1, 2])):
        with pytest.raises(InputError, match="groups 'c' share no item with 'a', 'b'"):
            fit(data, anchors=anchors)
    assert fit(data, anchors=sitting.anchors([0, 1, 2, 12, 13, 14])).converged
    assert not stops(sitting.data(group=np.arange(1200) % 2))  # Each group takes all booklets.


def test_real_pilot_blocks_go_on(shared):
    data = fastrt.read(shared / "credential.csv", times="idur.*", responses="iraw.*")
    assert not stops(data) and not stops(data, "times")


def test_the_shared_case(shared):
    cases = shared.parent / "cases"
    anchors = ItemBank.from_table(cases / "booklets_anchors.csv")
    with pytest.raises(InputError, match="differ in ability"):
        fastrt.calibrate(cases / "booklets.csv", anchors=anchors)
    bank = fastrt.calibrate(cases / "booklets.csv", anchors=anchors, group="booklet", nulls=False)
    assert (-bank.intercept / bank.slope)[12:].mean() == pytest.approx(-0.10, abs=0.015)
    assert "Freed" not in " ".join(bank.notes)
