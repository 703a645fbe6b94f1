"""Item analysis, and each item's fit to a bank and drift from it."""

from fastrt.item_checks.analysis import item_analysis
from fastrt.item_checks.tables import item_drift, item_fit

__all__ = ["item_analysis", "item_drift", "item_fit"]
