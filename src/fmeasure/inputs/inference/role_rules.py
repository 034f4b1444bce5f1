"""Rules that propose the truth and a system's columns, from names and from contents."""

from collections.abc import Callable, Collection, Sequence
from itertools import islice
from typing import NamedTuple

from fmeasure.inputs.inference import class_scores, column_names
from fmeasure.inputs.inference.profiles import (
    MAX_EXAMINED_COLUMNS,
    ColumnProfile,
    TableProfile,
    compute_kappa,
)
from fmeasure.inputs.inference.roles import ScoredColumns
from fmeasure.inputs.literals import MAX_FIELD_COUNT, MAX_FIELD_DEPTH, iterate_leaf_paths

MIN_SHARED_FRACTION = 0.5  # of a column's values that are true labels, if it may be predictions
MAX_RATED_KAPPA = 0.4
ROLE_WORDS = column_names.TRUTH_WORDS | column_names.PREDICTION_WORDS | {"ground"}


class Scope(NamedTuple):
    """The table in which a rule looks for one role.

    Attributes
    ----------
    excluded
        The columns that have another role.
    is_dedicated
        Whether the table holds only the truth or only one system.
    row_type
        The `row_type` of the task.
    requires_scores
        Whether the system is known to give scores.
    """

    table: TableProfile
    excluded: Collection[ColumnProfile]
    is_dedicated: bool
    row_type: str
    requires_scores: bool

    @property
    def columns(self) -> list[ColumnProfile]:
        """The stored columns without a role."""
        return [column for column in self.table.stored_columns if column not in self.excluded]

    def find_named(self, names: Collection[str]) -> list[ColumnProfile]:
        """Return the columns without a role whose normalized name is in `names`."""
        return self.table.find_named_columns(names, self.excluded)

    def exclude(self, *columns: ColumnProfile) -> Scope:
        """Return the scope without `columns`."""
        return self._replace(excluded={*self.excluded, *columns})


class Proposal[T](NamedTuple):
    """What the first rule that applies has found, and that rule's reason."""

    matches: Sequence[T]
    reason: str = ""


def propose_truths(scope: Scope) -> Proposal[ColumnProfile]:
    """Return the columns that the strongest evidence marks as the truth."""
    rules: dict[str, Callable[[], list[ColumnProfile]]] = {
        "it holds each whole record": lambda: _find_whole_records(
            scope, column_names.TRUTH - {"label", "labels"}
        ),
        "its name is conventional for the truth": lambda: list(
            dict.fromkeys(
                [*scope.find_named(column_names.TRUTH), *_find_predicted_variables(scope)]
            )
        ),
        "its name can mean the truth": lambda: scope.find_named(column_names.WEAK_TRUTH),
        "it is the only column besides ids": lambda: _find_only_column(scope),
        "it is the first of two columns without a header": lambda: _find_headerless_pair(scope)[:1],
    }
    return _apply_rules(rules)


def propose_systems(scope: Scope, truth: ColumnProfile) -> Proposal[ScoredColumns]:
    """Return the systems that the strongest evidence finds for `truth`."""

    def as_labels(columns: Sequence[ColumnProfile]) -> list[ScoredColumns]:
        return [make_system(column, truth, scope) for column in columns]

    def as_scores(columns: Sequence[ColumnProfile]) -> list[ScoredColumns]:
        return [
            ScoredColumns([column], scope.requires_scores or not column.has_lists)
            for column in columns
        ]

    def find_truth_names() -> list[ScoredColumns]:
        name_tiers = ({truth.normalized_name} - {""}, column_names.TRUTH, column_names.WEAK_TRUTH)
        tiers = map(scope.find_named, name_tiers) if scope.is_dedicated else ()
        return as_labels(next(filter(None, tiers), []))

    named_labels = {
        "its name is conventional for predictions": lambda: as_labels(
            scope.find_named(column_names.PREDICTION)
        )
    }
    named_scores = {
        "its name is conventional for scores": lambda: as_scores(
            scope.find_named(column_names.SCORE)
        )
    }
    one_class_scores = {
        "it is named as the score of a class": lambda: as_scores(
            _find_one_class_scores(scope, truth)
        )
    }
    truth_names = {"it is named like the truth, in a file of predictions": find_truth_names}
    weak_scores = column_names.WEAK_SCORE | column_names.INITIAL
    rules: dict[str, Callable[[], list[ScoredColumns]]]
    if scope.requires_scores:
        rules = {
            **named_scores,
            "its name can mean scores": lambda: as_scores(scope.find_named(weak_scores)),
            "its name is conventional for predictions": lambda: as_scores(
                [
                    column
                    for column in scope.find_named(column_names.PREDICTION)
                    if column.is_numeric or column.has_lists
                ]
            ),
            **truth_names,
            **one_class_scores,
        }
    else:
        rules = {
            "it holds each whole record": lambda: as_labels(
                _find_whole_records(scope, column_names.PREDICTION | column_names.WEAK_PREDICTION)
            ),
            **named_labels,
            "its name can mean predictions": lambda: as_labels(
                scope.find_named(column_names.WEAK_PREDICTION)
            ),
            "they are named after the true classes": lambda: _find_class_scores(scope, truth),
            "its name can mean predictions or scores": lambda: as_labels(
                scope.find_named(column_names.INITIAL)
            ),
            **truth_names,
            **named_scores,
            **one_class_scores,
        }
    return _apply_rules(
        rules
        | {
            "it is the only column besides ids": lambda: as_labels(_find_only_column(scope)),
            "it is the second of two columns without a header": lambda: as_labels(
                _find_headerless_pair(scope)
            ),
            "it is named as a prediction, and holds true labels": lambda: _find_marked_systems(
                scope, truth
            ),
        }
    )


def make_system(column: ColumnProfile, truth: ColumnProfile, scope: Scope) -> ScoredColumns:
    """Return `column` as scores if it holds fractions while the truth is binary, else as labels."""
    may_be_scores = scope.row_type == "labels" and column.is_fractional
    is_thresholded = may_be_scores and truth.is_categorical and len(truth.label_counts) <= 2
    return ScoredColumns([column], scope.requires_scores or is_thresholded)


def list_plausible_truths(scope: Scope) -> list[ColumnProfile]:
    """Return the columns whose contents could be the truth."""
    return [
        column
        for column in _list_value_columns(scope)
        if not column.is_fractional
        and (column.has_lists or len(column.label_counts) > 1)
        and column.normalized_name not in column_names.SCORE
        and (scope.is_dedicated or not is_marked_as_prediction(column))
    ]


def list_plausible_systems(scope: Scope, truth: ColumnProfile) -> list[ScoredColumns]:
    """Return the systems whose contents fit `truth`, whatever their names."""
    columns = [
        column
        for column in _list_value_columns(scope)
        if scope.is_dedicated or may_be_prediction(column, truth)
    ]
    systems = [make_system(column, truth, scope) for column in columns]
    systems = [system for system in systems if fits_truth(system, truth, scope.row_type)]
    return systems if scope.requires_scores else _find_class_scores(scope, truth) + systems


def fits_truth(system: ScoredColumns, truth: ColumnProfile, row_type: str) -> bool:
    """Return whether the contents of `system` could be predictions of `truth`."""
    column = system.column
    if row_type != "labels" or system.class_names:
        return True
    if system.is_thresholded:
        is_named = bool(column_names.split_words(column.title) & column_names.SCORE_WORDS)
        may_be_scores = column.is_probability or (column.is_numeric and is_named)
        return may_be_scores and truth.is_categorical and len(truth.label_counts) <= 2
    if column.has_lists or truth.has_lists:
        return column.has_lists and (truth.has_lists or truth.is_categorical)
    if column.is_free_text and truth.is_free_text:
        return True
    if not (column.is_categorical and truth.is_categorical):
        return False
    return compute_shared_fraction(column, truth) >= MIN_SHARED_FRACTION


def compute_shared_fraction(column: ColumnProfile, truth: ColumnProfile) -> float:
    """Return the fraction of the sample values of `column` that are among the true labels."""
    counts = column.label_counts
    shared_count = sum(count for label, count in counts.items() if label in truth.label_counts)
    return shared_count / (counts.total() or 1)


def rate_pair(truth: ColumnProfile, system: ScoredColumns) -> float:
    """Return the strength of the evidence for a pair, which only orders candidates.

    Agreement counts only up to MAX_RATED_KAPPA, since two models agree more with each other than
    with the truth, and the best of many is not the likeliest. Column order then decides.
    """
    column = system.column
    truth_words = column_names.split_words(truth.title)
    rating = (
        bool(truth_words & column_names.TRUTH_WORDS)
        + 0.3 * bool(truth_words & column_names.WEAK_TRUTH_WORDS)
        + 1.0 * truth.normalized_name.startswith("expected")
        + 0.3 * is_marked_as_prediction(column)
        - 1e-4 * truth.column_index
        - 1e-7 * column.column_index
    )
    if system.class_names:
        return rating + MAX_RATED_KAPPA
    if truth.table is not column.table:
        return rating + (truth.title == column.title) + compute_shared_fraction(column, truth)
    if system.is_thresholded:
        is_first_class = [label == truth.sample_labels[0] for label in truth.sample_labels]
        kappa = abs(compute_kappa(is_first_class, (column.sample_numbers >= 0.5).tolist()))
        return rating + 0.9 * min(kappa, MAX_RATED_KAPPA)
    return rating + min(compute_kappa(truth.sample_labels, column.sample_labels), MAX_RATED_KAPPA)


def may_be_prediction(column: ColumnProfile, truth: ColumnProfile) -> bool:
    """Return False for a column that is named as the truth. Test logs call the output "actual"."""
    is_test_log = (
        truth.normalized_name.startswith("expected") and "actual" in column.normalized_name
    )
    return is_test_log or column.normalized_name not in column_names.DEFINITE_TRUTH


def is_marked_as_prediction(column: ColumnProfile) -> bool:
    """Return whether the column's name has a word such as "pred"."""
    is_conventional = column.normalized_name in column_names.PREDICTION
    words = column_names.split_words(column.title)
    return is_conventional or not words.isdisjoint(column_names.PREDICTION_WORDS)


def _apply_rules[T](rules: dict[str, Callable[[], list[T]]]) -> Proposal[T]:
    """Return the matches of the first rule that has any. `rules` is keyed by reason."""
    for reason, find_matches in rules.items():
        if matches := find_matches():
            return Proposal(matches, reason)
    return Proposal([])


def _list_value_columns(scope: Scope) -> list[ColumnProfile]:
    """Return the columns that are neither empty nor keys."""
    columns = [*(column, *_list_scalar_fields(column)) for column in scope.columns]
    return [
        column
        for column in columns[:MAX_EXAMINED_COLUMNS]
        if not column.is_empty
        and not (column.is_id and column.is_unique and not column.is_free_text)
        and not (column.is_unique and column.has_row_numbers)
    ]


def _list_scalar_fields(column: ColumnProfile) -> list[ColumnProfile]:
    """Return the leaves of a column of objects, or of lists of objects."""
    value = (
        next(filter(None, column.sample_values), None)
        if column.is_nested and not column.has_arrays
        else None
    )
    if not isinstance(value[0] if isinstance(value, list) else value, dict):
        return []
    paths = islice(iterate_leaf_paths(value, MAX_FIELD_DEPTH), MAX_FIELD_COUNT)
    return [column.get_field(*path) for path in paths]


def _find_only_column(scope: Scope) -> list[ColumnProfile]:
    if not scope.is_dedicated:
        return []
    columns = [column for column in scope.columns if not column.is_empty]
    if scope.table.has_header and len(columns) > 1:
        columns = [column for column in columns if not column.is_id]
    return columns if len(columns) == 1 else []


def _find_headerless_pair(scope: Scope) -> list[ColumnProfile]:
    """Return the columns without a role, if the table has two columns and no header."""
    if scope.is_dedicated or scope.table.has_header:
        return []
    columns = [column for column in scope.table.stored_columns if not column.is_empty]
    return [column for column in columns if column not in scope.excluded] * (len(columns) == 2)


def _find_whole_records(scope: Scope, record_column_names: Collection[str]) -> list[ColumnProfile]:
    """Return the column of whole JSON rows, unless one of `record_column_names` is a key."""
    table = scope.table
    if not (scope.is_dedicated and scope.row_type == "json" and table.has_header):
        return []
    for column in table.find_named_columns(record_column_names):
        if column.is_nested or "".join(column.sample_texts)[:1] in "{[`":
            return []
    return [column for column in table.stored_columns if not column.title][:1]


def _get_variable_words(column: ColumnProfile) -> set[str]:
    """Return the words of a name that say what is predicted: "sentiment" in pred_sentiment."""
    return column_names.split_words(column.title) - ROLE_WORDS


def _find_predicted_variables(scope: Scope) -> list[ColumnProfile]:
    """Return the columns such as `sentiment` that have a counterpart such as `sentiment_pred`."""
    columns = scope.columns[:MAX_EXAMINED_COLUMNS]
    predictions = list(filter(is_marked_as_prediction, columns))
    return [
        column
        for column in columns
        for prediction in predictions
        if column not in predictions
        and _get_variable_words(column) == _get_variable_words(prediction) != set()
        and fits_truth(make_system(prediction, column, scope), column, scope.row_type)
    ]


def _find_marked_systems(scope: Scope, truth: ColumnProfile) -> list[ScoredColumns]:
    """Return the counterpart of `truth` or the only system, if its name marks a prediction."""
    if not any(map(is_marked_as_prediction, scope.columns)):
        return []
    systems = list_plausible_systems(scope, truth)
    counterparts = [
        system
        for system in systems
        if _get_variable_words(system.column) == _get_variable_words(truth) != set()
    ]
    systems = counterparts or systems
    return systems if all(is_marked_as_prediction(system.column) for system in systems) else []


def _find_class_scores(scope: Scope, truth: ColumnProfile) -> list[ScoredColumns]:
    return [
        ScoredColumns(list(columns.values()), class_names=list(columns))
        for columns in class_scores.find_class_columns(scope.columns, truth)
    ]


def _find_one_class_scores(scope: Scope, truth: ColumnProfile) -> list[ColumnProfile]:
    true_labels = () if truth.is_nested else truth.label_counts
    return [
        column
        for column in scope.columns
        if class_scores.find_scored_class(column, true_labels) is not None
        and column.is_fractional
        and (scope.requires_scores or not class_scores.has_sibling_scores(column, scope.columns))
    ]
