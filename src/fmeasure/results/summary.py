"""The scores of one set of rows, which is one group of a `ScoreTable`."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from fmeasure.core.counts import Counts
from fmeasure.core.labels import Label
from fmeasure.core.serialization import serialize_settings
from fmeasure.core.sparse_counts import get_weights
from fmeasure.core.types import Array
from fmeasure.core.validation import validate_choice, validate_fraction
from fmeasure.core.version import __version__
from fmeasure.results.metric_names import to_floats
from fmeasure.results.notes import ReportNotes
from fmeasure.results.records import AverageRecord, ClassRecord, FixRecord, Interval
from fmeasure.stats.estimates import F
from fmeasure.stats.metric_spec import AVERAGES

# Serialized settings that the other fields of a signature already imply.
IMPLIED_SETTINGS = ("kind", "one_label", "columns")


class Summary:
    """The numeric attributes of a report. Each is computed on first use, for all groups at once."""

    def __init__(
        self, report_notes: ReportNotes, group_index: int, get_counts: Callable[[], Counts]
    ) -> None:
        self._report_notes = report_notes
        self._table = report_notes.table
        self._group_index = group_index
        self._get_counts = get_counts
        self.metric = self._table.metric
        self.confidence = self._table.confidence

    @cached_property
    def counts(self) -> Counts:
        """The counts that the scores are computed from."""
        return self._get_counts()

    @property
    def name(self) -> str:
        """The name of the headline metric, such as "macro F1"."""
        return self.metric.name

    @property
    def n(self) -> int | None:
        """The number of rows, or None where the counts do not determine it."""
        return self._table.row_counts[self._group_index]

    @property
    def total(self) -> float:
        """The total weight of the rows."""
        return get_weights(self._table.counts.total_moments)[self._group_index].item()

    @property
    def task(self) -> str:
        """The name of the task, or "binary" for one label per row and two classes."""
        return self._table.task_name

    @property
    def value(self) -> float | None:
        """The headline F, or None where it is undefined."""
        return self._table.values[self._group_index]

    @property
    def interval(self) -> Interval:
        """The confidence interval of `value` as [low, high], or None where it is withheld."""
        bounds = self._table.intervals[self._group_index]
        return bounds and list(bounds)

    @property
    def precision(self) -> float | None:
        """The precision under the headline's average."""
        return self.headline["precision"]

    @property
    def recall(self) -> float | None:
        """The recall under the headline's average."""
        return self.headline["recall"]

    @property
    def labels(self) -> list[Label]:
        """The labels of the classes."""
        return self._table.class_labels[self._class_range]

    @property
    def scores(self) -> dict[str, Array]:
        """The fields of `classes` as arrays, with NaN where undefined."""
        columns = self._table.class_columns
        return {name: column[self._class_range] for name, column in columns.items()}

    @property
    def classes(self) -> list[ClassRecord]:
        """The counts, scores and intervals of each class."""
        return self._table.classes[self._class_range]

    @property
    def averages(self) -> dict[str, AverageRecord | None]:
        """The scores under each average, or None where it does not apply."""
        return {average: self.average(average) for average in AVERAGES}

    def average(self, how: str) -> AverageRecord | None:
        """Return the scores under the average `how`, or of the positive class for "binary"."""
        validate_choice("average", how, ("binary", *AVERAGES))
        if how in self.metric.averages or (how == "binary" and self.metric.positive is not None):
            return self._table.get_averages(how)[self._group_index]
        return None

    @property
    def headline(self) -> AverageRecord:
        """The scores under the headline's average."""
        return self._table.get_averages(self.metric.average)[self._group_index]

    @property
    def accuracy(self) -> float | None:
        """The share of fully correct rows: of tokens for tags, and of pixels for masks."""
        return self._table.accuracies[self._group_index]

    @property
    def baseline(self) -> float | None:
        """The best headline F of any classifier that ignores the features."""
        return self._table.baselines[self._group_index]

    @property
    def fixes(self) -> list[FixRecord]:
        """The 20 kinds of error whose correction would raise the headline most."""
        segments = self._table.ranked_fixes.group_segments
        return self._table.fixes[segments.get_slice(self._group_index)]

    @property
    def missing_interval_reason(self) -> str | None:
        """Why all intervals are withheld, or None if they are not."""
        return self._table.estimates.get_missing_interval_reason(self._group_index)

    @property
    def signature(self) -> str:
        """Every setting that affects the headline, in one line for citation."""
        counts, metric = self._table.counts, self.metric
        count_settings = {
            key: list(value) if type(value) is tuple else value
            for key, value in serialize_settings(counts.settings).items()
            if key not in IMPLIED_SETTINGS
        }
        settings = {
            "fmeasure": __version__,
            "task": self.task,
            "average": metric.average,
            "beta": f"{metric.beta:.12g}",
            "positive": metric.positive if metric.is_single_class else None,
            "classes": self._class_range.stop - self._class_range.start or None,
            "exclude": list(metric.exclude) or None,
            "left-out": len(self._report_notes.statistics.unlisted_labels) or None,
            "weights": len(counts.total_moments) > 1 or None,
            **count_settings,
            "empty": metric.empty if metric.average == "samples" else None,
            "confidence": self.confidence,
        }
        text = "|".join(f"{key}:{value}" for key, value in settings.items() if value is not None)
        return " ".join(text.split())

    def rows_needed(self, half_width: float) -> int | None:
        """Estimate the sample size for a target interval, at the observed error rates.

        Parameters
        ----------
        half_width
            The target half-width of the headline's interval.

        Returns
        -------
        int or None
            The number of labeled rows, or None where there is no interval.
        """
        validate_fraction("half_width", half_width, inclusive=False)
        if self.value is None or self.missing_interval_reason or self.n is None:
            return None
        factor = self._table.estimates.find_sample_size_factor(half_width, self._group_index)
        return math.ceil(self.n * factor)

    def get_headline_estimates(self) -> dict[str, tuple[float | None, Interval]]:
        """Return the headline's F, precision and recall, each with its confidence interval."""
        headline = self.headline
        return {
            "f": (self.value, self.interval),
            "precision": (headline["precision"], headline["precision_interval"]),
            "recall": (headline["recall"], headline["recall_interval"]),
        }

    def get_own_metrics(self) -> dict[str, float]:
        """Return the headline's scores and bounds, and each class's F, with NaN where undefined."""
        values: dict[str, float | None] = {}
        for name, (value, interval) in self.get_headline_estimates().items():
            low, high = interval or (None, None)
            values |= {name: value, f"{name}_low": low, f"{name}_high": high}
        class_scores = zip(self.labels, self.get_class_scores().tolist(), strict=True)
        return to_floats(
            values | {"accuracy": self.accuracy} | {f"f/{label}": f for label, f in class_scores}
        )

    @property
    def unanswered_count(self) -> int:
        """The rows that have a truth, and were dropped for lacking a prediction."""
        counts = self._table.counts
        is_dropped = counts.settings.missing == "drop"
        return int(np.asarray(counts.counters.missing_predictions)[self._group_index]) * is_dropped

    @property
    def unlabeled_count(self) -> int:
        """The rows that were dropped for lacking a truth."""
        dropped_rows = np.asarray(self._table.counts.counters.dropped_rows)
        return int(dropped_rows[self._group_index]) - self.unanswered_count

    def get_class_scores(self) -> Array:
        """Return each class's F. For masks it is the mean over images."""
        table = self._table
        if self.metric.task.has_row_mean_per_label:
            return table.estimates.row_mean.part_means[F].take(table.class_slots[self._class_range])
        return table.class_columns["f"][self._class_range]

    def get_input_notes(self) -> list[str]:
        """Return the notes on the input, without those on the averages."""
        return list(self._report_notes.generate_input_notes(self._group_index))

    def get_scored_row_counts(self) -> tuple[float, ...]:
        """Return the number of rows in each mean over rows, if the headline is such a mean."""
        if self.metric.average != "samples":
            return ()
        row_mean = self._table.estimates.row_mean
        return tuple(row_mean.moments[0].compress(row_mean.part_weights > 0).tolist())

    @cached_property
    def _class_range(self) -> slice:
        return self._table.class_segments.get_slice(self._group_index)
