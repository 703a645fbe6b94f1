"""`calibrate`: both models, and the null distributions that screening needs."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import attrgetter
from typing import Any

from fastrt.choices import RESPONSE_METHODS, TIME_METHODS
from fastrt.data.core import Data, Kind
from fastrt.errors import InputError, check_choice
from fastrt.io.inputs import kept_blocks
from fastrt.model.bank import ItemBank
from fastrt.runtime.blocks import Blocks


def fit_models(
    blocks: Blocks[Data],
    kinds: Sequence[Kind],
    time_method: str,
    response_method: str,
    anchors: ItemBank | None = None,
    seed: int | None = 0,
    **response_options: Any,
) -> ItemBank:
    banks = []
    for kind in kinds:
        own = anchors if anchors is not None and kind in anchors.kinds else None
        fit: Any
        if kind == "times":
            from fastrt.timing.fit import fit_lognormal

            fit = fit_lognormal(blocks, time_method, anchors=own, seed=seed)
        else:
            from fastrt.irt.fit import fit_irt

            fit = fit_irt(
                blocks, method=response_method, anchors=own, seed=seed, **response_options
            )
        if not fit.converged:
            raise InputError(
                f"{fit.message} Try the default method, add persons, or leave items out."
            )
        banks.append(fit.bank)
    return reduce(ItemBank.join, banks)


def calibrate(
    data: Any,
    time_method: str = "ml",
    response_method: str = "auto",
    *,
    model: str | Mapping[Any, str] | None = None,
    guessing: float | None = None,
    anchors: ItemBank | None = None,
    seed: int | None = 0,
    nulls: bool = True,
    **options: Any,
) -> ItemBank:
    """Fit a model to each measure in the data, and with `nulls` what screening needs.

    `data` may also be paths, which are streamed, or a Dask dataframe. `options` are then those
    of `read`, and `client` names a Dask client. A fit that does not converge is an error.
    """
    check_choice("time_method", time_method, TIME_METHODS)
    check_choice("response_method", response_method, RESPONSE_METHODS)
    blocks = kept_blocks(data, options, scores=model is not None)
    model = "2pl" if model is None else model
    kinds = next(iter(blocks.map(attrgetter("kinds"))))
    bank = fit_models(
        blocks, kinds, time_method, response_method, anchors, seed, model=model, guessing=guessing
    )
    if not nulls:
        return bank
    from fastrt.security.null_fit import FEWEST_PERSONS, fit_nulls

    fitted = fit_nulls(blocks, bank)
    few = [] if fitted else [f"Null distributions for screening need {FEWEST_PERSONS} persons."]
    return bank.replace(nulls=fitted, notes=bank.notes + few)
