"""Parameter and return types of the drop-in functions."""

from collections.abc import Sequence, Set
from enum import Enum
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmeasure.core.labels import Label


class SparseMatrix(Protocol):
    """A SciPy sparse array or matrix, described structurally to avoid importing SciPy."""

    def tocsr(self) -> Any: ...


type LabelInput = ArrayLike | SparseMatrix | Sequence[Set[Label] | Enum]
type LabelValue = Label | float | bytes | Enum | np.generic
type LabelList = ArrayLike | Sequence[LabelValue]
type TagInput = Sequence[Sequence[str]] | ArrayLike

type ClassAverage = Literal["micro", "macro", "weighted"]
type MultilabelAverage = Literal[ClassAverage, "samples"]
type Average = Literal["binary", MultilabelAverage]
type ScoreName = Literal["precision", "recall", "f-score", "jaccard"]
type SpanMode = Literal["strict", "default"]
type ZeroDivision = Literal["warn"] | float

type FloatArray = NDArray[np.float64]
type CountArray = NDArray[np.int64 | np.float64]  # the dtype depends on `sample_weight`
