"""Matplotlib charts of results. Drawing requires the `plot` extra.

Each function draws on the axes `ax`, or on a new figure, and returns the axes. It raises
`InputError` if the result has no such chart; `result.pictures` lists the charts that it has.
"""

from fmeasure.core.errors import InputTypeError
from fmeasure.core.formatting import format_list
from fmeasure.rendering.drawing import Axes, draw_chart
from fmeasure.results.base import Result
from fmeasure.results.comparison import Comparison
from fmeasure.results.explanation import Explanation
from fmeasure.results.report import Report
from fmeasure.results.slices import Slices
from fmeasure.results.threshold import Threshold

__all__ = [
    "classes",
    "confusion",
    "differences",
    "groups",
    "precision_recall",
    "ranking",
    "slices",
    "threshold",
]


def classes(report: Report, ax: Axes | None = None) -> Axes:
    """Plot the F-score and confidence interval of each class, lowest first.

    Parameters
    ----------
    report : Report
        A report of a task that has classes.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that contain the chart.

    Examples
    --------
    >>> from fmeasure import evaluate, plots
    >>> report = evaluate(["cat", "cat", "hen"], ["cat", "hen", "hen"])
    >>> ax = plots.classes(report)
    >>> len(ax.get_yticks())
    2
    """
    return _draw_result(report, "classes", ax)


def confusion(report: Report, ax: Axes | None = None) -> Axes:
    """Plot the confusion matrix, with true classes as rows.

    With more than 25 classes, only the 25 most confused classes are shown.

    Parameters
    ----------
    report : Report
        A report of a task with one label per row.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that contain the chart.

    Examples
    --------
    >>> from fmeasure import evaluate, plots
    >>> report = evaluate(["cat", "cat", "hen"], ["cat", "hen", "hen"])
    >>> ax = plots.confusion(report)
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['cat', 'hen']
    """
    return _draw_result(report, "confusion", ax)


def groups(report: Report, ax: Axes | None = None) -> Axes:
    """Plot the F-score and confidence interval of each group.

    Groups that are time periods are drawn as a trend line.

    Parameters
    ----------
    report : Report
        A report with groups, such as from `evaluate` with `by`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that contain the chart.

    Examples
    --------
    >>> from fmeasure import evaluate, plots
    >>> report = evaluate([0, 1, 0, 1], [0, 1, 1, 1], by={"site": ["a", "a", "b", "b"]})
    >>> ax = plots.groups(report)
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['site=a', 'site=b']
    """
    return _draw_result(report, "groups", ax)


def precision_recall(
    result: Report | Comparison | Threshold | Explanation, ax: Axes | None = None
) -> Axes:
    """Plot precision against recall, over contours of constant F and the balance line R = βP.

    Parameters
    ----------
    result : Report, Comparison, Threshold or Explanation
        The source of the points: a report's classes, a comparison's systems, a threshold search's
        curves and selected thresholds, or an explanation's single system.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that contain the chart.

    Examples
    --------
    >>> from fmeasure import evaluate, plots
    >>> report = evaluate(["cat", "cat", "hen"], ["cat", "hen", "hen"])
    >>> ax = plots.precision_recall(report)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('recall', 'precision')
    """
    return _draw_result(result, "precision_recall", ax)


def threshold(best: Threshold, ax: Axes | None = None) -> Axes:
    """Plot the F-score against the threshold, and mark the selected threshold.

    With one threshold per label, each label has its own curve.

    Parameters
    ----------
    best : Threshold
        The result of `best_threshold`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that contain the chart.

    Examples
    --------
    >>> from fmeasure import best_threshold, plots
    >>> best = best_threshold([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> ax = plots.threshold(best)
    >>> ax.get_xlabel()
    'threshold'
    """
    return _draw_result(best, "threshold", ax)


def differences(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Plot each system's difference from the baseline or the best system, with its interval.

    For two systems, the per-class differences are also shown.

    Parameters
    ----------
    comparison : Comparison
        The result of `compare`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that contain the chart.

    Examples
    --------
    >>> from fmeasure import compare, plots
    >>> predictions = {"old": [0, 1, 0, 0] * 10, "new": [0, 1, 0, 1] * 10}
    >>> comparison = compare([0, 1] * 20, predictions, baseline="old")
    >>> ax = plots.differences(comparison)
    """
    return _draw_result(comparison, "differences", ax)


def ranking(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """Plot the F-score, confidence interval and rank range of each system, best first.

    Parameters
    ----------
    comparison : Comparison
        The result of `compare`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that contain the chart.

    Examples
    --------
    >>> from fmeasure import compare, plots
    >>> predictions = {"old": [0, 1, 0, 0] * 10, "new": [0, 1, 0, 1] * 10}
    >>> comparison = compare([0, 1] * 20, predictions)
    >>> ax = plots.ranking(comparison)
    >>> len(ax.get_yticks())
    2
    """
    return _draw_result(comparison, "ranking", ax)


def slices(result: Slices, ax: Axes | None = None) -> Axes:
    """Plot the F-score and confidence interval of each failing slice against the overall score.

    Parameters
    ----------
    result : Slices
        The result of `fmeasure.slices`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that contain the chart.

    Examples
    --------
    >>> import fmeasure
    >>> from fmeasure import plots
    >>> y_true = [0, 1] * 100
    >>> y_pred = y_true[:150] + [0] * 50
    >>> result = fmeasure.slices(y_true, y_pred, {"site": ["old"] * 150 + ["new"] * 50})
    >>> ax = plots.slices(result)
    """
    return _draw_result(result, "slices", ax)


def _draw_result(result: Result, chart_name: str, ax: Axes | None) -> Axes:
    """Draw the named chart of `result`, or raise `InputTypeError` if it has no such chart."""
    chart_factories = result.get_charts() if isinstance(result, Result) else {}
    if chart_name not in chart_factories:
        sentences = [f"plots.{chart_name} cannot draw a {type(result).__name__} of this kind."]
        if chart_name == "confusion":
            sentences.append("A confusion matrix requires one label per row.")
        if chart_factories:
            available_charts = format_list(chart_factories, max_items=9, format_item=str)
            sentences.append(f"Available charts: {available_charts}.")
        else:
            sentences.append("Pass a result, such as a Report.")
        raise InputTypeError(" ".join(sentences), code="invalid_type")
    return draw_chart(chart_factories[chart_name](), ax)
