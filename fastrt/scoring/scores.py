"""`score`, and the bank and blocks that it works on."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import pyarrow as pa

from fastrt.calibration import calibrate
from fastrt.choices import FITTED_TRAITS
from fastrt.data.core import Data
from fastrt.data.results import Table, arrow_columns, immutable
from fastrt.errors import InputError, check_choice
from fastrt.estimation.background import substitute_reference
from fastrt.io.inputs import as_paths, check_bank, kept_blocks
from fastrt.io.marking import with_marking
from fastrt.io.sitting import Overrides, sitting_blocks, under_rules
from fastrt.irt.priors import covariates_of
from fastrt.model.bank import ItemBank
from fastrt.model.rapid import with_thresholds
from fastrt.runtime.blocks import Blocks
from fastrt.scoring.run import Run, Settings

_CALIBRATING = (
    *("model", "guessing", "trait", "dimensions", "reference", "joint"),
    *("time_method", "response_method", "rapid_threshold"),
)


@immutable
class Scores(Table):
    """With cuts, `accuracy` is the share of persons expected to be in their true level, and
    `cut_accuracy` the share on the right side of each cut."""

    accuracy: float | None
    cut_accuracy: dict[str, float]


class Prepared(NamedTuple):
    blocks: Blocks[Data]
    bank: ItemBank
    notes: list[str]


def _check_model(bank: ItemBank, model: Any, guessing: float | None) -> None:
    """A bank has its models. Naming them again is harmless, and naming others is a mistake."""
    if (model is None and guessing is None) or "responses" not in bank.kinds:
        return
    from fastrt.irt.coding import models_of

    stored = bank.responses
    for item, family in enumerate(stored.models if model is None else models_of(model, bank.names)):
        own = stored.models[item]
        other_guessing = (
            own == "3pl" and guessing is not None and abs(bank.guessing[item] - guessing) > 1e-9
        )
        if stored.used[item] and (own != family or other_guessing):
            raise InputError(
                f"--model and --guessing are for calibration, and the bank has another {own} "
                f"calibration of item {bank.names[item]!r}. Leave out either them or the bank."
            )


def _check_dimensions(bank: ItemBank, dimensions: Any) -> None:
    if dimensions is None:
        return
    from fastrt.irt.dimensions.trait import traits_of

    stored = bank.population.traits
    items = [item for own in stored.values() for item in own]
    if not stored or traits_of(dimensions, items) != stored:
        raise InputError(
            "--dimensions is for calibration, and the bank has other traits. Leave out either it "
            "or the bank."
        )


def _check_trait(bank: ItemBank, trait: str) -> None:
    check_choice("trait", trait, FITTED_TRAITS)
    if trait == "flexible" and bank.population.shape is None:
        raise InputError(
            "--trait is for calibration, and the bank has a normal trait. Leave out either that "
            "or the bank."
        )


def with_covariates(source: Any, options: dict[str, Any], bank: ItemBank) -> dict[str, Any]:
    """A file's covariates need no naming, since the bank knows their names."""
    names = covariates_of(bank.population)
    unnamed = names and as_paths(source) and not options.get("covariates")
    return options | {"covariates": names} if unnamed else options


def own_calibration(blocks: Blocks[Data], **keywords: Any) -> ItemBank:
    """Of persons who are only to be scored. No bank is kept, so any group may set the scale."""
    open_scale = keywords.get("reference") is None and keywords.get("anchors") is None
    if not open_scale or (largest := substitute_reference(blocks)) is None:
        return calibrate(blocks, **keywords)
    keywords["reference"] = largest
    bank = calibrate(blocks, **keywords)
    note = f"The first group is too small to set the scale, so the largest does: {largest!r}."
    return bank.replace(notes=[*bank.notes, note])


def prepare(
    data: Any,
    bank: ItemBank | None,
    options: dict[str, Any],
    rules: Overrides,
    calibrating: dict[str, Any],
) -> Prepared:
    """Without a bank, the data are calibrated, under the `calibrating` keywords of `calibrate`."""
    model = calibrating.get("model")
    if bank is None:
        data, options, _ = with_marking(data, options, None)
        blocks = kept_blocks(data, options, scores=model is not None)
        bank = own_calibration(blocks, **calibrating, **rules._asdict())
        return Prepared(blocks, bank, bank.notes)
    check_bank(bank)
    if calibrating.get("reference") is not None or calibrating.get("joint"):
        raise InputError(
            "--reference and --joint are for calibration, and a bank keeps its own scale and "
            "model. Leave out either them or the bank."
        )
    _check_model(bank, model, calibrating.get("guessing"))
    _check_dimensions(bank, calibrating.get("dimensions"))
    _check_trait(bank, calibrating.get("trait", "normal"))
    ruled, notes = under_rules(with_thresholds(bank, calibrating.get("rapid_threshold")), rules)
    blocks, remarks = sitting_blocks(data, options, ruled, rules.unscored)
    if "responses" in ruled.kinds and ruled.responses.assumed.any():
        from fastrt.irt.coding import settle_codes

        blocks, ruled = settle_codes(blocks, ruled)
    return Prepared(blocks, ruled, remarks + notes)


def planned(
    data: Any, bank: ItemBank | None, keywords: dict[str, Any]
) -> tuple[Prepared, Settings]:
    """What to score and how, from any of the keywords of `score`."""
    options = dict(keywords)
    rules = Overrides(*(options.pop(name, None) for name in Overrides._fields))
    calibrating = {name: options.pop(name) for name in _CALIBRATING if name in options}
    chosen = {own.name: options.pop(own.name) for own in fields(Settings) if own.name in options}
    if chosen.get("level") is None:
        chosen.pop("level", None)
    if "level" in chosen or chosen.get("compromised") is not None or chosen.get("model_nulls"):
        chosen["screen"] = True
    settings = Settings(**chosen)
    calibrating |= {"nulls": settings.screen, "seed": settings.seed, "rapid": settings.rapid}
    if settings.use_times and bank is None:
        calibrating["joint"] = True
    if settings.plausible and isinstance(bank, ItemBank):
        options = with_covariates(data, options, bank)
    return prepare(data, bank, options, rules, calibrating), settings


def _keywords(arguments: dict[str, Any]) -> dict[str, Any]:
    named = arguments.keys() - {"data", "bank", "options"}
    return {name: arguments[name] for name in named} | arguments["options"]


def score(
    data: Any,
    bank: ItemBank | None = None,
    *,
    method: str = "bisquare",
    tuning: float | None = None,
    tol: float = 1e-4,
    max_iter: int = 30,
    ability_method: str = "eap",
    ability_tuning: float | None = None,
    screen: bool = False,
    level: float | None = None,
    compromised: Sequence[Any] | None = None,
    model_nulls: bool = False,
    model: str | Mapping[Any, str] | None = None,
    guessing: float | None = None,
    dimensions: Mapping[Any, Any] | None = None,
    trait: str = "normal",
    unscored: Sequence[Any] | None = None,
    scale: Any = None,
    cuts: Mapping[Any, float | None] | None = None,
    raw: bool | None = None,
    use_times: bool = False,
    rapid: str = "keep",
    rapid_threshold: float | str | Mapping[Any, Any] | None = None,
    plausible: int | None = None,
    seed: int = 0,
    reference: str | None = None,
    joint: bool = False,
    time_method: str = "ml",
    response_method: str = "auto",
    **options: Any,
) -> Scores:
    """Speed, ability and, with `screen` or any option of screening, the screening columns.

    `method`, `tuning`, `tol` and `max_iter` go to `estimate_speed`, and the two `ability_`
    options to `estimate_ability`. Without a bank, the data are calibrated first. `data` and
    `options` are as in `calibrate`, and so are `model`, `guessing`, `trait`, `unscored`, `scale`
    and `cuts`; the last three override a bank's rules. `raw` adds or drops the raw score, which by
    default comes with a key, a rule or a model other than the 2PL. A bank's key marks the
    responses unless they are scores already; where that is in doubt, `scored` says which.
    `reference` and `joint` are for calibration.
    `use_times` is that of `estimate_ability`; without a bank it implies `joint`.
    `rapid="drop"` leaves rapid answers out of ability, and without a bank out of calibration too.
    They still count in speed, screening and the raw score, and leaving them out raises no level.
    `rapid_threshold` is that of `calibrate`, and overrides a bank's.
    `plausible` adds so many `plausible_values`.
    With `dimensions`, or a bank that has them, each trait has its own `theta_<name>`.
    """
    (blocks, bank, notes), settings = planned(data, bank, _keywords(locals()))
    run = Run(bank, settings)
    table = pa.concat_tables(list(run.tables(blocks)))
    standing = run.totals.standings.get("theta")
    return Scores(
        arrow_columns(table),
        list(dict.fromkeys(run.summary() + notes)),
        None if standing is None else standing.overall,
        {} if standing is None else standing.by_cut(bank.rules),
    )
