"""Rewriting the generated parts of the manual."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def rewrite(page: str, part: str, text: str) -> None:
    """Replace what stands between <!-- part --> and <!-- /part -->."""
    path, opening, closing = DOCS / page, f"<!-- {part} -->", f"<!-- /{part} -->"
    whole, found = re.subn(
        f"{opening}.*{closing}",
        lambda _: f"{opening}\n{text}\n{closing}",
        path.read_text(),
        flags=re.S,
    )
    if not found:
        raise LookupError(f"{path} has no part {part!r}")
    path.write_text(whole)
