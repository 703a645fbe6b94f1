"""Plots. Each takes matplotlib axes, or makes new ones, and returns them.

Series differ in line or marker as well as in colour, so they can be told apart in grey.
"""

from fastrt.plot.curves import bias_corrections, category_curves, information, item_curves
from fastrt.plot.drawing import COLOURS, style
from fastrt.plot.items import item_fit_curve, item_options, item_times
from fastrt.plot.persons import person_responses, person_times, person_weights
from fastrt.plot.scores import precision, score_distribution, speed_against_ability
from fastrt.plot.speed import (
    group_times,
    median_times,
    ml_against_robust,
    residuals,
    speed_by_estimator,
    weight_functions,
)

__all__ = [
    "COLOURS",
    "bias_corrections",
    "category_curves",
    "group_times",
    "information",
    "item_curves",
    "item_fit_curve",
    "item_options",
    "item_times",
    "median_times",
    "ml_against_robust",
    "person_responses",
    "person_times",
    "person_weights",
    "precision",
    "residuals",
    "score_distribution",
    "speed_against_ability",
    "speed_by_estimator",
    "style",
    "weight_functions",
]
