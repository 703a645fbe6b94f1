"""Long data: who is who, whether the order is known, and clock readings with gaps."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import long
from numpy.testing import assert_allclose, assert_array_equal

import fastrt
from fastrt import InputError, read, simulate
from fastrt.io import buckets, delimited
from fastrt.io.inputs import as_blocks
from fastrt.io.kernels import keys
from fastrt.report import write_report


@pytest.fixture
def colliding(monkeypatch):
    """All IDs that are hashed get one key."""
    text_keys = keys.text_keys

    def collide(texts, found):
        result = text_keys(texts, found)
        found[found <= keys.HASHED] = keys.HASHED
        return result

    monkeypatch.setattr(keys, "text_keys", collide)


@pytest.mark.parametrize("form", ["csv", "frame", "categories"])
def test_ids_that_share_a_hash_stay_apart(colliding, folder, monkeypatch, form):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 3000)
    random = np.random.default_rng(0)
    persons = ["x" * n + end for n in range(20) for end in "ab7"] + ["007", "9" * 19, "é" * 9]
    items = ["question-a", "question-b", "question-aa", "q"]
    times = random.uniform(1, 90, (len(persons), len(items))).round(2)
    frame = pd.DataFrame({"id": np.repeat(persons, 4), "item": items * len(persons)})
    frame = frame.assign(rt=times.ravel()).sample(frac=1, random_state=0)
    frame.to_csv("a.csv", index=False)
    categories = frame.astype({"id": "category", "item": "category"})
    data = read({"csv": "a.csv", "frame": frame, "categories": categories}[form])
    found = pd.DataFrame(np.asarray(data.times), data.persons, data.items)
    assert found.shape == times.shape
    assert_array_equal(found.loc[persons, items], times)


def test_only_the_same_id_is_a_duplicate(colliding):
    ids = ["candidate-1", "candidate-2", "candidate-3"]
    assert read(pa.table({"id": ids, "rt_1": [3, 9, 4]})).persons == ids
    with pytest.raises(InputError, match="'candidate-2' has more than one row"):
        read(pa.table({"id": [*ids, ids[1]], "rt_1": [3, 9, 4, 8]}))


def sitting(design):
    exam, random = simulate.exam(600, 30, 3, speeded=0.2), np.random.default_rng(3)
    lots, places = random.random((600, 30)), np.arange(30)
    unseen = {
        "complete": lots < 0,
        "omissions": lots < 0.2,
        "dropout": places >= random.integers(3, 22, (600, 1)),
        "adaptive": lots.argsort() >= 8,
        "small pool": lots.argsort() >= 20,
        "booklets": (places < 15) == (np.arange(600)[:, None] < 300),
    }[design]
    exam.times[unseen] = np.nan
    return long(exam)


@pytest.mark.parametrize(
    "design", ["complete", "omissions", "dropout", "adaptive", "small pool", "booklets"]
)
def test_names_give_the_order_in_a_fixed_form_alone(monkeypatch, design):
    monkeypatch.setattr(buckets, "BUCKET_BITS", 6)
    frame, fixed = sitting(design), design in ("complete", "omissions", "dropout")
    padded = frame.set_index(["id", "item"]).unstack().stack(future_stack=True).reset_index()
    sources = [
        (frame, {}),
        (frame.sample(frac=1, random_state=0), {}),
        (padded, {}),
        (pd.concat([frame] * 4), {"repeats": "sum"}),
    ]
    for source, options in sources:
        assert {block.order_known for block in as_blocks(source, options)} == {fixed}


def test_nothing_is_made_of_an_unknown_order(tmp_path):
    frame = sitting("small pool")
    bank = fastrt.calibrate(frame)
    assert "time_fit" in bank.nulls
    assert "change" not in bank.nulls
    found = fastrt.score(frame, bank, screen=True)
    assert np.isnan([found.change, found.change_p, found.change_size]).all()
    assert not (found.change_flag | found.warm_up | found.speeded).any()
    assert np.isfinite(found.time_fit_p).all()
    assert any("--as-is order" in note for note in found.notes)
    assert not any("null distributions" in note for note in found.notes)
    write_report(frame, tmp_path / "report.html", bank, model_nulls=True)
    assert "Slow start" not in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(InputError, match=r"--position.*--as-is order"):
        fastrt.score(frame, bank, method="ordered")
    options = {"method": "ordered", "screen": True}
    vouched = fastrt.score(frame, bank, as_is="order", **options)
    placed = fastrt.score(frame.assign(at=frame.item.astype(int)), bank, position="at", **options)
    assert np.isfinite(placed.change_p).all()
    assert_allclose([vouched.tau, vouched.change], [placed.tau, placed.change])


def test_blocks_grow_with_the_number_of_items(monkeypatch):
    frame = sitting("adaptive")
    whole = read(frame)
    monkeypatch.setattr(buckets, "BUCKET_BITS", 4)
    sizes = [block.times.values.size for block in as_blocks(frame, {})]
    assert sizes == [1280, 1280, 1280, 960]
    joined = read(frame)
    assert joined.persons == whole.persons
    assert_array_equal(joined.times, whole.times)
    assert_array_equal(joined.responses, whole.responses)


@pytest.mark.parametrize("placed", [False, True])
@pytest.mark.parametrize("shape", ["wide", "long", "shuffled"])
def test_a_time_that_covers_two_items_is_missing(shape, placed):
    n = np.nan
    readings = np.array([[5, n, 20, 26], [5, n, 20, 26], [n, n, 20, 26], [5, 11, 20, n]])
    answers = np.array([[1, 0, 1, 1], [1, n, 1, 0], [1, 1, 0, 1], [0, 1, 1, 1]])
    expected = np.array([[5, n, n, 6], [5, n, 15, 6], [n, n, n, 6], [5, 6, 9, n]])
    order = [2, 0, 3, 1] if placed else [0, 1, 2, 3]
    columns = {"rt": readings[:, order], "resp": answers[:, order], "at": np.tile(order, (4, 1))}
    if shape == "wide":
        frame = pd.concat([pd.DataFrame(c).add_prefix(f"{k}_") for k, c in columns.items()], axis=1)
    else:
        frame = pd.DataFrame({name: column.ravel() for name, column in columns.items()})
        frame = frame.assign(id=np.repeat(range(4), 4), item=[0, 1, 2, 3] * 4)
        frame = frame.sample(frac=1, random_state=1) if shape == "shuffled" else frame
    position = ("at_*" if shape == "wide" else "at") if placed else None
    data = read(frame, cumulative=True, position=position)
    found = np.asarray(data.times)[np.argsort(data.persons)][:, np.argsort(data.items)]
    assert_array_equal(found, expected[:, order])
    assert data.missing["times after an answer without a reading"] == 2
