"""Search of single features and feature pairs for slices with a significant excess of errors."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.arrays import sort_unique
from fmeasure.core.sparse_counts import get_weights, sum_cell_outcomes
from fmeasure.core.types import Array
from fmeasure.stats import student
from fmeasure.stats.estimates import Estimates, F
from fmeasure.stats.metric_spec import MetricSpec
from fmeasure.stats.subgroup_test import Residuals, fit_residuals
from fmeasure.tasks.base import MatchResult

MAX_SLICE_COUNT = 10
PROXY_AUC = 0.7  # the conventional bound of acceptable discrimination
# Up to this many distinct row patterns, counting rows is faster than summing their terms.
MAX_ROW_PATTERNS = 64
PATTERN_SAMPLE_SIZE = 4096  # leading rows that are checked before sorting all of them
# A single column is preferred to a pair if it has at least this fraction of the pair's evidence.
PARENT_EVIDENCE_RATIO = 0.9


class Feature(NamedTuple):
    """An encoded column. A condition is a range of codes, or one code if they are unordered."""

    codes: Array  # (rows,)
    code_count: int
    code_ranges: Array  # (conditions, 2): the first and last code, inclusive

    def get_condition_mask(self, condition_index: int) -> Array:
        """Return the boolean mask of the rows that satisfy the condition."""
        first_code, last_code = self.code_ranges[condition_index]
        return (self.codes >= first_code) & (self.codes <= last_code)

    def sum_by_condition(self, code_sums: Array) -> Array:
        """Sum `code_sums` from shape (..., codes) to (..., conditions)."""
        first_codes, last_codes = self.code_ranges.T
        if (first_codes == last_codes).all():
            return code_sums.take(first_codes, axis=-1)
        codes = np.arange(self.code_count)[:, None]
        return code_sums @ ((codes >= first_codes) & (codes <= last_codes))


class SliceFinding(NamedTuple):
    """A slice, as one condition index for each of one or two feature indices, and its test."""

    evidence: float  # approximately -log(p_adjusted), because p_adjusted can underflow
    p_adjusted: float
    feature_indices: tuple[int, ...]
    condition_indices: tuple[int, ...]

    def get_row_mask(self, features: Sequence[Feature]) -> Array:
        """Return the boolean mask of the rows in the slice."""
        masks = [
            features[column].get_condition_mask(condition)
            for column, condition in zip(self.feature_indices, self.condition_indices, strict=True)
        ]
        return np.logical_and.reduce(masks)


def search_slices(
    matches: MatchResult,
    metric: MetricSpec,
    features: Sequence[Feature],
    alpha: float,
    lowers_headline: Callable[[SliceFinding], bool],
) -> Iterator[SliceFinding]:
    """Yield the most significant slice that lowers the headline, remove its rows, and repeat.

    Removing the rows also eliminates the slice's parents and near duplicates. A proxy of the
    prediction locates every error without explaining any, so it is searched last and alone.
    """
    proxies = {i for i, feature in enumerate(features) if is_prediction_proxy(feature, matches)}
    singles = [(i,) for i in range(len(features))]
    pairs = [pair for pair in combinations(range(len(features)), 2) if proxies.isdisjoint(pair)]
    # Bonferroni's correction: singles and pairs each get half of alpha, divided evenly.
    family_count = 2 if pairs else 1
    bonferroni_factors: dict[tuple[int, ...], int] = {
        columns: len(family) * family_count for family in (singles, pairs) for columns in family
    }
    moments = matches.rows.get_moments()
    for _ in range(MAX_SLICE_COUNT):
        remaining = matches._replace(rows=matches.rows._replace(merged_moments=moments))
        aggregator = _ResidualAggregator(fit_residuals(remaining, metric))
        findings = [
            _find_most_significant_slice(aggregator, features, columns, factor)
            for columns, factor in bonferroni_factors.items()
        ]
        findings = [finding for finding in findings if finding.p_adjusted <= alpha]
        findings.sort(
            key=lambda finding: (finding.feature_indices[0] in proxies, -finding.evidence)
        )
        if not (best := next(filter(lowers_headline, findings), None)):
            return
        parents = [
            finding
            for finding in findings
            if len(finding.feature_indices) == 1
            and finding.feature_indices[0] in best.feature_indices
            and finding.evidence >= PARENT_EVIDENCE_RATIO * best.evidence
            and lowers_headline(finding)
        ]
        best = max(parents, key=lambda finding: finding.evidence, default=best)
        yield best
        moments = moments * ~best.get_row_mask(features)
        bonferroni_factors = {
            finding.feature_indices: bonferroni_factors[finding.feature_indices]
            for finding in findings
        }


def is_prediction_proxy(feature: Feature, matches: MatchResult) -> bool:
    """Return whether an ordered feature predicts a binary truth, and also the prediction given it.

    Another model's score does both, in one direction.
    """
    decisions = matches.systems[0]
    is_ordered = (feature.code_ranges[:, 0] < feature.code_ranges[:, 1]).any()
    if not (is_ordered and matches.settings.single_label and len(matches.labels) == 2):
        return False
    true_codes, predicted_codes = decisions.cells
    bins = (2 * true_codes + (predicted_codes == 1)) * feature.code_count
    bins += decisions.broadcast_rows(feature.codes)
    flat_counts = np.bincount(bins[true_codes >= 0], minlength=4 * feature.code_count)
    counts = flat_counts.reshape(2, 2, -1)  # by truth, prediction and code
    truth_excess = _compute_excess_auc(counts.sum(axis=1))
    prediction_excess = max(np.sign(truth_excess) * _compute_excess_auc(part) for part in counts)
    return bool(min(abs(truth_excess), prediction_excess) > PROXY_AUC - 0.5)


def _compute_excess_auc(counts: Array) -> float:
    """Return AUC - 0.5 for `counts` of shape (2 classes, codes), or 0 if a class is empty."""
    negatives, positives = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return float(positives @ (negatives.cumsum() - (negatives + negatives.sum()) / 2))


def compute_slice_gain(estimates: Estimates, overall_score: float) -> float:
    """Return the gain over `overall_score` if group 1 had the per-class error rates of group 0."""
    counts = estimates.counts
    metric = estimates.metric
    if metric.average == "samples":
        return float(estimates.get_values("samples")[F, 0] - overall_score)
    cell_groups, true_codes, pred_codes = counts.cells.recode(counts.slot_labels, slice(1, 3)).keys
    cell_weights = counts.cells.weights
    label_count = len(counts.labels)
    strata = true_codes + 1
    outside_support = np.bincount(strata, cell_weights * (cell_groups == 0), label_count + 1)
    inside_support = np.bincount(strata, cell_weights * (cell_groups == 1), label_count + 1)
    # False positives with no true label (stratum 0) scale with the total row weight.
    outside_support[0], inside_support[0] = get_weights(counts.total_moments)
    has_reference = outside_support.take(strata) > 0
    expansion = 1 + metrics.fill_nan(metrics.divide_or_nan(inside_support, outside_support), 0.0)
    cell_factors = np.where(cell_groups == 0, expansion.take(strata), ~has_reference)
    outcomes = sum_cell_outcomes(true_codes, pred_codes, cell_weights * cell_factors, label_count)
    included_slots = metric.get_included_slots(counts)
    is_included = np.bincount(counts.slot_labels, included_slots, label_count) > 0
    class_weights = metric.compute_class_weights(outcomes, is_included)
    fbeta = metrics.make_fbeta(metric.beta)
    score = metrics.compute_average(fbeta, outcomes, class_weights, metric.is_pooled)
    return float(score - overall_score)


class _ResidualAggregator:
    """Subset sums of residuals, with a fast path for few row patterns, such as (class, error)."""

    def __init__(self, residuals: Residuals) -> None:
        self.residuals = residuals
        self.row_patterns: Array | None = None
        # An irrational multiplier makes collisions of (excess, variance) pairs unlikely.
        row_keys = residuals.terms[0] + math.pi * residuals.terms[1]
        if (
            residuals.row_clusters is None
            and len(sort_unique(row_keys[:PATTERN_SAMPLE_SIZE])) <= MAX_ROW_PATTERNS
        ):
            pattern_keys = sort_unique(row_keys)
            if len(pattern_keys) <= MAX_ROW_PATTERNS:
                self.row_patterns = np.searchsorted(pattern_keys, row_keys).astype(np.int32)
                self.pattern_terms = np.empty((len(residuals.terms), len(pattern_keys)))
                self.pattern_terms[:, self.row_patterns] = residuals.terms

    def sum_by_subset(self, row_subsets: Array, subset_count: int) -> Array:
        """Return the same statistics as `Residuals.sum_by_subset`."""
        if self.row_patterns is None:
            return self.residuals.sum_by_subset(row_subsets, subset_count)
        pattern_count = self.pattern_terms.shape[1]
        row_counts = np.bincount(
            self.row_patterns * subset_count + row_subsets, minlength=pattern_count * subset_count
        )
        return self.pattern_terms @ row_counts.reshape(pattern_count, subset_count)


def _find_most_significant_slice(
    aggregator: _ResidualAggregator,
    features: Sequence[Feature],
    columns: tuple[int, ...],
    bonferroni_factor: int,
) -> SliceFinding:
    """Test every condition on one or two `columns`, and return the one with the largest z."""
    first = features[columns[0]]
    if len(columns) == 2:
        second = features[columns[1]]
        joint_codes = first.codes.astype(np.int32) * second.code_count + second.codes
        sums = aggregator.sum_by_subset(joint_codes, first.code_count * second.code_count)
        sums = second.sum_by_condition(sums.reshape(-1, first.code_count, second.code_count))
        sums = first.sum_by_condition(sums.swapaxes(1, 2)).swapaxes(1, 2)
    else:
        sums = first.sum_by_condition(aggregator.sum_by_subset(first.codes, first.code_count))
    z = aggregator.residuals.compute_z_scores(sums)
    max_z = max(float(z.max()), 0)
    test_count = bonferroni_factor * max(int((sums[1] > 0).sum()), 1)
    return SliceFinding(
        evidence=max_z * max_z / 2 - math.log(test_count),
        p_adjusted=min(float(student.compute_upper_tail(np.array(max_z))) * test_count, 1),
        feature_indices=columns,
        condition_indices=tuple(map(int, np.unravel_index(z.argmax(), z.shape))),
    )
