"""Whether a count of flags is more than chance gives."""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc, ndtr, ndtri

from fastrt.security.skewed import CUTOFF_VARIANCE

_SIGNIFICANT, _CLEARLY = 0.01, 0.001
# Times the expected count. In a large sitting any excess is significant, so it needs size too.
_NOTABLE, _MORE, _FAR_MORE, _FEWER = 1.25, 1.5, 3.0, 0.6
_RARELY = 0.05  # the share of ordinary sittings in which something may stand out
_ERRORS = np.linspace(-8, 8, 161)  # of a fitted cut-off, in its standard errors


class Tally(NamedTuple):
    flagged: int
    tested: int
    expected: float
    p: float  # the chance of as many flags or more

    @property
    def exceeds(self) -> bool:
        return self.p < _SIGNIFICANT and self.flagged >= _NOTABLE * self.expected

    @property
    def verdict(self) -> str:
        ratio = self.flagged / self.expected
        if self.exceeds:
            if ratio >= _FAR_MORE and self.p < _CLEARLY:
                return "far more than chance gives"
            return "more than chance gives" if ratio >= _MORE else "a little more than chance gives"
        if ratio >= _MORE:
            return "not clearly more than chance gives"
        return "about what chance gives" if ratio >= _FEWER else "no more than chance gives"

    @property
    def outstanding_p(self) -> float:
        """A count that chance explains may still hold a record that it does not: one under this."""
        return min(_RARELY, self.expected) / self.tested

    @property
    def by_chance(self) -> str:
        """The expected count, in words."""
        return "under 1" if self.expected < 0.95 else f"about {self.expected:,.0f}"

    @property
    def explained(self) -> str:
        """How much of the flagged chance alone accounts for."""
        if not self.exceeds:
            return "Chance alone could account for " + ("it." if self.flagged == 1 else "them all.")
        tenths = round(10 * self.expected / self.flagged)
        share = f"roughly {tenths} in 10" if tenths else "under 1 in 10"
        return f"Chance alone accounts for {share} of them."


def against_chance(
    flagged: int, tested: int, level: float, fitted_on: float = np.inf, together: float = 1
) -> Tally:
    """The count is binomial, at a rate that varies with the error in a cut-off which was
    `fitted_on` so many persons. One chance event may flag several persons `together`."""
    variance = CUTOFF_VARIANCE / fitted_on
    # The cut-off is widened for its own error, which keeps the mean rate at the level.
    rates = ndtr(ndtri(level) * np.sqrt(1 + variance) + np.sqrt(variance) * _ERRORS)
    events, trials = flagged / together, tested / together
    tails = betainc(events, trials - events + 1, rates) if flagged else np.ones(len(rates))
    p = np.average(tails, weights=np.exp(-(_ERRORS**2) / 2))
    return Tally(flagged, tested, level * tested, float(p))
