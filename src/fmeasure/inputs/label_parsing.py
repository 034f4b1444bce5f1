"""Parsing of labels read from files as text, and the rules for which spellings are equivalent."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from typing import Any

from fmeasure.core.errors import AmbiguousInputError, Candidate, InputError
from fmeasure.core.formatting import format_list, format_option, format_value
from fmeasure.core.labels import Label

MISSING_VALUE_MARKERS = {"na", "n/a", "#n/a", "<na>", "nan", "none", "null", "?", "-", "\\n"}
UNSAVED_FORMULA_MARKER = "(a formula with no saved value)"
# Spreadsheet error values. They count as missing even in a column of string labels.
CELL_ERRORS = {UNSAVED_FORMULA_MARKER, "#N/A", "#DIV/0!", "#NAME?"}
CELL_ERRORS |= {"#REF!", "#VALUE!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
BOOLEANS = frozendict(true=True, false=False)
MAX_INTEGER_DIGITS = 200  # the same limit as in NUMBER_PATTERN
# A comma before exactly three digits may be a thousands separator, so it does not match.
NUMBER_PATTERN = re.compile(
    r"[+-]?(\d{1,200}(\.\d*|,(?!\d{3}$)\d+)?|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII
)
INTEGRAL_DECIMAL_PATTERN = re.compile(r"(-?\d+)[.,]00?", re.ASCII)
LEADING_ZERO_PATTERN = re.compile(r"0\d")
MAX_FRACTIONAL_LABELS = 100  # distinct fractions that may be classes, such as half-star ratings


def clean_text(value: object) -> str:
    """Convert `value` to a stripped, NFC-normalized string. None becomes the empty string."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    elif not isinstance(value, str):
        value = "" if value is None else str(value)
    if value.isascii():
        return value.strip()
    return unicodedata.normalize("NFC", value).strip("\ufeff\u200b").strip()


def parse_number(text: str) -> int | Decimal | None:
    """Parse `text` as a bool, an int if integral, or a Decimal. Return None for other text."""
    if text.isascii() and text.isdigit() and len(text) <= MAX_INTEGER_DIGITS:
        return int(text)
    if not NUMBER_PATTERN.fullmatch(text):
        return BOOLEANS.get(text.lower())
    number = Decimal(text.replace(",", "."))
    return int(number) if number == int(number) else number.normalize()


def normalize_loosely(text: str) -> object:
    """Return a key that ignores case, character width, a trailing period and number formatting."""
    text = unicodedata.normalize("NFKC", text).casefold()
    text = text.removesuffix(".").removesuffix("。").strip() or text
    return text if (number := parse_number(text)) is None else number


def parse_labels(
    columns: Sequence[Sequence[Any]], match: str | None, declared_labels: Collection[str] = ()
) -> list[list[Label | None]]:
    """Parse the distinct values of each column as labels, with None for missing values.

    The first column holds the true labels. `match` is "loose", "exact", or None to reject
    equivalent spellings. Among numbers, a marker such as "NA" is missing unless it is in
    `declared_labels`.
    """
    text_columns = [
        ["" if (text := clean_text(value)) in CELL_ERRORS else text for value in column]
        for column in columns
    ]
    distinct_texts = dict.fromkeys(
        text for column in text_columns for text in sorted(column) if text
    )
    number_by_text: dict[str, Any]
    if match == "loose":
        number_by_text = {
            text: None if isinstance(key := normalize_loosely(text), str) else key
            for text in distinct_texts
        }
    else:
        number_by_text = {text: parse_number(text) for text in distinct_texts}
    missing_markers = MISSING_VALUE_MARKERS - {clean_text(text).lower() for text in declared_labels}
    # Beside a numeric truth, a word such as "error" is an invalid prediction rather than a class.
    deciding_texts = {*text_columns[0], *map(clean_text, declared_labels)}
    _validate_label_types(text_columns, number_by_text)
    has_string_labels = any(
        number is None and text.lower() not in missing_markers
        for text, number in number_by_text.items()
        if text in deciding_texts
    )
    label_by_text: dict[str, Any]
    if (
        has_string_labels
        or all(number is None for number in number_by_text.values())
        or _has_numeric_codes(text_columns[0], number_by_text)
    ):
        label_by_text = _merge_spellings(distinct_texts, match)
    elif fractions := [
        text for text, number in number_by_text.items() if isinstance(number, Decimal)
    ]:
        _validate_fractional_labels(fractions, text_columns[0], number_by_text)
        # The first spelling is the label, because in another shard 1.10 may be a distinct code.
        first_spellings: dict[object, str] = {}
        label_by_text = {
            text: None if number is None else first_spellings.setdefault(number, text)
            for text, number in number_by_text.items()
        }
    else:
        label_by_text = number_by_text
    return [list(map(label_by_text.get, column)) for column in text_columns]


def is_missing_text(text: str) -> bool:
    """Return whether cleaned `text` denotes a missing value in a numeric column."""
    return not text or text.lower() in MISSING_VALUE_MARKERS or text in CELL_ERRORS


def parse_float(text: str, decimal_comma: bool) -> float | None:
    """Parse cleaned `text` as a float. Return NaN if it is missing, and None if not numeric."""
    if is_missing_text(text):
        return math.nan
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return float(text)
    number = parse_number(text.replace(",", ".") if decimal_comma else text)
    return None if number is None else float(Decimal(number))


def normalize_id(text: str) -> str:
    """Remove a zero fractional part from a cleaned id, so that "7.0" becomes "7"."""
    if text[-1:] == "0" and (match := INTEGRAL_DECIMAL_PATTERN.fullmatch(text)):
        return match[1]
    return text


def parse_class_names(names: Sequence[str]) -> tuple[Label, ...]:
    """Return `names` as integers if they all parse as distinct integers, otherwise unchanged."""
    numbers = [parse_number(name) for name in names]
    are_integers = all(isinstance(number, int) for number in numbers)
    are_class_ids = are_integers and len(set(numbers)) == len(numbers)
    return tuple(numbers if are_class_ids else names)  # type: ignore[arg-type]


def parse_option_label(text: str, labels: Collection[Any], match: str | None = None) -> Any:
    """Convert the text of an option to the type and spelling that `labels` use."""
    text = clean_text(text)
    if not isinstance(next(iter(labels), ""), str):
        number = parse_number(text)
        return number if isinstance(number, int) else text
    if text not in labels and (match == "loose" or parse_number(text) is not None):
        return next(
            (label for label in labels if normalize_loosely(label) == normalize_loosely(text)), text
        )
    return text


def _has_numeric_codes(true_texts: Iterable[str], number_by_text: dict[str, Any]) -> bool:
    """Return whether two spellings of a number may be distinct codes: 1.1 and 1.10, or 1 and 01."""
    spellings_by_number = defaultdict(set)
    for text in filter(None, true_texts):
        spellings_by_number[number_by_text[text]].add(text.replace(",", "."))
    return any(
        len(spellings) > 1
        and (isinstance(number, Decimal) or any(map(LEADING_ZERO_PATTERN.match, spellings)))
        for number, spellings in spellings_by_number.items()
    )


def _merge_spellings(texts: Iterable[str], match: str | None) -> dict[str, str]:
    """Map each text to its first equivalent spelling, or to itself if `match` is "exact".

    Raise InputError if two texts are equivalent and `match` is None.
    """
    first_spellings: dict[object, str] = {}
    label_by_text = {}
    for text in texts:
        label = (
            text if match == "exact" else first_spellings.setdefault(normalize_loosely(text), text)
        )
        if label != text and match is None:
            raise AmbiguousInputError(
                f"The labels {format_value(label)} and {format_value(text)} differ only in "
                f"formatting. Say whether they are one with {format_option('match')}.",
                [
                    Candidate("Such labels are the same", {"match": "loose"}),
                    Candidate("They are distinct", {"match": "exact"}),
                ],
                code="label_conflict",
            )
        label_by_text[text] = label
    return label_by_text


def _validate_label_types(columns: Sequence[Sequence[str]], number_by_text: dict[str, Any]) -> None:
    """Reject all-string labels paired with all-numeric ones, since no prediction could match."""
    true_texts, *predicted_columns = (
        [text for text in column if text and text.lower() not in MISSING_VALUE_MARKERS]
        for column in columns
    )
    for predicted_texts in predicted_columns:
        is_string_flags = [
            {number_by_text[text] is None for text in texts}
            for texts in (true_texts, predicted_texts)
        ]
        if is_string_flags in ([{True}, {False}], [{False}, {True}]):
            raise InputError(
                f"The true labels are {format_list(true_texts, 3)} but the predictions are "
                f"{format_list(predicted_texts, 3)}, which never match. Use one encoding for both, "
                f"map ids to names with {format_option('names')}, or use {format_option('score')} "
                "for scores.",
                code="label_conflict",
            )


def _validate_fractional_labels(
    fractions: Sequence[str], true_texts: Sequence[str], number_by_text: dict[str, Any]
) -> None:
    """Reject fractions as probable scores, unless they are few and a true label is fractional."""
    has_true_fraction = any(isinstance(number_by_text.get(text), Decimal) for text in true_texts)
    if not has_true_fraction or len(fractions) > MAX_FRACTIONAL_LABELS:
        raise InputError(
            f"Values such as {format_list(fractions[:3], format_item=str)} look like scores, not "
            f"labels. Select their column with {format_option('score')} and set a threshold with "
            f"{format_option('threshold')}, or run fmeasure threshold.",
            code="invalid_label",
        )
