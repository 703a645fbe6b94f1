"""Options that several commands share."""

import glob
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fastrt import choices
from fastrt.data.seconds import AUTO, NONE, checked_seconds
from fastrt.errors import InputError
from fastrt.io.options import NEGATIVE_TIMES, text_encoding

Decorator = Callable[[Any], Any]
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)


def _together(*decorators: Decorator) -> Decorator:
    def apply(func: Any) -> Any:
        for decorator in reversed(decorators):
            func = decorator(func)
        return func

    return apply


def choice(name: str, values: tuple[str, ...], text: str, *aliases: str) -> Decorator:
    kind = click.Choice(values)
    return click.option(name, *aliases, type=kind, default=values[0], show_default=True, help=text)


def _files(context: Any, option: Any, given: tuple[str, ...]) -> tuple[Any, ...]:
    """Wildcards are expanded here, since Windows' shells leave that to the program."""
    names = []
    for name in given:
        matches = [] if Path(name).exists() else sorted(glob.glob(name))  # noqa: PTH207
        names += matches or [name]
    existing = click.Path(exists=True, path_type=Path)
    return tuple(existing.convert(name, option, context) for name in names)


def _listed(path: Path, encoding: Any) -> list[str]:
    from fastrt.io.lists import read_list

    try:
        return read_list(path, text_encoding(encoding) if isinstance(encoding, str) else None)
    except (OSError, UnicodeError, InputError) as error:
        raise click.BadParameter(str(error)) from None


def _names(context: Any, _option: Any, given: tuple[str, ...]) -> list[str] | None:
    """Names separated by commas; @FILE stands for that file's lines."""
    names, encoding = [], context.params.get("encoding")
    for part in given:
        names += _listed(Path(part[1:]), encoding) if part[:1] == "@" else part.split(",")
    return [name.strip() for name in names if name.strip()] or None


def _column(context: Any, option: Any, given: tuple[str, ...]) -> list[str] | None:
    """Items or IDs, whose file may have a heading."""
    if not given:
        return None
    from fastrt.io.lists import without_heading

    names = []
    for part in given:
        own = _names(context, option, (part,)) or []
        names += without_heading(own, option.name == "include") if part[:1] == "@" else own
    return names or None


def _items(context: Any, option: Any, given: tuple[str, ...]) -> list[str] | None:
    """An empty list must not come to mean every item."""
    names = _column(context, option, given)
    if names is None and any(part[:1] == "@" for part in given):
        raise click.BadParameter(f"{given[0]} lists no items")
    return names


def _pairs(_context: Any, _option: Any, given: tuple[str, ...]) -> Any:
    if given == ("order",):
        return "order"
    if not all("=" in pair for pair in given):
        raise click.BadParameter("give 'order', or TIME_ITEM=RESPONSE_ITEM for each pair")
    return dict(pair.split("=", 1) for pair in given) or None


def _models(context: Any, _option: Any, given: tuple[str, ...]) -> str | dict[str, str] | None:
    """One family, or ITEMS=FAMILY for each set of items; @FILE has one of those on each line."""
    entries, models = [], dict[str, str]()
    for part in given:
        entries += (
            _listed(Path(part[1:]), context.params.get("encoding")) if part[:1] == "@" else [part]
        )
    entries = [entry for entry in entries if entry.strip()]
    for entry in entries:
        items, _, family = entry.rpartition("=")
        if (family := family.strip().lower()) not in choices.MODELS:
            raise click.BadParameter(f"{entry!r} names none of {', '.join(choices.MODELS)}")
        if not items and len(entries) == 1:
            return family
        if not items:
            raise click.BadParameter("give one family for all items, or ITEMS=FAMILY for each set")
        for name in filter(None, map(str.strip, items.split(","))):
            if models.setdefault(name, family) != family:
                raise click.BadParameter(f"gives {name!r} both {models[name]} and {family}")
    return models or None


def _dimensions(context: Any, option: Any, given: tuple[str, ...]) -> dict[str, Any] | None:
    """NAME=ITEMS for each trait. A name that comes again gets more items."""
    traits = dict[str, list[str]]()
    for entry in given:
        name, _, items = entry.partition("=")
        if not (listed := _names(context, option, (items,))):
            raise click.BadParameter(f"cannot take {entry!r}; write NAME=ITEMS, as verbal=1-20")
        traits.setdefault(name.strip(), []).extend(listed)
    return traits or None


def _unscored(context: Any, option: Any, given: tuple[str, ...]) -> list[str] | None:
    """An empty list makes every item count."""
    return (_column(context, option, given) or []) if given else None


def _number(text: str, form: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a number; write {form}") from None


def _scale(_context: Any, _option: Any, given: str | None) -> list[float] | None:
    form = "SLOPE,INTERCEPT, as 100,500"
    if given is not None and given.count(",") != 1:
        raise click.BadParameter(f"write {form}")
    return None if given is None else [_number(part, form) for part in given.split(",")]


def _cuts(context: Any, option: Any, given: tuple[str, ...]) -> dict[str, float | None] | None:
    cuts, form = dict[str, float | None](), "NAME=SCORE for each level, as pass=500,merit=600"
    for entry in _names(context, option, given) or ():
        name, score = entry.rsplit("=", 1) if "=" in entry else (entry, None)
        if name.strip() in cuts or (score is None and (cuts or name[0] in "-.0123456789")):
            raise click.BadParameter(f"cannot take {entry!r}; write {form}, each once")
        cuts[name.strip()] = None if score is None else _number(score, form)
    return cuts if given else None


def _seconds(context: Any, option: Any, given: tuple[str, ...]) -> Any:
    """Seconds for all items, or ITEMS=SECONDS for each set; @FILE has one of those on each line."""

    def value(text: str) -> float | str:
        word = text.strip().lower()
        return word if word in (AUTO, NONE) else _number(text, "SECONDS or ITEMS=SECONDS, as 60")

    entries, seconds, waiting = _names(context, option, given) or [], dict[str, Any](), []
    if len(entries) == 1 and "=" not in entries[0]:
        chosen: Any = value(entries[0])
    else:
        for entry in entries:  # Commas have split a,b=60 into a and b=60.
            if "=" not in entry:
                waiting.append(entry)
                continue
            last, _, text = entry.rpartition("=")
            for name in (*waiting, *map(str.strip, last.split(","))):
                if seconds.setdefault(name, value(text)) != value(text):
                    raise click.BadParameter(f"gives {name!r} two values")
            waiting = []
        alone = [part for part in given if "=" not in part and part[:1] != "@"]
        if waiting or alone:
            raise click.BadParameter(
                "give one number for all items, with a decimal point, or ITEMS=SECONDS for each "
                "set, with '*=SECONDS' for the rest"
            )
        chosen = seconds or None
    try:
        return None if chosen is None else checked_seconds(option.name, chosen)
    except InputError as error:
        raise click.BadParameter(str(error)) from None


def _several(name: str, metavar: str, text: str, callback: Any = None) -> Decorator:
    return click.option(name, metavar=metavar, multiple=True, help=text, callback=callback)


def seconds(name: str, text: str) -> Decorator:
    return _several(name, "[ITEMS=]SECONDS", text, _seconds)


text_format = _together(
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if in doubt."),
    click.option(
        "--encoding", metavar="NAME", is_eager=True, help="For text that is not Unicode, as cp1252."
    ),
)

reading = _together(
    click.argument("files", metavar="FILE...", nargs=-1, required=True, callback=_files),
    click.option("--person", metavar="COLUMN", help="The persons' IDs."),
    click.option("--item", metavar="COLUMN", help="The items' names. This means long form."),
    _several("--times", "PATTERN", "Time columns, with * for the item's name, as in 'RT_*'."),
    _several("--responses", "PATTERN", "Response columns: scores, or options with --key."),
    click.option("--position", metavar="PATTERN", help="The order in which items were seen."),
    click.option("--weight", metavar="COLUMN", help="Sampling weights."),
    click.option("--counts", metavar="COLUMN", help="Row frequencies."),
    _several("--items", "NAMES", "Keep these items: a,b,c or 1-170 or 'Q*' or @FILE.", _items),
    _several("--exclude", "NAMES", "Leave out these items, named as for --items.", _column),
    choice("--unit", choices.UNITS, "The times' unit; log means log seconds."),
    click.option("--cumulative", is_flag=True, help="Times are clock readings since the start."),
    seconds(
        "--time-limit",
        "Times from here up are censored; by item as 1-30=60, repeatable; or none.  "
        "[default: auto]",
    ),
    choice("--negative-times", NEGATIVE_TIMES, "What negative times are."),
    _several("--missing-times", "CODE", "A code for a missing time. Repeatable."),
    _several("--missing-responses", "CODE", "A code for a missing response. Repeatable."),
    click.option("--key", type=FILE, help="The right answers. Responses are then chosen options."),
    click.option(
        "--omits",
        type=click.Choice(choices.OMITS),
        help="What items are that were shown and not answered.  [default: missing]",
    ),
    _several("--omit-codes", "CODES", "What marks such items, if in doubt: 9, or blank.", _names),
    click.option("--omit-score", type=int, metavar="N", help="What they score, if in doubt."),
    _several("--keep", "COLUMNS", "Columns to copy to the scores.", _names),
    click.option("--group", metavar="COLUMN", help="The persons' groups; booklet needs no column."),
    _several("--covariates", "COLUMNS", "Columns that describe persons.", _names),
    choice("--repeats", choices.REPEATS, "What repeated visits to an item do."),
    _several("--pair", "PAIR", "Pair time with response items: 'order', or TIME=RESPONSE.", _pairs),
    text_format,
    click.option("--sheet", metavar="NAME", help="A workbook's sheet."),
    _several("--as-is", "CHECK", "Take the data as they are, despite this check.", _names),
    click.option("--threads", type=click.IntRange(1), metavar="N", help="Use at most N cores."),
    click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster."),
)

rules = _together(
    _several(
        "--unscored", "NAMES", "Pretest items, which do not count; as for --items.", _unscored
    ),
    click.option(
        "--scale", metavar="SLOPE,INTERCEPT", callback=_scale, help="Of scaled scores, as 100,500."
    ),
    _several("--cuts", "NAME=SCORE", "Rising levels, as pass=500,merit=600, or @FILE.", _cuts),
)

calibrating = _together(
    _several(
        "--model",
        "[ITEMS=]FAMILY",
        f"{', '.join(choices.MODELS)}; by item as 1-30=3pl, repeatable, or @FILE.  [default: 2pl]",
        _models,
    ),
    click.option(
        "--guessing",
        type=click.FloatRange(0, 1, max_open=True),
        metavar="P",
        help="Fix the 3PL's guessing at P.",
    ),
    _several(
        "--dimensions",
        "NAME=ITEMS",
        "One of two or three traits, and its --items. Repeatable.",
        _dimensions,
    ),
    choice("--trait", choices.FITTED_TRAITS, "Flexible allows skewed or heavy-tailed ability."),
    choice("--time-method", choices.TIME_METHODS, "How to calibrate times."),
    choice("--response-method", choices.RESPONSE_METHODS, "How to calibrate responses."),
    click.option(
        "--reference", metavar="GROUP", help="The group that sets the scale.  [default: the first]"
    ),
    click.option("--joint", is_flag=True, help="Fit responses and times as one model."),
    choice("--rapid", choices.RAPID, "Drop leaves rapid guesses out of calibration and ability."),
    seconds(
        "--rapid-threshold",
        "Shorter times are rapid; by item as 1-30=5, repeatable.  [default: a tenth of the "
        "item's mean, at most 10]",
    ),
    click.option("--anchors", type=FILE, help="A bank of items that keep their values."),
    click.option(
        "--seed", type=click.IntRange(0), default=0, metavar="N", help="For all that is random."
    ),
    rules,
    click.option(
        "--scored/--chosen",
        default=None,
        help="Whether responses are scores already, or need a bank's key; if in doubt.",
    ),
)

tables = _together(
    click.option(
        "--scaling",
        type=float,
        default=1.0,
        metavar="D",
        help="A parameter table's constant, as 1.7.",
    ),
    click.option(
        "--layout",
        type=click.Choice(choices.TABLE_LAYOUTS),
        help="Whose table it is, or whose steps, if in doubt.",
    ),
    click.option(
        "--ability-sd", type=float, metavar="SD", help="The SD of ability on a table's scale."
    ),
    click.option(
        "--lowest-code",
        type=click.IntRange(0, choices.MAX_CODE),
        metavar="CODE",
        help="The code for a score of 0 on a table's items with steps.  [default: 0]",
    ),
    _several("--ignore-columns", "NAMES", "A table's columns to leave unread.", _names),
)

bank_file = _together(
    tables, text_format, click.option("--sheet", metavar="NAME", help="A workbook's sheet.")
)
form = _several("--items", "NAMES", "The form's items, if the bank has more.", _items)

scoring = _together(
    click.option(
        "--bank", type=FILE, help="A bank or a parameter table. Without it, calibrate first."
    ),
    tables,
    choice("--method", choices.SPEED_METHODS, "The estimator of speed."),
    click.option(
        "--tuning",
        type=click.FloatRange(0.01),
        metavar="C",
        help="Its constant: 4, or 1 for huber.",
    ),
    choice("--ability-method", choices.ABILITY_METHODS, "The estimator of ability."),
    click.option("--use-times", is_flag=True, help="Let speed inform ability, as --joint fits."),
    click.option(
        "--raw/--no-raw", default=None, help="The raw score.  [default: unless it is a plain 2PL]"
    ),
    click.option(
        "--level",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        metavar="P",
        help="Flag p-values under P.  [default: 0.01]",
    ),
    click.option("--model-nulls", is_flag=True, help="Judge flags by the model, not by people."),
    _several("--compromised", "NAMES", "Items to test preknowledge of: a,b,c or @FILE.", _column),
)

within_groups = click.option(
    "--within-groups", is_flag=True, help="Compare only persons of the same --group."
)

report = _together(
    _several("--include", "IDS", "Persons to show, flagged or not: a,b,c or @FILE.", _column),
    click.option("--anonymous", is_flag=True, help="Leave out all IDs and single records."),
    click.option(
        "--investigate/--no-investigate",
        default=None,
        help="Compare pairs and search for a leak.  [default: up to 20,000 persons]",
    ),
    within_groups,
)
