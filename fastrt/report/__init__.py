"""One self-contained HTML report on persons and items."""

from fastrt.report.page import write_report

__all__ = ["write_report"]
