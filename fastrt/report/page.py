"""The report's text and tables."""

import hashlib
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup, escape

from fastrt import __version__
from fastrt.choices import MAX_CATEGORIES
from fastrt.data.core import Data
from fastrt.data.statuses import NOT_CONVERGED, WORDS
from fastrt.data.tally import Count
from fastrt.io.inputs import kept_blocks
from fastrt.io.ledger import Ledger
from fastrt.io.reader import as_paths
from fastrt.io.sitting import Overrides
from fastrt.irt.reporting import doubtful_keys
from fastrt.item_checks.changes import bank_error
from fastrt.model.bank import ItemBank
from fastrt.report import figures
from fastrt.report.dif import dif_section
from fastrt.report.overview import SAMPLE, Overview, overview
from fastrt.report.populations import population_tables
from fastrt.runtime.arrays import Floats
from fastrt.runtime.atomic import PathLike, check_output, replacing
from fastrt.runtime.blocks import Blocks
from fastrt.scoring import Settings
from fastrt.scoring.scores import prepare

_TESTS = {
    "time_fit": "Erratic times",
    "change": "Change of speed",
    "preknowledge": "Fast on compromised items",
    "response_fit": "Erratic answers",
    "fast": "Very fast",
    "any": "All tests together",
}
_CONCERNS = {
    "time_misfit": "times misfit",
    "response_misfit": "answers misfit",
    "beta_drift": "length drifted",
    "alpha_drift": "spread of times drifted",
    "difficulty_drift": "difficulty drifted",
    "slope_drift": "slope drifted",
    "step_drift": "a step drifted",
}
_HEADINGS = {
    "times": {
        "n_times": "Times",
        "beta": "β",
        "beta_se": "SE β",
        "alpha": "α",
        "alpha_se": "SE α",
        "residual_mean": "Residual mean",
        "residual_sd": "Residual SD",
        "stray_share": "Share stray",
        "beta_change": "Drift in β",
        "alpha_change": "Drift in log α",
    },
    "responses": {
        "n_responses": "Answers",
        "share_right": "Share right",
        "slope": "Slope",
        "slope_se": "SE slope",
        "intercept": "Intercept",
        "difficulty": "Difficulty",
        **{f"step_{step}": f"Step {step}" for step in range(1, MAX_CATEGORIES)},
        "guessing": "Guessing",
        "rmsd": "RMSD",
        "difficulty_change": "Drift in difficulty",
        "slope_change": "Drift in slope",
        "step_change": "Drift in a step",
    },
}
_ABOUT_RESPONSES = ("response_misfit", "difficulty_drift", "slope_drift", "step_drift")
# By an SD of ability, a weak slope is estimated under the first, and clearly under the second.
_WEAK_SLOPE, _FAIR_SLOPE = 0.2, 0.3
_CLEAR = 2.33  # standard errors
_CHECK_KEY = "negative slope: check the key"


class _Measure(NamedTuple):
    name: str
    scored: Count
    reliability: float | None
    left_out: dict[str, Count]  # by status


def _measure(name: str, statuses: dict[str, Count], reliability: float | None) -> _Measure:
    estimated, failed = WORDS[: NOT_CONVERGED + 1], WORDS[NOT_CONVERGED + 1 :]
    scored = sum((statuses.get(word, Count()) for word in estimated), Count())
    return _Measure(name, scored, reliability, {w: statuses[w] for w in failed if w in statuses})


def _number(value: Any) -> str:
    if isinstance(value, str):
        return escape(value)
    if value is None or not math.isfinite(value):
        return ""
    return f"{value:,}" if isinstance(value, int) else f"{value:z.3f}"


def _steepness(bank: ItemBank) -> Floats:
    """A partial-credit slope acts once for each step, so a small one goes further."""
    model = bank.responses
    return np.where(np.array(model.models) == "partial", np.sqrt(model.scores - 1), 1)


def _concerns(found: Overview, columns: dict[str, Any]) -> dict[str, list[list[str]]]:
    """By measure and item, the reasons to look at it."""
    bank, reasons = found.run.bank, {kind: dict[str, Any]() for kind in found.kinds}
    read = np.zeros(len(bank), bool)
    numbers = bank.numbers(list(found.run.ledger.items))
    read[numbers[numbers >= 0] if (numbers >= 0).any() else slice(None)] = True
    if "times" in reasons:
        reasons["times"]["times set aside"] = np.isnan(bank.alpha)
    if "responses" in reasons:
        error, rated = bank_error(bank, "slope"), bank.responses.scores > 2
        negative = doubtful_keys(bank.slope, error) & ~rated
        unit = bank.population.prior[1] * _steepness(bank)
        slope = unit * np.where(rated, np.abs(bank.slope), bank.slope)
        weak = (slope < _WEAK_SLOPE) & (slope + _CLEAR * unit * error < _FAIR_SLOPE) & ~negative
        reasons["responses"] = {
            _CHECK_KEY: negative,
            "answers set aside": np.isnan(bank.slope),
            "barely tells abilities apart": weak,
        }
    for column in (column for column in _CONCERNS if column in columns):
        reasons["responses" if column in _ABOUT_RESPONSES else "times"][_CONCERNS[column]] = (
            columns[column]
        )
    concerns: dict[str, list[list[str]]] = {
        kind: [[] for _ in range(len(bank))] for kind in reasons
    }
    for kind, own in reasons.items():
        for why, concerned in own.items():
            for item in np.flatnonzero(concerned & read):
                concerns[kind][item].append(why)
    return concerns


def _table(
    names: list[str], columns: dict[str, Any], remarks: list[list[str]] | None = None
) -> Any:
    rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    # Numbers need no escaping, which would take most of the time on a large bank.
    cells = [Markup("".join(f"<td>{_number(value)}" for value in row)) for row in rows]
    return {
        "headings": list(columns),
        "rows": list(zip(names, cells, remarks or [[]] * len(names), strict=True)),
        "remarks": remarks is not None,
    }


def _item_columns(bank: ItemBank, kind: str, columns: dict[str, Any]) -> dict[str, Any]:
    headings = _HEADINGS[kind]
    if kind == "responses" and bank.responses.scores.max() > 2:
        headings = headings | {"share_right": "Share of top score"}
        del headings["intercept"]  # It is the first step.
    if kind == "responses" and "model" in columns:
        headings = {"model": "Model", **headings}
    return {heading: columns[name] for name, heading in headings.items() if name in columns}


def _corrections_table(banks: dict[str, ItemBank]) -> Any:
    first = next(iter(banks.values()))
    steps = [f"step_{step + 1}" for step in range(first.steps.shape[1])]
    parameters = ["slope", *(steps if len(steps) > 1 else ["intercept"]), "guessing"]
    found = {method: bank.columns() for method, bank in banks.items()}
    columns = {
        f"{method} {parameter.replace('_', ' ')}": own[parameter]
        for parameter in parameters[set(first.responses.models) == {"rasch"} :]
        for method, own in found.items()
        if parameter in own
    }
    return _table(first.names, columns)


def _by_reason(found: Overview, concerns: dict[str, list[list[str]]]) -> dict[str, list[str]]:
    items: dict[str, list[str]] = {}
    for own in concerns.values():
        for name, reasons in zip(found.run.bank.names, own, strict=True):
            for reason in reasons:
                items.setdefault(reason, []).append(name)
    return dict(sorted(items.items(), key=lambda entry: entry[0] != _CHECK_KEY))


def _shown(option: Any) -> str:
    """Files by name alone: a report travels, and should not carry its author's folders."""
    if isinstance(option, list | tuple):
        return ", ".join(map(_shown, option))
    return option.name if isinstance(option, Path) else str(option)


def write_page(
    blocks: Blocks[Data],
    bank: ItemBank,
    own_bank: bool,
    settings: Settings,
    options: dict[str, Any],
    path: PathLike,
    on_rows: Callable[[int], None] | None = None,
) -> list[str]:
    """Write the report, and return the summary of scoring."""
    found = overview(blocks, bank, own_bank, settings, on_rows)
    columns = bank.columns() | found.fit.columns() | (found.drift.columns() if found.drift else {})
    concerns, run = _concerns(found, columns), found.run
    tables: dict[str, Any] = {
        kind: _table(bank.names, _item_columns(bank, kind, columns), concerns[kind])
        for kind in found.kinds
    }
    dif = dif_section(blocks, found.sample, bank, options.get("reference"))
    tables |= {name: _table(bank.names, own) for name, own in dif.tables.items()}
    if found.corrections:
        tables["corrections"] = _corrections_table(found.corrections)
    doubtful = [
        name for name, why in zip(bank.names, concerns.get("responses", []), strict=False) if why
    ]
    measures = [
        _measure(name, statuses, found.reliability.get(score))
        for name, score, statuses in (
            ("Speed", "tau", run.totals.speeds),
            ("Ability", "theta", run.totals.abilities),
        )
        if statuses
    ]
    notes = bank.notes + found.fit.notes + (found.drift.notes if found.drift else []) + found.notes
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fastrt.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count": lambda n: f"{n:,.0f}", "number": _number}
    page = environment.get_template("page.html").render(
        found=found,
        run=run,
        bank=bank,
        own_bank=own_bank,
        tests=_TESTS,
        measures=measures,
        notes=list(dict.fromkeys(notes)),
        concerns=_by_reason(found, concerns) | dif.concerns,
        dif=dif,
        tables=tables,
        populations=population_tables(bank, found.kinds),
        sampled=run.ledger.persons > SAMPLE,
        speed_pictures=figures.speed_pictures(found),
        response_pictures=figures.response_pictures(found, doubtful),
        person_pictures=[figures.person_pictures(found, row) for row in range(len(found.unusual))],
        options={name.replace("_", " "): _shown(value) for name, value in options.items()},
        version=__version__,
        fingerprint=hashlib.sha256(bank.to_json().encode()).hexdigest(),
    )
    with replacing(path) as file:
        file.write(page.encode())
    return run.summary() + (bank.notes if own_bank else [])


def write_report(
    data: Any,
    path: PathLike,
    bank: ItemBank | None = None,
    *,
    method: str = "bisquare",
    level: float = 0.01,
    compromised: Any = None,
    model_nulls: bool = False,
    model: str | Mapping[Any, str] | None = None,
    guessing: float | None = None,
    unscored: Any = None,
    scale: Any = None,
    cuts: Any = None,
    reference: str | None = None,
    joint: bool = False,
    **options: Any,
) -> None:
    """Write the report of `fastrt report`. The arguments are those of `score`."""
    check_output(path, as_paths(data))
    rules = Overrides(unscored, scale, cuts)
    calibrating = {"model": model, "guessing": guessing, "reference": reference, "joint": joint}
    used = {
        "files": as_paths(data),
        "method": method,
        "level": level,
        "compromised": compromised,
        "model_nulls": model_nulls,
        **calibrating,
        **rules._asdict(),
        **options,
    }
    own_bank = bank is None
    if not own_bank:  # The reference then serves DIF alone.
        calibrating["reference"] = None
    blocks, bank, _ = prepare(data, bank, options, rules, calibrating)
    if not own_bank:
        blocks = kept_blocks(blocks, {}, bank, Ledger())
    settings = Settings(
        method, screen=True, level=level, compromised=compromised, model_nulls=model_nulls
    )
    write_page(blocks, bank, own_bank, settings, {name: v for name, v in used.items() if v}, path)
