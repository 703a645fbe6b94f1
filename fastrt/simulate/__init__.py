"""Seeded data from both models, with the aberrant behaviour that the methods are meant for."""

from fastrt.simulate.banks import item_bank
from fastrt.simulate.draws import abilities, responses, times
from fastrt.simulate.exams import exam
from fastrt.simulate.tables import exam_tables
from fastrt.simulate.tailored import AdaptiveExam, adaptive
from fastrt.simulate.truth import Exam

__all__ = [
    "AdaptiveExam",
    "Exam",
    "abilities",
    "adaptive",
    "exam",
    "exam_tables",
    "item_bank",
    "responses",
    "times",
]
