"""Decoding of labels, class scores and padded sequences into flat label columns."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fmeasure.core.arrays import compute_offsets
from fmeasure.core.errors import InputError, make_inapplicable_error
from fmeasure.core.formatting import format_count, format_list, format_option
from fmeasure.core.labels import (
    Label,
    normalize_labels,
    resolve_positive_label,
    sort_labels,
    to_label_list,
)
from fmeasure.core.options import InputOptions, get_ignored_labels, validate_options
from fmeasure.core.types import Array
from fmeasure.inputs import scores
from fmeasure.inputs.canonical import (
    CanonicalValues,
    Matrix,
    ObjectRows,
    RaggedLabels,
    describe_shape,
    flatten_rows,
    insert_missing_rows,
)
from fmeasure.inputs.class_names import get_class_names
from fmeasure.inputs.containers import to_canonical, to_numeric_array
from fmeasure.inputs.encoding import Categorical, LabelColumn, encode_column, get_distinct_labels
from fmeasure.inputs.indicators import has_column_names
from fmeasure.kernels import contingency
from fmeasure.tasks.base import TaskInput

SEQUENCE_REMEDY = "Each row must be a list with a label for each token."
NAN_SCORE_CODE = 2  # the index of None in the categories (negative, positive, None)

# Maps entry indices to their scores and the system's confidence in them.
type ScoreGetter = Callable[[Array], tuple[Array, Array]]


class DecodedLabels(NamedTuple):
    """Flat label columns with one entry per row, or per token if the rows are sequences."""

    columns: list[LabelColumn]  # the truth, then each system
    lengths: Array | None = None  # tokens per row; None if the rows are not sequences
    score_column_count: int = 0  # the number of classes that the argmax was taken over
    thresholds: Sequence[str] = ()  # serialized, per system
    positive_label: Label | None = None
    score_getters: Sequence[ScoreGetter | None] = ()  # per system; None if it has no scores
    first_scores: Array | None = None  # the first system's flat scores, if they are thresholded
    options: InputOptions | None = None  # replaces the task's options if the labels have changed

    def locate_entry(self, entry_index: int) -> tuple[int, int]:
        """Return the row index of an entry, and its token index within that row."""
        if self.lengths is None:
            return entry_index, 0
        row_offsets = compute_offsets(self.lengths)
        row_index = int(np.searchsorted(row_offsets, entry_index, "right")) - 1
        return row_index, entry_index - int(row_offsets[row_index])


def decode_labels(task_input: TaskInput) -> DecodedLabels:
    """Flatten all inputs to label columns, decoding scores by argmax or by a threshold."""
    true_values = task_input.values[0]
    true_name = task_input.names[0]
    lengths = None
    if isinstance(true_values, (np.ndarray, Categorical)):
        truth = true_values
        true_shape: tuple[int, ...] = (task_input.rows.row_count,)
    elif isinstance(true_values, Matrix):
        true_shape = _get_dense_values(true_values, true_name).shape
        truth = _flatten_labels(true_values.to_numbers(), true_name)
        lengths = np.full(true_shape[0], np.prod(true_shape[1:]))
    else:
        truth, lengths, is_missing = flatten_rows(true_name, true_values, SEQUENCE_REMEDY)
        true_shape = (len(truth.codes),)
        if is_missing.any():
            raise InputError(
                f"{task_input.format_location(0, int(is_missing.argmax()))} is missing. Remove "
                "that row.",
                code="missing_value",
            )
    if "threshold" in task_input.options:
        return _decode_by_threshold(task_input, truth, true_shape, lengths)
    columns = [truth]
    score_column_count = 0
    score_getters: list[ScoreGetter | None] = []
    for input_index in range(1, len(task_input.values)):
        values = _align_with_truth(task_input, input_index, true_shape, lengths)
        if isinstance(values, Matrix):
            score_getters.append(partial(_compute_top_probabilities, task_input, values))
            values, score_column_count = _decode_by_argmax(
                task_input, input_index, values, truth, true_shape
            )
        else:
            score_getters.append(None)
        columns.append(values)
    if not score_column_count and task_input.options.get("class_axis", -1) != -1:
        raise make_inapplicable_error("class_axis", "predictions without a class axis")
    return DecodedLabels(columns, lengths, score_column_count, score_getters=score_getters)


def _get_dense_values(matrix: Matrix, name: str) -> Array:
    """Return the matrix's array, and reject a sparse matrix."""
    if not isinstance(matrix.values, np.ndarray):
        raise InputError(
            f"{name} is sparse, which is supported only for multilabel data with a column per "
            "label. Convert it with .toarray().",
            code="invalid_type",
        )
    return matrix.values


def _flatten_labels(values: Array, name: str) -> LabelColumn:
    column: Any = to_canonical(values.reshape(-1), name)
    return column


def _align_with_truth(
    task_input: TaskInput, input_index: int, true_shape: tuple[int, ...], lengths: Array | None
) -> LabelColumn | Matrix:
    """Return a system's labels as a flat column, or its class scores as a matrix."""
    values = task_input.values[input_index]
    name = task_input.names[input_index]
    if isinstance(values, Matrix):
        if lengths is None or _get_dense_values(values, name).ndim > max(len(true_shape), 2):
            if len(true_shape) < 2:
                return _merge_row_and_token_axes(task_input, input_index, values, lengths)
            return values
        if len(true_shape) > 1 and values.values.shape != true_shape:
            raise InputError(
                f"{task_input.names[0]} has shape {true_shape} but {name} has shape "
                f"{values.values.shape}. Pass labels of the same shape, or class scores with one "
                "more axis.",
                code="shape_mismatch",
            )
        values = _merge_row_and_token_axes(task_input, input_index, values, lengths)
        return _flatten_labels(values.to_numbers(), name)
    if isinstance(values, (ObjectRows, RaggedLabels)) != (lengths is not None):
        raise InputError(
            f"{task_input.names[0]} has {describe_shape(task_input.values[0])} but {name} has "
            f"{describe_shape(values)}. Pass both in the same format.",
            code="shape_mismatch",
        )
    if lengths is None or isinstance(values, (np.ndarray, Categorical)):
        return values  # type: ignore[return-value]
    if isinstance(values, ObjectRows) and getattr(next(iter(values.rows), None), "ndim", 0) == 2:
        actual_lengths = np.fromiter(map(len, values.rows), np.int64)
        _validate_sequence_lengths(task_input, input_index, lengths, actual_lengths)
        return Matrix(np.concatenate([to_numeric_array(row, name) for row in values.rows]))
    items, actual_lengths, is_missing = flatten_rows(name, values, SEQUENCE_REMEDY)
    _validate_sequence_lengths(
        task_input, input_index, lengths, np.where(is_missing, lengths, actual_lengths)
    )
    return insert_missing_rows(items, is_missing.repeat(lengths)) if is_missing.any() else items


def _merge_row_and_token_axes(
    task_input: TaskInput, input_index: int, matrix: Matrix, lengths: Array | None
) -> Matrix:
    """Reshape `(rows, tokens, ...)` to `(rows * tokens, ...)` if the truth is a list of lists."""
    if lengths is None or isinstance(task_input.values[0], Matrix):
        return matrix
    row_count, token_count, *class_shape = matrix.values.shape
    _validate_sequence_lengths(task_input, input_index, lengths, np.full(row_count, token_count))
    return matrix._replace(values=matrix.values.reshape(-1, *class_shape))


def _validate_sequence_lengths(
    task_input: TaskInput, input_index: int, expected: Array, actual: Array
) -> None:
    """Reject the first row whose token count differs from the truth's."""
    mismatched_rows = np.flatnonzero(actual != expected)
    if len(mismatched_rows):
        row_index = int(mismatched_rows[0])
        raise InputError(
            f"{task_input.format_location(0, row_index)} has "
            f"{format_count(expected[row_index], 'tag')} but "
            f"{task_input.format_location(input_index, row_index)} has {actual[row_index]}. Pass "
            "one tag per token in both.",
            code="length_mismatch",
        )


def _decode_by_argmax(
    task_input: TaskInput,
    input_index: int,
    matrix: Matrix,
    truth: LabelColumn,
    true_shape: tuple[int, ...],
) -> tuple[LabelColumn, int]:
    """Return each entry's top-scoring class (None where a score is NaN), and the class count."""
    name = task_input.names[input_index]
    class_axis = task_input.options.get("class_axis", -1)
    top_indices, class_count = scores.select_top_class(name, matrix, class_axis, true_shape)
    if top_indices.ndim != 1:
        top_indices = top_indices.reshape(-1)
    classes = _resolve_column_classes(task_input, name, matrix, truth, class_count)
    if len(top_indices) and top_indices.item(top_indices.argmin()) < 0:  # a row contains NaN
        codes = np.where(top_indices < 0, np.int32(class_count), top_indices)
        return Categorical(codes, [*(classes or range(class_count)), None]), class_count
    return top_indices if classes is None else Categorical(top_indices, classes), class_count


def _resolve_column_classes(
    task_input: TaskInput, name: str, matrix: Matrix, truth: LabelColumn, class_count: int
) -> Sequence[Label] | None:
    """Return the class of each score column, or None if the class is the column index."""
    options = task_input.options
    has_header = has_column_names(matrix)
    class_ids = range(class_count)
    if not has_header and isinstance(truth, np.ndarray) and "labels" not in options:
        true_range = contingency.find_dense_range(truth) if len(truth) else range(1)
        if true_range and true_range.start == 0 and true_range.stop <= class_count:
            return None
    true_labels = {label for label in get_distinct_labels(truth) if label is not None}
    true_labels -= set(get_ignored_labels(options))
    declared_labels = to_label_list(options.get("labels"), "labels")
    classes: Sequence[Label] | None = None
    if has_header and (
        len(declared_labels) != class_count
        or {*map(str, declared_labels)} & {*map(str, matrix.column_names or ())}
    ):
        label_by_text = {str(label): label for label in true_labels}
        is_numeric = not any(isinstance(label, str) for label in true_labels)
        classes = [
            label_by_text.get(
                str(column), int(column) if is_numeric and str(column).isdigit() else column
            )
            for column in to_label_list(matrix.column_names, name)
        ]
    elif (
        len(declared_labels) == class_count
        and set(declared_labels) != set(class_ids)
        and "names" not in options
    ):
        classes = declared_labels
    elif (
        sorted(declared_labels, key=str) == sorted(class_ids, key=str)
        and list(class_ids) != declared_labels
    ):
        raise InputError(
            f"{format_option('labels')} lists the class ids in a different order than the columns "
            f"of {name} imply. Put both in ascending order.",
            code="conflicting_options",
        )
    known_labels = set(classes or class_ids)
    # A class is known by both its id and its name.
    known_labels.update(
        *(pair for pair in get_class_names(options).items() if known_labels & {*pair})
    )
    if unknown_labels := sort_labels(true_labels - known_labels):
        remedy = "Name each column after its class, or list" if has_header else "List"
        raise InputError(
            f"The truth contains {format_list(unknown_labels)}, but the columns of {name} "
            f"correspond to {format_list(classes or class_ids)}. {remedy} the columns' classes in "
            f"order with {format_option('labels')}, or pass {format_option('ignore')} for padding.",
            code="unknown_label",
        )
    return classes


def _decode_by_threshold(
    task_input: TaskInput, truth: LabelColumn, true_shape: tuple[int, ...], lengths: Array | None
) -> DecodedLabels:
    """Threshold the positive class's scores. With more than two classes, score one-vs-rest."""
    options = task_input.options
    ignored_labels = {None, *get_ignored_labels(options)}
    declared_labels = [] if "names" in options else to_label_list(options.get("labels"), "labels")
    labels = sort_labels(
        label
        for label in (*get_distinct_labels(truth), *declared_labels)
        if label is not None and label not in ignored_labels
    )
    class_names: Any = get_class_names(options)
    id_by_name = {name: class_id for class_id, name in class_names.items()}
    positive = resolve_positive_label(
        labels, id_by_name.get(task_input.positive, task_input.positive)
    )
    other_labels = [label for label in labels if label != positive]
    if len(other_labels) == 1:
        negative = other_labels[0]
    elif not other_labels and positive in (0, 1):
        negative = type(positive)(not positive)
    else:
        positive_name = str(class_names.get(positive, positive))
        negative = f"not {positive_name}"
        label_map = {
            **{label: str(label) for label in ignored_labels},
            None: None,
            positive: positive_name,
        }
        positive = positive_name
        true_codes, categories = encode_column(truth)
        truth = Categorical(
            true_codes, [label_map.get(label, negative) for label in normalize_labels(categories)]
        )
        ignore = list(map(str, get_ignored_labels(options))) or None
        options = validate_options({**options, "names": None, "labels": None, "ignore": ignore})
    thresholds = scores.validate_thresholds(options["threshold"], len(task_input.values) - 1)
    columns: list[LabelColumn] = [truth]
    score_getters, system_scores = [], []
    for name, values, threshold in zip(
        task_input.names[1:], task_input.values[1:], thresholds, strict=True
    ):
        flat_scores = _flatten_scores(name, values, true_shape)
        system_scores.append(flat_scores)
        codes = scores.apply_threshold(flat_scores, threshold).view(np.int8)
        codes[flat_scores != flat_scores] = NAN_SCORE_CODE
        columns.append(Categorical(codes, [negative, positive, None]))
        score_getters.append(partial(_compute_threshold_distances, flat_scores, threshold))
    return DecodedLabels(
        columns,
        lengths,
        thresholds=list(map(scores.serialize_threshold, thresholds)),
        positive_label=positive,
        score_getters=score_getters,
        first_scores=system_scores[0],
        options=options,
    )


def _compute_top_probabilities(
    task_input: TaskInput, matrix: Matrix, entry_indices: Array
) -> tuple[Array, Array]:
    """Return the entries' top class probabilities, as both score and confidence."""
    class_axis = task_input.options.get("class_axis", -1)
    probabilities = scores.compute_top_probability(matrix, class_axis, entry_indices)
    return probabilities, probabilities


def _compute_threshold_distances(
    flat_scores: Array, threshold: Array, entry_indices: Array
) -> tuple[Array, Array]:
    """Return the entries' scores, and their distance from `threshold` as the confidence."""
    entry_scores = flat_scores.take(entry_indices)
    return entry_scores, np.abs(entry_scores - threshold)


def _flatten_scores(name: str, values: CanonicalValues, true_shape: tuple[int, ...]) -> Array:
    """Flatten scores that have the truth's shape, optionally with a trailing axis of size 1."""
    score_array = to_numeric_array(values, name)
    if score_array.shape not in (true_shape, (*true_shape, 1)):
        raise InputError(
            f"With {format_option('threshold')}, scores must have the truth's shape {true_shape}, "
            f"but {name} has shape {score_array.shape}. Pass only the positive class's scores, or "
            "omit the threshold.",
            code="shape_mismatch",
        )
    return score_array.reshape(-1)
