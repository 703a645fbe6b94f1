import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from helpers import assert_same, long, wide
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastrt
from fastrt import InputError, read, simulate
from fastrt.io import delimited

CLEAN = "id,rt_a,rt_b,resp_a,resp_b,note\n0049,83,12.5,1,0,x\nJosé,,7.25,,1,y\n"


def contents(data):
    arrays = [np.nan_to_num(np.asarray(data.cells(kind)), nan=-1).tolist() for kind in data.kinds]
    return data.persons, data.items, arrays


def from_text(text, name="data.csv", **options):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read(name, **options)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "|"),
        CLEAN.encode().replace(b"note", b"r\xe9f").replace(b",x", b",\xe9\n  "),
        CLEAN.replace("12.5", '"12,5"'),
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32")),
        "Results, spring\n\n" + CLEAN,
        "Results,,,,,\n,,,,,\n" + CLEAN + ",,,,,\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\nJ", "\n\n  \nJ"),
        CLEAN.replace("id,rt_a,rt_b", "ID,RT_a,RT_b"),
        CLEAN.replace(",,7.25,,", ",NA,7.25,.,"),
        CLEAN.replace(",,7.25", ",0,7.25"),
        CLEAN.replace(",,7.25", ",#DIV/0!,7.25"),
        CLEAN.replace(",1,0,", ",1.0,0.0,"),
        CLEAN.replace(",1,0,", ",TRUE,false,"),
        CLEAN.replace("83", "0:01:23").replace("12.5", "0:12.5"),
        CLEAN.replace(",x", ',"two\nlines, and ""quotes"""').replace(",y", ',5" tall'),
        CLEAN.replace("note", "note,note")
        .replace(",x", ",x,x")
        .replace(",y", ",y," + "z" * 200000),
    ],
    ids=lambda _: "",
)
def test_files_as_people_save_them(folder, saved):
    expected = ["0049", "José"], ["a", "b"], [[[83, 12.5], [-1, 7.25]], [[1, 0], [-1, 1]]]
    assert contents(from_text(saved)) == expected


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (CLEAN.replace(",1,y", ""), "line 3: 4 fields"),
        (CLEAN.replace(",x", ",x,more"), "line 2: 7 fields"),
        (CLEAN.replace(",x", ',"open'), "line 2: a quote"),
        (
            CLEAN.replace("\nJ", "\n\nJ").replace("7.25", "slow"),
            "line 4, column 'rt_b': 'slow'.*--missing-times",
        ),
        (CLEAN.replace("7.25", "-9"), "line 3, column 'rt_b': -9.*--unit log"),
        (CLEAN.replace("7.25", "inf"), "line 3, column 'rt_b': inf"),
        (CLEAN.replace(",1,y", ",0.6,y"), "line 3, column 'resp_b'.*0.6"),
        (CLEAN.replace("12.5", '"1,250"'), "thousands"),
        (CLEAN.replace("José", "0049"), "'0049' has more than one row"),
        (CLEAN.replace("José", " "), "line 3, column 'id'.*no ID"),
        (CLEAN.replace("José", "x" * 1001), "limit of 1,000"),
        (CLEAN + "Total,83,19.75,1,1,\n", "line 4.*summary"),
        (CLEAN.replace("rt_b", "rt_a"), "repeat: 'a'"),
        (CLEAN.splitlines()[0], "no rows"),
        ("", "empty"),
        ("who,T1,T2\na,1,2\n", r"--times.*'T\*'"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_are_named(folder, saved, message):
    with pytest.raises(InputError, match=message):
        from_text(saved)


def test_a_fault_in_a_late_piece_has_its_own_line(folder, monkeypatch):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 300)
    rows = [f'p{row},1.5,2,"a\nb"' for row in range(500)]
    text = "\n".join(["id,rt_1,rt_2,note", *rows, "last,3,oops,c"])
    with pytest.raises(InputError, match="line 1002, column 'rt_2'"):
        from_text(text)
    late_accent = text.replace("last,3,oops", "Müller,3,4")
    with pytest.raises(InputError, match=r"line 1002, column 'id'.*--encoding cp1252"):
        from_text(late_accent.encode("cp1252"))
    assert read("data.csv", encoding="cp1252").persons[-2:] == ["p499", "Müller"]


@pytest.mark.parametrize("ending", ["csv.gz", "parquet", "xlsx", "sav"])
def test_cut_off_files_are_refused(folder, ending):
    path = Path(f"exam.{ending}")
    WRITERS[ending](wide(simulate.exam(300, 5, 0)), path)
    path.write_bytes(path.read_bytes()[:-700])
    with pytest.raises(InputError, match="damaged"):
        read(path)


def test_patterns(folder):
    text = "key,RT_7,log_RT_7,Q1,Q1E,T[2],T2\nk,5,1.6,1,8,9,3\n"
    assert contents(from_text(text, person="key", times="RT_*")) == (["k"], ["7"], [[[5]]])
    assert contents(read("data.csv", times="q*e", responses="Q*")) == (["1"], ["1"], [[[8]], [[1]]])
    assert read("data.csv", times=["T[*]", "RT_*"]).items == ["7", "2"]
    assert read("data.csv", times=["T[*]", "RT_*"], items=[2]).items == ["2"]
    assert_allclose(read("data.csv", times="log_RT_*", unit="log").times, [[np.exp(1.6)]])
    for pair in ("order", {"7": "Q1"}):
        assert read("data.csv", times="RT_*", responses="Q1", pair=pair).items == ["Q1"]
    with pytest.raises(InputError, match=r"No column.*'time_\*'.*'RT_7'"):
        read("data.csv", times="time_*")


def test_units_codes_and_counts(folder):
    text = "id,rt_1,rt_2,resp_1,resp_2\na,1500,-99,9,1\nb,0,skip,omit,\nc,0:00:02,,0,1\n"
    data = from_text(text, unit="ms", missing_times=[-99, "skip"], missing_responses=["9", "omit"])
    assert_array_equal(data.times, [[1.5, np.nan], [np.nan, np.nan], [2, np.nan]])
    assert +data.missing == dict.fromkeys(
        [
            "empty times",
            "zero times",
            "times coded -99",
            "times coded skip",
            "empty responses",
            "responses coded 9",
            "responses coded omit",
        ],
        1,
    )
    assert_array_equal(from_text("id;rt_1\na;1.234,5\n", decimal=",").times, [[1234.5]])


def test_long_form(folder):
    text = "id,item,rt,resp,at\nb,q10,4,1,1\na,q2,3,0,2\nb,q2,5,,2\na,q2,1,1,3\nc,q2,,,1\n"
    with pytest.raises(InputError, match=r"person 'a', item 'q2'.*--repeats sum"):
        from_text(text)
    with pytest.raises(InputError, match=r"different responses.*--position"):
        read("data.csv", repeats="sum")
    data = read("data.csv", repeats="sum", position="at")
    assert contents(data) == (
        ["b", "a", "c"],
        ["q10", "q2"],
        [[[4, 5], [-1, 4], [-1, -1]], [[1, -1], [-1, 1], [-1, -1]]],
    )
    assert contents(read("data.csv", items=["q10"]))[1:] == (
        ["q10"],
        [[[4], [-1], [-1]], [[1], [-1], [-1]]],
    )
    with pytest.raises(InputError, match="different weights"):
        read("data.csv", weight="at", repeats="sum")


def test_item_numbers_saved_as_floats(folder):
    assert from_text("id,item,rt\na,1.0,5\na,2.0,6\nb,1,7\n").items == ["1", "2"]
    assert from_text("id,item,rt\na,1.0,5\na,1.1,6\n").items == ["1.0", "1.1"]


def test_positions_in_wide_form(folder):
    data = from_text("id,rt_a,rt_b,at_a,at_b\nx,1,2,2,1\ny,3,,1,\n", times="rt_*", position="at_*")
    assert_array_equal(data.times.in_order(), [[2, 1], [3, np.nan]])


def test_pisa_is_the_same_in_both_forms(shared):
    one = read(shared / "pisa_wide.csv", person="ID", times="RT_*", responses="y_*")
    other = read(shared / "pisa_long.csv", person="ID", item="item", times="RT", responses="y")
    assert contents(one) == contents(other)


def test_declared_missing_codes(folder):
    frame = pd.DataFrame({"id": [1.0, 2.0], "rt_1": [5, 9999.0], "resp_1": [7.0, 1]})
    pyreadstat.write_sav(
        frame, "a.sav", missing_ranges={"rt_1": [9999], "resp_1": [{"lo": 5, "hi": 9}]}
    )
    data = read("a.sav")
    assert contents(data) == (["1", "2"], ["1"], [[[5], [-1]], [[-1], [1]]])
    assert +data.missing == {"times declared missing": 1, "responses declared missing": 1}
    lettered = pd.DataFrame({"id": [1, 2], "rt_1": np.array([5, "a"], object)})
    pyreadstat.write_dta(lettered, "a.dta", missing_user_values={"rt_1": ["a"]})
    assert +read("a.dta").missing == {"times declared missing": 1}


def test_workbooks(folder):
    import datetime

    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(["About this export"])
    sheet = book.create_sheet("Data")
    for row in (
        ["Spring"],
        [],
        ["id", "rt_1", "resp_1"],
        [49, datetime.time(0, 1, 23), True],
        [],
        ["0049", "7,5", 0],
    ):
        sheet.append(row)
    book.save("a.xlsx")
    assert contents(read("a.xlsx")) == (["49", "0049"], ["1"], [[[83], [7.5]], [[1], [0]]])
    book.copy_worksheet(sheet)
    book.save("a.xlsx")
    with pytest.raises(InputError, match="--sheet"):
        read("a.xlsx")
    assert len(read("a.xlsx", sheet="Data")) == 2


def test_frames():
    exam = simulate.exam(20, 4, 0, missing=0.1)
    frame = wide(exam)
    expected = contents(read(frame))
    odd = frame.assign(
        junk=[object()] * 20, rt_1=pd.to_timedelta(frame.rt_1 * 1000, unit="ms").dt.round("ms")
    )
    for form in (
        pl.from_pandas(frame),
        pl.from_pandas(frame).lazy(),
        frame.set_index("id"),
        frame.convert_dtypes(),
        odd,
    ):
        assert contents(read(form)) == expected
    assert contents(read(long(exam).astype({"id": "category", "item": "category"}))) == contents(
        read(long(exam))
    )


def test_a_partitioned_parquet_folder(folder):
    exam = simulate.exam(30, 12, 1)
    long(exam).to_parquet("log", partition_cols=["item"])
    Path("log/_SUCCESS").touch()
    assert contents(read("log")) == contents(read(wide(exam)))


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(
        path, sep="\t", index=False, encoding="utf-16", na_rep="NA"
    ),
    "txt": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False),
    "csv.gz": lambda frame, path: Path(path).write_bytes(
        gzip.compress(frame.to_csv(index=False).encode())
    ),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, engine="openpyxl"),
    "sav": lambda frame, path: pyreadstat.write_sav(frame, path),
    "dta": lambda frame, path: pyreadstat.write_dta(frame, path),
    "xpt": lambda frame, path: pyreadstat.write_xport(frame, path),
}
IDS = st.text("ab01é ,;\"'-", min_size=1, max_size=22).map(str.strip).filter(bool)


@pytest.mark.parametrize("ending", WRITERS)
@given(
    ids=st.lists(IDS, min_size=1, max_size=12, unique=True),
    items=st.integers(1, 11),
    shape=st.sampled_from([wide, long]),
)
def test_any_data_in_any_form_scores_the_same(folder, ending, ids, items, shape):
    exam = simulate.exam(len(ids), items, len(ids) + items, missing=0.2)
    exam.times[:, 0], exam.responses[:, 0] = 40.125, 1
    frame = shape(exam)
    frame["id"] = [ids[int(name[1:])] for name in frame.id]
    WRITERS[ending](frame, f"exam.{ending}")
    data = fastrt.Data.from_arrays(exam.times.round(3), exam.responses, persons=ids)
    found = fastrt.score(f"exam.{ending}", exam.bank).to_pandas()
    assert_same(found.rename(columns={"id": "person"}), fastrt.score(data, exam.bank))
