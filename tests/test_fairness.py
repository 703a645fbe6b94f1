import pickle
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same

import fastrt
from fastrt import simulate
from fastrt.security.fairness import count_by_group


@pytest.fixture(scope="module")
def sitting():
    exam, rng = simulate.exam(600, 12, 1), np.random.default_rng(1)
    group = rng.choice(np.array(["10", "9", "2", None]), 600)
    exam.times[group == "2"] = np.nan
    data = fastrt.Data.from_arrays(exam.times, exam.responses, group=group)
    counts, weights = rng.integers(1, 4, 600).astype(float), rng.uniform(0.5, 2, 600)
    return replace(data, counts=counts, weights=weights), exam.bank


def screened(data, bank):
    return fastrt.screen(data, bank, level=0.1, model_nulls=True)


def test_rates_are_those_of_the_tested_by_weight(sitting):
    data, bank = sitting
    found = screened(data, bank)
    table = count_by_group(found).table().to_pandas().set_index("group")
    assert list(table.index) == ["2", "9", "10", "(missing)"]
    rows = found.to_pandas().assign(n=data.counts, mass=data.counts * data.weights)
    for name, own in rows.groupby(pd.Series(data.group.to_pylist()).fillna("(missing)")):
        assert table.persons[name] == own.n.sum()
        for test in ("time_fit", "response_fit"):
            flagged, tested = own[own[f"{test}_flag"]], own.dropna(subset=f"{test}_p")
            rate = flagged.mass.sum() / tested.mass.sum() if len(tested) else np.nan
            assert table[f"{test}_flagged"][name] == flagged.n.sum()
            assert table[f"{test}_rate"][name] == pytest.approx(rate, nan_ok=True)
    assert np.isnan(table.time_fit_rate["2"])


def test_blocks_with_other_groups_add_up(sitting):
    data, bank = sitting
    order = np.argsort(data.group.fill_null("").to_pylist())
    parts = [count_by_group(screened(data.take(rows), bank)) for rows in np.split(order, 3)]
    total, whole = (
        reduce(add, pickle.loads(pickle.dumps(parts))),
        count_by_group(screened(*sitting)),
    )
    for test in ("time_fit", "response_fit"):
        names = ["group", "persons", f"{test}_flagged", f"{test}_rate"]
        assert_same(total.table().to_pandas()[names], whole.table().to_pandas()[names])


def test_the_summary_stays_short():
    exam = simulate.exam(3000, 6, 1)
    group = np.maximum(np.arange(3000), 499)
    found = count_by_group(screened(fastrt.Data.from_arrays(exam.times, group=group), exam.bank))
    lines = found.summary()
    assert len(found.table()) == 2501
    assert len(lines) == 3
    assert lines[0].startswith("Flagged in group '499' (500 persons): ")
    assert count_by_group(screened(exam.data, exam.bank)) is None
