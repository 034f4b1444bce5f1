"""Validation of user-supplied confusion matrices, and their conversion to sparse cells."""

from typing import Any

import numpy as np

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_count, format_list, format_value
from fmeasure.core.labels import Label, sort_labels, validate_declared_labels
from fmeasure.core.libraries import is_library_instance, is_sparse
from fmeasure.core.types import Array, Data

MAX_EXACT_INTEGER = 2**53  # Above this, float64 cannot represent every integer.


def extract_cells(matrix: Data, labels: Data) -> tuple[tuple[Label, ...], Array, Array]:
    """Return the labels, and the nonzero cells' int64 indices `(2, cells)` and float64 values."""
    if is_library_instance(matrix, "pandas", "DataFrame"):
        matrix, labels = _align_frame_axes(matrix, labels)
    if is_sparse(matrix):
        coo_matrix = matrix.tocoo()
        shape = coo_matrix.shape
        cell_indices = coo_matrix.coords
        cell_values = to_count_array(coo_matrix.data)
    else:
        dense_matrix = to_count_array(matrix)
        shape = dense_matrix.shape
        cell_indices = np.nonzero(np.atleast_1d(dense_matrix))
        cell_values = dense_matrix[dense_matrix != 0]
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(
            f"A confusion matrix must be square, but this one has shape {shape}.",
            code="invalid_matrix",
        )
    class_labels = tuple(range(shape[0])) if labels is None else validate_declared_labels(labels)
    if len(class_labels) != shape[0]:
        raise InputError(
            f"The confusion matrix has {format_count(shape[0], 'row')} but "
            f"{format_count(len(class_labels), 'label')}. Pass one label per row.",
            code="shape_mismatch",
        )
    # With margins, the inner cells, the last row, the last column and the last cell each sum to
    # the grand total.
    last_cell = cell_values[np.minimum(*cell_indices) == len(class_labels) - 1].sum()
    if class_labels[-1:] in (("All",), ("Total",)) and 4 * last_cell == cell_values.sum() > 0:
        raise InputError(
            f"Row and column {format_value(class_labels[-1])} of the confusion matrix contain "
            "the totals. Remove that row and column.",
            code="invalid_matrix",
        )
    return class_labels, np.array(cell_indices, np.int64), cell_values


def to_count_array(values: Data) -> Array:
    """Convert to a float64 array of non-negative counts whose sum is below 2**53."""
    try:
        counts = np.asarray(values, dtype=float)
    except TypeError, ValueError, OverflowError:
        raise InputError(
            "Counts must be numbers, in rows of equal length.", code="invalid_matrix"
        ) from None
    if (invalid_counts := counts[~(counts >= 0)]).size:
        raise InputError(
            f"Counts must be non-negative, but one is {invalid_counts[0]:g}.", code="invalid_matrix"
        )
    if counts.max(initial=0) >= MAX_EXACT_INTEGER or counts.sum() >= MAX_EXACT_INTEGER:
        raise InputError(
            "The counts sum to 2**53 or more, which float64 cannot represent exactly.",
            code="limit_exceeded",
        )
    return counts


def _align_frame_axes(frame: Any, labels: Data) -> tuple[Data, Data]:
    """Reindex a pandas matrix to one label order on both axes, and return it with its labels.

    A crosstab may lack some labels on either axis. Those cells are filled with 0.
    """
    row_labels, column_labels = (validate_declared_labels(axis) for axis in frame.axes)
    row_set = set(row_labels)
    column_set = set(column_labels)
    is_default_index = [
        axis.name is None and axis.tolist() == list(range(len(axis))) for axis in frame.axes
    ]
    if any(is_default_index) and row_set != column_set:
        axis_labels = column_labels if is_default_index[0] else row_labels
        return frame, axis_labels if labels is None else labels
    if row_set.isdisjoint(column_set):
        if labels is None:
            raise InputError(
                f"The confusion matrix has row labels {format_list(row_labels)} but column labels "
                f"{format_list(column_labels)}. If they are the same classes in the same order, "
                "pass labels=.",
                code="label_conflict",
            )
        return frame, labels
    order = row_labels if row_set == column_set else sort_labels([*row_labels, *column_labels])
    if labels is not None and not all(is_default_index):
        declared_labels = validate_declared_labels(labels)
        if set(order) <= set(declared_labels):
            order = declared_labels
    square_frame = frame.reindex(index=order, columns=order, fill_value=0)
    return square_frame, order if labels is None else labels
