"""Conversion of scores to predictions, by argmax over a class axis or by a threshold."""

import numpy as np

from fmeasure.core.errors import InputError, InputTypeError
from fmeasure.core.formatting import format_count, format_option, format_value
from fmeasure.core.types import Array, Data
from fmeasure.inputs.canonical import Matrix
from fmeasure.kernels import argmax


def select_top_class(
    name: str, scores: Matrix, class_axis: int, true_shape: tuple[int, ...]
) -> tuple[Array, int]:
    """Return the argmax over `class_axis`, reshaped to `true_shape`, and the class count."""
    values = scores.values
    if not isinstance(values, np.ndarray):
        raise InputTypeError(
            f"{name} is sparse, but class scores must be dense. Pass .toarray().",
            code="invalid_type",
        )
    if class_axis != -1:
        if abs(class_axis) >= values.ndim:
            raise InputError(
                f"{format_option('class_axis', class_axis)} is out of range for {name}, which has "
                f"{values.ndim} axes.",
                code="invalid_option",
            )
        values = np.moveaxis(values, class_axis, -1)
    if values.shape[:-1] != true_shape and values.shape[:-1] != (*true_shape, 1):
        raise InputError(
            f"The true labels have shape {true_shape}, so {name} must have that shape plus a class "
            f"axis, but it has shape {scores.values.shape}. Specify that axis with "
            f"{format_option('class_axis')}.",
            code="shape_mismatch",
        )
    if not scores.upcast and values.dtype.kind != "f":
        _validate_integer_scores(name, values)
    class_indices = argmax.compute_argmax(values, scores.upcast)
    if class_indices.shape != true_shape:
        class_indices = class_indices.reshape(true_shape)
    return class_indices, values.shape[-1]


def _validate_integer_scores(name: str, values: Array) -> None:
    """Reject ranked class ids and multilabel indicators. Vote counts and one-hot rows are valid."""
    if not values.size or values.min() < 0:
        return
    class_count = values.shape[-1]
    max_value = values.max()
    if max_value == class_count - 1 > 1 and (np.sort(values) == np.arange(class_count)).all():
        raise InputError(
            f"Every row of {name} is a permutation of 0..{class_count - 1}; expected class scores. "
            "For a ranking of class ids, pass the first id of each row. For vote counts, pass "
            "floats.",
            code="invalid_score",
        )
    if max_value <= 1 and (values.sum(-1) != 1).any():
        raise InputError(
            f"{name} contains only 0 and 1 but is not one-hot, so it is multilabel, while the true "
            "labels are one per row. Pass both in the same format.",
            code="shape_mismatch",
        )


def compute_top_probability(scores: Matrix, class_axis: int, flat_indices: Array) -> Array:
    """Return the top class's float64 probability at `flat_indices` into the non-class axes.

    If any selected score is outside [0, 1], treat the scores as logits and apply a softmax.
    """
    values = np.moveaxis(scores.values, class_axis, -1)
    row_scores = values[np.unravel_index(flat_indices, values.shape[:-1])]
    row_scores = (scores.upcast(row_scores) if scores.upcast else row_scores).astype(float)
    row_maxima = row_scores.max(axis=-1, initial=-np.inf)
    if not ((row_scores < 0) | (row_scores > 1)).any():
        return row_maxima
    with np.errstate(invalid="ignore"):
        return 1 / np.exp(row_scores - row_maxima[:, None]).sum(axis=-1)


def validate_thresholds(threshold: Data, system_count: int) -> list[Array]:
    """Return each system's threshold, as a scalar or an array with one value per label."""
    thresholds = np.asarray(threshold)
    if thresholds.dtype.kind not in "iuf" or thresholds.ndim > 1 or np.isnan(thresholds).any():
        raise InputError(
            f"{format_option('threshold')} must be a number, not {format_value(threshold)}.",
            code="invalid_option",
        )
    is_per_system = system_count > 1 and thresholds.shape == (system_count,)
    return list(thresholds) if is_per_system else [thresholds] * system_count


def apply_threshold(scores: Array, threshold: Array) -> Array:
    """Return `scores >= threshold` at the precision of `scores`, so float32 0.7 reaches 0.7."""
    if threshold.shape not in ((), (1,), scores.shape[1:][-1:]):
        raise InputError(
            f"{format_option('threshold')} has {format_count(threshold.size, 'number')}. Pass a "
            "single threshold, one per system, or one per label.",
            code="invalid_option",
        )
    with np.errstate(over="ignore"):
        return scores >= (threshold.astype(scores.dtype) if scores.dtype.kind == "f" else threshold)


def serialize_threshold(threshold: Array) -> str:
    """Format a scalar or per-label threshold as comma-separated floats."""
    return ",".join(str(float(value)) for value in threshold.ravel().tolist())
