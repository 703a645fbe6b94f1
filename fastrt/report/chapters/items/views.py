"""The figures and tables in each item's view."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastrt.charts import items as charts
from fastrt.charts.spec import Chart, Labels
from fastrt.data.core import Data
from fastrt.data.tally import Count
from fastrt.item_checks.responses import check_responses
from fastrt.report.chapters.items.evidence import Evidence, trait_banks
from fastrt.report.document import Column, Figure, Inset, Statement
from fastrt.runtime.arrays import Bools, Floats, Ints
from fastrt.runtime.blocks import Blocks
from fastrt.security.fairness import numbered_groups

MOST_PICTURED, _MOST_IN_FULL = 2_000, 500
_MOST_GROUPS_DRAWN, _MOST_GROUPS_LISTED = 6, 12
_BARS = "Each bar is the range that chance allows (95%)"


class _Plan(NamedTuple):
    evidence: Evidence
    pictured: Bools  # by row of the list
    detail: charts.Detail

    def rows(self, allowed: Bools) -> Ints:
        """The charts' `rows`, for the pictured among these items of the bank."""
        items = self.evidence.found.items
        return np.where(self.pictured & allowed[items], items, -1)

    def answered(self) -> Bools:
        return self.evidence.figures["n_responses"] >= charts.FEWEST_ANSWERS

    def of_sample(self) -> str:
        found = self.evidence.found
        size = Count.of(found.sample.data).persons
        return f" From a sample of {size:,} persons." * (size < found.run.ledger.persons)


def _figure(title: str, caption: str, chart: Chart) -> list[Figure]:
    """For the members that have something to draw."""
    starts = chart.marks[0].frame.starts
    assert starts is not None
    shown = np.diff(starts) > 0
    return [Figure(title, caption, [chart], shown=shown)] * bool(shown.any())


def _fit(plan: _Plan) -> Iterator[Figure]:
    checks, bank = plan.evidence.checks, plan.evidence.found.bank
    usable = plan.answered() & bank.responses.used
    rows = plan.rows(usable)
    bands = charts.bands_of(checks, bank, rows, plan.detail.bands)
    caption = (
        f"Points are persons grouped by ability, and the line is what the model expects of them. "
        f"{_BARS}; it should reach the line. On a short test, a real gap looks smaller than it is."
    )
    yield from _figure("Observed against expected", caption, charts.fit_curves(bands, bank, rows))
    if (rows := plan.rows(usable & (bank.responses.scores > 2))).max() >= 0:
        bands = charts.bands_of(checks, bank, rows, plan.detail.bands)
        chart = charts.category_shares(bands, checks, bank, rows, plan.detail.curve)
        caption = "Lines are the model's chance of each answer, and points the observed shares."
        yield from _figure("Each answer, by ability", caption, chart)


def _options(plan: _Plan) -> Iterator[Figure | Inset]:
    found, classical = plan.evidence.found, plan.evidence.classical
    if classical is None or (table := classical.distractors) is None:
        return
    fewest = found.request.fewest
    rows = plan.rows(plan.evidence.figures["n_responses"] >= fewest)
    options = charts.shown_options(classical, plan.evidence.in_bank, rows)
    if not len(options.rows):
        return
    scores = found.sample.scores
    theta = scores["theta"].to_numpy() if "theta" in scores.column_names else None
    chart = charts.option_shares(
        plan.evidence.checked(found.sample.data), classical, options, theta
    )
    by = "their score on the other items" if classical.telling or theta is None else "ability"
    caption = (
        f"Persons are in five bands, by {by}. The key, with the large points, should rise, and "
        f"the other options fall.{plan.of_sample()}"
    )
    yield from _figure("Who chose each option", caption, chart)
    own = {name: np.asarray(values)[options.rows] for name, values in table.columns().items()}
    rest, correlation = (
        np.where(own["n"] >= fewest, own[name], np.nan) for name in ("mean_rest", "correlation")
    )
    columns = [
        Column("option", "Option", own["option"].tolist(), "text", shown="always"),
        Column("keyed", "Key", own["keyed"], "yes", shown="always"),
        Column("n", "Persons", own["n"], "count"),
        Column("share", "Share", own["share"], "share", shown="always"),
        Column(
            "mean_rest", "Their score elsewhere", rest, "number", "Their mean on the other items."
        ),
        Column("correlation", "Correlation", correlation, shown="always"),
    ]
    caption = (
        "The correlation is that of choosing the option with the score on the other items. Only "
        "the key's should be clearly positive."
    )
    if (np.diff(options.starts) == charts.MOST_OPTIONS).any():
        caption += f" At most {charts.MOST_OPTIONS} options are shown."
    yield Inset("Options", columns, options.starts, caption)


def _times(plan: _Plan) -> Iterator[Figure]:
    found, bank = plan.evidence.found, plan.evidence.found.bank
    data, scores = found.sample
    counts = charts.persons_by_item(data, bank, "times")
    speeds = charts.Speeds(scores["tau"].to_numpy(), scores["tau_se"].to_numpy())
    limits = plan.evidence.figures.get("time_limit", np.full(len(bank), np.nan))
    rows = plan.rows(counts >= charts.FEWEST_ANSWERS)
    caption = (
        "How long the item took, beside what the model expects of these persons. A hump left of "
        f"the line marked Rapid is guessing.{plan.of_sample()}"
    )
    chart = charts.time_shares(data, bank, speeds, limits, rows, plan.detail.bins)
    yield from _figure("Times", caption, chart)


@np.errstate(divide="ignore", invalid="ignore")
def _side(plan: _Plan, data: Data, members: Bools, rows: Ints) -> charts.Bands:
    """These persons' bands, on the bank's scale but under their own distribution of ability."""
    bank, blocks = plan.evidence.found.bank, Blocks[Data]([data.take(np.flatnonzero(members))])
    checks = [check_responses(blocks, own) for own in trait_banks(bank).values()]
    return charts.bands_of(checks, bank, rows, plan.detail.bands // 2 + 1)


def _groups(plan: _Plan) -> Iterator[Figure]:
    evidence, found, figures = plan.evidence, plan.evidence.found, plan.evidence.figures
    data = evidence.checked(found.sample.data)
    names, numbers = numbered_groups(data.group)
    names, grouped = list(names), data.group.is_valid().to_numpy(zero_copy_only=False)
    focal = np.where(figures["favours"] != "", figures["group"], figures["nonuniform_group"])
    flagged = np.isin(figures["dif_class"], ("B", "C"))
    sizes = dict(zip(names, np.bincount(numbers, data.mass(0), len(names)), strict=False))
    large = [name for name in focal[flagged] if sizes.get(name, 0) >= charts.FEWEST_ANSWERS]
    drawn = [name for name, _ in Counter(large).most_common(_MOST_GROUPS_DRAWN)]
    rows = plan.rows(flagged & np.isin(focal, drawn))
    reference, of_members = evidence.reference, focal[rows[rows >= 0]]
    if rows.max() < 0 or (reference is not None and not sizes.get(reference)):
        return
    sides: list[list[Floats]] = []
    for name in drawn:
        inside = numbers == names.index(name)
        outside = grouped & ~inside if reference is None else numbers == names.index(reference)
        both = [own for members in (inside, outside) for own in _side(plan, data, members, rows)]
        sides.append([(own.T * (of_members == name)).T for own in both])
    sums = [np.sum(own, axis=0) for own in zip(*sides, strict=True)]
    half = len(sums) // 2
    codes = np.array([(drawn.index(name) + 1, 0) for name in of_members])
    labels = Labels(codes, ["The others" if reference is None else reference, *drawn])
    bands = charts.Bands(*sums[:half]), charts.Bands(*sums[half:])
    caption = f"At equal ability, the groups should score alike. {_BARS}.{plan.of_sample()}"
    yield from _figure("By group", caption, charts.group_curves(bands, labels, found.bank, rows))


def _gaps(plan: _Plan, gap: str, classes: str, title: str, caption: str) -> Iterator[Inset]:
    """For flagged items, the groups that differ most clearly."""
    evidence, bank = plan.evidence, plan.evidence.found.bank
    tables = [table for table in evidence.by_group if gap in table.columns()]
    if not tables or (rows := plan.rows(np.isin(evidence.figures[classes], ("B", "C")))).max() < 0:
        return
    item, group, size, error = (
        np.concatenate([table[name] for table in tables])
        for name in ("item", "group", gap, f"{gap}_se")
    )
    member_of = np.full(len(bank), -1)
    member_of[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    members = np.where(np.isnan(size), -1, member_of[bank.numbers(item.tolist())])
    shown = charts.first_of_each(members, [-np.abs(size / error)], _MOST_GROUPS_LISTED)
    columns = [
        Column("group", "Group", group[shown].tolist(), "text", shown="always"),
        Column(gap, "Gap", size[shown], shown="always"),
        Column(f"{gap}_se", "Standard error", error[shown], shown="always"),
    ]
    caption += " A gap within three standard errors of 0 may well be chance."
    yield Inset(title, columns, np.searchsorted(members[shown], np.arange(len(rows) + 1)), caption)


def _pictured(evidence: Evidence, priorities: Ints) -> Bools:
    """Those with a reason come first, and then the most used."""
    seen = evidence.seen()
    order = np.lexsort((-seen, np.where(priorities < 0, np.inf, priorities)))
    return np.isin(np.arange(len(seen)), order[:MOST_PICTURED])


def view_of(evidence: Evidence, priorities: Ints) -> list[Statement | Figure | Inset]:
    detail = charts.FULL if len(priorities) <= _MOST_IN_FULL else charts.LEAN
    plan = _Plan(evidence, _pictured(evidence, priorities), detail)
    view: list[Statement | Figure | Inset] = [*(_fit(plan) if evidence.checks else ())]
    view += _options(plan)
    if "times" in evidence.found.kinds:
        view += _times(plan)
    if "dif_class" in evidence.figures:
        view += _groups(plan)
    logits = "In logits, against equally able persons. Positive means a higher score in the group."
    view += _gaps(plan, "logit_gap", "dif_class", "Answers, by group", logits)
    logs = "Against equally fast persons. 0.10 is about 10% more time in the group."
    view += _gaps(plan, "log_time_gap", "time_dif_class", "Times, by group", logs)
    return view
