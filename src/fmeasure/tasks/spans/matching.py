"""One-to-one matching of gold and predicted spans, and classification of the errors."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fmeasure.core.arrays import find_run_starts
from fmeasure.core.errors import InputError
from fmeasure.core.sparse_counts import NO_LABEL_CODE, PARTIAL_MATCH_CODE
from fmeasure.core.types import Array

INT64_LIMIT = 1 << 63


class Spans(NamedTuple):
    """Distinct spans sorted by start, on one axis that runs through all rows."""

    row_indices: Array
    starts: Array
    ends: Array  # exclusive
    label_codes: Array

    def take(self, indices: Array) -> Spans:
        """Return the spans at `indices`."""
        return Spans(*(values.take(indices) for values in self))


class SpanPairs(NamedTuple):
    """One decision per pair of spans and per unpaired span."""

    row_indices: Array
    cells: Array  # (2, decisions): the gold and the predicted label code
    span_indices: Array  # (2, decisions): the gold and the predicted span, or NO_LABEL_CODE


def pair_spans(gold: Spans, pred: Spans, accept_overlap: bool) -> SpanPairs:
    """Pair the matches first, then spans of the wrong type, then those with wrong boundaries."""
    if accept_overlap:
        matchers = [_find_overlapping_spans, _find_equal_boundaries]
    else:
        matchers = [find_identical_spans, _find_equal_boundaries, _find_overlapping_spans]
    unpaired_gold = np.arange(len(gold.starts))
    unpaired_pred = np.arange(len(pred.starts))
    index_blocks = []
    pair_count = partial_match_count = 0
    for find_pairs in matchers:
        if len(unpaired_gold) and len(unpaired_pred):
            gold_indices, pred_indices = find_pairs(
                gold.take(unpaired_gold), pred.take(unpaired_pred)
            )
            index_blocks.append(
                [unpaired_gold.take(gold_indices), unpaired_pred.take(pred_indices)]
            )
            unpaired_gold = np.delete(unpaired_gold, gold_indices)
            unpaired_pred = np.delete(unpaired_pred, pred_indices)
            pair_count += len(gold_indices)
            if find_pairs is _find_overlapping_spans and not accept_overlap:
                partial_match_count = len(gold_indices)
    index_blocks.append([unpaired_gold, np.full(len(unpaired_gold), NO_LABEL_CODE)])
    index_blocks.append([np.full(len(unpaired_pred), NO_LABEL_CODE), unpaired_pred])
    gold_indices, pred_indices = span_indices = np.concatenate(index_blocks, axis=1)
    # NO_LABEL_CODE (-1) indexes the appended element.
    cells = np.array(
        [
            np.append(gold.label_codes, NO_LABEL_CODE).take(gold_indices),
            np.append(pred.label_codes, NO_LABEL_CODE).take(pred_indices),
        ]
    )
    cells[1, pair_count - partial_match_count : pair_count] = PARTIAL_MATCH_CODE
    row_indices = np.maximum(
        np.append(gold.row_indices, 0).take(gold_indices),
        np.append(pred.row_indices, 0).take(pred_indices),
    )
    return SpanPairs(row_indices, cells, span_indices)


def find_identical_spans(gold: Spans, pred: Spans) -> tuple[Array, Array]:
    """Return the gold and predicted indices of spans with the same boundaries and label."""
    return _find_equal_boundaries(gold, pred, compare_labels=True)


def _find_equal_boundaries(
    gold: Spans, pred: Spans, compare_labels: bool = False
) -> tuple[Array, Array]:
    """Return the gold and predicted indices of spans with the same start and end."""
    starts = np.concatenate((gold.starts, pred.starts))
    if not len(starts):
        return starts, starts
    lengths = np.concatenate((gold.ends, pred.ends)) - starts
    label_codes = np.concatenate((gold.label_codes, pred.label_codes))
    start_limit, length_limit, label_limit = [
        values.item(values.argmax()) + 1 for values in (starts, lengths, label_codes)
    ]
    if start_limit * length_limit * label_limit >= INT64_LIMIT:
        raise InputError(
            "There are too many spans for one call. Count them in batches and add the counts.",
            code="limit_exceeded",
        )
    keys = starts * length_limit + lengths
    if compare_labels:
        keys = keys * label_limit + label_codes
    order = keys.argsort(kind="stable")  # merges the two sorted runs
    sorted_keys = keys.take(order)
    left, right = order[:-1], order[1:]
    gold_count = len(gold.starts)
    is_pair = (sorted_keys[1:] == sorted_keys[:-1]) & (left < gold_count) & (right >= gold_count)
    pair_indices = is_pair.nonzero()[0]
    return left.take(pair_indices), right.take(pair_indices) - gold_count


def _find_overlapping_spans(gold: Spans, pred: Spans) -> tuple[Array, Array]:
    """Return the indices of a maximum matching of overlapping spans with the same label."""
    axis_length = int(max(gold.ends.max(), pred.ends.max())) + 1
    gold_count = len(gold.starts)
    # Shift each label to a disjoint range, so that spans of different labels never overlap.
    shifts = np.append(gold.label_codes, pred.label_codes) * np.int64(axis_length)
    starts = shifts + np.append(gold.starts, pred.starts)
    ends = shifts + np.append(gold.ends, pred.ends)
    order = np.argsort(starts, kind="stable")
    starts, ends = starts.take(order), ends.take(order)
    is_gold = order < gold_count

    # Most connected components are one gold and one predicted span, and need no search.
    component_ids = np.append(0, (starts[1:] >= np.maximum.accumulate(ends)[:-1]).cumsum())
    component_sizes = np.bincount(component_ids)
    pair_starts = find_run_starts(component_ids)[component_sizes == 2]
    pair_starts = pair_starts[is_gold[pair_starts] != is_gold[pair_starts + 1]]
    ambiguous_indices = np.flatnonzero(component_sizes.take(component_ids) > 2)
    sweep_inputs = (values.take(ambiguous_indices).tolist() for values in (starts, ends, is_gold))
    sweep_pairs = np.array(list(_match_by_sweep(*sweep_inputs)), np.int64).reshape(-1, 2).T
    pairs = np.concatenate(
        [[pair_starts, pair_starts + 1], ambiguous_indices.take(sweep_pairs)], axis=1
    )
    gold_indices, pred_indices = np.sort(order.take(pairs), axis=0)
    return gold_indices, pred_indices - gold_count


def _match_by_sweep(
    starts: list[int], ends: list[int], is_gold: list[bool]
) -> Iterator[tuple[int, int]]:
    """Yield the index pairs of a maximum matching of overlapping spans sorted by start.

    The span that ends first is paired with the other input's open span that ends first. Any other
    partner could be exchanged for that one without loss, so the matching is maximum.
    """
    open_heaps: list[list[tuple[int, int]]] = [[], []]  # of (end, index), indexed by is_gold
    is_processed = [False] * len(starts)
    next_index = 0
    for i in sorted(range(len(ends)), key=ends.__getitem__):
        while next_index < len(starts) and starts[next_index] < ends[i]:
            heapq.heappush(open_heaps[is_gold[next_index]], (ends[next_index], next_index))
            next_index += 1
        candidates = open_heaps[not is_gold[i]]
        while candidates and not is_processed[i]:
            _, j = heapq.heappop(candidates)
            if not is_processed[j]:
                is_processed[i] = is_processed[j] = True
                yield i, j
        is_processed[i] = True
