"""Write tests/data/jags.json: a small simulated sample, and JAGS's posterior for it.

Needs R with rjags. Run from the project's folder: python -m scripts.jags_reference
"""

import json
from pathlib import Path

import numpy as np

from bench.r_peers import fit_in_r
from fastrt import simulate

times = simulate.exam(40, 6, 1, missing=0.15).times.round(1)
posterior = fit_in_r("jags", times, 400_000)
del posterior["seconds"]
posterior["times"] = np.where(np.isnan(times), None, times).tolist()
Path("tests/data/jags.json").write_text(json.dumps(posterior) + "\n")
