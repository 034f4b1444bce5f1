"""The data of each chart type, independent of Matplotlib."""

from collections.abc import Sequence
from typing import NamedTuple

from fmeasure.core.metrics import format_f_name
from fmeasure.core.types import Array

MAX_AXIS_LABELS = 40  # More tick labels than this on one axis are illegible.
MAX_CONFUSION_CLASSES = 25
MAX_POINT_COUNT = 2000


class IntervalPlot(NamedTuple):
    """Named values with confidence intervals, top to bottom or as a left-to-right trend."""

    title: str
    value_label: str
    names: Sequence[object]
    values: Array  # (n,)
    intervals: Array  # (n, 2), with NaN for an undefined interval
    reference: tuple[float, str] | None = None  # The value and label of a reference line.
    highlighted: Array | None = None  # (n,): a boolean mask of the values to highlight
    is_trend: bool = False
    category_label: str = ""  # The axis label of a trend, or of names too numerous to display.


class ConfusionPlot(NamedTuple):
    """A confusion matrix, with true classes as rows."""

    title: str
    names: Sequence[object]
    matrix: Array  # (classes, classes)
    row_fractions: Array  # (classes, classes): each cell as a fraction of its true class's support


class MetricCurve(NamedTuple):
    """Precision, recall and F at each threshold, as arrays of equal length."""

    threshold: Array
    precision: Array
    recall: Array
    f: Array


class PrecisionRecallPlot(NamedTuple):
    """Named points and optional curves in precision-recall space."""

    beta: float
    names: Sequence[object]
    precision: Array
    recall: Array
    curves: Sequence[MetricCurve] = ()

    @property
    def title(self) -> str:
        """The chart title, which names the F-score of the contours."""
        return f"Precision and recall, with contours of {format_f_name(self.beta)}"


class ThresholdPlot(NamedTuple):
    """F as a function of the threshold, with the selected threshold marked on each curve."""

    title: str
    metric_name: str
    curves: Sequence[MetricCurve]
    thresholds: Sequence[float]  # The selected threshold of each curve.
    f_at_thresholds: Sequence[float]  # F at each selected threshold.


class ScoreHistogram(NamedTuple):
    """The fraction of each class's rows in each bin of scores."""

    edges: Array  # (bins + 1,)
    positives: Array  # (bins,)
    negatives: Array  # (bins,)
    threshold: float
    title: str = "Scores by true class"


type Chart = ScoreHistogram | IntervalPlot | ConfusionPlot | PrecisionRecallPlot | ThresholdPlot


def downsample_indices(indices: Array) -> Array:
    """Return at most `MAX_POINT_COUNT` evenly spaced elements of `indices`."""
    step = len(indices) // MAX_POINT_COUNT + 1
    return indices[::step]
