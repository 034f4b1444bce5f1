"""The interface of a task: its input, its result, and the policy for missing values."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from fmeasure.core.arrays import hash_arrays, sum_by_index
from fmeasure.core.errors import AmbiguousInputError, InputError
from fmeasure.core.formatting import format_count, format_option
from fmeasure.core.labels import Label
from fmeasure.core.options import (
    MISSING_PREDICTION_CANDIDATES,
    MISSING_TRUTH_CANDIDATE,
    InputOptions,
    Option,
    get_missing_truth_policy,
)
from fmeasure.core.settings import ZERO_COUNTERS, CountSettings, InputCounters
from fmeasure.core.sparse_counts import get_cell_outcomes
from fmeasure.core.types import Array, Data
from fmeasure.inputs.canonical import CanonicalValues
from fmeasure.inputs.inference.spec import SpecBuilder
from fmeasure.inputs.row_metadata import RowMetadata
from fmeasure.inputs.scored_rows import BinaryScores

type Locator = Callable[[int, int, int], str]  # formats (input index, row index, token index)
# Takes the inputs' names and values, the specification, and whether rows have groups.
type InferenceRule = Callable[
    [Sequence[str], list[CanonicalValues], SpecBuilder, bool], list[CanonicalValues]
]
type RowCounters = dict[str, Array]  # fields of InputCounters, each with a value per row

# An optional column of `Decisions.describe`. Errors are listed in descending order of it.
PRIORITY_COLUMN = "priority"


class TaskInput(NamedTuple):
    """The truth (input 0) and each system's predictions, for the same rows.

    Attributes
    ----------
    names
        The name of each input in messages.
    merge_duplicates
        Whether identical rows may be merged, which loses their indices.
    positive
        The class that a score at or above the threshold stands for.
    missing_remedy
        Advice on missing values, for callers that have no option `missing`.
    """

    names: Sequence[str]
    values: Sequence[CanonicalValues]
    rows: RowMetadata
    options: InputOptions
    merge_duplicates: bool = True
    positive: Label | None = None
    locate: Locator | None = None
    missing_remedy: str | None = None

    @property
    def missing_policy(self) -> str:
        """The option `missing`."""
        return self.options.get("missing", "error")

    def format_location(self, input_index: int, row_index: int) -> str:
        """Return the location of a row, such as `y_pred[3]` or a file and line."""
        if self.locate:
            return self.locate(input_index, row_index, 0)
        return f"{self.names[input_index]}[{row_index}]"

    def format_token_location(self, input_index: int, row_index: int, token_index: int) -> str:
        """Return the location of a token within a row."""
        if self.locate:
            return self.locate(input_index, row_index, token_index)
        return f"{self.format_location(input_index, row_index)}[{token_index}]"


class Decisions(NamedTuple):
    """One system's decisions. A decision is a confusion-matrix cell that belongs to a row.

    Attributes
    ----------
    cells
        The codes of the true and the predicted label, of shape (2, decision_count).
    row_indices
        The row of each decision. None means that decision i is row i.
    multiplicities
        How often each decision occurs in its row. None means once.
    counters
        Fields of `InputCounters`, each with a value per row.
    describe
        Returns further columns for a list of mistakes, given the indices of decisions.
    """

    cells: Array
    row_indices: Array | None = None
    multiplicities: Array | None = None
    counters: Mapping[str, Array] = frozendict()
    describe: Callable[[Array], Mapping[str, Any]] | None = None

    def broadcast_rows(self, values: Array) -> Array:
        """Map values of shape (..., row_count) to (..., decision_count)."""
        return values if self.row_indices is None else values.take(self.row_indices, axis=-1)

    def apply_multiplicities(self, values: Array) -> Array:
        """Multiply a value per decision by how often the decision occurs."""
        return values if self.multiplicities is None else values * self.multiplicities

    def sum_by_row(self, values: Array, row_count: int) -> Array:
        """Sum values of shape (..., decision_count) to (..., row_count)."""
        values = self.apply_multiplicities(values)
        if self.row_indices is None:
            return values
        return sum_by_index(self.row_indices, values, row_count)

    def sum_row_outcomes(self, row_count: int) -> Array:
        """Return each row's TP, FP and FN, with shape (3, row_count)."""
        return self.sum_by_row(get_cell_outcomes(*self.cells).astype(np.int64), row_count)


class MatchResult(NamedTuple):
    """The decisions of every system. A dropped row keeps its index, and has no decisions.

    Attributes
    ----------
    declared_labels
        Labels that are classes even if they are never true.
    unlisted_labels
        Labels in the data that the option `labels` does not list.
    score_column_count
        The number of class scores that each prediction was selected from, or 0.
    counters
        Rows that were left out before the task ran.
    thresholds
        Each system's threshold, serialized for its settings.
    get_scored_rows
        Returns the first system's scores, if a threshold decided between two classes.
    """

    settings: CountSettings
    labels: tuple[Label, ...]
    rows: RowMetadata
    systems: Sequence[Decisions]
    declared_labels: tuple[Label, ...] = ()
    unlisted_labels: tuple[Label, ...] = ()
    score_column_count: int = 0
    schemes: tuple[str, ...] = ()
    counters: InputCounters = ZERO_COUNTERS
    thresholds: Sequence[str] = ()
    get_scored_rows: Callable[[], BinaryScores] | None = None

    def drop_groups(self) -> MatchResult:
        """Return the same decisions with all rows in one group."""
        return self._replace(rows=self.rows.drop_groups())

    def compute_fingerprint(self) -> Hashable:
        """Return a value that is equal only for results that give the same scores."""
        arrays = [self.rows.get_moments(), self.rows.cluster, self.rows.group]
        for decisions in self.systems:
            arrays += [*decisions[:3], *decisions.counters.values()]
        settings = self.settings.task_name, self.settings.positive_label, self.settings.single_label
        return settings, self.labels, self.declared_labels, self.counters, hash_arrays(arrays)


class Margins(NamedTuple):
    """TP, FP and FN without the confusion cells, which are often much slower to count."""

    labels: Sequence[Label]
    by_label: Array  # shape (3, label_count)
    by_row: Array | None = None  # shape (3, row_count), unweighted


class ErrorKinds(NamedTuple):
    """A task's name for each kind of wrong decision, as the JSON key `kind` gives it."""

    confused: str = "confused"
    false_negative: str = "missed"
    false_positive: str = "false alarm"
    partial_match: str = "wrong"


def _infer_nothing(
    _names: Sequence[str], values: list[CanonicalValues], *_: object
) -> list[CanonicalValues]:
    return values


class Task(NamedTuple):
    """One kind of F-measure.

    Attributes
    ----------
    match
        Turns the inputs into decisions.
    convert
        Converts one input, given with its name, to the form that `match` takes.
    options
        The names of the shared options that apply.
    declared_options
        The options that only this task has.
    row_noun, label_noun
        What messages call a row and a label.
    average_titles
        The name of each average, with {f} for the name of the metric.
    f1_name
        The field's name for F at beta = 1.
    default_empty
        The default of the option `empty`.
    has_true_negatives
        Whether a row can be correct by not having a label.
    labels_are_values
        Whether labels are the values in the cells, rather than span types or field paths.
    has_classes
        False where the only label is a placeholder.
    has_item_accuracy
        Whether accuracy is over the compared items in the counters, rather than over rows.
    has_row_mean, has_row_mean_per_label
        Whether the samples average applies, and whether it is taken within each label first.
    infer_options, inferred_options
        The rule from `inputs.inference` that runs before `match`, and the options that it sets.
    count_margins
        A fast path for the drop-in functions. It returns None for inputs that it cannot count.
    """

    name: str
    match: Callable[[TaskInput], MatchResult]
    convert: Callable[[Data, str], CanonicalValues]
    options: frozenset[str]
    declared_options: tuple[Option, ...] = ()
    row_type: Literal["labels", "text", "json", "arrays"] = "labels"
    row_noun: str = "row"
    label_noun: str = "class"
    default_average: str = "macro"
    average_titles: Mapping[str, str] = frozendict()
    f1_name: str = "F1"
    default_empty: int | str = "skip"
    error_kinds: ErrorKinds = ErrorKinds()
    has_true_negatives: bool = False
    labels_are_values: bool = False
    has_classes: bool = True
    has_item_accuracy: bool = False
    has_row_mean: bool = True
    has_row_mean_per_label: bool = False
    count_margins: Callable[[TaskInput, bool], Margins | None] | None = None
    infer_options: InferenceRule = _infer_nothing
    inferred_options: tuple[str, ...] = ()


def make_settings(task_name: str, task_input: TaskInput, **task_settings: Any) -> CountSettings:
    """Return the settings that all tasks share, with the task's own."""
    return CountSettings(
        task_name,
        has_clusters=task_input.rows.cluster is not None,
        missing=task_input.missing_policy,
        empty=task_input.options.get("empty"),
        **task_settings,
    )


def apply_missing_policy(
    task_input: TaskInput,
    is_missing: Array,
    row_counts: Array,
    locate_first_missing: Callable[[int], str],
) -> tuple[Array, list[RowCounters]]:
    """Return the mask of the entries to score, and each system's counters.

    `is_missing` has shape (input_count, entry_count), and entry i stands for `row_counts[i]` rows.
    `locate_first_missing` takes the index of an input.
    """
    policy = task_input.missing_policy
    lacks_truth = is_missing[0]
    lacks_prediction = is_missing[1:] & ~lacks_truth  # a row without a truth needs no prediction
    policies = [get_missing_truth_policy(task_input.options), *[policy] * len(lacks_prediction)]
    missing_counts = [lacks_truth @ row_counts, *lacks_prediction @ row_counts]
    for input_index, missing_count in enumerate(missing_counts):
        if missing_count and policies[input_index] == "error":
            location = locate_first_missing(input_index)
            raise _make_missing_error(task_input, location, missing_count, input_index == 0)
    is_dropped = is_missing.max(axis=0) if policy == "drop" else lacks_truth
    dropped_rows = is_dropped * row_counts
    counters = [
        {"dropped_rows": dropped_rows, "missing_predictions": mask * row_counts}
        for mask in lacks_prediction
    ]
    return ~is_dropped, counters


def _make_missing_error(
    task_input: TaskInput, location: str, missing_count: float, is_truth: bool
) -> InputError:
    message = (
        f"{location}: the {'truth' if is_truth else 'prediction'} is missing or invalid "
        f"({format_count(missing_count, 'such row')})."
    )
    if task_input.missing_remedy:
        return InputError(f"{message}\n{task_input.missing_remedy}", code="missing_value")
    option_name = format_option("missing_truth" if is_truth else "missing")
    return AmbiguousInputError(
        f"{message} Set the policy for them with {option_name}.",
        [MISSING_TRUTH_CANDIDATE] if is_truth else MISSING_PREDICTION_CANDIDATES,
        code="missing_value",
        is_exhaustive=False,
    )


def apply_missing_policy_to_rows(
    task_input: TaskInput, is_missing: Array
) -> tuple[RowMetadata, Array, list[RowCounters]]:
    """Apply the policy to whole rows, given a mask of shape (input_count, row_count).

    Return the rows with zero weight where dropped, the mask of the rows to score, and each
    system's counters.
    """
    if not is_missing.any():
        return task_input.rows, ~is_missing[0], [{} for _ in is_missing[1:]]

    def locate_first_missing(input_index: int) -> str:
        return task_input.format_location(input_index, int(is_missing[input_index].argmax()))

    moments = task_input.rows.get_moments()
    is_included, counters = apply_missing_policy(
        task_input, is_missing, moments[0], locate_first_missing
    )
    return task_input.rows._replace(merged_moments=moments * is_included), is_included, counters
