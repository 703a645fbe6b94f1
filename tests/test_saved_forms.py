"""Covariates, weights, keys, tables and lists as people save them; and the places of gaps."""

import unicodedata
from pathlib import Path

import click
import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import assert_same, long
from numpy.testing import assert_array_equal
from test_exports import parsed, save_sheet
from test_reading import from_text

from fastrt import Data, InputError, ItemBank, calibrate, read, score, simulate
from fastrt.cli import options

pytestmark = pytest.mark.usefixtures("folder")
GAP = np.nan


def with_column(cells, delimiter=",", time="12", **given):
    rows = [["id", "rt_a", "x"], *([f"p{at}", time, cell] for at, cell in enumerate(cells))]
    return from_text("\n".join(map(delimiter.join, rows)) + "\n", **given)


def sequences(data):
    return data.cells("times").in_order()


@pytest.mark.parametrize(
    ("cells", "delimiter", "decimal"),
    [
        (["52000", "−1250.5", ""], ",", None),
        (["52\u00a0000", "-1 250,5", "NA"], ";", None),
        (["52.000", "-1.250,5", ""], ";", ","),
        (['"52,000"', '"-1,250.5"', ""], ",", "."),
    ],
)
def test_a_covariate_is_spelt_as_other_numbers_are(cells, delimiter, decimal):
    data = with_column(cells, delimiter, covariates="x", decimal=decimal)
    assert_array_equal(data.covariates["x"], [52000, -1250.5, np.nan])


def test_labels_and_stored_numbers_stay_as_they_are():
    labels = with_column(['"1,3"', "2", '"Lee, Ann"'], covariates="x").covariates["x"]
    assert labels.to_pylist() == ["1,3", "2", "Lee, Ann"]
    save_sheet([["id", "rt_a", "x"], ["p", 12, 1.251], ["q", 12, "2,5"]])
    assert_array_equal(read("data.xlsx", covariates="x", decimal=",").covariates["x"], [1.251, 2.5])


@pytest.mark.parametrize("odd", ["refused", "(31)", '"52,000"', "$40"])
def test_one_odd_cell_does_not_turn_numbers_into_levels(odd):
    cells = [*map(str, range(20, 40)), odd]
    with pytest.raises(InputError, match=r"covariate 'x' has mostly numbers.*--as-is labels"):
        with_column(cells, covariates="x")
    assert with_column(cells, covariates="x", as_is="labels").covariates["x"][0].as_py() == "20"
    with pytest.raises(InputError, match="'52,000' is no plain number"):
        with_column(["870", '"52,000"'], covariates="x")
    assert with_column(["K", "1", "2"], covariates="x").covariates["x"][0].as_py() == "K"


@pytest.mark.parametrize("role", ["group", "covariates"])
@pytest.mark.parametrize(
    "other", ["île nord", "Île  Nord", "Île\u00a0Nord", "Île Nord.", "I\u0302le Nord"]
)
def test_one_label_spelt_in_two_ways(role, other):
    with pytest.raises(InputError, match="spell them alike"):
        with_column(["Île Nord", "Sud", other], **{role: "x"})


def test_arrays_labels_are_checked_too():
    exam = simulate.exam(60, 6, seed=1)
    with pytest.raises(InputError, match="both 'Male' and 'male'"):
        calibrate(Data.from_arrays(exam.times, group=["Male", "male", "Female"] * 20))


def test_groups_that_were_saved_as_floats():
    groups = with_column(["4.0", "4", "4.5", "", "v1.0"], group="x").group
    assert groups.to_pylist() == ["4", "4", "4.5", None, "v1.0"]


@pytest.mark.parametrize("role", ["weight", "counts", "covariates"])
@pytest.mark.parametrize(("cells", "time"), [(["1.250", "870"], "12"), (["1.251", "870"], "12,5")])
def test_points_that_may_group_thousands(role, cells, time):
    with pytest.raises(InputError, match=f"line 2, column 'x': '{cells[0]}' may group"):
        with_column(cells, ";", time, **{role: "x"})
    data = with_column(cells, ";", time, decimal=",", **{role: "x"})
    assert data.covariates.get("x", data.mass())[0] == float(cells[0].replace(".", ""))


def test_points_that_do_not_group():
    assert with_column(["1.250", "0.870", "2"], "\t", weight="x").weights[0] == 1.25
    assert with_column(['"1,250.5"', "0.870"], weight="x").weights.tolist() == [1250.5, 0.87]


def test_grouped_milliseconds_as_text_in_a_workbook():
    save_sheet([["id", "rt_a"], ["p", "36.011"], ["q", 850]])
    with pytest.raises(InputError, match=r"row 2, column 'rt_a': '36\.011' may group"):
        read("data.xlsx", unit="ms")
    assert sequences(read("data.xlsx", unit="ms", decimal=",")).tolist() == [[36.011], [0.85]]


def test_a_frequency_table_with_empty_rows_and_a_margin():
    given = {"responses": "i*", "counts": "n"}
    assert from_text("i1,i2,n\n0,1,12\n,,\n1,1,5\n,,\n", **given).counts.tolist() == [12, 0, 5, 0]
    with pytest.raises(InputError, match="line 3, column 'n'"):
        from_text("i1,i2,n\n0,1,12\n1,,\n", **given)
    save_sheet([[], [None, "i1", "i2", "n"], [None, 0, 1, 12], [None, 1, 1, 5]])
    assert read("data.xlsx", **given).counts.tolist() == [12, 5]


def test_a_key_among_other_sheets_and_in_another_unicode_form():
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in [["item", "key"], ["Q1", "café"]]:
        sheet.append(row)
    book.save("key.xlsx")
    answers = unicodedata.normalize("NFD", "id,Q1\np,café\nq,thé\n")
    assert np.asarray(from_text(answers, key="key.xlsx").responses).tolist() == [[1], [0]]
    with pytest.raises(InputError, match="the key has no entry for 'Remarks'"):
        from_text("id,Q1,Remarks\np,café,late\n", key="key.xlsx")


def table(text, **given):
    Path("items.csv").write_text(text)
    return ItemBank.from_table("items.csv", **given)


def test_rows_of_a_parameter_table_that_are_no_items():
    assert table("a,b\n1.2,0\n0.8,1\n,\n,\n").names == ["1", "2"]
    with pytest.raises(InputError, match="that of item 2 is empty"):
        table("a,b\n1.2,0\n,\n0.8,1\n")
    with pytest.raises(InputError, match="'Mean' is a summary"):
        table("item,a,b\nQ1,1.2,0\nQ2,0.8,1\nMean,1,0.5\nSD,0.2,0.5\n")


def test_a_time_limit_with_grouped_thousands():
    text = "item;alpha;beta;time_limit\nQ1;1,5;3,5;60\nQ2;1,6;5,6;1.200\n"
    with pytest.raises(InputError, match=r"column 'time_limit': '1\.200' may group"):
        table(text)
    assert table(text, decimal=",").time_limit.tolist() == [60, 1200]


@pytest.mark.parametrize(
    "saved",
    ['"Q1"\n"Q,2"\n', "Q1,,\r\nQ,2,,\r\n,,\r\n", 'Item ID;\nQ1;\n"Q,2";\n', "item\nQ1\nQ,2"],
)
def test_a_list_as_a_spreadsheet_saves_it(saved):
    Path("list.csv").write_text(saved)
    assert parsed("list.csv", "--items", "@list.csv")["items"] == ["Q1", "Q,2"]


def test_other_lists():
    for name, text in {"ids": "id\n007\n", "empty": "\n", "limits": "Q1,Q2=60\n"}.items():
        Path(name).write_text(text)
    report = click.command()(options.report(lambda **given: given))
    assert report.main(["--include", "@ids"], standalone_mode=False)["include"] == ["007"]
    assert parsed("ids", "--exclude", "@ids")["exclude"] == ["id", "007"]
    assert parsed("ids", "--time-limit", "@limits")["time_limit"] == {"Q1": 60, "Q2": 60}
    with pytest.raises(click.BadParameter, match="lists no items"):
        parsed("ids", "--items", "@empty")
    with pytest.raises(click.BadParameter, match="is a workbook"):
        parsed("ids", "--items", "@list.xlsx")


def test_a_missing_time_keeps_its_place_in_long_data_of_many_blocks():
    persons = 9000
    columns = {"item": list("abcd"), "at": [4, 3, 2, 1], "rt": [9, np.nan, 0, 7]}
    frame = pd.DataFrame({name: own * persons for name, own in columns.items()})
    data = read(frame.assign(id=np.arange(persons).repeat(4)), position="at")
    assert_array_equal(sequences(data), [[7, GAP, GAP, 9]] * persons)


def test_a_missing_time_keeps_its_place_in_wide_data():
    text = "id,rt_a,rt_b,rt_c,rt_d,at_a,at_b,at_c,at_d\np,9,0,7,,3,2,1,\nq,,5,,8,0,1,0,2\n"
    assert_array_equal(sequences(from_text(text, position="at_*")), [[7, GAP, 9], [5, 8, GAP]])
    Path("other.csv").write_text("id,rt_e,rt_f\nr,0,6\n")
    Path("data.csv").write_text("id,rt_a,rt_b\np,4,5\n")
    assert_array_equal(sequences(read(["data.csv", "other.csv"])), [[4, 5], [GAP, 6]])


def test_a_missing_reading_keeps_its_place():
    text = "id,item,rt\np,c,10\np,b,\np,a,25\nq,a,0\nq,b,4\nq,c,9\n"
    assert_array_equal(sequences(from_text(text, cumulative=True)), [[10, GAP, 15], [GAP, 4, 5]])


def test_gaps_are_screened_alike_in_every_form():
    exam = simulate.exam(40, 30, seed=2)
    rows = long(exam).assign(at=np.tile(np.arange(1, 31), 40))
    rows.loc[rows["at"].between(3, 8), "rt"] = 0
    rows.loc[rows["at"] > 20, "rt"] /= 4
    columns = rows.pivot(index="id", columns="item")
    columns.columns = columns.columns.map("_".join)
    plain, *placed = (
        score(source, exam.bank, screen=True, **given)
        for source, given in [
            (rows.drop(columns="at"), {"as_is": "order"}),
            (rows, {"position": "at"}),
            (columns.reset_index(), {"position": "at_*"}),
        ]
    )
    for scores in placed:
        assert_same(scores, plain, 1e-6, any_order=True)
