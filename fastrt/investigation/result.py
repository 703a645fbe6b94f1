"""What `investigate` returns."""

import html
from pathlib import Path

from fastrt.data.results import Table, immutable
from fastrt.investigation.folder import TABLES, write_folder
from fastrt.model.bank import ItemBank
from fastrt.runtime.atomic import PathLike


@immutable
class Investigation:
    """A table that the data do not allow has its columns, and no rows."""

    persons: Table
    pairs: Table
    clusters: Table
    groups: Table
    items: Table
    leaked: list[str]  # the items that the search judged leaked
    leak_p: float  # NaN without a search
    bank: ItemBank
    notes: list[str]

    def summary(self) -> list[str]:
        return list(self.notes)

    def save(self, folder: PathLike, format: str = "csv") -> None:
        """Write the tables and summary.txt into a folder, in place of an earlier investigation."""
        tables = {name: getattr(self, name).to_arrow() for name in TABLES}
        write_folder(Path(folder), tables, self.summary(), format)

    def __repr__(self) -> str:
        return "\n".join(self.notes)

    def _repr_html_(self) -> str:
        return f"<p>{'<br>'.join(map(html.escape, self.notes))}</p>"
