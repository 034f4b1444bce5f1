"""Encoding of row batches, each a dict of columns, as CSV, JSON Lines or Parquet bytes."""

import datetime
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from decimal import Decimal
from functools import partial
from typing import Any

lazy import pyarrow as pa
lazy from pyarrow import parquet

from fmeasure.rendering.text_formats import format_csv

type Batches = Iterable[Mapping[str, Sequence[Any]]]

CSV_BLOCK_ROWS = 1000  # Blocks are small because their values are traversed several times.
TEXT_TYPES = frozenset({str, type(None)})
CSV_SCALAR_TYPES = TEXT_TYPES | {int, float, bool, datetime.date, datetime.datetime, Decimal}


def _encode_csv(batches: Batches) -> Iterator[bytes]:
    """Yield the header, and then blocks of rows, as UTF-8 CSV."""
    for i, columns in enumerate(batches):
        if i == 0:
            header_columns = [(name,) for name in columns]
            yield format_csv(header_columns).encode(errors="backslashreplace")
        for start in range(0, max(map(len, columns.values())), CSV_BLOCK_ROWS):
            block = (
                _serialize_values(column[start : start + CSV_BLOCK_ROWS], CSV_SCALAR_TYPES)
                for column in columns.values()
            )
            yield format_csv(block).encode(errors="backslashreplace")


def _encode_json_lines(batches: Batches) -> Iterator[bytes]:
    """Yield one JSON object per row, with null for NaN."""
    for columns in batches:
        for row in zip(*columns.values(), strict=True):
            record = {
                name: value if value == value else None
                for name, value in zip(columns, row, strict=True)
            }
            yield (json.dumps(record, default=str) + "\n").encode()


def _encode_parquet(batches: Batches) -> Iterator[bytes]:
    """Yield one Parquet file with all batches."""
    tables = [
        pa.table({name: _to_arrow_array(column) for name, column in columns.items()})
        for columns in batches
    ]
    buffer = io.BytesIO()
    parquet.write_table(pa.concat_tables(tables, promote_options="permissive"), buffer)
    yield buffer.getvalue()


def _to_arrow_array(values: Sequence[Any]) -> Any:
    """Convert to an Arrow array, of strings if no single Arrow type can hold the values."""
    try:
        return pa.array(values)
    except pa.ArrowException, OverflowError, UnicodeError:
        texts = _serialize_values(values, TEXT_TYPES)
        encoded_texts = [text and text.encode(errors="backslashreplace") for text in texts]
        return pa.array(encoded_texts, pa.string())


def _serialize_values(values: Sequence[Any], native_types: Set[object]) -> Sequence[Any]:
    """Serialize as JSON each value that is neither a string nor of one of `native_types`."""
    if set(map(type, values)) <= native_types:
        return values
    to_json = partial(json.dumps, default=str, ensure_ascii=False)
    return [
        value if type(value) in native_types or isinstance(value, str) else to_json(value)
        for value in values
    ]


ROW_WRITERS: frozendict[str, Callable[[Batches], Iterator[bytes]]] = frozendict(
    {
        ".csv": _encode_csv,
        ".jsonl": _encode_json_lines,
        ".ndjson": _encode_json_lines,
        ".parquet": _encode_parquet,
    }
)
