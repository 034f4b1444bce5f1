"""Rules for the format of a text file, from its first lines."""

import csv
import json
import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

from fmeasure.core.errors import AmbiguousInputError, Candidate
from fmeasure.inputs.inference import column_names
from fmeasure.inputs.inference.spec import SpecBuilder
from fmeasure.inputs.label_parsing import parse_number
from fmeasure.inputs.span_formats import is_tag

SAMPLE_LINE_COUNT = 200
MAX_CAPTION_COUNT = 5
TABLE_OPTIONS = ("truth", "id", "task", "split", "multilabel", "header")
WEKA_PATTERN = re.compile(r"(?im)^=== .* ===\s*$|^\s*inst#[ ,\t;]")
TREC_PATTERN = re.compile(r"\S+\s+(Q0\s+\S+\s+\d+\s+\S+\s+\S.*|Q?0\s+\S*[^\d\s.]\S*\s+-?\d)\s*")
CONLL_PATTERN = re.compile(r"(\S+[ \t]+)+(O|[BIESLUM]-\S+)\s*")
PRINTED_MATRIX_PATTERN = re.compile(
    r"(?im)\[\s*\[[\d\s.,]+\],?\s*\[|confusion matrix|^Prediction +\S.*\n.* \d+ +\d+"
)
HEADER_PATTERN = re.compile(r"(?i)\b(y_)?(truth|true|label)\b.*pred")
MATRIX_KEY_PATTERN = re.compile(r"(?i)matrix|confusion|^cm$")
OUTCOME_NAMES = frozenset({"tp", "fp", "fn"})


def infer_format(names: Sequence[str], prefixes: Sequence[str], spec: SpecBuilder) -> str:
    """Return the option `input`. `prefixes` has the start of each file, or "" if it is binary."""
    if "input" in spec:
        return spec.get("input")
    formats = [
        _detect_format(name, text, spec, len(names))
        for name, text in zip(names, prefixes, strict=True)
    ]
    if input_format := next(filter(None, formats), None):
        return spec.infer("input", input_format, "the file has the layout of that format")
    return spec.infer("input", "table", "the file has the layout of no other format")


def find_json_matrix(text: str) -> tuple[list[list[Any]], list[Any]] | None:
    """Return the square matrix in a JSON object and its labels, which may be empty, or None."""
    try:
        document = json.loads(text)
    except ValueError, RecursionError:
        return None
    fields = document.items() if isinstance(document, dict) else ()
    lists = {key: value for key, value in fields if isinstance(value, list) and value}
    matrices = [
        rows
        for key, rows in lists.items()
        if MATRIX_KEY_PATTERN.search(key)
        and all(isinstance(row, list) and len(row) == len(rows) for row in rows)
    ]
    if len(matrices) != 1:
        return None
    label_lists = (
        items
        for key, items in lists.items()
        if re.search("(?i)label|class|name", key)
        and len(items) == len(matrices[0])
        and all(isinstance(item, str | int) for item in items)
    )
    return matrices[0], next(label_lists, [])


def is_outcome_header(fields: Sequence[str]) -> bool:
    """Return whether `fields` name TP, FP and FN, as a table of results does."""
    return OUTCOME_NAMES.issubset(map(column_names.normalize_name, fields))


def split_label_line(line: str) -> list[str] | None:
    """Return the labels of a file that lists all its rows on one line, or None for other lines."""
    fields = [field.strip().strip("\"'") for field in re.split(r"[,;\t]", line.strip(" ,;\t[]"))]
    if len(fields) > 2 and len(set(fields)) < len(fields) and "]" not in line[:-1].rstrip():
        return fields
    words = line.strip(" []").replace(",", " ").split()
    return words if len(words) > 2 and None not in map(parse_number, words) else None


def _detect_format(name: str, text: str, spec: SpecBuilder, file_count: int) -> str | None:
    """Return the format that `text` unmistakably has, or None for a table."""
    lines = list(islice(filter(str.strip, text.splitlines()), SAMPLE_LINE_COUNT))
    start = text.lstrip()
    if start.startswith("{"):
        return "matrix" if file_count == 1 and find_json_matrix(text) else None
    if not lines or re.match(r"\[\s*\{|__label__", start):
        return None
    words = set(map(column_names.normalize_name, re.split(r"[\t;|, ]", lines[0])))
    has_corner = re.match(r"[^\t;,]*[\\/]", lines[0])  # such as "truth \ predicted"
    is_table = spec.is_explicit(*TABLE_OPTIONS) or (
        len(words & column_names.KNOWN) > 1 and not has_corner
    )
    if is_table and "inst" not in words:
        return None
    complete_lines = [line for line in lines[:-1] or lines if line[0] != "#"]
    if WEKA_PATTERN.search(text):
        return "weka"
    if complete_lines and all(map(TREC_PATTERN.fullmatch, complete_lines)):
        return "trec"
    if (
        file_count == 1
        and PRINTED_MATRIX_PATTERN.search(text)
        and not HEADER_PATTERN.search(text[:999])
    ):
        return "matrix"
    if _is_conll(text, lines, file_count):
        return "conll"
    return _detect_delimited_matrix(name, lines) if file_count == 1 else None


def _is_conll(text: str, lines: Sequence[str], file_count: int) -> bool:
    has_only_tags = all(is_tag(word) for line in lines[:-1] or lines for word in line.split())
    is_ragged = len({len(line.split()) for line in lines}) > 1
    has_sentence_breaks = bool(re.search(r"\n\s*\n", text.strip()))
    if has_only_tags and (is_ragged or not (file_count == 1 or has_sentence_breaks)):
        return False  # each line is a sentence of tags
    token_count = sum(
        bool(CONLL_PATTERN.fullmatch(line)) or line.startswith(("#", "-DOC")) for line in lines
    )
    return token_count >= max(len(lines) - 1, 1) and bool(re.search(r"\s[BIESLUM]-", text))


def _detect_delimited_matrix(name: str, lines: Sequence[str]) -> str | None:
    """Detect a square of counts, with a number that is too large for one of so many class ids."""
    if sum(map(len, lines)) > csv.field_size_limit():  # too long for a matrix of so few rows
        return None
    delimiter = max("\t;,", key=lines[-1].count)
    records = csv.reader((line.rstrip(" \t;,") for line in lines), delimiter=delimiter)
    cell_rows = ([cell.strip() for cell in record] for record in records)
    rows = [row for row in cell_rows if len(row) > 1]  # a title has one cell
    if not rows or is_outcome_header(rows[0]):
        return None
    for header_index, header in enumerate(rows[:MAX_CAPTION_COUNT]):
        body = rows[header_index + 1 :]
        row_labels = {row[0] for row in body}
        # Either axis may end in a total, and the corner may be absent.
        is_labeled = len(row_labels) == len(body) and len(row_labels ^ set(header[1:])) <= 1
        is_labeled |= row_labels == set(header) or (not header[0] and len(body) == len(header) - 1)
        has_equal_axes = len(body) > 2 and [row[0] for row in body] == header[1:]
        max_class_id = 1 if has_equal_axes else len(body)
        if is_labeled and _are_counts([row[1:] for row in body], max_class_id):
            return "matrix"
    header = rows[0]
    has_numeric_header = len(rows) == len(header) + 1 and set(header) <= set(
        map(str, range(len(rows)))
    )
    body = rows[has_numeric_header or not header[0].isdigit() :]
    body = [row if row[0].isdigit() else row[1:] for row in body]
    if not (all(len(row) == len(body) for row in body) and _are_counts(body, len(body))):
        return None
    raise AmbiguousInputError(
        f"{name} holds a square of counts.",
        [
            Candidate("It is a confusion matrix, with the truth in its rows", {"input": "matrix"}),
            Candidate("It is a table, with a sample in each row", {"input": "table"}),
        ],
    )


def _are_counts(rows: Sequence[Sequence[str]], max_class_id: int) -> bool:
    numbers = [parse_number(cell) for row in rows for cell in row]
    counts = [number for number in numbers if type(number) is int and number >= 0]
    is_mostly_counts = 4 * len(counts) >= 3 * len(numbers)  # the reader reports an invalid cell
    return len(rows) > 1 and is_mostly_counts and max(counts, default=0) > max_class_id
