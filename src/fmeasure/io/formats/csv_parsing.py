"""Parsing of one block of delimited text with PyArrow, with a line index for every record.

Invariant: a block's line count equals its record count plus the line breaks in quoted fields.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fmeasure.core.arrays import compute_offsets
from fmeasure.core.errors import InputError
from fmeasure.core.types import Array
from fmeasure.io.formats import blocks
from fmeasure.io.sources import Source

NO_DELIMITER = "\x1f"  # the delimiter of a single-column file
MAX_COLUMNS = 100_000
CATEGORICAL_TYPE = pa.dictionary(pa.int32(), pa.string())
EXTRA_SPACES_PATTERN = re.compile(rb"^ +| +(?=\r|$)| (?= )", re.MULTILINE)
EXTRA_SPACE_MARKERS = (b"  ", b"\n ", b" \n", b" \r")  # much faster to find than the pattern

type RowPredicate = Callable[[Sequence[str]], bool]


class LineError(Exception):
    """A parse error at a 0-based line of a block. `message` follows the location in a sentence."""

    def __init__(self, line_index: int, message: str) -> None:
        self.line_index = line_index
        self.message = message

    def to_input_error(self, source: Source, first_line: int) -> InputError:
        """Convert to an InputError, for a block that starts at line `first_line` of `source`."""
        location = source.format_location(first_line + self.line_index)
        return InputError(f"{location} {self.message}", code="malformed_file")


class OpenQuoteError(LineError):
    """The block ends inside a quoted field, which the next block may close."""


class Dialect(NamedTuple):
    """The delimiter and the quoting rules of a file."""

    delimiter: str  # a space matches any run of spaces
    quote: str = '"'
    has_escapes: bool = False  # whether a backslash escapes a quote
    is_lenient: bool = False  # whether quotes are often literal text, as in TSV

    def normalize_block(self, block: bytes) -> bytes:
        """Collapse runs of a space delimiter, and terminate the last line."""
        if self.delimiter == " " and any(marker in b"\n" + block for marker in EXTRA_SPACE_MARKERS):
            block = EXTRA_SPACES_PATTERN.sub(b"", block)
        return block if block.endswith(b"\n") else block + b"\n"

    def unquote(self, text: str) -> str:
        """Remove the quotes that the parser keeps: in a lenient dialect, or after a space."""
        quote = self.quote
        while (self.is_lenient or text[:1] == " ") and len(stripped := text.strip(" ")) > 1:
            if stripped[0] != quote or stripped[-1] != quote:
                break
            content = stripped[1:-1]
            if quote in content.replace(quote * 2, ""):
                break
            text = content.replace(quote * 2, quote)
        return text


class Records(NamedTuple):
    """All records of a block, including blank ones, fitted to the table's column count."""

    columns: list[Any]  # Arrow string arrays
    field_counts: Array  # the original field count of each record
    extra_fields: Mapping[int, list[str]]  # the fields after the last column, by record index
    line_offsets: Array  # the first line of each record, followed by the block's line count

    def to_rows(self) -> list[list[str]]:
        """Return the original fields of each record."""
        rows = zip(*(column.to_pylist() for column in self.columns), strict=True)
        field_counts = self.field_counts.tolist()
        return [
            [*row[:field_count], *self.extra_fields.get(i, ())]
            for i, (row, field_count) in enumerate(zip(rows, field_counts, strict=True))
        ]


def parse_regular_block(
    block: bytes, dialect: Dialect, column_count: int, column_types: Mapping[int, Any]
) -> tuple[dict[int, Any], int] | None:
    """Return the columns in `column_types` (index to Arrow type), and the line count.

    Return None unless every line is one record of `column_count` fields.
    """
    line_count = blocks.count_line_ends(block)
    quoting = not dialect.is_lenient and dialect.quote.encode() in block
    # An appended blank line parses as a separate record only if every quote is closed.
    text = block + b"\n" if quoting else block
    try:
        table = _read_csv(text, dialect, column_count, quoting=quoting, column_types=column_types)
    except pa.ArrowInvalid:
        return None
    if len(table) != line_count + quoting:
        return None
    columns = {i: table.column(str(i)).combine_chunks()[:line_count] for i in column_types}
    return columns, line_count


def parse_records(
    block: bytes, dialect: Dialect, column_count: int, is_data_row: RowPredicate, *, is_last: bool
) -> Records:
    """Parse `block`, and raise LineError if its quoting is invalid.

    `is_data_row` tests whether the fields of a line inside quotes resemble a row of the table.
    A lenient dialect falls back to literal quotes, unless a later block may close the quote.
    """
    block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    has_quotes = dialect.quote.encode() in block
    if dialect.is_lenient or not has_quotes:
        literal_records = split_records(block, dialect, column_count, quoting=False)
        if not has_quotes or (literal_records.field_counts == column_count).all():
            return literal_records
    try:
        records = split_records(block, dialect, column_count, quoting=True)
        _validate_quotes(records, block, dialect, is_data_row)
    except LineError as error:
        if dialect.is_lenient and (is_last or not isinstance(error, OpenQuoteError)):
            return literal_records
        raise
    return records


def split_records(block: bytes, dialect: Dialect, column_count: int, *, quoting: bool) -> Records:
    """Split `block` into records. After an unclosed quote, the last one ends past the last line."""
    ragged_rows: dict[int, tuple[int, str]] = {}  # record index to (field count, text)

    def collect_ragged_row(row: Any) -> str:
        ragged_rows[row.number - 1] = row.actual_columns, row.text
        return "skip"

    table = _read_csv(
        block + b"\n", dialect, column_count, quoting=quoting, on_invalid_row=collect_ragged_row
    )
    record_count = len(table) + len(ragged_rows)
    field_counts = np.full(record_count, column_count)
    # Each group holds the records of one field count.
    group_columns = [table.columns]
    group_indices = [np.delete(np.arange(record_count), list(ragged_rows))]
    extra_fields: dict[int, list[str]] = {}
    indices_by_field_count = defaultdict(list)
    for i, (field_count, _) in ragged_rows.items():
        indices_by_field_count[field_count].append(i)
    for field_count, indices in indices_by_field_count.items():
        if field_count > MAX_COLUMNS:
            raise LineError(indices[0], f"has more than the limit of {MAX_COLUMNS:,} fields.")
        text = "".join(f"{ragged_rows[i][1]}\n" for i in indices).encode()
        columns = _read_csv(text, dialect, field_count, quoting=quoting).columns
        extra_rows = zip(*(column.to_pylist() for column in columns[column_count:]), strict=True)
        extra_fields |= {i: list(fields) for i, fields in zip(indices, extra_rows, strict=False)}
        padding = pa.chunked_array([pa.repeat("", len(indices))])
        group_columns.append([*columns[:column_count], *[padding] * (column_count - field_count)])
        group_indices.append(np.array(indices))
        field_counts[indices] = field_count
    columns = [
        pa.concat_arrays([*part.chunks for part in parts])
        for parts in zip(*group_columns, strict=True)
    ]
    if ragged_rows:
        order = pa.array(np.argsort(np.concatenate(group_indices)))
        columns = [column.take(order) for column in columns]
    line_count = blocks.count_line_ends(block)
    line_break_counts = np.zeros(record_count, np.int64)
    if record_count != line_count + 1:
        line_break_counts += sum(pc.count_substring(column, "\n").to_numpy() for column in columns)
        for i, fields in extra_fields.items():
            line_break_counts[i] += "".join(fields).count("\n")
    line_offsets = compute_offsets(line_break_counts + 1)
    if line_offsets[-2] != line_count:  # the appended blank line is inside quotes, not a record
        line_offsets = np.append(line_offsets[:-1], line_count + 1)
        return Records(columns, field_counts, extra_fields, line_offsets)
    columns = [column[:-1] for column in columns]
    return Records(columns, field_counts[:-1], extra_fields, line_offsets[:-1])


def _validate_quotes(
    records: Records, block: bytes, dialect: Dialect, is_data_row: RowPredicate
) -> None:
    """Raise LineError if a quoted field spans several data rows, or is never closed."""
    line_count = blocks.count_line_ends(block)
    line_offsets = records.line_offsets
    column_count = len(records.columns)
    if len(records.field_counts) == line_count == line_offsets[-1]:
        return
    lines = block.split(b"\n")
    delimiter = dialect.delimiter.encode()
    is_full_line = np.array([line.count(delimiter) >= column_count - 1 for line in lines])
    full_line_counts = np.diff(compute_offsets(is_full_line).take(line_offsets))
    for i in np.flatnonzero(full_line_counts > 1).tolist():
        record_lines = lines[line_offsets[i] : line_offsets[i + 1]]
        rows = (line.decode().split(dialect.delimiter) for line in record_lines)
        row_count = sum(len(fields) >= column_count and is_data_row(fields) for fields in rows)
        if row_count > 1:
            raise LineError(
                int(line_offsets[i]),
                f"has a quoted field that spans {row_count:,} lines that look like rows. Close the "
                "quote, or escape it by doubling it inside a quoted field.",
            )
    if line_offsets[-1] > line_count:
        raise OpenQuoteError(
            int(line_offsets[-2]), "has an unclosed quote. Check whether the file is truncated."
        )


def _read_csv(
    block: bytes,
    dialect: Dialect,
    column_count: int,
    *,
    quoting: bool,
    column_types: Mapping[int, Any] | None = None,
    on_invalid_row: Callable[[Any], str] | None = None,
) -> Any:
    """Read an Arrow table with columns named by index. By default, read all columns as strings."""
    indices: Collection[int] = range(column_count) if column_types is None else column_types
    return csv.read_csv(
        pa.py_buffer(block),
        csv.ReadOptions(
            use_threads=False,
            block_size=len(block) + 8,
            column_names=list(map(str, range(column_count))),
        ),
        csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quote if quoting else False,
            escape_char="\\" if quoting and dialect.has_escapes else False,
            newlines_in_values=quoting,
            ignore_empty_lines=False,
            invalid_row_handler=on_invalid_row,
        ),
        csv.ConvertOptions(
            check_utf8=False,
            column_types={
                str(i): column_types[i] if column_types else pa.string() for i in indices
            },
            include_columns=list(map(str, indices)),
        ),
    )
