"""The paired test and confidence interval for the difference in F between two systems.

The statistic is the difference divided by its delta-method standard error over independent units.
The interval is the set of differences that the test would not reject, so the two always agree.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fmeasure.core.arrays import sum_by_index
from fmeasure.core.grouped_counts import factorize_group_keys
from fmeasure.core.sparse_counts import get_weights
from fmeasure.core.types import Array
from fmeasure.inputs.row_metadata import RowMetadata
from fmeasure.stats import student
from fmeasure.stats.design import EPSILON
from fmeasure.stats.influence import Influence
from fmeasure.stats.small_classes import SmallClasses

# One pseudo-count in each direction, as in Bonett and Price's interval for paired proportions.
PRIOR_DISAGREEMENT_COUNT = 2
MAX_ENUMERATED_UNITS = 20  # their million permutations take 8 MB
TIE_TOLERANCE = 1e-9
MAX_T_STATISTIC = 1e100  # keeps t² finite
MIN_LOG2_P_VALUE = -990  # keeps a p-value from underflowing to 0
DEGREES_OF_FREEDOM_EPSILON = 1e-18  # keeps the degrees of freedom finite at a variance of 0


class PairedUnits:
    """The independent units of `rows`. One entry can represent several identical units."""

    def __init__(self, rows: RowMetadata) -> None:
        moments = rows.get_moments()
        self.unit_groups, self.group_count = rows.get_group_codes()
        self.row_weights = get_weights(moments)
        self.row_units: Array | None = None  # None if each row is a unit
        self.weights = self.row_weights
        self.squared_weights = moments[-1]
        self.multiplicities = moments[0]
        if rows.cluster is not None:
            self.row_units, self.unit_groups = factorize_group_keys(self.unit_groups, rows.cluster)
            self.weights = sum_by_index(self.row_units, self.row_weights, len(self.unit_groups))
            self.squared_weights = self.weights**2.0
            self.multiplicities = np.ones(len(self.unit_groups), int)
        self.multiplicities = self.multiplicities * (self.weights > 0)
        self.effective_sample_sizes = self.sum_by_group(self.weights) ** 2.0 / (
            self.sum_by_group(self.squared_weights) + EPSILON
        )

    def sum_by_group(self, values: Array) -> Array:
        """Sum `values` from shape (..., units) to (..., groups)."""
        if self.group_count == 1:
            return values.sum(axis=-1, keepdims=True)
        return sum_by_index(self.unit_groups, values, self.group_count)

    def average_rows(self, row_values: Array) -> Array:
        """Return the weighted mean of `row_values` within each unit."""
        if self.row_units is None:
            return row_values
        sums = sum_by_index(self.row_units, row_values * self.row_weights, len(self.unit_groups))
        return sums / (self.weights + EPSILON)

    def center_values(self, values: Array) -> Array:
        """Subtract its group's weighted mean from each unit's value."""
        group_weights = self.sum_by_group(self.weights) + EPSILON
        group_means = self.sum_by_group(values * self.weights) / group_weights
        return values - group_means.take(self.unit_groups)

    def compute_variance(self, effects: Array) -> Array:
        """Return each group's variance from centered `effects`, with Bessel's correction."""
        degrees_of_freedom = student.compute_degrees_of_freedom(self.effective_sample_sizes)
        sum_of_squares = self.sum_by_group(effects * effects * self.squared_weights)
        return sum_of_squares * (degrees_of_freedom + 1) / degrees_of_freedom


class SystemEstimate(NamedTuple):
    """A system's F and influence function, averaged over runs. Arrays are (groups,) by default."""

    value: Array
    effects: Array  # (units,)
    outcome_hashes: Array  # (units,)
    squared_error_effect: Array
    run_count: int
    run_variance: Array  # the variance of the mean, from the between-run variance of F
    run_noise_variance: Array  # the part of the variance over units that run noise explains
    # For a single run only, because `run_variance` already includes this variance.
    small_classes: SmallClasses | None = None

    @property
    def run_deviation(self) -> Array:
        """The standard deviation of F between runs, or NaN for a single run."""
        return np.sqrt(self.run_variance * (self.run_count if self.run_count > 1 else np.nan))

    @classmethod
    def from_runs(
        cls, values: Array, runs: Sequence[Influence], units: PairedUnits
    ) -> SystemEstimate:
        """Average the runs, given their F in `values`, of shape (runs, groups)."""
        run_count = len(runs)
        run_effects = np.array([units.average_rows(run.row_effects) for run in runs])
        mean_effects = run_effects.mean(axis=0)
        run_variance = noise_variance = np.zeros(units.group_count)
        if run_count > 1:
            # A group's F can be NaN.
            run_variance = np.nan_to_num(values.var(axis=0, ddof=1)) / run_count
            deviation_variances = [
                units.compute_variance(units.center_values(effects - mean_effects))
                for effects in run_effects
            ]
            noise_variance = np.sum(deviation_variances, axis=0) / (run_count * (run_count - 1))
        row_hashes = np.sum([run.outcome_hashes for run in runs], axis=0) / run_count
        return cls(
            value=values.mean(axis=0),
            effects=mean_effects,
            outcome_hashes=units.average_rows(row_hashes),
            squared_error_effect=np.mean([run.squared_error_effect for run in runs], axis=0),
            run_count=run_count,
            run_variance=run_variance,
            run_noise_variance=noise_variance,
        )

    def compute_bounds(self, units: PairedUnits, z: float) -> Array:
        """Return bounds of shape (2, groups) that include both test-set and run variance."""
        unit_variance = units.compute_variance(units.center_values(self.effects))
        sampling_variance = np.maximum(unit_variance - self.run_noise_variance, 0)
        sampling_variance += PRIOR_DISAGREEMENT_COUNT * self.squared_error_effect
        standard_error = np.sqrt(sampling_variance + self.run_variance)
        degrees_of_freedom = _combine_degrees_of_freedom(sampling_variance, units, [self])
        half_width = student.convert_z_to_t(z, degrees_of_freedom) * standard_error
        return np.array([self.value - half_width, self.value + half_width]).clip(0, 1)


class PairedDifference(NamedTuple):
    """The test of F(b) - F(a). Arrays have shape (..., groups)."""

    value: Array
    standard_error: Array
    degrees_of_freedom: Array
    p_value: Array
    disagreement_count: Array  # the number of units on which the systems differ

    def compute_bounds(self, alpha: float) -> Array:
        """Return bounds of shape (2, ..., groups) at significance level `alpha`."""
        t = student.convert_z_to_t(student.compute_critical_z(alpha), self.degrees_of_freedom)
        half_width = t * self.standard_error
        # If too few units differ for any test to reject, the interval must contain 0.
        half_width = np.where(
            self.p_value > alpha, np.maximum(half_width, np.abs(self.value)), half_width
        )
        return np.array([self.value - half_width, self.value + half_width]).clip(-1, 1)


def compute_difference(
    system_a: SystemEstimate, system_b: SystemEstimate, units: PairedUnits, resamples: int
) -> PairedDifference:
    """Test F(b) - F(a) in each group. `resamples` limits the size of the exact permutation test."""
    difference = system_b.value - system_a.value
    effects = system_b.effects - system_a.effects
    is_discordant = np.abs(system_b.outcome_hashes - system_a.outcome_hashes) > TIE_TOLERANCE
    disagreement_count = units.sum_by_group(is_discordant * units.multiplicities)

    unit_variance = units.compute_variance(units.center_values(effects))
    sampling_variance = np.maximum(
        unit_variance - system_a.run_noise_variance - system_b.run_noise_variance, 0
    )
    error_variance = (system_a.squared_error_effect + system_b.squared_error_effect) / 2
    variance_per_disagreement = (sampling_variance + error_variance) / (disagreement_count + 1)
    sampling_variance += PRIOR_DISAGREEMENT_COUNT * variance_per_disagreement
    if system_a.small_classes and system_b.small_classes:
        sampling_variance += system_a.small_classes.compute_difference_variance(
            system_b.small_classes
        )
    total_variance = sampling_variance + system_a.run_variance + system_b.run_variance
    standard_error = np.sqrt(total_variance) + EPSILON
    degrees_of_freedom = _combine_degrees_of_freedom(sampling_variance, units, [system_a, system_b])

    t = np.minimum(np.abs(np.nan_to_num(difference)) / standard_error, MAX_T_STATISTIC)
    p_value = 2 * student.compute_upper_tail(student.convert_t_to_z(t, degrees_of_freedom))
    p_value = np.maximum(p_value, compute_min_p_value(disagreement_count))
    if units.group_count == 1 and (
        0 < disagreement_count[0] <= min(MAX_ENUMERATED_UNITS, resamples.bit_length())
    ):
        multiplicities = units.multiplicities[is_discordant].astype(int)
        unit_effects = (effects * units.weights)[is_discordant] / np.maximum(multiplicities, 1)
        exact_p_value = _compute_permutation_p_value(np.repeat(unit_effects, multiplicities))
        p_value = np.maximum(p_value, exact_p_value)
    return PairedDifference(
        value=difference,
        standard_error=standard_error,
        degrees_of_freedom=degrees_of_freedom,
        p_value=np.minimum(p_value, 1),
        disagreement_count=disagreement_count,
    )


def compute_min_p_value(disagreement_count: Array) -> Array:
    """Return the p-value of a sign test in which every discordant unit favors one system."""
    return 2.0 ** np.maximum(1 - disagreement_count, MIN_LOG2_P_VALUE)


def adjust_holm(p_values: Array) -> Array:
    """Return Holm's adjustment of the 1-D `p_values`, which controls the family-wise error rate."""
    order = np.argsort(p_values, kind="stable")
    p_adjusted = np.empty(len(order))
    p_adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(p_adjusted, 1)


def compute_holm_level(p_adjusted: Array, alpha: float) -> float:
    """Return the level at which Holm's method stopped.

    An interval at that level excludes 0 exactly if the method rejects its hypothesis.
    """
    return alpha / max(int((p_adjusted > alpha).sum()), 1)


def _combine_degrees_of_freedom(
    sampling_variance: Array, units: PairedUnits, systems: Sequence[SystemEstimate]
) -> Array:
    """Return Satterthwaite's degrees of freedom for the sum of the sampling and run variances."""
    components: list[tuple[Array, Array | int]] = [
        (sampling_variance, student.compute_degrees_of_freedom(units.effective_sample_sizes))
    ]
    components += [
        (system.run_variance, system.run_count - 1) for system in systems if system.run_count > 1
    ]
    total_variance = sum(variance for variance, _ in components) + EPSILON
    reciprocal = sum(
        (variance / total_variance) ** 2 / degrees_of_freedom
        for variance, degrees_of_freedom in components
    )
    return np.maximum(1 / (reciprocal + DEGREES_OF_FREEDOM_EPSILON), 1)


def _compute_permutation_p_value(effects: Array) -> float:
    """Return the fraction of sign flips of `effects` whose sum is as extreme as the observed."""
    signed_sums = effects[:1]
    for effect in effects[1:]:
        signed_sums = np.concatenate([signed_sums + effect, signed_sums - effect])
    min_extreme_sum = abs(signed_sums[0]) - TIE_TOLERANCE * np.abs(effects).sum()
    return float(np.mean(np.abs(signed_sums) >= min_extreme_sum))
