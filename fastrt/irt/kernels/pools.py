"""Stretches of packed rows that have the same items and the same number right."""

import numpy as np

from fastrt.irt.kernels.patterns import Outcomes, Packed
from fastrt.irt.kernels.runs import departures_of, typical_of
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import helper, serial


@helper
def _find_usual(packed: Packed, outcomes: Outcomes, run: int, usual: Ints) -> None:
    """By outcome, the one that its item has in the run's typical row."""
    for outcome in range(len(usual)):
        usual[outcome] = outcomes.first[outcomes.items[outcome]]
    for at in typical_of(packed, run):
        item = outcomes.items[packed.typical[at]]
        for outcome in range(outcomes.first[item], outcomes.first[item + 1]):
            usual[outcome] = packed.typical[at]


@serial
def find_pools(packed: Packed, outcomes: Outcomes, keys: Ints, first_row: Ints) -> int:
    """A pool's rows have one run, and one sum of `keys` over their outcomes.

    Fills `first_row`, and returns the number of pools, or 0 if there is no room for them.
    """
    usual, pools = np.zeros(len(keys), np.int64), 0
    for run in range(len(packed.first_row) - 1):
        _find_usual(packed, outcomes, run, usual)
        last = 0
        for row in range(packed.first_row[run], packed.first_row[run + 1]):
            key = 0
            for at in departures_of(packed, row):
                outcome = np.uint32(packed.departures[at])
                key += keys[outcome] - keys[np.uint64(usual[outcome])]
            if key != last or row == packed.first_row[run]:
                if pools + 1 >= len(first_row):
                    return 0
                first_row[pools], pools, last = row, pools + 1, key
    first_row[pools] = packed.first_row[-1]
    return pools


@serial
def tally_pools(
    packed: Packed,
    outcomes: Outcomes,
    first_row: Ints,
    masses: Floats,
    tallies: Floats,
    departed: Floats,
    pairs: Floats,
) -> None:
    """`tallies` is by pool and outcome. With δ a row's scores less the typical row's, `departed`
    gets each pool's Σ δ by item, and `pairs` gets Σ δδᵀ off the diagonal on one side, and halved
    on it."""
    usual, size, run = np.zeros(tallies.shape[1], np.int64), len(pairs), -1
    items, changes, rises = np.zeros(size, np.uint32), np.zeros(size), np.zeros(len(usual))
    for pool in range(len(tallies)):
        while first_row[pool] >= packed.first_row[run + 1]:
            run += 1
            _find_usual(packed, outcomes, run, usual)
            for each in range(len(usual)):
                zero = outcomes.first[outcomes.items[each]] + 1
                rises[each] = max(each, zero) - max(usual[each], zero)
        own, whole = tallies[pool], 0.0
        for row in range(first_row[pool], first_row[pool + 1]):
            mass, count = masses[row], np.uint64(0)
            for at in departures_of(packed, row):
                outcome = np.uint32(packed.departures[at])
                items[count], changes[count] = outcomes.items[outcome], rises[outcome]
                target, scaled = pairs[items[count]], mass * rises[outcome]
                for other in range(count):
                    target[items[other]] += scaled * changes[other]
                own[outcome] += mass
                count += np.uint64(1)
            whole += mass
        for each in range(len(usual)):
            item = outcomes.items[each]
            departed[pool, item] += own[each] * rises[each]
            pairs[item, item] += 0.5 * own[each] * rises[each] ** 2
        for each in range(len(usual)):
            if each != usual[each]:
                own[usual[each]] -= own[each]
            else:
                own[each] += whole
