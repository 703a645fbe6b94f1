"""The level and power of `item_dif`: python -m scripts.dif_study [REPLICATIONS] [WORD]."""

import sys
from typing import Any, NamedTuple

import numpy as np

import fastrt
from fastrt import simulate
from fastrt.item_checks import item_dif

ITEMS, SHIFTED = 30, 6


class Case(NamedTuple):
    name: str
    bank: str = "true"  # or "pooled", or "groups"
    model: str = "2pl"
    shift: float = 0.6  # logits against the last group; a third of it in log seconds
    groups: int = 2
    persons: int = 1000  # in each
    shifted: int = SHIFTED


CASES = [
    Case("true bank"),
    Case("pooled fit", "pooled"),
    Case("fit with groups", "groups"),
    Case("favouring the less able", "pooled", shift=-0.6),
    Case("a third of the items", "pooled", shifted=10),
    Case("no DIF", "pooled", shifted=0),
    Case("no DIF, 100 each", persons=100, shifted=0),
    Case("five groups", groups=5),
    Case("no DIF, 50 groups of 60", groups=50, persons=60, shifted=0),
    *(Case(model, model=model) for model in ("rasch", "3pl", "graded", "partial")),
]


def sitting(case: Case, rng: np.random.Generator) -> tuple[fastrt.Data, fastrt.ItemBank]:
    """The first group and the last are an SD apart, in ability and in speed."""
    bank = simulate.item_bank(ITEMS, seed=int(rng.integers(1 << 31)), model=case.model)
    if case.model == "2pl":  # with weaker and more extreme items than the simulator's
        slope = rng.lognormal(0.1, 0.3, ITEMS)
        bank = bank.replace(slope=slope, steps=-slope[:, None] * rng.normal(size=(ITEMS, 1)))
    shift = case.shift * (np.arange(ITEMS) < case.shifted)
    by_step = np.arange(1, bank.steps.shape[1] + 1) if case.model == "partial" else 1
    moved = bank.replace(steps=bank.steps - shift[:, None] * by_step, beta=bank.beta + shift / 3)
    times, responses = [], []
    for group, mean in enumerate(np.linspace(0.5, -0.5, case.groups)):
        own = moved if group == case.groups - 1 else bank
        theta, tau = rng.normal(mean, 1, (2, case.persons))
        responses.append(simulate.responses(theta, own, rng))
        times.append(simulate.times(0.3 * tau, own, rng))
    arrays = np.vstack(times), np.vstack(responses)
    labels = np.repeat(np.arange(case.groups), case.persons)
    data = fastrt.Data.from_arrays(*arrays, group=labels, items=bank.names)
    if case.bank != "true":
        seen = data if case.bank == "groups" else fastrt.Data.from_arrays(*arrays, items=bank.names)
        bank = fastrt.fit_irt(seen, case.model).bank.join(fastrt.fit_lognormal(seen, "ml").bank)
    return data, bank


def rates(case: Case, replications: int) -> dict[str, Any]:
    rng = np.random.default_rng(1)
    tables = [item_dif(*sitting(case, rng)) for _ in range(replications)]
    found = {}
    for kind, prefix, size in (("answers", "", "logit_gap"), ("times", "time_", "log_time_gap")):
        flags, p, sizes = (
            np.array([table[name] for table in tables])
            for name in (f"{prefix}dif_flag", f"{prefix}dif_p", size)
        )
        if case.shifted:
            found[f"{kind} found"] = flags[:, : case.shifted].mean()
            found[f"{kind} size"] = np.nanmean(sizes[:, : case.shifted])
        found[f"{kind} false"] = flags[:, case.shifted :].mean()
        found[f"{kind} p<.05"] = (p[:, case.shifted :] < 0.05).mean()
    return found


def main(replications: str = "100", word: str = "") -> None:
    for case in CASES:
        if word in case.name:
            found = rates(case, int(replications))
            print(f"{case.name}:", ", ".join(f"{k} {v:.3f}" for k, v in found.items()), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
