"""The commands."""

from pathlib import Path
from typing import Any

import click

from fastrt import __version__, choices
from fastrt.cli import options
from fastrt.cli.job import Job, guarded, open_bank, rules_of, say, usage
from fastrt.runtime.atomic import check_output

_SHARE = click.FloatRange(0, 1)


def _output(text: str, required: bool = False) -> options.Decorator:
    return click.option("-o", "--output", type=options.OUTPUT, required=required, help=text)


def _check_table(output: Path | None) -> None:
    from fastrt.io.writers import writer_for

    with usage("--output"):
        writer_for(output)


def _check_ending(output: Path, *endings: str) -> None:
    if output.suffix.lower() not in endings:
        raise click.BadParameter(f"must end in {endings[0]}", param_hint="--output")


def _check_no_rules(given: dict[str, Any]) -> None:
    for name, rule in rules_of(given)._asdict().items():
        if rule:
            raise click.BadParameter(
                f"a table holds the parameters alone, and would lose --{name}. Name a .json bank",
                param_hint="--output",
            )


def _open_alone(bank: Path, output: Path | None, given: dict[str, Any]) -> Any:
    """The bank of a command that reads nothing else."""
    if output is not None:
        with usage("--output"):
            check_output(output, [bank])
    return open_bank(bank, given, decimal=given["decimal"], sheet=given["sheet"])


def _save_bank(bank: Any, output: Path | None, style: str = "fastrt", scaling: float = 1.0) -> None:
    if output is not None and output.suffix.lower() == ".json":
        bank.save(output)
    else:
        bank.to_table(output, style, scaling)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def command() -> None:
    """Working speed from response times, ability from responses, and screening of both.

    Exit codes: 1 for bad data, 2 for bad usage, 3 for a failure of the system.
    """


@command.command()
@_output("A .csv, .tsv, .parquet or .xlsx file.  [default: CSV to standard output]")
@click.option("--screen", is_flag=True, help="Add the screening statistics and flags.")
@click.option(
    "--plausible",
    type=click.IntRange(1, choices.MAX_DRAWS),
    metavar="N",
    help="Add N plausible values of ability, for figures about groups.",
)
@options.scoring
@options.reading
@options.calibrating
def score(screen: bool, **given: Any) -> None:
    """Write each person's speed and ability."""
    with Job(given) as job:
        from fastrt.io.writers import write_tables
        from fastrt.scoring import Run

        _check_table(job.output)
        settings, bank = job.settings(screen), job.bank()
        if bank is None:
            blocks, _ = job.kept()
            bank = job.calibrate(blocks, nulls=settings.screen)
            notes = bank.notes
        else:
            blocks, bank, notes = job.sitting(bank)
        run = Run(bank, settings, job.progress("Scoring"))
        write_tables(run.tables(blocks), job.output)
    say(*run.summary(), *notes)


@command.command()
@_output("A .json bank, or a table of the parameters alone.  [default: CSV to standard output]")
@options.reading
@options.calibrating
@options.tables
def calibrate(**given: Any) -> None:
    """Estimate the item parameters, and what screening needs."""
    with Job(given) as job:
        if job.output is None or job.output.suffix.lower() != ".json":
            _check_table(job.output)
            _check_no_rules(given)
        blocks, summary = job.kept()
        bank = job.calibrate(blocks, nulls=True)
        _save_bank(bank, job.output, scaling=given["scaling"])
    say(*summary, *bank.notes)


@command.command()
@_output("An .html file.", required=True)
@options.scoring
@options.reading
@options.calibrating
def report(**given: Any) -> None:
    """Write a report on persons and items, as one HTML file."""
    _check_ending(given["output"], ".html", ".htm")
    with Job(given) as job:
        from fastrt.report.page import write_page

        settings, bank = job.settings(screen=True), job.bank()
        own, notes = bank is None, list[str]()
        if bank is None:
            blocks, _ = job.kept()
            bank = job.calibrate(blocks, nulls=True)
        else:
            blocks, bank, notes = job.sitting(bank, reference=None)  # It then serves DIF alone.
            blocks, _ = job.kept(blocks)
        used = {
            name: value
            for name, value in given.items()
            if value not in (None, ()) and value is not False
        }
        summary = write_page(
            blocks, bank, own, settings, used, job.output, job.progress("Reporting")
        )
    say(*summary, *notes)


@command.command()
@click.argument("bank", type=options.FILE)
@_output("A .json bank or a table.  [default: CSV to standard output]")
@options.choice("--style", choices.TABLE_STYLES, "A table's columns: mirt has a1, d; irt has a, b.")
@options.rules
@options.bank_file
def convert(bank: Path, output: Path | None, style: str, **given: Any) -> None:
    """Turn a bank into a parameter table, or a table into a bank; or change its rules."""
    with guarded():
        from fastrt.io.sitting import checked_rules

        opened = _open_alone(bank, output, given)
        if output is None or output.suffix.lower() != ".json":
            _check_no_rules(given)
        opened, notes = checked_rules(opened, rules_of(given))
        say(*notes)
        _save_bank(
            opened, output, style, given["scaling"] if bank.suffix.lower() == ".json" else 1.0
        )


@command.command("conversion-table")
@click.argument("bank", type=options.FILE)
@_output("A .csv, .tsv, .parquet or .xlsx file.  [default: CSV to standard output]")
@options.form
@options.rules
@options.bank_file
def conversion_table(bank: Path, output: Path | None, **given: Any) -> None:
    """Write the ability, scaled score and level of each raw score."""
    _check_table(output)
    with guarded():
        from fastrt import scoring
        from fastrt.io.writers import write_tables

        opened = _open_alone(bank, output, given)
        table = scoring.conversion_table(opened, given["items"], **rules_of(given)._asdict())
        write_tables([table.to_arrow()], output)
    say(*table.summary())


@command.command()
@click.option("--persons", type=click.IntRange(1), default=1000, show_default=True, metavar="N")
@click.option(
    "--items", type=click.IntRange(1, choices.MAX_ITEMS), default=30, show_default=True, metavar="I"
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, metavar="S")
@_output("A .csv, .tsv, .parquet or .xlsx file.  [default: CSV to standard output]")
@click.option("--truth", type=options.OUTPUT, help="Also save the true parameters as this bank.")
@options.choice("--measures", ("both", "times", "responses"), "What to write.")
@click.option("--long", is_flag=True, help="One row for each person and item.")
@click.option("--warm-up", type=_SHARE, default=0.0, help="The share who start slowly.")
@click.option("--speeded", type=_SHARE, default=0.0, help="The share who rush the end.")
@click.option("--careless", type=_SHARE, default=0.0, help="The share who answer at random.")
@click.option(
    "--shift",
    type=click.FloatRange(0, 10),
    default=1.5,
    show_default=True,
    help="How far their log times move.",
)
@click.option("--span", type=_SHARE, default=0.3, show_default=True, help="On what share of items.")
@click.option("--missing", type=_SHARE, default=0.0, help="The share of blank cells.")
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
def simulate(
    persons: int, items: int, seed: int, output: Path | None, truth: Path | None, **design: Any
) -> None:
    """Write a simulated exam."""
    with usage("--output"):
        for path in filter(None, (output, truth)):
            check_output(path)
    _check_table(output)
    with guarded():
        from fastrt.io.writers import write_tables
        from fastrt.simulate import exam_tables, item_bank

        bank = item_bank(
            items, seed, model=design.pop("model"), categories=design.pop("categories")
        )
        write_tables(exam_tables(persons, bank, seed, **design), output)
        if truth is not None:
            _save_bank(bank, truth)
    say(f"Simulated {persons:,} persons and {items:,} items.")
