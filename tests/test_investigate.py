import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from helpers import assert_same, long, wide

import fastrt
from fastrt import InputError, simulate
from fastrt.cli import command
from fastrt.investigation import folder as writing
from fastrt.investigation import review
from fastrt.security.similarity import comparison

TABLES = ("persons", "pairs", "clusters", "groups", "items")
READING = {"group": "centre", "keep": ["cluster", "note"]}


@pytest.fixture(scope="module")
def exam():
    return simulate.exam(900, 70, 1, preknowledge=0.04, copiers=0.01, copied=0.9, options=4)


@pytest.fixture(scope="module")
def frame(exam):
    """Chosen options. Most who knew the leak sat in one centre, and some also copied."""
    table, choices = wide(exam), exam.choices
    knew = np.flatnonzero(exam.behaviour == "preknowledge")
    choices[knew[:3]] = choices[knew[3:6]]
    table[[f"resp_{name}" for name in exam.bank.names]] = choices
    centre = np.array([f"c{row % 20}" for row in range(len(table))], object)
    centre[knew[:20]] = "=c3"
    return table.copy().assign(centre=centre, cluster="north", note="@x")


@pytest.fixture(scope="module")
def found(exam, frame):
    return fastrt.investigate(frame, exam.bank, **READING)


def investigate(*args, code=0):
    done = CliRunner().invoke(command, ["investigate", *map(str, args)], catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done.output


def test_a_leak_becomes_the_list(exam, frame, found):
    knew, persons = exam.behaviour == "preknowledge", found.persons
    assert found.leaked == exam.leaked == list(found.items.item[found.items.leak_chance > 0.5])
    assert persons.any_flag[knew].mean() > 0.9
    assert persons.leak_chance[knew].mean() > 0.9
    assert persons.any_flag[exam.behaviour == "ordinary"].mean() < 0.03
    screened = fastrt.screen(
        fastrt.read(frame, key=exam.bank.key), exam.bank, compromised=exam.leaked
    )
    own = screened.with_similarity(persons.similarity_p).to_pandas()
    assert_same(own, persons.to_pandas()[own.columns])


def test_a_list_stays_the_list(exam, frame, found):
    listed = fastrt.investigate(frame, exam.bank, 0.01, iter(["2", "3", "4"]), pairs=False)
    screened = fastrt.screen(
        fastrt.read(frame, key=exam.bank.key), exam.bank, compromised=[2, 3, 4]
    )
    assert listed.persons.preknowledge == pytest.approx(screened.preknowledge)
    assert listed.items.leak_chance == pytest.approx(found.items.leak_chance)
    assert list(listed.items.item[listed.items.compromised]) == ["2", "3", "4"]


def test_pairs_clusters_and_persons_agree(exam, frame, found):
    persons, pairs = found.persons.to_pandas().set_index("id"), found.pairs.to_pandas()
    for copier in np.flatnonzero(exam.source >= 0):
        first, second = sorted([copier, exam.source[copier]])
        assert ((pairs["first"] == f"p{first}") & (pairs["second"] == f"p{second}")).sum() == 1
        assert persons.similar_to[f"p{copier}"] == f"p{exam.source[copier]}"
    for end in ("first", "second"):
        assert list(pairs[f"{end}_group"]) == list(frame.set_index("id").centre[pairs[end]])
        assert list(pairs.cluster) == list(persons.cluster[pairs[end]])
    assert len(found.clusters) == persons.cluster.max() > 3
    for cluster in found.clusters.to_pandas().itertuples():
        groups = persons.group[persons.cluster == cluster.cluster].value_counts()
        assert (cluster.persons, cluster.in_main_group) == (groups.sum(), groups.max())
        assert groups[cluster.main_group] == groups.max()
        assert cluster.pairs == (pairs.cluster == cluster.cluster).sum()
    assert set(persons.cluster_kept) == {"north"}


def test_the_centre_is_found(found):
    groups = found.groups.to_pandas().set_index("group")
    assert list(groups.index[groups.flag]) == ["=c3"]
    counted = found.persons.to_pandas().groupby("group").any_flag.agg(["size", "sum", "mean"])
    assert groups.loc[counted.index, ["persons", "flags", "any_rate"]].values == pytest.approx(
        counted.values
    )
    assert "1 of 21: '=c3'" in repr(found)
    assert "no proof" in repr(found)
    assert "without any copying" in repr(found)


def test_within_groups_compares_only_neighbours(exam, frame):
    near = fastrt.investigate(frame, exam.bank, within_groups=True, leak_search=False, **READING)
    persons = near.persons.to_pandas().set_index("id").dropna(subset="similar_to")
    assert len(persons) > 800
    assert list(persons.group[persons.similar_to]) == list(persons.group)
    with pytest.raises(InputError, match="--group"):
        fastrt.investigate(frame, exam.bank, within_groups=True)


@pytest.mark.parametrize("rows", [1, 5, 200])
@pytest.mark.parametrize("kind", ["times", "responses"])
def test_what_the_data_do_not_allow_is_empty(found, kind, rows, tmp_path):
    exam = simulate.exam(rows, 6, 1)
    few = fastrt.investigate(getattr(exam, kind), exam.bank)
    assert len(few.persons) == rows
    assert np.isnan(few.persons.similarity_p).all()
    assert few.persons.any_flag.sum() <= 0.05 * rows
    for name in ("pairs", "clusters"):
        assert len(getattr(few, name)) == 0
        assert getattr(few, name).to_arrow().schema == getattr(found, name).to_arrow().schema
    assert few.groups.to_pandas().columns[:8].equals(found.groups.to_pandas().columns[:8])
    few.save(tmp_path, "parquet")
    assert pd.read_parquet(tmp_path / "groups.parquet").empty


def test_centres_take_no_part_in_calibration():
    exam = simulate.exam(2500, 12, 2)
    alone = fastrt.investigate(wide(exam), pairs=False)
    tiny = fastrt.investigate(long(exam).assign(centre=lambda t: t.id), group="centre", pairs=False)
    assert len(tiny.groups) == 2500
    assert not tiny.groups.flag.any()
    assert tiny.persons.any_p == pytest.approx(alone.persons.any_p, abs=1e-6)


def test_several_traits_make_no_false_pairs():
    responses = np.hstack([simulate.exam(600, 40, seed).responses for seed in (4, 5)])
    responses[1:10:2] = responses[:10:2]
    found = fastrt.investigate(responses, dimensions={"a": "1-40", "b": "41-80"})
    assert found.persons.similarity_flag[:10].mean() >= 0.6
    assert found.persons.similarity_flag[10:].mean() < 0.025


def test_a_faster_cohort_is_not_flagged():
    exam = simulate.exam(1000, 20, 3)
    bank, faster = fastrt.calibrate(exam.times), exam.times / 2
    assert fastrt.screen(faster, bank).fast_flag.mean() > 0.3
    assert fastrt.investigate(faster, bank).persons.fast_flag.mean() < 0.025
    assert fastrt.investigate(faster[:20], bank).persons.fast_flag.mean() > 0.15


def test_refusals_come_before_calibration(exam, frame, monkeypatch):
    monkeypatch.setattr(review, "calibrate", None)
    monkeypatch.setattr(comparison, "MAX_PAIRS", 1000)
    with pytest.raises(InputError, match="--within-groups"):
        fastrt.investigate(exam.data)
    with pytest.raises(InputError, match="level"):
        fastrt.investigate(exam.data, level=5)
    with pytest.raises(InputError, match="more than one row"):
        fastrt.investigate(pd.concat([frame, frame[:1]]), exam.bank)
    with pytest.raises(InputError, match="repeat: 'a'"):
        fastrt.investigate(fastrt.Data.from_arrays(exam.times[:3], persons=["a", "b", "a"]))


def test_a_cluster_gives_the_same(exam, frame, found):
    import dask.dataframe as dd
    from distributed import Client

    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        far = fastrt.investigate(dd.from_pandas(frame, 3), exam.bank, client=client, **READING)
    for name in TABLES:
        assert_same(getattr(far, name), getattr(found, name), 1e-6)


def test_the_command_writes_the_tables(exam, frame, found, folder):
    frame.to_csv("exam.csv", index=False)
    exam.bank.save("bank.json")
    given = [
        "exam.csv",
        "--bank",
        "bank.json",
        "--group",
        "centre",
        "--keep",
        "cluster,note",
        "-o",
        "out",
    ]
    assert "no proof" in investigate(*given)
    assert set(pd.read_csv("out/persons.csv").note) == {"'@x"}
    assert "'=c3" in set(pd.read_csv("out/groups.csv").group)
    assert "'=c3' has" in Path("out/summary.txt").read_text()
    Path("out/mine.txt").write_text("mine")
    investigate(*given, "--format", "parquet")
    for name in TABLES:
        assert_same(pd.read_parquet(f"out/{name}.parquet"), getattr(found, name), 1e-6)
    assert Path("out/mine.txt").read_text() == "mine"

    shutil.copy("exam.csv", "out/persons.csv")
    assert "would change the input" in investigate("out/persons.csv", "-o", "out", code=2)
    Path("items.csv").write_text("mine")
    assert "no investigation wrote" in investigate("exam.csv", "-o", ".", code=2)
    assert "Cannot write" in investigate("exam.csv", "-o", "no/such", code=2)
    investigate("exam.csv", "-o", "new", code=1)  # Letters need a key.
    assert not Path("new").exists()


def test_a_failure_leaves_the_folder_as_it_was(found, folder, monkeypatch):
    def contents():
        return {path: path.read_bytes() for path in Path("out").iterdir()}

    def full(tables, file):
        file.write(b"half")
        raise OSError("full")

    replace(found, pairs=found.clusters).save("out")
    before, writer_for = contents(), writing.writer_for
    monkeypatch.setattr(
        writing, "writer_for", lambda p: full if p.stem == "items" else writer_for(p)
    )
    for name in ("out", "new"):
        with pytest.raises(OSError, match="full"):
            found.save(name)
    assert contents() == before
    assert not Path("new").exists()
