"""`score`: every per-person result in one table, block by block."""

from fastrt.scoring.plausible import plausible_values
from fastrt.scoring.reported import conversion_table
from fastrt.scoring.run import Run, Settings
from fastrt.scoring.scores import Scores, score

__all__ = ["Run", "Scores", "Settings", "conversion_table", "plausible_values", "score"]
