"""The item families, by the names that users give them."""

from fastrt.model.families.family import Family
from fastrt.model.families.graded import Graded
from fastrt.model.families.partial import PartialCredit
from fastrt.model.families.rasch import Rasch
from fastrt.model.families.three_pl import ThreePL
from fastrt.model.families.two_pl import TwoPL

DEFAULT = "2pl"
FAMILIES: dict[str, Family] = {
    "2pl": TwoPL(),
    "rasch": Rasch(),
    "3pl": ThreePL(),
    "graded": Graded(),
    "partial": PartialCredit(),
}
EXTRAS = list(dict.fromkeys(extra.name for family in FAMILIES.values() for extra in family.extras))
