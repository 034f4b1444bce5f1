"""Binary and multiclass classification: one label per row or per token."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from fmeasure.core.arrays import (
    compute_offsets,
    factorize_sorted,
    find_used_codes,
    index_optional,
    sum_by_index,
)
from fmeasure.core.counts import SINGLE_LABEL_SETTINGS, Counts
from fmeasure.core.labels import (
    NO_LABELS,
    Label,
    index_labels,
    normalize_labels,
    serialize_positive_label,
    sort_labels,
    validate_declared_labels,
)
from fmeasure.core.options import InputOptions, get_ignored_labels
from fmeasure.core.sparse_counts import (
    COMPACTION_THRESHOLD,
    NO_LABEL_CODE,
    SparseCounts,
    get_weights,
    make_moments,
)
from fmeasure.core.sufficient_statistics import SufficientStatistics
from fmeasure.core.types import Array, Data
from fmeasure.inputs.canonical import Matrix
from fmeasure.inputs.class_names import get_class_names, make_unnamed_class_error
from fmeasure.inputs.containers import to_canonical
from fmeasure.inputs.encoding import LabelColumn, align_categories, encode_column, get_missing_mask
from fmeasure.inputs.inference.scores import infer_matrix_class_axis
from fmeasure.inputs.row_metadata import RowMetadata
from fmeasure.inputs.scored_rows import BinaryScores
from fmeasure.kernels import argmax, contingency
from fmeasure.tasks.base import (
    PRIORITY_COLUMN,
    Decisions,
    Margins,
    MatchResult,
    Task,
    TaskInput,
    apply_missing_policy,
    make_settings,
)
from fmeasure.tasks.score_decoding import DecodedLabels, decode_labels


class LabelEntries(NamedTuple):
    """The label codes of the truth and of each system. An entry may be several merged rows."""

    labels: tuple[Label, ...]
    codes: Array  # (inputs, entries): indices into `labels`, or NO_LABEL_CODE where missing
    rows: RowMetadata
    row_indices: Array | None = None  # None if entry i is row i
    multiplicities: Array | None = None  # occurrences of each entry in its row; None for once


def match_labels(task_input: TaskInput) -> MatchResult:
    """Pair each system's predicted labels with the true labels."""
    decoded = decode_labels(task_input)
    if decoded.options is not None:
        task_input = task_input._replace(options=decoded.options)
    options = task_input.options
    ignored_labels = get_ignored_labels(options)
    settings = make_settings(
        TASK.name,
        task_input,
        single_label=True,
        has_sequences=decoded.lengths is not None,
        ignore=ignored_labels,
        positive_label=_infer_positive_label(decoded, options),
    )
    entries = _build_entries(decoded, task_input.rows, task_input.merge_duplicates)
    labels, codes, rows, row_indices, multiplicities = entries
    kept_indices = None
    system_counters: list[dict[str, Array]] = [{}] * (len(codes) - 1)
    if ignored_labels or (codes.size and codes.item(codes.argmin()) < 0):
        kept_indices, system_counters = _filter_entries(
            entries, ignored_labels, task_input, decoded
        )
        codes = codes.take(kept_indices, axis=1)
        multiplicities = index_optional(multiplicities, kept_indices)
        row_indices = kept_indices if row_indices is None else row_indices.take(kept_indices)
    declared_labels = unlisted_labels = NO_LABELS
    if "names" in options or "labels" in options:
        declared_labels, codes, unlisted_labels = apply_declared_labels(
            labels, codes, options, ignored_labels
        )
    systems = []
    for system_index, counters in enumerate(system_counters):
        cells = codes if len(codes) == 2 else codes[[0, system_index + 1]]
        describe = None
        if not task_input.merge_duplicates:
            describe = partial(_describe_decisions, decoded, system_index, kept_indices)
        systems.append(
            Decisions(
                cells,
                row_indices=row_indices,
                multiplicities=multiplicities,
                counters=counters,
                describe=describe,
            )
        )
    get_scored_rows = None
    if decoded.first_scores is not None:
        get_scored_rows = partial(_collect_scored_rows, decoded, task_input.rows, ignored_labels)
    return MatchResult(
        settings,
        declared_labels or labels,
        rows,
        systems,
        declared_labels=declared_labels,
        unlisted_labels=unlisted_labels,
        score_column_count=decoded.score_column_count,
        thresholds=decoded.thresholds,
        get_scored_rows=get_scored_rows,
    )


def count_small_batch_fast_path(y_true: Data, y_pred: Data) -> Counts | None:
    """Count a small batch of class ids against ids or logits. Return None for any other input.

    In a training loop, the general path's overhead would be several times the counting itself.
    """
    if type(y_true) is not type(y_pred) or type(y_true).__name__ not in ("ndarray", "Tensor"):
        return None
    if y_true.ndim != 1 or not 0 < y_true.shape[0] == sum(y_pred.shape[:1]) <= COMPACTION_THRESHOLD:
        return None
    truth = to_canonical(y_true, "y_true")
    pred = to_canonical(y_pred, "y_pred")
    score_column_count = 0
    if isinstance(pred, Matrix) and pred.values.ndim == 2 and pred.values.dtype.kind == "f":
        score_column_count = pred.values.shape[1]
        pred = argmax.compute_argmax(pred.values, pred.upcast)
    if not (type(truth) is type(pred) is np.ndarray and truth.dtype.kind == pred.dtype.kind == "i"):
        return None
    cells = np.array([truth, pred], np.int64)
    # Viewed as unsigned, a negative id is the maximum, so one pass checks both bounds.
    max_id = cells.item(cells.view(np.uint64).argmax())
    if not 0 <= max_id < (score_column_count or contingency.ALWAYS_DENSE_RANGE):
        return None
    labels = _get_range_labels(range(score_column_count or max_id + 1), False)
    row_count = len(truth)
    entries = SparseCounts(cells, make_moments(row_count))
    return Counts(
        SINGLE_LABEL_SETTINGS,
        SufficientStatistics(labels, entries, np.array([row_count]), (), (), score_column_count),
    )


def count_margins(task_input: TaskInput, by_row: bool) -> Margins | None:
    """Count TP, FP and FN per label for integer arrays of a small range, or return None."""
    truth, pred = task_input.values
    if not (isinstance(truth, np.ndarray) and isinstance(pred, np.ndarray)):
        return None
    if not (margins := contingency.count_margins(truth, pred, task_input.rows.weight)):
        return None
    value_range, outcomes, occurrences = margins
    is_boolean = truth.dtype.kind == pred.dtype.kind == "b"
    if np.count_nonzero(occurrences) == len(value_range):
        return Margins(_cast_labels(value_range, is_boolean), outcomes)
    used_codes = occurrences.nonzero()[0]
    labels = _cast_labels((used_codes + value_range.start).tolist(), is_boolean)
    return Margins(labels, outcomes.take(used_codes, axis=1))


def _build_entries(
    decoded: DecodedLabels, rows: RowMetadata, merge_duplicates: bool
) -> LabelEntries:
    """Encode all columns against one set of labels, and optionally merge duplicate entries."""
    columns = decoded.columns
    lengths = decoded.lengths
    are_rows_interchangeable = (
        rows.frequency is rows.cluster is rows.group is rows.merged_moments is lengths is None
    )
    if merge_duplicates and are_rows_interchangeable and len(columns) == 2 and rows.row_count:
        labels, (codes, moments) = _count_label_pairs(columns[0], columns[1], rows.weight)
        return LabelEntries(labels, codes, RowMetadata(codes.shape[1], merged_moments=moments))
    categoricals = [encode_column(column) for column in columns]
    column_codes = [column.codes for column in categoricals]
    row_indices = multiplicities = None
    if lengths is not None:
        row_indices = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    if not merge_duplicates:
        codes = np.array(column_codes, np.int64)
    elif row_indices is None:
        rows, codes = rows.merge_duplicates(column_codes)
    else:
        merged = contingency.count_distinct_rows([row_indices, *column_codes], None, None)
        row_indices = merged.keys[0]
        codes = merged.keys[1:]
        multiplicities = merged.row_counts
    labels, codes = align_categories([column.categories for column in categoricals], codes)
    return LabelEntries(labels, codes, rows, row_indices, multiplicities)


def _count_label_pairs(
    truth: LabelColumn, pred: LabelColumn, weight: Array | None
) -> tuple[tuple[Label, ...], SparseCounts]:
    """Return the labels, and the confusion cells keyed by (true, predicted) label codes."""
    if isinstance(truth, np.ndarray) and isinstance(pred, np.ndarray):
        contingency_table = contingency.count_cells(truth, pred, weight)
        if contingency_table:
            value_range, cells = contingency_table
            if len(value_range) <= contingency.ALWAYS_DENSE_RANGE:
                is_boolean = truth.dtype.kind == pred.dtype.kind == "b"
                return _get_range_labels(value_range, is_boolean), cells
            used_codes, codes = factorize_sorted(cells.keys)
            labels = tuple((used_codes + value_range.start).tolist())
            return labels, SparseCounts(codes, cells.moments)
    true, predicted = encode_column(truth), encode_column(pred)
    if contingency_table := contingency.count_cells(true.codes, predicted.codes, weight):
        code_range, (codes, moments) = contingency_table
        codes = codes + code_range.start
    else:
        codes, moments = contingency.count_distinct_rows(
            [true.codes, predicted.codes], weight, None
        )
    labels, codes = align_categories([true.categories, predicted.categories], codes)
    return labels, SparseCounts(codes, moments)


@lru_cache(maxsize=64)
def _get_range_labels(value_range: range, is_boolean: bool) -> tuple[Label, ...]:
    """Return the range as labels. Cached, since batches that share one tuple add faster."""
    return tuple(_cast_labels(value_range, is_boolean))


def _cast_labels(values: Sequence[int], is_boolean: bool) -> Sequence[int]:
    """Convert 0 and 1 back to booleans if the input was boolean."""
    return list(map(bool, values)) if is_boolean else values


def _filter_entries(
    entries: LabelEntries,
    ignored_labels: Sequence[Label],
    task_input: TaskInput,
    decoded: DecodedLabels,
) -> tuple[Array, list[dict[str, Array]]]:
    """Return the indices of entries neither ignored nor dropped, and each system's row counters."""
    labels, codes, rows, row_indices, multiplicities = entries
    sort_labels([*ignored_labels, *labels[:1]])  # raises if strings and numbers are mixed
    ignored_set = set(ignored_labels)
    # The final False is the element that NO_LABEL_CODE (-1) indexes.
    is_padding = np.array([*(label in ignored_set for label in labels), False]).take(codes[0])
    frequencies = rows.get_moments()[0].astype(np.int64)
    if row_indices is not None:
        frequencies = frequencies.take(row_indices)
        if multiplicities is not None:
            frequencies = frequencies * multiplicities
    locate_missing = partial(_locate_first_missing, task_input, decoded, ignored_labels)
    is_included, system_counters = apply_missing_policy(
        task_input, (codes == NO_LABEL_CODE) & ~is_padding, frequencies, locate_missing
    )
    system_counters = [
        {**counters, "ignored_rows": is_padding * frequencies} for counters in system_counters
    ]
    if row_indices is not None:
        system_counters = [
            {
                name: sum_by_index(row_indices, entry_counts, rows.row_count)
                for name, entry_counts in counters.items()
            }
            for counters in system_counters
        ]
    return np.flatnonzero(is_included & ~is_padding), system_counters


def apply_declared_labels(
    labels: Sequence[Label], codes: Array, options: InputOptions, ignored_labels: Sequence[Label]
) -> tuple[tuple[Label, ...], Array, tuple[Label, ...]]:
    """Apply the `labels` and `names` options to `codes`, which index `labels`.

    Return the declared labels, `codes` as indices into them, and the labels that are not listed.
    """
    used_codes = find_used_codes(codes)
    used_labels = [labels[code] for code in used_codes.tolist()]
    requested_labels = options.get("labels")
    if "names" in options:
        class_names = get_class_names(options)
        known_names = set(class_names.values())
        for label in used_labels:
            if label not in class_names and label not in known_names:
                raise make_unnamed_class_error(label, class_names)
        used_labels = [_get_class_name(class_names, label) for label in used_labels]
        if requested_labels is None:
            requested_labels = [
                name for class_id, name in class_names.items() if class_id not in ignored_labels
            ]
        else:
            requested_labels = [
                label if label in known_names else _get_class_name(class_names, label)
                for label in validate_declared_labels(requested_labels)
            ]
    declared_labels = validate_declared_labels(requested_labels, used_labels)
    code_by_label = index_labels(declared_labels)
    code_map = np.full(len(labels) + 1, NO_LABEL_CODE)
    code_map[used_codes] = [code_by_label.get(label, NO_LABEL_CODE) for label in used_labels]
    unlisted_labels = sort_labels(label for label in used_labels if label not in code_by_label)
    return declared_labels, code_map.take(codes), unlisted_labels


def _get_class_name(class_names: Mapping[int, Label], label: Label) -> Label:
    """Return the name of a class id, or `label` itself if it has none."""
    return class_names.get(label, label) if isinstance(label, int) else label


def _locate_first_missing(
    task_input: TaskInput, decoded: DecodedLabels, ignored_labels: Sequence[Label], input_index: int
) -> str:
    """Format the location of an input's first missing value outside the padding."""
    true_codes, categories = encode_column(decoded.columns[0])
    is_padding = np.array([label in ignored_labels for label in categories]).take(true_codes)
    is_missing = get_missing_mask(decoded.columns[input_index]) & ~is_padding
    row_index, token_index = decoded.locate_entry(int(is_missing.argmax()))
    if decoded.lengths is None:
        return task_input.format_location(input_index, row_index)
    return task_input.format_token_location(input_index, row_index, token_index)


def _infer_positive_label(decoded: DecodedLabels, options: InputOptions) -> str | None:
    """Return the serialized positive class, if a threshold or named ids 0 and 1 determine it."""
    positive_label = decoded.positive_label
    if "names" in options:
        class_names = get_class_names(options)
        if positive_label is None and set(class_names) == {0, 1}:
            positive_label = 1
        if positive_label is not None:
            positive_label = _get_class_name(class_names, positive_label)
    return None if positive_label is None else serialize_positive_label(positive_label)


def _collect_scored_rows(
    decoded: DecodedLabels, rows: RowMetadata, ignored_labels: Sequence[Label]
) -> BinaryScores:
    """Return the first system's scores, for the entries that have a truth and a score."""
    assert decoded.first_scores is not None
    codes, categories = encode_column(decoded.columns[0])
    labels = normalize_labels(categories)
    is_positive = np.array([label == decoded.positive_label for label in labels]).take(codes)
    is_labeled = np.array([label not in (None, *ignored_labels) for label in labels]).take(codes)
    weights = None
    if not (rows.weight is rows.frequency is None):
        weights = get_weights(rows.get_moments())
        weights = weights if decoded.lengths is None else weights.repeat(decoded.lengths)
    scores = decoded.first_scores * 1.0
    return BinaryScores(is_positive, scores, weights).take(is_labeled & (scores == scores))


def _describe_decisions(
    decoded: DecodedLabels, system_index: int, kept_indices: Array | None, decision_indices: Array
) -> dict[str, Array]:
    """Return the token index, score and priority of the selected decisions, where available."""
    entry_indices = decision_indices
    if kept_indices is not None:
        entry_indices = kept_indices.take(decision_indices)
    columns = {}
    if decoded.lengths is not None:
        row_offsets = compute_offsets(decoded.lengths)
        row_indices = np.searchsorted(row_offsets, entry_indices, "right") - 1
        columns["token"] = entry_indices - row_offsets.take(row_indices)
    if get_scores := decoded.score_getters[system_index]:
        columns["score"], columns[PRIORITY_COLUMN] = get_scores(entry_indices)
    return columns


TASK = Task(
    "multiclass",
    match_labels,
    to_canonical,
    frozenset({"labels", "names", "threshold", "score_label", "class_axis", "ignore"}),
    infer_options=infer_matrix_class_axis,
    inferred_options=("class_axis",),
    has_true_negatives=True,
    labels_are_values=True,
    has_row_mean=False,
    count_margins=count_margins,
)
