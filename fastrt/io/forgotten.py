"""Codes that a bank's data were read with, and that a later sitting has but does not declare."""

import numpy as np

from fastrt.data.answers import normalised
from fastrt.data.checks.stops import stop, wanted
from fastrt.data.core import Data
from fastrt.data.declared import Declared
from fastrt.errors import InputError
from fastrt.io.numbers import split_codes, to_seconds


def _forgot(option: str, code: str, what: str) -> InputError:
    return stop(
        "codes",
        f"In the bank's data {code} marked {what}. If it does here too, pass "
        f"--{option.replace('_', '-')} {code} ({option} in read).",
    )


def _check_times(block: Data, declared: Declared) -> None:
    times = block.cells("times").values
    for code, typed in split_codes(list(declared.missing_times))[0].items():
        seconds = to_seconds(np.array(typed), declared.unit)
        if seconds > 0 and (times == seconds.astype(times.dtype)).any():
            raise _forgot("missing_times", code, "a missing time")


def _check_responses(block: Data, declared: Declared) -> None:
    """A bank refuses scores that it does not know, but any chosen option can count as wrong."""
    omits_named = block.declared is not None and block.declared.omit_codes
    inferred = declared.omit_codes and block.omits == "wrong" and not omits_named
    if inferred and (block.omitted or not block.cells("responses").observed().all()):
        raise _forgot("omit_codes", ",".join(declared.omit_codes), "the omitted answers")
    if block.choices is None or block.key is None:
        return
    right = {answer for answers in block.key.values() for answer in answers}
    chosen = {label for _, label in block.choices.counts()} - right
    for option in ("omit_codes", "missing_responses"):
        for code in (own for own in getattr(declared, option) if normalised(own) in chosen):
            raise _forgot(option, code, "a missing answer")


def with_codes_checked(block: Data, declared: Declared) -> Data:
    if wanted("codes", block.as_is):
        if block.times is not None and block.unit == declared.unit:
            _check_times(block, declared)
        if block.responses is not None:
            _check_responses(block, declared)
    return block
