"""Parsing of lists that were saved as text, and conversion of a list per row to arrays."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from fmeasure.core.arrays import has_fractions, sort_unique
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_option, format_value
from fmeasure.inputs import canonical, literals
from fmeasure.inputs.canonical import Matrix, ObjectRows, RaggedLabels, is_missing_row
from fmeasure.inputs.encoding import LabelColumn, encode_column
from fmeasure.inputs.row_metadata import EXACT_INTEGER_LIMIT

LIST_PATTERN = re.compile(r"\[.*\]|\{.*\}|\(.*,.*\)|set\(\)", re.DOTALL)
STRING_LIST_PATTERN = re.compile(r"""\[(\s*['"].*['"]\s*)?\]|\{['"].*\}""", re.DOTALL)
NESTED_PATTERN = re.compile(r"""[\[{(]\s*[\[{(]|\{\s*(['"]).*?\1\s*:""")  # or a dict
ITEM_PATTERN = re.compile(r"""(?:np\.\w+\()?('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,()]+)\)?""")
LIST_TYPES = frozenset({list, tuple, set})
CONTAINER_TYPES = LIST_TYPES | {dict}
NUMBER_TYPES = frozenset({int, float, type(None)})


def split_text(text: str, separator: str) -> list[str]:
    """Return the nonempty, stripped parts of `text`. A space separates at any whitespace."""
    parts = (part.strip() for part in text.split(separator.strip(" ") or None))
    return list(filter(None, parts))


def parse_list_text(text: str, input_name: str) -> Any:
    """Parse a list, tuple, set or dict as JSON, Python or NumPy write it. "" is missing."""
    if not text:
        return None
    if not LIST_PATTERN.fullmatch(text):
        raise InputError(
            f"{input_name} holds {format_value(text)} among lists. Give every row a list, or pass "
            f"{format_option('match', 'exact')} if each text is one label.",
            code="invalid_label",
        )
    has_quotes = "'" in text or '"' in text
    if "..." in text and not has_quotes:
        raise InputError(
            f"{format_value(text)} omits some items as '...'. Save lists with tolist().",
            code="invalid_label",
        )
    if NESTED_PATTERN.match(text):
        if (value := literals.parse_literal(text, None)) is None:
            raise InputError(
                f"{input_name} holds {format_value(text)}, which is not a valid list or object.",
                code="invalid_label",
            )
        return value
    content = text[1:-1] if text != "set()" else ""
    if "," in content and not has_quotes and "(" not in content:
        return list(map(_parse_item, split_text(content, ",")))
    return list(map(_parse_item, ITEM_PATTERN.findall(content)))  # NumPy writes no commas


def pack_rows(rows: Sequence[Any]) -> Matrix | RaggedLabels | ObjectRows:
    """Convert equally long lists of floats to a Matrix, and other flat lists to RaggedLabels."""
    row_types = set(map(type, rows))
    if dict in row_types:
        return ObjectRows(rows)
    if not row_types <= LIST_TYPES:
        rows = [
            None if is_missing_row(row) else row if type(row) in LIST_TYPES else [row]
            for row in rows
        ]
    item_types = set(map(type, chain.from_iterable(filter(None, rows))))
    if item_types & CONTAINER_TYPES:
        return ObjectRows(rows)
    lengths = {len(row) for row in rows if row is not None} if float in item_types else ()
    if len(lengths) == 1 and item_types <= NUMBER_TYPES and (length := max(lengths)) > 1:
        return Matrix(
            np.array([[None] * length if row is None else list(row) for row in rows], float)
        )
    return canonical.flatten_rows("", ObjectRows(rows), "")


def stack_lists(lists: RaggedLabels) -> Matrix | None:
    """Stack equally long lists of two or more numbers, with NaN for a missing row."""
    lengths = sort_unique(lists.lengths[~lists.is_missing])
    codes, categories = lists.items
    if (
        len(lengths) != 1
        or lengths[0] < 2
        or not set(map(type, categories)) <= {bool, *NUMBER_TYPES}
    ):
        return None
    numbers = np.array(categories, float)
    if not has_fractions(numbers) and (np.abs(numbers) < EXACT_INTEGER_LIMIT).all():
        numbers = numbers.astype(int)
    matrix = Matrix(numbers.take(codes).reshape(-1, lengths[0]))
    return canonical.insert_missing_rows(matrix, lists.is_missing)


def stack_objects(rows: Sequence[Any]) -> Matrix | None:
    """Stack dicts that map the same two or more classes to numbers."""
    objects = [row for row in rows if not is_missing_row(row)]
    if not all(isinstance(row, dict) and row.keys() == objects[0].keys() for row in objects):
        return None
    keys = list(objects[0])
    scores = pack_rows(
        [None if is_missing_row(row) else [row[key] for key in keys] for row in rows]
    )
    matrix = stack_lists(scores) if isinstance(scores, RaggedLabels) else scores
    return matrix._replace(column_names=keys) if isinstance(matrix, Matrix) else None


def _parse_item(item: str) -> Any:
    if item[0] in "'\"" and item[-1] == item[0] and len(item) > 1:
        return literals.parse_literal(item, item[1:-1]) if "\\" in item else item[1:-1]
    with suppress(ValueError):
        return int(item) if str(int(item)) == item else item  # 007 may be a code
    with suppress(ValueError):
        return float(item)
    return item


def wrap_labels(column: LabelColumn) -> RaggedLabels:
    """Convert each label to a list of one. An empty text is missing."""
    codes, categories = encode_column(column)
    rows = [None if label == "" or is_missing_row(label) else [label] for label in categories]
    return canonical.take_rows(canonical.flatten_rows("", ObjectRows(rows), ""), codes)
