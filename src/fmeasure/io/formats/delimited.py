"""CSV, TSV, their dialects, and files with one value per line. All sizes use one code path."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fmeasure.core.errors import InputError
from fmeasure.core.types import Array
from fmeasure.inputs.inference.boundary_rows import TRUNCATION_HINT
from fmeasure.inputs.inference.header import LayoutHints
from fmeasure.inputs.label_parsing import clean_text, parse_number
from fmeasure.io.formats import blocks, csv_parsing, dialects
from fmeasure.io.formats.base import SAMPLE_ROW_COUNT, Batch, ColumnRequest
from fmeasure.io.formats.csv_parsing import (
    CATEGORICAL_TYPE,
    NO_DELIMITER,
    Dialect,
    LineError,
    OpenQuoteError,
)
from fmeasure.io.formats.sheets import SheetFile, make_batch
from fmeasure.io.sources import MAX_LINE_BYTES, Source

DELIMITED_SUFFIXES = (".csv", ".tsv")
NO_LINES = np.empty(0, np.int64)
TAIL_BYTES = 1 << 16  # the suffix of a block that is searched for its last nonblank line


class ParsedBlock(NamedTuple):
    """A block with 0-based line indices. Each line is in a row, blank, or a repeated header."""

    batch: Batch
    line_count: int
    blank_lines: Array = NO_LINES
    header_lines: Array = NO_LINES


class DelimitedFile(SheetFile):
    """A delimited text file, whose blocks are parsed in parallel."""

    _last_line = b""

    def __init__(self, source: Source, hints: LayoutHints) -> None:
        head = dialects.read_head(source, 2 * SAMPLE_ROW_COUNT)
        if hints.has_text_lines and source.suffix not in DELIMITED_SUFFIXES:
            self.dialect = Dialect(NO_DELIMITER, is_lenient=True)
        else:
            self.dialect = dialects.sniff_dialect(source, head, hints.expects_multiple_columns)
        records = dialects.parse_head(source, head, self.dialect)
        super().__init__(source, records, hints)
        self.has_decimal_comma = self.dialect.delimiter == ";"
        self._skip_lines = (self.first_data_line or len(head) + 1) - 1
        if self.column_count == 1 and self.first_data_line:  # a blank first value is still a value
            skipped_count = self.layout.skipped_count
            line_number, fields = records[skipped_count - 1] if skipped_count else (0, [""])
            last_skipped_line = line_number + fields[0].count("\n")
            self._skip_lines = min(last_skipped_line, self._skip_lines)
        self._skip_bytes = sum(map(len, head[: self._skip_lines]))

    def unquote(self, text: str) -> str:
        """Remove the quotes that the parser keeps in this dialect."""
        return self.dialect.unquote(text)

    def iterate_batches(self, requests: Sequence[ColumnRequest]) -> Iterator[Batch]:
        """Yield one batch per block. Raise InputError if the file is malformed or truncated."""
        first_line = self._skip_lines + 1
        blank_lines: list[int] = []
        header_lines: list[int] = []
        try:
            for block, parsed in self._iterate_parsed_blocks(requests):
                yield parsed.batch.offset_lines(first_line)
                blank_lines += (parsed.blank_lines + first_line).tolist()
                header_lines += (parsed.header_lines + first_line).tolist()
                first_line += parsed.line_count
                self._update_last_line(block, parsed.batch.row_count)
        except LineError as error:
            raise error.to_input_error(self.source, first_line) from None
        self.blank_lines = blank_lines
        self.report_repeated_headers(header_lines)
        if not self.has_final_newline and len(self.last_row) <= max(
            request.column_index for request in requests
        ):
            raise InputError(
                f"{self.source.name} ends in the middle of a row, so it looks truncated. "
                f"{TRUNCATION_HINT}",
                code="truncated_file",
            )

    def _iterate_parsed_blocks(
        self, requests: Sequence[ColumnRequest]
    ) -> Iterator[tuple[bytes, ParsedBlock]]:
        """Yield each block with its parse result.

        A block that ends inside quotes is merged with the next one, whose result is discarded.
        """
        parse_block = partial(self._parse_block, requests)
        pending = b""
        attempted_bytes = 0
        quote = self.dialect.quote.encode()
        raw_blocks = blocks.iterate_blocks(self.source, skip_bytes=self._skip_bytes, quote=quote)
        for block, future in blocks.map_ordered(parse_block, raw_blocks):
            text = pending + block if pending else block
            try:
                if not pending:
                    yield text, future.result()
                elif len(text) < 2 * attempted_bytes:  # retrying on doubling keeps the cost linear
                    pending = text
                    continue
                else:
                    yield text, parse_block(text, is_last=len(text) > MAX_LINE_BYTES)
                pending = b""
                attempted_bytes = 0
            except OpenQuoteError:
                if len(text) > MAX_LINE_BYTES:
                    raise
                pending = text
                attempted_bytes = len(text)
        if pending:
            yield pending, parse_block(pending, is_last=True)

    def _parse_block(
        self, requests: Sequence[ColumnRequest], block: bytes, *, is_last: bool = False
    ) -> ParsedBlock:
        """Parse and reduce the requested columns, with a fast path if every line is a data row."""
        block = self.dialect.normalize_block(block)
        column_types = {
            request.column_index: CATEGORICAL_TYPE for request in requests if request.is_categorical
        }
        column_types |= {
            request.column_index: pa.string() for request in requests if not request.is_categorical
        }
        # A categorical column is the cheapest to probe, since only its dictionary is searched.
        probe_index = min(column_types, key=lambda i: column_types[i] != CATEGORICAL_TYPE)
        regular_block = csv_parsing.parse_regular_block(
            block, self.dialect, self.column_count, column_types
        )
        if regular_block:
            columns, line_count = regular_block
            if not self.has_blank_or_header_value(probe_index, columns[probe_index]):
                reduced = [request.reduce(columns[request.column_index]) for request in requests]
                return ParsedBlock(Batch(line_count, reduced), line_count)
        records = csv_parsing.parse_records(
            block, self.dialect, self.column_count, self._is_data_row, is_last=is_last
        )
        is_nonblank, is_header = self.classify_records(records)
        start_lines = records.line_offsets[:-1]
        blank_lines = NO_LINES
        if self.column_count == 1:  # here "" is a missing value, and a blank line may be one
            if self.dialect.quote.encode() in block:
                has_text = np.array([bool(line.strip()) for line in block.splitlines()])
                is_nonblank |= has_text.take(start_lines)
            blank_lines = start_lines[~is_nonblank]
        batch = make_batch(records, np.flatnonzero(is_nonblank & ~is_header), requests)
        line_count = int(records.line_offsets[-1])
        return ParsedBlock(batch, line_count, blank_lines, header_lines=start_lines[is_header])

    def _update_last_line(self, block: bytes, row_count: int) -> None:
        """Store the last nonblank line of `block`, and whether the block ends in a newline."""
        self.has_final_newline = not row_count or block.endswith((b"\n", b"\r"))
        if row_count:
            padding = b" \t\r\n" + self.dialect.delimiter.encode()
            tail = block[-TAIL_BYTES:].splitlines()
            self._last_line = next((line for line in reversed(tail) if line.strip(padding)), b"")

    @property
    def last_row(self) -> list[str]:
        """The fields of the last line, or empty fields if it ends a multiline quoted field."""
        line = self._last_line.decode(errors="ignore").encode()
        records = dialects.parse_head(self.source, [line], self.dialect)
        has_balanced_quotes = line.count(self.dialect.quote.encode()) % 2 == 0
        return records[0][1] if records and has_balanced_quotes else [""] * self.column_count

    def _is_data_row(self, fields: Sequence[str]) -> bool:
        """Test whether `fields`, aligned left or right, fit at least half of `_column_domains`."""
        if not self._column_domains:
            return len(fields) == self.column_count > 1

        def is_in_domain(text: str, domain: set[str] | None) -> bool:
            text = clean_text(text).strip("\"'")
            return parse_number(text) is not None if domain is None else text in domain

        return any(
            2 * sum(is_in_domain(row[i], domain) for i, domain in self._column_domains.items())
            >= len(self._column_domains)
            for row in (fields, fields[-self.column_count :])
        )

    @cached_property
    def _column_domains(self) -> dict[int, set[str] | None]:
        """The sampled values of each categorical column, and None for each numeric column."""
        domains: dict[int, set[str] | None] = {}
        rows = [row for row in self.sample if "\n" not in "".join(row)]
        for i, column in enumerate(zip(*rows, strict=True)):
            values = set(map(clean_text, column)) - {""}
            if values and all(parse_number(value) is not None for value in values):
                domains[i] = None
            elif values and 2 * len(values) <= len(column):
                domains[i] = values
        return domains
