"""The interface of tabular formats: column names, a row sample, and batches of all rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fmeasure.core.types import Array
from fmeasure.io.sources import Source

SAMPLE_ROW_COUNT = 2000  # leading rows from which a table's layout and roles are inferred

type Chunk = Any  # one column of one batch: an Arrow array, a list or a NumPy array


class ColumnRequest(NamedTuple):
    """A column to read, and the function that reduces its chunks, which may run on any thread."""

    column_index: int
    reduce: Callable[[Chunk], Any]
    is_categorical: bool = False  # whether the column has few distinct values


class Batch(NamedTuple):
    """Consecutive rows of the requested columns."""

    row_count: int
    columns: Sequence[Any]  # the result of `ColumnRequest.reduce` for each request
    line_numbers: Array | range | None = (
        None  # the line number of each row, if the format has lines
    )

    def offset_lines(self, first_line: int) -> Batch:
        """Convert block-relative `lines` to line numbers, for a block that starts at `first_line`.

        If `lines` is not an array, each line of the block is one row.
        """
        if isinstance(self.line_numbers, np.ndarray):
            return self._replace(line_numbers=self.line_numbers + first_line)
        return self._replace(line_numbers=range(first_line, first_line + self.row_count))


class TableFile(ABC):
    """An open file of rows and columns."""

    source: Source
    column_names: list[str]
    sample: list[Sequence[Any]]  # up to SAMPLE_ROW_COUNT leading rows
    notes: list[str]
    has_header = True
    id_column_index: int | None = None  # the index of the key column, if the format defines one
    index_columns: Collection[str] = ()  # the columns that pandas saved as its index
    has_decimal_comma = False  # whether 1,250 unambiguously means 1.25
    blank_lines: Sequence[int] = ()  # line numbers, set after a single-column file is read

    @abstractmethod
    def iterate_batches(self, requests: Sequence[ColumnRequest]) -> Iterator[Batch]:
        """Yield all rows of the requested columns, in file order."""

    def unquote(self, text: str) -> str:
        """Remove any quoting that the parser left around `text`."""
        return text

    def discover_columns(self) -> None:
        """Add the columns that first occur after the sample, if the format allows that."""
        return

    def expose_default_index(self) -> None:
        """Add the row numbers as a column, if pandas saved them as an unnamed index."""
        return

    def validate_boundary_rows(
        self, scored_indices: Sequence[int], label_counts: Mapping[str, int]
    ) -> list[str]:
        """Raise InputError if the first or last row is not data, and otherwise return notes.

        `label_counts` is the frequency of each label in the columns at `scored_indices`.
        """
        return []


class InMemoryFile(TableFile):
    """A table whose columns are fully loaded, as lists or NumPy arrays of equal length."""

    def __init__(
        self,
        source: Source,
        columns: Mapping[str, Chunk],
        line_numbers: Array | None = None,
        id_column: int | None = None,
        has_header: bool = True,
    ) -> None:
        self.has_header = has_header
        self.source = source
        self.column_names = list(columns)
        self.notes = []
        self.id_column_index = id_column
        self._chunks = list(columns.values())
        self._line_numbers = line_numbers
        self.sample = list(zip(*map(_sample_column, self._chunks), strict=True))

    def iterate_batches(self, requests: Sequence[ColumnRequest]) -> Iterator[Batch]:
        """Yield all rows as one batch."""
        columns = [request.reduce(self._chunks[request.column_index]) for request in requests]
        yield Batch(len(self._chunks[0]), columns, self._line_numbers)


def _sample_column(column: list[Any] | Array) -> list[Any]:
    """Return the leading values as a list. The rows of a multidimensional array stay arrays."""
    head = column[:SAMPLE_ROW_COUNT]
    if isinstance(head, list):
        return head
    return head.tolist() if head.ndim == 1 else list(head)
