"""`write_report`: from data to chapters, and from those to one file."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fastrt.io.inputs import kept_blocks
from fastrt.io.ledger import Ledger
from fastrt.io.reader import as_paths
from fastrt.model.bank import ItemBank
from fastrt.report.chapters import about, items, records, release
from fastrt.report.document import Document
from fastrt.report.overview import Overview, overview
from fastrt.report.page import render
from fastrt.report.request import Request
from fastrt.runtime.atomic import PathLike, check_output, replacing
from fastrt.scoring import Settings
from fastrt.scoring.scores import Prepared, planned

_FILE_OPTIONS = ("key",)  # which may name a file by a string


def document(found: Overview) -> Document:
    found.request.show("Checking items")
    of_items, of_records = items.chapter(found), records.chapter(found)
    of_scores = release.chapter(found, of_items.answer, of_records.answer)
    files = about.shown_option(found.request.options.get("files", ""))
    return Document("Test report", files, [of_scores, of_items, of_records, about.chapter(found)])


def write_page(
    prepared: Prepared, own_bank: bool, settings: Settings, request: Request, path: PathLike
) -> list[str]:
    """Write the report, and return the summary of scoring."""
    found = overview(prepared, own_bank, settings, request)
    page = render(document(found))
    with replacing(path) as file:
        file.write(page.encode())
    return list(dict.fromkeys(found.run.summary() + found.notes))


def write_report(
    data: Any,
    path: PathLike,
    bank: ItemBank | None = None,
    *,
    include: Sequence[Any] | None = None,
    anonymous: bool = False,
    investigate: bool | None = None,
    within_groups: bool = False,
    **options: Any,
) -> None:
    """Write the report of `fastrt report`. `data`, `bank` and `options` are those of `score`.

    `include` names persons who get a view whether or not they are flagged. `anonymous` leaves out
    all IDs and single records. `investigate` says whether to compare pairs, `within_groups` or not,
    and to search for a leak; by default, that is done for sittings of up to 20,000 persons.
    """
    check_output(path, as_paths(data))
    if isinstance(options.get("compromised"), Iterable) and not isinstance(
        options["compromised"], str
    ):
        options["compromised"] = list(options["compromised"])
    named = [include] if isinstance(include, str | int) else () if include is None else include
    used = {"files": as_paths(data) or None, **options}
    used |= {name: Path(used[name]) for name in _FILE_OPTIONS if isinstance(used.get(name), str)}
    request = Request(
        include=tuple(dict.fromkeys(map(str, named))),
        anonymous=anonymous,
        investigate=investigate,
        within_groups=within_groups,
        reference=options.get("reference"),
        options={name: value for name, value in used.items() if value is not None},
    )
    if bank is not None:  # The reference then serves DIF alone.
        options.pop("reference", None)
    prepared, settings = planned(data, bank, options | {"screen": True})
    if bank is not None:
        prepared = prepared._replace(blocks=kept_blocks(prepared.blocks, {}, ledger=Ledger()))
    write_page(prepared, bank is None, settings, request, path)
