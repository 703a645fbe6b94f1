"""Robust working speed from response times, and item response models with bias reduction."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastrt.calibration import calibrate
    from fastrt.data.core import Data
    from fastrt.errors import InputError
    from fastrt.investigation import investigate
    from fastrt.io.reader import read
    from fastrt.irt.ability import estimate_ability
    from fastrt.irt.fit import fit_2pl, fit_irt
    from fastrt.joint.fit import fit_joint
    from fastrt.model.bank import ItemBank
    from fastrt.scoring import conversion_table, plausible_values, score
    from fastrt.security.persons import screen
    from fastrt.timing.fit import fit_lognormal
    from fastrt.timing.speed import estimate_speed

__version__ = "0.2.0"
__all__ = [
    "Data",
    "InputError",
    "ItemBank",
    "calibrate",
    "conversion_table",
    "estimate_ability",
    "estimate_speed",
    "fit_2pl",
    "fit_irt",
    "fit_joint",
    "fit_lognormal",
    "investigate",
    "plausible_values",
    "read",
    "score",
    "screen",
]

# Loaded on first use, so that `fastrt --help` needs neither NumPy nor Numba.
_HOMES = {
    "Data": "data.core",
    "InputError": "errors",
    "ItemBank": "model.bank",
    "calibrate": "calibration",
    "conversion_table": "scoring",
    "estimate_ability": "irt.ability",
    "estimate_speed": "timing.speed",
    "fit_2pl": "irt.fit",
    "fit_irt": "irt.fit",
    "fit_joint": "joint.fit",
    "fit_lognormal": "timing.fit",
    "investigate": "investigation",
    "plausible_values": "scoring",
    "read": "io.reader",
    "score": "scoring",
    "screen": "security.persons",
}


def __getattr__(name: str) -> Any:
    if name in ("item_checks", "plot", "report", "simulate"):
        return import_module(f"fastrt.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'fastrt' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"fastrt.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
