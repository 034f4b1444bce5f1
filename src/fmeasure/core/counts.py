"""`Counts`: additive sufficient statistics for precision, recall and F-scores."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from fmeasure.core import confusion_matrix, serialization
from fmeasure.core.arrays import make_read_only
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_list, format_option
from fmeasure.core.labels import Label, sort_labels
from fmeasure.core.settings import ZERO_COUNTERS, CountSettings
from fmeasure.core.sparse_counts import (
    COMPACTION_THRESHOLD,
    NO_LABEL_CODE,
    SparseCounts,
    get_weights,
    sum_cell_outcomes,
)
from fmeasure.core.sufficient_statistics import (
    CELL_LABEL_KEYS,
    SufficientStatistics,
    merge_statistics,
    unify_negative_labels,
)
from fmeasure.core.types import Array, CountArray, Json, SparseMatrix

MAX_DENSE_LABEL_COUNT = 30_000  # A dense confusion matrix of this many labels takes 7.2 GB.
MIN_MERGE_COST = 8 * COMPACTION_THRESHOLD  # Up to this cost, a sum stays pending.
SINGLE_LABEL_SETTINGS = CountSettings("multiclass", single_label=True)

# A binary tree whose leaves are the addends of a sum that has not been evaluated yet.
type PendingSum = SufficientStatistics | tuple[PendingSum, PendingSum]


class Counts:
    """True positives, false positives and false negatives per label, with the confusion cells.

    Create instances with `count`, `count_frame`, `count_sets`, `count_spans`,
    `Counts.from_matrix`, `Counts.binary` or `Counts.from_json`, rather than with the constructor.
    They are immutable. `a + b` and `sum(batches)` align the operands by label.

    Parameters
    ----------
    settings : CountSettings
        The task and options that the rows were counted with.
    statistics : SufficientStatistics
        The sums over the rows.

    Attributes
    ----------
    labels : tuple of int or str
        Every true, predicted or declared label. It gives the order of the arrays.
    tp, fp, fn, support : ndarray of shape (n_labels,)
        The counts per label: int64, or float64 with sample weights.
    n : int or None
        The number of rows, or None if the counts do not determine it.
    task : str
        The task name, such as "binary", "multiclass", "multilabel" or "spans".

    Examples
    --------
    >>> total = Counts.binary(tp=3, fp=0, fn=0, tn=0) + Counts.binary(tp=0, fp=1, fn=1, tn=1)
    >>> total.labels, total.tp.tolist(), total.n
    ((0, 1), [1, 3], 6)
    """

    def __init__(self, settings: CountSettings, statistics: SufficientStatistics) -> None:
        self._settings = settings
        self._pending_sum: PendingSum = statistics
        # One addend, whose labels and schemes represent all addends in compatibility checks.
        self._representative = statistics
        self._total_merge_cost = self._max_merge_cost = statistics.merge_cost

    @classmethod
    def from_matrix(
        cls, matrix: ArrayLike | SparseMatrix, labels: ArrayLike | Iterable[Label] | None = None
    ) -> Counts:
        """Create counts from a confusion matrix.

        Parameters
        ----------
        matrix : array-like or SciPy sparse matrix of shape (n_labels, n_labels)
            Non-negative counts, with true labels as rows and predicted labels as columns. The
            axes of a pandas DataFrame are aligned by label.
        labels : array-like of shape (n_labels,), optional
            The label of each row and column. The default is a DataFrame's axis labels, and
            otherwise 0 to n_labels - 1.

        Returns
        -------
        Counts
            Single-label counts. If any cell is fractional, they are weighted and `n` is None.

        Raises
        ------
        InputError
            If `matrix` is not square, has a negative or NaN cell, or does not match `labels`.

        Examples
        --------
        >>> counts = Counts.from_matrix([[4, 1], [2, 3]], labels=["cat", "hen"])
        >>> counts.tp.tolist(), counts.fp.tolist(), counts.fn.tolist()
        ([4, 3], [2, 1], [1, 2])
        """
        cell_labels, keys, cell_values = confusion_matrix.extract_cells(matrix, labels)
        return cls._from_cells(SINGLE_LABEL_SETTINGS, cell_labels, keys, cell_values)

    @classmethod
    def binary(cls, *, tp: float, fp: float, fn: float, tn: float | None = None) -> Counts:
        """Create binary counts from the outcomes of the positive class, which gets label 1.

        Parameters
        ----------
        tp, fp, fn : float
            The numbers of true positives, false positives and false negatives.
        tn : float, optional
            The number of true negatives. Omit it if they cannot be counted, as in retrieval.

        Returns
        -------
        Counts
            Counts with labels (0, 1). Without `tn`, the only label is 1 and `n` is None.

        Raises
        ------
        InputError
            If an argument is not a non-negative scalar.

        Examples
        --------
        >>> Counts.binary(tp=3, fp=1, fn=2, tn=4)
        <Counts: binary, n=10, labels 0 and 1>
        >>> Counts.binary(tp=3, fp=1, fn=2).labels
        (1,)
        """
        outcomes = confusion_matrix.to_count_array([tp, fp, fn] if tn is None else [tp, fp, fn, tn])
        if outcomes.ndim > 1:
            raise InputError(
                f"tp=, fp=, fn= and tn= must be scalars, but have shape {outcomes.shape[1:]}. "
                "Create one Counts per batch and sum them.",
                code="invalid_option",
            )
        if tn is not None:
            return cls.from_matrix([[tn, fp], [fn, tp]])
        keys = np.array([[0, NO_LABEL_CODE, 0], [0, 0, NO_LABEL_CODE]])  # Columns: TP, FP, FN.
        settings = SINGLE_LABEL_SETTINGS._replace(has_true_negatives=False)
        return cls._from_cells(settings, (1,), keys, outcomes)

    @classmethod
    def _from_cells(
        cls, settings: CountSettings, labels: tuple[Label, ...], keys: Array, cell_values: Array
    ) -> Counts:
        """Create counts from (true, predicted) codes of shape `(2, cells)` and float values."""
        if (cell_values == np.round(cell_values)).all():
            moments = cell_values.astype(np.int64)[None]
        else:  # Proportions or sums of weights do not determine the row count.
            moments = np.array([cell_values] * 3)
            settings = settings._replace(has_row_counts=False)
        statistics = SufficientStatistics(
            labels, SparseCounts(keys, moments), moments.sum(axis=1), declared_labels=labels
        )
        return cls(settings, statistics)

    @classmethod
    def from_json(cls, text: str | bytes) -> Counts:
        """Load counts that `to_json` or `--save-counts` serialized.

        Parameters
        ----------
        text : str or bytes
            The JSON document, in the current or an earlier format version.

        Returns
        -------
        Counts
            Counts equal to those that were serialized.

        Raises
        ------
        InputError
            If `text` is not saved counts, is corrupt, or has a newer format version.

        Examples
        --------
        >>> counts = Counts.binary(tp=3, fp=1, fn=2, tn=4)
        >>> Counts.from_json(counts.to_json()) == counts
        True
        """
        return cls(*serialization.load_counts(text))

    def to_json(self) -> str:
        """Serialize the counts to versioned JSON.

        Returns
        -------
        str
            A single-line JSON document that `from_json` loads.

        Examples
        --------
        >>> import json
        >>> json.loads(Counts.binary(tp=3, fp=1, fn=2, tn=4).to_json())["labels"]
        [0, 1]
        """
        return serialization.dump_counts(self.settings, self.statistics)

    @property
    def settings(self) -> CountSettings:
        """The task and options that the rows were counted with."""
        return self._settings

    @cached_property
    def statistics(self) -> SufficientStatistics:
        """The merged sums over all rows. The first access evaluates any pending sum."""
        parts: Sequence[SufficientStatistics] = list(_iterate_addends(self._pending_sum))
        if self._settings.threshold and self._settings.positive_label is not None:
            parts = unify_negative_labels(parts, self._settings.positive_label)
        merged = self._pending_sum = self._representative = merge_statistics(parts)
        self._total_merge_cost = self._max_merge_cost = merged.merge_cost
        return merged

    @property
    def labels(self) -> tuple[Label, ...]:
        """Every true, predicted or declared label, in the order of the per-label arrays."""
        return self.statistics.labels

    @property
    def task(self) -> str:
        """The task name. Predicted labels do not affect whether single-label data is "binary"."""
        statistics = self.statistics
        if not self.settings.single_label:
            return self.settings.task_name
        class_count = len(self.classes) + len(self._get_unlisted_true_labels())
        is_binary = max(class_count, statistics.score_column_count) <= 2
        return "binary" if is_binary else self.settings.task_name

    @cached_property
    def classes(self) -> tuple[Label, ...]:
        """The true or declared labels of single-label counts, and all labels of other counts."""
        true_codes = self.cells.keys[0]
        true_mask = np.bincount(true_codes[true_codes >= 0], minlength=len(self.labels)) > 0
        if true_mask.all() or not self.settings.single_label:
            return self.labels
        declared_labels = set(self.statistics.declared_labels)
        return tuple(
            label
            for label, is_true in zip(self.labels, true_mask.tolist(), strict=True)
            if is_true or label in declared_labels
        )

    @property
    def true_labels(self) -> tuple[Label, ...]:
        """`classes`, followed by the labels that `labels=` omitted if any of those is true."""
        return self.classes + self._get_unlisted_true_labels()

    @property
    def n(self) -> int | None:
        """The number of rows or sentences, or None if the counts do not determine it."""
        return int(self.statistics.total_moments[0]) if self.settings.is_row_count_known else None

    @property
    def weighted(self) -> bool:
        """Whether the counts are sums of sample weights."""
        return len(self.statistics.total_moments) > 1

    @property
    def total(self) -> float:
        """The total sample weight, which is the row count for unweighted counts."""
        return get_weights(self.statistics.total_moments).item()

    @cached_property
    def cells(self) -> SparseCounts:
        """The nonzero confusion cells, keyed by the true and predicted indices into `labels`."""
        cells = self.statistics.entries
        if self.settings.has_clusters:
            cells = SparseCounts(cells.keys[CELL_LABEL_KEYS], cells.moments).compact()
        return SparseCounts(make_read_only(cells.keys), make_read_only(cells.moments))

    @cached_property
    def outcomes(self) -> CountArray:
        """TP, FP and FN, with shape `(3, n_labels)`: int64, or float64 with sample weights."""
        true_codes, predicted_codes = self.cells.keys
        return make_read_only(
            sum_cell_outcomes(true_codes, predicted_codes, self.cells.weights, len(self.labels))
        )

    @property
    def tp(self) -> CountArray:
        """The true positives per label, with shape `(n_labels,)`."""
        return self.outcomes[0]

    @property
    def fp(self) -> CountArray:
        """The false positives per label, with shape `(n_labels,)`."""
        return self.outcomes[1]

    @property
    def fn(self) -> CountArray:
        """The false negatives per label, with shape `(n_labels,)`."""
        return self.outcomes[2]

    @property
    def support(self) -> CountArray:
        """The true instances per label, `tp + fn`, with shape `(n_labels,)`."""
        return cast(CountArray, self.tp + self.fn)  # NumPy's stubs widen the sum to floating.

    def matrix(self) -> CountArray:
        """Return the dense confusion matrix.

        Returns
        -------
        ndarray of shape (n_labels, n_labels)
            True labels as rows and predicted labels as columns, in the order of `labels`. The
            dtype is int64, or float64 with sample weights.

        Raises
        ------
        InputError
            If the counts are not single-label, or have more than 30,000 labels.

        Examples
        --------
        >>> Counts.binary(tp=3, fp=1, fn=2, tn=4).matrix()
        array([[4, 1],
               [2, 3]])
        """
        if not self.settings.single_label:
            raise InputError(
                "A confusion matrix requires one label per row, but the task is "
                f"{self.settings.task_name!r}. Use tp, fp and fn.",
                code="inapplicable_option",
            )
        label_count = len(self.labels)
        if label_count > MAX_DENSE_LABEL_COUNT:
            raise InputError(
                f"A dense confusion matrix supports at most {MAX_DENSE_LABEL_COUNT:,} labels, but "
                f"there are {label_count:,}. Use count(...).cells, which is sparse.",
                code="limit_exceeded",
            )
        labeled_cells = self.cells.filter(self.cells.keys.min(axis=0) >= 0)
        matrix = np.zeros((label_count, label_count), labeled_cells.moments.dtype)
        matrix[tuple(labeled_cells.keys)] = labeled_cells.weights
        return matrix

    def rename_labels(self, labels: tuple[Label, ...]) -> Counts:
        """Return the same counts with other labels.

        Parameters
        ----------
        labels : tuple of int or str
            The replacement for each label, in the order of `self.labels`.

        Returns
        -------
        Counts
            New counts. The original is unchanged.

        Examples
        --------
        >>> Counts.binary(tp=3, fp=1, fn=2, tn=4).rename_labels(("ham", "spam")).labels
        ('ham', 'spam')
        """
        replacements = dict(zip(self.labels, labels, strict=True))
        declared_labels = tuple(replacements[label] for label in self.statistics.declared_labels)
        statistics = self.statistics._replace(labels=labels, declared_labels=declared_labels)
        return Counts(self.settings, statistics)

    def __add__(self, other: Counts) -> Counts:
        """Return the sum, aligned by label. Raise `InputError` if the counts are incompatible."""
        if not isinstance(other, Counts):
            return NotImplemented
        left, right = self._representative, other._representative
        if self._settings != other._settings or not (left.labels and right.labels):
            if self._is_empty() or other._is_empty():
                return other if self._is_empty() else self
            if self._settings != other._settings:
                raise self._settings.make_conflict_error(other._settings)
        _validate_compatible(self._settings, left, right)
        total = object.__new__(Counts)
        total._settings = self._settings
        total._pending_sum = (self._pending_sum, other._pending_sum)
        total._representative = left if left.labels else right
        total._total_merge_cost = self._total_merge_cost + other._total_merge_cost
        total._max_merge_cost = max(self._max_merge_cost, other._max_merge_cost)
        # Merging is deferred until the other addends cost as much as the largest one, so a long
        # sum takes linear time. Unlisted labels may conflict, which only a merge detects.
        may_conflict = left.unlisted_labels or right.unlisted_labels
        if may_conflict or total._total_merge_cost > 2 * total._max_merge_cost + MIN_MERGE_COST:
            return Counts(total._settings, total.statistics)
        return total

    def __radd__(self, other: Literal[0]) -> Counts:
        """Support `sum`, which starts from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Counts):
            return NotImplemented
        return self._build_equality_key() == other._build_equality_key()

    def __hash__(self) -> int:
        return hash((self.settings.task_name, self.labels, self.n))

    def __reduce__(self) -> tuple[type[Counts], tuple[CountSettings, SufficientStatistics]]:
        return Counts, (self.settings, self.statistics)

    def __repr__(self) -> str:
        return f"<Counts: {self.task}, n={self.n}, labels {format_list(self.labels)}>"

    def _get_unlisted_true_labels(self) -> tuple[Label, ...]:
        """Return the labels that `labels=` omitted if any of them is true, and otherwise ()."""
        unlisted_labels = self.statistics.unlisted_labels
        return unlisted_labels if unlisted_labels and NO_LABEL_CODE in self.cells.keys[0] else ()

    def _is_empty(self) -> bool:
        """Return whether there are no rows and no input counters, without evaluating a sum."""
        pending_sum = self._pending_sum
        return (
            isinstance(pending_sum, SufficientStatistics)
            and not pending_sum.total_moments[0]
            and pending_sum.counters == ZERO_COUNTERS
        )

    def _build_equality_key(self) -> Json:
        """Serialize the counts, ignoring whether each class was declared or observed."""
        statistics = self.statistics._replace(
            declared_labels=self.classes, score_column_count=self.task != self.settings.task_name
        )
        return serialization.serialize_counts(self.settings, statistics)


def _iterate_addends(pending_sum: PendingSum) -> Iterator[SufficientStatistics]:
    """Yield the leaves from left to right, without recursion because the tree may be deep."""
    unvisited = [pending_sum]
    while unvisited:
        node = unvisited.pop()
        if isinstance(node, SufficientStatistics):
            yield node
        else:
            unvisited += node[::-1]


def _validate_compatible(
    settings: CountSettings, left: SufficientStatistics, right: SufficientStatistics
) -> None:
    """Raise `InputError` if the tag schemes, label types or label columns conflict."""
    if settings.repair == "discard" and len(schemes := sorted({*left.schemes, *right.schemes})) > 1:
        raise InputError(
            f"The batches were decoded with tag schemes {format_list(schemes, format_item=str)}, "
            f"which discard different spans. Pass the same {format_option('scheme')} for every "
            "batch.",
            code="incompatible_counts",
        )
    if left.labels is not right.labels and not (settings.threshold and settings.positive_label):
        sort_labels(left.labels[:1] + right.labels[:1])  # Raises if text and numbers are mixed.
        if settings.label_column_count and set(left.labels) != set(right.labels):
            raise InputError(
                f"The counts have different label columns ({format_list(left.labels)} versus "
                f"{format_list(right.labels)}). Use the same columns in every batch.",
                code="label_conflict",
            )
