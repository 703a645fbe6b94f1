import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from conftest import ROOT
from helpers import assert_same, read_scores, wide

import fastrt
from fastrt import InputError, simulate
from fastrt.io import excel, writers


@pytest.fixture
def exam(folder):
    made = simulate.exam(200, 8, 1, missing=0.05)
    wide(made).to_csv("exam.csv", index=False)
    made.bank.save("bank.json")
    return made


def test_help_is_light():
    command = [sys.executable, "-X", "importtime", "-m", "fastrt", "score", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--missing-times" in done.stdout
    assert "numba" not in done.stderr
    assert "numpy" not in done.stderr


@pytest.mark.parametrize("form", [[], ["--long"]])
def test_simulate_calibrate_score(run, form):
    design = ["--persons", 400, "--items", 10, "--seed", 3, "--missing", 0.1, *form]
    run("simulate", *design, "-o", "exam.csv", "--truth", "truth.json")
    assert run("simulate", *design).stdout == Path("exam.csv").read_text()
    assert "400 persons and 10 items" in run("calibrate", "exam.csv", "-o", "bank.json").stderr
    bank, truth = fastrt.ItemBank.load("bank.json"), fastrt.ItemBank.load("truth.json")
    assert bank.beta == pytest.approx(truth.beta[truth.numbers(bank.names)], abs=0.12)
    run(
        "score",
        "exam.csv",
        "--bank",
        "bank.json",
        "--compromised",
        "1,2",
        "--threads",
        1,
        "-o",
        "out.csv",
    )
    assert_same(
        read_scores("out.csv"),
        fastrt.score(fastrt.read("exam.csv"), bank, compromised=[1, 2]),
        1e-12,
    )
    header = "id,n_times,tau,tau_se,tau_ml,speed_status,n_responses,theta,theta_se,ability_status\n"
    assert run("score", "exam.csv").stdout.startswith(header)


@pytest.mark.parametrize(
    ("file", "options", "said"),
    [
        ("credential", "--person EID --times idur.*", "109 zero times"),
        ("chess", "--times RT*", "3 rows had the time 10000"),
        (
            "chess",
            "--times RT* --responses Y* --missing-times 10000 --missing-responses 9",
            "3 no_times",
        ),
        ("pisa_wide", "--times RT_* --responses y_*", "500 persons and 12 items"),
        ("pisa_long", "--item item --times RT --responses y", "500 persons and 12 items"),
        (
            "mars",
            "--person subject --item item --times rt --responses accuracy --position trial",
            "64 items",
        ),
        ("lsat7_counts", "--responses Item.* --counts freq --response-method ml", "-2,658.805"),
    ],
)
def test_real_files(run, shared, file, options, said):
    assert said in run("score", shared / f"{file}.csv", *options.split(), "-o", "out.csv").stderr


def test_usage_errors(run, exam):
    before = Path("exam.csv").read_bytes()
    Path("link.csv").symlink_to("exam.csv")
    for output in ("exam.csv", "link.csv", "nowhere/out.csv", "out.doc"):
        run("score", "exam.csv", "-o", output, code=2)
    run("calibrate", "exam.csv", "--anchors", "bank.json", "-o", "bank.json", code=2)
    run("score", "absent.csv", code=2)
    run("score", "exam.csv", "--unit", "hours", code=2)
    assert Path("exam.csv").read_bytes() == before


def test_failures_leave_the_earlier_output_alone(run, exam):
    run("score", "exam.csv", "--bank", "bank.json", "-o", "out.csv")
    Path("out.csv").write_text("earlier")
    Path("bad.csv").write_text(Path("exam.csv").read_text() + "last,1\n")
    files = sorted(Path().iterdir())
    arguments = ["--bank", "bank.json", "-o", "out.csv"]
    assert "line 202" in run("score", "bad.csv", *arguments, code=1).stderr
    assert "--unit" in run("score", "exam.csv", "--unit", "ms", *arguments, code=1).stderr
    assert run("score", "exam.csv", "exam.csv", "--bank", "bank.json", code=1).stdout == ""

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    for output in ("out.csv", "out.parquet", "out.xlsx"):
        run("score", "exam.csv", "--bank", "bank.json", "-o", output, code=3, preexec_fn=fill_disk)
    assert Path("out.csv").read_text() == "earlier"
    assert sorted(Path().iterdir()) == files


@pytest.mark.skipif(sys.platform != "linux", reason="watches /proc")
@pytest.mark.parametrize(
    ("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
def test_signals_leave_no_partial_file(folder, stop, code):
    command = [
        sys.executable,
        "-m",
        "fastrt",
        "simulate",
        "--persons",
        "900000000",
        "-o",
        "out.csv",
    ]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            while int(Path(f"/proc/{process.pid}/io").read_text().split()[3]) < 5e6:
                time.sleep(0.05)
            os.kill(process.pid, stop)
            assert process.wait(60) == code
        finally:
            process.kill()
        assert b"Traceback" not in process.stderr.read()
    assert list(folder.iterdir()) == []


def test_ids_stay_text(run, exam):
    ids = ["=1+1", "@x", "-5", "0049", "12345678901234567890", 'a,"b"', "{=1}", "http://x", "-a"]
    wide(exam)[:9].assign(id=ids).to_csv("exam.csv", index=False)
    for ending in ("csv", "xlsx", "parquet", "tsv.gz"):
        run("score", "exam.csv", "--bank", "bank.json", "-o", f"out.{ending}")
    cells = openpyxl.load_workbook("out.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in ids]
    assert list(pd.read_parquet("out.parquet").id) == ids
    assert list(read_scores("out.csv").id) == ["'=1+1", "'@x", *ids[2:-1], "'-a"]
    assert len(pd.read_csv("out.tsv.gz", sep="\t")) == 9


def test_limits_and_extras(exam, monkeypatch):
    monkeypatch.setattr(writers, "EXCEL_ROWS", 100)
    with pytest.raises(InputError, match="at most 100 rows"):
        fastrt.score("exam.csv", exam.bank).save("out.xlsx")
    assert not Path("out.xlsx").exists()
    with pytest.raises(InputError, match="limit of 50,000"):
        fastrt.read(pd.DataFrame({"id": 1, "item": range(70000), "rt": 1.0}))
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    Path("a.sav").touch()
    with pytest.raises(InputError, match=r'pip install ".\[stats\]"'):
        fastrt.read("a.sav")


def test_an_output_keeps_its_permissions(exam):
    Path("out.csv").touch(0o600)
    fastrt.score("exam.csv", exam.bank).save("out.csv")
    assert Path("out.csv").stat().st_mode & 0o777 == 0o600
    assert len(read_scores("out.csv")) == 200


def test_parameter_tables_as_banks(run, exam):
    run("convert", "bank.json", "--style", "irt", "--scaling", 1.7, "-o", "items.csv")
    run("score", "exam.csv", "--bank", "items.csv", "--scaling", 1.7, "-o", "out.csv")
    assert_same(read_scores("out.csv"), fastrt.score("exam.csv", exam.bank))


def test_a_workbook_holds_what_it_was_given(folder):
    columns = {
        "=id": [" a<&>b ", "x\x01\r\ny", "_x0041_", "é"],
        "n": [1, None, 3, 4],
        "tau": [0.1 + 0.2, -1e-300, None, 2.0],
        "flag": [True, False, None, True],
    }
    writers.write_tables([pa.table(columns)[:1], pa.table(columns)[1:]], "out.xlsx")
    rows = excel.sheets(Path("out.xlsx"), None)["Sheet1"].to_python()
    assert {name: list(cells) for name, *cells in zip(*rows, strict=True)} == {
        name: ["" if cell is None else cell for cell in cells] for name, cells in columns.items()
    }
    assert openpyxl.load_workbook("out.xlsx", read_only=True).active.max_row == 5


@pytest.mark.parametrize("elsewhere_than_linux", ["", "atomic._open_nameless = lambda _: None"])
def test_a_killed_workbook_leaves_nothing_anywhere(folder, elsewhere_than_linux):
    code = f"""
import os, pyarrow as pa
from fastrt.runtime import atomic
from fastrt.io import workbook, writers
{elsewhere_than_linux}
table = pa.table({{"tau": range(50000)}})
writers.write_tables([table], "whole.xlsx")
workbook._cell = lambda place, value: os.kill(os.getpid(), 9) if value == 40000 else "<c/>"
writers.write_tables([table], "out.xlsx")
"""
    env = {**os.environ, "TMPDIR": str(folder)}
    assert subprocess.run([sys.executable, "-c", code], env=env, check=False).returncode == -9
    assert [path.name for path in folder.iterdir()] == ["whole.xlsx"]
    assert openpyxl.load_workbook("whole.xlsx", read_only=True).active.max_row == 50001


def test_a_report_needs_no_matplotlib_backend(run):
    env = {**os.environ, "MPLBACKEND": "not_installed"}
    run("report", ROOT / "examples" / "exam.csv", "-o", "report.html", env=env)
    assert "Which items need work?" in Path("report.html").read_text("utf-8")


def test_the_options_of_parameter_tables(run, exam):
    pd.DataFrame(
        {"item": [1, 2], "alpha": [1.2, 0.8], "beta": [0.5, 1], "page": [3.5, 4.5]}
    ).to_csv("tam.csv", index=False)
    assert "--ignore-columns" in run("convert", "tam.csv", "--layout", "tam", code=1).stderr
    run("convert", "tam.csv", "--layout", "tam", "--ignore-columns", "page", "-o", "tam.json")
    assert fastrt.ItemBank.load("tam.json").difficulty == pytest.approx([0.5, 1])
