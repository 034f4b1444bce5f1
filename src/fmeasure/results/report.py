"""The Report: a score with its confidence interval, baseline, error ranking and notes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import compress
from typing import Any, Literal

from numpy.typing import ArrayLike

from fmeasure.core import metrics
from fmeasure.core.counts import Counts
from fmeasure.core.errors import InputError, InputTypeError
from fmeasure.core.formatting import format_count, format_group_key, format_list, format_option
from fmeasure.core.grouped_counts import GroupedCounts
from fmeasure.core.labels import Label
from fmeasure.core.types import Json
from fmeasure.core.validation import validate_fraction
from fmeasure.rendering.document import Document
from fmeasure.results import gates, report_charts, report_document, score_charts, tool_formats
from fmeasure.results.base import IN_MEMORY_SOURCE, ChartFactories, DataSource, Result
from fmeasure.results.gates import Requirement, Requirements
from fmeasure.results.groups import ReportGroups, group_counts, group_matches
from fmeasure.results.metric_names import add_prefix, escape_names
from fmeasure.results.mistakes import ExampleRows, Mistakes
from fmeasure.results.notes import ReportNotes
from fmeasure.results.records import GateRecord, GroupKey
from fmeasure.results.score_table import ScoreTable
from fmeasure.results.summary import Summary
from fmeasure.stats.metric_spec import MetricSpec
from fmeasure.tasks.aggregation import aggregate_counts
from fmeasure.tasks.base import MatchResult

type AverageName = Literal["binary", "micro", "macro", "weighted", "samples"]
type EmptyScore = Literal[0, 1, "skip"]
type LabelsInput = Label | ArrayLike | Iterable[Label]

MAX_LISTED_GROUPS = 5


class Report(Summary, Result):
    """The scores, intervals, baseline and error ranking that follow from counts.

    Parameters
    ----------
    counts
        The counts, as `count` returns them.
    beta
        How many times as important recall is as precision, from 0 to infinity.
    positive
        The class whose F is the headline. The default for 0/1, -1/1 and false/true labels is 1.
    average
        The headline's average: "binary", "micro", "macro", "weighted" or "samples".
    exclude
        Background classes. Their errors count against other classes, but they are not averaged.
    empty
        In a mean over rows, the score of a row with nothing true or predicted: 0, 1 or "skip".
    confidence
        The level of every interval.
    groups
        Counts per group, as `count_frame` returns them.
    by
        The names of the grouping columns.
    notes
        Your own notes, which come first in `notes`.
    half_width
        Adds a note on the number of rows that an interval of this half-width needs.
    require, require_groups
        Gates such as "recall>=0.9" on the keys of `metrics()`, overall or in every group.
    source
        The origin of the rows. The functions that read files set it.

    Examples
    --------
    >>> report = Report(Counts.binary(tp=5, fp=0, fn=0, tn=5))
    >>> report.name, report.value, round(report.interval[0], 2)
    ('F1 of class 1', 1.0, 0.72)
    """

    _matches: MatchResult | None = None
    _count_groups: ReportGroups | None = None
    _half_width: float | None = None
    _requirements: Sequence[Requirement] = ()
    _group_requirements: Sequence[Requirement] = ()

    def __init__(
        self,
        counts: Counts | MatchResult,
        *,
        beta: float = 1.0,
        positive: Label | None = None,
        average: AverageName | None = None,
        exclude: LabelsInput = (),
        empty: EmptyScore | None = None,
        confidence: float = 0.95,
        groups: Mapping[Any, Counts] | None = None,
        by: str | Sequence[str] = "group",
        notes: Iterable[str] = (),
        half_width: float | None = None,
        require: Requirements = (),
        require_groups: Requirements = (),
        source: DataSource = IN_MEMORY_SOURCE,
    ) -> None:
        if isinstance(counts, MatchResult):
            # Otherwise nothing needs the rows again.
            if counts.rows.group_keys or counts.get_scored_rows or source.files:
                self._matches = counts
            counts = aggregate_counts(counts)
        if not all(isinstance(part, Counts) for part in (counts, *(groups or {}).values())):
            raise InputTypeError(
                "Report takes Counts. For labels, call evaluate(y_true, y_pred).",
                code="invalid_type",
            )
        if not counts.total > 0:
            raise InputError(
                "There are no rows to score: every row is dropped or has weight 0.",
                code="empty_input",
            )
        metric = MetricSpec.resolve(counts, beta, positive, average, exclude, empty)
        confidence = validate_fraction("confidence", confidence, inclusive=False)
        super().__init__(*_prepare_summary(counts, metric, confidence))
        self._source = source._replace(notes=[*notes, *source.notes])
        if half_width is not None:
            self._half_width = validate_fraction("half_width", half_width, inclusive=False)
        if groups:
            self._count_groups = group_counts(groups, by, metric, confidence)
        self._requirements = gates.parse_requirements("require", require)
        self._group_requirements = gates.parse_requirements("require_groups", require_groups)
        if self._requirements or self._group_requirements:
            gates.validate_has_groups(self._group_requirements, bool(self._groups))
            gates.validate_metric_names(self._requirements, self.metrics())
            gates.validate_metric_names(self._group_requirements, self.get_own_metrics())
            validate_gated_headline(self, [*self._requirements, *self._group_requirements], average)

    def metrics(self, *, escape: bool = False) -> dict[str, float]:
        """Return a flat dict of floats for gates and experiment trackers, with NaN where undefined.

        Parameters
        ----------
        escape
            Replace the characters that MLflow rejects in names, as `<` by `_x3C_`.

        Returns
        -------
        dict
            `f`, `precision` and `recall`, each also with `_low` and `_high`; `accuracy`;
            `f/<label>`; and all of those for each group, as in `week=1/f`.
        """
        values = self.get_own_metrics()
        for key, group in self.groups:
            values |= add_prefix(key, group.get_own_metrics())
        return escape_names(values) if escape else values

    @cached_property
    def gates(self) -> list[GateRecord]:
        """The verdict of each requirement."""
        if not (self._requirements or self._group_requirements):
            return []
        system, values = self._source.system_name, self.metrics()
        records = [
            gates.check_requirement(requirement, values, system)
            for requirement in self._requirements
        ]
        groups = [(key, group.get_own_metrics()) for key, group in self.groups]
        for requirement in self._group_requirements:
            records += gates.check_groups(requirement, groups, system)
        return [*records, *gates.check_answered(self.unanswered_count, system)]

    def split_groups(self, counts: GroupedCounts) -> list[Summary]:
        """Return each group's scores under this report's metric."""
        notes = ReportNotes(
            ScoreTable(counts, self.metric, self.confidence, self.task), self.counts.statistics
        )
        return [Summary(notes, i, self._get_counts) for i in range(counts.group_count)]

    def with_counts(self, counts: Counts) -> Report:
        """Return a report with the same headline metric on other counts."""
        return DerivedReport(*_prepare_summary(counts, self.metric, self.confidence))

    @cached_property
    def groups(self) -> list[tuple[GroupKey, Report]]:
        """Each group's key, by column, and its report."""
        if not (groups := self._groups):
            return []
        table = ScoreTable(groups.counts, self.metric, self.confidence, self.task)
        report_notes = ReportNotes(table, self.counts.statistics)
        return [
            (groups.keys.get_key(i), DerivedReport(report_notes, i, partial(groups.get_counts, i)))
            for i in range(groups.counts.group_count)
        ]

    @cached_property
    def worse(self) -> list[bool]:
        """Whether each group has significantly more errors than its class distribution explains."""
        return self._groups.run_tests().is_worse.tolist() if self._groups else []

    @cached_property
    def notes(self) -> list[str]:
        """Caveats that apply to this report."""
        return [
            *self._source.notes,
            *self._report_notes.generate_all(self._group_index),
            *self._generate_group_notes(),
            *self._generate_sample_size_note(),
        ]

    def iterate_mistakes(self) -> Iterator[Mapping[str, Sequence[object]]]:
        """Yield batches of the wrong decisions, as columns. The rows must have been kept."""
        return self._mistakes.iterate_batches(self._source.join_input_columns)

    def to_dict(self) -> Json:
        """Return the report as plain JSON values. The keys do not depend on the data."""
        groups = [
            {"key": key, "report": report.to_dict(), "worse": is_worse}
            for (key, report), is_worse in zip(self.groups, self.worse, strict=True)
        ]
        # These free their temporary arrays before `classes` allocates its records.
        notes, averages, fixes = list(self.notes), self.averages, self.fixes
        return {
            "schema": 1,
            "task": self.task,
            "n": self.n,
            "beta": metrics.serialize_beta(self.metric.beta),
            "positive": self.metric.positive,
            "headline": {"name": self.name, "value": self.value, "interval": self.interval},
            "classes": self.classes,
            "averages": averages,
            "accuracy": self.accuracy,
            "baseline": self.baseline,
            "fixes": fixes,
            "groups": groups,
            "gates": self.gates,
            "input": self.input_spec.to_dict(),
            "notes": notes,
            "signature": self.signature,
        }

    def build_document(self, digits: int, max_rows: int | None) -> Document:
        examples = ExampleRows(self._mistakes, self._source) if self._source.example_count else None
        view = report_document.ReportView(
            self,
            self.groups,
            self.worse,
            self.get_charts(),
            examples,
            self.notes,
            self._source,
            self.gates,
        )
        return report_document.build_document(view, digits, max_rows)

    def get_charts(self) -> ChartFactories:
        charts = report_charts.get_class_charts(self)
        if self._matches and (get_scored_rows := self._matches.get_scored_rows):
            charts |= score_charts.get_score_charts(self, get_scored_rows)
        if groups := self._groups:
            charts["groups"] = lambda: report_charts.build_group_chart(
                self, self.groups, self.worse, groups.keys
            )
        return charts

    @cached_property
    def _groups(self) -> ReportGroups | None:
        if self._matches and self._matches.rows.group_keys:
            return group_matches(self._matches, self.metric, self.confidence)
        return self._count_groups

    @cached_property
    def _mistakes(self) -> Mistakes:
        if self._matches is None:
            raise InputError(
                "This report has counts but no rows. Use fmeasure.mistakes.",
                code="inapplicable_option",
            )
        return Mistakes(self._matches, self.metric, self.task)

    def _generate_group_notes(self) -> Iterator[str]:
        worse_groups = sorted(
            compress(self.groups, self.worse), key=lambda group: group[1].value or 0
        )
        for key, report in worse_groups[:MAX_LISTED_GROUPS]:
            yield (
                f"Group {format_group_key(key)} is significantly worse than the other rows, given "
                f"its class distribution: {report.value or 0:.3f} against {self.value or 0:.3f} "
                "overall."
            )
        if (unlisted_count := len(worse_groups) - MAX_LISTED_GROUPS) > 0:
            yield f"Also significantly worse: {format_count(unlisted_count, 'other group')}."

    def _generate_sample_size_note(self) -> Iterator[str]:
        if self._half_width is None:
            return
        subject = f"A CI of ±{self._half_width:g}"
        if (row_count := self.rows_needed(self._half_width)) is None:
            yield f"{subject} cannot be planned from these counts."
        else:
            yield f"{subject} needs about {row_count:,} rows."

    def _render_tool_format(self, format: str, digits: int) -> str:
        if format == "weka":
            return tool_formats.render_weka(self.counts, self.metric, digits)
        return tool_formats.render_conlleval(self.counts, self.metric)


class DerivedReport(Report):
    """The report on a group or on another system, whose metric is already resolved."""

    def __init__(
        self, report_notes: ReportNotes, group_index: int, get_counts: Callable[[], Counts]
    ) -> None:
        Summary.__init__(self, report_notes, group_index, get_counts)


def validate_gated_headline(
    report: Report, requirements: Sequence[Requirement], average: str | None
) -> None:
    """Reject a gate on the mean of two classes, unless that mean was requested."""
    is_on_mean = any(
        "/" not in gate.metric_name and gate.metric_name != "accuracy" for gate in requirements
    )
    if is_on_mean and average is None and report_document.lacks_positive_class(report):
        raise InputError(
            f"There are two classes, {format_list(report.labels, format_item=str)}, and their mean "
            f"can hide a failure on one. For a gate, name the class that matters with "
            f"{format_option('positive')}, or request the mean with "
            f"{format_option('average', 'macro')}.",
            code="missing_option",
        )


def _prepare_summary(
    counts: Counts, metric: MetricSpec, confidence: float
) -> tuple[ReportNotes, int, Callable[[], Counts]]:
    """Return the arguments of `Summary` for counts that form a single group."""
    grouped = GroupedCounts.from_counts([counts], metric.positive)
    table = ScoreTable(grouped, metric, confidence, counts.task)
    return ReportNotes(table, counts.statistics), 0, partial(_return_unchanged, counts)


def _return_unchanged(counts: Counts) -> Counts:
    """Return `counts`. Unlike a lambda, a partial of this function can be pickled."""
    return counts
