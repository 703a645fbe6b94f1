"""Item analysis, how well each item fits a bank in new data, and whether its parameters have drifted."""

from fastrt.item_checks.analysis import item_analysis
from fastrt.item_checks.tables import item_drift, item_fit

__all__ = ["item_analysis", "item_drift", "item_fit"]
