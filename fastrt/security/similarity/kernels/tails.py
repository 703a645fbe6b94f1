"""The chance that a partner's answers come as close as they did to a person's own.

With the person's residuals r held fixed, the product T = Σ r·(e − P) is a sum of independent terms,
one for each common item, where e marks the option that the partner draws with chances P. With K its
cumulant generating function and K′(s) = T, let w² = 2(sT − K(s)) and u² = s²K″(s). The tail is that
of the normal deviate w + log(u/w)/w (Barndorff-Nielsen, 1986), and never above exp(−w²/2), which is
exact where T can be no larger.
"""

import math

import numpy as np

from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel, helper
from fastrt.runtime.numerics import exp, log, padded, scratch, span
from fastrt.runtime.simd import LANES, lane_sum, load, splat
from fastrt.security.similarity.kernels.sheets import Sheets

FIELDS = 6
DEVIATE, LOG_BOUND, PRODUCT, COMMON, MATCHES, EXPECTED = range(FIELDS)
_CENTRAL = 0.5  # SDs, within which the normal law serves
_TOLERANCE, _MOST_STEPS, _TINY = 0.03, 60, 1e-9


@helper
def _cumulants(
    terms: Floats, chances: Floats, width: int, length: int, tilt: float
) -> tuple[float, float, float]:
    """K and its first two derivatives. Terms are by option and item, and at most 0."""
    value, first, second = splat(0.0), splat(0.0), splat(0.0)
    for item in range(0, length, LANES):
        mass, mean, square = splat(0.0), splat(0.0), splat(0.0)
        for option in range(width):
            term = load(terms, option, item)
            tilted = load(chances, option, item) * exp(term * tilt)
            mass += tilted
            mean += tilted * term
            square += tilted * term * term
        inverse = 1.0 / mass
        value += log(mass)
        first += mean * inverse
        second += (square - mean * mean * inverse) * inverse
    return lane_sum(value), lane_sum(first), lane_sum(second)


@helper
def _tail(
    terms: Floats,
    chances: Floats,
    width: int,
    length: int,
    total: float,
    excess: float,
    variance: float,
) -> tuple[float, float]:
    """The deviate and the log of the bound, for a `total` that lies `excess` above its mean."""
    if variance < _TINY:
        return 0.0, 0.0
    if excess < _CENTRAL * math.sqrt(variance):
        return excess / math.sqrt(variance), 0.0
    tilt, low, high = min(excess / variance, 3.0), 0.0, math.inf
    value, gap, second = 0.0, 0.0, 1.0
    for _ in range(_MOST_STEPS):
        value, first, second = _cumulants(terms, chances, width, length, tilt)
        gap, second = total - first, max(second, _TINY)
        if abs(gap) < _TOLERANCE * math.sqrt(second):
            break
        low, high = (tilt, high) if gap > 0 else (low, tilt)
        tilt = min(tilt + gap / second, 2 * tilt + 1)
        if not low < tilt < high:
            tilt = (low + high) / 2
    else:
        return 0.0, 0.0
    rate = max(tilt * total - value + gap * gap / (2 * second), _TINY)
    root = math.sqrt(2 * rate)
    return root + math.log((tilt + gap / second) * math.sqrt(second) / root) / root, -rate


@Kernel
def pair_tails(
    part: int,
    parts: int,
    sheets: Sheets,
    chances: Floats,
    nodes: Ints,
    longest: int,
    persons: Ints,
    partners: Ints,
    out: Floats,
) -> None:
    """`partners` has a row for each of `persons`, with -1 for none. `out` is by field too."""
    items, width = chances.shape[1], chances.shape[2]
    places = np.zeros(items, np.int64)  # among the person's own answers, from 1
    own = np.zeros((longest + 1, width))  # residuals, less that of the chosen option
    terms, theirs = scratch(width, longest), scratch(width, longest)
    for index in span(part, parts, len(persons)):
        person = persons[index]
        first, node = sheets.starts[person], nodes[person]
        for cell in range(first, sheets.starts[person + 1]):
            item, chosen = sheets.items[cell], sheets.options[cell]
            places[item] = cell - first + 1
            top = 1.0 - chances[node, item, chosen]
            for option in range(width):
                below = -chances[node, item, option] - top
                own[places[item], option] = 0.0 if option == chosen else below
        for rank in range(partners.shape[1]):
            partner = partners[index, rank]
            if partner < 0:
                continue
            common, matches, their_node = 0, 0, nodes[partner]
            total, centre, variance, expected = 0.0, 0.0, 0.0, 0.0
            for cell in range(sheets.starts[partner], sheets.starts[partner + 1]):
                item = sheets.items[cell]
                place = places[item]
                if place:
                    mean, square, agreement = 0.0, 0.0, 0.0
                    for option in range(width):
                        term, chance = own[place, option], chances[their_node, item, option]
                        terms[option, common], theirs[option, common] = term, chance
                        mean += chance * term
                        square += chance * term * term
                        agreement += chance * chances[node, item, option]
                    total += own[place, sheets.options[cell]]
                    matches += sheets.options[cell] == sheets.options[first + place - 1]
                    centre += mean
                    variance += square - mean * mean
                    expected += agreement
                    common += 1
            for spare in range(common, padded(common)):
                for option in range(width):
                    terms[option, spare], theirs[option, spare] = 0.0, 1.0 / width
            deviate, bound = _tail(terms, theirs, width, common, total, total - centre, variance)
            out[DEVIATE, index, rank], out[LOG_BOUND, index, rank] = deviate, bound
            out[PRODUCT, index, rank], out[COMMON, index, rank] = total - centre, common
            out[MATCHES, index, rank], out[EXPECTED, index, rank] = matches, expected
        for cell in range(first, sheets.starts[person + 1]):
            places[sheets.items[cell]] = 0
