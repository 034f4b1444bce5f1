"""Parsing of literals in JSON syntax, or in the repr syntax of Python, NumPy and pandas."""

import ast
import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

PARSE_ERRORS = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError)
# Matches whitespace that NumPy prints in place of a comma. Group 1 matches a quoted string, so
# that whitespace inside it is preserved.
MISSING_COMMA_PATTERN = re.compile(
    r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|(?<=[\]})])\s+(?=[\[{(a])"""
)
LIST_INDEX_PATTERN = re.compile(r"-?\d{1,9}")
MAX_FIELD_COUNT = 6  # of the leaves of an object that are offered in its place
MAX_FIELD_DEPTH = 4
FLOAT_CONSTANTS = frozendict(nan=math.nan, inf=math.inf)


def parse_literal(text: str, default: Any) -> Any:
    """Parse `text` as JSON, or else as a Python literal. Return `default` if both fail."""
    with suppress(*PARSE_ERRORS):
        return json.loads(text)
    with suppress(*PARSE_ERRORS):
        expression = MISSING_COMMA_PATTERN.sub(lambda match: match[1] or ",", text.strip())
        tree = ast.parse(expression, mode="eval")
        return ast.literal_eval(_NumPyReprTransformer().visit(tree))
    return default


class _NumPyReprTransformer(ast.NodeTransformer):
    """Transformer from NumPy reprs to nodes that `ast.literal_eval` accepts."""

    def visit_Call(self, node: ast.Call) -> Any:
        """Unwrap `np.int64(3)` to `3`, and `array([3], dtype=object)` to `[3]`."""
        is_wrapper = ast.unparse(node.func).startswith(("np.", "array")) and len(node.args) == 1
        return self.visit(node.args[0]) if is_wrapper else node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        """Replace the names `nan` and `inf` with float constants."""
        return ast.Constant(FLOAT_CONSTANTS[node.id]) if node.id in FLOAT_CONSTANTS else node


def get_nested_field(value: Any, path: Sequence[str]) -> Any:
    """Follow a path of keys and list indices into `value`, which may be JSON. None if absent."""
    if isinstance(value, str) and value[:1] in "[{":
        try:
            value = json.loads(value)
        except ValueError, RecursionError:
            return None
    for segment in path:
        if isinstance(value, dict):
            value = value.get(segment)
        elif isinstance(value, (list, np.ndarray)) and LIST_INDEX_PATTERN.fullmatch(segment):
            index = int(segment)
            value = value[index] if -len(value) <= index < len(value) else None
        else:
            return None
    return value


def iterate_leaf_paths(value: Any, max_depth: int) -> Iterator[tuple[str, ...]]:
    """Yield the path of each leaf. Only the first item of a list is followed."""
    for key, child in value.items() if isinstance(value, dict) else enumerate(list(value)[:1]):
        if isinstance(child, dict | list) and child and max_depth:
            yield from ((str(key), *path) for path in iterate_leaf_paths(child, max_depth - 1))
        else:
            yield (str(key),)
