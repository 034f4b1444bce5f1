"""Counts of one or more groups, in a layout that vectorizes each formula over all groups.

A dense (groups, labels) array may be too large. Each group therefore has one slot per label that
occurs in it, and the slots of all groups are concatenated on one axis.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fmeasure.core.arrays import Segments, factorize_sorted, sort_unique, sum_by_index
from fmeasure.core.counts import Counts
from fmeasure.core.cross_products import CrossProducts, get_outcome_columns, sum_unit_outcomes
from fmeasure.core.labels import Label, index_labels, sort_labels
from fmeasure.core.settings import CountSettings, InputCounters
from fmeasure.core.sparse_counts import (
    NO_LABEL_CODE,
    SparseCounts,
    concatenate_counts,
    sum_cell_outcomes,
    unify_moments,
)
from fmeasure.core.sufficient_statistics import CELL_LABEL_KEYS, PROFILE_LABEL_KEY, map_label_codes
from fmeasure.core.types import Array

MAX_DENSE_SLOT_COUNT = 1 << 22  # Limits the memory of arrays with one element per (group, label).
# The key rows that hold label codes, once the group is prepended as key row 0.
GROUPED_CELL_LABEL_KEYS = slice(1, 3)
GROUPED_PROFILE_LABEL_KEY = slice(2, 3)


class SamplingUnits(NamedTuple):
    """Independent units that are stored individually, with one entry per (unit, slot)."""

    unit_groups: Array  # (units,): the group index of each unit
    entry_units: Array  # (entries,): the unit index of each entry
    entry_slots: Array  # (entries,): the slot of each entry
    outcomes: Array  # (3, entries): weighted TP, FP and FN
    unit_counts: Array  # (groups,): the number of units in each group


class GroupedCounts:
    """Counts with a group axis, indexed by slot.

    Parameters
    ----------
    settings, labels, declared_labels
        As in `Counts` and `SufficientStatistics`, shared by all groups.
    entries
        Keyed by group, true label, predicted label and, with clusters, the cluster.
    total_moments
        The weight moments of each group, with shape `(1 or 3, groups)`.
    counters
        The fields of `InputCounters` for each group, with shape `(fields, groups)`.
    profiles
        Keyed by group, and then as in `SufficientStatistics.profiles`.
    cross_products
        The group index, label codes and cross products of each group that has them.
    row_outcomes
        The weighted outcomes of independent rows keyed by (row, label), the group index of each
        row, and the row count of each group.
    positive
        A label that gets a slot in every group, even if it does not occur there.
    """

    def __init__(
        self,
        settings: CountSettings,
        labels: tuple[Label, ...],
        declared_labels: Sequence[Label],
        entries: SparseCounts,
        total_moments: Array,
        counters: Array,
        profiles: SparseCounts | None = None,
        cross_products: Sequence[tuple[int, Array, CrossProducts]] = (),
        row_outcomes: tuple[SparseCounts, Array, Array] | None = None,
        positive: Label | None = None,
    ) -> None:
        self.settings = settings
        self.total_moments = total_moments
        self.group_count = total_moments.shape[1]
        self.counters = InputCounters(*counters)  # Each field is an array of shape (groups,).
        if positive is not None and positive not in labels:
            labels = (*labels, positive)  # The sample may not contain the positive label.
        self.labels = labels
        self._code_by_label = index_labels(labels)
        self.is_declared = self._get_label_mask(declared_labels)
        self._slot_keys = self._compute_slot_keys(entries, positive)
        self.slot_groups, self.slot_labels = np.divmod(self._slot_keys, max(len(labels), 1))
        self.group_segments = Segments(self.slot_groups, self.group_count)
        self.entries = self._recode_to_slots(entries, GROUPED_CELL_LABEL_KEYS)
        self.profiles = profiles and self._recode_to_slots(profiles, GROUPED_PROFILE_LABEL_KEY)
        self.cross_products = [
            (group_index, self.get_slots(group_index, label_codes), products)
            for group_index, label_codes, products in cross_products
        ]
        self._row_outcomes = row_outcomes
        # Whether an independent unit can contain several decisions.
        self.has_units = bool(row_outcomes or cross_products or settings.has_clusters)

    @classmethod
    def from_counts(cls, parts: Sequence[Counts], positive: Label | None = None) -> GroupedCounts:
        """Create grouped counts with one group per element of `parts`."""
        first_part = parts[0]
        group_statistics = [part.statistics for part in parts]
        for part in parts[1:]:
            if part.settings != first_part.settings:
                raise first_part.settings.make_conflict_error(part.settings)
        labels = first_part.labels
        if any(part.labels != labels for part in parts):
            labels = sort_labels([*part.labels for part in parts])
        code_maps = map_label_codes([part.labels for part in parts], labels)
        entries, profiles, cross_products = [], [], []
        for i, (statistics, codes) in enumerate(zip(group_statistics, code_maps, strict=True)):
            entries.append(statistics.entries.recode(codes, CELL_LABEL_KEYS).prepend_key(i))
            if statistics.profiles:
                profiles.append(statistics.profiles.recode(codes, PROFILE_LABEL_KEY).prepend_key(i))
            if statistics.cross_products:
                cross_products.append((i, codes, statistics.cross_products))
        total_moments = unify_moments([statistics.total_moments for statistics in group_statistics])
        return cls(
            first_part.settings,
            labels,
            declared_labels=first_part.statistics.declared_labels,
            entries=concatenate_counts(entries),
            total_moments=np.array(total_moments).T,
            counters=np.array([statistics.counters for statistics in group_statistics], float).T,
            profiles=concatenate_counts(profiles) if len(profiles) == len(parts) else None,
            cross_products=cross_products,
            positive=positive,
        )

    @cached_property
    def cells(self) -> SparseCounts:
        """The confusion cells, keyed by group, true slot and predicted slot."""
        if not self.settings.has_clusters:
            return self.entries
        return SparseCounts(self.entries.keys[:3], self.entries.moments).compact()

    @cached_property
    def outcomes(self) -> Array:
        """Weighted TP, FP and FN, with shape `(3, slots)`."""
        return self.sum_outcomes(self.cells.weights)

    def sum_outcomes(self, cell_values: Array) -> Array:
        """Sum one value per cell into TP, FP and FN, with shape `(3, slots)`."""
        keys = self.cells.keys
        return sum_cell_outcomes(keys[1], keys[2], cell_values, len(self.slot_labels))

    @cached_property
    def is_class(self) -> Array:
        """A boolean mask of the slots that are classes.

        In single-label counts, a slot that is never true is not a class, unless its label is
        declared and there is only one group.
        """
        if not self.settings.single_label:
            return np.ones(len(self.slot_labels), bool)
        true_slots = self.cells.keys[1]
        is_true = np.bincount(true_slots[true_slots >= 0], minlength=len(self.slot_labels)) > 0
        return is_true if self.group_count > 1 else is_true | self.is_declared

    @cached_property
    def units(self) -> SamplingUnits | None:
        """The individually stored rows or clusters, or None if there are none."""
        if self._row_outcomes:
            ((row_indices, label_codes), outcomes), row_groups, row_counts = self._row_outcomes
            slots = self.get_slots(row_groups.take(row_indices), label_codes)
            return SamplingUnits(row_groups, row_indices, slots, outcomes, row_counts)
        if not self.settings.has_clusters:
            return None
        has_cluster = self.entries.keys[3] != NO_LABEL_CODE
        cells = self.entries.filter(has_cluster & (self.entries.weights > 0))
        cell_groups, true_slots, predicted_slots, cluster_codes = cells.keys
        cell_units, unit_groups = factorize_group_keys(cell_groups, cluster_codes)
        (entry_units, entry_slots), outcomes = sum_unit_outcomes(
            cell_units, true_slots, predicted_slots, cells.weights * 1.0
        )
        unit_counts = np.bincount(unit_groups, minlength=self.group_count)
        return SamplingUnits(unit_groups, entry_units, entry_slots, outcomes, unit_counts)

    @cached_property
    def within_label_products(self) -> Array:
        """The within-label products of the units not stored individually: `(slots, 3, 3)`."""
        within_label = np.zeros((len(self.slot_labels), 3, 3))
        for _, slots, products in self.cross_products:
            within_label[slots] = products.within_label
        return within_label

    @cached_property
    def product_entries(self) -> tuple[Array, Array, Array]:
        """The nonzero cross products as (first outcome column, second outcome column, sum).

        Without a full matrix, a label's products with all other labels are assigned to its own
        columns. This assumes that the other labels have the same influence as this one, which
        tends to overestimate the variance.
        """
        group_entries = []
        for _, slots, products in self.cross_products:
            columns = get_outcome_columns(slots)
            if products.full_matrix is None:
                label_codes, i, j = products.with_totals.nonzero()
                first_indices = 3 * label_codes + i
                second_indices = 3 * label_codes + j
                sums = products.with_totals[label_codes, i, j]
            else:
                first_indices, second_indices = products.full_matrix.nonzero()
                sums = products.full_matrix[first_indices, second_indices]
            group_entries.append((columns[first_indices], columns[second_indices], sums))
        first_columns, second_columns, sums = map(np.concatenate, zip(*group_entries, strict=True))
        return first_columns, second_columns, sums

    def get_slots(self, group_indices: Array | int, label_codes: Array) -> Array:
        """Return the slot of each (group, label) pair. Negative label codes are unchanged."""
        if self.group_count == 1:
            return label_codes
        slots = group_indices * len(self.labels) + label_codes
        slot_count = len(self._slot_keys)
        if slot_count < self.group_count * len(self.labels):
            # A row with frequency 0 has no slots. Its weight is 0, so any valid slot works.
            slots = np.minimum(np.searchsorted(self._slot_keys, slots), slot_count - 1)
        return np.where(label_codes < 0, label_codes, slots)

    def get_slot_mask(self, labels: Sequence[Label | None]) -> Array:
        """Return a boolean mask of the slots whose label is in `labels`."""
        return self._get_label_mask(labels).take(self.slot_labels)

    def sum_by_group(self, group_indices: Array, values: Array) -> Array:
        """Sum the last axis of `values` by `group_indices`, into shape `(..., groups)`."""
        return sum_by_index(group_indices, values, self.group_count)

    def _get_label_mask(self, labels: Sequence[Label | None]) -> Array:
        """Return a boolean mask of the elements of `self.labels` that are in `labels`."""
        mask = np.full(len(self.labels), labels == self.labels)
        if labels != self.labels:
            code_by_label = self._code_by_label
            mask[[code_by_label[label] for label in labels if label in code_by_label]] = True
        return mask

    def _compute_slot_keys(self, entries: SparseCounts, positive: Label | None) -> Array:
        """Return `group * label_count + label` for each slot, in ascending order."""
        label_count = len(self.labels)
        dense_slot_count = self.group_count * label_count
        fits_dense = dense_slot_count < MAX_DENSE_SLOT_COUNT
        if self.group_count == 1 or (self.settings.label_column_count and fits_dense):
            return np.arange(dense_slot_count)
        label_codes = entries.keys[GROUPED_CELL_LABEL_KEYS]
        keys = (entries.keys[0] * label_count + label_codes)[label_codes >= 0]
        if positive is not None:
            positive_code = self._code_by_label[positive]
            keys = np.append(keys, np.arange(self.group_count) * label_count + positive_code)
        return np.flatnonzero(np.bincount(keys)) if fits_dense else sort_unique(keys)

    def _recode_to_slots(self, counts: SparseCounts, key_rows: slice) -> SparseCounts:
        """Replace the label codes in `counts.keys[key_rows]` with slots."""
        if self.group_count == 1:
            return counts
        keys = counts.keys.copy()
        keys[key_rows] = self.get_slots(keys[0], keys[key_rows])
        return SparseCounts(keys, counts.moments)


def factorize_group_keys(group_indices: Array, keys: Array) -> tuple[Array, Array]:
    """Return a code for each (group, non-negative key) pair, and the group of each code."""
    key_limit = int(keys.max(initial=0)) + 1
    unique_pairs, codes = factorize_sorted(group_indices.astype(np.int64) * key_limit + keys)
    return codes, unique_pairs // key_limit
