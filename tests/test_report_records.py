import re
from dataclasses import fields, is_dataclass

import numpy as np
import pytest
from scipy import stats

import fastrt
from fastrt import simulate
from fastrt.charts.spec import Labels
from fastrt.report import request, writing
from fastrt.report.chapters import records
from fastrt.report.chapters.records import pairs
from fastrt.report.chapters.records.chance import against_chance
from fastrt.report.document import Figure, Inset, Link, Listing


def everything(part):
    yield part
    if isinstance(part, Labels):
        yield from part.names
    elif isinstance(part, list | tuple):
        for own in part:
            yield from everything(own)
    elif is_dataclass(part):
        yield from everything([getattr(part, own.name) for own in fields(part)])


def text(part):
    return "".join(own for own in everything(part) if isinstance(own, str))


def listings(chapter):
    return {own.name: own for own in everything(chapter) if isinstance(own, Listing)}


def columns(table):
    return {own.name: own.values for own in table.columns}


def reasons_of(chapter, person):
    table = listings(chapter)["person-list"]
    row = table.columns[0].values.index(person)
    return {own.name: own.details[row] for own in table.reasons if own.rows[row]}


def chapter_of(data, bank=None, **options):
    chapters = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            writing,
            "write_page",
            lambda *given: chapters.append(records.chapter(writing.overview(*given[:-1]))),
        )
        writing.write_report(data, "unwritten.html", bank, **options)
    [chapter] = chapters
    tables = listings(chapter)
    for link in (own for own in everything(chapter) if isinstance(own, Link) and own.reason):
        assert link.reason in [own.name for own in tables[link.target].reasons]
    assert len(chapter.answer.findings) <= 4
    return chapter


def named(times, responses, **more):
    ids = [f"who{row}x" for row in range(len(times))]
    return fastrt.Data.from_arrays(times, responses, persons=ids, **more)


@pytest.fixture(scope="module")
def bank():
    return fastrt.calibrate(simulate.exam(2000, 40, 1).data)


@pytest.fixture(scope="module")
def leaked(bank):
    """Persons 0 to 29 knew every third item, 41 copied from 40, and 51 repeats 50's record."""
    exam = simulate.exam(600, bank, 2)
    times, responses = exam.times.copy(), exam.responses.copy()
    times[:30, ::3] /= 2.5
    responses[:30, ::3] = 1
    middling = np.abs(responses[60:].mean(axis=1) - 0.5).argmin() + 60
    responses[[40, 41]], responses[middling] = responses[middling], 1
    times[51], responses[51] = times[50], responses[50]
    return named(times, responses, group=["north"] * 44 + ["tiny"] * 4 + list("abcd") * 138)


@pytest.mark.parametrize(
    ("flagged", "tested", "fitted_on", "verdict"),
    [
        (21, 1636, 1636, "about what"),
        (42, 300, 300, "far more than"),
        (42, 1636, 1636, "more than"),
        (2, 50, 5000, "not clearly more than"),
        (0, 1000, 1000, "no more than"),
        (11_000, 10**6, np.inf, "about what"),
        (13_000, 10**6, 10**6, "a little more than"),
        (20_000, 10**6, 200, "not clearly more than"),
    ],
)
def test_verdicts(flagged, tested, fitted_on, verdict):
    assert against_chance(flagged, tested, 0.01, fitted_on).verdict == f"{verdict} chance gives"


def test_chance_is_binomial_at_an_uncertain_rate():
    assert against_chance(25, 1600, 0.01).p == pytest.approx(stats.binom.sf(24, 1600, 0.01))
    rng, error = np.random.default_rng(1), (14 / 300) ** 0.5
    cutoffs = rng.normal(stats.norm.isf(0.01) * np.hypot(1, error), error, 200_000)
    flags = rng.binomial(1600, stats.norm.sf(cutoffs))
    assert against_chance(35, 1600, 0.01, 300).p == pytest.approx((flags >= 35).mean(), rel=0.05)


def test_what_was_seen(bank):
    exam = simulate.exam(8, bank, 3)
    times, responses = exam.times.copy(), exam.responses.copy()
    times[:5] = np.exp(bank.beta)
    times[0] /= 5
    times[1, 25:] /= 4
    times[1, 3:8] = np.nan
    times[2, ::4] /= 3
    responses[2] = np.arange(40) % 4 == 0
    times[3, 6] *= 10_000
    chapter = chapter_of(
        named(times, responses), bank, compromised=bank.names[::4], include=["who4x", "who0x"]
    )
    ratio = 5 * np.exp(-bank.speed_mean)
    assert f"{ratio:.1f} times as fast as the typical" in reasons_of(chapter, "who0x")["fast"]
    change = "4.0 times as fast after item '25', position 25: 20 timed items before, and 15 after"
    assert change in reasons_of(chapter, "who1x")["change"]
    gain = reasons_of(chapter, "who2x")["preknowledge"]
    assert "3.0 times as fast on 10 compromised items as on the 30 others" in gain
    assert "Right on 10 of 10 compromised" in gain
    theta = fastrt.estimate_ability(responses, bank).theta[2]
    expected = (1 / (1 + np.exp(-(bank.slope * theta + bank.intercept))))[::4].sum()
    assert f"to expect {expected:.1f}." in gain
    pause = reasons_of(chapter, "who3x")["time_fit"]
    assert "item '7', position 7" in pause
    assert "no headline flag" in text(list(reasons_of(chapter, "who3x").values()))

    table = listings(chapter)["person-list"]
    standing = dict(zip(table.columns[0].values, columns(table)["standing"], strict=True))
    assert reasons_of(chapter, "who4x") == {}
    assert standing["who4x"] == "Not flagged (included)"
    assert (standing["who0x"], standing["who3x"]) == ("Headline flag", "No headline flag")
    assert "clears no one" in table.no_match


def test_weak_traces_add_up(bank):
    grid = np.mgrid[1:3:20j, 1:2:20j].reshape(2, -1, 1)
    times = np.exp(bank.beta) / grid[0] / np.where(np.arange(40) % 4, 1, grid[1])
    times *= np.exp(np.tile([1, 1, 1, 1, -1, -1, -1, -1], 5) * 0.5 / bank.alpha)
    chapter = chapter_of(named(times, None), bank, compromised=bank.names[::4], investigate=False)
    table = listings(chapter)["person-list"]
    own = columns(table)
    weak = own["any_flag"] * (1 - own["fast_flag"]) * (1 - own["preknowledge_flag"]) > 0
    assert weak.any()
    assert ["weak traces" in words for words in table.reasons[0].details] == weak.tolist()
    assert "--no-investigate" in text(chapter)


def test_a_leak_pairs_and_centres(leaked, bank, monkeypatch):
    chapter = chapter_of(leaked, bank)
    assert chapter.answer.state == "hold"
    assert "far more than chance" in text(chapter.answer.findings[0])
    assert "leak of 14 items" in text(chapter.answer.headline)
    assert "1 group ('north')" in text(chapter.answer)
    links = [own for own in everything(chapter) if isinstance(own, Link)]
    assert [own.row for own in links if own.target == "item-list"] == list(range(0, 40, 3))

    tables = listings(chapter)
    ids = tables["person-list"].columns[0].values
    assert "answers match those of person who41x" in text(
        list(reasons_of(chapter, "who40x").values())
    )
    [inset] = [own for own in tables["person-list"].view if isinstance(own, Inset)]
    assert inset.columns[0].values[inset.starts[ids.index("who41x")]] == "who40x"
    for column in (inset.columns[0], *tables["pair-list"].columns[:2]):
        assert [ids[row] for row in column.links[1]] == column.values

    monkeypatch.setattr(request, "MOST_SHOWN", 5)
    monkeypatch.setattr(pairs, "MOST_PAIRS", 0)
    capped = chapter_of(leaked, bank)
    last = columns(listings(capped)["person-list"])["any_p"]
    assert last.tolist() == columns(tables["person-list"])["any_p"][:5].tolist()
    assert f"at most 5 records, so it leaves out {len(ids) - 5} flagged persons" in text(capped)
    assert f"of {len(tables['pair-list'].columns[0].values)} pairs" in text(capped)


def test_anonymous(leaked, bank):
    chapter = chapter_of(leaked, bank, anonymous=True)
    assert "duplicated records" in text(chapter)
    assert not re.search(r"who\d|tiny", text(chapter))
    [table] = listings(chapter).values()
    # Alone, the four of "tiny" would follow from the totals.
    assert sorted(table.columns[0].values) == list("abcd")
    for figure in (own for own in everything(chapter) if isinstance(own, Figure)):
        assert all(int(size) >= 10 for size in re.findall(r"\((\d+)\)", text(figure)))


def test_an_ordinary_sitting_is_clear(bank):
    answer = chapter_of(simulate.exam(1500, bank, 4).data, bank, investigate=False).answer
    assert answer.state == "clear"
    assert "Chance alone could account for them all" in text(answer)


def test_too_few_to_test(bank):
    chapter = chapter_of(simulate.exam(3, bank, 5).data, bank.replace(nulls={}), include=["2"])
    assert chapter.answer.state == "unknown"
    assert "50 persons" in text(chapter.answer)
    own = columns(listings(chapter)["person-list"])
    assert own["standing"] == ["Not tested (included)"]
    assert np.isnan(own["any_flag"]).all()


def test_a_flag_that_falls_unevenly(bank):
    exam = simulate.exam(1000, bank, 6)
    times = exam.times.copy()
    times[:30, 5] *= 1000
    data = named(times, None, group=["east"] * 100 + ["west"] * 900)
    chapter = chapter_of(data, bank, investigate=False)
    told = r"'east' has 3\d of the \d\d flags of erratic times, and 10.0% of the persons"
    assert re.search(told, text(chapter.answer))
    assert "none has an excess of headline flags" in text(chapter)
