"""The scores of all groups as plain Python values, computed at once on first use."""

import gc
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.arrays import Segments, to_json_list
from fmeasure.core.grouped_counts import GroupedCounts
from fmeasure.core.labels import Label
from fmeasure.core.sparse_counts import NO_LABEL_CODE, PARTIAL_MATCH_CODE, get_weights
from fmeasure.core.types import Array, Json
from fmeasure.results.records import AverageRecord, ClassRecord, FixRecord, Interval
from fmeasure.stats import baseline, error_gains
from fmeasure.stats.estimates import JACCARD, PRECISION, RECALL, Estimates, F
from fmeasure.stats.metric_spec import MetricSpec

INTERVAL_METRICS = frozendict(interval=F, precision_interval=PRECISION, recall_interval=RECALL)


class ScoreTable:
    """Lists with one item per group, or per class slot.

    `task_name` is determined from all rows, so a group with two classes is not called binary.
    """

    def __init__(
        self, counts: GroupedCounts, metric: MetricSpec, confidence: float, task_name: str
    ) -> None:
        self.counts = counts
        self.metric = metric
        self.confidence = confidence
        self.task_name = task_name
        self.estimates = Estimates(counts, metric, confidence)
        self._averages: dict[str, list[AverageRecord]] = {}

    @cached_property
    def values(self) -> list[float | None]:
        """Each group's headline F."""
        return to_json_list(self.estimates.get_values(self.metric.average)[F])

    @cached_property
    def intervals(self) -> list[Interval]:
        """Each group's headline interval."""
        return to_json_list(self.estimates.get_intervals(self.metric.average)[:, F].T)

    @cached_property
    def row_counts(self) -> list[int | None]:
        """Each group's number of rows, or None where the counts do not determine it."""
        is_known = self.counts.settings.is_row_count_known
        return [int(count) if is_known else None for count in self.counts.total_moments[0].tolist()]

    @cached_property
    def class_slots(self) -> Array:
        """The slots that are reported as classes."""
        is_reported = self.counts.is_class | self.counts.get_slot_mask([self.metric.positive])
        return np.flatnonzero(is_reported & self.metric.task.has_classes)

    @cached_property
    def class_segments(self) -> Segments:
        """Each group's range within `class_slots`."""
        return Segments(self.counts.slot_groups.take(self.class_slots), self.counts.group_count)

    @cached_property
    def class_labels(self) -> list[Label]:
        """The label of each of `class_slots`."""
        return self.get_slot_labels(self.class_slots)

    @cached_property
    def class_columns(self) -> dict[str, Array]:
        """The fields of `ClassRecord` other than the label, with NaN where undefined."""
        tp, fp, fn = self.counts.outcomes.take(self.class_slots, axis=1)
        values = self.estimates.class_values.take(self.class_slots, axis=1)
        bounds = self.estimates.class_intervals.take(self.class_slots, axis=2)
        return {
            "tp": tp,
            "fp": fp,
            "fn": fn,
            "support": tp + fn,
            "precision": values[PRECISION],
            "recall": values[RECALL],
            "f": values[F],
            "e": 1 - values[F],
            "jaccard": values[JACCARD],
            **{name: bounds[:, index].T for name, index in INTERVAL_METRICS.items()},
        }

    @cached_property
    def classes(self) -> list[ClassRecord]:
        """A record for each of `class_slots`."""
        return _to_records({"label": self.class_labels, **self.class_columns})

    def get_averages(self, average: str) -> list[AverageRecord]:
        """Return each group's scores under `average`."""
        if average not in self._averages:
            values = self.estimates.get_values(average)
            bounds = self.estimates.get_intervals(average)
            precision, recall = values[PRECISION], values[RECALL]
            columns = {
                "precision": precision,
                "recall": recall,
                "f": values[F],
                "e": 1 - values[F],
                "f_of_means": metrics.compute_fbeta_from_rates(precision, recall, self.metric.beta),
                "jaccard": values[JACCARD],
                **{name: bounds[:, index].T for name, index in INTERVAL_METRICS.items()},
            }
            self._averages[average] = _to_records(columns)
        return self._averages[average]

    @cached_property
    def accuracies(self) -> list[float | None]:
        """Each group's share of correct rows, or of correct items where the task counts those."""
        counts = self.counts
        total = get_weights(counts.total_moments)
        if counts.settings.single_label:
            # A cell with no label on either side may or may not be correct.
            is_unlabeled = counts.cells.keys[1:].max(axis=0) < 0
            is_known = counts.sum_by_group(counts.cells.keys[0], is_unlabeled) == 0
            correct = counts.group_segments.sum(counts.outcomes[0])
            total = total * counts.settings.has_true_negatives * is_known
        elif counts.profiles is None or self.metric.task.has_item_accuracy:
            correct = np.asarray(counts.counters.identical_items)
            total = np.asarray(counts.counters.compared_items)
        else:
            keys = counts.profiles.keys
            has_errors = keys[4:].any(axis=0)
            correct = counts.sum_by_group(keys[0], counts.profiles.weights * ~has_errors)
        return to_json_list(metrics.divide_or_nan(correct, total))

    @cached_property
    def baselines(self) -> list[float | None]:
        """Each group's best headline F among classifiers that ignore the features."""
        return to_json_list(baseline.compute_baselines(self.counts, self.metric))

    @cached_property
    def ranked_fixes(self) -> error_gains.RankedFixes:
        """The error cells of each group, in descending order of gain."""
        return error_gains.rank_fixes(self.estimates)

    @cached_property
    def fixes(self) -> list[FixRecord]:
        """A record for each of `ranked_fixes`."""
        _, cells, gains = self.ranked_fixes
        true_slots, predicted_slots = cells.keys[1:]
        return _to_records(
            {
                **self.get_cell_labels(true_slots, predicted_slots),
                "count": cells.weights,
                "gain": gains,
                "kind": self.get_error_kinds(true_slots, predicted_slots),
            }
        )

    def get_slot_labels(self, slots: Array) -> list[Label]:
        """Return each slot's label, or None for a negative slot."""
        return self._slot_labels.take(slots).tolist()

    @cached_property
    def _slot_labels(self) -> Array:
        labels = np.array([*self.counts.labels, None], object)
        return labels.take(np.append(self.counts.slot_labels, [NO_LABEL_CODE, NO_LABEL_CODE]))

    def get_cell_labels(self, true_slots: Array, predicted_slots: Array) -> Json:
        """Return the columns "truth" and "predicted". A partial match has the true label."""
        predicted_slots = np.where(
            predicted_slots == PARTIAL_MATCH_CODE, true_slots, predicted_slots
        )
        return {
            "truth": self.get_slot_labels(true_slots),
            "predicted": self.get_slot_labels(predicted_slots),
        }

    def get_error_kinds(self, true_slots: Array, predicted_slots: Array) -> list[str]:
        """Name each error cell. With two classes, it is a false negative or a false positive."""
        is_false_negative = predicted_slots == NO_LABEL_CODE
        is_false_positive = true_slots == NO_LABEL_CODE
        has_two_labels = self.metric.is_single_class and len(self.counts.labels) <= 2
        if self.task_name == "binary" or has_two_labels:
            is_positive = np.append(self.counts.get_slot_mask([self.metric.positive]), [False] * 2)
            is_false_negative |= is_positive.take(true_slots)
            is_false_positive |= is_positive.take(predicted_slots)
        conditions = [predicted_slots == PARTIAL_MATCH_CODE, is_false_negative, is_false_positive]
        kinds = self.metric.task.error_kinds
        names = [kinds.partial_match, kinds.false_negative, kinds.false_positive, kinds.confused]
        return list(map(names.__getitem__, np.select(conditions, [0, 1, 2], 3).tolist()))


def _to_records(columns: Mapping[str, Array | list[Any]]) -> list[Any]:
    """Transpose columns to dicts. With many classes, garbage collection would triple the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        names = list(columns)
        lists = [
            column if isinstance(column, list) else to_json_list(column)
            for column in columns.values()
        ]
        return [dict(zip(names, row, strict=True)) for row in zip(*lists, strict=True)]
    finally:
        if was_enabled:
            gc.enable()
