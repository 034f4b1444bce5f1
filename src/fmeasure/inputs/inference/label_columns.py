"""Rules for multilabel tables that have one column per label."""

from collections.abc import Collection, Sequence

from fmeasure.core.errors import AmbiguousInputError, Candidate, InputError
from fmeasure.core.formatting import format_list, format_option
from fmeasure.inputs.inference import column_names
from fmeasure.inputs.inference.profiles import ColumnProfile, TableProfile
from fmeasure.inputs.inference.roles import ScoredColumns
from fmeasure.inputs.inference.spec import SpecBuilder

CONFLICTING_OPTIONS = ("truth", "pred", "score", "class_scores", "ignore")
ROLE_NAMES = column_names.KNOWN | column_names.WEAK_TRUTH | column_names.WEAK_PREDICTION

type LabelColumns = dict[str, ColumnProfile]  # by folded name


def has_label_columns(
    tables: Sequence[TableProfile], used: Collection[ColumnProfile], spec: SpecBuilder
) -> bool:
    """Return whether each table has a column per label, by the option or by its contents."""
    truth_table = tables[0]
    if spec.get("multilabel"):
        truth_table.discover_columns()
        columns = truth_table.stored_columns
        return len(columns) > 1 and not any(column.is_nested for column in columns)
    is_decided = spec.is_explicit("multilabel", "split", *CONFLICTING_OPTIONS)
    if is_decided or spec.get("task") not in (None, "multilabel") or len(tables) < 2:
        return False
    if not truth_table.has_header or truth_table.find_named_columns(ROLE_NAMES - {"id", "index"}):
        return False
    true_columns, *others = (_split_columns(table, used)[0] for table in tables)
    are_indicators = len(true_columns) > 1 and all(
        not column.has_lists and column.label_counts.keys() <= {0, 1}
        for column in true_columns.values()
    )
    if are_indicators and all(columns.keys() == true_columns.keys() for columns in others):
        _reject_other_readings(
            list(true_columns.values()), list(map(others[0].__getitem__, true_columns))
        )
        return spec.infer("multilabel", True, "the files have the same columns of 0 and 1")
    return False


def select_label_columns(
    tables: Sequence[TableProfile],
    used: Collection[ColumnProfile],
    spec: SpecBuilder,
    requires_scores: bool,
) -> tuple[list[ScoredColumns], list[str]]:
    """Return each table's label columns in the order of the first, and notes."""
    if len(tables) == 1 or spec.is_explicit(*CONFLICTING_OPTIONS):
        raise InputError(
            f"{format_option('multilabel')} takes a file of the truth and a file of predictions, "
            "each with a column per label, and none of "
            f"{format_list(CONFLICTING_OPTIONS, format_item=format_option)}.",
            code="conflicting_options",
        )
    columns_by_table: list[LabelColumns] = []
    notes = []
    for table in tables:
        table.discover_columns()
        label_columns, other_columns = _split_columns(table, used)
        columns_by_table.append(label_columns)
        if other_columns:
            names = format_list(other_columns, 20, lambda column: column.display_name)
            notes.append(f"Not a label: {names} of {table.name}.")
        _validate_label_columns(table, label_columns, columns_by_table[0])
    inputs = [[columns[name] for name in columns_by_table[0]] for columns in columns_by_table]
    systems = [
        ScoredColumns(columns, requires_scores or any(column.is_fractional for column in columns))
        for columns in inputs[1:]
    ]
    return [ScoredColumns(inputs[0]), *systems], notes


def _reject_other_readings(
    true_columns: Sequence[ColumnProfile], predicted_columns: Sequence[ColumnProfile]
) -> None:
    """Ask if the truth is one-hot, or if some columns may be features that both files repeat."""
    pairs = list(zip(true_columns, predicted_columns, strict=True))
    # Comparing class sizes rather than rows also works for files in different orders.
    differing = [
        (a, b) for a, b in pairs if a.label_counts != b.label_counts or len(a.label_counts) < 2
    ]
    differing += [(a, b) for a, b in pairs if not differing and a.sample_labels != b.sample_labels]
    as_labels = Candidate("Each column is a label of its own", {"multilabel": True})
    name = true_columns[0].table.name
    if len(differing) == 1:
        [(truth, pred)] = differing
        options = {
            "truth": truth.selector,
            **ScoredColumns([pred], pred.is_fractional).get_options(),
        }
        raise AmbiguousInputError(
            f"Only {truth.display_name} differs between the files, so the other columns of {name} "
            "may be features rather than labels.",
            [Candidate(f"Only {truth.display_name} is predicted", options), as_labels],
        )
    is_one_hot = (sum(column.sample_numbers for column in true_columns) == 1).all()  # type: ignore[union-attr]
    if is_one_hot and predicted_columns[0].is_fractional:
        raise AmbiguousInputError(
            f"The rows of {name} are one-hot. For the highest score to decide, save the truth as "
            "one column of class names.",
            [as_labels],
        )


def _split_columns(
    table: TableProfile, used: Collection[ColumnProfile]
) -> tuple[LabelColumns, list[ColumnProfile]]:
    """Return the label columns, and the columns of keys and free text."""
    used_names = {column_names.fold_name(column.name) for column in used}
    label_columns: LabelColumns = {}
    other_columns = []
    for column in table.stored_columns:
        name = column_names.fold_name(column.name)
        if name in used_names:
            continue
        is_key = column.is_id and (column.is_unique or column.normalized_name in ("", "unnamed0"))
        is_saved_index = column.title in table.index_column_names
        if table.has_header and (is_key or is_saved_index or column.is_free_text):
            other_columns.append(column)
        elif label_columns.setdefault(name, column) is not column:
            raise InputError(
                f"{table.name} has several columns named {column.display_name}. Name each label "
                "once.",
                code="malformed_file",
            )
    return label_columns, other_columns


def _validate_label_columns(
    table: TableProfile, columns: LabelColumns, true_columns: LabelColumns
) -> None:
    if len(columns) < 2:
        raise InputError(
            f"{format_option('multilabel')} needs two or more labels in {table.name}. "
            f"{table.describe_columns()}",
            code="malformed_file",
        )
    if unshared_keys := sorted(true_columns.keys() ^ columns.keys()):
        names = [(true_columns | columns)[key].name for key in unshared_keys]
        truth_table = next(iter(true_columns.values())).table
        raise InputError(
            f"{truth_table.name} and {table.name} have different label columns: only one has "
            f"{format_list(names)}. Give both the same columns, and name ids with "
            f"{format_option('id')}.",
            code="label_conflict",
        )
