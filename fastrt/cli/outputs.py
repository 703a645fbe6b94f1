"""Where a command writes."""

from pathlib import Path
from typing import Any

import click

from fastrt.cli import options
from fastrt.cli.job import usage


def output_option(text: str, required: bool = False) -> options.Decorator:
    return click.option("-o", "--output", type=options.OUTPUT, required=required, help=text)


def check_table(output: Path | None) -> None:
    from fastrt.io.writers import writer_for

    with usage("--output"):
        writer_for(output)


def save_bank(bank: Any, output: Path | None, style: str = "fastrt", scaling: float = 1.0) -> None:
    if output is not None and output.suffix.lower() == ".json":
        bank.save(output)
    else:
        bank.to_table(output, style, scaling)
