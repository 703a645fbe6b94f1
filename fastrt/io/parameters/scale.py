"""A table's scale: its constant D, and the mean and SD of ability."""

from typing import Any

import numpy as np

from fastrt.errors import InputError, listing
from fastrt.io.parameters.table import ROUNDING, Table
from fastrt.model.population import Population
from fastrt.runtime.arrays import Floats


def check_scaling(scaling: float) -> None:
    if not 0 < scaling < 10:
        raise InputError(f"The scaling constant is usually 1 or 1.7, not {scaling}.")


def scaling_of(table: Table, stated: Floats | None, given: float) -> Any:
    if stated is None:
        return given
    if (wrong := ~np.isnan(stated) & (stated != 1) & (np.abs(stated - 1.7) > 0.05)).any():
        raise table.refuse(
            "column D is the scaling constant, which is 1 or about 1.7. If it holds intercepts, "
            "rename it to d.",
            wrong,
        )
    if given != 1 and (wrong := np.abs(stated - given) > ROUNDING).any():
        raise table.refuse(f"column D disagrees with --scaling {given:g}.", wrong)
    if np.isnan(stated).all():
        return given
    if np.nanmin(stated) != np.nanmax(stated):
        if (wrong := np.isnan(stated)).any():
            raise table.refuse("column D is blank, and differs among the other items.", wrong)
        return stated
    return np.nanmax(stated)  # It may be stated only once.


def _constant(table: Table, found: dict[str, Floats], role: str) -> float | None:
    values = found.get(role, np.empty(0))
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) > 1:
        raise table.refuse(f"the {role.replace('_', ' ')} must be the same in every row.")
    return float(distinct[0]) if len(distinct) else None


def population_of(
    table: Table, found: dict[str, Floats], given: float | None, models: list[str]
) -> Population:
    """`given` is the SD that the user named."""
    variance = _constant(table, found, "ability_variance")
    stated = [
        _constant(table, found, "ability_sd"),
        None if variance is None else max(variance, 0) ** 0.5,
        given,
    ]
    sds = [sd for sd in stated if sd is not None]
    if not all(0 < sd < np.inf and abs(sd - sds[0]) < ROUNDING for sd in sds):
        raise table.refuse(f"the SD of ability must be one positive number, not {listing(sds)}.")
    slopes = found["slope"][~np.isnan(found["slope"])]
    unit_slopes = len(slopes) > 1 and (slopes == 1).all()
    if not sds and unit_slopes and (table.find("slope") is None or "rasch" in models):
        raise table.refuse(
            "every slope is 1, as in a Rasch fit, but the SD of ability is missing. Give the root "
            "of the fit's variance as --ability-sd, or --ability-sd 1 to take the table as it is. "
            "From mirt, write all of coef(fit, simplify = TRUE), not only its $items."
        )
    return Population(mean=_constant(table, found, "ability_mean") or 0.0, sd=sds[0] if sds else 1)
