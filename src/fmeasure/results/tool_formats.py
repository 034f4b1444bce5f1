"""Reports in the text layouts of Weka and conlleval, which existing scripts parse."""

from collections.abc import Iterable

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.counts import Counts
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import escape_control_characters, format_option
from fmeasure.core.types import Array
from fmeasure.rendering.document import format_weight
from fmeasure.stats.metric_spec import MetricSpec

MAX_WEKA_CLASSES = 2000
LABEL_COLUMN_WIDTH = 17  # characters, in both layouts


def render_conlleval(counts: Counts, metric: MetricSpec) -> str:
    """Return the span scores in the layout of conlleval.pl."""
    counters = counts.statistics.counters
    if counts.settings.repair is None or not counters.compared_items or counts.weighted:
        raise InputError(
            f"{format_option('format', 'conlleval')} applies only to unweighted tag sequences. "
            "Choose another format.",
            code="inapplicable_option",
        )

    def format_scores(*outcomes: int) -> str:
        functions = metrics.compute_precision, metrics.compute_recall, metrics.compute_fbeta
        precision, recall, f = (
            100 * metrics.fill_nan(compute(*outcomes), 0.0) for compute in functions
        )
        return f"precision: {precision:6.2f}%; recall: {recall:6.2f}%; FB1: {f:6.2f}"

    is_included = _get_included_mask(counts, metric)
    tp, fp, fn = counts.outcomes @ is_included
    accuracy = 100 * counters.identical_items / counters.compared_items
    lines = [
        f"processed {counters.compared_items} tokens with {tp + fn} phrases; "
        f"found: {tp + fp} phrases; correct: {tp}.",
        f"accuracy: {accuracy:6.2f}%; {format_scores(tp, fp, fn)}",
    ]
    for code in np.flatnonzero(is_included):
        tp, fp, fn = counts.outcomes[:, code]
        label = escape_control_characters(counts.labels[code])
        lines.append(f"{label:>{LABEL_COLUMN_WIDTH}}: {format_scores(tp, fp, fn)}  {tp + fp}")
    return "\n".join(lines) + "\n"


def render_weka(counts: Counts, metric: MetricSpec, digits: int) -> str:
    """Return the class scores and the confusion matrix in Weka's layout."""
    has_true_negatives = metric.task.has_true_negatives and counts.settings.has_true_negatives
    if not has_true_negatives or len(counts.labels) > MAX_WEKA_CLASSES:
        raise InputError(
            f"{format_option('format', 'weka')} needs a task with true negatives, and at most "
            f"{MAX_WEKA_CLASSES:,} classes. Choose another format.",
            code="inapplicable_option",
        )
    tp, fp, fn = counts.outcomes.astype(float)
    tn = np.maximum(counts.total - tp - fp - fn, 0)
    columns = {
        "TP Rate": metrics.compute_recall(tp, fp, fn),
        "FP Rate": metrics.divide_or_nan(fp, fp + tn),
        "Precision": metrics.compute_precision(tp, fp, fn),
        "Recall": metrics.compute_recall(tp, fp, fn),
        "F-Measure": metrics.compute_fbeta(tp, fp, fn, beta=metric.beta),
        "MCC": metrics.compute_mcc(tp, fp, fn, tn),
    }
    values = np.array(list(columns.values()))
    widths = [max(len(title), digits + 4) + 2 for title in columns]
    support = counts.support * _get_included_mask(counts, metric)
    weighted_means = metrics.compute_weighted_mean(metrics.fill_nan(values, 0.0), support)

    def format_line(title: str, cells: Iterable[str], label: object = "") -> str:
        padded = "".join(map(str.ljust, cells, widths, strict=True))
        return (
            title.ljust(LABEL_COLUMN_WIDTH) + padded + escape_control_characters(label)
        ).rstrip()

    def format_values(row: Array) -> list[str]:
        return ["?" if np.isnan(value) else f"{value:.{digits}f}" for value in row]

    lines = ["=== Detailed Accuracy By Class ===", "", format_line("", columns, "Class")]
    for row, label in zip(values.T, counts.labels, strict=True):
        lines.append(format_line("", format_values(row), label))
    weighted_means = np.broadcast_to(weighted_means, len(columns))
    lines.append(format_line("Weighted Avg.", format_values(weighted_means)))
    if counts.settings.single_label:
        lines += ["", "=== Confusion Matrix ===", "", *_format_weka_matrix(counts)]
    return "\n".join(lines) + "\n"


def _get_included_mask(counts: Counts, metric: MetricSpec) -> Array:
    return np.array([label not in metric.exclude for label in counts.labels], bool)


def _format_weka_matrix(counts: Counts) -> list[str]:
    letters = [_format_column_letters(i) for i in range(len(counts.labels))]
    cells = [
        [format_weight(weight).replace(",", "") for weight in row]
        for row in counts.matrix().tolist()
    ]
    width = 1 + max(len(cell) for row in (letters, *cells) for cell in row)
    header, *rows = ("".join(cell.rjust(width) for cell in row) for row in (letters, *cells))
    return [
        f"{header}   <-- classified as",
        *(
            f"{row} |{letter:>{width}} = {escape_control_characters(label)}"
            for row, letter, label in zip(rows, letters, counts.labels, strict=True)
        ),
    ]


def _format_column_letters(index: int) -> str:
    """Return a to z for 0 to 25, then aa, ab and so on."""
    prefix = _format_column_letters(index // 26 - 1) if index >= 26 else ""
    return prefix + chr(ord("a") + index % 26)
