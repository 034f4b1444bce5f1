"""Field-by-field comparison of JSON values. A field's path is its label."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_value
from fmeasure.core.labels import index_labels, sort_labels
from fmeasure.core.sparse_counts import NO_LABEL_CODE, PARTIAL_MATCH_CODE
from fmeasure.core.types import Array
from fmeasure.inputs.canonical import is_missing_row, to_row_list
from fmeasure.inputs.containers import to_object_rows
from fmeasure.inputs.inference.alignment import align_objects
from fmeasure.tasks.base import (
    Decisions,
    ErrorKinds,
    MatchResult,
    Task,
    TaskInput,
    apply_missing_policy_to_rows,
    make_settings,
)

MAX_DEPTH = 100  # of nested objects and lists
DEPTH_CHECK_LEVEL = 8  # few records reach it, so few pay for measuring their depth
MAX_ITEM_PAIRS = 1_000_000  # pairs of unequal list items that one row may compare
ROOT_PATH = "(value)"  # the path of a record that is not an object
CORRECT, INCORRECT, MISSING, SPURIOUS = range(4)  # the outcome of one field
LEAF_TYPES = frozenset({str, int, float, bool})
CONTAINER_TYPES = frozenset({dict, list})
# Types that need no normalization. float is not among them, because it may be NaN.
NORMALIZED_TYPES = frozenset({str, int, bool, type(None), *CONTAINER_TYPES})
# Chat models wrap JSON in a Markdown code fence.
CODE_FENCE_PATTERN = re.compile(r"\s*```(?:json)?(.*)```\s*", re.DOTALL | re.IGNORECASE)

# A flat list of four slots per field: path, outcome, true value and predicted value. With a tuple
# per field, garbage collection would take longer than the comparison.
type Fields = list[Any]

SLOTS_PER_FIELD = 4
PATH_SLOT, OUTCOME_SLOT, TRUE_SLOT, PREDICTED_SLOT = range(SLOTS_PER_FIELD)


def match_records(task_input: TaskInput) -> MatchResult:
    """Compare the fields of each predicted record with those of the true record."""
    inputs = list(map(to_row_list, task_input.values))
    is_missing = np.array([list(map(is_missing_row, values)) for values in inputs], bool)
    rows, is_included, system_counters = apply_missing_policy_to_rows(task_input, is_missing)
    truth, is_unparsed = _parse_json_rows(inputs[0])
    if (is_unparsed & is_included).any():
        row_index = int((is_unparsed & is_included).argmax())
        raise InputError(
            f"{task_input.format_location(0, row_index)} is not JSON: "
            f"{format_value(inputs[0][row_index])}. Correct its syntax.",
            code="malformed_file",
        )
    comparisons = []
    for input_index, values in enumerate(inputs[1:], 1):
        pred, is_unparsed = _parse_json_rows(values)
        counters = {
            **system_counters[input_index - 1],
            "unparsed_predictions": is_unparsed * rows.get_moments()[0],
        }
        fields, row_indices = _compare_rows(task_input, input_index, truth, pred, is_included)
        comparisons.append((fields, row_indices, counters))
    labels = sort_labels(
        path or ROOT_PATH
        for fields, _, _ in comparisons
        for path in set(fields[PATH_SLOT::SLOTS_PER_FIELD])
    )
    code_by_path = {
        **index_labels(labels),
        "": labels.index(ROOT_PATH) if ROOT_PATH in labels else NO_LABEL_CODE,
    }
    systems = [
        _make_decisions(fields, row_indices, code_by_path, counters)
        for fields, row_indices, counters in comparisons
    ]
    return MatchResult(make_settings(TASK.name, task_input), labels, rows, systems)


def _parse_json_rows(rows: Sequence[Any]) -> tuple[list[Any], Array]:
    """Parse the rows that are JSON text. Return all values, and a mask of the invalid JSON."""
    values = list(rows)
    is_unparsed = np.zeros(len(rows), bool)
    for i, row in enumerate(rows):
        if isinstance(row, (str, bytes)):
            try:
                fence_match = isinstance(row, str) and CODE_FENCE_PATTERN.fullmatch(row)
                values[i] = json.loads(fence_match[1] if fence_match else row)
            except ValueError, RecursionError:
                values[i] = None
                is_unparsed[i] = True
    return values, is_unparsed


def _compare_rows(
    task_input: TaskInput,
    input_index: int,
    truth: Sequence[Any],
    pred: Sequence[Any],
    is_included: Array,
) -> tuple[Fields, Array]:
    """Return the fields of all included rows, and the row index of each field."""
    fields: Fields = []
    row_ends = []
    for row_index, is_row_included in enumerate(is_included.tolist()):
        try:
            if is_row_included:
                _RecordComparator().compare_values(truth[row_index], pred[row_index], "", fields)
        except RecursionError:
            raise InputError(
                f"{task_input.format_location(input_index, row_index)} is nested deeper than the "
                f"limit of {MAX_DEPTH} levels. Flatten it.",
                code="limit_exceeded",
            ) from None
        except InputError as error:
            raise InputError(
                f"{task_input.format_location(input_index, row_index)}: {error}", code=error.code
            ) from None
        row_ends.append(len(fields) // SLOTS_PER_FIELD)
    return fields, np.repeat(np.arange(len(row_ends)), np.diff([0, *row_ends]))


def _make_decisions(
    fields: Fields,
    row_indices: Array,
    code_by_path: Mapping[Any, int],
    counters: Mapping[str, Array],
) -> Decisions:
    """Make one decision per field."""
    paths = fields[PATH_SLOT::SLOTS_PER_FIELD]
    label_codes = np.fromiter(map(code_by_path.__getitem__, paths), np.int64, len(row_indices))
    outcomes = np.array(fields[OUTCOME_SLOT::SLOTS_PER_FIELD], np.int8)
    true_codes = np.where(outcomes == SPURIOUS, NO_LABEL_CODE, label_codes)
    predicted_codes = np.select(
        [outcomes == INCORRECT, outcomes == MISSING],
        [PARTIAL_MATCH_CODE, NO_LABEL_CODE],
        label_codes,
    )
    return Decisions(
        np.array([true_codes, predicted_codes]),
        row_indices=row_indices,
        counters=counters,
        describe=partial(_describe_decisions, fields),
    )


def _describe_decisions(fields: Fields, decision_indices: Array) -> dict[str, list[Any]]:
    """Return the path, true value and predicted value of the selected decisions."""
    paths, truth, predicted = (
        [fields[i] for i in (SLOTS_PER_FIELD * decision_indices + slot).tolist()]
        for slot in (PATH_SLOT, TRUE_SLOT, PREDICTED_SLOT)
    )
    return {"field": [path or ROOT_PATH for path in paths], "truth": truth, "predicted": predicted}


def _normalize_value(value: Any) -> Any:
    """Convert `value` to a dict, a list, a leaf or None. Only null and NaN count as missing."""
    if type(value) is float:
        return value if value == value else None
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (list, tuple, set, frozenset)):
        return list(value)
    return None if is_missing_row(value) else value


class _RecordComparator:
    """The comparison of one row, which counts list item pairs against `MAX_ITEM_PAIRS`."""

    def __init__(self) -> None:
        self.item_pair_count = 0
        self.depth = 0

    def compare_values(self, true: Any, predicted: Any, path: str, fields: Fields) -> None:
        """Compare two values recursively, and append the outcome of each leaf to `fields`."""
        if type(true) not in NORMALIZED_TYPES:
            true = _normalize_value(true)
        if type(predicted) not in NORMALIZED_TYPES:
            predicted = _normalize_value(predicted)
        value_type = type(predicted if true is None else true)
        are_compatible = true is None or predicted is None or type(predicted) is value_type
        if value_type in CONTAINER_TYPES and are_compatible:
            self.depth += 1
            if self.depth == DEPTH_CHECK_LEVEL:
                _validate_depth([true, predicted], MAX_DEPTH - self.depth + 1)
            if value_type is dict:
                self._compare_objects(
                    true or {}, predicted or {}, f"{path}." if path else "", fields
                )
            else:
                for true_item, predicted_item in self._pair_items(true or [], predicted or []):
                    self.compare_values(true_item, predicted_item, path, fields)
            self.depth -= 1
        elif value_type in CONTAINER_TYPES or type(predicted) in CONTAINER_TYPES:
            # The structures differ, so no field can match.
            self.compare_values(true, None, path, fields)
            self.compare_values(None, predicted, path, fields)
        elif true is None or predicted is None:
            if true is not predicted:
                fields += path, SPURIOUS if true is None else MISSING, true, predicted
        else:
            is_equal = true == predicted and (type(true) is bool) == (type(predicted) is bool)
            fields += path, CORRECT if is_equal else INCORRECT, true, predicted

    def _compare_objects(
        self, true: dict[Any, Any], predicted: dict[Any, Any], prefix: str, fields: Fields
    ) -> None:
        """Compare two objects key by key."""
        for key, true_value in true.items():
            predicted_value = predicted.get(key)
            # Equal leaves are by far the most common case, so they skip the recursive call.
            if (
                type(true_value) is type(predicted_value)
                and type(true_value) in LEAF_TYPES
                and true_value == predicted_value
            ):
                fields += f"{prefix}{key}", CORRECT, true_value, predicted_value
            else:
                self.compare_values(true_value, predicted_value, f"{prefix}{key}", fields)
        for key, predicted_value in predicted.items():
            if key not in true:
                self.compare_values(None, predicted_value, f"{prefix}{key}", fields)

    def _pair_items(self, true: list[Any], predicted: list[Any]) -> Iterable[tuple[Any, Any]]:
        """Pair list items so that the most fields match. A leftover item is paired with None.

        Equal items are paired first, which never lowers the optimum.
        """
        if len(true) == len(predicted) and repr(true) == repr(predicted):
            return zip(true, predicted, strict=True)
        predicted_by_key = defaultdict(list)
        for item in predicted:
            predicted_by_key[_make_equality_key(item)].append(item)
        pairs = []
        unpaired_true = []
        for item in true:
            if equal_items := predicted_by_key.get(_make_equality_key(item)):
                pairs.append((item, equal_items.pop()))
            else:
                unpaired_true.append(item)
        unpaired_predicted = [*items for items in predicted_by_key.values()]
        # Sorting makes tie-breaking independent of the order of the items.
        unpaired_true.sort(key=repr)
        unpaired_predicted.sort(key=repr)
        assignment = self._solve_assignment(unpaired_true, unpaired_predicted)
        pairs += [
            (item, unpaired_predicted[assignment[i]] if i in assignment else None)
            for i, item in enumerate(unpaired_true)
        ]
        assigned_indices = set(assignment.values())
        return pairs + [
            (None, item) for j, item in enumerate(unpaired_predicted) if j not in assigned_indices
        ]

    def _solve_assignment(self, true: list[Any], predicted: list[Any]) -> dict[int, int]:
        """Map indices of `true` to indices of `predicted`, maximizing the matched fields."""
        has_only_leaves = (
            set(map(type, true)) <= LEAF_TYPES or set(map(type, predicted)) <= LEAF_TYPES
        )
        pair_count = len(true) * len(predicted)
        if has_only_leaves or pair_count < 2:
            return {i: i for i in range(min(len(true), len(predicted)))}
        self.item_pair_count += pair_count
        if self.item_pair_count > MAX_ITEM_PAIRS:
            raise InputError(
                f"its lists have more than {MAX_ITEM_PAIRS:,} pairs of unequal items. Pass long "
                "lists with one row per item, or as objects keyed by an id.",
                code="limit_exceeded",
            )
        match_counts = np.array(
            [
                [self._count_matched_fields(true_item, item) for item in predicted]
                for true_item in true
            ]
        )
        best_indices = match_counts.argmax(axis=1).tolist()
        if max(Counter(best_indices).values()) == 1:  # without conflicts, greedy is optimal
            return dict(enumerate(best_indices))
        true_indices, predicted_indices = linear_sum_assignment(match_counts, maximize=True)
        return dict(zip(true_indices.tolist(), predicted_indices.tolist(), strict=True))

    def _count_matched_fields(self, true: Any, predicted: Any) -> int:
        """Count the fields that are correct if these two values are paired."""
        if type(true) is type(predicted) is dict:
            match_count = 0
            for key, true_value in true.items():
                predicted_value = predicted.get(key)
                if type(true_value) is type(predicted_value) and type(true_value) in LEAF_TYPES:
                    match_count += true_value == predicted_value
                elif predicted_value is not None:
                    match_count += self._count_matched_fields(true_value, predicted_value)
            return match_count
        fields: Fields = []
        self.compare_values(true, predicted, "", fields)
        return fields[OUTCOME_SLOT::SLOTS_PER_FIELD].count(CORRECT)


def _validate_depth(values: list[Any], max_depth: int) -> None:
    """Raise RecursionError if any of `values` has more than `max_depth` levels of containers."""
    for _ in range(max_depth + 1):
        containers = [x for x in map(_normalize_value, values) if type(x) in CONTAINER_TYPES]
        if not containers:
            return
        values = [*(item.values() if type(item) is dict else item) for item in containers]
    raise RecursionError


def _make_equality_key(item: Any) -> object:
    """Return a key that is equal for matching leaves, and for containers with the same repr."""
    if type(item) not in LEAF_TYPES:
        item = _normalize_value(item)
    return (type(item) is bool, item) if type(item) in LEAF_TYPES else repr(item)


TASK = Task(
    "records",
    match_records,
    to_object_rows,
    frozenset({"empty"}),
    row_noun="record",
    row_type="json",
    infer_options=partial(align_objects, is_id_scored=True),
    label_noun="field",
    default_average="micro",
    error_kinds=ErrorKinds(
        false_negative="missing", false_positive="spurious", partial_match="wrong"
    ),
)
