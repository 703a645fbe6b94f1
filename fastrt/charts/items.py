"""Each item's own figures. A chart has a member for each of `rows`, the items' numbers in the bank.
A member whose row is −1 is empty."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from fastrt.charts.spec import Axis, Chart, Frame, Labels, Look, Mark, Values
from fastrt.data.answers import OMITTED
from fastrt.data.core import Data, Kind
from fastrt.item_checks.classical import Classical
from fastrt.item_checks.responses import ResponseCheck
from fastrt.model.bank import ItemBank
from fastrt.model.rapid import thresholds
from fastrt.runtime.arrays import Array, Bools, Floats, Ints

FEWEST_ANSWERS, MOST_OPTIONS = 20, 8
_FEWEST_IN_BAND, _ANSWERS_A_BAND, _OPTION_BANDS = 10, 30, 5
_ERRORS = 1.96
_TIME_REACH = 3.5  # SDs of the log times
_ABILITY = Axis("Ability θ")


class Detail(NamedTuple):
    """How many points a figure may have."""

    bands: int = 8
    curve: int = 25
    bins: int = 24


FULL, LEAN = Detail(), Detail(5, 9, 12)


def persons_by_item(data: Data, bank: ItemBank, kind: Kind) -> Floats:
    """How many have an answer, or a time, for each of the bank's items."""
    cells, counts = data.cells(kind), np.zeros(len(bank))
    counts[bank.match(cells, kind)] = cells.item_sums(cells.observed() * cells.by_row(data.mass(0)))
    return counts


def _starts(members: Ints, size: int) -> Ints:
    """`members` has the owner of each row, in order."""
    return np.searchsorted(members, np.arange(size + 1))


def _at(kept: Bools, *arrays: Array) -> list[Array]:
    return [np.broadcast_to(own, kept.shape)[kept] for own in arrays]


def _frame(rows: Ints, kept: Bools, columns: Mapping[str, Values]) -> Frame:
    """The first axis of `kept` runs over the members that are not empty. Columns spread to it."""
    flat = {
        name: Labels(_at(kept, own.codes)[0], own.names)
        if isinstance(own, Labels)
        else _at(kept, own)[0]
        for name, own in columns.items()
    }
    return Frame(flat, _starts(np.flatnonzero(rows >= 0)[kept.nonzero()[0]], len(rows)))


class Bands(NamedTuple):
    """Item fit's expected counts, summed by item, perhaps score, and band of ability.

    Each answer is spread over its person's posterior. Bands of estimated abilities would make the
    sound items of a short test look too steep.
    """

    observed: Floats
    expected: Floats
    abilities: Floats
    variances: Floats  # of the score

    @property
    def answers(self) -> Floats:
        return self.observed.sum(axis=1)


def _bands(check: ResponseCheck, rows: Ints, most: int, scores: int) -> Bands:
    theta, counts = check.counts.theta, check.counts.by_score[rows]
    chances = np.nan_to_num(check.linked.responses.chances(theta)[rows])
    counts, chances = (
        np.pad(own, ((0, 0), (0, scores - own.shape[1]), (0, 0))) for own in (counts, chances)
    )
    answers, points = counts.sum(axis=1), np.arange(scores)
    total = np.maximum(answers.sum(axis=1, keepdims=True), 1e-9)
    number = np.clip(total // _ANSWERS_A_BAND, 2, most)
    band = np.minimum((answers.cumsum(axis=1) - answers / 2) / total * number, number - 1)
    within = (band.astype(int)[:, :, None] == np.arange(most)).astype(float)
    variance = np.maximum(points**2 @ chances - (points @ chances) ** 2, 0)
    abilities, variances = (((answers * own)[:, None] @ within)[:, 0] for own in (theta, variance))
    return Bands(counts @ within, answers[:, None] * chances @ within, abilities, variances)


def bands_of(checks: Sequence[ResponseCheck], bank: ItemBank, rows: Ints, most: int) -> Bands:
    """`checks` has one for each trait. The bands are those of the members that are not empty."""
    parts = [_bands(check, rows[rows >= 0], most, bank.responses.scores.max()) for check in checks]
    return Bands(*(np.sum(own, axis=0) for own in zip(*parts, strict=True)))


@np.errstate(divide="ignore", invalid="ignore")
def _mean_scores(bands: Bands, bank: ItemBank, rows: Ints) -> dict[str, Array]:
    """As shares of the top score. The error is that which the model expects."""
    points, top = np.arange(bands.observed.shape[1]), bank.responses.scores[rows[rows >= 0]] - 1
    most = bands.answers * top[:, None]
    observed, reach = points @ bands.observed / most, _ERRORS * np.sqrt(bands.variances) / most
    return {
        "Ability": bands.abilities / bands.answers,
        "Observed": observed,
        "Expected": points @ bands.expected / most,
        "Low": np.maximum(observed - reach, 0),
        "High": np.minimum(observed + reach, 1),
        "Answers": bands.answers.round(),
    }


def _score_axis(bank: ItemBank) -> Axis:
    binary = bank.responses.scores.max() == 2
    return Axis("Share right" if binary else "Share of the top score", limits=(0, 1))


def _filled(bands: Bands) -> Bools:
    # Bands end at the grid's nodes, so that they are only roughly of one size.
    return bands.answers >= _FEWEST_IN_BAND / 2


def fit_curves(bands: Bands, bank: ItemBank, rows: Ints) -> Chart:
    """The mean score in each band of ability, beside what the model expects there."""
    frame = _frame(rows, _filled(bands), _mean_scores(bands, bank, rows))
    tips = "Ability", "Observed", "Expected", "Answers"
    marks = [
        Mark("line", frame, "Ability", "Expected", label="Expected", look=1),
        Mark("ranges", frame, "Ability", "Low", "High"),
        Mark("points", frame, "Ability", "Observed", label="Observed", tips=tips),
    ]
    return Chart(_ABILITY, _score_axis(bank), marks)


def group_curves(sides: Sequence[Bands], groups: Labels, bank: ItemBank, rows: Ints) -> Chart:
    """Mean scores on each side of a comparison. `groups` names them, by item and side."""
    found = [_mean_scores(bands, bank, rows) for bands in sides]
    columns: dict[str, Values] = {
        name: np.stack([own[name] for own in found], axis=1)
        for name in found[0]
        if name != "Expected"
    }
    columns["Group"] = Labels(groups.codes[:, :, None], groups.names)
    frame = _frame(rows, np.stack(list(map(_filled, sides)), axis=1), columns)
    tips = "Group", "Ability", "Observed", "Answers"
    marks = [
        Mark("ranges", frame, "Ability", "Low", "High", look="faint"),
        Mark("line", frame, "Ability", "Observed", series="Group"),
        Mark("points", frame, "Ability", "Observed", series="Group", tips=tips),
    ]
    return Chart(_ABILITY, _score_axis(bank), marks)


@np.errstate(divide="ignore", invalid="ignore")
def category_shares(
    bands: Bands, checks: Sequence[ResponseCheck], bank: ItemBank, rows: Ints, points: int
) -> Chart:
    """The model's chance of each answer as lines, and the observed shares as points."""
    drawn, scores = rows[rows >= 0], bands.observed.shape[1]
    codes, theta = np.full((len(drawn), scores, 1), -1), np.zeros((len(drawn), 1, points))
    for place, row in enumerate(drawn):
        own = bank.responses.categories[row]
        codes[place, : len(own), 0] = own
    chances = np.zeros((len(drawn), scores, points))
    for check in checks:
        grid = check.cohort.mean + check.cohort.sd * np.linspace(-3, 3, points)
        used = check.linked.responses.used[drawn]
        found = check.linked.responses.chances(grid)[drawn[used]]
        theta[used], chances[used, : found.shape[1]] = grid, found
    answer = Labels(codes, [str(code) for code in range(codes.max(initial=0) + 1)])
    curves: dict[str, Values] = {"Ability": theta, "Chance": chances, "Answer": answer}
    lines = _frame(rows, np.broadcast_to(codes >= 0, chances.shape), curves)
    shares: dict[str, Values] = {
        "Ability": (bands.abilities / bands.answers)[:, None],
        "Observed": bands.observed / bands.answers[:, None],
        "Answer": answer,
    }
    dots = _frame(rows, (codes >= 0) & _filled(bands)[:, None], shares)
    marks = [
        Mark("line", lines, "Ability", "Chance", series="Answer"),
        Mark("points", dots, "Ability", "Observed", series="Answer", tips=tuple(shares)),
    ]
    return Chart(_ABILITY, Axis("Share who give the answer", limits=(0, 1)), marks)


def first_of_each(members: Ints, keys: Sequence[Array], most: int) -> Ints:
    """Each member's first rows by these keys, of which the last comes first. −1 is no member."""
    order = np.lexsort((*keys, members))
    rank = np.arange(len(order)) - np.searchsorted(members[order], members[order])
    return order[(members[order] >= 0) & (rank < most)]


class Options(NamedTuple):
    """The rows of a table of distractors that are shown, member by member."""

    rows: Ints
    members: Ints
    starts: Ints


def shown_options(found: Classical, in_bank: Ints, rows: Ints) -> Options:
    """Keys, and the most chosen. `in_bank` has the bank's number of each of `found`'s items."""
    table, numbers = found.distractors, found.rest_score.numbers
    assert table is not None
    member_of = np.full(max(in_bank.max(), rows.max()) + 1, -1)
    member_of[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    members = member_of[in_bank[np.array([numbers[name] for name in table.item], int)]]
    shown = np.sort(first_of_each(members, [-table.share, ~table.keyed], MOST_OPTIONS))
    shown = shown[np.argsort(members[shown], kind="stable")]
    return Options(shown, members[shown], _starts(members[shown], len(rows)))


def _moments(items: Ints, values: Floats, mass: Floats, size: int) -> tuple[Floats, Floats]:
    """By item, the mean and the variance."""
    weight, first, second = (np.bincount(items, mass * values**power, size) for power in range(3))
    return first / weight, np.maximum(second / weight - (first / weight) ** 2, 0)


@np.errstate(divide="ignore", invalid="ignore")
def option_shares(data: Data, found: Classical, options: Options, theta: Floats | None) -> Chart:
    """Each option's share in bands of the rest score. Where that tells nothing, as in an adaptive
    test, the bands are of `theta`."""
    cells, choices, table = data.cells("responses"), data.choices, found.distractors
    assert choices is not None and table is not None
    places, size = found.rest_score.places(cells), len(found.rest_score.numbers)
    by_rest = found.telling or theta is None
    standing = found.rest_score.of(cells, places) if by_rest else cells.by_row(np.asarray(theta))
    seen = cells.observed() & np.isfinite(standing)
    masses = (cells.by_row(data.mass(power)) for power in (1, 0))
    items, standing, mass, count = _at(seen, places[cells.items], standing, *masses)
    mean, variance = _moments(items, standing, mass, size)
    edges = ndtri(np.arange(1, _OPTION_BANDS) / _OPTION_BANDS)
    band = np.searchsorted(edges, (standing - mean[items]) / (np.sqrt(variance) + 1e-9)[items])

    def by_band(slots: Ints, amounts: Floats, slots_in_all: int) -> Array:
        sums = np.bincount(slots * _OPTION_BANDS + band, amounts, slots_in_all * _OPTION_BANDS)
        return sums.reshape(-1, _OPTION_BANDS)

    labels, keyed = table.option[options.rows].tolist(), table.keyed[options.rows]
    owners = np.array([found.rest_score.numbers[name] for name in table.item[options.rows]], int)
    numbers = {label: number for number, label in enumerate(choices.labels)}
    # The last column is for keys that nobody chose, and the last slot for options not shown.
    slots = np.full((size, len(numbers) + 1), len(labels))
    slots[owners, [numbers.get(label, -1) for label in labels]] = np.arange(len(labels))
    chosen = by_band(slots[items, choices.cells.values[seen]], mass, len(labels) + 1)[:-1]
    answers = by_band(items, count, size)[owners]
    option, place = (answers >= _FEWEST_IN_BAND).nonzero()
    plain = {label: number for number, label in enumerate(sorted(set(labels)))}
    codes = np.array([plain[label] for label in labels], int) + keyed * len(plain)
    columns: dict[str, Values] = {
        "Option": Labels(codes[option], [*plain, *(f"{label} (key)" for label in plain)]),
        "Band": place + 1,
        "Share": (chosen / by_band(items, mass, size)[owners])[option, place],
        "Answers": answers[option, place].round(),
        "Size": np.where(keyed, 2.5, 0.6)[option],
    }
    frame = Frame(columns, _starts(options.members[option], len(options.starts) - 1))
    looks: list[Look] = ["faint" if label == OMITTED else plain[label] for label in plain] * 2
    tips = "Option", "Share", "Answers"
    marks = [
        Mark("line", frame, "Band", "Share", series="Option", looks=looks),
        Mark(
            "points", frame, "Band", "Share", series="Option", looks=looks, size="Size", tips=tips
        ),
    ]
    x = Axis("Band of ability, from lowest to highest", whole=True, limits=(0.7, 5.3))
    return Chart(x, Axis("Share who chose it", limits=(0, 1)), marks)


class Speeds(NamedTuple):
    tau: Floats
    se: Floats


@np.errstate(divide="ignore", invalid="ignore")
def time_shares(
    data: Data, bank: ItemBank, speeds: Speeds, limits: Floats, rows: Ints, bins: int
) -> Chart:
    """The spread of the times, beside the model's for persons as fast as the item's takers.

    `limits` is by the bank's item. The first and last bin take all times beyond them.
    """
    cells, drawn = data.cells("times"), rows[rows >= 0]
    place = np.full(len(bank), -1)
    place[drawn] = np.arange(len(drawn))
    items = place[bank.match(cells, "times")][cells.items]
    seen = cells.observed() & (items >= 0) & cells.by_row(np.isfinite(speeds.tau + speeds.se))
    by_person = map(cells.by_row, (data.mass(), *speeds))
    items, seconds, mass, tau, se = _at(seen, items, cells.values, *by_person)
    logs, size = np.log(seconds, dtype=float), len(drawn)
    weight = np.bincount(items, mass, size)
    speed, variance = _moments(items, tau, mass, size)
    variance = np.maximum(variance - np.bincount(items, mass * se**2, size) / weight, 0)
    centre, sd = bank.beta[drawn] - speed, np.sqrt(bank.alpha[drawn] ** -2.0 + variance)
    own_centre, own_variance = _moments(items, logs, mass, size)
    reach = _TIME_REACH * np.fmax(np.fmax(sd, np.sqrt(own_variance)), 0.05)
    limit, rapid = limits[drawn], thresholds(bank)[drawn]
    log_rapid = np.log(np.where(rapid > 0, rapid, np.nan))
    low = np.fmin(np.fmin(centre, own_centre) - reach, log_rapid - 1)
    high = np.fmax(centre, own_centre) + reach
    near = np.log(limit) < high + 1
    high = np.where(near, np.log(limit), high)
    step = (np.maximum(high - low, 0.1) / (bins - 1))[:, None]
    edges = high[:, None] + step * (np.arange(bins + 1) - bins + 0.5)
    if (seconds == seconds.round()).all():  # A bin counts for the whole seconds that it holds.
        edges = np.log(np.floor(np.exp(edges)) + 0.5)
    found = np.clip((logs - high[items]) / step[items, 0] + bins - 0.5, 0, bins - 1).astype(int)
    observed = np.bincount(items * bins + found, mass, size * bins).reshape(-1, bins)
    under = ndtr((edges - centre[:, None]) / sd[:, None])
    under[:, 0], under[:, -1] = 0, 1
    widths = np.diff(edges) / step
    middles = np.exp((edges[:, 1:] + edges[:, :-1]) / 2)
    columns = {
        "Seconds": np.fmin(middles, limit[:, None]),
        "Observed": observed / weight[:, None] / widths,
        "Expected": np.diff(under) / widths,
        "Zero": np.zeros(1),
    }
    frame = _frame(rows, widths > 0, columns)
    marks = [
        Mark("area", frame, "Seconds", "Observed", "Zero", label="Observed"),
        Mark("line", frame, "Seconds", "Expected", label="Expected", look=1),
        Mark(
            "x_rules",
            _frame(rows, rapid > 0, {"Seconds": rapid}),
            "Seconds",
            label="Rapid",
            look="faint",
        ),
        Mark(
            "x_rules",
            _frame(rows, near, {"Seconds": limit}),
            "Seconds",
            label="Limit",
            look="alert",
        ),
    ]
    return Chart(Axis("Seconds", log=True), Axis("Share of the times", limits=(0, None)), marks)
