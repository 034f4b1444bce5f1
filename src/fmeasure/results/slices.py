"""Slices: the subsets of rows with more errors than their class distribution explains."""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np

from fmeasure.core.arrays import nan_to_none, to_json_list
from fmeasure.core.formatting import format_count, format_list, pluralize
from fmeasure.core.types import Array, Data, Json
from fmeasure.inputs.row_metadata import GroupKeys
from fmeasure.rendering.charts import IntervalPlot
from fmeasure.rendering.document import (
    Document,
    ExampleTable,
    Remark,
    Section,
    Table,
    format_confidence_level,
    format_interval,
    format_number,
    format_p_value,
)
from fmeasure.results import report_document
from fmeasure.results.base import IN_MEMORY_SOURCE, ChartFactories, DataSource, Result
from fmeasure.results.mistakes import ExampleRows, Mistakes
from fmeasure.results.records import SliceRecord
from fmeasure.results.report import Report
from fmeasure.results.report_charts import to_interval_array
from fmeasure.results.slice_features import build_slicers
from fmeasure.stats import slice_search
from fmeasure.stats.estimates import Estimates, F
from fmeasure.tasks.aggregation import aggregate_grouped_counts
from fmeasure.tasks.base import MatchResult

SLICE_GROUP_KEYS = GroupKeys(["slice"], [(False,), (True,)])  # outside and inside a slice


class Slices(Result):
    """The result of `slices`.

    Attributes
    ----------
    slices
        The slices, most significant first.
    report
        The report on all rows.
    """

    def __init__(
        self,
        matches: MatchResult,
        columns: Mapping[str, Data],
        *,
        source: DataSource = IN_MEMORY_SOURCE,
        **report_options: Any,
    ) -> None:
        self.report = Report(matches, source=source, **report_options)
        self.name = self.report.name
        self.value = self.report.value
        self._matches = matches
        self._source = source
        self._slicers, self._feature_notes = build_slicers(columns, matches)
        self._features = [slicer.feature for slicer in self._slicers]
        alpha = 1 - self.report.confidence
        build_record = cache(self._build_record)

        def lowers_headline(finding: slice_search.SliceFinding) -> bool:
            return (build_record(finding)["gain"] or 0) > 0

        self._findings = list(
            slice_search.search_slices(
                matches, self.report.metric, self._features, alpha, lowers_headline
            )
        )
        self.slices = list(map(build_record, self._findings))

    def rows(self, index: int) -> Array:
        """Return the boolean mask of the rows in `slices[index]`."""
        return self._findings[index].get_row_mask(self._features)

    @cached_property
    def notes(self) -> list[str]:
        """Caveats that apply to the report, and the columns that were not searched."""
        return [*self.report.notes, *self._feature_notes]

    def to_dict(self) -> Json:
        """Return the slices as plain JSON values."""
        return {
            "schema": 1,
            "name": self.name,
            "value": self.value,
            "slices": self.slices,
            "input": self.input_spec.to_dict(),
            "notes": list(self.notes),
        }

    def build_document(self, digits: int, max_rows: int | None) -> Document:
        report = self.report
        searched = format_list([slicer.name for slicer in self._slicers], 12, str) or "no column"
        verdict = f"No slice of {searched} is significantly worse, given its class distribution."
        sections, remarks, examples = [], [], self._build_example_tables()
        if self.slices:
            first = self.slices[0]
            verdict = (
                f"The most significant failure is where {_format_conditions(first)}: "
                f"{report.name} is {format_number(first['f'], digits)} on "
                f"{format_count(first['n'], report.metric.task.row_noun)}."
            )
            table = self._build_table(digits)._replace(
                links={(i, 0): i for i in range(len(examples))}
            )
            sections.append(Section("Slices", table, [self._build_chart]))
            remarks.append(
                Remark(
                    "Gain:",
                    "the rise in the headline if the slice had the error rates of the other rows.",
                )
            )
        return Document(
            title="Where the model fails",
            verdict=verdict,
            sections=sections,
            remarks=remarks,
            csv_rows=self._generate_csv_rows(),
            notes=self.notes,
            signature=report.signature,
            lead=f"Overall {report_document.format_verdict(report, digits)}.",
            metadata=[
                *self._source.describe(),
                *report_document.describe_data(report),
                Remark("Searched", searched),
            ],
            examples=examples,
        )

    def get_charts(self) -> ChartFactories:
        return {"slices": self._build_chart}

    def _build_table(self, digits: int) -> Table:
        metric = self.report.metric
        level = format_confidence_level(self.report.confidence)
        header = [
            "slice",
            pluralize(metric.task.row_noun),
            metric.metric_name,
            level,
            "gain",
            "adjusted p",
        ]
        rows = [
            [
                _format_conditions(record),
                f"{record['n']:,}",
                format_number(record["f"], digits),
                format_interval(record["interval"], digits),
                format_number(record["gain"], digits, "+"),
                format_p_value(record["p_adjusted"]),
            ]
            for record in self.slices
        ]
        return Table(header, rows)

    def _build_example_tables(self) -> list[ExampleTable]:
        if not self._source.example_count:
            return []
        examples = ExampleRows(
            Mistakes(self._matches, self.report.metric, self.report.task), self._source
        )
        selections = [examples.select_by_mask(self.rows(i)) for i in range(len(self.slices))]
        titles = map(_format_conditions, self.slices)
        return list(map(ExampleTable, titles, examples.build_tables(selections), strict=True))

    def _build_chart(self) -> IntervalPlot:
        return IntervalPlot(
            f"Failing slices, with {format_confidence_level(self.report.confidence)}",
            self.name,
            [*map(_format_conditions, self.slices), "all rows"],
            np.array([*(record["f"] for record in self.slices), self.value], float),
            to_interval_array(
                [*(record["interval"] for record in self.slices), self.report.interval]
            ),
            reference=(self.value or 0, "all rows"),
            highlighted=np.arange(len(self.slices) + 1) < len(self.slices),
        )

    def _build_record(self, finding: slice_search.SliceFinding) -> SliceRecord:
        metric = self.report.metric
        row_groups = finding.get_row_mask(self._features).astype(np.int64)
        rows = self._matches.rows._replace(group=row_groups, group_keys=SLICE_GROUP_KEYS)
        counts = aggregate_grouped_counts(self._matches._replace(rows=rows), 0, metric.positive)
        estimates = Estimates(counts, metric, self.report.confidence)
        slicers = [self._slicers[column] for column in finding.feature_indices]
        return SliceRecord(
            conditions={
                slicer.name: slicer.get_condition(index)
                for slicer, index in zip(slicers, finding.condition_indices, strict=True)
            },
            n=int(counts.total_moments[0, 1]),
            f=nan_to_none(estimates.get_values(metric.average)[F, 1]),
            interval=to_json_list(estimates.get_intervals(metric.average)[:, F].T)[1],
            gain=nan_to_none(slice_search.compute_slice_gain(estimates, self.value or 0)),
            p_adjusted=finding.p_adjusted,
        )

    def _generate_csv_rows(self) -> Iterator[list[object]]:
        yield ["slice", "n", "f", "low", "high", "gain", "p_adjusted"]
        for record in self.slices:
            bounds = record["interval"] or (None, None)
            yield [
                _format_conditions(record),
                record["n"],
                record["f"],
                *bounds,
                record["gain"],
                record["p_adjusted"],
            ]


def _format_conditions(record: SliceRecord) -> str:
    return " and ".join(_format_condition(*item) for item in record["conditions"].items())


def _format_condition(column: str, value: Any) -> str:
    if isinstance(value, dict):
        column, value = f"the length of {column}", value["length"]
    if isinstance(value, list):
        low, high = (f"{bound:.6g}" if isinstance(bound, float) else bound for bound in value)
        return f"{column} is {low}" if low == high else f"{column} is {low} to {high}"
    return f"{column} is {'missing' if value is None else value}"
