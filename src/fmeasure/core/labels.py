"""Normalization and validation of labels: integers, booleans or strings, compared exactly."""

import datetime
import enum
import numbers
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from fmeasure.core.errors import InputError, InputTypeError
from fmeasure.core.formatting import format_list, format_option, format_value
from fmeasure.core.types import Data

type Label = int | str
NO_LABELS: tuple[Label, ...] = ()


def normalize_label(value: Data) -> Label | None:
    """Convert a scalar to a built-in int, bool or str, or to None if it is a missing value."""
    if type(value) in (int, str, bool) or value is None:
        return value
    if isinstance(value, enum.Enum):
        return normalize_label(value.value)
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if getattr(value, "ndim", 0) == 0 and is_missing(value):
        return None
    if isinstance(value, numbers.Number) and not isinstance(value, (complex, np.complexfloating)):
        return _to_integer_label(value)
    if isinstance(value, (datetime.date, np.datetime64)):
        return str(np.datetime_as_string(np.datetime64(value), unit="auto"))
    if getattr(value, "ndim", None) == 0 and type(item := value.item()) is not type(value):
        return normalize_label(item)
    raise InputError(
        f"{format_value(value)} has type {type(value).__name__}, which cannot be a label. "
        "Use integers, booleans or strings, for example by applying str().",
        code="invalid_type",
    )


def is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, or pandas' NA or NaT."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _to_integer_label(number: Any) -> int:
    """Convert `number` to int. Raise `InputError` if it is infinite or fractional."""
    if abs(number) == float("inf") or number != int(number):
        raise InputError(
            f"{number} is not an integer, so the values look like scores rather than labels. "
            "Apply a threshold (threshold=0.5 in evaluate), or select one with best_threshold. If "
            "they are ordinal labels, such as half-star ratings, convert them to strings.",
            code="invalid_label",
        )
    return int(number)


def normalize_labels(values: Sequence[Any]) -> Sequence[Any]:
    """Apply `normalize_label` to each value. Return `values` itself if none needs conversion."""
    if set(map(type, values)) <= {int, str, bool}:
        return values
    return [normalize_label(value) for value in values]


def serialize_positive_label(label: Label) -> str:
    """Return `label` as `CountSettings.positive_label` stores it. True becomes "1"."""
    return str(label * 1)  # The product converts a bool to int, and leaves int and str unchanged.


def sort_labels(labels: Iterable[Label]) -> tuple[Label, ...]:
    """Return the sorted unique labels, converting booleans to int if mixed with integers.

    Raise `InputError` if strings are mixed with numbers.
    """
    labels = list(labels)
    label_types = set(map(type, labels))
    if str in label_types and len(label_types) > 1:
        text_label = next(label for label in labels if isinstance(label, str))
        numeric_label = next(label for label in labels if not isinstance(label, str))
        raise InputError(
            f"The labels mix text ({format_value(text_label)}) with numbers ({numeric_label}), "
            "which never compare equal. Convert all labels to one type.",
            code="label_conflict",
        )
    return tuple(sorted(dict.fromkeys(map(int, labels) if len(label_types) > 1 else labels)))


def to_label_list(values: Data, option_name: str) -> list[Label]:
    """Convert an option's value (None, one label or a collection) to a list of labels."""
    is_scalar = isinstance(values, (str, bytes)) or not isinstance(values, Iterable)
    if is_scalar or getattr(values, "ndim", 1) == 0:
        values = () if values is None else (values,)
    raw_labels = values.tolist() if isinstance(values, np.ndarray) else list(values)
    labels = list(normalize_labels(raw_labels))
    if None in labels:
        raise InputError(
            f"{format_option(option_name)} contains a missing value at index "
            f"{labels.index(None)}. Remove it.",
            code="invalid_option",
        )
    return labels


def validate_declared_labels(
    values: Data, observed_labels: Sequence[Label] = ()
) -> tuple[Label, ...]:
    """Return the `labels` option, validated as nonempty, unique and of the observed type."""
    labels = to_label_list(values, "labels")
    if not labels:
        raise InputError(
            f"{format_option('labels')} is empty. List the labels to score, or omit the option.",
            code="invalid_option",
        )
    sort_labels([*labels, *observed_labels[:1]])  # Raises if text and numbers are mixed.
    if len(set(labels)) < len(labels):
        duplicates = [label for label, count in Counter(labels).items() if count > 1]
        raise InputError(
            f"{format_option('labels')} repeats {format_list(duplicates)}. List each label once.",
            code="invalid_option",
        )
    return tuple(labels)


def index_labels(labels: Iterable[Label]) -> dict[Label, int]:
    """Map each label to its index."""
    return {label: i for i, label in enumerate(labels)}


def is_binary(labels: Collection[Label]) -> bool:
    """Return whether the labels are 0/1, -1/1 or False/True, so that 1 is the positive label."""
    return len(labels) <= 2 and (set(labels) <= {0, 1} or set(labels) <= {-1, 1})


def resolve_positive_label(
    labels: Sequence[Label], positive: Label | None, option_name: str = "positive"
) -> Label:
    """Return the label that high scores predict: `positive` if valid, or 1 for binary labels."""
    if positive is None:
        if not is_binary(labels):
            suggestions = " or ".join(format_option(option_name, label) for label in labels[:3])
            raise InputTypeError(
                f"The labels are {format_list(labels)}. Specify the positive label, which high "
                f"scores predict: {suggestions}.",
                code="missing_option",
            )
        return True if labels and isinstance(labels[0], bool) else 1
    if positive in labels:
        return labels[labels.index(positive)]
    may_be_absent = len(labels) <= 1 or (is_binary(labels) and positive == 1)
    if not may_be_absent or find_similar_labels(positive, labels):
        raise make_unknown_label_error(option_name, positive, labels)
    sort_labels([positive, *labels])  # Raises if text and numbers are mixed.
    return positive


def find_similar_labels(label: Label, labels: Iterable[Label]) -> list[Label]:
    """Return the `labels` that differ from `label` only in case, whitespace or type."""
    return [candidate for candidate in labels if fold_label(candidate) == fold_label(label)]


def fold_label(label: Label) -> str:
    """Return `label` as a case-folded string with normalized whitespace."""
    return " ".join(str(label).split()).casefold()


def make_unknown_label_error(
    option_name: str, label: Label, labels: Collection[Label]
) -> InputError:
    """Return the error for an option whose value, `label`, is not in `labels`."""
    if similar_labels := find_similar_labels(label, labels):
        hint = f"Did you mean {format_value(similar_labels[0])}?"
    else:
        hint = f"The labels are {format_list(labels, max_items=10)}."
    return InputError(
        f"{format_option(option_name, label)} is not a label in the data. {hint}",
        code="unknown_label",
    )
