"""Whether a programme's rules suit the items and the population of its bank."""

from itertools import compress
from typing import TYPE_CHECKING

from fastrt.errors import InputError, listing
from fastrt.model.traits import check_traits

if TYPE_CHECKING:
    from fastrt.model.bank import ItemBank

_FARTHEST_CUT = 10  # SDs of ability from its mean


def check_rules(bank: "ItemBank") -> None:
    rules, known = bank.rules, set(bank.names)
    if lacking := [name for name in rules.unscored if name not in known]:
        raise InputError(f"The bank lacks the unscored items {listing(lacking)}.")
    if len(rules.unscored) == len(bank):
        raise InputError("Every item is unscored. Name only the pretest items in --unscored.")
    if (rules.scale or rules.cuts) and "responses" not in bank.kinds:
        raise InputError("A scale and cuts apply to ability, but there are only times.")
    if traits := bank.population.traits:
        check_traits(traits, list(compress(bank.names, bank.responses.used)))
        if rules.scale or rules.cuts:
            raise InputError(
                f"A scale and cuts apply to one trait, but there are {listing(traits)}. Leave "
                "out --scale and --cuts, or give them to the bank of one: bank.trait(name)."
            )
        return
    mean, sd = bank.population.prior
    for (name, score), theta in zip(rules.cut_scores.items(), rules.theta_cuts, strict=True):
        if abs(theta - mean) > _FARTHEST_CUT * sd:
            raise InputError(
                f"The cut {name!r} at {score:g} means an ability of {theta:.3g}, which nobody "
                "has. Cuts are scaled scores, or theta without a scale, and never raw scores. "
                "Pass --scale SLOPE,INTERCEPT, or look the cut up with conversion-table."
            )
