"""Multilabel classification, from indicator matrices, score matrices or sets of labels."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from fmeasure.core.arrays import find_run_starts, sort_unique
from fmeasure.core.errors import InputError, make_inapplicable_error
from fmeasure.core.formatting import format_option
from fmeasure.core.labels import (
    Label,
    index_labels,
    normalize_labels,
    sort_labels,
    validate_declared_labels,
)
from fmeasure.core.libraries import is_sparse
from fmeasure.core.options import get_ignored_labels
from fmeasure.core.sparse_counts import NO_LABEL_CODE, compute_outcomes_from_sizes
from fmeasure.core.types import Array, Data
from fmeasure.inputs import indicators, scores
from fmeasure.inputs.canonical import (
    CanonicalValues,
    Matrix,
    ObjectRows,
    RaggedLabels,
    describe_shape,
    flatten_rows,
)
from fmeasure.inputs.class_names import get_class_names, make_unnamed_class_error
from fmeasure.inputs.containers import to_canonical, to_matrix
from fmeasure.inputs.encoding import Categorical
from fmeasure.kernels import indicators as indicator_kernels
from fmeasure.tasks.base import (
    PRIORITY_COLUMN,
    Decisions,
    Margins,
    MatchResult,
    Task,
    TaskInput,
    apply_missing_policy_to_rows,
    make_settings,
)

SET_REMEDY = "Make each row a set, even if it has one label."
# Up to this column count over all inputs, duplicate rows are common enough to be worth merging.
MAX_PACKED_COLUMNS = 30


def convert_label_sets(values: Data, name: str) -> CanonicalValues:
    """Convert one input to a matrix with a column per label, or to rows of labels."""
    canonical = to_canonical(values, name)
    is_column = isinstance(canonical, np.ndarray | Categorical)
    is_single_column_matrix = is_column and np.shape(values)[1:] == (1,)
    return to_matrix(values, name) if is_single_column_matrix else canonical


def match_label_sets(task_input: TaskInput) -> MatchResult:
    """Compare each row's predicted labels with its true labels."""
    is_matrix = [isinstance(values, Matrix) for values in task_input.values]
    if any(is_matrix) != all(is_matrix):
        input_index = is_matrix.index(not is_matrix[0])
        raise InputError(
            f"{task_input.names[0]} has {describe_shape(task_input.values[0])} but "
            f"{task_input.names[input_index]} has "
            f"{describe_shape(task_input.values[input_index])}. Pass both in the same format; "
            "argmax(axis=1) converts one-hot rows to labels.",
            code="shape_mismatch",
        )
    return _match_matrices(task_input) if all(is_matrix) else _match_sets(task_input)


def count_margins(task_input: TaskInput, by_row: bool) -> Margins | None:
    """Count TP, FP and FN for two dense or two unweighted sparse matrices, or return None."""
    if not all(isinstance(values, Matrix) for values in task_input.values):
        return None
    labels, (truth, pred) = _align_matrices(task_input)
    weight = task_input.rows.weight
    if isinstance(truth, np.ndarray) and isinstance(pred, np.ndarray):
        outcomes = indicator_kernels.count_indicator_outcomes(truth, pred, weight, by_row)
        return outcomes and Margins(labels, *outcomes)
    if not (is_sparse(truth) and is_sparse(pred)) or weight is not None:
        return None
    true, predicted = map(indicators.canonicalize_csr, task_input.names, (truth, pred), strict=True)
    matrices = true.multiply(predicted), predicted, true
    label_outcomes = compute_outcomes_from_sizes(
        *(np.bincount(matrix.indices, minlength=len(labels)) for matrix in matrices)
    )
    row_outcomes = None
    if by_row:
        row_outcomes = compute_outcomes_from_sizes(*(np.diff(matrix.indptr) for matrix in matrices))
    return Margins(labels, label_outcomes, row_outcomes)


def _align_matrices(task_input: TaskInput) -> tuple[tuple[Label, ...], list[Any]]:
    """Return the labels, and each input's dense or sparse matrix with columns in that order."""
    matrices: Any = dict(zip(task_input.names, task_input.values, strict=True))
    for name, matrix in matrices.items():
        if matrix.values.ndim != 2:
            raise InputError(
                f"{name} has shape {matrix.values.shape}; expected 2 axes, with a column per "
                f"label. For other data, pass {format_option('task')}, such as 'multiclass' or "
                "'masks'.",
                code="shape_mismatch",
            )
    if "names" in task_input.options:
        class_names = list(get_class_names(task_input.options).values())
        if any(map(indicators.has_column_names, matrices.values())):
            raise make_inapplicable_error("names", "columns that have names")
        column_count = matrices[task_input.names[0]].values.shape[1]
        if len(class_names) != column_count:
            raise InputError(
                f"names= has {len(class_names)} names for {column_count} columns. Pass one name "
                "per column.",
                code="invalid_option",
            )
        matrices = {
            name: matrix._replace(column_names=class_names) for name, matrix in matrices.items()
        }
    return indicators.align_label_columns(matrices, task_input.options.get("labels"))


def _match_matrices(task_input: TaskInput) -> MatchResult:
    """Match inputs of shape `(rows, labels)` that hold indicators or scores."""
    labels, matrices = _align_matrices(task_input)
    ignored_labels = get_ignored_labels(task_input.options)
    thresholds = []
    if "threshold" in task_input.options:
        thresholds = scores.validate_thresholds(task_input.options["threshold"], len(matrices) - 1)
    is_missing = np.zeros((len(matrices), task_input.rows.row_count), bool)
    are_dense = all(isinstance(matrix, np.ndarray) for matrix in matrices)
    if ignored_labels and not are_dense:
        raise InputError(
            f"{format_option('ignore')} requires dense matrices. Convert them with .toarray().",
            code="inapplicable_option",
        )
    is_padding = np.isin(matrices[0], ignored_labels) if ignored_labels else None
    score_matrices = matrices[1:]
    for i, matrix in enumerate(matrices):
        if isinstance(matrix, np.ndarray):
            threshold = thresholds[i - 1] if i and thresholds else None
            matrices[i], is_missing[i] = _binarize_matrix(
                task_input.names[i], matrix, is_padding, threshold
            )
    if is_padding is not None:
        moments = task_input.rows.get_moments() * ~is_padding.all(axis=1)
        task_input = task_input._replace(rows=task_input.rows._replace(merged_moments=moments))
    if (
        task_input.merge_duplicates
        and are_dense
        and len(matrices) * len(labels) <= MAX_PACKED_COLUMNS
        and not is_missing.any()
    ):
        task_input, matrices = _merge_duplicate_rows(task_input, matrices)
        is_missing = is_missing[:, : task_input.rows.row_count]
    flat_indices = list(map(indicators.find_flat_indices, task_input.names, matrices, strict=True))
    matches = _match_flat_indices(
        task_input,
        labels,
        flat_indices,
        is_missing,
        label_column_count=len(labels),
        ignore=ignored_labels,
    )
    if not thresholds:
        return matches
    systems = [
        system._replace(describe=partial(_describe_decisions, system, matrix, threshold))
        for system, matrix, threshold in zip(
            matches.systems, score_matrices, thresholds, strict=True
        )
    ]
    return matches._replace(
        systems=systems, thresholds=list(map(scores.serialize_threshold, thresholds))
    )


def _describe_decisions(
    decisions: Decisions, score_matrix: Array, threshold: Array, decision_indices: Array
) -> dict[str, Array]:
    """Return the selected decisions' scores, with the distance from `threshold` as priority."""
    assert decisions.row_indices is not None
    label_codes = decisions.cells.take(decision_indices, axis=1).max(axis=0, initial=0)
    decision_scores = score_matrix[decisions.row_indices.take(decision_indices), label_codes]
    label_thresholds = np.resize(threshold, score_matrix.shape[1])
    return {
        "score": decision_scores,
        PRIORITY_COLUMN: np.abs(decision_scores - label_thresholds.take(label_codes)),
    }


def _binarize_matrix(
    name: str, values: Array, is_padding: Array | None, threshold: Array | None
) -> tuple[Array, Array | bool]:
    """Return a dense matrix as booleans, and a mask of its rows with NaN (or False for none)."""
    is_masked = values != values if values.dtype.kind == "f" else None
    if is_padding is not None:
        has_nan = False if is_masked is None else (is_masked & ~is_padding).any(axis=1)
        is_masked = is_padding if is_masked is None else is_masked | is_padding
    else:
        has_nan = False if is_masked is None or not is_masked.any() else is_masked.any(axis=1)
    if threshold is not None:
        values = scores.apply_threshold(values, threshold)
    if is_masked is not None and is_masked.any():
        values = np.where(is_masked, False, values)
    return indicators.to_indicator_array(name, values), has_nan


def _merge_duplicate_rows(
    task_input: TaskInput, matrices: Sequence[Array]
) -> tuple[TaskInput, list[Array]]:
    """Merge rows that are equal in all boolean matrices, by packing each row into an int32."""
    column_bits = 1 << np.arange(matrices[0].shape[1], dtype=np.int32)
    rows, packed_matrices = task_input.rows.merge_duplicates(
        [np.einsum("ij,j->i", matrix, column_bits) for matrix in matrices]
    )
    merged_matrices = [(packed[:, None] & column_bits) > 0 for packed in packed_matrices]
    return task_input._replace(rows=rows), merged_matrices


def _match_sets(task_input: TaskInput) -> MatchResult:
    """Match inputs whose rows are collections of labels."""
    options = task_input.options
    if "ignore" in options:
        raise InputError(
            f"{format_option('ignore')} drops rows by their single true label, but these rows "
            f"contain sets. Use {format_option('exclude')} to exclude a label from the averages.",
            code="inapplicable_option",
        )
    if "threshold" in options:
        raise make_inapplicable_error("threshold", "sets of labels")
    nested_inputs: Sequence[ObjectRows | RaggedLabels] = task_input.values  # type: ignore[assignment]
    ragged_inputs = [
        flatten_rows(name, values, SET_REMEDY)
        for name, values in zip(task_input.names, nested_inputs, strict=True)
    ]
    input_categories = [normalize_labels(ragged.items.categories) for ragged in ragged_inputs]
    if any(None in categories for categories in input_categories):
        raise InputError(
            "A set of labels contains a missing value (None or NaN). Remove it from the set.",
            code="missing_value",
        )
    labels = sort_labels(chain.from_iterable(input_categories))
    requested_labels = options.get("labels")
    if labels == (0, 1) and any(map(_are_indicator_rows, ragged_inputs)):
        raise InputError(
            "The rows are lists of 0 and 1, which are indicators and not sets of labels. Pass a "
            "matrix with a column per label, or list each row's labels.",
            code="invalid_label",
        )
    if "names" in options:
        class_names: Any = get_class_names(options)
        if unnamed_labels := set(labels) - set(class_names):
            raise make_unnamed_class_error(next(iter(unnamed_labels)), class_names)
        input_categories = [
            [class_names[label] for label in categories] for categories in input_categories
        ]
        labels = tuple(class_names.values())
        if requested_labels is None:
            requested_labels = labels
    if requested_labels is not None:
        labels = validate_declared_labels(requested_labels, labels)
    code_by_label = index_labels(labels)
    flat_indices = []
    for ragged, categories in zip(ragged_inputs, input_categories, strict=True):
        code_map = np.array(
            [code_by_label.get(label, NO_LABEL_CODE) for label in categories], np.int64
        )
        flat_indices.append(_compute_flat_indices(ragged, code_map, len(labels)))
    is_missing = np.array([ragged.is_missing for ragged in ragged_inputs])
    label_column_count = None if requested_labels is None else len(labels)
    return _match_flat_indices(
        task_input, labels, flat_indices, is_missing, label_column_count=label_column_count
    )


def _are_indicator_rows(ragged: RaggedLabels) -> bool:
    """Return whether lists of 0 and 1 have one length above 1 and are not all the set {0, 1}."""
    row_lengths = sort_unique(ragged.lengths[~ragged.is_missing])
    if len(row_lengths) != 1 or row_lengths[0] != 2:
        return len(row_lengths) == 1 and bool(row_lengths[0] > 2)
    codes = ragged.items.codes
    return bool((codes[::2] == codes[1::2]).any() or (codes[::2] != codes[0]).any())


def _compute_flat_indices(ragged: RaggedLabels, code_map: Array, label_count: int) -> Array:
    """Return the sorted, distinct `row_index * label_count + label_code` of all listed labels."""
    label_codes = code_map.take(ragged.items.codes)
    flat_indices = (
        np.repeat(np.arange(len(ragged.lengths)) * label_count, ragged.lengths) + label_codes
    )
    flat_indices = np.sort(flat_indices.compress(label_codes != NO_LABEL_CODE))
    return flat_indices.take(find_run_starts(flat_indices))


def _match_flat_indices(
    task_input: TaskInput,
    labels: tuple[Label, ...],
    flat_indices: Sequence[Array],
    is_missing: Array,
    **setting_fields: Any,
) -> MatchResult:
    """Match inputs given as sorted flat indices into a `(rows, labels)` indicator matrix."""
    rows, is_included, system_counters = apply_missing_policy_to_rows(task_input, is_missing)
    label_count = max(len(labels), 1)
    systems = [
        _make_decisions(flat_indices[0], predicted_indices, label_count, is_included, counters)
        for predicted_indices, counters in zip(flat_indices[1:], system_counters, strict=True)
    ]
    settings = make_settings(TASK.name, task_input, **setting_fields)
    declared_labels = labels if settings.label_column_count else ()
    return MatchResult(settings, labels, rows, systems, declared_labels=declared_labels)


def _make_decisions(
    true_indices: Array,
    predicted_indices: Array,
    label_count: int,
    is_included: Array,
    counters: Mapping[str, Array],
) -> Decisions:
    """Make one decision for each flat index that is true, predicted or both."""
    # The low bit is 0 for a true label and 1 for a predicted one, so the true one sorts first.
    tagged_indices = np.concatenate([true_indices << 1, predicted_indices << 1 | 1])
    tagged_indices.sort(kind="stable")  # merges the two sorted runs
    flat_indices = tagged_indices >> 1
    run_firsts = find_run_starts(flat_indices)
    run_lasts = np.append(run_firsts[1:], len(flat_indices))[: len(run_firsts)] - 1
    flat_indices = flat_indices.take(run_firsts)
    row_indices = flat_indices // label_count
    label_codes = flat_indices - row_indices * label_count
    # OR with -1 gives NO_LABEL_CODE where the run has no true (or no predicted) element.
    cells = np.array(
        [
            label_codes | -(tagged_indices.take(run_firsts) & 1),
            label_codes | ((tagged_indices.take(run_lasts) & 1) - 1),
        ]
    )
    if not is_included.all():
        is_kept = is_included.take(row_indices)
        cells = cells.compress(is_kept, axis=1)
        row_indices = row_indices.compress(is_kept)
    return Decisions(cells, row_indices=row_indices, counters=counters)


TASK = Task(
    "multilabel",
    match_label_sets,
    convert_label_sets,
    frozenset({"labels", "names", "threshold", "ignore", "empty", "split"}),
    has_true_negatives=True,
    labels_are_values=True,
    count_margins=count_margins,
)
