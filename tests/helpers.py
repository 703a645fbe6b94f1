"""Tables from simulated exams, and comparisons of results."""

import html
import re

import numpy as np
import pandas as pd
import pytest

from fastrt.charts.spec import Labels
from fastrt.report import writing
from fastrt.report.document import Listing, Section


def wide(exam):
    names = exam.bank.names
    columns = {"id": [f"p{row}" for row in range(len(exam.times))]}
    columns |= {f"rt_{name}": exam.times[:, at].round(3) for at, name in enumerate(names)}
    columns |= {f"resp_{name}": exam.responses[:, at] for at, name in enumerate(names)}
    return pd.DataFrame(columns)


def long(exam):
    rows, items = np.nonzero(~np.isnan(exam.times))
    columns = {"id": [f"p{row}" for row in rows], "item": np.array(exam.bank.names)[items]}
    columns |= {"rt": exam.times[rows, items].round(3), "resp": exam.responses[rows, items]}
    return pd.DataFrame(columns)


def assert_same(first, second, tolerance=1e-9, any_order=False):
    frames = [t if isinstance(t, pd.DataFrame) else t.to_pandas() for t in (first, second)]
    if any_order:
        frames = [frame.sort_values(frame.columns[0], ignore_index=True) for frame in frames]
    pd.testing.assert_frame_equal(*frames, rtol=0, atol=tolerance, check_dtype=False)


def read_scores(path):
    return pd.read_csv(path, dtype={0: str})


def report_document(*args, **options):
    """What `write_report` would put on its page, and what that is written from."""
    found = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writing, "write_page", lambda *job: found.append(writing.overview(*job[:4])))
        writing.write_report(args[0], "unwritten.html", *args[1:], **options)
    return writing.document(found[0]), found[0]


def listing_of(document, name):
    """As a frame of its columns and reasons."""

    def listings(part):
        if isinstance(part, Section):
            for own in part.parts:
                yield from listings(own)
        elif isinstance(part, Listing):
            yield part

    def plain(values):
        if isinstance(values, Labels):
            return [values.names[code] if code >= 0 else None for code in values.codes]
        return values

    sections = [chapter.section for chapter in document.chapters]
    [found] = [own for section in sections for own in listings(section) if own.name == name]
    columns = {column.name: plain(column.values) for column in found.columns}
    return pd.DataFrame(columns | {reason.title: reason.rows for reason in found.reasons})


def first_screen(path):
    page = path.read_text("utf-8")
    cards = page[page.index('id="first-screen"') : page.index('id="scores"')]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", cards)).split())
