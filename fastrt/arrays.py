"""Names for the array types that the package passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Bools: TypeAlias = NDArray[np.bool_]

# Cells as kernels take them: flat values, item numbers, row starts (empty if dense), the
# numbers of rows and of cells in the longest row, and the steps between rows and cells.
Layout: TypeAlias = tuple[Array, Ints, Ints, int, int, int, int]


def frozen(array: Array) -> Array:
    """A read-only view. Numba compiles again for each mix of writable and read-only inputs."""
    view = array.view()
    view.setflags(write=False)
    return view
