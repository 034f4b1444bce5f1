"""Lists of wrong decisions. Counts hold no rows, so these are derived from the match result."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from fmeasure.core.labels import Label
from fmeasure.core.sparse_counts import NO_LABEL_CODE, get_weights
from fmeasure.core.types import Array
from fmeasure.io.dataset import ColumnJoiner, Columns
from fmeasure.rendering.document import Table
from fmeasure.results.base import DataSource
from fmeasure.results.score_table import ScoreTable
from fmeasure.stats import error_gains
from fmeasure.stats.metric_spec import MetricSpec
from fmeasure.tasks.aggregation import aggregate_grouped_counts
from fmeasure.tasks.base import PRIORITY_COLUMN, MatchResult

BATCH_SIZE = 1_000_000  # rows
MAX_CELL_CHARACTERS = 300  # of a value on the HTML page


class Mistakes:
    """The first system's wrong decisions, most important first. Rows must not have been merged."""

    def __init__(self, matches: MatchResult, metric: MetricSpec, task_name: str) -> None:
        counts = aggregate_grouped_counts(matches.drop_groups(), 0, metric.positive)
        self._table = ScoreTable(counts, metric, 0.95, task_name)
        self._decisions = decisions = matches.systems[0]
        has_weight = decisions.broadcast_rows(get_weights(matches.rows.get_moments()) > 0)
        indices = np.flatnonzero((decisions.cells[0] != decisions.cells[1]) & has_weight)
        rows = indices if decisions.row_indices is None else decisions.row_indices.take(indices)
        if not metric.task.has_classes:  # a row is then listed once
            rows, first_indices = np.unique(rows, return_index=True)
            indices = indices.take(first_indices)
        details = dict(decisions.describe(indices)) if decisions.describe else {}
        if (priority := details.pop(PRIORITY_COLUMN, None)) is None:
            sort_key = self._rank_cells(decisions.cells.take(indices, axis=1))
        else:
            sort_key = -np.nan_to_num(priority)
        order = np.lexsort((rows, sort_key))
        self.row_indices = rows.take(order)
        self._decision_indices = indices.take(order)
        self._details = {name: _to_array(values).take(order) for name, values in details.items()}

    def get_columns(self, selection: Array | slice = slice(None)) -> Columns:
        """Return the selected mistakes as columns."""
        indices = self._decision_indices[selection]
        true_codes, predicted_codes = self._decisions.cells.take(indices, axis=1)
        columns = {
            "row": self.row_indices[selection].tolist(),
            **self._table.get_cell_labels(true_codes, predicted_codes),
            "kind": self._table.get_error_kinds(true_codes, predicted_codes),
            "score": [None] * len(indices),
        }
        if self._decisions.multiplicities is not None and self._table.metric.task.has_classes:
            columns["count"] = self._decisions.multiplicities.take(indices).tolist()
        return columns | {
            name: values[selection].tolist() for name, values in self._details.items()
        }

    def iterate_batches(
        self, join_columns: ColumnJoiner
    ) -> Iterator[Mapping[str, Sequence[object]]]:
        """Yield batches with the input's own columns. Each batch costs a pass over the input."""
        for start in range(0, max(len(self.row_indices), 1), BATCH_SIZE):
            yield join_columns(self.get_columns(slice(start, start + BATCH_SIZE)))

    def find_by_error(self, truth: Label | None, predicted: Label | None) -> Array:
        """Return the indices of the mistakes with this true and this predicted label."""
        labels = self._table.counts.labels
        true_code, predicted_code = (
            NO_LABEL_CODE if label is None else labels.index(label) for label in (truth, predicted)
        )
        true_codes, predicted_codes = self._decisions.cells.take(self._decision_indices, axis=1)
        predicted_codes = np.where(predicted_codes < NO_LABEL_CODE, true_codes, predicted_codes)
        return np.flatnonzero((true_codes == true_code) & (predicted_codes == predicted_code))

    def _rank_cells(self, cells: Array) -> Array:
        """Return each cell's rank by gain, and among equal gains by weight."""
        known = self._table.counts.cells
        gains = error_gains.compute_gains(self._table.estimates, known).round(
            error_gains.GAIN_DIGITS
        )
        ranks = np.argsort(np.lexsort((-known.weights, -gains)))
        stride = len(self._table.counts.labels) + 2
        sorted_keys = known.keys[1] * stride + known.keys[2]
        return ranks.take(np.searchsorted(sorted_keys, cells[0] * stride + cells[1]))


class ExampleRows:
    """Selects a few mistakes of each kind, and builds their tables for the HTML page."""

    def __init__(self, mistakes: Mistakes, source: DataSource) -> None:
        self._mistakes = mistakes
        self._source = source

    def select_by_error(self, truth: Label | None, predicted: Label | None) -> Array:
        """Return the indices of the first mistakes with this true and this predicted label."""
        return self._mistakes.find_by_error(truth, predicted)[: self._source.example_count]

    def select_by_mask(self, row_mask: Array | None) -> Array:
        """Return the indices of the first mistakes in the masked rows, or in all rows."""
        rows = self._mistakes.row_indices
        indices = np.arange(len(rows)) if row_mask is None else np.flatnonzero(row_mask.take(rows))
        return indices[: self._source.example_count]

    def build_tables(self, selections: Sequence[Array]) -> list[Table]:
        """Return a table for each array of indices, from one pass over the input."""
        if not selections:
            return []
        columns = self._source.join_input_columns(
            self._mistakes.get_columns(np.concatenate(selections))
        )
        columns = {
            name: values
            for name, values in columns.items()
            if any(value is not None for value in values)
        }
        rows = (list(map(_format_cell, row)) for row in zip(*columns.values(), strict=True))
        return [
            Table(list(columns), list(islice(rows, len(selection))), text_column_count=len(columns))
            for selection in selections
        ]


def list_changed_rows(
    matches: MatchResult, names: Sequence[str], pairs: Sequence[tuple[int, int]]
) -> Columns:
    """Return the rows where b of a pair (a, b) has fewer errors ("fixed") or more ("broke")."""
    labels = _to_array([*matches.labels, None, None])
    error_counts = [
        system.sum_by_row((system.cells[0] != system.cells[1]).astype(int), matches.rows.row_count)
        for system in matches.systems
    ]
    has_weight = get_weights(matches.rows.get_moments()) > 0
    columns: Columns = {}
    for a, b in pairs:
        improvement = (error_counts[a] - error_counts[b]) * has_weight
        rows = np.concatenate([np.flatnonzero(improvement < 0), np.flatnonzero(improvement > 0)])
        pair_columns = {
            "row": rows.tolist(),
            "kind": np.where(improvement.take(rows) > 0, "fixed", "broke").tolist(),
            "system": [names[b]] * len(rows),
            "against": [names[a]] * len(rows),
        }
        if matches.settings.single_label and not matches.settings.has_sequences:
            before, after = matches.systems[a], matches.systems[b]
            indices = (
                rows if before.row_indices is None else np.searchsorted(before.row_indices, rows)
            )
            cells = {"truth": before.cells[0], "before": before.cells[1], "after": after.cells[1]}
            for name, codes in cells.items():
                pair_columns[name] = labels.take(codes.take(indices)).tolist()
        else:
            pair_columns["errors_before"] = error_counts[a][rows].tolist()
            pair_columns["errors_after"] = error_counts[b][rows].tolist()
        for name, values in pair_columns.items():
            columns.setdefault(name, []).extend(values)
    return columns


def _to_array(values: Sequence[object] | Array) -> Array:
    """Return a 1D array, with dtype object for a sequence so that nested values stay whole."""
    return values if isinstance(values, np.ndarray) else np.fromiter(values, object, len(values))


def _format_cell(value: object) -> str:
    if value is None:
        return ""
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return text if len(text) <= MAX_CELL_CHARACTERS else text[:MAX_CELL_CHARACTERS] + "…"
