"""One self-contained HTML report on scores, items and persons."""

from fastrt.report.writing import write_report

__all__ = ["write_report"]
