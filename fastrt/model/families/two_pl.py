"""The two-parameter logistic model: logit P(right) = intercept + slope·θ."""

from fastrt.model.families.family import Family
from fastrt.model.families.formula import Chance, Form, complement, expit


class TwoPL(Family):
    title = "2PL"

    def chances(self, trait: Form, steps: list[Form], extras: list[Form]) -> list[Chance]:
        logit = steps[0] + trait
        return [complement(logit), expit(logit)]
