"""Span extraction in sentences or documents, given as tags, tag ids or offsets."""

from collections.abc import Sequence, Set
from functools import partial
from typing import Any

import numpy as np

from fmeasure.core.arrays import index_optional
from fmeasure.core.errors import InputError
from fmeasure.core.options import Option, get_ignored_labels
from fmeasure.core.sparse_counts import NO_LABEL_CODE, compute_outcomes_from_sizes
from fmeasure.core.types import Array, Data
from fmeasure.inputs.canonical import CanonicalValues, Matrix, ObjectRows, RaggedLabels
from fmeasure.inputs.containers import to_canonical, to_matrix, to_object_rows
from fmeasure.inputs.encoding import Categorical
from fmeasure.inputs.inference.scores import infer_matrix_class_axis
from fmeasure.inputs.span_formats import is_span
from fmeasure.tasks.base import (
    Decisions,
    ErrorKinds,
    Margins,
    MatchResult,
    Task,
    TaskInput,
    apply_missing_policy_to_rows,
    make_settings,
)
from fmeasure.tasks.spans import matching
from fmeasure.tasks.spans.offsets import OffsetSpans
from fmeasure.tasks.spans.sequences import TaggedSpans


def convert_spans(values: Data, name: str) -> CanonicalValues:
    """Convert one input to a row per sentence, or to a padded matrix of tag ids or scores."""
    if type(values) in (list, tuple) and values:
        first_row = values[0]
        if isinstance(first_row, str) and " " not in first_row:
            return ObjectRows([values])  # a flat list of tags is one sentence
        if not (isinstance(first_row, (list, tuple)) and first_row and np.ndim(first_row[0]) == 1):
            return ObjectRows(list(values))
    canonical = to_canonical(values, name)
    if isinstance(canonical, (np.ndarray, Categorical)):
        if np.ndim(values) == 2:
            convert = to_matrix if isinstance(canonical, np.ndarray) else to_object_rows
            return convert(values, name)
        object_rows = to_object_rows(values, name)
        if isinstance(object_rows, ObjectRows) and object_rows.rows:
            return convert_spans(object_rows.rows, name)
        return object_rows
    has_offset_tuples = (
        isinstance(canonical, Matrix)
        and isinstance(values, (list, tuple))
        and type(values[0][0]) is tuple
    )
    return to_object_rows(values, name) if has_offset_tuples else canonical


def find_first_item(inputs: Sequence[CanonicalValues]) -> object:
    """Return the first tag or span in any of the inputs, or None."""
    for values in inputs:
        if isinstance(values, RaggedLabels) and len(values.items.codes):
            return values.items.categories[values.items.codes[0]]
        for row in values.rows if isinstance(values, ObjectRows) else ():
            is_collection = isinstance(row, (list, tuple, Set)) or getattr(row, "ndim", 0) > 0
            if is_collection and len(row):
                return next(iter(row))
    return None


def extract_spans(task_input: TaskInput, suffix: bool = False) -> TaggedSpans | OffsetSpans:
    """Read the spans of all inputs from tags or offsets. With `suffix`, tags look like PER-B."""
    first_items = [find_first_item([values]) for values in task_input.values]
    has_tags = any(isinstance(item, str) for item in first_items)
    if has_tags and any(isinstance(item, (tuple, dict)) for item in first_items):
        raise InputError(
            "One input has tags and another has offsets. Pass all inputs in the same format.",
            code="shape_mismatch",
        )
    first_item = next((item for item in first_items if item is not None), None)
    has_offsets = is_span(first_item) and not isinstance(task_input.values[0], Matrix)
    return OffsetSpans(task_input) if has_offsets else TaggedSpans(task_input, suffix)


def match_spans(task_input: TaskInput) -> MatchResult:
    """Pair each system's spans with the gold spans."""
    extracted = extract_spans(task_input)
    options = task_input.options
    rows, is_included, system_counters = apply_missing_policy_to_rows(
        task_input, extracted.is_missing
    )
    match_mode = options.get("match", "exact")
    frequencies = rows.get_moments()[0]
    gold, *predictions = extracted.spans
    systems = []
    for pred, span_counters, missing_counters in zip(
        predictions, extracted.get_counters(), system_counters, strict=True
    ):
        pairs = matching.pair_spans(gold, pred, accept_overlap=match_mode == "overlap")
        if not is_included.all():
            is_kept = is_included.take(pairs.row_indices)
            pairs = matching.SpanPairs(*(values.compress(is_kept, axis=-1) for values in pairs))
        counters = {name: counts * frequencies for name, counts in span_counters.items()}
        systems.append(
            Decisions(
                pairs.cells,
                row_indices=pairs.row_indices,
                counters=counters | missing_counters,
                describe=partial(_describe_decisions, extracted, pred, pairs.span_indices),
            )
        )
    settings = make_settings(
        TASK.name,
        task_input,
        match=match_mode,
        repair=options.get("repair", "conlleval"),
        scheme=extracted.scheme if "scheme" in options else None,
        ignore=get_ignored_labels(options),
    )
    schemes = (extracted.scheme,) if extracted.scheme and len(gold.row_indices) else ()
    return MatchResult(settings, extracted.labels, rows, systems, schemes=schemes)


def count_exact_margins(task_input: TaskInput, suffix: bool) -> Margins:
    """Count TP, FP and FN per span type by exact match, without classifying the errors."""
    extracted = extract_spans(task_input, suffix)
    apply_missing_policy_to_rows(task_input, extracted.is_missing)
    gold, pred = extracted.spans
    labels = extracted.labels
    weight = task_input.rows.weight
    matched_indices, _ = matching.find_identical_spans(gold, pred)
    span_counts = [
        np.bincount(spans.label_codes, index_optional(weight, spans.row_indices), len(labels))
        for spans in (gold.take(matched_indices), pred, gold)
    ]
    used_codes = np.bincount(np.concatenate([gold.label_codes, pred.label_codes])).nonzero()[0]
    return Margins(
        [labels[code] for code in used_codes.tolist()],
        compute_outcomes_from_sizes(*span_counts).take(used_codes, axis=1),
    )


def _describe_decisions(
    extracted: TaggedSpans | OffsetSpans,
    pred: matching.Spans,
    span_indices: Array,
    decision_indices: Array,
) -> dict[str, list[Any]]:
    """Return the selected decisions' gold and predicted offsets within their sentence."""
    columns = {}
    for prefix, spans, indices in zip(
        ("", "predicted_"), (extracted.spans[0], pred), span_indices, strict=True
    ):
        selected_indices = indices.take(decision_indices)
        is_present = selected_indices != NO_LABEL_CODE
        offsets = np.full((2, len(decision_indices)), None, object)
        offsets[:, is_present] = extracted.get_offsets(spans.take(selected_indices[is_present]))
        columns[f"{prefix}start"], columns[f"{prefix}end"] = offsets.tolist()
    return columns


TASK = Task(
    "spans",
    match_spans,
    convert_spans,
    frozenset({"match", "names", "ignore", "class_axis"}),
    infer_options=infer_matrix_class_axis,
    inferred_options=("class_axis",),
    declared_options=(
        Option(
            "scheme",
            "The tag scheme of spans: IO, IOB1, BIO, IOE1, IOE2, BIOES, BMES or BILOU. By default "
            "it is inferred.",
            metavar="NAME",
        ),
        Option(
            "repair",
            "Whether an invalid run of tags is read as conlleval reads it, or discarded.",
            choices=("conlleval", "discard"),
            default="conlleval",
        ),
    ),
    row_noun="sentence",
    default_average="micro",
    error_kinds=ErrorKinds(
        confused="wrong type",
        false_negative="missed",
        false_positive="spurious",
        partial_match="wrong boundary",
    ),
    has_item_accuracy=True,
    has_row_mean=False,
)
