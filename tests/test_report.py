"""The report as a whole: its options, whom it shows, and that it agrees with the other commands."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import first_screen, listing_of, report_document, wide
from numpy.testing import assert_allclose

import fastrt
from fastrt import InputError, simulate
from fastrt.cli.commands import report, score
from fastrt.report import request, write_report
from fastrt.runtime.blocks import Blocks
from fastrt.scoring import run as scoring
from scripts.family_samples import answers, family_bank, models_of

EXAM = simulate.exam(900, 40, 1, speeded=0.02, copiers=0.01, copied=0.9, missing=0.02)
FRAME = wide(EXAM).assign(id=lambda own: own.id + "x", site=np.arange(900) % 3)
BANK = fastrt.calibrate(FRAME.drop(columns="site"))


def flagged(table):
    frame = table.to_pandas()
    return frame[frame.filter(regex="_flag$").any(axis=1) | (frame.get("cluster", 0) > 0)]


@pytest.mark.parametrize("investigate", [True, False])
def test_it_lists_everyone_whom_the_other_commands_flag(investigate):
    document, found = report_document(FRAME, BANK, group="site", investigate=investigate)
    review = fastrt.investigate(FRAME, BANK, group="site", pairs=investigate)
    table = review.persons if investigate else fastrt.score(FRAME, BANK, screen=True)
    expected, listed = (
        flagged(table).sort_values("any_p", kind="stable"),
        listing_of(document, "person-list"),
    )
    assert list(listed.iloc[:, 0]) == list(expected.id)
    assert_allclose(listed.any_p, expected.any_p)
    assert found.flagged.persons == len(expected)
    flags = table.to_pandas().any_flag.groupby(FRAME.site).sum()
    assert list(found.centres.flags) == list(flags)


def test_each_person_is_scored_once(monkeypatch):
    measured, measure = [], scoring._measure
    monkeypatch.setattr(
        scoring,
        "_measure",
        lambda block, *rest: measured.append(len(block)) or measure(block, *rest),
    )
    report_document(FRAME, BANK)
    assert sum(measured) == len(FRAME)


def test_the_cap_keeps_the_included_and_the_most_unusual_over_all_blocks(monkeypatch):
    monkeypatch.setattr(request, "MOST_SHOWN", 12)
    any_p = fastrt.score(EXAM.data, BANK, screen=True).any_p
    ordinary = int(any_p.argmax())
    blocks = Blocks([EXAM.data.take(rows) for rows in np.split(np.arange(900), [1, 400])])
    _, found = report_document(blocks, BANK, include=[ordinary + 1], investigate=False)
    assert list(found.shown.rows) == [ordinary, *np.argsort(any_p)[:11]]
    assert found.shown.data.persons == [str(row + 1) for row in found.shown.rows]
    assert_allclose(np.asarray(found.shown.data.times), EXAM.times[found.shown.rows])
    assert found.flagged.persons > 12


def test_the_command_takes_all_of_the_options_of_score():
    def options(command):
        return {name for parameter in command.params for name in parameter.opts}

    assert options(score) <= options(report)


def test_the_options_reach_the_page(run, folder):
    FRAME.to_csv("exam.csv", index=False)
    options = "--method huber --tuning 2.5 --cuts fail,pass=0 --include p7x --plausible 2 --screen"
    run("report", folder / "exam.csv", *options.split(), "--keep", "site", "-o", "report.html")
    page = (folder / "report.html").read_text("utf-8")
    assert all(
        part in page for part in ("Huber (2.5)", '"p7x"', "fail, pass=0", fastrt.__version__)
    )
    assert str(folder) not in page


def test_an_anonymous_copy_names_nobody(folder):
    twice = pd.concat([FRAME, FRAME[:1].assign(id="p900x")])
    write_report(twice, "named.html", BANK, group="site")
    write_report(twice, "anonymous.html", BANK, group="site", anonymous=True)
    named, anonymous = (
        set(re.findall(r"p\d+x\b", (folder / f"{name}.html").read_text("utf-8").split("<body")[1]))
        for name in ("named", "anonymous")
    )
    assert len(named & set(twice.id)) > 20
    assert not anonymous & set(twice.id)


def test_an_anonymous_copy_has_no_figure_for_a_group_of_one(folder):
    frame = FRAME.assign(site=["Solo", *["North", "South"] * 449, "North"])
    for anonymous in (False, True):
        write_report(frame, "report.html", group="site", anonymous=anonymous, investigate=False)
        page = (folder / "report.html").read_text("utf-8")
        assert bool(re.search(r'Solo -?\d|"Solo"', page)) != anonymous


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"include": ["nobody"]}, "not in the data: 'nobody'"),
        ({"include": ["p1x"], "anonymous": True}, "shows no person"),
        ({"include": range(2001)}, "at most 2,000"),
        ({"within_groups": True}, "--group"),
    ],
)
def test_a_refused_report_writes_nothing(folder, options, message):
    with pytest.raises(InputError, match=message):
        write_report(FRAME, "report.html", BANK, **options)
    assert not list(folder.iterdir())


@pytest.mark.parametrize("columns", ["id|rt_", "id|resp_", "id|_"])
def test_with_an_imported_bank_and_awkward_persons(folder, columns):
    exam = simulate.exam(2000, 8, 2)
    exam.times[0] = exam.responses[0] = np.nan
    frame = wide(exam).filter(regex=columns)
    write_report(frame, "report.html", exam.bank, include="p0")
    assert "2,000 persons" in first_screen(folder / "report.html")
    for rows in (1, 2):
        write_report(frame[:rows], "report.html", exam.bank)
        assert "--model-nulls" in (folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("model", "guessing", "present", "absent"),
    [
        ("graded", None, ["Step 4", "iRBM step 4"], ["Intercept", "heck the key"]),
        ("rasch", None, ["iRBM intercept", "intercepts too extreme"], ["iRBM slope"]),
        ("mixed", 0.2, ["Guessing", '"partial"', "ML step 4"], []),
    ],
)
def test_each_family_is_described_as_what_it_is(folder, model, guessing, present, absent):
    truth = family_bank(model, 6, 3)
    codes = answers(truth, 400, (0, 1), 4)
    write_report(codes, "report.html", model=models_of(truth), guessing=guessing)
    text = (folder / "report.html").read_text("utf-8")
    assert [part for part in present if part not in text] == []
    assert [part for part in [*absent, "arely tells"] if part in text] == []


def test_a_banks_key_marks_the_sitting():
    exam = simulate.exam(1100, 6, 5)
    options = wide(exam).filter(regex="id|resp_").replace({1.0: "A", 0.0: "B"})
    bank = fastrt.calibrate(options, key=dict.fromkeys(exam.bank.names, "A"), unscored=["6"])
    items = listing_of(report_document(options, bank)[0], "item-list")
    assert_allclose(items.share_right, exam.responses.mean(axis=0), atol=1e-6)
