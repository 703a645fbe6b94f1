"""`fastrt simulate`."""

from pathlib import Path
from typing import Any

import click

from fastrt import choices
from fastrt.cli import options
from fastrt.cli.job import guarded, say, usage
from fastrt.cli.outputs import check_table, output_option, save_bank
from fastrt.runtime.atomic import check_output

_SHARE = click.FloatRange(0, 1)


def _share(name: str, default: float, text: str) -> options.Decorator:
    return click.option(name, type=_SHARE, default=default, show_default=default > 0, help=text)


@click.command()
@click.option("--persons", type=click.IntRange(1), default=1000, show_default=True, metavar="N")
@click.option(
    "--items", type=click.IntRange(1, choices.MAX_ITEMS), default=30, show_default=True, metavar="I"
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, metavar="S")
@output_option("A .csv, .tsv, .parquet or .xlsx file.  [default: CSV to standard output]")
@click.option("--truth", type=options.OUTPUT, help="Also save the true parameters as this bank.")
@options.choice("--measures", ("both", "times", "responses"), "What to write.")
@click.option("--long", is_flag=True, help="One row for each person and item.")
@_share("--warm-up", 0.0, "The share who start slowly.")
@_share("--speeded", 0.0, "The share who rush the end.")
@_share("--careless", 0.0, "The share who answer at random.")
@click.option(
    "--shift",
    type=click.FloatRange(0, 10),
    default=1.5,
    show_default=True,
    help="How far their log times move.",
)
@_share("--span", 0.3, "On what share of items.")
@_share("--missing", 0.0, "The share of blank cells.")
@options.choice("--trait", choices.TRAITS, "The distribution of ability.")
@options.choice("--model", choices.MODELS, "The items' family.")
@click.option(
    "--categories",
    type=click.IntRange(2, choices.MAX_CATEGORIES),
    default=5,
    show_default=True,
    metavar="K",
    help="The scores of a graded or partial-credit item.",
)
@click.option(
    "--steadiness",
    type=click.FloatRange(2, min_open=True),
    metavar="NU",
    help="The lower, the more persons differ in the spread of their times.",
)
@options.seconds("--time-limit", "Times stop here; by item as 1-30=60, repeatable.")
@_share("--rapid-guessers", 0.0, "The share who guess rapidly.")
@_share("--guessed", 0.3, "On what share of items.")
@_share("--preknowledge", 0.0, "The share who know the leaked items.")
@_share("--leaked", 0.3, "The share of such items.")
@click.option(
    "--leak-speed",
    type=click.FloatRange(0, 100, min_open=True),
    default=2.0,
    show_default=True,
    help="How many times as fast they are on them.",
)
@_share("--leak-accuracy", 0.92, "How often they are right on them.")
@_share("--copiers", 0.0, "The share who copy from another.")
@_share("--copied", 0.6, "What share of their answers.")
@click.option(
    "--options",
    type=click.IntRange(2, 26),
    metavar="K",
    help="Write the letters chosen among K options. A .json --truth has their key.",
)
@click.option("--labels", is_flag=True, help="Add columns that say what each person did.")
def simulate(
    persons: int, items: int, seed: int, output: Path | None, truth: Path | None, **design: Any
) -> None:
    """Write a simulated exam."""
    with usage("--output"):
        for path in filter(None, (output, truth)):
            check_output(path)
    check_table(output)
    if design["options"] and (truth is None or truth.suffix.lower() != ".json"):
        raise click.UsageError("--options needs --truth with a .json bank, to hold the key.")
    with guarded():
        from fastrt.io.writers import write_tables
        from fastrt.simulate import exam, exam_tables, item_bank

        bank = item_bank(
            items, seed, model=design.pop("model"), categories=design.pop("categories")
        )
        form = {name: design.pop(name) for name in ("measures", "long", "labels")}
        shared = exam(1, bank, item_seed=seed, **design)  # for the leak, the key and the limits
        write_tables(exam_tables(persons, bank, seed, **form, **design), output)
        if truth is not None:
            save_bank(shared.bank, truth)
    say(f"Simulated {persons:,} persons and {items:,} items.")
    if shared.leaked:
        say(f"Leaked items: {','.join(shared.leaked)}")
