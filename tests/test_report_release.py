from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure as Canvas

import fastrt
from fastrt import plot, simulate
from fastrt.report import writing
from fastrt.report.chapters import release
from fastrt.report.document import Answer, Bullets, Facts, Figure, Link, Listing, Section, Statement

EXAM = simulate.exam(600, 30, 1)
BANK = fastrt.calibrate(EXAM.data)
RULES = {"scale": (100, 500), "cuts": {"fail": None, "pass": 450, "merit": 600}}
COLUMNS = {"times": "rt_*", "responses": "resp_*"}


def overview_of(data, bank=None, **options):
    found = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writing, "write_page", lambda *job: found.append(writing.overview(*job[:4])))
        writing.write_report(data, "unwritten.html", bank, investigate=False, **options)
    return found[0]


def plain(text):
    return text if isinstance(text, str) else "".join(getattr(own, "text", own) for own in text)


class Read:
    """A chapter, as its reader meets it."""

    def __init__(self, found, items=None, records=None):
        self.answer, section = release.chapter(found, items, records)
        self.sections, self.facts, self.figures, self.lists, self.said = set(), {}, {}, {}, []
        self.walk(section)
        self.headline = plain(self.answer.headline)
        self.findings = [plain(own.text) for own in self.answer.findings]
        self.text = " ".join(plain(own) for own in self.said)
        assert len(self.findings) <= 4
        said = [*self.said, self.answer.headline, *(own.text for own in self.answer.findings)]
        self.targets = {own.target for text in said for own in text if isinstance(own, Link)}
        assert self.targets <= self.sections | {"items", "records", "calibration"}
        assert "nan" not in " ".join(map(plain, said)).replace(",", " ").replace(".", " ").split()

    def walk(self, part):
        if isinstance(part, Section):
            assert part.parts
            self.sections.add(part.name)
            for own in part.parts:
                self.walk(own)
        elif isinstance(part, Bullets):
            self.said += [text for own in part.statements for text in own]
        elif isinstance(part, Statement):
            self.said += part
        elif isinstance(part, Facts):
            self.facts |= {own.label: plain(own.value) for own in part.facts}
            self.said += [text for own in part.facts for text in own]
        elif isinstance(part, Figure):
            self.figures[part.title] = part.charts[0]
        elif isinstance(part, Listing):
            self.lists[part.name] = pd.DataFrame({own.name: own.values for own in part.columns})


def read(data, bank=None, **options):
    return Read(overview_of(data, bank, **options))


def frame(exam=EXAM, **more):
    measures = {"rt": exam.times, "resp": exam.responses}
    columns = {
        f"{k}_{i + 1}": own for k, cells in measures.items() for i, own in enumerate(cells.T)
    }
    return pd.DataFrame(columns | more)


def test_a_sound_sitting_is_clear_and_its_figures_are_those_of_its_scores():
    page, scores = read(EXAM.data, BANK, **RULES), fastrt.score(EXAM.data, BANK, **RULES)
    assert page.answer.state == "clear"
    assert page.findings[0].startswith("600 persons, 30 items")
    assert page.facts["Score"] == (
        f"mean {scores.scaled.mean():.0f}, standard deviation {scores.scaled.std():.0f}"
    )
    assert f"25th: {np.sort(scores.scaled)[149]:.0f};" in page.facts["Score percentiles"]
    passed = ((scores.scaled >= 450) & (scores.scaled < 600)).sum()
    assert page.facts["pass (from 450)"] == f"{passed} ({passed / 600:.1%})"
    assert page.facts["Classification accuracy"].startswith(f"{scores.accuracy:.1%}")
    near = (scores.level_chance < 0.8).sum()
    assert page.facts["Too near a cut to be sure"].startswith(f"{near} persons")
    at_cut = scores.scaled_se[np.abs(scores.scaled - 450) < 15].mean()
    assert float(page.facts["Standard error at pass"].split(",")[0]) == pytest.approx(at_cut, abs=1)
    seen = np.corrcoef(scores.tau, scores.theta)[0, 1]
    assert (
        page.facts["Correlation with the score"]
        .replace("\N{MINUS SIGN}", "-")
        .startswith(f"{seen:z.2f}")
    )
    bars, cuts = page.figures["Scores"].marks
    centres, heights = bars.frame.columns.values()
    assert heights[centres > 450].sum() == (scores.scaled >= 450).sum()
    assert heights.sum() == 600
    assert list(cuts.frame.columns["Score"]) == [450, 600]


@pytest.mark.parametrize("method", ["eap", "map", "sum", "wle"])
def test_reliability_is_the_squared_correlation_with_the_truth(method):
    rng = np.random.default_rng(2)
    bank, theta = simulate.item_bank(40, rng), rng.normal(size=3000)
    answers = simulate.responses(theta, bank, rng)
    truth = np.corrcoef(fastrt.estimate_ability(answers, bank, method).theta, theta)[0, 1] ** 2
    page = read(fastrt.Data.from_arrays(responses=answers), bank, ability_method=method)
    assert float(page.facts["Reliability of the score"][:4]) == pytest.approx(truth, abs=0.025)
    assert "as low as" not in page.text


def test_a_cohort_of_equals_does_not_pass_for_reliable_and_levels_are_held():
    rng = np.random.default_rng(3)
    answers = simulate.responses(np.zeros(500), BANK, rng)[:, :8]
    data = fastrt.Data.from_arrays(responses=answers, items=BANK.names[:8])
    page = read(data, BANK, cuts={"pass": 0})
    assert float(page.text.split("as low as ")[1][:4]) < 0.3
    guessed = fastrt.Data.from_arrays(responses=EXAM.responses[:, :8])
    weak = fastrt.ItemBank(slope=np.full(8, 0.4), intercept=np.zeros(8))
    assert read(guessed, weak, cuts={"pass": 0}).answer.state == "hold"
    page = read(guessed, weak)
    assert (page.answer.state, "reliability is low" in page.headline) == ("look", True)


def test_frequencies_give_what_repeated_rows_give():
    counts = np.random.default_rng(4).integers(0, 4, 600)
    table = frame(n=counts, site=np.arange(600) % 3)
    options = {**COLUMNS, **RULES, "group": "site"}
    counted = read(table, BANK, counts="n", **options)
    repeated = read(table.loc[table.index.repeat(counts)].reset_index(drop=True), BANK, **options)
    assert counted.facts.pop("Frequencies").startswith("600 rows")
    assert counted.facts == repeated.facts
    pd.testing.assert_frame_equal(counted.lists["group-scores"], repeated.lists["group-scores"])


def test_groups_go_by_weight_and_plausible_values_by_rubins_rules():
    rng = np.random.default_rng(5)
    site = np.where(EXAM.theta + rng.normal(size=600) > 0, "north", "south")
    table = frame(w=rng.uniform(0.5, 3, 600), site=site, age=rng.normal(size=600))
    options = {"responses": "resp_*", "group": "site", "covariates": ["age"], "weight": "w"}
    found = overview_of(table, plausible=4, **options, **RULES)
    scores = fastrt.score(table, found.bank, plausible=4, **options).to_pandas()[site == "south"]
    page, weights = Read(found), table.w[site == "south"].to_numpy()
    south = page.lists["group-scores"].set_index("group").loc["south"]
    assert south.persons == len(scores)
    assert south.score_mean == pytest.approx(np.average(scores.scaled, weights=weights))
    assert south.share_fail == pytest.approx(np.average(scores.scaled < 450, weights=weights))
    draws = 500 + 100 * scores.filter(like="pv_").to_numpy()
    means = np.average(draws, axis=0, weights=weights)
    within = weights**2 @ (draws - means) ** 2 / weights.sum() ** 2 * len(draws) / (len(draws) - 1)
    assert south.plausible_value_mean == pytest.approx(means.mean())
    error = np.sqrt(within.mean() + 1.25 * means.var(ddof=1))
    assert south.plausible_value_se == pytest.approx(error, rel=1e-4)
    population = found.bank.population
    assert list(page.lists["score-groups"]["mean"]) == list(500 + 100 * population.mean)
    assert page.lists["score-covariates"].coefficient[0] == 100 * population.coefficients["age"]


def test_an_anonymous_chapter_shows_no_small_group_and_no_single_person():
    rare = np.arange(600) < 3
    more = {"site": np.where(rare, "tiny", "big"), "kind": np.where(rare[::-1], "rare", "common")}
    options = {**COLUMNS, "group": "site", "covariates": ["kind"]}
    found = overview_of(frame(**more), **options)
    named = Read(found)
    assert "tiny" in set(named.lists["score-groups"].group)
    assert list(named.lists["score-covariates"].covariate) == ["kind=rare"]
    page = Read(replace(found, request=replace(found.request, anonymous=True)))
    assert {name for own in page.lists.values() for name in own.iloc[:, 0]} == {"big"}
    for title in ("Speed against the score", "ML against robust speed"):
        assert page.figures[title].marks[0].frame.columns["Persons"].min() >= 10
    heights = page.figures["Scores"].marks[0].frame.columns["Persons"]
    assert min(heights[0], heights[-1]) >= 10


def test_one_person_gets_no_verdict_and_anonymously_no_figures():
    data = fastrt.Data.from_arrays(EXAM.times[:1], EXAM.responses[:1])
    page = read(data, BANK, **RULES)
    assert (page.answer.state, *page.figures) == ("unknown", "Test information for the score")
    assert "levels" in page.sections
    hidden = read(data, BANK, anonymous=True, **RULES)
    assert hidden.sections == {"scores", "release-rules", "scored"}


def test_other_answers_hold_the_scores_only_where_they_say_hold():
    found = overview_of(EXAM.data, BANK)
    look, hold = Answer("?", "look", "Some."), Answer("?", "hold", "A key looks wrong.")
    assert Read(found, look, look).answer.state == "clear"
    for others, target in (((hold, look), "items"), ((look, hold), "records")):
        page = Read(found, *others)
        assert (page.answer.state, page.targets & {"items", "records"}) == ("hold", {target})
        assert "A key looks wrong." in page.headline


@pytest.mark.parametrize(("absent", "state"), [(20, "clear"), (60, "look"), (400, "hold")])
def test_persons_without_a_score(absent, state):
    answers = np.where(np.arange(600)[:, None] < absent, np.nan, EXAM.responses)
    page = read(fastrt.Data.from_arrays(EXAM.times, answers), BANK)
    assert page.answer.state == state
    assert f"No score for {absent} persons ({absent / 600:.1%}): they gave no answer" in page.text


def test_many_concerns_fit_the_first_screen_and_are_all_listed():
    exam = simulate.exam(150, 10, 6, time_limit=60, rapid_guessers=0.3)
    answers = np.where(np.arange(150)[:, None] < 15, np.nan, exam.responses)
    data = fastrt.Data.from_arrays(exam.times, answers, time_limit=60)
    page = read(data)
    assert "more points" in page.findings[-1]
    assert {"limits", "rapid-answers"} <= page.targets
    assert "calibrated on only 150 persons" in page.text
    assert f"{(exam.times >= 60).sum():,} of 1,500 times" in page.facts["Limit of 60 s"]
    assert "too fast to have read" not in read(data, rapid="drop").text


def test_a_doubt_of_the_calibration_is_a_concern():
    skewed = simulate.exam(4000, 30, 7, trait="beta")
    page = read(fastrt.Data.from_arrays(responses=skewed.responses))
    assert "lack the bell shape" in page.headline


def test_times_alone_are_judged_as_speed_under_the_runs_own_method():
    page = read(fastrt.Data.from_arrays(EXAM.times), BANK, method="huber", tuning=2.5)
    assert page.findings[1].startswith("Reliability of speed")
    assert not page.sections & {"distribution", "levels"}
    for title in ("Weight functions", "Speed by estimator"):
        assert "Huber (2.5)" in [mark.label for mark in page.figures[title].marks]


def test_answers_that_the_bank_cannot_score_are_not_passed_over():
    page = read(EXAM.data, fastrt.ItemBank(alpha=BANK.alpha, beta=BANK.beta))
    assert (page.answer.state, "not the answers" in page.headline) == ("look", True)


def test_an_adaptive_test_has_its_persons_errors_and_not_the_pools_information():
    exam = simulate.adaptive(400, 150, 8, length=10)
    page, own = (
        read(exam.data, exam.bank, cuts={"pass": 0, "top": 9}),
        fastrt.score(exam.data, exam.bank),
    )
    at_cut = own.theta_se[np.abs(own.theta) < 0.2].mean()
    assert float(page.facts["Standard error at pass"][:4]) == pytest.approx(at_cut, abs=0.02)
    assert page.facts["Standard error at top"].startswith("unknown")
    assert "Test information for the score" not in page.figures
    assert "Test information for the score" in read(EXAM.data, BANK).figures


def test_scores_with_few_values_are_drawn_where_they_are():
    data = fastrt.Data.from_arrays(responses=EXAM.responses)
    values, counts = np.unique(
        fastrt.score(data, BANK, ability_method="sum").theta, return_counts=True
    )
    drawn = read(data, BANK, ability_method="sum").figures["Scores"].marks[0].frame.columns
    np.testing.assert_allclose([drawn["Score"], drawn["Persons"]], [values, counts], rtol=1e-6)


def test_each_trait_has_its_own_figures():
    data, traits = fastrt.Data.from_arrays(responses=EXAM.responses), {"a": "1-15", "b": "16-30"}
    found = overview_of(data, dimensions=traits, plausible=2)
    page, scores = Read(found), fastrt.score(data, found.bank)
    variance, error = scores.theta_b.var(), (scores.theta_b_se**2).mean()
    assert page.facts["Reliability of the score on b"][:4] == f"{variance / (variance + error):.2f}"
    assert {"Score on a", "Precision of the score on b"} <= set(page.figures)


def test_plots_take_a_table_of_scores_or_its_frame():
    bank = BANK.replace(**RULES)
    scores, weights = fastrt.score(EXAM.data, bank), np.arange(600) % 2
    for table in (scores, scores.to_pandas()):
        ax = plot.score_distribution(table, bank, ax=Canvas().subplots())
        assert np.nansum(ax.patches[0].get_data().values) == 600
        assert [line.get_xdata()[0] for line in ax.lines] == [450, 600]
    errors = plot.precision(scores, bank, ax=Canvas().subplots()).lines[0].get_ydata()
    assert scores.scaled_se.min() <= errors.min() < errors.max() <= scores.scaled_se.max() + 1e-9
    ax = plot.speed_against_ability(scores, bank, weights=weights, ax=Canvas().subplots())
    dots = np.column_stack([scores.scaled, scores.tau])[1::2]
    np.testing.assert_allclose(ax.collections[0].get_offsets(), dots)
    for wrong in ({"weights": [1, 2]}, {"trait": "verbal"}):
        with pytest.raises(fastrt.InputError, match=next(iter(wrong))):
            plot.precision(scores, bank, **wrong)
