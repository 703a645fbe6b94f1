"""The item families, by the names that users give them."""

from fastrt.model.families.family import Family
from fastrt.model.families.two_pl import TwoPL

FAMILIES: dict[str, Family] = {
    "2pl": TwoPL(),
}
