"""The Document of a Report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.formatting import (
    format_count,
    format_group_key,
    format_list,
    format_option,
    pluralize,
)
from fmeasure.core.labels import Label
from fmeasure.core.types import Array
from fmeasure.rendering.document import (
    Document,
    ExampleTable,
    GateVerdict,
    Remark,
    Section,
    Table,
    Tile,
    format_confidence_level,
    format_interval,
    format_number,
    format_weight,
)
from fmeasure.results.base import ChartFactories, DataSource
from fmeasure.results.mistakes import ExampleRows
from fmeasure.results.records import GateRecord, GroupKey, Interval
from fmeasure.results.summary import Summary

MAX_MATRIX_CLASSES = 20
MAX_MATRIX_CHARACTERS = 100  # the width of the printed confusion matrix
ROUNDING_TOLERANCE = 1e-9
MAX_PAGE_FIXES = 10
MAX_REMARK_FIXES = 3
CSV_COLUMNS = ("tp", "fp", "fn", "support", "precision", "recall", "f", "e", "jaccard")
CSV_INTERVAL_PREFIXES = frozendict(
    interval="", precision_interval="precision_", recall_interval="recall_"
)


class ReportView(NamedTuple):
    """The parts of a Report that its document shows."""

    report: Summary
    groups: Sequence[tuple[GroupKey, Summary]]
    is_worse: Sequence[bool]
    charts: ChartFactories
    examples: ExampleRows | None
    notes: Sequence[str]
    source: DataSource
    gates: Sequence[GateRecord]


def build_document(view: ReportView, digits: int, max_rows: int | None) -> Document:
    """Return the document, with at most `max_rows` classes and groups in its tables."""
    report, charts = view.report, view.charts
    label_noun = report.metric.task.label_noun
    links = _ExampleLinks(view.examples, report)
    fix_table = _build_fix_table(report, digits, links)
    matrix_table = _build_matrix_table(report, links)
    has_class_charts = len(report.labels) > 2
    has_matrix_chart = has_class_charts and not matrix_table and "confusion" in charts
    sections = [
        Section(
            pluralize(label_noun).capitalize() if report.labels else "Scores",
            _build_class_table(report, digits, max_rows),
            [charts["classes"], charts["precision_recall"]] if has_class_charts else [],
        ),
        Section(
            "Confusion matrix", matrix_table, [charts["confusion"]] if has_matrix_chart else []
        ),
        Section(
            "Scores and threshold",
            None,
            [charts[name] for name in ("curve", "scores") if name in charts],
        ),
        Section("What to fix", fix_table, page_only=True),
        Section(
            "Groups",
            _build_group_table(view, digits, max_rows),
            [charts["groups"]] if view.groups else [],
        ),
    ]
    truncation_notes = [
        f"The table shows the {max_rows:,} lowest of {format_count(count, noun)}. "
        "CSV and JSON have all."
        for count, noun in ((len(report.labels), label_noun), (len(view.groups), "group"))
        if max_rows and count > max_rows
    ]
    return Document(
        title=report.name[0].upper() + report.name[1:],
        verdict=format_verdict(report, digits),
        sections=sections,
        remarks=list(_generate_remarks(report, digits)),
        csv_rows=_generate_csv_rows(view),
        notes=[*view.notes, *truncation_notes],
        signature=report.signature,
        lead=_format_positive_class_hint(report, digits),
        metadata=[*view.source.describe(), *describe_data(report)],
        examples=links.build_tables(),
        gates=list_gate_verdicts(view.gates),
        tiles=_build_tiles(report, digits),
    )


def format_verdict(report: Summary, digits: int) -> str:
    """Return the headline with its interval and the sample size."""
    value = "undefined" if report.value is None else format_number(report.value, digits)
    text = f"{report.name}: {value}"
    if report.interval:
        level = format_confidence_level(report.confidence)
        text += f" ({level} {format_interval(report.interval, digits)})"
    return text if report.n is None else f"{text} on {format_size(report)}"


def format_size(report: Summary) -> str:
    """Return the sample size with its unit, such as "1,797 rows"."""
    noun = "token" if report.counts.settings.has_sequences else report.metric.task.row_noun
    return format_count(report.n or 0, noun)


def describe_data(report: Summary) -> list[Remark]:
    """Return the task, the sample size and the classes, for the page's metadata."""
    entries = {
        "Task": report.task,
        "Size": "" if report.n is None else format_size(report),
        "Without a label": f"{format_count(report.unlabeled_count, 'row')}, not scored"
        * bool(report.unlabeled_count),
        "Threshold": _describe_threshold(report),
        pluralize(report.metric.task.label_noun).capitalize(): format_list(report.labels, 12, str),
    }
    return [Remark(title, text) for title, text in entries.items() if text]


def list_gate_verdicts(gates: Sequence[GateRecord]) -> list[GateVerdict]:
    """Return the verdicts for a document, with the failures first."""
    return sorted(
        (GateVerdict(gate["passed"], gate["verdict"]) for gate in gates),
        key=lambda gate: gate.is_passed,
    )


def format_tile_interval(interval: Interval, confidence: float, digits: int) -> str:
    """Return a confidence interval with its level, or "" if there is none."""
    return (
        f"{format_confidence_level(confidence)} {format_interval(interval, digits)}"
        if interval
        else ""
    )


def _describe_threshold(report: Summary) -> str:
    settings = report.counts.settings
    if not settings.threshold:
        return ""
    outcome = f"class {settings.positive_label}" if settings.positive_label else "positive"
    return f"{outcome} when score ≥ {format_list(settings.threshold.split(','), 12, str)}"


def _build_tiles(report: Summary, digits: int) -> list[Tile]:
    names = report.name[0].upper() + report.name[1:], "Precision", "Recall"
    estimates = report.get_headline_estimates().values()
    tiles = [
        Tile(
            name,
            format_number(value, digits),
            format_tile_interval(interval, report.confidence, digits),
        )
        for name, (value, interval) in zip(names, estimates, strict=True)
    ]
    if report.baseline is not None:
        tiles.append(
            Tile("Baseline", format_number(report.baseline, digits), "without any features")
        )
    return tiles


def lacks_positive_class(report: Summary) -> bool:
    """Return whether the headline averages two classes because neither is known to be positive."""
    is_binary = report.task == "binary" and len(report.labels) == 2
    return is_binary and report.metric.positive is None and report.metric.average == "macro"


def format_error_name(
    report: Summary, truth: Label | None, predicted: Label | None, kind: str
) -> str:
    """Return the name of one kind of error, such as "2 predicted as 8"."""
    kinds = report.metric.task.error_kinds
    if kind == kinds.false_negative or (kind == kinds.confused and report.task == "binary"):
        return f"false negatives of {truth}"
    if kind == kinds.false_positive:
        return f"false positives of {predicted}"
    if kind == kinds.confused:
        return f"{truth} predicted as {predicted}"
    return f"{kind} of {truth}" if " " in kind else f"{kind} {truth}"


class _ExampleLinks:
    """Assigns an index to each table of example rows that a cell of the page links to."""

    def __init__(self, examples: ExampleRows | None, report: Summary) -> None:
        self.examples = examples
        self._report = report
        self._indices: dict[tuple[Label | None, Label | None], int] = {}
        self._selections: list[tuple[str, Array]] = []

    def get_link(
        self, truth: Label | None, predicted: Label | None, kind: str, count: float
    ) -> int | None:
        """Return the index of the table for this error, or None if it has no examples."""
        if self.examples and (truth, predicted) not in self._indices:
            selection = self.examples.select_by_error(truth, predicted)
            if len(selection):
                name = format_error_name(self._report, truth, predicted, kind)
                self._indices[truth, predicted] = len(self._selections)
                self._selections.append((f"{name} ({format_weight(count)})", selection))
        return self._indices.get((truth, predicted))

    def build_tables(self) -> list[ExampleTable]:
        """Return the linked tables, or one table of the worst rows if nothing is linked."""
        if not self.examples:
            return []
        selections = self._selections or [("The worst rows", self.examples.select_by_mask(None))]
        titles, indices = zip(*selections, strict=True)
        tables = zip(titles, self.examples.build_tables(indices), strict=True)
        return [ExampleTable(title, table) for title, table in tables if table.rows]


def _format_positive_class_hint(report: Summary, digits: int) -> str:
    if not lacks_positive_class(report):
        return ""
    scores = [
        f"{record['label']} {format_number(record['f'], digits)}" for record in report.classes
    ]
    minority_label = min(report.classes, key=lambda record: record["support"])["label"]
    return (
        f"{report.metric.metric_name} by class: {', '.join(scores)}. To score one class, name it, "
        f"as in {format_option('positive', minority_label)}."
    )


def _select_lowest(values: Sequence[float | None] | Array, max_rows: int | None) -> list[int]:
    """Return all indices in order if they fit, and otherwise those of the lowest values."""
    if max_rows is None or len(values) <= max_rows:
        return list(range(len(values)))
    return np.argsort(np.asarray(values, float), kind="stable")[:max_rows].tolist()


def _build_class_table(report: Summary, digits: int, max_rows: int | None) -> Table:
    scores, metric, labels = report.scores, report.metric, report.labels
    task = metric.task

    def format_row(
        name: object, record: Mapping[str, Any], support: float, mean: float | None
    ) -> list[str]:
        cells = [
            str(name),
            *(format_number(record[key], digits) for key in ("precision", "recall", "f")),
        ]
        cells.append(format_interval(record["interval"], digits))
        if labels:
            cells.append(format_weight(support))
        if task.has_row_mean_per_label:
            cells.append(format_number(mean, digits))
        return cells

    class_means = report.get_class_scores()
    class_rows = []
    for i in _select_lowest(scores["f"], max_rows):
        record = {key: column[i] for key, column in scores.items()}
        class_rows.append(format_row(labels[i], record, record["support"], class_means[i]))
    average_names = {average: f"{average} avg" for average in metric.averages}
    if not task.has_classes:
        average_names = {"samples": f"mean of {pluralize(task.row_noun)}", "micro": "pooled"}
    elif task.has_row_mean_per_label:
        average_names["samples"] = "mean of images"
    total_support = scores["support"][[label not in metric.exclude for label in labels]].sum()
    average_rows = [
        format_row(name, report.average(average) or {}, total_support, None)
        for average, name in average_names.items()
    ]
    level = format_confidence_level(report.confidence)
    header = [task.label_noun if labels else "", "precision", "recall", metric.metric_name, level]
    if labels:
        header.append("support")
    if task.has_row_mean_per_label:
        header.append(f"mean {metric.metric_name}")
    return Table(header, class_rows, average_rows) if class_rows else Table(header, average_rows)


def _build_matrix_table(report: Summary, example_links: _ExampleLinks) -> Table | None:
    counts = report.counts
    if not counts.settings.single_label or not 2 <= len(counts.labels) <= MAX_MATRIX_CLASSES:
        return None
    class_codes = [code for code, label in enumerate(counts.labels) if label in report.labels]
    matrix = counts.matrix()[class_codes]
    header = ["truth \\ predicted", *map(str, counts.labels)]
    support = counts.support[class_codes]
    remainder = support - matrix.sum(axis=1)  # missing predictions, and labels that are not listed
    remainder = remainder * (remainder > ROUNDING_TOLERANCE * support)
    if remainder.any():
        header.append("(none)")
        matrix = np.column_stack([matrix, remainder])
    rows = [
        [str(counts.labels[code]), *map(format_weight, weights)]
        for code, weights in zip(class_codes, matrix, strict=True)
    ]
    width = sum(max(map(len, column)) + 2 for column in zip(header, *rows, strict=True))
    if width > MAX_MATRIX_CHARACTERS:
        return None
    links = {}
    for row, column in np.argwhere(matrix).tolist() if example_links.examples else ():
        truth, predicted = counts.labels[class_codes[row]], (*counts.labels, None)[column]
        link = example_links.get_link(truth, predicted, "confused", matrix[row, column])
        if link is not None:
            links[row, column + 1] = link
    shades = metrics.fill_nan(metrics.divide_or_nan(matrix, matrix.sum(axis=1, keepdims=True)), 0.0)
    return Table(header, rows, shades=shades.tolist(), links=links)


def _build_fix_table(report: Summary, digits: int, example_links: _ExampleLinks) -> Table | None:
    rows, links = [], {}
    for i, fix in enumerate(report.fixes[:MAX_PAGE_FIXES]):
        error = fix["truth"], fix["predicted"], fix["kind"]
        gain = format_number(fix["gain"], digits, "+")
        rows.append([format_error_name(report, *error), format_weight(fix["count"]), gain])
        if (link := example_links.get_link(*error, fix["count"])) is not None:
            links[i, 0] = link
    return Table(["error", "count", "gain"], rows, links=links) if rows else None


def _build_group_table(view: ReportView, digits: int, max_rows: int | None) -> Table | None:
    if not view.groups:
        return None
    metric = view.report.metric
    has_prevalence = metric.average == "binary" and metric.task.has_true_negatives

    def format_row(index: int) -> list[str]:
        key, group = view.groups[index]
        cells = [
            format_group_key(key) + (" (worse)" if view.is_worse[index] else ""),
            format_number(group.value, digits),
            format_interval(group.interval, digits),
            format_number(group.precision, digits),
            format_number(group.recall, digits),
        ]
        if has_prevalence:
            cells.append(f"{_compute_prevalence(group):.1%}" if group.total else "-")
        cells.append("-" if group.n is None else f"{group.n:,}")
        return [*cells, f"{group.unlabeled_count:,}"] if view.report.unlabeled_count else cells

    level = format_confidence_level(view.report.confidence)
    header = ["group", metric.metric_name, level, "precision", "recall"]
    if has_prevalence:
        header.append("prevalence")
    header.append(pluralize(metric.task.row_noun))
    if view.report.unlabeled_count:
        header.append("unlabeled")
    indices = _select_lowest([group.value for _, group in view.groups], max_rows)
    return Table(header, list(map(format_row, indices)))


def _compute_prevalence(group: Summary) -> float:
    assert group.metric.positive is not None
    return float(group.scores["support"][group.labels.index(group.metric.positive)] / group.total)


def _generate_remarks(report: Summary, digits: int) -> Iterator[Remark]:
    if not report.metric.task.has_classes and report.accuracy is not None:
        yield Remark("Exact match:", f"{format_number(report.accuracy, digits)}.")
    if report.baseline is not None and report.value is not None:
        low, high = report.interval or (report.value, report.value)
        subject = "The CI" if report.interval else "The score"
        if low > report.baseline:
            comparison = f"{subject} is above it."
        elif high < report.baseline:
            comparison = f"{subject} is below it."
        else:
            comparison = "The score is not significantly better."
        value = format_number(report.baseline, digits)
        yield Remark("Baseline:", f"{value}, the best score without any features. {comparison}")
    fixes = [
        f"{format_error_name(report, fix['truth'], fix['predicted'], fix['kind'])} "
        f"({format_weight(fix['count'])}, gain {format_number(fix['gain'], digits, '+')})"
        for fix in report.fixes[:MAX_REMARK_FIXES]
    ]
    if fixes:
        yield Remark("Fix first:", "; ".join(fixes) + ".")


def _generate_csv_rows(view: ReportView) -> Iterator[list[object]]:
    group_columns = list(view.groups[0][0]) if view.groups else []
    bound_names = [*(f"{prefix}low", f"{prefix}high") for prefix in CSV_INTERVAL_PREFIXES.values()]
    yield [*group_columns, "kind", "label", *CSV_COLUMNS, *bound_names]
    for key, report in [(dict.fromkeys(group_columns), view.report), *view.groups]:
        records: list[tuple[str, object, Mapping[str, Any]]] = [
            *(("class", record["label"], record) for record in report.classes),
            *(("average", name, record) for name, record in report.averages.items() if record),
        ]
        for kind, name, record in records:
            bounds = [*(record[interval] or (None, None)) for interval in CSV_INTERVAL_PREFIXES]
            yield [*key.values(), kind, name, *map(record.get, CSV_COLUMNS), *bounds]
