"""Logic shared by delimited text and worksheets: titles, headers and other non-data rows."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fmeasure.core.formatting import format_count, format_list, format_option, format_value
from fmeasure.core.types import Array
from fmeasure.inputs.inference import boundary_rows
from fmeasure.inputs.inference.header import LayoutHints, find_layout
from fmeasure.inputs.label_parsing import clean_text, parse_number
from fmeasure.io.formats.base import SAMPLE_ROW_COUNT, Batch, ColumnRequest, TableFile
from fmeasure.io.formats.csv_parsing import LineError, Records
from fmeasure.io.formats.dialects import Record
from fmeasure.io.sources import Source

SPREADSHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
BLANK_CHARACTERS = " \t\xa0"
PADDING_CHARACTERS = " \t\r\n\xa0\u3000\ufeff\"'"


class SheetFile(TableFile):
    """A table of text cells, with optional title rows and an optional header."""

    has_final_newline = True  # valid after all rows are read

    def __init__(self, source: Source, head: Sequence[Record], hints: LayoutHints) -> None:
        if not head:
            raise source.make_empty_error()
        self.source = source
        self.layout = find_layout(
            [fields for _, fields in head],
            hints,
            source.name,
            source.suffix in SPREADSHEET_SUFFIXES,
        )
        header = self.layout.header
        self.column_count = self.layout.column_count
        self.has_header = header is not None
        # A row can equal a header of numbers, such as pandas' default 0, 1.
        self._may_repeat_header = any(name and parse_number(name) is None for name in header or ())
        self.column_names = header or [""] * self.column_count
        self.notes = [
            f"Skipped {source.format_location(line_number)}, above the table: "
            f"{format_value(' '.join(fields).strip())}."
            for line_number, fields in head[: self.layout.title_count]
        ]
        if self.layout.is_header_inferred:
            self.notes.append(
                f"Read {source.format_location(head[self.layout.title_count][0])} as the header: "
                f"{format_list(self.column_names, 10)}. If it is a data row, pass "
                f"{format_option('no_header')}."
            )
        records = head[self.layout.skipped_count :][:SAMPLE_ROW_COUNT]
        self.first_data_line = records[0][0] if records else None
        padding = [""] * self.column_count
        rows = ((fields + padding)[: self.column_count] for _, fields in records)
        self.sample = [
            row
            for row in rows
            if not self._may_repeat_header or list(map(clean_text, row)) != header
        ]

    @property
    @abstractmethod
    def last_row(self) -> list[str]:
        """The fields of the last row. Valid after all rows are read."""

    def has_blank_or_header_value(self, column_index: int, column: Any) -> bool:
        """Test whether any value of the Arrow array `column` is blank or equals the column name."""
        values = column.dictionary if pa.types.is_dictionary(column.type) else column
        name = self.column_names[column_index] if self._may_repeat_header else ""
        return bool(_match_values(values, ["", name]).any())

    def classify_records(self, records: Records) -> tuple[Array, Array]:
        """Return boolean masks of the nonblank records and of the repeated headers.

        Raise LineError if a record has a nonblank field after the last column.
        """
        for i, fields in records.extra_fields.items():
            if "".join(fields).strip():
                raise LineError(
                    int(records.line_offsets[i]),
                    f"has {format_count(records.field_counts[i], 'field')}, but the table has "
                    f"{format_count(self.column_count, 'column')}. Quote values that contain the "
                    "delimiter.",
                )
        is_nonblank = ~_match_records(records.columns, [""] * self.column_count, BLANK_CHARACTERS)
        if not self._may_repeat_header:
            return is_nonblank, np.zeros_like(is_nonblank)
        matches_header = _match_records(records.columns, self.column_names, PADDING_CHARACTERS)
        return is_nonblank, is_nonblank & matches_header

    def report_repeated_headers(self, line_numbers: Sequence[int]) -> None:
        """Add a note about the skipped headers at `line_numbers`, unless it already exists."""
        line_list = format_list(line_numbers, format_item=str)
        note = f"Skipped the repeated header of {self.source.name} on line {line_list}."
        if line_numbers and note not in self.notes:
            self.notes.append(note)

    def validate_boundary_rows(
        self, scored_indices: Sequence[int], label_counts: Mapping[str, int]
    ) -> list[str]:
        """Reject an ambiguous header, a second header, a totals row or a truncated last label."""
        first_line = self.first_data_line
        return boundary_rows.BoundaryRows(
            file_name=self.source.name,
            first_location=None if first_line is None else self.source.format_location(first_line),
            layout=self.layout,
            sample=self.sample,
            last_row=self.last_row,
            has_final_newline=self.has_final_newline,
        ).validate(scored_indices, label_counts)


def make_batch(records: Records, row_indices: Array, requests: Sequence[ColumnRequest]) -> Batch:
    """Reduce the records at `row_indices`. A field that a short record lacks is null, not ""."""
    field_counts = records.field_counts.take(row_indices)
    columns = []
    for request in requests:
        masked_indices = pa.array(row_indices, mask=field_counts <= request.column_index)
        columns.append(request.reduce(records.columns[request.column_index].take(masked_indices)))
    return Batch(len(row_indices), columns, records.line_offsets.take(row_indices))


def _match_values(values: Any, texts: Sequence[str], padding: str = PADDING_CHARACTERS) -> Array:
    """Return a mask of the Arrow `values` that are in `texts`, ignoring case and `padding`."""
    normalized = pc.utf8_trim(values, padding)
    value_set = pa.array([text.strip(padding) for text in texts], pa.string())
    if any(texts):
        normalized, value_set = pc.utf8_lower(normalized), pc.utf8_lower(value_set)
    return pc.is_in(normalized, value_set).to_numpy(zero_copy_only=False)


def _match_records(columns: Sequence[Any], texts: Sequence[str], padding: str) -> Array:
    """Return a mask of the records whose fields equal `texts`, ignoring case and `padding`."""
    candidates = None  # each column rules out most records, so only the rest are compared
    for column, text in zip(columns, texts, strict=True):
        values = column if candidates is None else column.take(pa.array(candidates))
        is_equal = _match_values(values, [text], padding)
        candidates = np.flatnonzero(is_equal) if candidates is None else candidates[is_equal]
        if not len(candidates):
            break
    mask = np.zeros(len(columns[0]), bool)
    mask[candidates] = True
    return mask
