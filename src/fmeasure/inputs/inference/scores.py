"""Rules for scores: their class axis, their threshold, and the class that they stand for."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.errors import AmbiguousInputError, Candidate, ErrorCode, InputError
from fmeasure.core.formatting import format_list, format_option, format_value
from fmeasure.core.labels import Label, is_binary, sort_labels
from fmeasure.core.types import Array
from fmeasure.inputs.canonical import CanonicalValues, Matrix
from fmeasure.inputs.encoding import Categorical
from fmeasure.inputs.inference.spec import SpecBuilder
from fmeasure.inputs.label_parsing import normalize_loosely
lazy from fmeasure.inputs.inference.class_scores import find_scored_class
lazy from fmeasure.inputs.inference.profiles import ColumnProfile

PROBABILITY_THRESHOLD = 0.5
MAX_REVERSED_MCC = -0.2
MIN_REVERSED_CHI_SQUARE = 10  # chance gives so strong a negative association once in a thousand


def infer_class_axis(
    true_shape: tuple[int, ...], score_shape: tuple[int, ...], name: str, spec: SpecBuilder
) -> None:
    """Record the only axis of the scores without which they have the shape of the truth."""
    if "class_axis" in spec or len(score_shape) < 3:
        return
    axes = []
    for axis in (-1, *range(1, len(score_shape) - 1)):
        position = axis % len(score_shape)
        before, after = score_shape[:position], score_shape[position + 1 :]
        # The truth may have a channel of size 1 there, as in MONAI.
        if score_shape[axis] > 1 and true_shape in (before + after, (*before, 1, *after)):
            axes.append(axis)
    axes = [axis for axis in axes if axis in (-1, 1)] or axes  # libraries use only these two
    if len(axes) > 1:
        raise AmbiguousInputError(
            f"{name} has the shape {score_shape}, so more than one axis could hold the classes.",
            [Candidate(f"Axis {axis} holds the classes", {"class_axis": axis}) for axis in axes],
        )
    if axes:
        spec.infer("class_axis", axes[0], "only without it do the scores have the truth's shape")


def infer_matrix_class_axis(
    names: Sequence[str], values: list[CanonicalValues], spec: SpecBuilder, _has_groups: bool
) -> list[CanonicalValues]:
    """Record the class axis of arrays with one axis more than the truth. Return `values`."""
    if isinstance(truth := values[0], Matrix):
        for name, scores in zip(names[1:], values[1:], strict=True):
            if isinstance(scores, Matrix) and scores.values.ndim == truth.values.ndim + 1:
                infer_class_axis(truth.values.shape, scores.values.shape, name, spec)
    return values


def reject_fractional_predictions(names: Sequence[str], values: Sequence[CanonicalValues]) -> None:
    """Ask for a threshold if a system gives a float per row, of which some are not integers."""
    for name, column in zip(names[1:], values[1:], strict=True):
        if (
            isinstance(column, Categorical)
            and column.categories
            and type(column.categories[0]) is float
        ):
            numbers = np.array(
                [x for x in column.categories if type(x) is float and math.isfinite(x)]
            )
            if len(fractions := numbers[numbers % 1 > 0]):
                subject = f"{name} holds {fractions[0]:g}, which is not a label"
                raise make_threshold_error(subject, numbers, "invalid_label")


def make_threshold_error(
    subject: str, scores: Array, code: ErrorCode = "invalid_value"
) -> AmbiguousInputError:
    """Create the error for scores without a threshold. `subject` names and quotes one of them."""
    low, high = np.nanmin(scores), np.nanmax(scores)
    if low < 0:
        candidates = [Candidate("The scores are logits or margins", {"threshold": 0.0})]
    elif high <= 1:
        candidates = [Candidate("The scores are probabilities", {"threshold": 0.5})]
    else:
        candidates = [Candidate("The scores are percentages", {"threshold": 50.0})] * int(
            10 < high <= 100
        )
    return AmbiguousInputError(
        f"{subject}, so the scores need a threshold. Pass it as {format_option('threshold')}.",
        candidates,
        code=code,
    )


def infer_score_label(
    columns: Sequence[ColumnProfile], true_labels: Collection[Label], spec: SpecBuilder
) -> None:
    """Record the class that the names of the score columns give, or ask for the positive class."""
    labels = sort_labels(true_labels)
    label_by_key = {normalize_loosely(str(label)): label for label in labels}
    named_labels = {label_by_key.get(find_scored_class(column, label_by_key)) for column in columns}
    if "score_label" in spec:
        return
    if len(named_labels) == 1 and (label := named_labels.pop()) is not None:
        if is_binary(labels):
            spec.infer("positive", "1", "the labels are 0 and 1")
        spec.infer("score_label", str(label), "the name of the score column contains it")
    elif "positive" not in spec and not is_binary(labels):
        raise AmbiguousInputError(
            f"The labels are {format_list(labels)}. Name the class that high scores stand for with "
            f"{format_option('positive')}.",
            [
                Candidate(f"The positive class is {format_value(label)}", {"positive": label})
                for label in labels
            ],
            code="missing_option",
            is_exhaustive=False,
        )


def validate_score_label(
    column: ColumnProfile, true_labels: Collection[Label], positive: Label
) -> None:
    """Reject a threshold search on a column that is named for another class than `positive`."""
    label_by_key = {normalize_loosely(str(label)): label for label in true_labels}
    label = label_by_key.get(find_scored_class(column, label_by_key))
    if label is not None and label != positive:
        raise InputError(
            f"{column.display_name} looks like the scores of the class {format_value(label)}. Pass "
            f"{format_option('positive', label)}, or select the scores of "
            f"{format_value(positive)}.",
            code="conflicting_options",
        )


def validate_score_direction(
    outcomes: Sequence[float], positive: Label, negative: Label, is_explicit: bool
) -> None:
    """Ask which class high scores stand for, if they predict `negative` better than `positive`.

    `outcomes` holds the unweighted TP, FP, FN and TN of `positive`.
    """
    mcc = float(metrics.compute_mcc(*np.array(outcomes, float)))
    is_significant = sum(outcomes) * mcc**2 >= MIN_REVERSED_CHI_SQUARE
    is_nonstandard_positive = is_explicit and positive in (0, -1) and negative == 1
    if mcc < MAX_REVERSED_MCC and (is_significant or is_nonstandard_positive):
        headline = {} if is_explicit else {"positive": positive}
        raise AmbiguousInputError(
            f"High scores are associated with the class {format_value(negative)}, but the positive "
            f"class is {format_value(positive)}.",
            [
                Candidate(
                    f"High scores stand for {format_value(negative)}",
                    {"score_label": negative, **headline},
                ),
                Candidate(
                    f"High scores stand for {format_value(positive)}, and do worse than chance",
                    {"score_label": positive},
                ),
            ],
        )
