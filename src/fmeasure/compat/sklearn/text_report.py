"""`classification_report`, in the layout that scikit-learn and seqeval share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, overload

from numpy.typing import ArrayLike

from fmeasure.compat.docstrings import SKLEARN_PARAMETERS, fill_docstring
from fmeasure.compat.sklearn.averaging import compute_score, warn_from_caller
from fmeasure.compat.sklearn.outcomes import Outcomes, count_outcomes
from fmeasure.compat.types import (
    Average,
    ClassAverage,
    LabelInput,
    LabelList,
    ScoreName,
    ZeroDivision,
)
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_count, format_list
from fmeasure.core.validation import validate_integer

COLUMN_HEADERS = ("precision", "recall", "f1-score", "support")
COLUMN_WIDTH = 9
SCORE_NAMES: tuple[ScoreName, ...] = ("precision", "recall", "f-score")
CLASS_AVERAGES: tuple[ClassAverage, ...] = ("micro", "macro", "weighted")


class ReportRow(NamedTuple):
    """The scores of one label or one average."""

    name: str
    precision: float
    recall: float
    f1: float
    support: float


@overload
def classification_report(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    labels: LabelList | None = None,
    target_names: Iterable[object] | None = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: Literal[False] = False,
    zero_division: ZeroDivision = "warn",
) -> str: ...
@overload
def classification_report(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    labels: LabelList | None = None,
    target_names: Iterable[object] | None = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: Literal[True],
    zero_division: ZeroDivision = "warn",
) -> dict[str, Any]: ...
@overload
def classification_report(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    labels: LabelList | None = None,
    target_names: Iterable[object] | None = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: bool,
    zero_division: ZeroDivision = "warn",
) -> str | dict[str, Any]: ...
@fill_docstring(SKLEARN_PARAMETERS)
def classification_report(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    labels: LabelList | None = None,
    target_names: Iterable[object] | None = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: ZeroDivision = "warn",
) -> str | dict[str, Any]:
    """Tabulate precision, recall, F1 and support for each label, followed by their averages.

    Parameters
    ----------
    $y_true
    $y_pred
    $labels
    target_names : array-like of shape (n_labels,), optional
        The name to show for each label, in the order of `labels`.
    $sample_weight
    $digits
    $output_dict
    $zero_division

    Returns
    -------
    str or dict
        The table as text, or a dict that maps each row name to its "precision", "recall",
        "f1-score" and "support". The summary rows are "micro avg", "macro avg", "weighted avg"
        and, for multilabel data, "samples avg". For single-label data with every class listed,
        "accuracy" replaces "micro avg", and maps to a float.

    Examples
    --------
    >>> report = classification_report([0, 1, 1, 1], [0, 1, 1, 0], output_dict=True)
    >>> report["1"]["f1-score"], report["accuracy"]
    (0.8, 0.75)
    """
    outcomes = count_outcomes(y_true, y_pred, labels, sample_weight, by_row=None)
    if target_names is None:
        has_floats = _has_floats(y_true, y_pred) if labels is None else _has_floats(labels)
        use_floats = has_floats and not outcomes.is_multilabel
        names = [str(float(label) if use_floats else label) for label in outcomes.labels]
    else:
        names = [str(name) for name in target_names]
        if len(names) != len(outcomes.labels):
            message = (
                f"There are {format_count(len(outcomes.labels), 'label')} but "
                f"{format_count(len(names), 'target name')}. Pass one name in target_names= for "
                "each label in labels=."
            )
            if labels is None:
                raise InputError(message, code="invalid_option")
            warn_from_caller(message, UserWarning)
    averages: list[Average] = [*CLASS_AVERAGES]
    if outcomes.is_multilabel:
        averages.append("samples")
    label_rows, average_rows = build_report_rows(outcomes, names, averages, zero_division)
    has_accuracy = outcomes.has_all_labels and not outcomes.is_multilabel
    if has_accuracy:  # it equals the micro average
        average_rows[0] = average_rows[0]._replace(name="accuracy")
    if not output_dict:
        return format_report(label_rows, average_rows, digits)
    report: dict[str, Any] = to_report_dict(label_rows + average_rows)
    for row in report.values():
        row["support"] = float(row["support"])
    if has_accuracy:
        report["accuracy"] = average_rows[0].f1
    return report


def build_report_rows(
    outcomes: Outcomes,
    names: Sequence[str],
    averages: Sequence[Average],
    zero_division: ZeroDivision,
) -> tuple[list[ReportRow], list[ReportRow]]:
    """Return the rows of the labels, which are named by `names`, and the rows of `averages`."""
    support = outcomes.support
    columns = [
        compute_score(outcomes, score_name, None, zero_division).tolist()
        for score_name in SCORE_NAMES
    ]
    label_rows = list(map(ReportRow, names, *columns, support.tolist(), strict=False))
    average_rows = []
    for average in averages:
        # The label rows have already warned about undefined labels, but not about undefined rows.
        warn_for = SCORE_NAMES if average == "samples" else ()
        precision, recall, f1 = (
            compute_score(outcomes, score_name, average, zero_division, warn_for=warn_for)
            for score_name in SCORE_NAMES
        )
        average_rows.append(
            ReportRow(f"{average} avg", precision, recall, f1, support.sum().item())
        )
    return label_rows, average_rows


def to_report_dict(rows: Sequence[ReportRow]) -> dict[str, dict[str, float]]:
    """Map each row's name to its values by column header. Raise on duplicate names."""
    report = {row.name: dict(zip(COLUMN_HEADERS, row[1:], strict=True)) for row in rows}
    if len(report) < len(rows):
        name_counts = Counter(row.name for row in rows)
        duplicate_names = [name for name, count in name_counts.items() if count > 1]
        raise InputError(
            f"With output_dict=True, two rows would have the key {format_list(duplicate_names)}, "
            "and one would be lost. Rename that class, or use fmeasure.evaluate.",
            code="label_conflict",
        )
    return report


def format_report(
    label_rows: Sequence[ReportRow], average_rows: Sequence[ReportRow], digits: int
) -> str:
    """Format the rows as a text table, with `digits` decimal places."""
    validate_integer("digits", digits)
    name_width = max(digits, *(len(row.name) for row in (*label_rows, *average_rows)))

    def format_line(name: str, cells: Sequence[object]) -> str:
        cell_text = "".join(f" {cell:>{COLUMN_WIDTH}}" for cell in cells)
        return f"{name.rjust(name_width)} {cell_text}\n"

    def format_row(row: ReportRow, is_accuracy: bool = False) -> str:
        precision, recall, f1 = (f"{score:.{digits}f}" for score in row[1:4])
        if is_accuracy:
            precision = recall = ""
        return format_line(row.name, [precision, recall, f1, row.support])

    label_lines = "".join(map(format_row, label_rows))
    average_lines = "".join(
        format_row(row, is_accuracy=row.name == "accuracy") for row in average_rows
    )
    return "\n".join([format_line("", COLUMN_HEADERS), label_lines, average_lines])


def _has_floats(*inputs: object) -> bool:
    """Check whether scikit-learn would print the labels of `inputs` as 1.0 instead of 1."""
    return any(
        isinstance(values[0], float)
        if isinstance(values, (list, tuple))
        else "float" in str(getattr(values, "dtype", "")).lower()
        for values in inputs
    )
