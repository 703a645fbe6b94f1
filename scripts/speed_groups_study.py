"""How often 95% intervals for the population of speed cover. Argument: replications."""

import sys

import numpy as np

import fastrt

PERSONS, ITEMS = 900, 12
MEANS, SDS, EFFECTS = np.array([0, 0.4, -0.3]), np.array([0.3, 0.2, 0.4]), np.array([0.05, -0.1])
ALPHA, BETA = np.linspace(1.5, 2.5, ITEMS), np.linspace(3, 4, ITEMS)


def covered(case: str, rng: np.random.Generator) -> list[float]:
    """Each group lacks another third of the items."""
    group, covariates = np.arange(PERSONS) % 3, rng.normal(size=(PERSONS, 2))
    weights = rng.lognormal(0, 0.6, PERSONS) if case == "weights" else None
    for own in (group == number for number in range(3)):
        covariates[own] -= np.average(covariates[own], 0, None if weights is None else weights[own])
    tau = MEANS[group] + covariates @ EFFECTS + SDS[group] * rng.normal(size=PERSONS)
    times = np.exp(BETA - tau[:, None] + rng.normal(size=(PERSONS, ITEMS)) / ALPHA)
    times[np.arange(ITEMS) % 3 == group[:, None]] = np.nan
    speed = fastrt.fit_lognormal(
        fastrt.Data.from_arrays(times, group=group, covariates=covariates),
        "robust" if case == "robust" else "ml",
        weights=weights,
        anchors=fastrt.ItemBank(alpha=ALPHA[:4], beta=BETA[:4]) if case == "anchors" else None,
    ).bank.speed_population
    assert speed is not None
    effects, errors = (list(own.values()) for own in (speed.coefficients, speed.coefficients_se))
    return [
        np.mean((np.abs(speed.mean - MEANS) < 1.96 * speed.mean_se)[speed.mean_se > 0]),
        np.mean(np.abs(effects - EFFECTS) < 1.96 * np.array(errors)),
        np.mean(np.abs(speed.sd - SDS) < 1.96 * speed.sd_se),
    ]


if __name__ == "__main__":
    print("case     means  coefficients  SDs")
    for name in ("ml", "weights", "anchors", "robust"):
        generator = np.random.default_rng(1)
        shares = np.mean([covered(name, generator) for _ in range(int(sys.argv[1]))], axis=0)
        print(f"{name:8}", *(f"{share:.1%}" for share in shares), sep="  ", flush=True)
