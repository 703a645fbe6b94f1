"""How often the intervals for a population's figures cover the truth, for docs/studies.md.

Run from the project's folder: python -m scripts.population_study
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

import fastrt
from scripts.pages import markdown_table, rewrite

TRUTH = {"group mean": 0.5, "group SD": 0.8, "coefficient": 0.3, "correlation": 0.4}
_ITEMS = 15


def sample(persons: int, seed: int, weighted: bool) -> fastrt.Data:
    rng = np.random.default_rng(seed)
    group, covariate = np.arange(persons) % 2, rng.normal(size=persons)
    weights = rng.uniform(0.3, 3, persons) if weighted else np.ones(persons)
    for own in (group == 0, group == 1):  # A group's mean is that of its own persons' covariates.
        covariate[own] -= np.average(covariate[own], weights=weights[own])
    residual = rng.normal(size=persons) * np.where(group, TRUTH["group SD"], 1)
    theta = TRUTH["group mean"] * group + TRUTH["coefficient"] * covariate + residual
    spread, rho = np.sqrt((1 + TRUTH["group SD"] ** 2) / 2), TRUTH["correlation"]
    speed = 0.3 * (rho * residual / spread + np.sqrt(1 - rho**2) * rng.normal(size=persons))
    chances = expit(rng.normal(size=_ITEMS) + np.outer(theta, rng.uniform(0.8, 2, _ITEMS)))
    times = np.exp(4 - speed[:, None] + rng.normal(0, 0.5, chances.shape))
    described = {"group": group, "covariates": {"x": covariate}}
    data = fastrt.Data.from_arrays(times, rng.random(chances.shape) < chances, **described)
    return replace(data, weights=weights) if weighted else data


def covered(data: fastrt.Data) -> list[bool]:
    ability, joint = fastrt.fit_irt(data).bank.population, fastrt.fit_joint(data)
    found = [
        (ability.mean[1], ability.mean_se[1]),
        (ability.sd[1], ability.sd_se[1]),
        (ability.coefficients["x"], ability.coefficients_se["x"]),
        (joint.correlation, joint.correlation_se),
    ]
    return [
        abs(value - truth) < 1.96 * error
        for (value, error), truth in zip(found, TRUTH.values(), strict=True)
    ]


def coverage(weighted: bool, samples: int = 600) -> np.ndarray:
    return np.mean([covered(sample(1500, seed, weighted)) for seed in range(samples)], axis=0)


if __name__ == "__main__":
    rows = (
        [name, *(f"{share:.1%}" for share in coverage(weighted))]
        for name, weighted in (("none", False), ("from 0.3 to 3", True))
    )
    rewrite("studies.md", "coverage", markdown_table(["Weights", *TRUTH], rows))
