"""The metric formulas, and their averages.

A metric takes TP, FP and FN as scalars or as arrays of any shape. An undefined value is NaN.
"""

import numbers
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_option, format_value
from fmeasure.core.types import Array

type Numeric = Any  # A scalar or an array.
type MetricFunction = Callable[[Numeric, Numeric, Numeric], Numeric]
type SumFunction = Callable[[Array], Numeric]

# Beta is clipped to this range so that neither error weight is exactly 0. Errors without a true
# positive then give F = 0 rather than 0/0, even at beta = 0 or infinity.
MIN_BETA = 1e-50
MAX_BETA = 1e50
GRADIENT_TOLERANCE = 1e-9  # Partial derivatives closer than this are considered equal.


def compute_precision(tp: Numeric, fp: Numeric, fn: Numeric) -> Numeric:
    """Return precision, TP / (TP + FP)."""
    return divide_or_nan(tp, tp + fp)


def compute_recall(tp: Numeric, fp: Numeric, fn: Numeric) -> Numeric:
    """Return recall, TP / (TP + FN)."""
    return divide_or_nan(tp, tp + fn)


def compute_fbeta(tp: Numeric, fp: Numeric, fn: Numeric, *, beta: float = 1.0) -> Numeric:
    """Return Fβ, the weighted harmonic mean of precision P and recall R.

    ::

             (1 + β²) P R          (1 + β²) TP                           TP
        Fβ = ------------ = ------------------------ = ---------------------------------------
               β² P + R     (1 + β²) TP + FP + β² FN   TP + FP / (1 + β²) + β² FN / (1 + β²)

    The code uses the last form, which gives exactly P at β = 0 and exactly R at β = ∞.

    >>> compute_fbeta(tp=3, fp=1, fn=1)
    0.75
    """
    beta_squared = _square_beta(beta)
    fp_weight = 1 / (1 + beta_squared)
    fn_weight = beta_squared / (1 + beta_squared)
    return divide_or_nan(tp, tp + (fp_weight * fp + fn_weight * fn))


@lru_cache(maxsize=64)
def _square_beta(beta: float) -> float:
    """Return β², with β clipped to the range from `MIN_BETA` to `MAX_BETA`."""
    return min(max(beta, MIN_BETA), MAX_BETA) ** 2


def compute_jaccard(tp: Numeric, fp: Numeric, fn: Numeric) -> Numeric:
    """Return the Jaccard index, TP / (TP + FP + FN)."""
    return divide_or_nan(tp, tp + fp + fn)


def compute_mcc(tp: Numeric, fp: Numeric, fn: Numeric, tn: Numeric) -> Numeric:
    """Return the Matthews correlation coefficient."""
    return divide_or_nan(tp * tn - fp * fn, np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)))


def make_fbeta(beta: float) -> MetricFunction:
    """Return `compute_fbeta` with `beta` bound."""
    return partial(compute_fbeta, beta=beta)


def compute_fbeta_from_rates(precision: Numeric, recall: Numeric, beta: float) -> Numeric:
    """Return Fβ from precision and recall. It is 0 if both are 0, and NaN if an input is NaN."""
    if beta in (0, np.inf):
        return recall if beta else precision
    # Up to a scale factor, every system with this precision and recall has these counts.
    tp = precision * recall
    fp = recall - tp
    fn = precision - tp
    return fill_nan(compute_fbeta(tp, fp, fn, beta=beta), 0.0) + tp * 0  # tp * 0 propagates NaN.


def compute_harmonic_weights(beta: float) -> tuple[float, float]:
    """Return the weights of precision and recall in Fβ: 1 / (1 + β²) and β² / (1 + β²)."""
    if not 0 < beta < np.inf:
        return (0.0, 1.0) if beta else (1.0, 0.0)
    beta_squared = _square_beta(beta)
    return 1 / (1 + beta_squared), beta_squared / (1 + beta_squared)


def compute_fbeta_gradient(precision: float, recall: float, beta: float) -> tuple[float, float]:
    """Return ∂F/∂P = F² / ((1 + β²) P²) and ∂F/∂R = β² F² / ((1 + β²) R²).

    The code uses an equivalent form that is also defined if one of P and R is 0.
    """
    precision_weight, recall_weight = compute_harmonic_weights(beta)
    if not (precision_weight and recall_weight):
        return precision_weight, recall_weight
    denominator = precision_weight * recall + recall_weight * precision
    return (
        precision_weight * divide_or_nan(recall, denominator) ** 2,
        recall_weight * divide_or_nan(precision, denominator) ** 2,
    )


def get_limiting_metric(precision: float, recall: float, beta: float) -> str | None:
    """Return "precision" or "recall", whichever has the larger partial derivative of Fβ.

    Return "balanced" if the derivatives are equal, and None if they are undefined.
    """
    precision_derivative, recall_derivative = compute_fbeta_gradient(precision, recall, beta)
    if precision_derivative != precision_derivative:
        return None
    if abs(precision_derivative - recall_derivative) < GRADIENT_TOLERANCE:
        return "balanced"
    return "precision" if precision_derivative > recall_derivative else "recall"


def validate_beta(beta: object) -> float:
    """Return `beta` as a float from 0 to infinity, or raise `InputError`."""
    if isinstance(beta, (float, numbers.Real)) and float(beta) >= 0:
        return float(beta)
    raise InputError(
        f"{format_option('beta')} must be a number from 0 to infinity, not {format_value(beta)}.",
        code="invalid_option",
    )


def format_f_name(beta: float) -> str:
    """Return the display name of Fβ, such as 'F1', 'F0.5' or 'F∞'."""
    return "F∞" if beta == np.inf else f"F{beta:g}"


def serialize_beta(beta: float) -> float | str:
    """Return `beta` as a JSON value. JSON has no infinity, so that becomes "inf"."""
    return "inf" if beta == np.inf else beta


def divide_or_nan(numerator: Numeric, denominator: Numeric) -> Numeric:
    """Divide scalars or arrays, returning NaN without a warning where `denominator` is 0."""
    if type(denominator) is not np.ndarray:
        return numerator / denominator if denominator else np.nan
    if np.count_nonzero(denominator) == denominator.size:
        return numerator / denominator
    return numerator / np.where(denominator == 0, np.nan, denominator)


def fill_nan(values: Numeric, fill_value: float) -> Numeric:
    """Replace NaN with `fill_value` in a scalar or an array."""
    if type(values) is not np.ndarray:
        return values if values == values else fill_value
    return np.where(values != values, fill_value, values)


def sum_last_axis(values: Array) -> Numeric:
    """Sum over the last axis."""
    return np.add.reduce(values, -1)


def compute_weighted_mean(
    values: Array, weights: Array, total: SumFunction = sum_last_axis
) -> Numeric:
    """Return the weighted mean, summing with `total`. It is NaN if the weights sum to 0."""
    return divide_or_nan(total(values * weights), total(weights))


def compute_average(
    metric: MetricFunction,
    outcomes: Array,
    weights: Array,
    pooled: bool,
    total: SumFunction = sum_last_axis,
) -> Numeric:
    """Average `metric` over the classes or rows on the last axis of `outcomes` (TP, FP, FN).

    Return the weighted mean of their scores or, if `pooled`, the score of their weighted sums.
    An undefined score counts as 0, so that never predicting a class cannot raise the mean.
    """
    if pooled:
        return metric(*total(outcomes * weights))
    return average_scores(metric(*outcomes), weights, 0.0, total)


def average_scores(
    scores: Array, weights: Array, fill_value: float, total: SumFunction = sum_last_axis
) -> Numeric:
    """Return the weighted mean. NaN scores count as `fill_value`, or are excluded if it is NaN."""
    if fill_value != fill_value:
        return compute_weighted_mean(fill_nan(scores, 0.0), weights * (scores == scores), total)
    return compute_weighted_mean(fill_nan(scores, fill_value), weights, total)
