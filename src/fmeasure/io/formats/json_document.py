"""JSON layout detection, and single-object files: values by id, columns by name, or SQuAD data."""

import json
import re
from collections.abc import Sequence
from typing import Any

from fmeasure.core.errors import InputError
from fmeasure.inputs.inference import column_names
from fmeasure.io.formats.base import InMemoryFile, TableFile
from fmeasure.io.formats.json_lines import RECORD_COLUMN, JsonRowsFile, parse_json
from fmeasure.io.sources import Source

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
JSON_SUFFIXES = (".json", *JSON_LINES_SUFFIXES)
SNIFF_CHARACTERS = 1 << 20


def open_json(source: Source, *, keep_records: bool) -> TableFile:
    """Open a JSON file of any layout. `keep_records` adds each row's full value as a column."""
    with source.open() as file:
        prefix = file.read(SNIFF_CHARACTERS).lstrip()
    first_line, _, remainder = prefix.partition("\n")
    is_pretty_printed = first_line.strip() in ("[", "{", "[{")
    is_json_lines = source.suffix in JSON_LINES_SUFFIXES and not is_pretty_printed
    if is_json_lines or (remainder.strip() and _is_valid_json(first_line)):
        return JsonRowsFile(source, is_array=False, keep_records=keep_records)
    if prefix.startswith("["):
        return JsonRowsFile(source, is_array=True, keep_records=keep_records)
    with source.open() as file:
        text = file.read()
    if not text.strip():
        raise source.make_empty_error()
    documents = _parse_documents(source, text)
    if len(documents) > 1:
        return _convert_records(source, documents, keep_records)
    if not isinstance(document := documents[0], dict) or not document:
        raise source.make_empty_error()
    return _convert_object(source, document, keep_records)


def _is_valid_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError, RecursionError:
        return False
    return True


def _parse_documents(source: Source, text: str) -> list[Any]:
    """Parse one JSON value, or concatenated pretty-printed objects as jq writes them."""
    return [parse_json(source, part) for part in re.split(r"(?<=\n\})\n(?=\{)", text)]


def _convert_object(source: Source, document: dict[str, Any], keep_records: bool) -> TableFile:
    """Detect the layout of a single JSON object, and convert it to a table."""
    values = list(document.values())
    lists = [value for value in values if isinstance(value, list)]
    tables = [items for items in lists if items and isinstance(items[0], dict)]
    if isinstance(document.get("data"), list) and tables and "paragraphs" in tables[0][0]:
        return _convert_squad(source, document["data"])
    has_column_names = any(
        column_names.normalize_name(key) in column_names.TRUTH | column_names.PREDICTION
        for key in document
    )
    if len(tables) == 1 and len(lists) == 1 and not keep_records:
        return _convert_records(source, tables[0], keep_records)
    if not has_column_names:
        return _convert_keyed_values(source, list(document), values, keep_records)
    columns = {name: value for name, value in document.items() if isinstance(value, (list, dict))}
    if not columns or keep_records:
        return _convert_records(source, [document], keep_records)
    # The row keys of a column that is an object, or the row count of a column that is an array.
    indexes = [
        list(column) if isinstance(column, dict) else len(column) for column in columns.values()
    ]
    if indexes.count(indexes[0]) < len(indexes):
        raise InputError(
            f"The columns of {source.name} do not have the same rows. Save one object per row, as "
            'in [{"truth": "a", "pred": "b"}].',
            code="length_mismatch",
        )
    list_columns = {
        name: list(column.values()) if isinstance(column, dict) else column
        for name, column in columns.items()
    }
    if isinstance(indexes[0], list):  # pandas saves a DataFrame's index as the row keys
        list_columns[""] = indexes[0]
    return InMemoryFile(source, list_columns)


def _convert_records(source: Source, records: Sequence[Any], keep_records: bool) -> InMemoryFile:
    """Convert one object per row to a table with one column per key."""
    if not all(isinstance(record, dict) for record in records):
        raise InputError(
            f'{source.name} must hold one object per row, as in [{{"truth": "a", "pred": "b"}}].',
            code="malformed_file",
        )
    keys = dict.fromkeys(key for record in records for key in record)
    columns = {key: [record.get(key) for record in records] for key in keys}
    if keep_records or not keys:
        columns[RECORD_COLUMN] = list(records)
    return InMemoryFile(source, columns)


def _convert_keyed_values(
    source: Source, ids: list[str], values: list[Any], keep_records: bool
) -> InMemoryFile:
    """Convert one value per id to a table. Objects with known column names are split by key."""
    records = [value for value in values if isinstance(value, dict)]
    keys = dict.fromkeys(key for record in records for key in record if key != "id")
    are_rows = len(records) == len(values) and any(
        column_names.normalize_name(key) in column_names.KNOWN for key in keys
    )
    if are_rows and not keep_records:
        columns = {key: [record.get(key) for record in records] for key in keys}
    else:
        columns = {RECORD_COLUMN: values}
    return InMemoryFile(source, {"id": ids, **columns}, id_column=0)


def _convert_squad(source: Source, articles: Sequence[Any]) -> InMemoryFile:
    """Convert SQuAD articles to a table with one row per question."""
    try:
        rows = [
            (article, question)
            for article in articles
            for paragraph in article["paragraphs"]
            for question in paragraph["qas"]
        ]
        columns = {
            "id": [question["id"] for _, question in rows],
            "references": [
                [answer["text"] for answer in question["answers"]] for _, question in rows
            ],
            "title": [article.get("title") for article, _ in rows],
            "question": [question.get("question") for _, question in rows],
        }
    except (KeyError, TypeError, AttributeError) as error:
        raise source.make_corrupt_error("SQuAD JSON", f"{error} is missing") from None
    return InMemoryFile(source, columns, id_column=0)
