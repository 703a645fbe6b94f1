"""A `Document` as one HTML file that needs no network.

Jinja writes all the words. The scripts add the numbers of listings and charts, from the payload.
"""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from importlib.resources import files
from itertools import groupby
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from fastrt.report.document import Document, Figure, Link, Part
from fastrt.report.page.payload import Payload

_LIBRARIES = ("d3.min.js", "plot.umd.min.js")
_LICENCES = {"D3": "d3.LICENSE", "Observable Plot": "plot.LICENSE"}
_STYLES = ("page.css", "listing.css", "chart.css", "print.css")
# They share one scope, in this order.
_SCRIPTS = (
    "payload.js",
    "cells.js",
    "download.js",
    "looks.js",
    "marks.js",
    "axes.js",
    "tooltip.js",
    "figure.js",
    "listing.js",
    "view.js",
    "router.js",
    "start.js",
)


def _joined(folder: str, names: Iterable[str]) -> str:
    return "\n".join((files(__name__) / folder / name).read_text("utf-8") for name in names)


def _allowed(source: str) -> str:
    """How a Content-Security-Policy names one script or style sheet."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _address(link: Link) -> str:
    """As `router.js` reads it."""
    steps = [link.target]
    if link.row is not None:
        steps += ["row", str(link.row + 1)]
    elif link.reason is not None:
        steps += ["reason", link.reason]
    return "#" + "/".join(quote(step, safe="") for step in steps)


def _runs(parts: Sequence[Part]) -> list[tuple[bool, list[Part]]]:
    """Runs of figures, which stand side by side, and of other parts."""
    runs = groupby(parts, lambda part: isinstance(part, Figure))
    return [(are_figures, list(run)) for are_figures, run in runs]


def render(document: Document) -> str:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        address=_address, allowed=_allowed, runs=_runs, kind=lambda part: type(part).__name__
    )
    environment.globals["payload"] = Payload()
    return environment.get_template("page.html").render(
        document=document,
        style=_joined("styles", _STYLES),
        libraries=_joined("vendor", _LIBRARIES),
        script=f'"use strict";\n{{\n{_joined("scripts", _SCRIPTS)}}}',
        licences={name: _joined("vendor", [file]) for name, file in _LICENCES.items()},
    )
