"""`investigate`: the security review of a whole sitting."""

from fastrt.investigation.result import Investigation
from fastrt.investigation.review import investigate

__all__ = ["Investigation", "investigate"]
