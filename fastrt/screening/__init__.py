"""Statistics and flags for persons, and fit and drift for items."""

from fastrt.screening.items import item_drift, item_fit

__all__ = ["item_drift", "item_fit"]
