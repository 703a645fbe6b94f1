"""Item analysis, each item's fit to a bank and drift from it, and DIF."""

from fastrt.item_checks.analysis import item_analysis
from fastrt.item_checks.dif.table import item_dif
from fastrt.item_checks.tables import item_drift, item_fit

__all__ = ["item_analysis", "item_dif", "item_drift", "item_fit"]
