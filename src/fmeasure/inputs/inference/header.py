"""Rules for where a table starts among a file's first records: titles, a header, and then data."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fmeasure.core.errors import AmbiguousInputError, Candidate
from fmeasure.core.formatting import format_value
from fmeasure.inputs.inference import column_names
from fmeasure.inputs.label_parsing import clean_text, parse_number

MAX_TITLE_COUNT = 30
SAMPLE_RECORD_COUNT = 300
TYPE_SAMPLE_SIZE = 20
MAX_COMPARED_CELLS = 200
HEADER_CANDIDATES = (
    Candidate("The first line is a header", {"header": True}),
    Candidate("The first line is a row of data", {"header": False}),
)


class LayoutHints(NamedTuple):
    """What the options say about the layout of one file.

    Attributes
    ----------
    has_header
        The option `header`.
    column_names
        The normalized names of the columns that options select.
    has_label_columns
        Whether the table has a column of numbers from 0 to 1 for each label.
    expects_multiple_columns
        Whether the options need more than one column, so that spaces may be delimiters.
    has_text_lines
        Whether each line is one value, unless the file's extension says otherwise.
    """

    has_header: bool | None = None
    column_names: frozenset[str] = frozenset()
    has_id: bool = False
    has_label_columns: bool = False
    expects_multiple_columns: bool = True
    has_text_lines: bool = False
    row_type: str = "labels"
    sheet: str | None = None


class Layout(NamedTuple):
    """The records above the data of a table."""

    title_count: int
    header: list[str] | None
    column_count: int
    is_header_inferred: bool = False  # whether the header has no name that shows it to be one

    @property
    def skipped_count(self) -> int:
        """The number of records above the data."""
        return self.title_count + (self.header is not None)


def find_layout(
    records: Sequence[Sequence[str]], hints: LayoutHints, file_name: str, is_spreadsheet: bool
) -> Layout:
    """Return the layout. A single column of a plain text file has no header by default."""
    head = _Head([list(map(clean_text, fields)) for fields in records[:SAMPLE_RECORD_COUNT]], hints)
    rows, column_count = head.rows, head.column_count
    data_index = next(filter(head.is_data, head.indices), MAX_TITLE_COUNT)
    header_indices = [i for i in head.indices[:data_index] if not head.is_title(i)]
    if not header_indices and data_index >= len(rows):
        header_indices = [0]
    if hints.has_header is False or not (header_indices or hints.has_header):
        return Layout(min([data_index, *header_indices]), None, column_count)

    index = max(header_indices or [data_index], key=head.count_known_names)
    is_certain = bool(hints.has_header or head.count_known_names(index))
    if column_count == 1 and not (is_certain or head.is_single_column_header(index)):
        if not is_spreadsheet:
            return Layout(index, None, column_count)
        raise AmbiguousInputError(
            f"{file_name} starts with {format_value(rows[index][0])}, which could be a header or a "
            "label.",
            HEADER_CANDIDATES,
        )
    header = _pad_header(rows[index], rows[index + 1 :], column_count)
    return Layout(index, header, len(header), not (is_certain or hints.has_label_columns))


class _Head:
    """The first rows of a file, with tests of what each one is."""

    def __init__(self, rows: Sequence[list[str]], hints: LayoutHints) -> None:
        self.rows = rows
        self.indices = range(min(len(rows), MAX_TITLE_COUNT))
        self.column_count = Counter(map(len, reversed(rows))).most_common(1)[0][0]
        self._hints = hints
        self._max_value_count = max(sum(map(bool, row)) for row in rows[-TYPE_SAMPLE_SIZE:])
        self._known_names = column_names.KNOWN | hints.column_names

    def count_known_names(self, index: int) -> int:
        """Count the cells that are conventional column names. By itself, TRUE is a value."""
        names = list(map(column_names.normalize_name, self.rows[index]))
        known_names = self._known_names.intersection(names)
        if len(known_names) == 1:
            known_names -= {"true"}
        return sum(
            name in known_names - {""}
            and self.rows[index][i] not in self._get_later_cells(index, i)
            for i, name in enumerate(names)
        )

    def is_title(self, index: int) -> bool:
        """Return whether the row is a comment, or has too few values to belong to the table."""
        row = self.rows[index]
        if row[0].startswith("#") and (self.column_count == 1 or len(row) != self.column_count):
            return True
        is_short = len(row) < min(self.column_count - 1, self._max_value_count)
        is_short |= len(row) == 1 < self.column_count
        is_sparse = sum(map(bool, row)) < min(2, self._max_value_count - 1)
        return self.count_known_names(index) < 2 and (is_short or is_sparse)

    def is_data(self, index: int) -> bool:
        """Return whether any cell of the row is like the cells below it."""
        row = self.rows[index]
        # pandas and R write their index without a name.
        is_above_index = not (index or row[0]) and self._get_later_cells(0, 0)[:2] in (
            ["0", "1"],
            ["1", "2"],
        )
        if self.count_known_names(index) or is_above_index:
            return False
        if self._hints.has_label_columns:
            numbers = [parse_number(cell) for cell in row[self._hints.has_id :] if cell]
            return bool(numbers) and all(x is not None and 0 <= x <= 1 for x in numbers)
        if self.is_title(index):
            precedes_header = any(self.count_known_names(i) > 1 for i in self.indices[index:])
            if len(row) < self.column_count or precedes_header:
                return False
        cells = enumerate(row[:MAX_COMPARED_CELLS])
        return any(self._is_like_later_cells(index, i) for i, cell in cells if cell)

    def is_single_column_header(self, index: int) -> bool:
        """Return whether the cell is above numbers, or is a short name with a known word."""
        text = self.rows[index][0]
        has_known_word = not column_names.KNOWN.isdisjoint(column_names.split_words(text))
        is_short_name = has_known_word and len(text.split()) < 4
        return is_short_name or _are_numbers(self._get_later_cells(index, 0))

    def _is_like_later_cells(self, index: int, column_index: int) -> bool:
        cell, later_cells = (
            self.rows[index][column_index],
            self._get_later_cells(index, column_index),
        )
        is_number = parse_number(cell) is not None
        return cell in later_cells or (is_number and _are_numbers(later_cells or [cell]))

    def _get_later_cells(self, index: int, column_index: int) -> list[str]:
        """Return the column's nonempty cells below the row, except in repetitions of a header."""
        row = self.rows[index]
        may_be_header = (
            self.column_count > 1 or column_names.normalize_name(row[0]) in self._known_names
        )
        later_rows = (
            other for other in self.rows[index + 1 :] if not (may_be_header and other == row)
        )
        return [
            other[column_index]
            for other in later_rows
            if column_index < len(other) and other[column_index]
        ]


def _are_numbers(cells: Sequence[str]) -> bool:
    sample = cells[:TYPE_SAMPLE_SIZE]
    return 2 * sum(parse_number(cell) is not None for cell in sample) > len(sample)


def _pad_header(header: list[str], body: Sequence[list[str]], column_count: int) -> list[str]:
    """Add the empty names of R's row names, or of the fields after a trailing delimiter."""
    has_row_names = len({row[0] for row in body}) == len(body) and any(row[-1] for row in body)
    if len(header) == column_count - 1 and has_row_names:
        return ["", *header]
    if not any(any(row[len(header) :]) for row in body):
        return header + [""] * (column_count - len(header))
    return header
