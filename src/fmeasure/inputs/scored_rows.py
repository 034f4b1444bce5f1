"""True labels paired with continuous scores, as input to curves and threshold searches."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fmeasure.core.arrays import hash_arrays, index_optional
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_count, format_option
from fmeasure.core.labels import (
    Label,
    normalize_label,
    normalize_labels,
    resolve_positive_label,
    sort_labels,
)
from fmeasure.core.options import InputOptions, get_ignored_labels
from fmeasure.core.types import Array, Data
from fmeasure.inputs import indicators
from fmeasure.inputs.canonical import (
    Matrix,
    ObjectRows,
    RaggedLabels,
    describe_shape,
    get_row_count,
    validate_lengths,
)
from fmeasure.inputs.containers import get_column_names, to_canonical, to_numeric_array
from fmeasure.inputs.encoding import get_distinct_labels, get_missing_mask
from fmeasure.inputs.row_metadata import read_row_metadata


class BinaryScores(NamedTuple):
    """The rows of a binary classification problem, as arrays of shape `(row_count,)`."""

    is_positive: Array  # boolean
    score: Array
    weight: Array | None = None
    cluster: Array | None = None
    row_indices: Array | None = None  # original indices, set only if needed after sorting

    def take(self, index: Array | slice) -> BinaryScores:
        """Select rows by integer indices, a boolean mask or a slice."""
        return BinaryScores(*(index_optional(column, index) for column in self))  # type: ignore[arg-type]


class ScoreInput(NamedTuple):
    """Validated scores with their true labels."""

    labels: Sequence[Label]
    truth: Any  # a label column or, if `is_multilabel`, a boolean matrix in the shape of `score`
    score: Array
    weight: Array | None
    cluster: Array | None
    is_included: Array | None  # in the shape of `truth`; False for padding, None without `ignore`
    is_multilabel: bool

    def binarize(self, label: Label) -> BinaryScores:
        """Return the one-vs-rest problem of `label`, without the ignored rows."""
        score = self.score
        is_included = self.is_included
        if self.is_multilabel:
            column_index = self.labels.index(label)
            score = score[:, column_index]
            is_included = None if is_included is None else is_included[:, column_index]
        elif score.ndim > 1:
            raise InputError(
                f"y_true has one label per row, but y_score has shape {score.shape}. Pass only the "
                "scores of the positive class, such as probabilities[:, 1].",
                code="shape_mismatch",
            )
        binary_scores = BinaryScores(self.get_label_mask(label), score, self.weight, self.cluster)
        return binary_scores if is_included is None else binary_scores.take(is_included)

    def get_label_mask(self, label: Label) -> Array:
        """Return a boolean mask of the rows for which `label` is a true label."""
        if self.is_multilabel:
            return self.truth[:, self.labels.index(label)]
        if isinstance(self.truth, np.ndarray):
            return self.truth == label
        codes, categories = self.truth
        is_match = [category == label for category in normalize_labels(categories)]
        return np.array(is_match).take(codes)

    def compute_fingerprint(self) -> Hashable:
        """Return a value that is equal only for inputs that give the same curves."""
        label_masks = map(self.get_label_mask, self.labels)
        arrays = [self.score, self.weight, self.cluster, self.is_included, *label_masks]
        return tuple(self.labels), hash_arrays(arrays)

    def resolve_positive(self, requested_label: Data, option_name: str) -> Label:
        """Return the positive label, from the option value `requested_label` or by default."""
        return resolve_positive_label(self.labels, normalize_label(requested_label), option_name)


def read_score_input(y_true: Data, y_score: Data, options: InputOptions) -> ScoreInput:
    """Validate and convert the inputs, with the options `sample_weight`, `cluster` and `ignore`."""
    truth = to_canonical(y_true, "y_true")
    score = to_numeric_array(y_score, "y_score")
    if score.shape[1:] == (1,) and not isinstance(truth, Matrix):
        score = score[:, 0]
    if score.dtype == bool:
        score = score.view(np.uint8)
    validate_lengths({"y_true": get_row_count(truth), "y_score": len(score)})
    if not len(score):
        raise InputError(
            "There is nothing to score: y_true is empty. Pass at least one row.", code="empty_input"
        )
    metadata = read_row_metadata(len(score), options)
    ignored_labels = get_ignored_labels(options)
    if (
        isinstance(truth, (ObjectRows, RaggedLabels))
        or score.ndim > 2
        or (isinstance(truth, Matrix) and score.ndim < 2)
    ):
        raise InputError(
            f"y_true has {describe_shape(truth)} and y_score has shape {score.shape}. Pass a label "
            "and a score per row, or a 0/1 matrix and a score matrix of the same shape.",
            code="shape_mismatch",
        )
    if isinstance(truth, Matrix):
        column_names = (
            y_score.column_names if isinstance(y_score, Matrix) else get_column_names(y_score)
        )
        labels, (true_values, score) = indicators.align_label_columns(
            {"y_true": truth, "y_score": Matrix(score, column_names)}, requested_labels=None
        )
        true_values = to_numeric_array(true_values, "y_true")
        is_included = ~np.isin(true_values, ignored_labels) if ignored_labels else None
        is_true = indicators.to_indicator_array(
            "y_true", true_values if is_included is None else true_values * is_included
        )
        return ScoreInput(
            labels=labels,
            truth=is_true,
            score=score,
            weight=metadata.weight,
            cluster=metadata.cluster,
            is_included=is_included,
            is_multilabel=True,
        )
    true_labels = get_distinct_labels(truth)
    if None in true_labels:
        raise InputError(
            f"y_true[{get_missing_mask(truth).argmax()}] is missing. Remove that row, or mark it "
            f"with a label and pass that label as {format_option('ignore')}.",
            code="missing_value",
        )
    labels = sort_labels(label for label in (*true_labels, *ignored_labels) if label is not None)
    score_input = ScoreInput(
        labels=labels,
        truth=truth,
        score=score,
        weight=metadata.weight,
        cluster=metadata.cluster,
        is_included=None,
        is_multilabel=False,
    )
    ignored_masks = [score_input.get_label_mask(label) for label in ignored_labels]
    return score_input._replace(
        labels=[label for label in labels if label not in ignored_labels],
        is_included=~np.any(ignored_masks, axis=0) if ignored_labels else None,
    )


def validate_no_nan(score: Array) -> None:
    """Raise InputError if a score is NaN."""
    if (nan_indices := np.flatnonzero(score != score)).size:
        raise InputError(
            f"y_score[{nan_indices[0]}] is NaN ({format_count(len(nan_indices), 'such row')}), "
            "which cannot be ranked. Remove those rows, or assign them the lowest score.",
            code="invalid_score",
        )
