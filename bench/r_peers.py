"""Running the R packages of `peers.R`."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np


def fit_in_r(peer: str, data: np.ndarray, *more: Any) -> dict[str, Any]:
    """The peer's estimates, and the `seconds` that fitting took."""
    with tempfile.TemporaryDirectory() as folder:
        given, result = Path(folder, "data.csv"), Path(folder, "result.json")
        np.savetxt(given, data, "%.17g", ",")
        given.write_text(given.read_text().replace("nan", "NA"))
        script = Path(__file__).with_name("peers.R")
        subprocess.run(["Rscript", script, peer, given, result, *map(str, more)], check=True)
        return json.loads(result.read_text())
