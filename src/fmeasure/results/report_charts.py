"""The data of a Report's charts."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.counts import Counts
from fmeasure.core.formatting import format_count, format_group_key, pluralize
from fmeasure.core.types import Array
from fmeasure.inputs.binning import is_period
from fmeasure.inputs.row_metadata import GroupKeys
from fmeasure.rendering.charts import (
    MAX_CONFUSION_CLASSES,
    Chart,
    ConfusionPlot,
    IntervalPlot,
    PrecisionRecallPlot,
    downsample_indices,
)
from fmeasure.rendering.document import format_confidence_level
from fmeasure.results.records import GroupKey, Interval
from fmeasure.results.summary import Summary

MAX_RANKED_CELLS = 1000  # the largest error cells, from which the most confused classes are taken


def get_class_charts(report: Summary) -> dict[str, Callable[[], Chart]]:
    """Return the charts that apply to the report's task."""
    charts: dict[str, Callable[[], Chart]] = {}
    if report.metric.task.has_classes:
        charts["classes"] = partial(_build_class_chart, report)
    charts["precision_recall"] = partial(_build_precision_recall_chart, report)
    if report.counts.settings.single_label:
        charts["confusion"] = partial(_build_confusion_chart, report.counts)
    return charts


def build_group_chart(
    report: Summary,
    groups: Sequence[tuple[GroupKey, Summary]],
    is_worse: Sequence[bool],
    group_keys: GroupKeys,
) -> IntervalPlot:
    """Plot each group's F, as a trend where the groups are periods."""
    values = np.array([group.value for _, group in groups], float)
    is_trend = len(group_keys.columns) == 1 and is_period(group_keys.keys[0][0])
    order = np.arange(len(groups))
    if len(groups) > MAX_CONFUSION_CLASSES and not is_trend:
        order = np.argsort(values, kind="stable")
    indices = downsample_indices(order).tolist()
    keys = [groups[i][0] for i in indices]
    sorted_label = f"{format_count(len(groups), 'group')}, lowest first"
    return IntervalPlot(
        f"By {', '.join(group_keys.columns)}, with {format_confidence_level(report.confidence)}",
        report.name,
        [next(iter(key.values())) if is_trend else format_group_key(key) for key in keys],
        values[indices],
        to_interval_array([groups[i][1].interval for i in indices]),
        reference=None if report.value is None else (report.value, "all rows"),
        highlighted=np.array(is_worse)[indices],
        is_trend=is_trend,
        category_label=group_keys.columns[0] if is_trend else sorted_label,
    )


def to_interval_array(intervals: Sequence[Interval]) -> Array:
    """Return an array of shape (len(intervals), 2), with NaN where an interval is None."""
    return np.array([interval or (np.nan, np.nan) for interval in intervals]).reshape(-1, 2)


def _build_class_chart(report: Summary) -> IntervalPlot:
    metric, labels, f = report.metric, report.labels, report.scores["f"]
    noun = metric.task.label_noun
    order = np.argsort(f, kind="stable")[: np.count_nonzero(~np.isnan(f))]
    indices = downsample_indices(order)
    reference = None
    if report.value is not None and metric.average in ("micro", "macro", "weighted"):
        reference = report.value, f"{metric.average} average"
    return IntervalPlot(
        f"{pluralize(noun).capitalize()}, with {format_confidence_level(report.confidence)}",
        f"pooled {metric.metric_name}"
        if metric.task.has_row_mean_per_label
        else metric.metric_name,
        [labels[i] for i in indices],
        f[indices],
        report.scores["interval"][indices],
        reference=reference,
        category_label=f"{format_count(len(order), noun)}, lowest first",
    )


def _build_precision_recall_chart(report: Summary) -> PrecisionRecallPlot:
    scores, labels, beta = report.scores, report.labels, report.metric.beta
    if not report.metric.task.has_classes:
        point = np.array([[report.precision], [report.recall]], float)
        return PrecisionRecallPlot(beta, ["mean"], *point)
    indices = downsample_indices(np.flatnonzero(scores["f"] >= 0))
    names = [labels[i] for i in indices]
    return PrecisionRecallPlot(beta, names, scores["precision"][indices], scores["recall"][indices])


def _build_confusion_chart(counts: Counts) -> ConfusionPlot:
    cells = counts.cells.filter(counts.cells.keys.min(axis=0) >= 0)
    codes, title = np.arange(len(counts.labels)), "Confusion matrix"
    if len(codes) > MAX_CONFUSION_CLASSES:
        error_weights = cells.weights * (cells.keys[0] != cells.keys[1])
        largest = np.argsort(-error_weights, kind="stable")[:MAX_RANKED_CELLS]
        confused_codes = list(dict.fromkeys(cells.keys[:, largest].T.ravel().tolist()))
        codes = np.sort(np.array(confused_codes[:MAX_CONFUSION_CLASSES], int))
        title = f"The {len(codes)} most confused of {len(counts.labels):,} classes"
        cells = cells.filter(np.isin(cells.keys, codes).min(axis=0))
    matrix = np.zeros((len(codes), len(codes)))
    matrix[tuple(np.searchsorted(codes, cells.keys))] = cells.weights
    support = counts.support[codes, None].astype(float)
    shares = metrics.fill_nan(metrics.divide_or_nan(matrix, support), 0.0)
    return ConfusionPlot(title, [counts.labels[code] for code in codes], matrix, shares)
