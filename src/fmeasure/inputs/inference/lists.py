"""Rules for the lists in a file's cells: sets, 0/1 indicators, class scores or spans."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from fmeasure.core.arrays import has_fractions
from fmeasure.core.errors import AmbiguousInputError, Candidate
from fmeasure.core.formatting import format_list, format_value
from fmeasure.core.options import DEFAULT_IGNORE_INDEX
from fmeasure.inputs import canonical, list_cells
from fmeasure.inputs.canonical import CanonicalValues, Matrix, ObjectRows, RaggedLabels, to_row_list
from fmeasure.inputs.inference.profiles import ColumnProfile
from fmeasure.inputs.inference.spec import SpecBuilder
from fmeasure.inputs.inference.task_selection import SAMPLE_SIZE, make_task_candidates
from fmeasure.inputs.label_parsing import parse_number
from fmeasure.inputs.list_cells import CONTAINER_TYPES, LIST_TYPES
from fmeasure.inputs.literals import MAX_FIELD_COUNT, MAX_FIELD_DEPTH, iterate_leaf_paths
from fmeasure.inputs.span_formats import is_span


def has_single_labels(values: CanonicalValues) -> bool:
    """Return whether each row holds one label, which may be the only item of a list."""
    if isinstance(values, RaggedLabels):
        return bool(((values.lengths == 1) | values.is_missing).all())
    return not isinstance(values, Matrix | ObjectRows)


def convert_to_choices(
    column: ColumnProfile, values: CanonicalValues, option_name: str
) -> CanonicalValues:
    """Convert lists to a label or to class scores per row, for a truth of one label per row."""
    if isinstance(values, RaggedLabels) and has_single_labels(values):
        return canonical.insert_missing_rows(values.items, values.is_missing)
    if isinstance(values, ObjectRows):
        if scores := list_cells.stack_objects(values.rows):
            return scores
        raise _make_object_error(column, values, option_name)
    if not isinstance(values, RaggedLabels):
        return values
    if scores := list_cells.stack_lists(values):
        return scores
    row = next(row for row in to_row_list(values) if row is not None and len(row) != 1)
    first_item = column.get_field("0").selector
    raise AmbiguousInputError(
        f"{column.qualified_name} holds the list {format_value(row)}, but the truth is one label "
        f"per row. The column {first_item} holds its first item.",
        [
            Candidate("Each list is a ranking, whose first item counts", {option_name: first_item}),
            *make_task_candidates("multilabel"),
        ],
        code="shape_mismatch",
    )


def convert_lists(
    columns: Sequence[ColumnProfile], values: Sequence[CanonicalValues], spec: SpecBuilder
) -> list[CanonicalValues]:
    """Convert lists of 0 and 1 to matrices, and other numeric lists to lists of labels."""
    task = spec.get("task")
    if any(isinstance(lists, ObjectRows) for lists in values):
        for i, (column, lists) in enumerate(zip(columns, values, strict=True)):
            if isinstance(lists, ObjectRows) and not _are_spans(lists.rows, task):
                raise _make_object_error(column, lists, "pred" if i else "truth")
        return list(values)
    is_multilabel = task == "multilabel" or "split" in spec or bool(spec.get("multilabel"))
    if (task is None or is_multilabel) and not columns[0].has_arrays:
        if _are_indicators(values, spec.get("ignore", ()), is_multilabel):
            return list(map(_stack_if_possible, values))
        values = [_unstack_labels(lists, is_multilabel) for lists in values]
    return list(map(_stack_if_possible, values) if isinstance(values[0], Matrix) else values)


def _stack_if_possible(values: CanonicalValues) -> CanonicalValues:
    return list_cells.stack_lists(values) or values if isinstance(values, RaggedLabels) else values


def _unstack_labels(values: CanonicalValues, is_multilabel: bool) -> CanonicalValues:
    """Convert a matrix to lists. Fractions, such as the code 250.01, need `is_multilabel`."""
    if not isinstance(values, Matrix) or values.values.ndim != 2:
        return values
    if has_fractions(values.values) and not is_multilabel:
        return values
    rows = [None if np.isnan(row).all() else row.tolist() for row in values.values]
    return canonical.flatten_rows("", ObjectRows(rows), "")


def _are_indicators(
    values: Sequence[CanonicalValues], ignored_texts: Sequence[str], is_multilabel: bool
) -> bool:
    """Return whether the true lists are rows of a 0/1 matrix. Padding suggests sequences."""
    truth, allowed = values[0], [0.0, 1.0]
    if is_multilabel or isinstance(truth, Matrix):
        ignored_numbers = map(parse_number, ignored_texts)
        allowed += [DEFAULT_IGNORE_INDEX, *(float(x) for x in ignored_numbers if x is not None)]
    if isinstance(truth, RaggedLabels) and not set(truth.items.categories) <= {None, *allowed}:
        return False
    if not isinstance(matrix := _stack_if_possible(truth), Matrix):
        return False
    may_be_label_pairs = matrix.values.shape[-1] == 2 and any(
        isinstance(_stack_if_possible(lists), RaggedLabels) for lists in values
    )
    is_allowed = np.isin(matrix.values, allowed) | (matrix.values != matrix.values)
    return not may_be_label_pairs and bool(is_allowed.all())


def _are_spans(rows: Sequence[Any], task: str | None) -> bool:
    """Return whether the rows are lists of spans, the only containers that a list can hold."""
    if dict in set(map(type, rows)):
        return False
    items = islice(chain.from_iterable(filter(None, rows)), SAMPLE_SIZE)
    return task == "spans" or all(map(_is_span_like, items))


def _is_span_like(item: Any) -> bool:
    if isinstance(item, dict):
        return is_span(item)
    return isinstance(item, list | tuple) and len(item) == 3 and not isinstance(item[0], str)


def _make_object_error(
    column: ColumnProfile, values: ObjectRows, option_name: str
) -> AmbiguousInputError:
    value = next(filter(_has_nested_containers, values.rows))
    paths = islice(iterate_leaf_paths(value, MAX_FIELD_DEPTH), MAX_FIELD_COUNT)
    selectors = [column.get_field(*path).selector for path in paths]
    content = "truth is" if option_name == "truth" else "predictions are"
    candidates = [
        Candidate(f"The {content} the field {selector!r}", {option_name: selector})
        for selector in selectors
    ]
    tasks = ["squad"] * (isinstance(value, dict) and "text" in value) + ["records"]
    return AmbiguousInputError(
        f"{column.qualified_name} holds {format_value(value)}, which is not a label. Select a "
        f"field in it ({format_list(selectors, MAX_FIELD_COUNT, str)}), or the task 'records'.",
        [*candidates, *make_task_candidates(*tasks)],
        code="invalid_type",
        is_exhaustive=False,
    )


def _has_nested_containers(row: Any) -> bool:
    return type(row) is dict or (
        type(row) in LIST_TYPES and not CONTAINER_TYPES.isdisjoint(map(type, row))
    )
