"""How well each item fits a bank in new data, and whether its parameters have drifted."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastrt.arrays import Floats
from fastrt.bank import PAIRS, ItemBank
from fastrt.blocks import Blocks
from fastrt.calibration import fit_models
from fastrt.data import Data
from fastrt.errors import counted, listing
from fastrt.inputs import check_bank, scorable
from fastrt.irt.likelihood import Likelihood, to_patterns
from fastrt.results import Table
from fastrt.sources import kept_blocks
from fastrt.threads import serial_blas
from fastrt.timing.speed import block_speed

# Large samples make anything significant, so a flag also needs this much in practical terms.
_SIGNIFICANT = 3.3
_LEAST = {"beta": 0.1, "alpha": 0.2, "difficulty": 0.3, "slope": 0.3, "rmsd": 0.05}
_STRAY, _STRAY_CHANCE, _MOST_STRAYS = 3.0, 0.0027, 0.03


def _table(title: str, bank: ItemBank, columns: dict[str, Any], flag: str) -> Table:
    flagged = np.array(bank.names)[
        np.any([columns[n] for n in columns if n.endswith(flag)], axis=0)
    ]
    names = f": {listing(flagged)}" if len(flagged) else ""
    note = f"{title} of {counted(len(bank), 'item')}; {len(flagged)} flagged{names}."
    return Table({"item": bank.names, **columns}, [note])


def _residual_sums(block: Data, bank: ItemBank) -> tuple[Floats]:
    """By item: the sums of 1, z, z² and |z| > 3, where z is the standardised ML residual."""
    sums, matched = np.zeros((4, len(bank))), bank.match(block.cells("times"), "times")
    alpha = bank.parameters(block.cells("times"), "times")[0]
    for rows in block.cells("times").chunks():
        chunk = block.take(rows)
        cells, speed = chunk.cells("times"), block_speed(chunk, bank, "ml", details=True)
        leverage = alpha[cells.items] ** 2 * cells.by_row(
            np.where(speed.n_items > 1, speed.se**2, np.nan)
        )
        z = cells.holding(speed.details[0]).values / np.sqrt(1 - leverage)
        seen, z = ~np.isnan(z) * cells.by_row(chunk.mass(0)), np.nan_to_num(z)
        for row, term in enumerate((1, z, z * z, np.abs(z) > _STRAY)):
            sums[row, matched] += cells.item_sums(seen * term)
    return (sums,)


def _time_fit(blocks: Blocks[Data], bank: ItemBank) -> dict[str, Any]:
    count, total, squares, strays = blocks.total(_residual_sums, bank)[0]
    mean, share = total / count, strays / count
    sd = np.sqrt(np.maximum(squares / count - mean**2, 0))
    flag = (
        np.abs(mean) > np.maximum(_LEAST["beta"] * bank.alpha, _SIGNIFICANT / np.sqrt(count))
    ) | (np.abs(np.log(sd)) > np.maximum(_LEAST["alpha"], _SIGNIFICANT / np.sqrt(2 * count)))
    flag |= (share > _MOST_STRAYS) & (strays > 3 + 3 * _STRAY_CHANCE * count)
    return {
        "n_times": count.astype(int),
        "residual_mean": mean,
        "residual_sd": sd,
        "stray_share": share,
        "time_misfit": flag,
    }


def _in_bank_order(block: Data, bank: ItemBank) -> Any:
    cells, used = block.cells("responses"), ~np.isnan(bank.slope)
    places = np.arange(len(bank), dtype=np.int32)[bank.match(cells, "responses")]
    own = replace(cells, names=bank.names, items=places[cells.items])
    return to_patterns(replace(block, responses=own, weights=None), used.cumsum() * used - 1)


def _response_curves(blocks: Blocks[Data], bank: ItemBank) -> tuple[Floats, Floats, Floats]:
    """Abilities, and by item and ability the expected answers and right answers."""
    used = ~np.isnan(bank.slope)
    likelihood = Likelihood(blocks.map(_in_bank_order, bank).keep(), False)
    nodes, found = likelihood.curves(np.concatenate([bank.intercept[used], bank.slope[used]]))
    curves = np.zeros((2, len(bank), len(nodes)))
    curves[:, used] = found
    return nodes, curves[0], curves[1]


def _response_fit(blocks: Blocks[Data], bank: ItemBank) -> dict[str, Any]:
    nodes, answers, right = _response_curves(blocks, bank)
    count, chance = answers.sum(axis=1), bank.chances(nodes)
    gaps = right - answers * chance
    rmsd = np.sqrt((gaps**2 / np.maximum(answers, 1e-300)).sum(axis=1) / count)
    return {
        "n_responses": count.round().astype(int),
        "share_right": right.sum(axis=1) / count,
        "rmsd": rmsd,
        # Chance alone gives an RMSD of up to about 1.5 / √n.
        "response_misfit": rmsd > np.maximum(_LEAST["rmsd"], 1.5 / np.sqrt(count)),
    }


@serial_blas
def item_fit(data: Any, bank: ItemBank, **options: Any) -> Table:
    """Each item's time residuals, and the distance (RMSD) of its responses from its curve.

    `data` and `options` are as in `calibrate`.
    """
    check_bank(bank)
    blocks, columns = kept_blocks(data, options, bank), dict[str, Any]()
    kinds = next(iter(blocks.map(scorable, bank)))
    with np.errstate(divide="ignore", invalid="ignore"):
        if "times" in kinds:
            columns |= _time_fit(blocks, bank)
        if "responses" in kinds:
            columns |= _response_fit(blocks, bank)
    return _table("Fit", bank, columns, "misfit")


def _compare(name: str, change: Floats, variance: Floats) -> dict[str, Any]:
    z = change / np.sqrt(variance)
    flag = (np.abs(z) > _SIGNIFICANT) & (np.abs(change) > _LEAST[name])
    return {f"{name}_change": change, f"{name}_z": z, f"{name}_drift": flag}


def _middle(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else np.nan


def _drift_columns(old: dict[str, Floats], new: dict[str, Floats]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    if "beta" in new:
        change = new["beta"] - old["beta"]
        variance = new["beta_se"] ** 2 + old["beta_se"] ** 2
        columns |= _compare("beta", change - _middle(change), variance)
        variance = (old["alpha_se"] / old["alpha"]) ** 2 + (new["alpha_se"] / new["alpha"]) ** 2
        columns |= _compare("alpha", np.log(new["alpha"] / old["alpha"]), variance)
    if "slope" in new:
        stretch = _middle(new["slope"] / old["slope"])
        slope, slope_se = new["slope"] / stretch, new["slope_se"] / stretch
        shift = _middle((new["intercept"] - old["intercept"]) / old["slope"])
        # The change in the logit at the new group's mean, in units of ability.
        change = (old["intercept"] + old["slope"] * shift - new["intercept"]) / np.abs(old["slope"])
        variance = (
            new["intercept_se"] ** 2 + old["intercept_se"] ** 2 + (shift * old["slope_se"]) ** 2
        )
        columns |= _compare("difficulty", change, variance / old["slope"] ** 2)
        columns |= _compare("slope", slope - old["slope"], slope_se**2 + old["slope_se"] ** 2)
    return columns


def item_drift(data: Any, bank: ItemBank, **options: Any) -> Table:
    """Calibrate afresh, link to the bank by medians, and compare each item's parameters.

    A group that is faster or abler as a whole is no drift. α is compared by its logarithm.
    """
    check_bank(bank)
    blocks = kept_blocks(data, options, bank)
    kinds = next(iter(blocks.map(scorable, bank)))
    fresh = fit_models(blocks.map(_named_as, bank), kinds, bank.time_method, "auto")
    rows, old, new = fresh.numbers(bank.names), {}, {}
    for name in (name + end for kind in kinds for name in PAIRS[kind] for end in ("", "_se")):
        new[name] = np.where(rows < 0, np.nan, getattr(fresh, name)[rows])
        old[name] = np.zeros(len(bank)) if getattr(bank, name) is None else getattr(bank, name)
    with np.errstate(divide="ignore", invalid="ignore"):
        return _table("Drift", bank, _drift_columns(old, new), "drift")


def _named_as(block: Data, bank: ItemBank) -> Data:
    renamed: Any = {
        kind: replace(cells, names=np.array(bank.names)[bank.match(cells, kind)].tolist())
        for kind in scorable(block, bank)
        for cells in [block.cells(kind)]
    }
    return replace(block, **renamed)
