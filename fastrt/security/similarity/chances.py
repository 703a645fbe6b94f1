"""Each option's chance for each person.

The bank gives each score's chance, which its options share equally. A multinomial logit, cubic in
ability and shrunk towards zero, corrects that to the sitting. Each person then has a node: an
ability, and a share of answers that are blind guesses.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import softmax

from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import parts_for
from fastrt.security.similarity.answers import Answers, only
from fastrt.security.similarity.kernels.sheets import (
    Options,
    Sheets,
    count_options,
    likeliest_nodes,
    mark_runs,
)

GRID = np.linspace(-4.5, 4.5, 48)  # in the population's SDs
_GUESSING = np.array([0.005, 0.15, 0.3, 0.5])  # Anyone can slip.
_LOG_PRIOR = (np.array([0, -2, -2, -2])[:, None] - GRID**2 / 2).ravel()
_CORRECTION_SDS = np.array([1.5, 0.4, 0.12, 0.04])
_LONGEST_PATTERN = 5  # as in ABCDE ABCDE
_ITEMS_AT_ONCE = 256


class Model(NamedTuple):
    sheets: Sheets  # without runs of mindless answers
    chances: Floats  # by node, item and option
    nodes: Ints
    widths: Ints  # each item's number of options


def _of_bank(bank: ItemBank, answers: Answers) -> Floats:
    """By item, option and ability."""
    mean, sd = bank.population.prior
    scores, real = answers.options.scores, answers.options.labels >= 0
    by_score = bank.responses.chances(mean + sd * GRID)
    chances = np.nan_to_num(by_score[answers.bank_rows[:, None], scores]) + 1e-6
    sharing = ((scores[:, :, None] == scores[:, None]) & real[:, None]).sum(axis=2)
    chances *= (real / np.maximum(sharing, 1))[:, :, None]
    return chances / chances.sum(axis=1, keepdims=True)


def _corrected(start: Floats, counts: Floats, basis: Floats) -> Floats:
    """Newton's method, for all these items at once."""
    items, width, terms = *start.shape[:2], basis.shape[1]
    with np.errstate(divide="ignore"):
        offsets = np.log(start)
    precision, totals = np.tile(_CORRECTION_SDS**-2, width), counts.sum(axis=1, keepdims=True)
    squares = (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)
    values, chances = np.zeros((items, width * terms)), start
    for _ in range(30):
        gradient = ((counts - totals * chances) @ basis).reshape(items, -1) - precision * values
        spread = (totals * chances)[:, :, None] * (np.eye(width)[:, :, None] - chances[:, None])
        blocks = (spread.reshape(-1, len(basis)) @ squares).reshape(-1, width, width, terms, terms)
        hessian = blocks.swapaxes(2, 3).reshape(items, width * terms, -1) + np.diag(precision)
        step = np.linalg.solve(hessian, gradient[:, :, None])[:, :, 0]
        longest = np.abs(step).max(axis=1, keepdims=True)
        values += step / np.maximum(longest, 1)
        chances = softmax(offsets + values.reshape(items, width, terms) @ basis.T, axis=1)
        if longest.max() < 0.01:
            break
    return chances


def _fitted(start: Floats, sheets: Sheets, nodes: Ints, weights: Floats) -> Floats:
    """To the persons who do not guess."""
    counts, abilities = np.zeros(start.shape), nodes % len(GRID)
    count_options(sheets, abilities, weights * (nodes < len(GRID)), counts)
    standard = (GRID - GRID[abilities].mean()) / max(GRID[abilities].std(), 0.5)
    basis = hermevander(np.clip(standard, -3, 3), len(_CORRECTION_SDS) - 1)
    runs = (slice(at, at + _ITEMS_AT_ONCE) for at in range(0, len(start), _ITEMS_AT_ONCE))
    return np.concatenate([_corrected(start[run], counts[run], basis) for run in runs])


def _with_guessing(chances: Floats, options: Options, shares: Floats = _GUESSING) -> Floats:
    """By item, option and node."""
    mixed = [(1 - share) * chances + share * options.guessed[:, :, None] for share in shares]
    return np.concatenate(mixed, axis=2, dtype=np.float32)


def _logs(chances: Floats) -> Floats:
    return np.log(np.maximum(chances, 1e-30))


def _nodes(sheets: Sheets, logs: Floats) -> Ints:
    nodes, parts = np.zeros(len(sheets.starts) - 1, np.int64), parts_for(len(sheets.items), 1 << 16)
    likeliest_nodes(parts, sheets, logs, _LOG_PRIOR[: logs.shape[2]], nodes)
    return nodes


def _without_runs(answers: Answers, logs: Floats, nodes: Ints) -> Sheets:
    sheets, options = answers.sheets, answers.options
    engaged, longest = np.ones(len(sheets.items), bool), int(np.diff(sheets.starts).max())
    lags = _LONGEST_PATTERN if options.labels.shape[1] > 2 else 1
    parts, guessed = parts_for(len(engaged), 1 << 16), _logs(options.guessed)
    mark_runs(parts, sheets, options, guessed, logs, nodes, lags, longest, engaged)
    return only(sheets, engaged)


def _model(sheets: Sheets, chances: Floats, nodes: Ints, options: Options) -> Model:
    widths = np.count_nonzero(options.labels >= 0, axis=1)
    return Model(sheets, np.ascontiguousarray(chances.transpose(2, 0, 1)), nodes, widths)


def unfitted(answers: Answers, bank: ItemBank) -> Model:
    """From the bank alone, which no part of the sitting can bend."""
    chances = _with_guessing(_of_bank(bank, answers), answers.options, _GUESSING[:1])
    logs = _logs(chances)
    sheets = _without_runs(answers, logs, _nodes(answers.sheets, logs))
    return _model(sheets, chances, _nodes(sheets, logs), answers.options)


def fit(answers: Answers, bank: ItemBank, rough: Model, weights: Floats) -> Model:
    """Runs are sought afresh, as the `rough` model had abilities that they had lowered."""
    options, start = answers.options, _of_bank(bank, answers)
    logs = _logs(_with_guessing(_fitted(start, rough.sheets, rough.nodes, weights), options))
    sheets = _without_runs(answers, logs, _nodes(rough.sheets, logs) % len(GRID))
    nodes = _nodes(sheets, logs)
    chances = _with_guessing(_fitted(start, sheets, nodes, weights), options)
    return _model(sheets, chances, nodes, options)
