"""Test data generators, and exact reference implementations that share no code with fmeasure."""

from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

beta_strategy = st.sampled_from([Fraction(1, 2), Fraction(1), Fraction(2), Fraction(7, 3)])


def make_label_strategy(column_count=2, class_count=4, max_row_count=30):
    """Return a strategy for `column_count` nonempty label lists of equal length."""
    row = st.tuples(*[st.integers(0, class_count - 1)] * column_count)
    return st.lists(row, min_size=1, max_size=max_row_count).map(
        lambda rows: [list(column) for column in zip(*rows, strict=True)]
    )


def generate_predictions(rng, row_count, class_count, accuracy=0.7, systems=1):
    """Return y_true and a y_pred per system, which is random with probability 1 - `accuracy`."""
    y_true = rng.integers(class_count, size=row_count)
    guesses = rng.integers(class_count, size=(systems, row_count))
    return y_true, *np.where(rng.random((systems, row_count)) < accuracy, y_true, guesses)


def count_outcomes(y_true, y_pred, label, weights=None):
    """Return (tp, fp, fn) for `label`."""
    tp = fp = fn = 0
    for true, predicted, weight in zip(y_true, y_pred, weights or [1] * len(y_true), strict=True):
        if true == label and predicted == label:
            tp += weight
        elif predicted == label:
            fp += weight
        elif true == label:
            fn += weight
    return tp, fp, fn


def compute_fbeta(tp, fp, fn, beta=1):
    if not tp:
        return Fraction(0)
    return Fraction((1 + beta**2) * tp) / ((1 + beta**2) * tp + beta**2 * fn + fp)


def compute_average_fbeta(y_true, y_pred, average, beta=1, exclude=(), weights=None):
    """Return the binary, micro, macro or weighted F-beta as a Fraction."""
    if average == "binary":
        labels = {1}
    else:
        labels = {*y_true, *(y_pred if average == "micro" else ())} - {*exclude, None}
    class_outcomes = [
        counts for label in labels if any(counts := count_outcomes(y_true, y_pred, label, weights))
    ]
    if not class_outcomes:
        return Fraction(0)
    if average in ("micro", "binary"):
        return compute_fbeta(*map(sum, zip(*class_outcomes, strict=True)), beta)
    class_weights = [tp + fn if average == "weighted" else 1 for tp, _, fn in class_outcomes]
    weighted_sum = sum(
        compute_fbeta(*counts, beta) * weight
        for counts, weight in zip(class_outcomes, class_weights, strict=True)
    )
    return weighted_sum / (sum(class_weights) or 1)


def get_outcomes_by_label(counts):
    """Return {label: (tp, fp, fn)} for a `Counts`."""
    return dict(zip(counts.labels, map(tuple, counts.outcomes.T.tolist()), strict=True))
