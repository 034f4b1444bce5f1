"""The Document, the charts and the constraint messages of a Threshold."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.arrays import nan_to_none, sort_unique
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_count, format_option, format_value
from fmeasure.core.labels import Label
from fmeasure.core.types import Array, Json
from fmeasure.inputs.scores import apply_threshold
from fmeasure.rendering.charts import MetricCurve, PrecisionRecallPlot, ThresholdPlot
from fmeasure.rendering.document import (
    Document,
    Remark,
    Section,
    Slider,
    SliderCurve,
    Table,
    Tile,
    format_confidence_level,
    format_interval,
    format_number,
)
from fmeasure.rendering.text_formats import format_csv
from fmeasure.results.base import MAX_DIGITS, ChartFactories, DataSource
from fmeasure.results.report_document import format_tile_interval
from fmeasure.results.score_charts import build_histogram, downsample_curve, select_curve_points
from fmeasure.stats.constraints import ThresholdObjective
from fmeasure.stats.curves import ThresholdCurve
from fmeasure.stats.threshold_search import NEVER_POSITIVE, OperatingPoint

MAX_SLIDER_POINTS = 4000  # about 150 kB
MAX_SLIDER_LABELS = 20
CURVE_BLOCK_ROWS = 10_000
MIN_THRESHOLD_DIGITS = 3  # significant digits
CSV_HEADER = (
    *("label", "threshold", "precision", "recall", "f", "near_low", "near_high"),
    *("held_out_f", "f_at_half", "held_out_low", "held_out_high"),
)


class ThresholdView(NamedTuple):
    """The parts of a Threshold that its document shows. The getters sort the scores."""

    labels: Sequence[Label] | None
    points: Sequence[OperatingPoint]
    beta: float
    get_curves: Callable[[], Sequence[ThresholdCurve]]
    get_confidence: Callable[[], float]


class _LabelRow(NamedTuple):
    label: Label | None
    threshold: float
    precision: float | None
    recall: float | None
    f: float | None
    near_low: float
    near_high: float


def build_document(
    view: ThresholdView, result: Json, source: DataSource, digits: int, max_rows: int | None
) -> Document:
    """Return the document. `result` is the Threshold's `to_dict()`."""
    name, notes = result["name"], result["notes"]
    thresholds = list(map(format_threshold, view.points, view.get_curves(), strict=True))
    verdict = f"Predict positive when score >= {thresholds[0]}."
    if view.labels:
        verdict = "Use a threshold per label."
    if result["held_out_f"] is not None:
        verdict += f" Expected {name} on new data: {format_number(result['held_out_f'], digits)}"
        if interval := result["held_out_interval"]:
            level = format_confidence_level(view.get_confidence())
            verdict += f" ({level} {format_interval(interval, digits)})"
        verdict += "."

    def format_scores(prefix: str) -> list[str]:
        return [format_number(result[prefix + key], digits) for key in ("f", "precision", "recall")]

    estimates = Table(
        ["threshold", name, "precision", "recall"],
        [
            [f"tuned on {format_count(result['n'], 'row')}", *format_scores("")],
            ["held out (cross-fitted)", *format_scores("held_out_")],
            ["at 0.5", format_number(result["f_at_half"], digits), "", ""],
        ],
    )
    charts = list(get_charts(view).values())
    if not view.labels:
        charts.append(lambda: build_histogram(view.get_curves()[0], view.points[0].threshold))
    sections = [Section("Expected scores", estimates, charts)]
    label_rows = list(_generate_label_rows(view, result))
    ranges = [f"{row.near_low:.4g} to {row.near_high:.4g}" for row in label_rows]
    remarks = []
    if view.labels:
        header = [
            "label",
            "threshold",
            "precision",
            "recall",
            metrics.format_f_name(view.beta),
            "within 0.01",
        ]
        cells = [
            [
                str(row.label),
                threshold,
                *(format_number(score, digits) for score in (row.precision, row.recall, row.f)),
                near,
            ]
            for row, threshold, near in zip(label_rows, thresholds, ranges, strict=True)
        ]
        sections.append(Section("Labels", Table(header, cells[:max_rows])))
        if max_rows and len(cells) > max_rows:
            notes.append(f"The table shows the first {max_rows:,} labels. CSV and JSON have all.")
    else:
        remarks.append(Remark("Nearly as good:", f"{ranges[0]}, within 0.01 of the tuned F."))
    return Document(
        title=f"The threshold for {name}",
        verdict=verdict,
        sections=sections,
        remarks=remarks,
        csv_rows=_generate_csv_rows(result, label_rows),
        notes=notes,
        metadata=source.describe(),
        tiles=_build_tiles(view, result, thresholds[0], digits),
        build_slider=lambda: _build_slider(view, thresholds),
    )


def format_threshold(point: OperatingPoint, curve: ThresholdCurve) -> str:
    """Return the threshold with the fewest digits that give the same predictions on these rows."""
    if math.isfinite(point.threshold):
        scores = curve.threshold
        index = int(np.searchsorted(scores, point.lowest_positive_score))
        neighbors = scores[max(index - 1, 0) : index + 1]
        expected = neighbors >= scores[index]
        for digit_count in range(MIN_THRESHOLD_DIGITS, MAX_DIGITS):
            rounded = float(f"{point.threshold:.{digit_count}g}")
            # Users may compare at the precision of the scores, or in float64.
            at_both_precisions = (
                apply_threshold(neighbors, np.array(rounded)),
                [score >= rounded for score in neighbors.tolist()],
            )
            if (np.array(at_both_precisions) == expected).all():
                return repr(rounded).removesuffix(".0")
    return repr(point.threshold)


def iterate_curve_csv(curve: Mapping[str, Array]) -> Iterator[str]:
    """Yield the curve as CSV in blocks, since it can have as many rows as the data."""
    yield format_csv(zip(curve))
    for start in range(0, len(curve["f"]), CURVE_BLOCK_ROWS):
        yield format_csv(
            column[start : start + CURVE_BLOCK_ROWS].tolist() for column in curve.values()
        )


def format_constraint_note(objective: ThresholdObjective) -> str:
    """Return what the constraints guarantee on new data."""
    constraints = _format_constraints(objective)
    if objective.confidence <= 0.5:
        return f"These rows meet {constraints}. New data will miss that about half the time."
    return f"New data will meet {constraints}, with {objective.confidence * 100:g}% confidence."


def make_infeasible_error(
    objective: ThresholdObjective,
    feasible_constraint: tuple[str, float],
    empirical: OperatingPoint,
    label: Label | None,
) -> InputError:
    """Return the error for unmet constraints. `empirical` is the best point on these rows alone."""
    option_name, limit = feasible_constraint
    subject = _format_constraints(objective)
    if label is not None:
        subject += f" for label {format_value(label)}"
    rounded_down = math.floor(limit * 1000 + 1e-6) / 1000
    advice = f"The highest feasible value is {format_option(option_name, rounded_down)}."
    if objective.confidence <= 0.5:
        return InputError(f"No threshold reaches {subject}. {advice}", code="infeasible_constraint")
    if empirical.is_feasible:
        outcomes = empirical.tp, empirical.fp, empirical.fn
        advice += (
            f" {format_option('confidence', 0.5)} would give the threshold "
            f"{empirical.threshold:.6g}, with precision {metrics.compute_precision(*outcomes):.3f} "
            f"and recall {metrics.compute_recall(*outcomes):.3f} on these rows, which new data may "
            "miss."
        )
    else:
        advice += (
            " No threshold reaches it even on these rows, as with "
            f"{format_option('confidence', 0.5)}."
        )
    return InputError(
        f"These rows cannot guarantee {subject} on new data with "
        f"{objective.confidence * 100:g}% confidence. {advice}",
        code="infeasible_constraint",
    )


def get_charts(view: ThresholdView) -> ChartFactories:
    """Return the charts of the labels that have a threshold."""
    name = metrics.format_f_name(view.beta)
    points = {i: point for i, point in enumerate(view.points) if point is not NEVER_POSITIVE}
    outcomes = np.array([(point.tp, point.fp, point.fn) for point in points.values()]).T

    def compute_curves() -> list[MetricCurve]:
        return [downsample_curve(view.get_curves()[i], view.beta) for i in points]

    def build_threshold_chart() -> ThresholdPlot:
        peaks = metrics.compute_fbeta(*outcomes, beta=view.beta).tolist()
        thresholds = [point.threshold for point in points.values()]
        return ThresholdPlot(
            f"{name} against the threshold", name, compute_curves(), thresholds, peaks
        )

    def build_precision_recall_chart() -> PrecisionRecallPlot:
        names = [view.labels[i] if view.labels else "threshold" for i in points]
        precision, recall = metrics.compute_precision(*outcomes), metrics.compute_recall(*outcomes)
        return PrecisionRecallPlot(view.beta, names, precision, recall, compute_curves())

    return {"threshold": build_threshold_chart, "precision_recall": build_precision_recall_chart}


def _format_constraints(objective: ThresholdObjective) -> str:
    minimums = {"precision": objective.min_precision, "recall": objective.min_recall}
    return " and ".join(f"a {name} of {value:g}" for name, value in minimums.items() if value)


def _generate_label_rows(view: ThresholdView, result: Json) -> Iterator[_LabelRow]:
    ranges = result["near_best"] if view.labels else [result["near_best"]]
    labels = view.labels or [result["positive"]]
    for label, point, (low, high) in zip(labels, view.points, ranges, strict=True):
        outcomes = point.tp, point.fp, point.fn
        yield _LabelRow(
            label,
            point.threshold,
            nan_to_none(metrics.compute_precision(*outcomes)),
            nan_to_none(metrics.compute_recall(*outcomes)),
            nan_to_none(metrics.compute_fbeta(*outcomes, beta=view.beta)),
            float(low),
            float(high),
        )


def _generate_csv_rows(result: Json, label_rows: Sequence[_LabelRow]) -> Iterator[Sequence[object]]:
    overall = [
        result["held_out_f"],
        result["f_at_half"],
        *(result["held_out_interval"] or (None, None)),
    ]
    yield CSV_HEADER
    if not result["labels"]:
        yield [*label_rows[0], *overall]
        return
    for row in label_rows:
        yield [*row, *[None] * len(overall)]
    yield [None, None, result["precision"], result["recall"], result["f"], None, None, *overall]


def _build_tiles(view: ThresholdView, result: Json, threshold: str, digits: int) -> list[Tile]:
    interval = format_tile_interval(result["held_out_interval"], view.get_confidence(), digits)
    tiles = [] if view.labels else [Tile("Threshold", threshold, "positive at or above it")]
    for name, key in (
        (metrics.format_f_name(view.beta), "f"),
        ("Precision", "precision"),
        ("Recall", "recall"),
    ):
        detail = f"held out, {interval}" if key == "f" and interval else "held out"
        tiles.append(Tile(name, format_number(result[f"held_out_{key}"], digits), detail))
    return tiles


def _build_slider(view: ThresholdView, thresholds: Sequence[str]) -> Slider:
    """Return at most MAX_SLIDER_POINTS positions over all labels. Each position is exact."""
    indices = [i for i, point in enumerate(view.points) if point is not NEVER_POSITIVE]
    indices = indices[:MAX_SLIDER_LABELS]
    curves = []
    is_complete = True
    for i in indices:
        curve, point = view.get_curves()[i], view.points[i]
        selected = int(np.searchsorted(curve.threshold, point.lowest_positive_score))
        positions = select_curve_points(curve, MAX_SLIDER_POINTS // len(indices))
        positions = sort_unique(np.append(positions, selected))
        is_complete &= len(positions) == len(curve.tp)
        selected_index = int(np.searchsorted(positions, selected))
        texts = list(map(str, curve.threshold[positions]))
        texts[selected_index] = thresholds[i]
        tp, fp = (counts[positions].tolist() for counts in (curve.tp, curve.fp))
        name = str(view.labels[i]) if view.labels else ""
        curves.append(SliderCurve(name, texts, tp, fp, selected_index))
    caption = "These are the rows that the threshold was tuned on, so its scores are optimistic."
    if not is_complete:
        caption += " The slider stops at a subset of the scores, and each stop is exact."
    if len(indices) == MAX_SLIDER_LABELS < len(view.points):
        caption += f" It has the first {MAX_SLIDER_LABELS} labels."
    fp_cost, _ = metrics.compute_harmonic_weights(view.beta)
    return Slider(metrics.format_f_name(view.beta), fp_cost, curves, caption)
