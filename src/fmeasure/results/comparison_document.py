"""The verdict, the Document and the charts of a Comparison."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fmeasure.core.formatting import format_count, format_group_key, format_list
from fmeasure.core.labels import Label
from fmeasure.core.types import Array
from fmeasure.rendering.charts import MAX_AXIS_LABELS, IntervalPlot, PrecisionRecallPlot
from fmeasure.rendering.document import (
    Document,
    Remark,
    Section,
    Table,
    Tile,
    format_confidence_level,
    format_interval,
    format_number,
    format_p_value,
)
from fmeasure.results.base import ChartFactories, DataSource
from fmeasure.results.records import (
    GateRecord,
    GroupComparisonRecord,
    GroupSystemRecord,
    PairRecord,
    SystemRecord,
)
from fmeasure.results.report_charts import to_interval_array
from fmeasure.results.report_document import (
    describe_data,
    format_size,
    format_tile_interval,
    list_gate_verdicts,
)
from fmeasure.results.summary import Summary
from fmeasure.stats.paired_test import compute_min_p_value

CSV_HEADER = (
    *("kind", "system", "against", "value", "low", "high"),
    *("p_value", "p_adjusted", "best_rank", "worst_rank", "group", "sd"),
)
MAX_LISTED_CHANGES = 5
MAX_PLOTTED_CHANGES = 20
MAX_SYSTEMS_WITH_ALL_PAIRS = 4  # with more, the table has only the pairs of the best system
MAX_GROUP_COLUMNS = 8
CHANGE_TOLERANCE = 1e-12


class LeaderboardView(NamedTuple):
    """The parts of a Comparison that its document shows."""

    report: Summary  # of any system, for the attributes that all share
    systems: Sequence[SystemRecord]
    pairs: Sequence[PairRecord]
    groups: Sequence[GroupComparisonRecord]
    baseline: str | None
    labels: Sequence[Label]
    get_changes: Callable[[str, str], Array]
    cluster_count: int | None
    unanswered_counts: Mapping[str, int]  # by system: the rows dropped for lacking its prediction

    @property
    def ranking(self) -> list[SystemRecord]:
        """The systems in descending order of F."""
        return sorted(self.systems, key=lambda system: -system["f"])

    @property
    def displayed_pairs(self) -> list[PairRecord]:
        """The pairs from the baseline, worst first, or else from each system to the better ones."""
        if self.baseline is not None:
            return sorted(
                self.pairs, key=lambda pair: (not pair["significant"], pair["difference"])
            )
        ranks = {system["name"]: rank for rank, system in enumerate(self.ranking)}
        pairs = [
            pair if ranks[pair["b"]] < ranks[pair["a"]] else _reverse_pair(pair)
            for pair in self.pairs
        ]
        pairs.sort(key=lambda pair: (ranks[pair["b"]], ranks[pair["a"]]))
        return pairs if len(ranks) <= MAX_SYSTEMS_WITH_ALL_PAIRS else pairs[: len(ranks) - 1]


def format_verdict(view: LeaderboardView, digits: int) -> str:
    """Return the conclusion on the first displayed pair, and on any regressions in groups."""
    pair = view.displayed_pairs[0]
    a, b = pair["a"], pair["b"]
    if not pair["significant"]:
        clusters = view.cluster_count
        size = format_count(clusters, "cluster") if clusters else format_size(view.report)
        evidence = _format_evidence(view, pair, digits)
        sentences = [f"No significant difference between {a} and {b} on {size}: {evidence}."]
        if clusters and compute_min_p_value(np.array(clusters)) > 1 - view.report.confidence:
            sentences.append("With so few clusters, no difference can be significant.")
    elif pair["difference"] < 0:
        sentences = [
            f"{b} is worse than {a} by {_format_evidence(view, _reverse_pair(pair), digits)}."
        ]
    else:
        sentences = [f"{b} is better than {a} by {_format_evidence(view, pair, digits)}."]
    sentences += [
        f"This leaves out {format_count(count, 'row')} that {name} did not answer."
        for name, count in view.unanswered_counts.items()
        if count and name in (a, b)
    ]
    if worse_keys := [group["key"] for group in view.groups if group["worse"]]:
        names = format_list(worse_keys, 3, format_group_key)
        sentences.append(f"A system is significantly worse than {view.baseline} in {names}.")
    if any(system["runs"] > 1 for system in view.systems):
        sentences.append("The test includes the variance between runs.")
    else:
        sentences.append("The test does not include the variance of retraining.")
    return " ".join(sentences)


def build_document(
    view: LeaderboardView,
    notes: Sequence[str],
    source: DataSource,
    gates: Sequence[GateRecord],
    digits: int,
    max_rows: int | None,
) -> Document:
    """Return the document, with at most `max_rows` differences within groups."""
    report, pairs, charts = view.report, view.displayed_pairs, get_charts(view)
    level = format_confidence_level(report.confidence)
    test_header = ["system", "against", "difference", f"joint {level}", "p", "adjusted p"]
    pair_table = None
    if len(view.pairs) > 1:
        pair_rows = [_format_pair(pair, digits) for pair in pairs]
        pair_table = Table(test_header, pair_rows, text_column_count=2)
    group_pairs = [(group["key"], pair) for group in view.groups for pair in group["pairs"]]
    if max_rows and len(group_pairs) > max_rows:
        group_pairs = sorted(group_pairs, key=lambda item: item[1]["p_value"])[:max_rows]
        notes = [
            *notes,
            f"The table shows the {max_rows:,} most significant differences in groups. JSON has "
            "all.",
        ]
    group_rows = [[format_group_key(key), *_format_pair(pair, digits)] for key, pair in group_pairs]
    group_table = Table(["group", *test_header], group_rows, text_column_count=3)
    return Document(
        title=f"{format_count(len(view.systems), 'system')} compared on {report.name}",
        verdict=format_verdict(view, digits),
        sections=[
            Section(
                "Ranking",
                _build_ranking_table(view, digits),
                [charts["ranking"], charts["precision_recall"]],
            ),
            Section("Scores by group", _build_score_table(view, digits, max_rows)),
            Section("Differences", pair_table, [charts["differences"]]),
            Section("Differences by group", group_table if group_rows else None),
        ],
        remarks=list(_generate_change_remarks(view, pairs[0], digits)),
        csv_rows=_generate_csv_rows(view),
        notes=notes,
        signature=report.signature,
        metadata=[*source.describe(), *describe_data(report)],
        gates=list_gate_verdicts(gates),
        tiles=_build_tiles(view, digits),
    )


def get_charts(view: LeaderboardView) -> ChartFactories:
    """Return the comparison's charts."""
    return {
        "differences": partial(_build_difference_chart, view),
        "ranking": partial(_build_ranking_chart, view),
        "precision_recall": partial(_build_precision_recall_chart, view),
    }


def _reverse_pair(pair: PairRecord) -> PairRecord:
    interval = pair["interval"] and [-bound for bound in reversed(pair["interval"])]
    return {
        **pair,
        "a": pair["b"],
        "b": pair["a"],
        "difference": -pair["difference"],
        "interval": interval,
    }


def _format_evidence(view: LeaderboardView, pair: PairRecord, digits: int) -> str:
    text = format_number(pair["difference"], digits)
    if pair["interval"]:
        level = format_confidence_level(view.report.confidence)
        text += f" ({level} {format_interval(pair['interval'], digits)})"
    p_value = format_p_value(pair["p_adjusted"])
    return f"{text}, p {p_value}" if p_value.startswith("<") else f"{text}, p = {p_value}"


def _format_ranks(system: SystemRecord) -> str:
    best, worst = system["rank"]
    return str(best) if best == worst else f"{best} to {worst}"


def _format_pair(pair: PairRecord, digits: int) -> list[str]:
    return [
        pair["b"],
        pair["a"],
        format_number(pair["difference"], digits, "+"),
        format_interval(pair["interval"], digits),
        format_p_value(pair["p_value"]),
        format_p_value(pair["p_adjusted"]),
    ]


def _build_ranking_table(view: LeaderboardView, digits: int) -> Table:
    rows = [
        [
            system["name"],
            _format_ranks(system),
            _format_score(system, digits),
            format_interval(system["interval"], digits),
            format_number(system["precision"], digits),
            format_number(system["recall"], digits),
        ]
        for system in view.ranking
    ]
    level = format_confidence_level(view.report.confidence)
    return Table(["system", "rank", view.report.name, level, "precision", "recall"], rows)


def _format_score(system: SystemRecord | GroupSystemRecord, digits: int) -> str:
    """Return F, or its mean ± standard deviation over runs."""
    text = format_number(system["f"], digits)
    has_deviation = system["f"] is not None and system["sd"] is not None
    return f"{text} ± {format_number(system['sd'], digits)}" if has_deviation else text


def _build_score_table(view: LeaderboardView, digits: int, max_rows: int | None) -> Table | None:
    """Return a row per system and a column per group, or the transpose for many groups.

    The best score of each group is bold, with any that equal it at `digits` decimal places.
    """
    if not view.groups:
        return None
    groups = view.groups[:max_rows]
    key_names = ", ".join(groups[0]["key"])
    group_names = [
        ", ".join("(none)" if x is None else str(x) for x in group["key"].values())
        for group in groups
    ]
    system_names = [system["name"] for system in view.systems]
    scores: list[Sequence[Any]] = [*(group["systems"] for group in groups), view.systems]
    cells = [[_format_score(system, digits) for system in systems] for systems in scores]
    best_cells = []
    for group_index, systems in enumerate(scores):
        values = [-1 if system["f"] is None else round(system["f"], digits) for system in systems]
        best_cells += [
            (group_index, i) for i, value in enumerate(values) if 0 <= value == max(values)
        ]
    if len(groups) > MAX_GROUP_COLUMNS:
        rows = [[name, *row] for name, row in zip([*group_names, "all"], cells, strict=True)]
        return Table(
            [key_names, *system_names], rows, bold_cells={(i, j + 1) for i, j in best_cells}
        )
    rows = [[name, *row] for name, *row in zip(system_names, *cells, strict=True)]
    return Table(
        [f"system \\ {key_names}", *group_names, "all"],
        rows,
        bold_cells={(j, i + 1) for i, j in best_cells},
    )


def _build_tiles(view: LeaderboardView, digits: int) -> list[Tile]:
    pair, confidence = view.displayed_pairs[0], view.report.confidence
    systems = {system["name"]: system for system in view.systems}
    tiles = [
        Tile(
            name,
            format_number(systems[name]["f"], digits),
            format_tile_interval(systems[name]["interval"], confidence, digits),
        )
        for name in (pair["b"], pair["a"])
    ]
    difference = format_number(pair["difference"], digits, "+")
    return [
        *tiles,
        Tile("Difference", difference, format_tile_interval(pair["interval"], confidence, digits)),
    ]


def _generate_change_remarks(
    view: LeaderboardView, pair: PairRecord, digits: int
) -> Iterator[Remark]:
    changes = view.get_changes(pair["a"], pair["b"])
    for title, sign in (("Gained:", 1), ("Lost:", -1)):
        changed = np.flatnonzero(sign * changes > CHANGE_TOLERANCE)
        if not len(changed):
            continue
        largest = changed[np.argsort(-sign * changes[changed], kind="stable")[:MAX_LISTED_CHANGES]]
        text = ", ".join(
            f"{view.labels[i]} ({format_number(changes[i], digits, '+')})" for i in largest
        )
        if len(changed) > len(largest):
            text += f" and {len(changed) - len(largest):,} more"
        yield Remark(title, f"{text}, from {pair['a']} to {pair['b']}.")


def _build_ranking_chart(view: LeaderboardView) -> IntervalPlot:
    systems = view.ranking[:MAX_AXIS_LABELS]
    subject = f"The top {len(systems)}" if len(systems) < len(view.systems) else "Systems"
    return IntervalPlot(
        f"{subject} (plausible ranks)",
        f"{view.report.name}, with {format_confidence_level(view.report.confidence)}",
        [f"{system['name']} ({_format_ranks(system)})" for system in systems],
        np.array([system["f"] for system in systems]),
        to_interval_array([system["interval"] for system in systems]),
    )


def _build_difference_chart(view: LeaderboardView) -> IntervalPlot:
    pairs = view.displayed_pairs[:MAX_AXIS_LABELS]
    names = [f"{pair['b']} − {pair['a']}" for pair in pairs]
    values = [pair["difference"] for pair in pairs]
    intervals = [pair["interval"] for pair in pairs]
    if len(pairs) == 1:
        changes = np.nan_to_num(view.get_changes(pairs[0]["a"], pairs[0]["b"]))
        largest = np.argsort(-np.abs(changes), kind="stable")[:MAX_PLOTTED_CHANGES]
        largest = largest[np.argsort(-changes[largest], kind="stable")]
        names += [f"{view.report.metric.task.label_noun} {view.labels[i]}" for i in largest]
        values += changes[largest].tolist()
        intervals += [None] * len(largest)
    return IntervalPlot(
        f"Differences, with {format_confidence_level(view.report.confidence)}",
        f"change in {view.report.metric.metric_name}",
        names,
        np.array(values),
        to_interval_array(intervals),
        reference=(0, "no difference"),
    )


def _build_precision_recall_chart(view: LeaderboardView) -> PrecisionRecallPlot:
    return PrecisionRecallPlot(
        view.report.metric.beta,
        [system["name"] for system in view.systems],
        np.array([system["precision"] for system in view.systems]),
        np.array([system["recall"] for system in view.systems]),
    )


def _generate_csv_rows(view: LeaderboardView) -> Iterator[Sequence[object]]:
    def make_difference_row(pair: PairRecord, group_name: str | None) -> list[object]:
        estimate = pair["difference"], *(pair["interval"] or (None, None))
        p_values = pair["p_value"], pair["p_adjusted"]
        return [
            "difference",
            pair["b"],
            pair["a"],
            *estimate,
            *p_values,
            None,
            None,
            group_name,
            None,
        ]

    yield CSV_HEADER
    for system in view.systems:
        bounds = system["interval"] or (None, None)
        yield [
            "f",
            system["name"],
            None,
            system["f"],
            *bounds,
            None,
            None,
            *system["rank"],
            None,
            system["sd"],
        ]
    for pair in view.pairs:
        yield make_difference_row(pair, None)
    for group in view.groups:
        group_name = format_group_key(group["key"])
        for score in group["systems"]:
            yield ["f", score["name"], None, score["f"], *[None] * 6, group_name, score["sd"]]
        for pair in group["pairs"]:
            yield make_difference_row(pair, group_name)
