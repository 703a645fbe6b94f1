"""The commands."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from fastrt import __version__, choices
from fastrt.cli import options
from fastrt.cli.job import Job, guarded, open_bank, rules_of, say, usage
from fastrt.cli.outputs import check_table, output_option, save_bank
from fastrt.cli.simulate import simulate
from fastrt.runtime.atomic import check_output

_plausible = click.option(
    "--plausible",
    type=click.IntRange(1, choices.MAX_DRAWS),
    metavar="N",
    help="Add N plausible values of ability, for figures about groups.",
)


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


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def command() -> None:
    """Working speed from response times, ability from responses, and screening of both.

    Exit codes: 1 for bad data, 2 for bad usage, 3 for a failure of the system.
    """


@command.command()
@output_option("A .csv, .tsv, .parquet or .xlsx file.  [default: CSV to standard output]")
@click.option("--screen", is_flag=True, help="Add the screening statistics and flags.")
@_plausible
@options.scoring
@options.reading
@options.calibrating
def score(screen: bool, **given: Any) -> None:
    """Write each person's speed and ability."""
    with Job(given) as job:
        from fastrt.io.writers import write_tables
        from fastrt.scoring import Run

        check_table(job.output)
        settings, bank = job.settings(screen), job.bank()
        if bank is None:
            blocks, _ = job.kept()
            bank = job.calibrate(blocks, nulls=settings.screen)
            notes = bank.notes
        else:
            blocks, bank, notes = job.sitting(bank)
        run = Run(bank, settings, job.progress("Scoring"))
        write_tables(run.tables(blocks), job.output)
    say(*dict.fromkeys(run.summary() + notes))


@command.command()
@output_option(
    "A .json bank, or a table of the parameters alone.  [default: CSV to standard output]"
)
@options.reading
@options.calibrating
@options.tables
def calibrate(**given: Any) -> None:
    """Estimate the item parameters, and what screening needs."""
    with Job(given) as job:
        if job.output is None or job.output.suffix.lower() != ".json":
            check_table(job.output)
            _check_no_rules(given)
        blocks, summary = job.kept()
        bank = job.calibrate(blocks, nulls=True, to_keep=True)
        save_bank(bank, job.output, scaling=given["scaling"])
    say(*summary, *bank.notes)


@command.command()
@output_option("An .html file.", required=True)
@options.report
@click.option("--screen", is_flag=True, expose_value=False, help="A report always screens.")
@_plausible
@options.scoring
@options.reading
@options.calibrating
def report(include: list[str] | None, anonymous: bool, **given: Any) -> None:
    """Write a report on scores, items and persons, as one HTML file."""
    _check_ending(given["output"], ".html", ".htm")
    with Job(given) as job:
        from fastrt.report.request import Request
        from fastrt.report.writing import write_page
        from fastrt.scoring.scores import Prepared

        source = click.get_current_context().get_parameter_source
        used = {name: given[name] for name in given if source(name) != ParameterSource.DEFAULT}
        request = Request(
            include=tuple(dict.fromkeys(include or ())),
            anonymous=anonymous,
            **{name: given[name] for name in ("investigate", "within_groups", "reference")},
            options=used,
            show=job.progress,
        )
        settings, bank = job.settings(screen=True), job.bank()
        if own := bank is None:
            blocks, _ = job.kept()
            bank = job.calibrate(blocks, nulls=True)
            notes = bank.notes
        else:
            blocks, bank, notes = job.sitting(bank, reference=None)  # It then serves DIF alone.
            blocks, _ = job.kept(blocks)
        summary = write_page(Prepared(blocks, bank, notes), own, settings, request, job.output)
    say(*summary)


@command.command()
@click.argument("bank", type=options.FILE)
@output_option("A .json bank or a table.  [default: CSV to standard output]")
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
        save_bank(
            opened, output, style, given["scaling"] if bank.suffix.lower() == ".json" else 1.0
        )


@command.command("conversion-table")
@click.argument("bank", type=options.FILE)
@output_option("A .csv, .tsv, .parquet or .xlsx file.  [default: CSV to standard output]")
@options.form
@options.rules
@options.bank_file
def conversion_table(bank: Path, output: Path | None, **given: Any) -> None:
    """Write the ability, scaled score and level of each raw score."""
    check_table(output)
    with guarded():
        from fastrt import scoring
        from fastrt.io.writers import write_tables

        opened = _open_alone(bank, output, given)
        table = scoring.conversion_table(opened, given["items"], **rules_of(given)._asdict())
        write_tables([table.to_arrow()], output)
    say(*table.summary())


command.add_command(simulate)
