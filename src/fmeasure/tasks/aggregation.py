"""Aggregation of one system's decisions into `Counts`, or by group into `GroupedCounts`."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fmeasure.core.arrays import Segments, argsort_stable, index_optional, sum_by_index
from fmeasure.core.counts import Counts
from fmeasure.core.cross_products import CrossProducts, sum_unit_outcomes
from fmeasure.core.grouped_counts import GroupedCounts
from fmeasure.core.labels import Label
from fmeasure.core.settings import ZERO_COUNTERS, CountSettings, InputCounters
from fmeasure.core.sparse_counts import (
    COMPACTION_THRESHOLD,
    NO_LABEL_CODE,
    SparseCounts,
    concatenate_counts,
    get_weights,
)
from fmeasure.core.sufficient_statistics import NO_UNIT_KEYS, SufficientStatistics
from fmeasure.core.types import Array
from fmeasure.inputs.row_metadata import hash_keys
from fmeasure.kernels.hashing import HASH_MULTIPLIER
from fmeasure.tasks.base import Decisions, MatchResult
from fmeasure.tasks.registry import get_task

FINAL_HASH_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)


class _Aggregate(NamedTuple):
    """One system's sums. With groups, the first key of `entries` and `profiles` is the group.

    `row_outcomes` holds TP, FP and FN by (row, label), and `row_unit_counts` the number of
    independent units that each row stands for. They exist where a row with several decisions is
    the sampling unit.
    """

    settings: CountSettings
    row_moments: Array
    entries: SparseCounts
    profiles: SparseCounts | None
    unit_keys: Array
    row_outcomes: SparseCounts | None
    row_unit_counts: Array | None


def aggregate_counts(matches: MatchResult, system_index: int = 0) -> Counts:
    """Return one system's counts over all rows."""
    settings, row_moments, entries, profiles, unit_keys, row_outcomes, row_unit_counts = _aggregate(
        matches, system_index, None
    )
    total_moments = np.add.reduce(entries.moments if settings.single_label else row_moments, 1)
    counters = matches.counters
    if (decisions := matches.systems[system_index]).counters:
        totals = (_sum_counters(decisions, None, 1)[:, 0] + counters).tolist()
        counters = InputCounters(*(int(total) if total.is_integer() else total for total in totals))
    cross_products = None
    if row_outcomes is not None and row_unit_counts is not None:
        cross_products = CrossProducts.from_unit_outcomes(
            row_outcomes, row_moments[-1], int(row_unit_counts.sum()), len(matches.labels)
        )
    statistics = SufficientStatistics(
        matches.labels,
        entries.compact() if entries.entry_count > COMPACTION_THRESHOLD else entries,
        total_moments,
        matches.declared_labels,
        matches.unlisted_labels,
        matches.score_column_count,
        counters,
        matches.schemes,
        profiles,
        cross_products,
        unit_keys,
    )
    return Counts(settings, statistics)


def aggregate_grouped_counts(
    matches: MatchResult, system_index: int = 0, positive: Label | None = None
) -> GroupedCounts:
    """Return one system's counts by group. Rows without groups form one group."""
    row_groups, group_count = matches.rows.get_group_codes()
    settings, row_moments, entries, profiles, _, row_outcomes, row_unit_counts = _aggregate(
        matches, system_index, row_groups
    )
    entries = entries.compact()
    if settings.single_label:
        total_moments = sum_by_index(entries.keys[0], entries.moments, group_count)
    else:
        total_moments = sum_by_index(row_groups, row_moments, group_count)
    row_units = None
    if row_outcomes is not None and row_unit_counts is not None:
        row_scales = np.sqrt(row_moments[-1]).take(row_outcomes.keys[0])
        scaled_outcomes = SparseCounts(row_outcomes.keys, row_outcomes.moments * row_scales)
        unit_counts = sum_by_index(row_groups, row_unit_counts, group_count)
        row_units = scaled_outcomes, row_groups, unit_counts
    counters = _sum_counters(matches.systems[system_index], matches.rows.group, group_count)
    return GroupedCounts(
        settings,
        matches.labels,
        matches.declared_labels,
        entries,
        total_moments,
        counters,
        profiles,
        (),
        row_units,
        positive,
    )


class GroupSplitter:
    """Extracts the first system's `Counts` of any one group, after one sort of the rows."""

    def __init__(self, matches: MatchResult) -> None:
        self._matches = matches

    @cached_property
    def _members(self) -> list[tuple[Array, Segments]]:
        """The indices of the rows, and of the decisions, sorted into a segment per group."""
        row_groups, group_count = self._matches.rows.get_group_codes()
        members = []
        for groups in (row_groups, self._matches.systems[0].broadcast_rows(row_groups)):
            order = argsort_stable(groups, group_count)
            members.append((order, Segments(groups.take(order), group_count)))
        return members

    def get_counts(self, group_index: int) -> Counts:
        """Return the counts of the rows in one group."""
        row_indices, decision_indices = (
            order[segments.get_slice(group_index)] for order, segments in self._members
        )
        decisions = self._matches.systems[0]
        decision_rows = index_optional(decisions.row_indices, decision_indices)
        group_decisions = Decisions(
            decisions.cells.take(decision_indices, axis=1),
            None if decision_rows is None else np.searchsorted(row_indices, decision_rows),
            index_optional(decisions.multiplicities, decision_indices),
            {name: values.take(row_indices) for name, values in decisions.counters.items()},
        )
        group_matches = self._matches._replace(
            rows=self._matches.rows.take(row_indices),
            systems=[group_decisions],
            counters=ZERO_COUNTERS,
        )
        return aggregate_counts(group_matches)


def _aggregate(matches: MatchResult, system_index: int, row_groups: Array | None) -> _Aggregate:
    """Compute the sums that grouped and ungrouped counts share."""
    settings, rows, decisions = matches.settings, matches.rows, matches.systems[system_index]
    if matches.thresholds:
        settings = settings._replace(threshold=matches.thresholds[system_index])
    row_moments = rows.get_moments()
    keys = decisions.cells
    if rows.cluster is not None:
        keys = np.vstack([keys, decisions.broadcast_rows(rows.cluster)])
    moments = decisions.apply_multiplicities(decisions.broadcast_rows(row_moments))
    entries = SparseCounts(keys, moments)
    if row_groups is not None:
        entries = entries.prepend_key(decisions.broadcast_rows(row_groups))
    if settings.single_label and not settings.has_sequences:
        return _Aggregate(settings, row_moments, entries, None, rows.cluster_keys, None, None)

    row_outcomes = _sum_by_row_and_label(decisions, rows.row_count)
    profiles, unit_keys = None, rows.cluster_keys
    if not settings.single_label:
        profiles, unit_keys = _build_profiles(matches, row_outcomes, row_moments, row_groups)
    if settings.has_clusters:
        return _Aggregate(settings, row_moments, entries, profiles, unit_keys, None, None)
    is_unit = get_weights(row_moments) > 0
    if settings.single_label:  # a sequence that is all padding is not a unit
        is_unit &= np.bincount(row_outcomes.keys[0], minlength=rows.row_count) > 0
    unit_counts = row_moments[0] * is_unit
    return _Aggregate(
        settings, row_moments, entries, profiles, unit_keys, row_outcomes, unit_counts
    )


def _sum_counters(decisions: Decisions, row_groups: Array | None, group_count: int) -> Array:
    """Return the totals, with shape (len(InputCounters._fields), group_count)."""
    totals = np.zeros((len(InputCounters._fields), group_count))
    for name, values in decisions.counters.items():
        total = values.sum() if row_groups is None else np.bincount(row_groups, values, group_count)
        totals[InputCounters._fields.index(name)] = total
    return totals


def _sum_by_row_and_label(decisions: Decisions, row_count: int) -> SparseCounts:
    row_indices, multiplicities = decisions.row_indices, decisions.multiplicities
    if row_indices is None:
        row_indices = np.arange(row_count)
    if multiplicities is None:
        multiplicities = np.ones(len(row_indices), np.int64)
    return sum_unit_outcomes(row_indices, decisions.cells[0], decisions.cells[1], multiplicities)


def _build_profiles(
    matches: MatchResult, row_outcomes: SparseCounts, row_moments: Array, row_groups: Array | None
) -> tuple[SparseCounts, Array]:
    """Return the rows keyed by (unit, label, TP, FP, FN), and the keys of the units."""
    rows = matches.rows
    entry_rows, entry_labels = row_outcomes.keys
    is_per_label = get_task(matches.settings).has_row_mean_per_label
    no_keys = np.full(rows.row_count, NO_LABEL_CODE)
    row_units, unit_keys = no_keys, NO_UNIT_KEYS
    if rows.cluster is not None:
        row_units, unit_keys = rows.cluster, rows.cluster_keys
    elif is_per_label:  # the labels of a row must stay together, while identical rows may merge
        unit_keys, row_units = np.unique(_hash_rows(matches, row_outcomes), return_inverse=True)
    row_totals = sum_by_index(entry_rows, row_outcomes.moments, rows.row_count)
    profiles = SparseCounts(np.vstack([row_units, no_keys, row_totals]), row_moments)
    profile_rows = np.arange(rows.row_count)
    if is_per_label:
        label_keys = np.vstack([row_units.take(entry_rows), entry_labels, row_outcomes.moments])
        label_profiles = SparseCounts(label_keys, row_moments.take(entry_rows, axis=1))
        profiles = concatenate_counts([profiles, label_profiles])
        profile_rows = np.append(profile_rows, entry_rows)
    if row_groups is not None:
        profiles = profiles.prepend_key(row_groups.take(profile_rows))
    return profiles.compact(), unit_keys


def _hash_rows(matches: MatchResult, row_outcomes: SparseCounts) -> Array:
    """Return an int64 hash of each row's outcomes by label. It is the same in every batch."""
    (entry_rows, entry_labels), outcomes = row_outcomes
    label_hashes = hash_keys([f"label {label}" for label in matches.labels])
    state = label_hashes.view(np.uint64).take(entry_labels)
    for outcome in outcomes.view(np.uint64):
        state = (state ^ outcome) * HASH_MULTIPLIER
        state ^= state >> np.uint64(29)
    row_hashes = np.zeros(matches.rows.row_count, np.uint64)
    np.add.at(row_hashes, entry_rows, state * FINAL_HASH_MULTIPLIER)
    return row_hashes.view(np.int64)
