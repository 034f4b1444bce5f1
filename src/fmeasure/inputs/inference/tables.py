"""The order in which the rules assign roles to the columns of one or more tables."""

from collections.abc import Sequence
from typing import NamedTuple

from fmeasure.core.formatting import format_list
from fmeasure.inputs.inference import column_names, keys, label_columns, row_weights
from fmeasure.inputs.inference.profiles import MAX_EXAMINED_COLUMNS, TableProfile
from fmeasure.inputs.inference.role_selection import SYSTEM_OPTIONS, RoleSelector
from fmeasure.inputs.inference.roles import Roles, ScoredColumns, resolve_metadata_roles
from fmeasure.inputs.inference.spec import SpecBuilder


class RoleAssignment(NamedTuple):
    """The roles, notes on those that were inferred, and the selector unless labels are columns."""

    roles: Roles
    notes: list[str]
    selector: RoleSelector | None


def infer_roles(
    tables: Sequence[TableProfile], spec: SpecBuilder, row_type: str, requires_scores: bool
) -> RoleAssignment:
    """Assign the roles. The first table holds the truth, and any others hold a system each."""
    requires_scores = requires_scores or "score" in spec or "threshold" in spec
    roles = resolve_metadata_roles(tables, spec)._replace(ids=keys.resolve_id_columns(tables, spec))
    roles, weight_notes = row_weights.infer_weight(tables[0], roles, spec)
    _resample_sorted_tables(tables, spec)
    if label_columns.has_label_columns(tables, roles.used_columns, spec):
        inputs, notes = label_columns.select_label_columns(
            tables, roles.used_columns, spec, requires_scores
        )
        return RoleAssignment(roles._replace(inputs=inputs), notes + weight_notes, None)

    selector = RoleSelector(tables, roles, spec, row_type, requires_scores)
    roles = roles._replace(inputs=selector.select())
    is_explicit = spec.is_explicit("truth") and spec.is_explicit(*SYSTEM_OPTIONS)
    notes = [] if is_explicit else _report_selection(tables, roles.inputs)
    frequency_notes: list[str] = []
    if len(tables) == 1 and spec.get("task") in (None, "multiclass", "multilabel"):
        roles, frequency_notes = row_weights.infer_frequency(tables[0], roles, spec)
    return RoleAssignment(roles, notes + weight_notes + frequency_notes, selector)


def _resample_sorted_tables(tables: Sequence[TableProfile], spec: SpecBuilder) -> None:
    """Sample all rows if the contents must decide the roles, and the first rows may mislead."""
    has_truth = "truth" in spec or tables[0].find_named_columns(column_names.TRUTH)
    has_system = spec.is_explicit(*SYSTEM_OPTIONS) or tables[-1].find_named_columns(
        column_names.PREDICTION
    )
    if (has_truth and has_system) or spec.get("multilabel"):
        return
    for table in tables:
        columns = table.all_columns[:MAX_EXAMINED_COLUMNS]
        if len(columns) > 1 or table is tables[0]:
            truth_first = sorted(
                columns, key=lambda column: column.normalized_name not in column_names.TRUTH
            )
            sorted_column = next((column for column in truth_first if column.may_be_sorted), None)
            if sorted_column and not any(column.has_arrays for column in columns):
                table.resample(sorted_column)


def _report_selection(tables: Sequence[TableProfile], inputs: Sequence[ScoredColumns]) -> list[str]:
    """Return a note that names the selected columns, unless no table has a choice."""
    if all(
        len(table.stored_columns) - (table.id_column_index is not None) == 1 for table in tables
    ):
        return []
    truth, *systems = (
        scored.describe() + f" of {scored.column.table.name}" * (len(tables) > 1)
        for scored in inputs
    )
    content = "predictions" if inputs[1].has_labels else "scores"
    return [f"Read {truth} as the truth and {format_list(systems, 9, str)} as the {content}."]
