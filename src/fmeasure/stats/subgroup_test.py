"""The test of whether a subset of rows has more errors than other rows with the same truth.

This is the Mantel-Haenszel test stratified by the truth, so a different class distribution alone is
not significant. Errors are rare and tests are many, so p-values come from a gamma distribution that
matches the first three moments.
"""

from typing import NamedTuple

import numpy as np

from fmeasure.core.arrays import sum_by_index
from fmeasure.core.grouped_counts import GroupedCounts, factorize_group_keys
from fmeasure.core.sparse_counts import NO_LABEL_CODE, SparseCounts, get_weights
from fmeasure.core.types import Array
from fmeasure.inputs.row_metadata import RowMetadata
from fmeasure.stats import student
from fmeasure.stats.design import EPSILON
from fmeasure.stats.estimates import Estimates
from fmeasure.stats.influence import compute_influence
from fmeasure.stats.metric_spec import MetricSpec
from fmeasure.tasks.aggregation import aggregate_grouped_counts
from fmeasure.tasks.base import Decisions, MatchResult

MIN_SKEW_CORRECTED_Z = 1.0  # a smaller z is far from significant, so the normal tail suffices
MIN_SKEWNESS = 1e-4  # at which the gamma distribution is effectively normal
STRATA_PER_DOUBLING = 2  # of the number of true labels in a row
MIN_STANDARD_DEVIATION = 1e-60  # does not underflow to 0 when cubed
MIN_VARIANCE_FRACTION = 1e-12  # of the total variance; a subset with less has z = 0
ROUNDING_TOLERANCE = 1e-9


class Residuals:
    """Each row's errors minus its stratum's mean, with their moments under the null hypothesis.

    `terms` has shape (3, rows): the weighted excess of errors, its variance and its third moment.
    `is_count` enables the continuity correction.
    """

    def __init__(
        self, errors: Array, strata: Array, rows: RowMetadata, is_count: bool = True
    ) -> None:
        moments = rows.get_moments()
        # Normalizing the weights keeps their cubes within the float64 range.
        weight_scale = moments[-1].sum() / (get_weights(moments).sum() + EPSILON) + EPSILON
        weights = get_weights(moments) / weight_scale
        squared_weights = moments[-1] / weight_scale / weight_scale
        typical_weights = squared_weights / (weights + EPSILON)

        residuals = errors - _compute_stratum_means(errors, strata, weights).take(strata)
        stratum_sizes = np.bincount(strata, moments[0] * (weights > 0))
        mean_squares = _compute_stratum_means(residuals**2, strata, squared_weights)
        stratum_variance = mean_squares * stratum_sizes / np.maximum(stratum_sizes - 1, 1)
        mean_cubes = _compute_stratum_means(
            residuals * residuals * residuals, strata, squared_weights * typical_weights
        )
        variance = stratum_variance.take(strata) * squared_weights
        third_moment = mean_cubes.take(strata) * squared_weights * typical_weights
        self.terms = np.array([residuals * weights, variance, third_moment])
        self.total_variance = variance.sum()
        # The mean weight of one error, or 0 if `errors` are not counts.
        self.continuity_step = (
            is_count * typical_weights @ variance / (self.total_variance + EPSILON)
        )
        self.row_clusters = rows.cluster
        if rows.cluster is not None:
            # A row's exposure to its cluster's effect is its weighted standard deviation.
            self.row_exposure = np.sqrt(stratum_variance).take(strata) * weights
            self._fit_cluster_effects(rows.cluster)

    def _fit_cluster_effects(self, row_clusters: Array) -> None:
        """Estimate the intracluster correlation and the skewness of cluster effects by moments."""
        cluster_terms = sum_by_index(row_clusters, self.terms, row_clusters.max() + 1)
        self.cluster_exposure = np.bincount(row_clusters, self.row_exposure)
        has_exposure = self.cluster_exposure > MIN_STANDARD_DEVIATION
        excess, variance, third_moment = (term[has_exposure] for term in cluster_terms)
        exposure = self.cluster_exposure[has_exposure]
        pair_weight = (1 - variance / exposure**2).sum()
        self.degrees_of_freedom = max(len(exposure) - 1, 1)
        observed_variance = excess**2 * (self.degrees_of_freedom + 1) / self.degrees_of_freedom
        covariance = ((observed_variance - variance) / exposure**2).sum()
        self.correlation = float(np.clip(covariance / max(pair_weight, ROUNDING_TOLERANCE), 0, 1))
        skewness_sum = ((excess**3 - third_moment) / exposure**3).sum()
        self.cluster_skewness = max(skewness_sum / max(pair_weight, 1), 0)

    def sum_by_subset(self, row_subsets: Array, subset_count: int) -> Array:
        """Return additive statistics for `compute_z_scores`: (3, subsets), or 6 with clusters."""
        sums = sum_by_index(row_subsets, self.terms, subset_count)
        if self.row_clusters is None:
            return sums
        row_units, unit_subsets = factorize_group_keys(row_subsets, self.row_clusters)
        unit_exposure = np.bincount(row_units, self.row_exposure)
        overlap = sum_by_index(
            row_subsets,
            self.row_exposure * self.cluster_exposure.take(self.row_clusters),
            subset_count,
        )
        # The sum of the subsets' norms is an upper bound on the norm of their union.
        norms = [
            np.bincount(unit_subsets, unit_exposure**power, subset_count) ** (1 / power)
            for power in (2, 3)
        ]
        return np.vstack([sums, overlap, *norms])

    def compute_z_scores(self, sums: Array) -> Array:
        """Return, for each subset in `sums`, the normal deviate whose upper tail is its p-value."""
        excess, variance, third_moment = sums[:3]
        fraction = np.minimum(variance / (self.total_variance + EPSILON), 1)
        variance = variance * (1 - fraction)  # rows are sampled without replacement
        if self.row_clusters is not None:
            overlap, l2_norm, l3_norm = sums[3:]
            total_squares = (self.cluster_exposure**2).sum()
            correlated_variance = l2_norm**2 - 2 * fraction * overlap + fraction**2 * total_squares
            variance = variance + self.correlation * np.maximum(correlated_variance - variance, 0)
            third_moment = third_moment + self.cluster_skewness * l3_norm**3
        third_moment = third_moment * (1 - fraction) * (1 - 2 * fraction)
        standard_error = np.sqrt(np.maximum(variance, 0)) + MIN_STANDARD_DEVIATION
        has_variance = variance > MIN_VARIANCE_FRACTION * self.total_variance
        z = np.where(has_variance, (excess - self.continuity_step / 2) / standard_error, 0)
        if self.row_clusters is not None:
            z = student.convert_t_to_z(z, self.degrees_of_freedom)
        is_in_tail = z > MIN_SKEW_CORRECTED_Z
        skewness = (third_moment / standard_error**3)[is_in_tail]
        z[is_in_tail] = _convert_gamma_to_normal(z[is_in_tail], skewness)
        return z


class SubgroupTests(NamedTuple):
    """The test results, each of shape (groups,)."""

    is_worse: Array
    p_adjusted: Array


def _convert_gamma_to_normal(z: Array, skewness: Array) -> Array:
    """Apply Barndorff-Nielsen's saddlepoint formula. `z` changes only if `skewness` is positive."""
    sqrt_shape = 2 / np.clip(skewness, MIN_SKEWNESS, None)
    relative_excess = z / sqrt_shape
    root_deviance = sqrt_shape * np.sqrt(2 * (relative_excess - np.log1p(relative_excess)))
    return root_deviance + np.log(z / root_deviance) / root_deviance


def fit_residuals(matches: MatchResult, metric: MetricSpec) -> Residuals:
    """Return the first system's residuals, counting only the errors that affect `metric`."""
    rows = matches.rows
    decisions = matches.systems[0]
    ungrouped = matches._replace(rows=rows.drop_groups())
    overall_counts = aggregate_grouped_counts(ungrouped, 0, metric.positive)
    errors, expected_errors, support = _count_row_errors(decisions, rows, overall_counts, metric)
    if matches.settings.single_label and not matches.settings.has_sequences:
        # The offset reserves stratum 0 for rows with no decision.
        strata = decisions.sum_by_row(decisions.cells[0] + 2, rows.row_count)
        return Residuals(errors, strata, rows)
    strata = np.rint(STRATA_PER_DOUBLING * np.log2(support + 1)).astype(np.int64)
    if metric.average != "samples":
        return Residuals(errors - expected_errors, strata, rows)
    row_effects = compute_influence(ungrouped, 0, Estimates(overall_counts, metric)).row_effects
    loss = -row_effects * get_weights(overall_counts.total_moments)
    if not metric.task.has_classes:
        return Residuals(loss, 0 * strata, rows, is_count=False)
    detrended_loss = _remove_linear_trend(loss, expected_errors, strata, rows)
    return Residuals(detrended_loss, strata, rows, is_count=False)


def find_worse_groups(matches: MatchResult, metric: MetricSpec, confidence: float) -> SubgroupTests:
    """Test each group of `matches.rows` for an excess of errors."""
    assert matches.rows.group is not None
    assert matches.rows.group_keys is not None
    residuals = fit_residuals(matches, metric)
    sums = residuals.sum_by_subset(matches.rows.group, len(matches.rows.group_keys.keys))
    return _test_subgroups(residuals, sums, confidence)


def find_worse_groups_from_counts(
    counts: GroupedCounts, metric: MetricSpec, confidence: float
) -> SubgroupTests:
    """Test each group for an excess of errors, using cells or profiles instead of rows."""
    settings = counts.settings
    group_count = counts.group_count
    entry_groups = counts.entries.keys[0]
    entry_labels = counts.entries.recode(counts.slot_labels, slice(1, 3)).keys[1:3]
    overall_counts = GroupedCounts(
        settings._replace(has_clusters=False),
        counts.labels,
        (),
        SparseCounts(entry_labels, counts.entries.moments).prepend_key(0),
        counts.total_moments.sum(axis=1, keepdims=True),
        np.array(counts.counters),
    )
    clusters = None
    if settings.single_label and not settings.has_sequences:
        if settings.has_clusters:
            clusters, _ = factorize_group_keys(entry_groups, counts.entries.keys[3] + 1)
        rows = RowMetadata(
            len(entry_groups), cluster=clusters, merged_moments=counts.entries.moments
        )
        errors, _, _ = _count_row_errors(Decisions(entry_labels), rows, overall_counts, metric)
        residuals = Residuals(errors, entry_labels[0] + 1, rows)
        sums = residuals.sum_by_subset(entry_groups, group_count)
        return _test_subgroups(residuals, sums, confidence)
    if counts.profiles is None:
        return SubgroupTests(np.zeros(group_count, bool), np.ones(group_count))

    # Profiles give the variance of the errors, and each group's labels give their expectation.
    profile_keys, moments = counts.profiles.filter(counts.profiles.keys[2] == NO_LABEL_CODE)
    profile_groups, unit_keys, _, _, fp, fn = profile_keys
    if settings.has_clusters:
        clusters, _ = factorize_group_keys(profile_groups, unit_keys + 1)
    rows = RowMetadata(len(profile_groups), cluster=clusters, merged_moments=moments)
    residuals = Residuals(fp + fn, 0 * profile_groups, rows)
    sums = residuals.sum_by_subset(profile_groups, group_count)
    group_weights = get_weights(counts.total_moments)
    entry_rates = counts.entries.weights / (group_weights.take(entry_groups) + EPSILON)
    mean_decisions = Decisions(entry_labels, entry_groups, entry_rates)
    group_rows = RowMetadata(group_count, merged_moments=counts.total_moments)
    errors, expected_errors, _ = _count_row_errors(
        mean_decisions, group_rows, overall_counts, metric
    )
    total_weight = group_weights.sum()
    excess = errors - expected_errors
    excess = excess - excess @ group_weights / total_weight
    scaled_excess = excess * group_weights * total_weight / counts.total_moments[-1].sum()
    sums[0] = np.minimum(sums[0], scaled_excess)
    return _test_subgroups(residuals, sums, confidence)


def _test_subgroups(residuals: Residuals, sums: Array, confidence: float) -> SubgroupTests:
    """Test the subsets in `sums`, with Bonferroni's correction."""
    p_values = student.compute_upper_tail(residuals.compute_z_scores(sums))
    p_adjusted = np.minimum(p_values * len(p_values), 1)
    return SubgroupTests(p_adjusted <= 1 - confidence, p_adjusted)


def _count_row_errors(
    decisions: Decisions, rows: RowMetadata, overall_counts: GroupedCounts, metric: MetricSpec
) -> tuple[Array, Array, Array]:
    """Return each row's errors, the errors expected from its true labels, and its support."""
    settings = overall_counts.settings
    # The two padding slots are for the negative label codes.
    is_included = np.append(metric.get_included_slots(overall_counts), [False, False])
    bin_count = len(is_included)
    true_codes, pred_codes = decisions.cells
    is_error = (true_codes != pred_codes) & (
        is_included.take(true_codes) | is_included.take(pred_codes)
    )
    weights = decisions.apply_multiplicities(
        decisions.broadcast_rows(get_weights(rows.get_moments()))
    )
    support = np.bincount(true_codes + 1, weights, bin_count)
    error_rates = np.bincount(true_codes + 1, weights * is_error, bin_count) / (support + EPSILON)
    error_rates[0] = 0  # bin 0 holds the false positives, which have no true label
    if metric.task.has_true_negatives and settings.has_true_negatives and not settings.single_label:
        # A true label also rules out a false positive of that label.
        fp = np.bincount(
            pred_codes + 1, weights * is_error * (true_codes == NO_LABEL_CODE), bin_count
        )
        negative_weights = np.maximum(get_weights(overall_counts.total_moments) - support, 0)
        error_rates -= fp / (negative_weights + EPSILON)
    return (
        decisions.sum_by_row(is_error * 1.0, rows.row_count),
        decisions.sum_by_row(error_rates.take(true_codes + 1), rows.row_count),
        decisions.sum_by_row((true_codes != NO_LABEL_CODE) * 1.0, rows.row_count),
    )


def _compute_stratum_means(values: Array, strata: Array, weights: Array) -> Array:
    """Return the weighted mean of `values` in each stratum, or 0 in one of weight 0."""
    return np.bincount(strata, values * weights) / (np.bincount(strata, weights) + EPSILON)


def _remove_linear_trend(
    loss: Array, expected_errors: Array, strata: Array, rows: RowMetadata
) -> Array:
    """Subtract from `loss` its least-squares trend on `expected_errors` within each stratum."""
    weights = get_weights(rows.get_moments())
    stratum_means = _compute_stratum_means(expected_errors, strata, weights)
    deviations = expected_errors - stratum_means.take(strata)
    deviations[np.abs(deviations) < ROUNDING_TOLERANCE] = 0
    cross_products = np.bincount(strata, deviations * loss * weights)
    sums_of_squares = np.bincount(strata, deviations * deviations * weights)
    coefficients = cross_products / (sums_of_squares + EPSILON)
    return loss - deviations * coefficients.take(strata)
