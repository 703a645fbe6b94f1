"""Who is a rapid guesser: whoever has a response time effort of 0.90 or less.

That effort is the share of a person's times that are not rapid (Wise and Kong, 2005).
"""

from fastrt.runtime.arrays import Bools, Floats, Ints

LEAST_SHARE = 0.1
FEWEST_ANSWERS = 2
_ROUNDING = 1e-6


def is_rapid_guesser(share: Floats, n_times: Ints | None = None) -> Bools:
    """From the share of each person's times that are rapid; never where that is NaN.

    On ten items or fewer one slip of the hand makes a tenth, so given each person's number of
    times, it also takes two rapid ones.
    """
    often = share >= LEAST_SHARE - _ROUNDING
    return often if n_times is None else often & (share * n_times > FEWEST_ANSWERS - 0.5)
