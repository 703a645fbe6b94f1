"""A stored bank gives the scores of the release that wrote it. See scripts/released_scores.py."""

import pandas as pd
import pytest
from conftest import ROOT

import fastrt

DATA = ROOT / "tests" / "data"
RELEASED = pd.read_csv(DATA / "bank_v1_scores.csv", index_col=["method", "ability_method"])


@pytest.mark.parametrize(("method", "ability_method"), list(RELEASED.index.unique()))
def test_the_version_1_bank_gives_the_same_scores(folder, method, ability_method):
    fastrt.score(
        DATA / "bank_v1_sample.csv",
        fastrt.ItemBank.load(DATA / "bank_v1.json"),
        method=method,
        ability_method=ability_method,
        screen=True,
        compromised=["2", "4"],
    ).save("scores.csv")
    expected = RELEASED.loc[[(method, ability_method)]].reset_index(drop=True)
    # These two now also follow the change test, whose short side needs two of five times.
    faster = expected.change_flag & (expected.change_direction == "faster")
    faster &= expected.n_times == 5
    expected["warm_up"] |= faster & (expected.change_point == 2)
    expected["speeded"] |= faster & (expected.change_point == 3)
    found = pd.read_csv("scores.csv")[expected.columns]
    # The p-value of preknowledge now cuts pauses short.
    data, bank = (
        fastrt.read(DATA / "bank_v1_sample.csv"),
        fastrt.ItemBank.load(DATA / "bank_v1.json"),
    )
    paused = (fastrt.estimate_speed(data, bank, details=True).residuals > 2).any(axis=1)
    expected.loc[paused, "preknowledge_p"] = found.preknowledge_p[paused]
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-6, atol=1e-7)
