"""Tables from simulated exams, and comparisons of results."""

import numpy as np
import pandas as pd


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
