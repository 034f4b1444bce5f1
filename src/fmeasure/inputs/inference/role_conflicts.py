"""Rules for contents that contradict the roles that the column names suggest."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fmeasure.core.formatting import format_list
from fmeasure.inputs.encoding import count_occurrences
from fmeasure.inputs.inference import column_names
from fmeasure.inputs.inference.profiles import MAX_EXAMINED_COLUMNS, ColumnProfile, compute_kappa
from fmeasure.inputs.inference.role_rules import (
    Scope,
    compute_shared_fraction,
    is_marked_as_prediction,
)
from fmeasure.inputs.inference.roles import ScoredColumns
from fmeasure.inputs.label_parsing import normalize_loosely

MIN_ALTERNATIVE_FRACTION = (
    0.95  # of a column's values that are true labels, if it may replace another
)
MIN_ALTERNATIVE_KAPPA = 0.3  # with the truth, above which a 0/1 column is unlikely to be a feature
MIN_CHI_SQUARE = 15  # chance gives so strong an association about once in 10,000 columns
MIN_CLASS_SIZE = 10  # in smaller classes, a real model can separate the classes perfectly
CONFIDENCE_FRACTION = 0.8  # of scores that are at least 0.5, from which they may be confidences
IDENTIFIER_RATIO = 10  # of the distinct values of a column of identifiers to those of the other


class Pair(NamedTuple):
    """The columns of the truth and of one system."""

    truth: ColumnProfile
    system: ScoredColumns


class Conflict(NamedTuple):
    """Why a pair is not certain, and the pairs to offer. None means every plausible pair."""

    message: str
    pairs: list[Pair] | None = None


def find_conflicts(
    pair: Pair, scope: Scope, *, is_truth_inferred: bool, is_system_inferred: bool
) -> Iterator[Conflict]:
    """Yield the evidence against `pair`. `scope` holds the other columns of the system's table."""
    truth, system = pair
    is_uncertain_truth = (
        is_truth_inferred
        and not scope.is_dedicated
        and bool(truth.title)
        and truth.normalized_name not in column_names.DEFINITE_TRUTH
    )
    yield from _find_identifiers(pair, is_truth_inferred, is_system_inferred)
    if is_system_inferred and system.column.is_nested:
        yield from _find_reordered_scores(pair, scope)
    if truth.has_lists or not (
        is_uncertain_truth or (is_system_inferred and system.is_thresholded)
    ):
        return
    if is_uncertain_truth:
        yield from _find_derived_truth(pair, scope)
        yield from _find_better_truths(pair, scope)
    if is_system_inferred and system.is_thresholded:
        yield from _find_confidences(pair, scope, is_uncertain_truth)


def find_alternatives(scope: Scope, truth: ColumnProfile) -> list[ColumnProfile]:
    """Return the other columns that hold the labels of `truth`."""
    minimum = MIN_ALTERNATIVE_FRACTION if truth.is_numeric else 0.5
    return [
        column
        for column in _get_columns(scope)
        if column.is_categorical
        and len(column.label_counts) > 1
        and compute_shared_fraction(column, truth) >= minimum
    ]


def _get_columns(scope: Scope) -> list[ColumnProfile]:
    return scope.columns[:MAX_EXAMINED_COLUMNS]


def _find_identifiers(pair: Pair, *is_inferred: bool) -> Iterator[Conflict]:
    """Yield a conflict if an inferred column has a new value in each row, unlike the other."""
    columns = (pair.truth, pair.system.column)
    if not pair.system.has_labels or any(column.has_lists for column in columns):
        return
    for column, other, is_checked in zip(columns, reversed(columns), is_inferred, strict=True):
        if is_checked and column.has_identifiers:
            distinct_count = len(column.label_counts)
            if distinct_count >= IDENTIFIER_RATIO * len(other.label_counts):
                yield Conflict(
                    f"{column.qualified_name} has a new value in nearly every row "
                    f"({format_list(column.sample_texts[:3])}), so it does not hold class labels."
                )


def _find_derived_truth(pair: Pair, scope: Scope) -> Iterator[Conflict]:
    """Yield a conflict if the truth is a function of the system, so may be its own decision."""
    truth, system = pair
    if not _is_derived(pair):
        return
    [labels] = truth.table.load([(truth, "categories")])
    is_large = np.count_nonzero(count_occurrences(labels) >= MIN_CLASS_SIZE) > 1
    # A column that spells the classes differently is weak evidence, so it needs enough rows.
    alternatives = find_alternatives(scope, truth) or _find_binary_columns(scope, system) * bool(
        is_large
    )
    if alternatives or (is_large and not system.has_labels):
        systems = [ScoredColumns([truth]), system][scope.requires_scores :]
        yield Conflict(
            f"{truth.qualified_name} follows exactly from {system.describe()}, so it may be the "
            "system's own decision rather than the truth.",
            [
                *(Pair(alternative, other) for alternative in alternatives for other in systems),
                pair,
            ],
        )


def _find_better_truths(pair: Pair, scope: Scope) -> Iterator[Conflict]:
    """Yield a conflict if the predictions are no better than chance, but fit another column."""
    truth, system = pair
    predictions = system.column.sample_labels
    if (
        not system.has_labels
        or compute_kappa(truth.sample_labels, predictions) >= MIN_ALTERNATIVE_KAPPA / 2
    ):
        return
    min_kappa = max(MIN_ALTERNATIVE_KAPPA, (MIN_CHI_SQUARE / len(predictions)) ** 0.5)
    alternatives = [
        column
        for column in find_alternatives(scope, system.column)
        if compute_kappa(column.sample_labels, predictions) > min_kappa
        and not is_marked_as_prediction(column)
    ]
    if alternatives:
        yield Conflict(
            f"{system.column.qualified_name} agrees with {alternatives[0].display_name}, but with "
            f"{truth.display_name} no more than by chance.",
            [*(Pair(alternative, system) for alternative in alternatives), pair],
        )


def _is_derived(pair: Pair) -> bool:
    """Test the sample, and only if that is positive, all rows."""
    truth, system = pair
    if system.column.has_lists:
        return False
    if system.has_labels:
        return truth.sample_labels == system.column.sample_labels
    if system.class_names:
        class_labels = list(map(normalize_loosely, system.class_names))
        top_indices = np.argmax([column.sample_numbers for column in system.columns], axis=0)
        if [class_labels[i] for i in top_indices] != truth.sample_labels:
            return False
    codes = np.unique(truth.sample_texts, return_inverse=True)[1]
    if not _are_decided_by(codes, np.array([column.sample_numbers for column in system.columns])):
        return False
    labels, *scores = truth.table.load(
        [(truth, "categories"), *((column, "numbers") for column in system.columns)]
    )
    return len(labels.categories) > 1 and _are_decided_by(labels.codes, np.array(scores))


def _are_decided_by(codes: np.ndarray, scores: np.ndarray) -> bool:
    """Return whether the argmax of `scores`, or a threshold on its one row, determines `codes`."""
    is_present = ~np.isnan(scores).any(axis=0)
    codes, scores = codes[is_present], scores[:, is_present]
    if len(scores) > 1:
        top_indices = scores.argmax(axis=0)
        code_by_index = np.zeros(len(scores), codes.dtype)
        code_by_index[top_indices] = codes
        return bool((code_by_index[top_indices] == codes).all())
    is_first_class = codes == codes[:1]
    first, others = scores[0, is_first_class], scores[0, ~is_first_class]
    if not len(others):
        return True
    is_binary = codes[~is_first_class].min() == codes[~is_first_class].max()
    return bool(is_binary and (first.max() < others.min() or others.max() < first.min()))


def _find_confidences(pair: Pair, scope: Scope, is_uncertain_truth: bool) -> Iterator[Conflict]:
    """Yield a conflict if the scores may be only the confidence in the labels of a column."""
    truth, system = pair
    scores = system.column.sample_numbers
    are_all_high = system.column.is_probability and not (scores < 0.5).any()
    alternatives = [
        alternative
        for alternative in find_alternatives(scope, truth)
        if _may_be_decision(alternative, pair)
    ]
    if are_all_high:
        alternatives = alternatives or _find_binary_columns(scope, system)
    is_pipeline_output = are_all_high and is_uncertain_truth and len(scores) >= 2 * MIN_CLASS_SIZE
    if scope.requires_scores or not (alternatives or is_pipeline_output):
        return
    pairs = [Pair(truth, ScoredColumns([alternative])) for alternative in alternatives]
    if is_uncertain_truth:  # a pipeline writes "label" beside its confidence "score"
        swapped = [Pair(alternative, ScoredColumns([truth])) for alternative in alternatives]
        pairs = swapped + pairs if are_all_high else pairs + swapped
    yield Conflict(
        f"{system.column.qualified_name} may be only the confidence in the labels of "
        f"{(alternatives or [truth])[0].display_name}, rather than the score of one class.",
        [*pairs, pair],
    )


def _may_be_decision(alternative: ColumnProfile, pair: Pair) -> bool:
    """Return whether `alternative` may be the prediction. Only a 0/1 column needs evidence."""
    is_high = (pair.system.column.sample_numbers >= 0.5).tolist()
    if len(set(zip(is_high, alternative.sample_labels, strict=True))) == 2 and not all(is_high):
        return False  # it equals the thresholded scores
    if not alternative.is_numeric or len(alternative.label_counts) > 2:
        return True
    if sum(is_high) >= CONFIDENCE_FRACTION * len(is_high):
        return True
    codes = np.unique(alternative.sample_texts, return_inverse=True)[1]
    is_large = min(alternative.label_counts.values()) >= MIN_CLASS_SIZE
    if is_large and _are_decided_by(codes, pair.system.column.sample_numbers[None]):
        return True  # it is the decision at another threshold
    if alternative.table is not pair.truth.table:
        return False
    is_positive = [label == 1 for label in pair.truth.sample_labels]
    kappa = compute_kappa(pair.truth.sample_labels, alternative.sample_labels)
    return kappa > max(MIN_ALTERNATIVE_KAPPA, compute_kappa(is_positive, is_high))


def _find_binary_columns(scope: Scope, system: ScoredColumns) -> list[ColumnProfile]:
    """Return the columns with two values, if `system` holds the scores of one class."""
    columns = _get_columns(scope) if system.is_thresholded else []
    return [column for column in columns if column.is_categorical and len(column.label_counts) == 2]


def _find_reordered_scores(pair: Pair, scope: Scope) -> Iterator[Conflict]:
    """Yield a conflict if a list of scores may follow a list of labels that is ranked per row."""
    truth, system = pair
    if system.column.normalized_name not in column_names.SCORE:
        return
    for column in system.column.table.stored_columns:
        if column.is_nested and not column.has_arrays and column not in (truth, system.column):
            first_items = column.get_field("0")
            if len(first_items.label_counts) > 1 and not first_items.is_nested:
                is_ranking = not first_items.is_numeric and _has_constant_items(column)
                if is_ranking or compute_shared_fraction(first_items, truth) == 1:
                    yield Conflict(
                        f"{system.column.qualified_name} may follow the order of the labels in "
                        f"{column.display_name}, which differs by row.",
                        [Pair(truth, ScoredColumns([first_items])), pair],
                    )


def _has_constant_items(column: ColumnProfile) -> bool:
    rows = (row for row in column.sample_values if isinstance(row, list))
    return len({frozenset(map(str, row)) for row in rows}) == 1
