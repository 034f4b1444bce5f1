"""Type aliases and protocols that all packages share."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type CountArray = NDArray[np.int64 | np.float64]  # float64 if the rows have sample weights
type Data = Any  # Unvalidated user input: a list, array, tensor, column or frame.
type Json = dict[str, Any]


class SparseMatrix(Protocol):
    """A SciPy sparse array or matrix, typed structurally to avoid importing SciPy."""

    def tocoo(self) -> Any:
        """Convert to coordinate format."""
