"""The settings that counts were computed with, and counters of input preprocessing."""

from typing import NamedTuple

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_value
from fmeasure.core.labels import Label


class CountSettings(NamedTuple):
    """The task and options, which must be equal for two `Counts` to be added."""

    task_name: str
    single_label: bool = False  # Each decision selects exactly one label.
    has_sequences: bool = False  # Each row is a sequence of single-label decisions.
    has_clusters: bool = False
    has_true_negatives: bool = True  # False if they cannot be counted, as in retrieval.
    has_row_counts: bool = True  # False for a matrix of proportions or of summed weights.
    label_column_count: int | None = None  # Set if the labels are a fixed set of columns.
    ignore: tuple[Label, ...] = ()
    missing: str = "error"
    threshold: str | None = None
    positive_label: str | None = None  # The class that high scores predict.
    match: str | None = None
    repair: str | None = None
    scheme: str | None = None
    empty: int | str | None = None
    function_name: str | None = None  # The name of a custom matcher or tokenizer.

    @property
    def is_row_count_known(self) -> bool:
        """Whether the counts determine the number of rows."""
        return not self.single_label or (self.has_true_negatives and self.has_row_counts)

    def make_conflict_error(self, other: CountSettings) -> InputError:
        """Return an error that names the first field that differs from `other`."""
        field, value, other_value = next(
            (field, value, other_value)
            for field, value, other_value in zip(self._fields, self, other, strict=True)
            if value != other_value
        )
        return InputError(
            f"The counts have different settings: {field} is {format_value(value)} in one and "
            f"{format_value(other_value)} in another. Count every batch with the same options.",
            code="incompatible_counts",
        )


class InputCounters(NamedTuple):
    """Additive counters that accompany the counts, for report notes and for accuracy."""

    ignored_rows: int = 0
    dropped_rows: int = 0
    missing_predictions: int = 0  # Under missing="drop", they are among `dropped_rows`.
    extra_predictions: int = 0  # Predictions without a matching row in the ground truth.
    unparsed_predictions: int = 0  # Predictions that are not valid JSON.
    duplicate_spans: int = 0
    gold_repairs: int = 0
    predicted_repairs: int = 0
    compared_items: float = 0  # Tags or answers that were also compared for exact equality.
    identical_items: float = 0  # The compared items that were equal.


ZERO_COUNTERS = InputCounters()
