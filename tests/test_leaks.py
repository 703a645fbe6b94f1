from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import fastrt
from fastrt import Data, InputError, ItemBank
from fastrt.security.leaks import mixture, sample, search
from fastrt.security.leaks.residuals import Contrast, Scores, Times
from scripts.leak_samples import UNRULY, Design, sitting

TIMES, RESPONSES = ("times",), ("responses",)
SMALL = Design(1000, 60, knowing=0.05, old_bank=True)
CLEAN = Design(2000, 60, old_bank=True)


def assert_found(leak, knows, leaked, persons=0.8):
    assert leak.found and leak.p < 0.01
    assert (leak.person_chance[knows] > 0.5).mean() >= persons
    assert (leak.person_chance[~knows] > 0.5).mean() <= 0.02
    assert (leak.item_chance[leaked] > 0.5).mean() >= 0.9
    assert (leak.item_chance[~leaked] > 0.5).mean() <= 0.05


def assert_none(leak):
    assert not leak.found and not leak.items and not leak.p < 0.01
    assert not leak.item_chance.any() and not leak.person_chance.any()


def arrays(own):
    return np.array(own.data.times), np.array(own.data.responses)


@pytest.fixture(scope="module")
def small():
    return sitting(SMALL, 1)


@pytest.mark.parametrize(
    ("design", "persons"),
    [
        (Design(knowing=0.03), 0.8),
        (replace(UNRULY, knowing=0.03, old_bank=True, drift=0.3), 0.8),
        (replace(SMALL, knowing=0.3, old_bank=False), 0.9),
        (replace(SMALL, measures=TIMES), 0.7),
        (replace(SMALL, measures=RESPONSES, knowing=0.08, items=90), 0.7),
        (replace(SMALL, persons=2000, block=0.7, rushing=0.12), 0.7),
        (replace(SMALL, persons=2000, items=120, booklets=6), 0.7),
        (replace(SMALL, persons=2000, items=120, adaptive=40, knowing=0.08), 0.7),
        (replace(SMALL, limited=0.2), 0.8),
    ],
)
def test_a_leak_is_found(design, persons):
    own = sitting(design, 1)
    leak = search(own.data, own.bank)
    assert_found(leak, own.knows, own.leaked, persons)
    assert leak.items == list(np.array(own.bank.names)[leak.item_chance > 0.5])


@pytest.mark.parametrize(
    "design",
    [
        CLEAN,
        replace(UNRULY, old_bank=True),
        replace(UNRULY, persons=100, old_bank=True),
        replace(UNRULY, persons=10_000, items=10, old_bank=True),
        replace(CLEAN, warming=0.85),
        replace(CLEAN, rushing=0.15),
        replace(CLEAN, persons=3000, items=90, guessing=0.2),
        replace(CLEAN, topic=0.2),
        replace(CLEAN, trait=1.5),
        replace(CLEAN, booklets=4, drift=0.6),
    ],
)
def test_what_honest_people_do_is_no_leak(design):
    own = sitting(design, 1)
    for data in (own.data, replace(own.data, times=None), replace(own.data, responses=None)):
        assert_none(search(data, own.bank))


def test_a_group_that_is_slow_and_wrong_elsewhere_knows_nothing():
    own = sitting(replace(SMALL, faster=0.5, right=0.2, knowing=0.1), 1)
    assert_none(search(own.data, own.bank))


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"block": 0.7, "measures": TIMES}, "looks like a rush"), ({"knowing": 0.6}, "the majority")],
)
def test_what_may_have_another_cause_gets_a_note(changes, words):
    own = sitting(replace(SMALL, **changes), 1)
    assert_none(leak := search(own.data, own.bank))
    assert words in leak.notes[0]


def test_two_groups_who_knew_different_items(small):
    times, responses = arrays(small)
    knows, leaked = small.knows.copy(), small.leaked.copy()
    rows, columns = np.flatnonzero(~knows)[:40], np.flatnonzero(~leaked)[::3]
    times[np.ix_(rows, columns)] /= 2.5
    responses[np.ix_(rows, columns)] = knows[rows] = leaked[columns] = 1
    leak = search(Data.from_arrays(times, responses), small.bank)
    assert_found(leak, knows, leaked)
    assert len(leak.notes) == 2


def test_graded_and_guessable_items():
    rng, items = np.random.default_rng(1), 60
    steps = rng.normal(0, 0.6, (items, 1)) + np.array([1.0, -1.0])
    guessable = np.arange(items) % 2 == 0
    steps[guessable, 1] = np.nan
    guessing = 0.2 * guessable
    models = np.where(guessable, "3pl", "graded").tolist()
    bank = ItemBank(slope=np.ones(items), steps=steps, guessing=guessing, models=models)
    above = expit(steps + rng.normal(size=(2000, 1, 1)))
    above = guessing[:, None] + (1 - guessing[:, None]) * above
    scores = (rng.random((2000, items, 1)) < above).sum(axis=2)
    assert_none(search(Data.from_arrays(responses=scores), bank))
    knows, leaked = np.arange(2000) < 100, np.arange(items) % 3 == 0
    scores[np.ix_(knows, leaked)] = np.where(guessable, 1, 2)[leaked]
    assert_found(search(Data.from_arrays(responses=scores), bank), knows, leaked, 0.7)


def test_the_order_of_rows_and_the_layout_do_not_matter(small):
    leak, order = search(small.data, small.bank), np.random.default_rng(1).permutation(1000)
    shuffled = search(small.data.take(order), small.bank)
    assert shuffled.p == leak.p and (shuffled.item_chance == leak.item_chance).all()
    np.testing.assert_allclose(shuffled.person_chance, leak.person_chance[order], atol=1e-4)
    sparse = search(Data(small.data.times.as_sparse(), small.data.responses), small.bank)
    np.testing.assert_allclose(sparse.person_chance, leak.person_chance, atol=1e-3)


def test_items_are_matched_by_name_and_may_lack_a_measure(small):
    times, responses = arrays(small)
    times[:3], responses[:3], times[:, 10:40] = np.nan, np.nan, np.nan
    data = Data.from_arrays(times[:, :1:-1], responses[:, :1:-1], items=small.bank.names[:1:-1])
    unused = np.where(np.arange(60) == 5, np.nan, 1)
    bank = small.bank.replace(alpha=small.bank.alpha * unused, beta=small.bank.beta * unused)
    leak = search(data, bank)
    assert_found(leak, small.knows, small.leaked & (np.arange(60) > 1), 0.7)
    assert not leak.item_chance[:2].any() and leak.person_chance[:3].max() < 0.1


def test_an_empty_measure_is_passed_over(small):
    times, responses = arrays(small)
    leak = search(Data.from_arrays(times, responses * np.nan), small.bank)
    assert leak.p == search(Data.from_arrays(times), small.bank).p < 0.01


def test_persons_outside_the_sample_get_their_chance(small, monkeypatch):
    monkeypatch.setattr(sample, "MOST_CELLS", 30_000)
    assert len(sample.shuffled_sample(small.data, small.bank)) == 500
    assert_found(search(small.data, small.bank), small.knows, small.leaked)


def test_too_little_gives_no_p_value(small):
    times, responses = arrays(small)
    short = Data.from_arrays(times[:, :9], responses[:, :9], items=small.bank.names[:9])
    empty, counted = (
        Data.from_arrays(times * np.nan),
        replace(small.data, counts=np.full(1000, 2.0)),
    )
    for data in (*(small.data.take(np.arange(n)) for n in (1, 99)), short, empty, counted):
        leak = search(data, small.bank)
        assert_none(leak)
        assert np.isnan(leak.p) and leak.notes[0].startswith("No search")


def test_identical_and_perfect_rows_are_no_leak():
    own = sitting(replace(SMALL, knowing=0), 1)
    assert_none(search(own.data.take(np.zeros(200, int)), own.bank))
    times, responses = arrays(own)
    times[:50], responses[:50], responses[50:100] = times[:50] / 3, 1, 0
    assert_none(search(Data.from_arrays(times, responses), own.bank))


def test_bad_input_is_refused(small):
    times, responses = arrays(small)
    times[5, 5], responses[5, 5] = np.inf, 3
    for given in ({"times": times}, {"responses": responses}):
        with pytest.raises(InputError):
            search(Data.from_arrays(**given), small.bank)


def test_contrasts_agree_with_naive_ones(small):
    (times, responses), bank, marked = arrays(small), small.bank, small.leaked
    given = small.data, bank, np.arange(60), np.zeros(60)
    gaps, weights = bank.beta - np.log(times), bank.alpha**2
    inside, outside = (np.average(gaps[:, own], 1, weights[own]) for own in (marked, ~marked))
    assert np.quantile(np.abs(Times(*given).contrast(marked).value - inside + outside), 0.9) < 1e-6

    grid = np.linspace(-5, 5, 101)
    curves = expit(bank.intercept[:, None] + bank.slope[:, None] * grid)
    secure = responses[:, ~marked]
    heights = secure @ np.log(curves[~marked]) + (1 - secure) @ np.log1p(-curves[~marked])
    expected = curves[marked].sum(axis=0)[(heights - grid**2 / 2).argmax(axis=1)]
    angles = np.arcsin(
        np.sqrt((np.array([responses[:, marked].sum(axis=1), expected]) + 3 / 8) / 18.75)
    )
    contrast = Scores(*given).contrast(marked)
    assert np.abs(contrast.value - angles[0] + angles[1]).mean() < 0.01
    for own in (contrast, Times(*given).contrast(marked)):
        assert 0.9 < (own.value / np.sqrt(own.variance))[~small.knows].std() < 1.1


def test_the_mixture_is_the_stated_density_and_is_recovered():
    rng, persons = np.random.default_rng(1), 4000
    level, ones, knows = rng.normal(size=persons), np.ones(persons), np.arange(persons) < 400
    noise = stats.multivariate_t(shape=[[1, 0.3], [0.3, 1]], df=8).rvs(persons, rng).T
    values = 0.1 * noise + 0.2 * level + np.outer([0.7, 0.5], knows)
    contrasts = mixture.Contrasts([Contrast(own, 0.01 * ones, ones, level) for own in values])
    fit = mixture.fit(contrasts, 0.5 * (values[0] - 0.2 * level > 0.2))
    found = [*fit.gain[:, 0], *fit.slope[:, 0], fit.share, fit.correlation]
    np.testing.assert_allclose(found, [0.7, 0.5, 0.2, 0.2, 0.1, 0.3], atol=0.03)

    def density(shift, variance, degrees):
        shape = np.sqrt(variance * variance.T) * [[1, fit.correlation], [fit.correlation, 1]]
        gaps = values - fit.intercept - fit.slope * level - shift
        return stats.multivariate_t(shape=shape, df=degrees).pdf(gaps.T)

    knowing = density(fit.gain, 0.01 * fit.scale + (0.15 * fit.gain) ** 2, 30)
    total = fit.share * knowing + (1 - fit.share) * density(0, 0.01 * fit.scale, 8)
    expected = np.log(total * np.pi).sum()  # The fit leaves out a constant.
    assert mixture.log_likelihood(contrasts, fit) == pytest.approx(expected)


def test_a_bank_of_several_traits():
    own = sitting(replace(SMALL, measures=RESPONSES, knowing=0.08, items=90), 1)
    traits = {"a": own.bank.names[:45], "b": own.bank.names[45:]}
    population = replace(own.bank.population, traits=traits, correlation=[[1, 0.9], [0.9, 1]])
    bank = ItemBank(slope=own.bank.slope, intercept=own.bank.intercept, population=population)
    assert_found(search(own.data, bank), own.knows, own.leaked, 0.7)


def test_a_real_test_without_stakes_has_no_leak(shared):
    columns = {"person": "subject", "item": "item", "times": "rt", "responses": "accuracy"}
    data = fastrt.read(shared / "mars.csv", position="trial", **columns)
    assert_none(search(data, fastrt.calibrate(data, nulls=False)))
