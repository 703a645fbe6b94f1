"""Exports as other programs write them, and the options that choose among their items."""

import csv
import datetime
import gzip
import io
import uuid
from decimal import Decimal
from pathlib import Path

import click
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from conftest import SHARED
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import parquet
from test_reading import contents, from_text

from fastrt import InputError, ItemBank, read
from fastrt.cli import options
from fastrt.io import delimited

pytestmark = pytest.mark.usefixtures("folder")


def save_sheet(rows, name="data.xlsx"):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(name)
    return book


def parsed(*arguments):
    command = click.command()(options.reading(lambda **given: given))
    return command.main(arguments, standalone_mode=False)


@pytest.mark.parametrize("header_rows", [1, 2, 3])
@pytest.mark.parametrize("name", ["data.csv", "data.xlsx"])
def test_qualtrics(name, header_rows):
    header = [
        ["StartDate", "ResponseId", "Q1_Page Submit", "Q1_Page Submit", "Q2_Page Submit", "Q3"],
        ["Start Date", "Response ID", *["Timing - Page Submit"] * 3, "Read this.\n" * 60],
        [f'{{"ImportId":"QID{number}"}}' for number in range(6)],
    ]
    rows = [*header[:header_rows], ["x", "R_1", 3.5, 4, 5, "a"], ["x", "R_2", 6, 7, 8, "b"]]
    save_sheet(rows)
    with Path("data.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    expected = ["R_1", "R_2"], ["Q1#1", "Q1#2", "Q2"], [[[3.5, 4, 5], [6, 7, 8]]]
    assert contents(read(name, times="*_Page Submit")) == expected
    frame = pd.DataFrame(rows[1:], columns=rows[0]).iloc[:, [1, 4]]
    assert contents(read(frame, times="*_Page Submit")) == (["R_1", "R_2"], ["Q2"], [[[5], [8]]])


def test_qualtrics_legacy_form():
    text = "V1,V2,Q1_3\nResponseID,ResponseSet,Timing-Page Submit\nR_1,Default,2\n"
    for person in (None, "V1", "ResponseID"):
        assert contents(from_text(text, times="*_3", person=person)) == (["R_1"], ["Q1"], [[[2]]])


def test_a_row_of_data_never_replaces_a_faulty_header():
    for header, message in (("é,b", "--encoding"), ("a,a", "repeat")):
        with pytest.raises(InputError, match=message):
            from_text(f"{header}\n3,5\n4,6\n".encode("cp1252"), times="*")


def test_an_item_number_saved_as_a_float_can_be_named():
    assert from_text("id,item,rt\na,1.0,5\na,2.0,6\nb,1,7\n", exclude=1).items == ["2"]


def test_patterns_that_capture_one_name():
    text = "id,rt_math_1,rt_music_1,ok_math_1,ok_music_1\na,3,4,1,0\n"
    data = from_text(text, times=["rt_math_*", "rt_music_*"], responses=["ok_math_*", "ok_music_*"])
    assert contents(data) == (["a"], ["math_1", "music_1"], [[[3, 4]], [[1, 0]]])


def test_rows_that_are_no_items():
    rows = ["a,,900,", "a,+,null,", "a,s1,2,true", "a,+,null,", "a,s2,3,false"]
    text = "\n".join(["id,item,rt,resp", *rows, f"a,<p>{'bye ' * 300},-1,space\n"])
    for chosen in ({"items": "s*"}, {"exclude": ["+", "<p>*"]}):
        data = from_text(text, **chosen)
        assert contents(data) == (["a"], ["s1", "s2"], [[[2, 3]], [[1, 0]]])
        assert {n: count for n, count in data.missing.items() if count and "rows" not in n} == {}
    with pytest.raises(InputError, match=r"line 3.*--items '\*'"):
        from_text("id,item,rt,resp\na,s1,2,1\na,,3,0\n")


@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        ({"items": "2-10"}, ["2", "10"]),
        ({"items": "1-2"}, ["1-2"]),
        ({"items": "Q1-Q20"}, ["Q02", "Q20"]),
        ({"items": "q1-20", "exclude": "*2"}, ["Q20"]),
        ({"exclude": ["Q*", "1-10"]}, ["1-2"]),
        ({"items": range(1, 3)}, ["1", "2"]),
    ],
)
def test_names_patterns_and_ranges(is_long, chosen, expected):
    names = ["1", "2", "10", "1-2", "Q02", "Q20", "Q21"]
    times = {name: at + 1 if name in expected else "junk" for at, name in enumerate(names)}
    frame = pd.DataFrame([{"id": "a"} | {f"rt_{name}": time for name, time in times.items()}])
    if is_long:
        frame = pd.DataFrame({"id": "a", "item": names, "rt": list(times.values())})
    frame.to_csv("data.csv", index=False)
    for source in (frame, "data.csv"):
        assert contents(read(source, **chosen)) == (
            ["a"],
            expected,
            [[[*map(times.get, expected)]]],
        )
        with pytest.raises(InputError, match="--exclude names 'Q30-Q40'"):
            read(source, items=expected, exclude="Q30-Q40")


def test_an_excluded_item_need_be_in_one_file_only():
    Path("a.csv").write_text("id,rt_1,rt_2\na,1,2\n")
    Path("b.csv").write_text("id,rt_1,rt_3\nb,3,4\n")
    assert read(["a.csv", "b.csv"], exclude="3").items == ["1", "2"]
    with pytest.raises(InputError, match="--exclude names '4'"):
        read(["a.csv", "b.csv"], exclude="4")


@pytest.mark.parametrize("shuffled", [False, True])
def test_clock_readings(shuffled):
    random = np.random.default_rng(1)
    times = random.uniform(1, 60, (30, 6)).round(2)
    times[random.random(times.shape) < 0.2] = np.nan
    positions = np.tile(np.arange(6), (30, 1))
    positions = random.permuted(positions, axis=1) if shuffled else positions
    readings = times.copy()
    for person, item in np.ndindex(times.shape):
        before = positions[person] < positions[person, item]
        readings[person, item] += np.nansum(times[person, before])
    wide = pd.DataFrame(readings).add_prefix("rt_").join(pd.DataFrame(positions).add_prefix("at_"))
    persons, items = np.indices(times.shape).reshape(2, -1)
    long = pd.DataFrame({"id": persons, "item": items, "rt": readings.flat, "at": positions.flat})
    sources = [
        (wide, "at_*"),
        (long.sort_values(["item", "id"], ascending=[False, True]), "at"),
        (long.sort_values(["id", "at"]), None),
    ]
    for frame, position in sources:
        data = read(frame, cumulative=True, exclude="2", position=position if shuffled else None)
        found = np.asarray(data.times)[:, np.argsort(data.items)]
        assert_allclose(found, np.delete(times, 2, axis=1))
    for frame, _ in sources[:2] if shuffled else ():
        with pytest.raises(InputError, match=r"clock goes down.*--position"):
            read(frame, cumulative=True)


def test_negative_times_are_counted_over_the_whole_input(monkeypatch):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 200)
    for name in "ab":
        rows = [f"{name}{row},{-row if row % 10 == 3 else 5},2" for row in range(200)]
        Path(f"{name}.csv").write_text("\n".join(["id,rt_1,rt_2", *rows]))
    with pytest.raises(InputError, match=r"a.csv, line 5.*40 negative times.*--negative-times"):
        read(["a.csv", "b.csv"])
    data = read(["a.csv", "b.csv"], negative_times="missing")
    assert +data.missing == {"negative times": 40}
    assert np.isnan(data.times.values).sum() == 40


def test_no_name_is_changed_by_a_guess():
    assert from_text("id,rt_1\nÑuño,2\n").persons == ["Ñuño"]
    assert read("data.csv", encoding="latin-1").persons == ["Ñuño".encode().decode("latin-1")]
    for text in ("id,rt_1\nDvořák,2\n", "id,rt_Dvořák\na,2\n", "id,item,rt\na,Dvořák,2\n"):
        for encoding in (None, "utf-8"):
            with pytest.raises(InputError, match=r"--encoding cp1250 \S+ \S+ gives 'Dvořák'"):
                from_text(text.encode("cp1250"), encoding=encoding)
        data = read("data.csv", encoding="cp1250")
        assert "Dvořák" in data.persons + data.items
    Path("names").write_text("Dvořák\r\n", "cp1250")
    assert parsed("data.csv", "--items", "@names", "--encoding", "cp1250")["items"] == ["Dvořák"]
    with pytest.raises(click.BadParameter, match="--encoding"):
        parsed("data.csv", "--items", "@names")
    Path("names").write_text("Dvořák\r\n", "utf-16")
    assert parsed("d*.csv", "--exclude", "@names")["exclude"] == ["Dvořák"]
    assert parsed("d*.csv")["files"] == (Path("data.csv"),)


@pytest.mark.parametrize(
    ("cells", "unit", "seconds"),
    [
        ("12.345;193.700", "ms", None),
        ("850;193.700", "s", None),
        ("2,5;1.234", "s", None),
        ("12.345;193.700", "s", [12.345, 193.7]),
        ("1\u00a0212,5;1'000", "s", [1212.5, 1000]),
        ("83;12.125", "s", [83, 12.125]),
        ("1234.567;193.700", "ms", [1.234567, 0.1937]),
    ],
)
def test_points_that_may_group_thousands(cells, unit, seconds):
    text = f"id;rt_1;rt_2\na;{cells}\n"
    if seconds:
        assert_allclose(from_text(text, unit=unit).times, [seconds])
        return
    with pytest.raises(InputError, match=r"line 2.*--decimal \. or --decimal ,"):
        from_text(text, unit=unit)
    numbers = [float(cell) for cell in cells.replace(".", "").replace(",", ".").split(";")]
    assert_allclose(read("data.csv", decimal=",").times, [numbers])


def test_grouping_that_starts_late():
    rows = [f"p{row};{500 + row}" for row in range(100)]
    with pytest.raises(InputError, match="line 102"):
        from_text("\n".join(["id;rt_1", *rows, "last;1.234"]), unit="ms")


def test_visits_at_one_position():
    for rows in (["a,q,2,1,5", "a,q,3,0,5"], ["a,q,3,0,5", "a,q,2,1,5"]):
        text = "\n".join(["id,item,rt,resp,at", *rows, ""])
        with pytest.raises(InputError, match="which came last"):
            from_text(text, position="at", repeats="sum")
        settled = from_text(text + "a,q,1,1,6", position="at", repeats="sum")
        assert contents(settled)[2] == [[[6]], [[1]]]


def test_defused_names_read_back():
    names = ["-ed", "=1", "'tis", "@x"]
    ItemBank(names=names, alpha=np.ones(4), beta=np.ones(4)).to_table("table.csv")
    assert "'-ed" in Path("table.csv").read_text()
    assert list(ItemBank.from_table("table.csv").names) == names


@pytest.mark.parametrize("index", [pd.RangeIndex(1001, 1004), pd.Index([7, 3, 5])])
@pytest.mark.parametrize("name", ["nr", None])
def test_a_pandas_index(index, name):
    frame = pd.DataFrame({"a": [1.0, 2, 4], "b": [3.0, 5, 6]}, index.rename(name))
    frame.to_parquet("data.parquet")
    for source in ["data.parquet", frame, pa.table(frame)][: 3 if name else 1]:
        data = read(source, times="*")
        assert (data.persons, data.items) == (list(map(str, index)), ["a", "b"])
    pd.concat([frame, frame]).rename_axis(None).to_parquet("data.parquet")
    assert read("data.parquet", times="*").persons == list("123456")


def test_typed_values_never_pass_through_text():
    cells = [12.345, "NA", "1.234,5", datetime.timedelta(seconds=2.125)]
    save_sheet([["id", "rt_1"], *enumerate(cells)])
    for source in ("data.xlsx", pd.DataFrame({"rt_1": cells})):
        assert_allclose(np.ravel(read(source, decimal=",").times), [12.345, np.nan, 1234.5, 2.125])
    table = pa.table({"rt_1": [Decimal("12.345")], "rt_2": pa.array([12.345]).dictionary_encode()})
    assert_array_equal(read(table, decimal=",").times, [[12.345, 12.345]])


def test_a_code_in_single_precision():
    frame = pd.DataFrame({"rt_1": np.float32([999.9, 2]), "rt_2": [3, 999.9]})
    assert_array_equal(read(frame, missing_times=999.9).times, [[np.nan, 3], [2, np.nan]])


@pytest.mark.parametrize(
    ("ending", "display", "stored", "date"),
    [
        ("dta", "%tcMM:SS", 83000, "%td"),
        ("sav", "TIME8", 83, "DATE11"),
        ("xpt", "TIME8", 83, "DATE9"),
    ],
)
def test_declared_time_formats(ending, display, stored, date):
    write = getattr(pyreadstat, f"write_{ending.replace('xpt', 'xport')}")
    frame, name = pd.DataFrame({"rt_1": [stored, 999.0]}), f"data.{ending}"
    write(frame, name, variable_format={"rt_1": display})
    for unit in ("s", "ms"):
        assert_allclose(read(name, unit=unit, missing_times=999).times, [[83], [np.nan]])
    write(frame, name, variable_format={"rt_1": date})
    with pytest.raises(InputError, match="holds dates"):
        read(name)


def test_parquet_folders():
    def save(name, **columns):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        parquet.write_table(pa.table(columns), name)

    save("log/item=007/000000_0", id=["a"], rt=[2.0])
    save("log/item=a%2Fb/part.parquet", id=["a"], rt=[3.0])
    Path("log/README").write_text("notes")
    assert contents(read("log")) == (["a"], ["007", "a/b"], [[[2, 3]]])
    save("log/item=__HIVE_DEFAULT_PARTITION__/part.parquet", id=["a"], rt=[4.0])
    with pytest.raises(InputError, match="no ID"):
        read("log")
    assert read("log", items="*").items == ["007", "a/b"]
    Path("log/_delta_log").mkdir()
    for source in ("log", "log/item=007"):
        with pytest.raises(InputError, match="Delta"):
            read(source)


def test_typed_ids():
    key = uuid.UUID(int=2**127 + 5)
    for ids, expected in (
        (pa.array([key.bytes], pa.uuid()), str(key)),
        (pa.array([key.bytes], pa.binary(16)), str(key)),
        (pa.array([Decimal(10**25 + 1)]), str(10**25 + 1)),
        (pa.array([Decimal("12.00")]), "12"),
    ):
        parquet.write_table(pa.table({"id": ids, "rt_1": [2.0]}), "wide.parquet")
        parquet.write_table(pa.table({"id": ids, "item": ids, "rt": [2.0]}), "long.parquet")
        assert read("wide.parquet").persons == [expected]
        assert contents(read("long.parquet")) == ([expected], [expected], [[[2]]])


NOTES = st.sampled_from(['15"', '"a\nb"', '"a,""\n"""', '""', '"x,"', '"\n"', "x", 'a""b"'])


@given(notes=st.lists(NOTES, min_size=60, max_size=90), size=st.integers(5, 200))
def test_quotes_wherever_pieces_are_cut(monkeypatch, notes, size):
    monkeypatch.setattr(delimited, "PIECE_BYTES", size)
    monkeypatch.setattr(delimited, "_TAIL_BYTES", size // 2)
    text = "id,note,rt_1\n" + "".join(f"p{row},{note},2\n" for row, note in enumerate(notes))
    assert from_text(text).persons == [row[0] for row in csv.reader(io.StringIO(text))][1:]


def test_capital_endings_and_chart_sheets():
    assert from_text(gzip.compress(b"id,rt_1\na,2\n"), "X.CSV.GZ").persons == ["a"]
    book = save_sheet([["id", "rt_1"], ["a", 2]])
    book.create_chartsheet("Chart", 0).add_chart(openpyxl.chart.BarChart())
    book.save("data.xlsx")
    assert read("data.xlsx").persons == ["a"]


def test_the_shared_cases(shared):
    cases = SHARED.parent / "cases"
    with pytest.raises(InputError, match="thousands"):
        read(cases / "thousands.csv", unit="ms")
    grouped = read(cases / "thousands.csv", unit="ms", decimal=",")
    assert contents(grouped) == contents(read(cases / "thousands_plain.csv", unit="ms"))
    assert read(cases / "qualtrics.csv", times="*_Page Submit").times.values.shape == (60, 6)
    roles = {"item": "stimulus", "times": "rt", "responses": "correct", "unit": "ms"}
    assert np.shape(read(cases / "jspsych.csv", items="s0-s7", **roles).times) == (25, 8)
    for name in ("visit_tie_a.csv", "visit_tie_b.csv"):
        with pytest.raises(InputError, match="which came last"):
            read(cases / name, position="pos", repeats="sum")
