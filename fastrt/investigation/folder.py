"""An investigation's files, written into a folder together or not at all."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from fastrt.choices import TABLE_FORMATS
from fastrt.errors import InputError, check_choice, listing, require
from fastrt.io.writers import writer_for
from fastrt.runtime.atomic import PathLike, check_output, replacing

TABLES = ("persons", "pairs", "clusters", "groups", "items")
_SUMMARY = "summary.txt"
_TITLE = b"fastrt investigate\n"  # marks a folder whose tables may be replaced


def _is_earlier_run(folder: Path) -> bool:
    summary = folder / _SUMMARY
    return summary.is_file() and summary.read_bytes().startswith(_TITLE)


def check_folder(folder: Path, format: str, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work, a folder in which something would be lost."""
    check_choice("format", format, TABLE_FORMATS)
    if format == "xlsx":
        require("xlsxwriter", "excel")
    if not folder.is_dir():
        if folder.exists() or not folder.resolve().parent.is_dir():
            raise InputError(f"Cannot write {folder}: name a folder, or a new one inside one.")
        return check_output(folder, inputs)
    paths = [folder / _SUMMARY, *(folder / f"{name}.{format}" for name in TABLES)]
    for path in paths:
        check_output(path, inputs)
    if (taken := [path.name for path in paths if path.exists()]) and not _is_earlier_run(folder):
        raise InputError(
            f"{folder} has {listing(taken)}, which no investigation wrote. Name another folder."
        )


@contextmanager
def _existing(folder: Path) -> Iterator[None]:
    """A folder that is made here goes again on failure."""
    new = not folder.is_dir()
    folder.mkdir(exist_ok=True)
    try:
        yield
    except BaseException:
        if new:
            with suppress(OSError):
                folder.rmdir()
        raise


def write_folder(folder: Path, tables: Mapping[str, Any], summary: list[str], format: str) -> None:
    """Every file is drafted before any takes its place."""
    check_folder(folder, format)
    files = {folder / f"{name}.{format}": table for name, table in tables.items()}
    # Tables in another format may be left from an earlier run.
    text = "\n".join([*summary, f"This describes {', '.join(path.name for path in files)}.\n"])
    with _existing(folder), ExitStack() as drafts:
        for path, table in files.items():
            draft = drafts.enter_context(replacing(path))
            writer_for(path)([table], draft)
            draft.flush()
        draft = drafts.enter_context(replacing(folder / _SUMMARY))
        draft.write(_TITLE + text.encode())
