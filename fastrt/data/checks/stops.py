"""How a check is waived, and how it stops a job."""

from collections.abc import Collection

from fastrt.errors import InputError


def wanted(check: str, as_is: Collection[str]) -> bool:
    return check not in as_is and "all" not in as_is


def stop(check: str, cause: str) -> InputError:
    return InputError(
        f"{cause} To take the data as they are, pass --as-is {check} (as_is={check!r} in Python)."
    )
