"""How well each item fits a bank in new data, and whether its parameters have drifted."""

from fastrt.item_checks.tables import item_drift, item_fit

__all__ = ["item_drift", "item_fit"]
