"""The notes of a report: caveats about the input and the averages, where they apply."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.formatting import (
    format_count,
    format_list,
    format_option,
    format_value,
    pluralize,
)
from fmeasure.core.labels import Label, fold_label
from fmeasure.core.sparse_counts import NO_LABEL_CODE
from fmeasure.core.sufficient_statistics import SufficientStatistics
from fmeasure.core.types import Array
from fmeasure.results.score_table import ScoreTable

REVERSED_SCORE_MCC = -0.2  # below this, thresholded scores probably stand for the other class
ROUNDING_TOLERANCE = 5e-4  # half of the last digit that notes print
COUNTER_NOTES = frozendict(
    ignored_rows="Dropped {rows} with an ignored truth.",
    dropped_rows="Dropped {rows} with a missing value.",
    missing_predictions="Counted {rows} with no prediction as wrong.",
    extra_predictions="Dropped {predictions} with no row in the truth.",
    unparsed_predictions="{predictions} could not be parsed as JSON, and missed every field.",
    duplicate_spans="Dropped {spans}: each span counts once.",
)
DROPPED_PREDICTION_NOTE = frozendict(
    missing_predictions=(
        "{rows} of those had a truth but no prediction. Dropping them can raise the score."
    )
)


class LabelFlags(NamedTuple):
    """Masks over slots, of the labels that need a note."""

    is_predicted_only: Array
    is_unseen: Array  # declared, but neither true nor predicted
    is_excluded: Array


class ReportNotes:
    """Generates the notes of each group in `table`. `statistics` describes all rows together."""

    def __init__(self, table: ScoreTable, statistics: SufficientStatistics) -> None:
        self.table = table
        self.statistics = statistics
        self._counts = table.counts
        self._metric = table.metric

    def generate_all(self, group_index: int) -> Iterator[str]:
        """Yield the notes on the input, and then those on the averages."""
        yield from self.generate_input_notes(group_index)
        yield from self._generate_average_notes(group_index)
        yield from self._generate_interval_notes(group_index)

    def generate_input_notes(self, group_index: int) -> Iterator[str]:
        """Yield the notes on dropped or repaired rows, and on unexpected labels."""
        if self._has_counters[group_index]:
            yield from self._generate_counter_notes(group_index)
        if self.statistics.schemes:
            yield f"Tag scheme: {format_list(self.statistics.schemes, format_item=str)}."
        if self._has_reversed_scores:
            yield (
                "High scores were read as class "
                f"{format_value(self._counts.settings.positive_label)}, but they correlate with "
                "the other class. If they are its scores, subtract them from 1."
            )
        if self._has_span_tags:
            yield (
                "Scored each tag separately. For whole spans, use "
                f"{format_option('task', 'spans')}."
            )
        if self._flagged_label_counts[group_index]:
            yield from self._generate_label_notes(group_index)
        if unlisted := self.statistics.unlisted_labels:
            if self._metric.task.row_type == "arrays" and not self.statistics.declared_labels:
                yield f"Read {format_list(unlisted)} as class 1."
            else:
                yield f"In the data but not among the listed labels: {format_list(unlisted)}."

    @cached_property
    def _has_reversed_scores(self) -> bool:
        counts = self._counts
        is_thresholded = counts.settings.threshold and counts.settings.positive_label
        if not is_thresholded or len(counts.slot_labels) != 2:
            return False
        (tp, tn), (fp, fn), _ = counts.outcomes / (counts.outcomes.sum() or 1)
        return bool(metrics.compute_mcc(tp, fp, fn, tn) < REVERSED_SCORE_MCC)

    @cached_property
    def _has_span_tags(self) -> bool:
        labels = self._counts.labels if self._counts.settings.single_label else ()
        is_text = bool(labels) and isinstance(labels[0], str)
        return is_text and "O" in labels and any(str(label).startswith("B-") for label in labels)

    @cached_property
    def _has_counters(self) -> list[bool]:
        names = (*COUNTER_NOTES, "gold_repairs", "predicted_repairs")
        return np.any([getattr(self._counts.counters, name) for name in names], axis=0).tolist()

    def _generate_counter_notes(self, group_index: int) -> Iterator[str]:
        settings = self._counts.settings
        totals = {
            name: values[group_index] for name, values in self._counts.counters._asdict().items()
        }
        row_noun = "row" if settings.single_label else self._metric.task.row_noun
        nouns = {"rows": row_noun, "predictions": "prediction", "spans": "duplicate span"}
        templates = COUNTER_NOTES | (DROPPED_PREDICTION_NOTE if settings.missing == "drop" else {})
        for name, template in templates.items():
            if total := totals[name]:
                yield template.format(
                    **{key: format_count(total, noun) for key, noun in nouns.items()}
                )
        if totals["gold_repairs"] or totals["predicted_repairs"]:
            action = "discarded" if settings.repair == "discard" else "repaired as in conlleval"
            yield (
                f"Invalid spans were {action}: {totals['gold_repairs']:,.0f} in the gold tags and "
                f"{totals['predicted_repairs']:,.0f} in the predicted tags."
            )

    @cached_property
    def _label_flags(self) -> LabelFlags:
        tp, fp, fn = self._counts.outcomes
        is_excluded = self._counts.get_slot_mask(self._metric.exclude)
        is_never_true = (tp + fn == 0) & ~is_excluded & self._metric.task.has_classes
        is_unseen = is_never_true & (fp == 0) & self._counts.is_class
        return LabelFlags(is_never_true & (fp > 0), is_unseen, is_excluded)

    @cached_property
    def _flagged_label_counts(self) -> list[int]:
        return self._counts.group_segments.sum(np.any(self._label_flags, axis=0)).tolist()

    def _generate_label_notes(self, group_index: int) -> Iterator[str]:
        slots = self._counts.group_segments.get_slice(group_index)
        predicted_only, unseen, excluded = (
            self.table.get_slot_labels(slots.start + mask[slots].nonzero()[0])
            for mask in self._label_flags
        )
        if predicted_only:
            yield self._format_predicted_only_note(predicted_only, slots)
            yield from self._generate_spelling_note(predicted_only)
        if unseen:
            note = (
                "Neither true nor predicted, so F is undefined and not averaged: "
                f"{format_list(unseen)}."
            )
            is_ungrouped = self._counts.group_count == 1
            yield f"{note} The macro CI allows for any F there." if is_ungrouped else note
        if excluded:
            yield (
                "Excluded from the averages, but still counted as errors of other classes: "
                f"{format_list(excluded)}."
            )

    def _format_predicted_only_note(self, labels: list[Label], slots: slice) -> str:
        """Give the macro F under the other convention for labels that are never true."""
        note = f"Predicted but never true: {format_list(labels)}."
        if self._metric.average != "macro":
            return note
        outcomes = self._counts.outcomes[:, slots]
        is_predicted_only = self._label_flags.is_predicted_only[slots]
        are_classes = self._counts.is_class[slots][is_predicted_only].all()
        is_averaged = outcomes.any(axis=0) & ~self._label_flags.is_excluded[slots]
        if are_classes:
            is_averaged &= ~is_predicted_only
        fbeta = metrics.make_fbeta(self._metric.beta)
        alternative = metrics.compute_average(fbeta, outcomes, is_averaged, False)
        if not are_classes:
            return (
                f"{note} Each such prediction is a false negative of the true class. "
                f"scikit-learn's {self._metric.name}, which averages them as classes with F = 0, "
                f"is {alternative:.3f}."
            )
        note = f"Predicted but never true, so F = 0: {format_list(labels)}."
        if np.isnan(alternative):
            return note
        return f"{note} Over the true labels alone, {self._metric.name} is {alternative:.3f}."

    def _generate_spelling_note(self, predicted_only: list[Label]) -> Iterator[str]:
        if self._counts.group_count > 1 or not isinstance(predicted_only[0], str):
            return
        tp, _, fn = self._counts.outcomes
        true_labels = self.table.get_slot_labels(np.flatnonzero(tp + fn))
        true_by_folded = {fold_label(label): label for label in true_labels}
        pairs = [
            f"{format_value(label)} from {format_value(true_by_folded[folded])}"
            for label in predicted_only
            if (folded := fold_label(label)) in true_by_folded
        ]
        if pairs:
            yield (
                "Some predictions differ from a true label only in case or whitespace: "
                f"{format_list(pairs, 3, str)}."
            )

    def _generate_average_notes(self, group_index: int) -> Iterator[str]:
        metric, task = self._metric, self._metric.task
        if skipped_count := self._skipped_row_counts[group_index]:
            yield (
                f"The samples average skips {format_count(skipped_count, task.row_noun)} with no "
                f"true or predicted label. {format_option('empty', 1)} counts them as correct."
            )
        if metric.average == "samples" and task.has_true_negatives and len(self._counts.labels) > 1:
            yield "The samples average has no baseline or fixes. The micro and macro averages do."
        if task.has_row_mean_per_label and self._counts.group_count == 1:
            yield from self._generate_background_note()
        for average in ("macro", "weighted") if metric.average == "macro" else (metric.average,):
            if average not in metric.averages:
                continue
            record = self.table.get_averages(average)[group_index]
            f, precision, recall = record["f"] or 0, record["precision"] or 0, record["recall"] or 0
            if f < min(precision, recall) - ROUNDING_TOLERANCE:
                yield (
                    f"The {metric.with_average(average).name} ({f:.3f}) is not between its "
                    f"precision ({precision:.3f}) and recall ({recall:.3f}), because it is a mean "
                    f"of F-scores. The F of those two means is {record['f_of_means']:.3f}."
                )

    def _generate_interval_notes(self, group_index: int) -> Iterator[str]:
        task = self._metric.task
        records = {
            name: self.table.get_averages(name)[group_index] for name in self._metric.averages
        }
        withheld = [
            name
            for name, record in records.items()
            if record["f"] is not None and not record["interval"]
        ]
        if reason := self.table.estimates.get_missing_interval_reason(group_index):
            yield f"There are no confidence intervals: {reason}."
        elif withheld == ["samples"]:
            yield f"There is no samples CI: one {task.row_noun} gives no estimate of the variance."
        elif withheld:
            yield (
                f"There is no {' or '.join(withheld)} CI: many {pluralize(task.label_noun)} have "
                "few rows, so the bias of their mean F exceeds its sampling error. Micro F is not "
                "affected."
            )

    @cached_property
    def _skipped_row_counts(self) -> list[float]:
        """Each group's number of empty rows that the samples average skips."""
        counts, metric = self._counts, self._metric
        skips_rows = metric.empty == "skip" and "samples" in metric.averages
        if not skips_rows or counts.profiles is None or metric.task.has_row_mean_per_label:
            return [0] * counts.group_count
        keys = counts.profiles.keys
        is_empty = ~keys[3:].any(axis=0) & (keys[2] == NO_LABEL_CODE)
        return counts.sum_by_group(keys[0], counts.profiles.row_counts * is_empty).tolist()

    def _generate_background_note(self) -> Iterator[str]:
        support = self._counts.outcomes[0] + self._counts.outcomes[2]
        is_included = self._metric.get_included_slots(self._counts)
        included_support = support * is_included
        if is_included.sum() > 1 and included_support.max() > support.sum() / 2:
            label = self._counts.labels[int(included_support.argmax())]
            yield (
                f"Class {format_value(label)} covers {support.max() / support.sum():.0%} of the "
                "pixels and is in the average. If it is the background, pass "
                f"{format_option('exclude', label)}."
            )
