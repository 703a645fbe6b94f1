"""The item families, by the names that users give them."""

from fastrt.model.families.family import Family
from fastrt.model.families.two_pl import TwoPL

DEFAULT = "2pl"
FAMILIES: dict[str, Family] = {
    "2pl": TwoPL(),
}
EXTRAS = list(dict.fromkeys(extra.name for family in FAMILIES.values() for extra in family.extras))
