"""The role of each column: the truth, a system's output, a key, a weight or a group."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from fmeasure.core.formatting import format_list
from fmeasure.inputs.inference.profiles import ColumnProfile, Representation, TableProfile
from fmeasure.inputs.inference.spec import SpecBuilder

BINNING_PATTERN = re.compile(r"(.+):(day|week|month|year|[1-9]\d{0,4})")


class ScoredColumns(NamedTuple):
    """The truth or one system's output: one column, or one for each label or class."""

    columns: list[ColumnProfile]
    is_thresholded: bool = False  # whether the values are scores that a threshold decides
    class_names: Sequence[str] = ()  # of the columns, if the highest score decides

    @property
    def column(self) -> ColumnProfile:
        """The first column."""
        return self.columns[0]

    @property
    def has_labels(self) -> bool:
        """Whether the values are decisions rather than scores."""
        return not (self.is_thresholded or self.class_names)

    def get_options(self) -> dict[str, Any]:
        """Return the option that selects these columns as a system."""
        if self.class_names:
            return {"class_scores": [column.selector for column in self.columns]}
        return {"score" if self.is_thresholded else "pred": self.column.selector}

    def describe(self) -> str:
        """Return the names of the columns, for messages."""
        return format_list(self.columns, 3, lambda column: column.display_name)


class Grouping(NamedTuple):
    """A column that groups the rows."""

    column: ColumnProfile
    binning: str | None = None  # a period, or a number of bins

    @property
    def representation(self) -> Representation:
        """The representation to load the column in."""
        if self.binning is None:
            return "categories"
        return "numbers" if self.binning.isdigit() or self.column.is_numeric else "dates"


class Roles(NamedTuple):
    """The columns that a call uses. `inputs` holds the truth, and then each system."""

    inputs: Sequence[ScoredColumns] = ()
    ids: Sequence[ColumnProfile] = ()  # one per table, or none
    groupings: Sequence[Grouping] = ()
    weight: ColumnProfile | None = None
    frequency: ColumnProfile | None = None
    cluster: ColumnProfile | None = None

    @property
    def scored_columns(self) -> list[ColumnProfile]:
        """The columns of the truth and of all systems."""
        return [*scored.columns for scored in self.inputs]

    @property
    def used_columns(self) -> list[ColumnProfile]:
        """Every column that has a role."""
        optional_columns = filter(None, [self.weight, self.frequency, self.cluster])
        group_columns = (grouping.column for grouping in self.groupings)
        return [*self.scored_columns, *self.ids, *optional_columns, *group_columns]


def resolve_metadata_roles(tables: Sequence[TableProfile], spec: SpecBuilder) -> Roles:
    """Resolve the options `by`, `weight`, `frequency` and `cluster`, in any of the tables."""

    def resolve_column(option_name: str, selector: str) -> ColumnProfile:
        table = next((table for table in tables if table.find_columns(selector)), tables[0])
        return table.resolve_column(selector, option_name)

    def resolve_grouping(selector: str) -> Grouping:
        match = BINNING_PATTERN.fullmatch(selector)
        if match and not any(table.find_columns(selector) for table in tables):
            return Grouping(resolve_column("by", match[1]), match[2])
        return Grouping(resolve_column("by", selector))

    weight, frequency, cluster = (
        resolve_column(name, spec.get(name)) if spec.get(name) else None
        for name in ("weight", "frequency", "cluster")
    )
    groupings = list(map(resolve_grouping, spec.get("by", ())))
    return Roles(groupings=groupings, weight=weight, frequency=frequency, cluster=cluster)
