"""SQuAD token F1 and ROUGE: a predicted text against one or more references."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.arrays import Segments, find_run_starts
from fmeasure.core.errors import InputError, InputTypeError
from fmeasure.core.formatting import format_value
from fmeasure.core.options import Option
from fmeasure.core.sparse_counts import compute_outcomes_from_sizes, get_weights
from fmeasure.core.types import Array
from fmeasure.inputs.canonical import is_missing_row, to_row_list
from fmeasure.inputs.containers import to_object_rows
from fmeasure.inputs.inference.alignment import align_objects
from fmeasure.inputs.list_cells import STRING_LIST_PATTERN
from fmeasure.kernels.text import LONGEST_COMMON_SUBSEQUENCE
from fmeasure.tasks import tokenization
from fmeasure.tasks.base import (
    PRIORITY_COLUMN,
    MatchResult,
    Task,
    TaskInput,
    apply_missing_policy_to_rows,
    make_settings,
)
from fmeasure.tasks.overlaps import make_overlap_decisions

LABELS = ("tokens",)
TRUE_COUNT_INDEX = 2  # on the (matched, predicted, true) axis


TOKENIZER_OPTION = Option(
    "tokenizer", "For text, a function from a string to its tokens.", flag_type=None
)


def match_texts(
    task_name: str,
    default_tokenizer: tokenization.BuiltinTokenizer,
    ngram_size: int,
    task_input: TaskInput,
) -> MatchResult:
    """Count the token overlap of each predicted text with its best reference."""
    custom_tokenizer: Any = task_input.options.get("tokenizer")
    if custom_tokenizer is not None and not callable(custom_tokenizer):
        raise InputTypeError(
            "tokenizer= must be a function from a string to its tokens.", code="invalid_option"
        )
    references, reference_row_indices, is_truth_missing = _read_references(task_input)
    predictions = [_read_predictions(task_input, i) for i in range(1, len(task_input.values))]
    if default_tokenizer is tokenization.ROUGE_TOKENIZER:
        _validate_untokenized(task_input, references, predictions[0][0])
    rows, is_included, system_counters = apply_missing_policy_to_rows(
        task_input, np.array([is_truth_missing, *(is_missing for _, is_missing in predictions)])
    )
    row_segments = Segments(reference_row_indices, rows.row_count)
    weights = get_weights(rows.get_moments())
    is_squad = default_tokenizer is tokenization.SQUAD_TOKENIZER
    tokenizer = custom_tokenizer or default_tokenizer
    systems = []
    for (texts, is_missing), counters in zip(predictions, system_counters, strict=True):
        matched, *token_counts, is_equal = tokenization.compute_token_overlap(
            references, texts, reference_row_indices, tokenizer, ngram_size
        )
        ngram_counts = (np.maximum(counts - max(ngram_size - 1, 0), 0) for counts in token_counts)
        overlap_counts = np.array([matched, *ngram_counts])
        true_counts = overlap_counts[TRUE_COUNT_INDEX]
        # SQuAD drops a reference without tokens, unless the question has no other.
        has_only_empty = (row_segments.max(true_counts) == 0).take(reference_row_indices)
        is_candidate = (true_counts > 0) | has_only_empty | (not is_squad)
        best_indices = _select_best_references(overlap_counts, is_candidate, row_segments)
        best_counts = overlap_counts.take(best_indices, axis=1)
        # A missing prediction is a false negative even if the reference is empty.
        best_counts[TRUE_COUNT_INDEX] = np.maximum(best_counts[TRUE_COUNT_INDEX], is_missing)
        if is_squad:
            is_exact = row_segments.max(is_equal * is_candidate) * ~is_missing
            counters = {
                **counters,
                "compared_items": weights,
                "identical_items": is_exact * weights,
            }
        decisions = make_overlap_decisions(
            np.arange(rows.row_count), 0, best_counts, is_included, counters
        )
        describe = partial(
            _describe_decisions, references, best_indices, texts, best_counts, decisions.row_indices
        )
        systems.append(decisions._replace(describe=describe))
    function_name = custom_tokenizer and getattr(tokenizer, "__name__", type(tokenizer).__name__)
    settings = make_settings(task_name, task_input, function_name=function_name)
    return MatchResult(settings, LABELS, rows, systems, declared_labels=LABELS)


def _validate_untokenized(
    task_input: TaskInput, references: Sequence[str], texts: Sequence[str]
) -> None:
    """Reject tokenized summaries, which would be read as many one-word references."""
    are_single_words = len(references) > 2 * len(texts) and not any(
        " " in reference for reference in references
    )
    if are_single_words and 2 * sum(" " in text for text in texts) > len(texts):
        raise InputError(
            f"Each row of {task_input.names[0]} is a list of single words, which would be scored "
            "as separate references. Join each text's tokens with spaces.",
            code="ambiguous_input",
        )


def _describe_decisions(
    references: Sequence[str],
    best_indices: Array,
    texts: Sequence[str],
    best_counts: Array,
    decision_row_indices: Any,
    decision_indices: Array,
) -> dict[str, Any]:
    """Return the best reference, prediction, error kind and F1 of the selected decisions' rows."""
    row_indices = decision_row_indices.take(decision_indices)
    matched, predicted, true = best_counts.take(row_indices, axis=1)
    f1 = metrics.compute_fbeta(*compute_outcomes_from_sizes(matched, predicted, true))
    error_kinds = np.select([matched > 0, predicted == 0], ["partly right", "missed"], "wrong")
    return {
        "truth": [references[i] for i in best_indices.take(row_indices).tolist()],
        "predicted": [texts[i] for i in row_indices.tolist()],
        "kind": error_kinds.tolist(),
        "f": f1.tolist(),
        PRIORITY_COLUMN: -f1,
    }


def _select_best_references(
    overlap_counts: Array, is_candidate: Array, row_segments: Segments
) -> Array:
    """Return the index of each row's first candidate reference with the highest F1."""
    if len(is_candidate) == row_segments.segment_count:
        return np.arange(row_segments.segment_count)
    matched, predicted, true = overlap_counts
    half_f1 = np.where(
        is_candidate, metrics.fill_nan(metrics.divide_or_nan(matched, predicted + true), 0.0), -1
    )
    top_indices = np.flatnonzero(
        half_f1 == row_segments.max(half_f1).take(row_segments.segment_ids)
    )
    return top_indices.take(find_run_starts(row_segments.segment_ids.take(top_indices)))


def _read_references(task_input: TaskInput) -> tuple[Sequence[str], Array, Array]:
    """Return the flattened references, the row index of each, and a mask of the missing rows."""
    rows = to_row_list(task_input.values[0])
    row_types = set(map(type, rows))
    is_missing = np.zeros(len(rows), bool)
    if row_types <= {str}:
        if rows and all(map(STRING_LIST_PATTERN.fullmatch, rows)):
            raise InputError(
                f"{task_input.format_location(0, 0)} is {format_value(rows[0])}, a list that was "
                "saved as text. Parse each row with ast.literal_eval or json.loads first.",
                code="ambiguous_input",
            )
        return rows, np.arange(len(rows)), is_missing
    if row_types != {list}:
        is_missing = np.array(list(map(is_missing_row, rows)))
        rows = list(map(_to_reference_list, rows))
    rows = [row or [""] for row in rows]
    references = [*row for row in rows]
    row_indices = np.repeat(np.arange(len(rows)), np.fromiter(map(len, rows), np.int64, len(rows)))
    if not set(map(type, references)) <= {str}:
        references = [
            _to_text(reference, task_input, 0, row_index)
            for reference, row_index in zip(references, row_indices.tolist(), strict=True)
        ]
    return references, row_indices, is_missing


def _to_reference_list(references: Any) -> list[Any]:
    """Convert one row of the truth to a list of references, which is empty if it is missing."""
    if isinstance(references, dict):  # the layout of the SQuAD datasets
        references = references.get("answers", references)
    if isinstance(references, dict):
        references = references.get("text", references)
    if isinstance(references, (list, tuple, set, np.ndarray)):
        return list(references)
    return [] if is_missing_row(references) else [references]


def _read_predictions(task_input: TaskInput, input_index: int) -> tuple[Sequence[str], Array]:
    """Return one system's texts, with "" where missing, and a mask of the missing rows."""
    rows = to_row_list(task_input.values[input_index])
    if set(map(type, rows)) <= {str}:
        return rows, np.zeros(len(rows), bool)
    texts = [
        "" if is_missing_row(row) else _to_text(row, task_input, input_index, row_index)
        for row_index, row in enumerate(rows)
    ]
    return texts, np.array(list(map(is_missing_row, rows)))


def _to_text(value: Any, task_input: TaskInput, input_index: int, row_index: int) -> str:
    """Convert a string, a number, a one-item list or a SQuAD answer object to a string."""
    if isinstance(value, (list, tuple)) and len(value) == 1:
        value = value[0]
    if isinstance(value, dict):
        value = value.get("text", value.get("prediction_text", value))
    if isinstance(value, (str, int, float)) and not is_missing_row(value):
        # A column of years with one missing value becomes floats in pandas.
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)
    raise InputError(
        f"{task_input.format_location(input_index, row_index)} contains {format_value(value)}. "
        "Pass one string per prediction, and a string or a list of strings as the truth.",
        code="invalid_type",
    )


def _make_task(
    name: str,
    title: str,
    tokenizer: tokenization.BuiltinTokenizer,
    *,
    ngram_size: int,
    default_empty: int = 0,
    row_noun: str = "text",
) -> Task:
    """Define a text task, with `title` as the metric's name in reports."""
    return Task(
        name,
        partial(match_texts, name, tokenizer, ngram_size),
        to_object_rows,
        frozenset({"empty"}),
        declared_options=(TOKENIZER_OPTION,),
        row_type="text",
        infer_options=partial(align_objects, is_id_scored=False),
        row_noun=row_noun,
        default_average="samples",
        average_titles=frozendict(samples=f"{title} {{f}}", micro=f"pooled {title} {{f}}"),
        default_empty=default_empty,
        has_classes=False,
        has_item_accuracy=True,
    )


TASKS = (
    _make_task(
        "squad",
        "SQuAD token",
        tokenization.SQUAD_TOKENIZER,
        ngram_size=1,
        default_empty=1,
        row_noun="question",
    ),
    _make_task("rouge1", "ROUGE-1", tokenization.ROUGE_TOKENIZER, ngram_size=1),
    _make_task("rouge2", "ROUGE-2", tokenization.ROUGE_TOKENIZER, ngram_size=2),
    _make_task(
        "rougeL", "ROUGE-L", tokenization.ROUGE_TOKENIZER, ngram_size=LONGEST_COMMON_SUBSEQUENCE
    ),
)
