"""JSON Lines files and top-level JSON arrays of rows. Both are read in blocks."""

import json
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
lazy from pyarrow import json as arrow_json

from fmeasure.core.types import Array
from fmeasure.io.formats import blocks
from fmeasure.io.formats.base import SAMPLE_ROW_COUNT, Batch, ColumnRequest, TableFile
from fmeasure.io.formats.csv_parsing import LineError
from fmeasure.io.sources import Source

RECORD_COLUMN = ""  # the name of the column that holds each row's full value
ARROW_TYPES = frozendict({str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()})
OBJECT_SEPARATOR_PATTERN = re.compile(r"\}\s*,\s*(?=\{)")
SAMPLE_BLOCK_BYTES = 1 << 16
TYPE_INFERENCE_ROW_COUNT = 100
SPLIT_SEARCH_CHARACTERS = 1 << 16  # the suffix of an array block that is searched for separators
MAX_SPLIT_ATTEMPTS = 4  # separators to try as the end of an array block


class JsonRowsFile(TableFile):
    """A file with one JSON value per line or, with `is_array`, per item of a top-level array.

    With `keep_records`, each row's full value is a column, and a line of invalid JSON is a string.
    """

    def __init__(self, source: Source, *, is_array: bool, keep_records: bool) -> None:
        self.source = source
        self.notes = []
        self.is_array = is_array
        self.keep_records = keep_records
        with closing(self._iterate_record_blocks(SAMPLE_BLOCK_BYTES)) as record_blocks:
            self._head = list(islice(chain.from_iterable(record_blocks), SAMPLE_ROW_COUNT))
        if not self._head:
            raise source.make_empty_error()
        self._infer_columns(self._head)

    def discover_columns(self) -> None:
        """Scan all records for keys, unless the sample already covers the file."""
        if len(self._head) == SAMPLE_ROW_COUNT:
            self._infer_columns(chain.from_iterable(self._iterate_record_blocks()))

    def iterate_batches(self, requests: Sequence[ColumnRequest]) -> Iterator[Batch]:
        """Yield one batch per block. JSON Lines blocks are parsed in parallel."""
        if self.is_array:
            parse_items = partial(self._parse_array_block, requests)
            yield from _iterate_array_blocks(self.source, blocks.BLOCK_BYTES, parse_items)
            return
        parse_lines = partial(self._parse_line_block, requests)
        raw_blocks = blocks.iterate_blocks(self.source)
        first_line = 1
        try:
            for block, future in blocks.map_ordered(parse_lines, raw_blocks):
                yield future.result().offset_lines(first_line)
                first_line += blocks.count_line_ends(block)
        except LineError as error:
            raise error.to_input_error(self.source, first_line) from None

    def _infer_columns(self, records: Iterable[Any]) -> None:
        """Set `columns` from the keys of `records`, and rebuild `sample` to match."""
        objects = (record for record in records if isinstance(record, dict))
        keys = dict.fromkeys(chain.from_iterable(objects))
        self.column_names = [key for key in keys if key != RECORD_COLUMN]
        if self.keep_records or not self.column_names:
            self.column_names.append(RECORD_COLUMN)
        sample_columns = (_extract_column(self._head, key) for key in self.column_names)
        self.sample = list(zip(*sample_columns, strict=True))

    def _parse_line_block(self, requests: Sequence[ColumnRequest], block: bytes) -> Batch:
        """Parse JSON Lines with Arrow if that yields one row per line, and otherwise with json."""
        batch = self._parse_with_arrow(requests, block)
        has_unterminated_line = block[-1:] not in b"\r\n"
        if batch and batch.row_count == blocks.count_line_ends(block) + has_unterminated_line:
            return batch
        records, line_indices = _parse_lines(block, keep_invalid=self.keep_records)
        return Batch(len(records), self._reduce_columns(records, requests), line_indices)

    def _parse_array_block(self, requests: Sequence[ColumnRequest], text: str) -> Batch:
        """Parse comma-separated array items with Arrow if possible, and otherwise with json."""
        # A newline in place of a comma is valid only between items, so Arrow rejects other splits.
        separator = OBJECT_SEPARATOR_PATTERN.search(text)
        lines = text.replace(separator[0] + "{", "}\n{") if separator else text
        if batch := self._parse_with_arrow(requests, f"{lines}\n".encode()):
            return batch
        records = _parse_array_items(text)
        return Batch(len(records), self._reduce_columns(records, requests))

    def _parse_with_arrow(self, requests: Sequence[ColumnRequest], block: bytes) -> Batch | None:
        """Parse JSON Lines ten times faster than json. Return None if a key's type varies."""
        keys = [self.column_names[request.column_index] for request in requests]
        head = self._head[:TYPE_INFERENCE_ROW_COUNT]
        column_types = {key: _infer_arrow_type(_extract_column(head, key)) for key in keys}
        if RECORD_COLUMN in keys or None in column_types.values():
            return None
        schema = pa.schema(column_types)
        try:
            table = arrow_json.read_json(
                pa.py_buffer(block),
                arrow_json.ReadOptions(use_threads=False, block_size=len(block) + 8),
                arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
            )
        except pa.ArrowException:
            return None
        columns = [
            request.reduce(table.column(key).combine_chunks())
            for request, key in zip(requests, keys, strict=True)
        ]
        return Batch(len(table), columns)

    def _reduce_columns(
        self, records: Sequence[Any], requests: Sequence[ColumnRequest]
    ) -> list[Any]:
        return [
            request.reduce(_extract_column(records, self.column_names[request.column_index]))
            for request in requests
        ]

    def _iterate_record_blocks(self, block_bytes: int | None = None) -> Generator[list[Any]]:
        """Yield the records of each block as Python values."""
        if self.is_array:
            block_size = block_bytes or blocks.BLOCK_BYTES
            yield from _iterate_array_blocks(self.source, block_size, _parse_array_items)
            return
        first_line = 1
        for block in blocks.iterate_blocks(self.source, block_bytes=block_bytes):
            try:
                yield _parse_lines(block, keep_invalid=self.keep_records)[0]
            except LineError as error:
                raise error.to_input_error(self.source, first_line) from None
            first_line += blocks.count_line_ends(block)


def parse_json(source: Source, text: str) -> Any:
    """Parse `text` from `source`. Raise InputError on invalid JSON or a duplicate key."""
    try:
        return json.loads(text, object_pairs_hook=_build_unique_dict)
    except (ValueError, RecursionError) as error:
        raise source.make_corrupt_error("JSON", error) from None


def _build_unique_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a dict from `pairs`, and raise ValueError on a duplicate key."""
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        key_counts = Counter(key for key, _ in pairs)
        key = next(key for key, count in key_counts.items() if count > 1)
        raise ValueError(f"the key {key!r} is a duplicate, and one of its values would be lost")
    return mapping


def _infer_arrow_type(values: Iterable[Any], *, allow_lists: bool = True) -> Any:
    """Return the scalar or list-of-scalar Arrow type of all non-null `values`, or None."""
    values = [value for value in values if value is not None]
    python_types = set(map(type, values))
    if python_types == {list} and allow_lists:
        item_type = _infer_arrow_type(chain(*values), allow_lists=False)
        return item_type and pa.list_(item_type)
    return ARROW_TYPES.get(python_types.pop()) if len(python_types) == 1 else None


def _extract_column(records: Sequence[Any], key: str) -> list[Any]:
    """Return each record's value for `key`, or None where it has none."""
    if key == RECORD_COLUMN:
        return list(records)
    return [record.get(key) if type(record) is dict else None for record in records]


def _parse_lines(block: bytes, *, keep_invalid: bool) -> tuple[list[Any], Array]:
    """Return the values of the nonblank lines, and their 0-based line indices.

    A line of invalid JSON is kept as a string with `keep_invalid`, and otherwise raises LineError.
    """
    lines = block.splitlines()
    line_indices = np.flatnonzero(list(map(len, map(bytes.strip, lines))))
    if len(line_indices) < len(lines):
        lines = [lines[i] for i in line_indices.tolist()]
    try:  # one call for all lines is several times faster
        if len(records := json.loads(b"[%b]" % b"\n,".join(lines))) == len(lines):
            return records, line_indices
    except ValueError, RecursionError:
        pass
    records = []
    for line_index, line in zip(line_indices.tolist(), lines, strict=True):
        try:
            records.append(json.loads(line))
        except (ValueError, RecursionError) as error:
            if not keep_invalid:
                cause = getattr(error, "msg", "it is nested too deeply")
                message = f"is truncated or corrupt JSON ({cause}). Correct the line."
                raise LineError(line_index, message) from None
            records.append(line.decode())
    return records, line_indices


def _parse_array_items(text: str) -> list[Any]:
    return json.loads(f"[{text}]")


def _iterate_array_blocks[T](
    source: Source, block_size: int, parse_items: Callable[[str], T]
) -> Iterator[T]:
    """Yield `parse_items(text)` for blocks of a top-level array, of about `block_size` characters.

    A block parses only if it ends between top-level items, so a failure rules out a split point.
    """
    with source.open() as file:
        text = file.read(block_size).lstrip()[1:]
        while chunk := file.read(max(block_size, len(text))):
            text += chunk
            search_start = max(len(text) - SPLIT_SEARCH_CHARACTERS, 0)
            separators = list(OBJECT_SEPARATOR_PATTERN.finditer(text, search_start))
            for separator in reversed(separators[-MAX_SPLIT_ATTEMPTS:]):
                try:
                    items = parse_items(text[: separator.start() + 1])
                except ValueError, RecursionError:
                    continue
                yield items
                text = text[separator.end() :]
                break
    if not text.rstrip().endswith("]"):
        raise source.make_corrupt_error("JSON", "the array has no closing bracket")
    try:
        yield parse_items(text.rstrip()[:-1])
    except (ValueError, RecursionError) as error:
        raise source.make_corrupt_error("JSON", getattr(error, "msg", "")) from None
