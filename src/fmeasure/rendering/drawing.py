"""Chart drawing with Matplotlib. Colors are from Okabe and Ito's colorblind-safe palette."""

import importlib
import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes as MatplotlibAxes

from fmeasure.core import metrics
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import escape_control_characters
from fmeasure.core.types import Array
from fmeasure.rendering.charts import (
    MAX_AXIS_LABELS,
    Chart,
    ConfusionPlot,
    IntervalPlot,
    PrecisionRecallPlot,
    ScoreHistogram,
    ThresholdPlot,
)

# Matplotlib is optional. An alias is evaluated lazily, so importing this name does not require it.
type Axes = MatplotlibAxes

BLUE = "#0072b2"
ORANGE = "#d55e00"
GREEN = "#009e73"
GRAY = "#8a9199"
GRID_COLOR = "#e6e9ec"
CONTOUR_COLOR = "#c3c9cf"
REFERENCE_LINE_STYLE: frozendict[str, Any] = frozendict(color=GRAY, linewidth=1, linestyle="--")
# Omitting the date makes the output reproducible.
METADATA_BY_FORMAT = frozendict(svg={"Date": None}, pdf={"CreationDate": None})

# Figure dimensions, in inches.
CHART_WIDTH = 5.2
CHART_HEIGHT = 4.4
MARGIN_HEIGHT = 1.3  # For the title and the x-axis.
MIN_ROW_HEIGHT = 0.17
MAX_ROW_HEIGHT = 0.3

MAX_TREND_TICKS = 13
MAX_UNROTATED_CHARACTERS = 30  # In all x tick labels of a confusion matrix together.
DARK_CELL_FRACTION = 0.35  # A confusion cell above this fraction needs white text.
MAX_LABELED_POINTS = 25
CROWDED_LABEL_COUNT = 8  # The number of points labeled if there are more than MAX_LABELED_POINTS.

# Point label geometry, in precision and recall units.
MARKER_HALF_WIDTH = 0.008
CHARACTER_HALF_WIDTH = 0.008
LABEL_HEIGHT = 0.03
LABEL_PADDING = 0.005
LABEL_OFFSET_SIDE = 0.022
LABEL_OFFSET_ABOVE = 0.038j
LABEL_OFFSET_BELOW = -0.042j
SCORE_AXIS_LIMIT = 1.02
LABEL_RIGHT_LIMIT = 1.04


class MissingExtraError(InputError, ImportError):
    """A dependency of the `plot` extra is not installed."""


def import_plot_dependency(module_name: str) -> Any:
    """Import a module of the `plot` extra, or raise `MissingExtraError`."""
    try:
        return importlib.import_module(module_name)
    except ImportError:
        raise MissingExtraError(
            f"Charts and HTML reports require {module_name.split('.')[0]}. Install the extra "
            "fmeasure[plot], or run: pip install matplotlib jinja2",
            code="missing_dependency",
        ) from None


def draw_chart(chart: Chart, ax: Axes | None = None) -> Axes:
    """Draw `chart` on `ax`, or on a new pyplot figure if it is None, and return the axes."""
    if ax is None:
        pyplot = import_plot_dependency("matplotlib.pyplot")
        figure_size = CHART_WIDTH, _compute_height(chart)
        _, ax = pyplot.subplots(figsize=figure_size, layout="constrained")
    match chart:
        case IntervalPlot() if chart.is_trend:
            _draw_trend(chart, ax)
        case IntervalPlot():
            _draw_intervals(chart, ax)
        case ConfusionPlot():
            _draw_confusion_matrix(chart, ax)
        case PrecisionRecallPlot():
            _draw_precision_recall(chart, ax)
        case ScoreHistogram():
            _draw_histogram(chart, ax)
        case ThresholdPlot():
            _draw_threshold_curves(chart, ax)
    title = truncate_label(chart.title, max_length=56)
    ax.set_title(title, loc="left", size=10, weight="bold", parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def render_image(charts: Sequence[Chart], format: str) -> bytes:
    """Return a PNG, SVG or PDF file with `charts` side by side."""
    figure_size = CHART_WIDTH * len(charts), max(map(_compute_height, charts))
    figure_class = import_plot_dependency("matplotlib.figure").Figure
    figure = figure_class(figure_size, dpi=130, layout="constrained")
    for chart, ax in zip(charts, figure.subplots(1, len(charts), squeeze=False)[0], strict=True):
        draw_chart(chart, ax)
    rc_params = {"svg.fonttype": "none", "svg.hashsalt": "fmeasure"}
    buffer = io.BytesIO()
    with import_plot_dependency("matplotlib").rc_context(rc_params), warnings.catch_warnings():
        if format == "svg":  # The viewer renders SVG text with its own fonts.
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=format, metadata=METADATA_BY_FORMAT.get(format))
    return buffer.getvalue()


def truncate_label(label: object, max_length: int = 20) -> str:
    """Escape `label` and shorten it to `max_length` characters, keeping the last 6."""
    text = escape_control_characters(label)
    return text if len(text) <= max_length else f"{text[: max_length - 7]}…{text[-6:]}"


def _compute_height(chart: Chart) -> float:
    """Return the figure height in inches, which depends on the number of labeled rows."""
    if not isinstance(chart, IntervalPlot) or chart.is_trend or len(chart.names) > MAX_AXIS_LABELS:
        return CHART_HEIGHT
    row_count = len(chart.names)
    available_height = max(CHART_HEIGHT - MARGIN_HEIGHT, MIN_ROW_HEIGHT * row_count)
    return MARGIN_HEIGHT + min(MAX_ROW_HEIGHT * row_count, available_height)


def _get_point_colors(chart: IntervalPlot) -> Any:
    return BLUE if chart.highlighted is None else np.where(chart.highlighted, ORANGE, BLUE)


def _compute_curve_opacity(chart: ThresholdPlot | PrecisionRecallPlot) -> float:
    return len(chart.curves) ** -0.5


def _draw_intervals(chart: IntervalPlot, ax: Axes) -> None:
    """Draw one row per value, with a horizontal line for its confidence interval."""
    rows = np.arange(len(chart.names))
    has_labels = len(chart.names) <= MAX_AXIS_LABELS
    colors = _get_point_colors(chart)
    lower, upper = chart.intervals.T
    ax.hlines(rows, lower, upper, color=colors, linewidth=2 if has_labels else 0.8, alpha=0.4)
    ax.scatter(chart.values, rows, s=28 if has_labels else 4, c=colors, zorder=3)
    if has_labels:
        tick_labels = [truncate_label(name, max_length=32) for name in chart.names]
        ax.set_yticks(rows, tick_labels, size=9, parse_math=False)
    else:
        ax.set(yticks=[], ylabel=chart.category_label)
    x_label = truncate_label(chart.value_label, max_length=36)
    if chart.reference:
        reference_value, reference_label = chart.reference
        ax.axvline(reference_value, **REFERENCE_LINE_STYLE)
        x_label += f" (dashed: {reference_label})"
    ax.set_xlabel(x_label, parse_math=False)
    margin = max(0.6, len(rows) / 50)
    ax.set_ylim(len(rows) - 1 + margin, -margin)
    ax.grid(axis="x", color=GRID_COLOR)
    ax.set_axisbelow(True)


def _draw_trend(chart: IntervalPlot, ax: Axes) -> None:
    """Draw the values as a line from left to right, with a confidence band."""
    periods = np.arange(len(chart.names))
    lower, upper = chart.intervals.T
    ax.fill_between(periods, lower, upper, color=BLUE, alpha=0.18, linewidth=0)
    ax.plot(periods, chart.values, color=BLUE, linewidth=1.2)
    marker_size = 24 if len(periods) <= MAX_AXIS_LABELS else 5
    ax.scatter(periods, chart.values, s=marker_size, c=_get_point_colors(chart), zorder=3)
    if chart.reference:
        reference_value, reference_label = chart.reference
        ax.axhline(reference_value, label=reference_label, **REFERENCE_LINE_STYLE)
        ax.legend(loc="best", frameon=False, fontsize=8)
    ticks = periods[:: len(periods) // MAX_TREND_TICKS + 1]
    tick_labels = [truncate_label(chart.names[i]) for i in ticks]
    ax.set_xticks(ticks, tick_labels, size=8, rotation=45, ha="right", parse_math=False)
    ax.set_ylabel(truncate_label(chart.value_label, max_length=40), parse_math=False)
    ax.set_xlabel(truncate_label(chart.category_label, max_length=40), parse_math=False)
    ax.grid(axis="y", color=GRID_COLOR)
    ax.set_axisbelow(True)


def _draw_confusion_matrix(chart: ConfusionPlot, ax: Axes) -> None:
    """Draw a heatmap normalized by true class, with the value of each nonzero cell."""
    ax.imshow(np.sqrt(chart.row_fractions), cmap="Blues", vmin=0, vmax=1)
    font_size = min(9, 130 / max(len(chart.names), 1))
    for row, column in zip(*chart.matrix.nonzero(), strict=True):
        color = "white" if chart.row_fractions[row, column] > DARK_CELL_FRACTION else "black"
        value = chart.matrix[row, column]
        text = f"{value:.0f}" if value >= 100 else f"{value:.2g}"
        ax.text(column, row, text, ha="center", va="center", color=color, size=font_size)
    tick_labels = list(map(truncate_label, chart.names))
    ticks = range(len(tick_labels))
    rotation = 90 if sum(map(len, tick_labels)) > MAX_UNROTATED_CHARACTERS else 0
    ax.set_xticks(ticks, tick_labels, size=font_size + 1, rotation=rotation, parse_math=False)
    ax.set_yticks(ticks, tick_labels, size=font_size + 1, parse_math=False)
    ax.set(xlabel="predicted", ylabel="truth")


def _draw_threshold_curves(chart: ThresholdPlot, ax: Axes) -> None:
    """Draw F against the threshold. A single curve also gets precision, recall and a legend."""
    is_single_curve = len(chart.curves) == 1
    style: dict[str, Any] = {"drawstyle": "steps-pre"}
    for thresholds, precision, recall, f_scores in chart.curves:
        if is_single_curve:
            ax.plot(thresholds, precision, ":", color=GREEN, label="precision", **style)
            ax.plot(thresholds, recall, "--", color=GRAY, label="recall", **style)
        opacity = _compute_curve_opacity(chart)
        ax.plot(thresholds, f_scores, color=BLUE, label=chart.metric_name, alpha=opacity, **style)
    ax.scatter(chart.thresholds, chart.f_at_thresholds, color=ORANGE, zorder=3)
    if is_single_curve:
        [threshold] = chart.thresholds
        ax.axvline(threshold, color=ORANGE, linewidth=1, label=f"threshold {threshold:.4g}")
        ax.legend(loc="best", frameon=False, fontsize=8)
    ax.set(ylim=(0, SCORE_AXIS_LIMIT), xlabel="threshold", ylabel="score")


def _draw_histogram(chart: ScoreHistogram, ax: Axes) -> None:
    """Draw each class's distribution at its own scale, so that a rare class is visible."""
    classes = (("negatives", chart.negatives, BLUE), ("positives", chart.positives, ORANGE))
    for label, fractions, color in classes:
        ax.stairs(fractions, chart.edges, fill=True, color=color, alpha=0.5, label=label)
    if np.isfinite(chart.threshold):
        ax.axvline(
            chart.threshold, label=f"threshold {chart.threshold:.4g}", **REFERENCE_LINE_STYLE
        )
    ax.set(xlabel="score", ylabel="fraction of the class")
    ax.legend(loc="best", frameon=False, fontsize=8)


def _draw_precision_recall(chart: PrecisionRecallPlot, ax: Axes) -> None:
    """Draw the points and curves over contours of constant F and the line R = βP."""
    beta = chart.beta
    grid = np.linspace(0.002, 1, 200)
    grid_precision, grid_recall = np.meshgrid(grid, grid, indexing="ij")
    f_scores = metrics.compute_fbeta_from_rates(grid_precision, grid_recall, beta)
    levels = np.arange(1, 10) / 10
    contours = ax.contour(grid, grid, f_scores, levels, colors=CONTOUR_COLOR, linewidths=0.7)
    ax.clabel(contours, fmt="%.1f", fontsize=7, colors=GRAY)
    end_recall, end_precision = (beta, 1.0) if beta <= 1 else (1.0, 1 / beta)
    ax.plot([0, end_recall], [0, end_precision], label="R = βP", **REFERENCE_LINE_STYLE)
    for curve in chart.curves:
        opacity = _compute_curve_opacity(chart)
        ax.plot(curve.recall, curve.precision, color=ORANGE, linewidth=1.2, alpha=opacity)
    recall = np.nan_to_num(chart.recall)
    precision = np.nan_to_num(chart.precision)
    is_crowded = len(chart.names) > MAX_LABELED_POINTS
    marker_size = 10 if is_crowded else 30
    opacity = 0.5 if is_crowded else 1
    ax.scatter(recall, precision, s=marker_size, c=BLUE, alpha=opacity, zorder=3, clip_on=False)
    max_labels = CROWDED_LABEL_COUNT if is_crowded else MAX_LABELED_POINTS
    _label_points(ax, chart.names, recall + 1j * precision, max_labels)
    limits = (0, SCORE_AXIS_LIMIT)
    ax.set(xlim=limits, ylim=limits, xlabel="recall", ylabel="precision")
    ax.legend(loc="lower right", edgecolor="none", framealpha=0.9, fontsize=8)


def _label_points(ax: Axes, names: Sequence[object], points: Array, max_labels: int) -> None:
    """Label the `max_labels` lowest-scoring `points`, which are complex numbers x + iy.

    Each label takes the first position (right, left, above, below) where it overlaps nothing.
    """
    occupied_boxes = [(point, MARKER_HALF_WIDTH) for point in points]  # (center, half-width)
    for i in np.argsort(points.real + points.imag, kind="stable")[:max_labels]:
        text = truncate_label(names[i])
        half_width = CHARACTER_HALF_WIDTH * len(text)
        side_offset = half_width + LABEL_OFFSET_SIDE
        offsets = np.array([side_offset, -side_offset, LABEL_OFFSET_ABOVE, LABEL_OFFSET_BELOW])
        for center in points[i] + offsets:
            x, y = center.real, center.imag
            fits = half_width <= x <= LABEL_RIGHT_LIMIT - half_width and 0 < y < SCORE_AXIS_LIMIT
            if fits and not any(
                abs(x - box_center.real) < half_width + box_half_width + LABEL_PADDING
                and abs(y - box_center.imag) < LABEL_HEIGHT
                for box_center, box_half_width in occupied_boxes
            ):
                occupied_boxes.append((center, half_width))
                ax.text(x, y, text, ha="center", va="center", size=8, parse_math=False)
                break
