"""Column alignment and 0/1 validation of indicator matrices, which have one column per label."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_count, format_list, format_option
from fmeasure.core.labels import Label, index_labels, validate_declared_labels
from fmeasure.core.options import DEFAULT_IGNORE_INDEX
from fmeasure.core.types import Array, Data
from fmeasure.inputs.canonical import Matrix
from fmeasure.kernels.indicators import to_boolean_if_binary


def align_label_columns(
    matrices: Mapping[str, Matrix], requested_labels: Data
) -> tuple[tuple[Label, ...], list[Any]]:
    """Return the labels, and each matrix (dense or CSR) with its columns in that order.

    `matrices` is keyed by input name. `requested_labels` selects columns by name or index. If the
    columns are unnamed and it has one string per column, it names them instead.
    """
    first_name, *_ = matrices
    column_count = matrices[first_name].values.shape[1]
    inputs_with_names = [name for name, matrix in matrices.items() if has_column_names(matrix)]
    if inputs_with_names:
        labels = validate_declared_labels(matrices[inputs_with_names[0]].column_names)
    else:
        labels = tuple(range(column_count))
    aligned = []
    for name, matrix in matrices.items():
        values = matrix.to_numbers()
        column_names = matrix.column_names
        matrix_labels = labels if column_names is None else validate_declared_labels(column_names)
        if matrix_labels != labels and (
            name in inputs_with_names or set(matrix_labels) == set(labels)
        ):
            if unmatched_labels := set(matrix_labels) ^ set(labels):
                raise InputError(
                    f"{inputs_with_names[0]} and {name} have different label columns: only one has "
                    f"{format_list(sorted(unmatched_labels, key=str))}. Pass the same columns in "
                    "both.",
                    code="label_conflict",
                )
            index_by_label = index_labels(matrix_labels)
            values = values[:, [index_by_label[label] for label in labels]]
        if values.shape[1] != column_count or not column_count:
            raise InputError(
                f"{first_name} has {format_count(column_count, 'column')} and {name} has "
                f"{values.shape[1]:,}. Both must have one column per label.",
                code="shape_mismatch",
            )
        aligned.append(values if isinstance(values, np.ndarray) else values.tocsr())
    if requested_labels is None:
        return labels, aligned
    selected = validate_declared_labels(requested_labels)
    if not inputs_with_names and len(selected) == column_count and isinstance(selected[0], str):
        return selected, aligned
    selects_by_index = not {*selected} <= {*labels} and {*selected} <= {*range(column_count)}
    index_by_label = index_labels(range(column_count) if selects_by_index else labels)
    if unknown_labels := [label for label in selected if label not in index_by_label]:
        raise InputError(
            f"labels= contains {format_list(unknown_labels)}, but the columns are "
            f"{format_list(labels)}. Select labels from those columns.",
            code="unknown_label",
        )
    column_indices = [index_by_label[label] for label in selected]
    return selected, [values[:, column_indices] for values in aligned]


def has_column_names(matrix: Matrix) -> bool:
    """Return whether `matrix` has column names other than a frame's default 0, 1, 2, ..."""
    names = matrix.column_names
    return names is not None and list(names) != list(range(len(names)))


def to_indicator_array(name: str, values: Array) -> Array:
    """Return `values` as booleans. Raise InputError if a value is not 0 or 1."""
    if (indicators := to_boolean_if_binary(values)) is not None:
        return indicators
    invalid_value = values[(values != 0) & (values != 1)].flat[0]
    if not float(invalid_value).is_integer():
        hint = "For scores, apply a threshold (threshold=0.5 in evaluate)"
    elif invalid_value == DEFAULT_IGNORE_INDEX:
        hint = f"If it is padding, pass {format_option('ignore', int(invalid_value))}"
    else:
        hint = (
            f"For sequences of labels, pass {format_option('task', 'multiclass')}, and for images "
            "'masks'"
        )
    raise InputError(
        f"{name} contains {invalid_value}, but an indicator matrix must contain only 0 and 1. "
        f"{hint}. For one-hot rows, pass the true labels as one column (argmax).",
        code="invalid_label",
    )


def find_flat_indices(name: str, matrix: Any) -> Array:
    """Return the sorted row-major indices of the ones in a dense or CSR indicator matrix."""
    if isinstance(matrix, np.ndarray):
        return np.flatnonzero(to_indicator_array(name, matrix))
    matrix = canonicalize_csr(name, matrix)
    row_count, column_count = matrix.shape
    flat_indices = np.repeat(np.arange(row_count) * column_count, np.diff(matrix.indptr))
    flat_indices += matrix.indices
    return flat_indices


def canonicalize_csr(name: str, matrix: Any) -> Any:
    """Return a CSR matrix that stores only ones, with sorted indices and no duplicates."""
    if not (matrix.has_canonical_format and (matrix.data == 1).all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        to_indicator_array(name, matrix.data)
    return matrix
