"""The 3PL: P(right) = guessing + (1 − guessing)·expit(intercept + slope·θ)."""

import numpy as np

from fastrt.model.families.family import Extra, Family
from fastrt.model.families.formula import Chance, Form, complement, exp
from fastrt.runtime.arrays import Floats


class ThreePL(Family):
    title = "3PL"
    # Without a prior, nearly every sample puts some item's guessing at 0.
    extras = (Extra("guessing", centre=-1.4, spread=0.5),)

    def chances(self, trait: Form, steps: list[Form], extras: list[Form]) -> list[Chance]:
        knows, guesses = steps[0] + trait, extras[0]
        wrong = complement(knows) * complement(guesses)
        return [wrong, wrong * (exp(knows) + exp(guesses) + exp(knows + guesses))]

    def first_steps(self, shares: Floats) -> Floats:
        knowing = np.clip(1 - shares[:, 0] / 0.8, 0.05, None)
        return super().first_steps(np.column_stack([1 - knowing, knowing]))
