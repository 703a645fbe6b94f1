"""The codes for no answer that data were read with. A bank keeps them, to check later sittings."""

from typing import NamedTuple


class Declared(NamedTuple):
    """As the options of `read` with these names."""

    missing_times: tuple[str, ...] = ()
    missing_responses: tuple[str, ...] = ()
    omit_codes: tuple[str, ...] = ()
    unit: str = "s"

    @classmethod
    def of(
        cls,
        missing_times: list[str],
        missing_responses: list[str],
        omit_codes: list[str],
        unit: str,
    ) -> "Declared | None":
        """None if there are no codes."""
        codes = [tuple(map(str, own)) for own in (missing_times, missing_responses, omit_codes)]
        return cls(codes[0], codes[1], codes[2], unit) if any(codes) else None
