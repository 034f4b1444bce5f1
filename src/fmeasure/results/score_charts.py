"""The charts of continuous scores: their precision-recall curve, and their histogram."""

from collections.abc import Callable
from functools import cache

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.arrays import sort_unique
from fmeasure.core.types import Array
from fmeasure.inputs.scored_rows import BinaryScores
from fmeasure.rendering.charts import (
    MAX_POINT_COUNT,
    Chart,
    MetricCurve,
    PrecisionRecallPlot,
    ScoreHistogram,
)
from fmeasure.results.summary import Summary
from fmeasure.stats.curves import ThresholdCurve, compute_curve, sort_by_score

HISTOGRAM_BIN_COUNT = 40


def get_score_charts(
    report: Summary, get_rows: Callable[[], BinaryScores]
) -> dict[str, Callable[[], Chart]]:
    """Return the charts of a report whose predictions are thresholded scores."""
    beta, threshold = report.metric.beta, float(report.counts.settings.threshold or 0)

    @cache
    def get_curve() -> ThresholdCurve:
        return compute_curve(sort_by_score(get_rows()))

    def build_curve_chart() -> PrecisionRecallPlot:
        curve = get_curve()
        outcomes = np.array([curve.get_outcomes(curve.threshold.dtype.type(threshold))], float).T
        return PrecisionRecallPlot(
            beta,
            [f"threshold {threshold:g}"],
            metrics.compute_precision(*outcomes),
            metrics.compute_recall(*outcomes),
            [downsample_curve(curve, beta)],
        )

    return {"curve": build_curve_chart, "scores": lambda: build_histogram(get_curve(), threshold)}


def downsample_curve(curve: ThresholdCurve, beta: float) -> MetricCurve:
    """Return the metrics at a bounded number of thresholds."""
    indices = select_curve_points(curve)
    outcomes = curve.tp[indices], curve.fp[indices], curve.tp[0] - curve.tp[indices]
    return MetricCurve(
        curve.threshold[indices],
        metrics.compute_precision(*outcomes),
        metrics.compute_recall(*outcomes),
        metrics.compute_fbeta(*outcomes, beta=beta),
    )


def select_curve_points(curve: ThresholdCurve, max_count: int = MAX_POINT_COUNT) -> Array:
    """Return at most `max_count` indices, evenly spaced among all scores and among positives.

    Positives are often rare, and then even spacing alone would skip most of the recall axis.
    """
    if len(curve.tp) <= max_count:
        return np.arange(len(curve.tp))
    by_rank = np.linspace(0, len(curve.tp) - 1, max_count // 2).astype(np.int64)
    tp_levels = np.linspace(0, curve.tp[0], max_count // 2)
    by_recall = np.searchsorted(-curve.tp, -tp_levels, "right") - 1
    return sort_unique(np.append(by_rank, by_recall.clip(0)))


def build_histogram(curve: ThresholdCurve, threshold: float) -> ScoreHistogram:
    """Return the distribution of the scores in each class. Infinite scores join the end bins."""
    finite_scores = curve.threshold[np.isfinite(curve.threshold)].astype(float)
    edges = np.histogram_bin_edges(
        finite_scores[:1].tolist() + finite_scores[-1:].tolist(), HISTOGRAM_BIN_COUNT
    )
    starts = np.append(0, np.searchsorted(curve.threshold, edges[1:-1]))
    positives, negatives = (
        -np.diff(np.append(counts, 0)[starts], append=0) / (counts[0] or 1)
        for counts in (curve.tp, curve.fp)
    )
    return ScoreHistogram(edges, positives, negatives, threshold)
