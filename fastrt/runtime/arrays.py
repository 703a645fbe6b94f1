"""Names for the array types that the package passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Bools: TypeAlias = NDArray[np.bool_]


def frozen(array: Array) -> Array:
    """A read-only view. Numba compiles again for each mix of writable and read-only inputs."""
    view = array.view()
    view.setflags(write=False)
    return view
