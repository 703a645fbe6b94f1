"""Samejima's graded response model: logit P(score ≥ k) = step_k + slope·θ."""

from itertools import pairwise

from fastrt.model.families.family import Family
from fastrt.model.families.formula import Chance, Form, complement, exp, expit


class Graded(Family):
    title = "graded model"
    binary = False
    falling_steps = True

    def chances(self, trait: Form, steps: list[Form], extras: list[Form]) -> list[Chance]:
        logits = [step + trait for step in steps]
        between = [
            (exp(lower) - exp(upper)) * complement(lower) * complement(upper)
            for lower, upper in pairwise(logits)
        ]
        return [complement(logits[0]), *between, expit(logits[-1])]
