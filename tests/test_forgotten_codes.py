"""A later sitting that is scored without the codes that its bank's data were read with."""

import numpy as np
import pytest
from helpers import wide

from fastrt import InputError, ItemBank, calibrate, read, score, simulate

pytestmark = pytest.mark.usefixtures("folder")
CODES = {"missing_times": [99], "missing_responses": [0]}


@pytest.fixture(scope="module")
def sitting():
    """Option 1 is right. The first person has a coded time and a coded answer."""
    exam = simulate.exam(200, 6, seed=1)
    frame = wide(exam)
    frame.iloc[:, 7:] = (2 - exam.responses).astype(frame.iloc[:, 7].dtype)
    frame.iloc[0, [1, 7]] = 99, 0
    return frame, dict.fromkeys(exam.bank.names, "1")


def test_codes_that_would_count_as_a_time_or_a_wrong_answer(sitting):
    frame, key = sitting
    calibrate(frame, key=key, nulls=False, **CODES).save("bank.json")
    bank, later = ItemBank.load("bank.json"), frame[:3]
    found = score(later, bank, **CODES)
    assert (found.n_times[0], found.n_responses[0]) == (5, 5)
    for source in (later, read(later), read(later, key=key)):
        with pytest.raises(InputError, match="--missing-times 99"):
            score(source, bank)
    with pytest.raises(InputError, match="--missing-responses 0"):
        score(later, bank, missing_times=[99])
    with pytest.raises(InputError, match="--missing-responses 0"):
        calibrate(frame, anchors=bank, missing_times=[99])
    assert score(later, bank, as_is="codes").n_responses[0] == 6
    assert score(frame[1:4], bank).n_responses.tolist() == [6] * 3
    marks = np.array([[0, 1, 1, 0, 0, 1]])  # Here 0 is a score.
    assert score(marks, bank, scored=True).n_responses[0] == 6


def test_cells_that_would_be_taken_for_omits(sitting):
    frame, key = sitting
    frame = frame.drop(columns=frame.columns[1:7]).astype(object)
    frame.iloc[1, 1] = None  # not shown
    bank = calibrate(frame, key=key, omits="wrong", omit_codes=[0], nulls=False)
    assert score(frame[:3], bank, omit_codes=[0]).n_responses.tolist() == [6, 5, 6]
    with pytest.raises(InputError, match="--omit-codes 0"):
        score(frame[1:3], bank)
