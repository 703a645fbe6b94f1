"""The command `investigate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastrt import choices
from fastrt.cli import options
from fastrt.cli.commands import score
from fastrt.cli.job import Job, say, usage

if TYPE_CHECKING:
    from fastrt.investigation import Investigation

_SCREENING = ("level", "compromised", "model_nulls")
_AS_IN_SCORE = ("bank", *_SCREENING)
_SCOPE = (*_SCREENING, "within_groups", "pairs", "leak_search")


class _Review(Job):
    def check(self, folder: Path, format: str) -> None:
        from fastrt.investigation.folder import check_folder

        others = (self.given[name] for name in ("bank", "anchors", "key"))
        with usage("--output"):
            check_folder(folder, format, [*self.given["files"], *filter(None, others)])

    def investigate(self) -> "Investigation":
        from fastrt.investigation.review import CALIBRATING, investigate

        chosen = {name: self.given[name] for name in (*_SCOPE, *CALIBRATING)}
        chosen = {name: value for name, value in chosen.items() if value is not None}
        chosen |= self._reading() | {"anchors": self.anchors, "on_progress": self.progress}
        return investigate(self.given["files"], self.bank(), **chosen)


@click.command(params=[own for own in score.params if own.name in _AS_IN_SCORE])
@click.option(
    "-o",
    "--output",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    metavar="FOLDER",
    help="Where to write the tables and the summary.",
)
@options.choice("--format", choices.TABLE_FORMATS, "Of the tables.")
@options.within_groups
@click.option("--pairs/--no-pairs", default=True, help="Whether to compare persons' answers.")
@click.option(
    "--leak-search/--no-leak-search", default=True, help="Whether to search for leaked items."
)
@options.tables
@options.reading
@options.calibrating
def investigate(folder: Path, format: str, **given: Any) -> None:
    """Review a sitting for similar pairs, unusual centres and leaked items."""
    with _Review(given | {"output": None}) as job:
        job.check(folder, format)
        found = job.investigate()
        job.progress("Writing")
        found.save(folder, format)
    say(*found.summary())
