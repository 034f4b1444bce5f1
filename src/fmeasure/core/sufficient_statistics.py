"""The sums that `Counts` stores, and the merging of those of several batches."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from fmeasure.core.arrays import sort_unique
from fmeasure.core.cross_products import CrossProducts
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_list, format_option
from fmeasure.core.labels import Label, index_labels, serialize_positive_label, sort_labels
from fmeasure.core.settings import ZERO_COUNTERS, InputCounters
from fmeasure.core.sparse_counts import (
    NO_LABEL_CODE,
    SparseCounts,
    concatenate_counts,
    unify_moments,
)
from fmeasure.core.types import Array

NO_UNIT_KEYS = np.empty(0, np.int64)
# The key rows of `entries` and `profiles` that hold label codes and unit codes.
CELL_LABEL_KEYS = slice(0, 2)
CELL_UNIT_KEY = slice(2, None)
PROFILE_UNIT_KEY = slice(0, 1)
PROFILE_LABEL_KEY = slice(1, 2)
# The fixed costs of merging one part and its profiles, as equivalent entry counts.
PART_MERGE_OVERHEAD = 32
PROFILE_MERGE_OVERHEAD = 200


class SufficientStatistics(NamedTuple):
    """Additive sums over rows. Before merging, keys may be duplicated and labels may be unused."""

    labels: tuple[Label, ...]
    entries: SparseCounts  # Keyed by true label, predicted label and, with clusters, the unit.
    total_moments: Array  # (1,) or (3,): the weight moments of all rows
    declared_labels: tuple[Label, ...] = ()  # These are classes even if they are never true.
    unlisted_labels: tuple[Label, ...] = ()  # Labels in the data that `labels=` omitted.
    score_column_count: int = 0  # The maximum number of class score columns in any batch.
    counters: InputCounters = ZERO_COUNTERS
    schemes: tuple[str, ...] = ()  # The tag schemes that the gold spans were decoded with.
    # Rows keyed by (unit, label, TP, FP, FN), for means over rows. The label NO_LABEL_CODE stands
    # for the row's totals over all labels.
    profiles: SparseCounts | None = None
    cross_products: CrossProducts | None = None  # Of the units that are not stored individually.
    unit_keys: Array = NO_UNIT_KEYS  # Hashed keys of individually stored units, such as clusters.

    @property
    def merge_cost(self) -> int:
        """The approximate cost of merging these statistics, as an equivalent entry count."""
        cost = PART_MERGE_OVERHEAD + self.entries.keys.shape[1] + len(self.labels)
        return cost + (self.profiles.entry_count + PROFILE_MERGE_OVERHEAD if self.profiles else 0)


def merge_statistics(parts: Sequence[SufficientStatistics]) -> SufficientStatistics:
    """Sum `parts`, merging duplicate keys and dropping unused labels and units."""
    runs = _split_into_label_runs(parts)
    # Batches often share one tuple of declared labels, which is then iterated only once.
    declared_by_id = {id(part.declared_labels): part.declared_labels for part in parts}
    declared_labels = tuple(dict.fromkeys(chain(*declared_by_id.values())))
    unit_keys = sort_unique(np.concatenate([part.unit_keys for part in parts]))
    if len(unit_keys):
        runs = [[_recode_units(part, unit_keys) for part in run] for run in runs]
    run_labels = [run[0].labels for run in runs]
    run_entries = [concatenate_counts([part.entries for part in run]) for run in runs]
    used_labels = chain(*map(_find_used_labels, run_labels, run_entries, strict=True))
    labels = _order_labels([*used_labels, *declared_labels], parts)
    unlisted_labels = sort_labels([*part.unlisted_labels for part in parts])
    _validate_unlisted_labels(unlisted_labels, labels)

    run_codes = map_label_codes(run_labels, labels)
    part_codes = [(part, codes) for run, codes in zip(runs, run_codes, strict=True) for part in run]
    run_entries = [
        entries.recode(codes, CELL_LABEL_KEYS)
        for entries, codes in zip(run_entries, run_codes, strict=True)
    ]
    part_profiles = [
        part.profiles.recode(codes, PROFILE_LABEL_KEY)
        for part, codes in part_codes
        if part.profiles
    ]
    products = [(part.cross_products, codes) for part, codes in part_codes if part.cross_products]
    entries = concatenate_counts(run_entries).compact()
    profiles = concatenate_counts(part_profiles).compact() if part_profiles else None
    if len(unit_keys):
        entries, profiles, unit_keys = _drop_unused_units(entries, profiles, unit_keys)
    part_counters = [part.counters for part in parts if part.counters is not ZERO_COUNTERS]
    return SufficientStatistics(
        labels,
        entries,
        total_moments=np.add.reduce(unify_moments([part.total_moments for part in parts])),
        declared_labels=declared_labels,
        unlisted_labels=unlisted_labels,
        score_column_count=max(part.score_column_count for part in parts),
        counters=InputCounters(*map(sum, zip(*part_counters, strict=True))),
        schemes=tuple(sorted({*part.schemes for part in parts})),
        profiles=profiles,
        cross_products=CrossProducts.merge(products, len(labels)) if products else None,
        unit_keys=unit_keys,
    )


def unify_negative_labels(
    parts: Sequence[SufficientStatistics], positive_label: str
) -> Sequence[SufficientStatistics]:
    """Give the negative class the same label in all batches of thresholded scores.

    Each batch names its negative class after its own true labels, so the names may differ.
    `positive_label` is in the form that `serialize_positive_label` returns.
    """
    if len({part.labels for part in parts}) == 1:
        return parts
    parts = [merge_statistics([part]) for part in parts]

    def is_negative(label: Label) -> bool:
        return serialize_positive_label(label) != positive_label

    negative_codes = [
        [code for code, label in enumerate(part.labels) if is_negative(label)] for part in parts
    ]
    observed_labels = {
        part.labels[code]
        for part, codes in zip(parts, negative_codes, strict=True)
        for code in codes
        if code in part.entries.keys[0]
    }
    if not observed_labels or max(map(len, negative_codes)) > 1:
        return parts
    negative_label = observed_labels.pop() if len(observed_labels) == 1 else f"not {positive_label}"

    def rename_label(label: Label) -> Label:
        if is_negative(label):
            return negative_label
        return positive_label if isinstance(negative_label, str) else label

    return [
        part._replace(
            labels=tuple(map(rename_label, part.labels)),
            declared_labels=tuple(map(rename_label, part.declared_labels)),
        )
        for part in parts
    ]


def _split_into_label_runs(
    parts: Sequence[SufficientStatistics],
) -> list[list[SufficientStatistics]]:
    """Split `parts` into runs of consecutive parts with identical labels."""
    runs = [[parts[0]]]
    for part in parts[1:]:
        labels = part.labels
        run_labels = runs[-1][0].labels
        # True == 1, so only the repr distinguishes boolean labels from integer labels.
        if labels is run_labels or (
            labels == run_labels and repr(labels[:1]) == repr(run_labels[:1])
        ):
            runs[-1].append(part)
        else:
            runs.append([part])
    return runs


def _recode_units(part: SufficientStatistics, unit_keys: Array) -> SufficientStatistics:
    """Replace the unit codes of `part` with indices into the sorted `unit_keys`."""
    unit_codes = np.searchsorted(unit_keys, part.unit_keys)
    return part._replace(
        entries=part.entries.recode(unit_codes, CELL_UNIT_KEY),
        profiles=part.profiles and part.profiles.recode(unit_codes, PROFILE_UNIT_KEY),
    )


def _drop_unused_units(
    entries: SparseCounts, profiles: SparseCounts | None, unit_keys: Array
) -> tuple[SparseCounts, SparseCounts | None, Array]:
    """Remove the units that no entry or profile refers to, and renumber the others."""
    is_used = np.zeros(len(unit_keys) + 1, bool)  # The last element absorbs NO_LABEL_CODE.
    is_used[entries.keys[CELL_UNIT_KEY]] = True
    if profiles:
        is_used[profiles.keys[PROFILE_UNIT_KEY]] = True
    is_used = is_used[:-1]
    if is_used.all():
        return entries, profiles, unit_keys
    unit_codes = is_used.cumsum() - 1
    profiles = profiles and profiles.recode(unit_codes, PROFILE_UNIT_KEY)
    return entries.recode(unit_codes, CELL_UNIT_KEY), profiles, unit_keys[is_used]


def _find_used_labels(labels: Sequence[Label], entries: SparseCounts) -> Sequence[Label]:
    """Return the labels that occur in an entry with a positive row count."""
    is_used = np.zeros(len(labels) + 2, bool)  # The last two elements absorb the negative codes.
    is_used[entries.keys[CELL_LABEL_KEYS].compress(entries.row_counts > 0, axis=1)] = True
    codes = is_used[:-2].nonzero()[0]
    return labels if len(codes) == len(labels) else [labels[code] for code in codes.tolist()]


def _order_labels(
    labels: Sequence[Label], parts: Sequence[SufficientStatistics]
) -> tuple[Label, ...]:
    """Return the unique labels in the declared order of a part that has them all, or sorted."""
    sorted_labels = sort_labels(labels)
    declared_orders = (
        part.labels
        for part in parts
        if part.declared_labels and len(part.labels) == len(sorted_labels)
    )
    return next(
        (order for order in declared_orders if set(order) == set(sorted_labels)), sorted_labels
    )


def map_label_codes(
    label_tuples: Sequence[tuple[Label, ...]], labels: tuple[Label, ...]
) -> list[Array]:
    """Return the int64 indices of each tuple's labels in `labels`, or NO_LABEL_CODE if absent."""
    if all(part_labels == labels for part_labels in label_tuples):
        return [np.arange(len(labels))] * len(label_tuples)
    code_by_label = index_labels(labels)
    return [
        np.array([code_by_label.get(label, NO_LABEL_CODE) for label in part_labels], np.int64)
        for part_labels in label_tuples
    ]


def _validate_unlisted_labels(unlisted_labels: Sequence[Label], labels: Sequence[Label]) -> None:
    """Raise `InputError` if one part scores a label that another part omitted."""
    if unlisted_labels and (conflicts := set(unlisted_labels).intersection(labels)):
        raise InputError(
            f"Some of the counts include {format_list(sort_labels(conflicts))} in their labels and "
            "others do not, so their sum would be incorrect. Count every batch with the same "
            f"{format_option('labels')}.",
            code="incompatible_counts",
        )
