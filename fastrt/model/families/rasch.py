"""The Rasch model: a 2PL whose slopes are 1, so that the trait's SD is estimated."""

from fastrt.model.families.two_pl import TwoPL


class Rasch(TwoPL):
    title = "Rasch model"
    unit_slope = True
    first_slope = 1.0
