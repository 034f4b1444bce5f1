"""What rules know of a table: its column names, a sample of its rows, and columns on demand."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_list, format_option, format_value
from fmeasure.core.types import Array
from fmeasure.inputs.inference import column_names
from fmeasure.inputs.label_parsing import (
    MISSING_VALUE_MARKERS,
    clean_text,
    is_missing_text,
    normalize_loosely,
    parse_float,
    parse_number,
)
from fmeasure.inputs.literals import get_nested_field

NUMERIC_SAMPLE_SIZE = 100  # rows that decide whether a column is numeric
PROSE_SAMPLE_SIZE = 200  # rows that decide whether a column is free text
MIN_IDENTIFIER_ROW_COUNT = 50  # in fewer rows, each may have a class of its own
IDENTIFIER_FRACTION = 0.95  # of the rows, which have a value of their own
MAX_EXAMINED_COLUMNS = 100  # the columns whose contents rules compare
MAX_LISTED_COLUMNS = 30  # in a message
MAX_POSITION_DIGITS = 9  # int() rejects very long digit strings

type Representation = Literal[
    "categories", "dates", "numbers", "lenient_numbers", "keys", "objects", "lists"
]
type LoadRequest = tuple[ColumnProfile, Representation]


class ColumnProfile:
    """A column of a table, or a field nested in one. Its properties inspect only sample rows."""

    def __init__(self, table: TableProfile, column_index: int, path: tuple[str, ...]) -> None:
        self.table = table
        self.column_index = column_index
        self.path = path  # the keys and list indices of the nested field
        self.title = ".".join([table.column_names[column_index], *path]).removeprefix(".")
        self.normalized_name = column_names.normalize_name(self.title)

    @property
    def name(self) -> str:
        """The title, or the 1-based position of an untitled column."""
        return self.title or f"column {self.column_index + 1}"

    @property
    def display_name(self) -> str:
        """The name as formatted for messages."""
        if self.title:
            return format_value(self.title)
        return "the top-level value" if self.is_nested else self.name

    @property
    def qualified_name(self) -> str:
        """The display name, followed by the table's name."""
        return f"{self.display_name} of {self.table.name}"

    @property
    def selector(self) -> str:
        """The value of an option that selects this column, and that can be typed in a shell."""
        is_usable = self.title.isprintable() and self.table.find_columns(self.title) == [self]
        position = ".".join([str(self.column_index + 1), *self.path])
        return self.title if self.title and is_usable else position

    def get_field(self, *path: str) -> ColumnProfile:
        """Return the field at `path` within each value."""
        return self.table.get_column(self.column_index, (*self.path, *path))

    def clear_cache(self) -> None:
        """Discard the properties that were computed from the sample."""
        for name, member in vars(ColumnProfile).items():
            if isinstance(member, cached_property):
                vars(self).pop(name, None)

    @cached_property
    def sample_values(self) -> list[Any]:
        """The values in the sample rows."""
        values = self.table.get_sample(self.column_index)
        return [get_nested_field(value, self.path) for value in values] if self.path else values

    @cached_property
    def sample_texts(self) -> list[str]:
        """The sample values as cleaned text."""
        return list(map(clean_text, self.sample_values))

    @cached_property
    def sample_labels(self) -> list[object]:
        """The sample values in a form that is equal for all spellings, or None where empty."""
        labels = {text: normalize_loosely(text) for text in set(self.sample_texts) if text}
        return list(map(labels.get, self.sample_texts))

    @cached_property
    def label_counts(self) -> Counter[object]:
        """The number of sample rows with each of `sample_labels`, except the missing ones."""
        return Counter(
            label
            for label in self.sample_labels
            if label is not None and label not in MISSING_VALUE_MARKERS
        )

    @cached_property
    def sample_numbers(self) -> Array:
        """The sample values as floats, with NaN for missing and non-numeric values."""
        return np.array([_parse_sample_number(text) for text in self.sample_texts])

    @cached_property
    def is_nested(self) -> bool:
        """Whether any sample value is a list, an object or an array."""
        return not {list, dict, np.ndarray}.isdisjoint(map(type, self.sample_values))

    @property
    def is_empty(self) -> bool:
        """Whether the sample has no value."""
        return not self.is_nested and not any(map(clean_text, self.sample_values))

    @property
    def has_arrays(self) -> bool:
        """Whether the values are NumPy arrays."""
        return isinstance(self.sample_values[0], np.ndarray)

    @cached_property
    def has_lists(self) -> bool:
        """Whether the values are lists or objects, either native or serialized as text."""
        texts = filter(None, map(clean_text, self.sample_values))
        return self.is_nested or next(texts, "").startswith(("[", "{"))

    @cached_property
    def _leading_numbers(self) -> list[Any]:
        """The first non-missing values as numbers, with None for each that is not numeric."""
        values = [] if self.is_nested else self.sample_values[:NUMERIC_SAMPLE_SIZE]
        texts = (text for text in map(clean_text, values) if not is_missing_text(text))
        return [parse_number(text.replace(",", ".")) for text in texts]

    @property
    def is_numeric(self) -> bool:
        """Whether most non-missing values are numbers.

        A majority suffices, so that one invalid cell is reported at its location instead of
        excluding the column from detection.
        """
        return 2 * self._leading_numbers.count(None) < len(self._leading_numbers)

    @cached_property
    def is_fractional(self) -> bool:
        """Whether the column is numeric, and at least two values are not integers."""
        if not self.is_numeric:
            return False
        is_integer = (isinstance(number, int | None) for number in self._leading_numbers)
        return (
            list(is_integer).count(False) > 1
            or int(np.count_nonzero(self.sample_numbers % 1 > 0)) > 1
        )

    @property
    def is_probability(self) -> bool:
        """Whether the values are fractions from 0 to 1."""
        return self.is_fractional and not (np.abs(self.sample_numbers - 0.5) > 0.5).any()

    @property
    def is_index(self) -> bool:
        """Whether the column is a data frame's index, by its name or by the file's metadata."""
        is_default_name = self.table.has_header and self.normalized_name in column_names.INDEX
        return is_default_name or self.title in self.table.index_column_names

    @property
    def is_id(self) -> bool:
        """Whether the column is named like an id or an index, or has no name."""
        return column_names.is_id_name(self.title) or self.is_index

    @cached_property
    def is_unique(self) -> bool:
        """Whether the sample has at least three values, all scalar and distinct."""
        return not self.is_nested and len(set(self.sample_texts)) == len(self.sample_texts) > 2

    @cached_property
    def leading_texts(self) -> list[str]:
        """The cleaned text of the first rows, whichever rows the sample has."""
        return list(map(clean_text, self.table.get_leading_values(self.column_index)))

    @property
    def has_row_numbers(self) -> bool:
        """Whether the values count the rows, from 0 or from 1."""
        numbers = map(parse_number, self.leading_texts) if self.is_numeric else iter([None])
        first = next(numbers)
        return first in (0, 1) and all(x == i for i, x in enumerate(numbers, int(first or 0) + 1))

    @property
    def may_be_sorted(self) -> bool:
        """Whether the sample is constant or in runs, so may not represent the later rows."""
        if self.has_lists or self.is_id:
            return False
        if self.is_fractional:
            steps = np.diff(self.sample_numbers)
            return not ((steps < 0).any() and (steps > 0).any())
        texts = self.sample_texts
        return self.is_categorical and sum(a != b for a, b in pairwise(texts)) < len(set(texts))

    @cached_property
    def has_identifiers(self) -> bool:
        """Whether nearly every row has a value of its own, in too many rows to be classes."""
        minimum = max(MIN_IDENTIFIER_ROW_COUNT, IDENTIFIER_FRACTION * len(self.sample_values))
        return not self.has_lists and len(set(self.sample_texts)) >= minimum

    @property
    def is_categorical(self) -> bool:
        """Whether the values could be one class label per row."""
        return not (self.has_lists or self.is_empty or self.has_identifiers or self.is_fractional)

    @cached_property
    def is_free_text(self) -> bool:
        """Whether most rows have distinct alphabetic text, as the labeled documents would."""
        values = self.sample_values[:PROSE_SAMPLE_SIZE]
        texts = (text for text in values if isinstance(text, str) and any(map(str.isalpha, text)))
        distinct_texts = {text.lower() for text in texts if parse_number(text.strip()) is None}
        return len(distinct_texts - {"yes", "no", *MISSING_VALUE_MARKERS}) > max(2, len(values) / 2)


class TableProfile(ABC):
    """The columns of a table, and their lookup by an option's value or by conventional names."""

    name: str
    column_names: list[str]
    partition_keys: list[str]  # the names of the last columns, which come from directory names
    has_header: bool
    has_decimal_comma: bool
    id_column_index: int | None  # the index of the key column, if the format defines one
    index_column_names: Collection[str]  # the columns that pandas saved as its index
    shard_count: int
    row_count: int  # valid once any column is loaded

    def __init__(self) -> None:
        self._profiles: dict[tuple[str, int, tuple[str, ...]], ColumnProfile] = {}

    @abstractmethod
    def get_sample(self, column_index: int) -> list[Any]:
        """Return a column's values in the sample rows, which by default are the first rows."""

    @abstractmethod
    def get_leading_values(self, column_index: int) -> list[Any]:
        """Return a column's values in the first rows."""

    @abstractmethod
    def resample(self, labels: ColumnProfile) -> None:
        """Replace the sample with rows from the whole table, and from each class of `labels`."""

    @abstractmethod
    def discover_columns(self) -> None:
        """Add the columns that first appear after the sample rows."""

    @abstractmethod
    def load(self, requests: Sequence[LoadRequest]) -> list[Any]:
        """Return all rows of each column. Those not yet cached are read in one pass."""

    @abstractmethod
    def read_values_at(
        self, columns: Sequence[ColumnProfile], row_indices: Array
    ) -> list[list[Any]]:
        """Read each column's values at `row_indices`. A negative index gives None."""

    @abstractmethod
    def format_location(self, row_index: int) -> str:
        """Format the file and the line or row number of a row. A column must have been loaded."""

    def get_column(self, column_index: int, path: tuple[str, ...] = ()) -> ColumnProfile:
        """Return the one profile of a column or field, so that profiles compare by identity."""
        key = self.column_names[column_index], column_index, path
        if key not in self._profiles:
            self._profiles[key] = ColumnProfile(self, column_index, path)
        return self._profiles[key]

    @property
    def all_columns(self) -> list[ColumnProfile]:
        """All columns, including partition keys."""
        return list(map(self.get_column, range(len(self.column_names))))

    @property
    def stored_columns(self) -> list[ColumnProfile]:
        """The columns that are stored in the files, without partition keys."""
        return self.all_columns[: len(self.column_names) - len(self.partition_keys)]

    def resolve_column(self, selector: str, option_name: str) -> ColumnProfile:
        """Return the one column that `selector`, the value of the option `option_name`, matches."""
        if not self.find_columns(selector):
            self.discover_columns()
        if not (columns := self.find_columns(selector)):
            raise InputError(
                f"{format_option(option_name, selector)}: {self.name} has no such column. "
                f"{self.describe_columns()}",
                code="unknown_column",
            )
        if len(columns) > 1:
            raise InputError(
                f"{format_option(option_name, selector)}: {self.name} has {len(columns)} columns "
                "of that name. Give a position instead, such as "
                f"{format_option(option_name, columns[0].selector)}.",
                code="ambiguous_input",
            )
        return columns[0]

    def find_columns(self, selector: str) -> list[ColumnProfile]:
        """Return the columns that `selector` matches as a name, 1-based position or dotted path."""
        for normalize in (clean_text, column_names.fold_name):
            if indices := _index_names(tuple(self.column_names), normalize).get(
                normalize(selector)
            ):
                return list(map(self.get_column, indices))
        is_integer = selector.isascii() and selector.isdigit()
        if is_integer and 1 <= int(selector[:MAX_POSITION_DIGITS]) <= len(self.column_names):
            return [self.get_column(int(selector) - 1)]
        segments = selector.split(".")
        for prefix_length in reversed(range(len(segments))):
            if not prefix_length and "" not in self.column_names:
                break
            for column in self.find_columns(".".join(segments[:prefix_length])):
                field = column.get_field(*segments[prefix_length:])
                if any(value is not None for value in field.sample_values):
                    return [field]
        return []

    def find_named_columns(
        self, names: Collection[str], excluded: Collection[ColumnProfile] = ()
    ) -> list[ColumnProfile]:
        """Return the columns whose normalized name is in `names`, except `excluded`."""
        columns = self.all_columns if self.shard_count > 1 else self.stored_columns
        return [
            column
            for column in columns
            if column.normalized_name in names and column not in excluded
        ]

    def describe_columns(self) -> str:
        """Return a sentence that lists the columns, for error messages."""
        if self.has_header:
            names = [column.display_name for column in self.all_columns]
            return f"Its columns are {format_list(names, MAX_LISTED_COLUMNS, str)}."
        names = [
            f"{column.column_index + 1} ({format_value(column.sample_texts[0])})"
            for column in self.stored_columns[: MAX_LISTED_COLUMNS + 1]
        ]
        return (
            f"It has no header, and its columns are {format_list(names, MAX_LISTED_COLUMNS, str)}."
        )


def compute_kappa(first: Sequence[object], second: Sequence[object]) -> float:
    """Return Cohen's kappa of two label sequences, or 0 where it is undefined."""
    row_count = len(first)
    second_counts = Counter(second)
    chance = sum(count * second_counts[label] for label, count in Counter(first).items())
    observed = row_count * sum(a == b for a, b in zip(first, second, strict=True))
    return (observed - chance) / (row_count**2 - chance or 1)


@lru_cache(maxsize=8)
def _index_names(names: tuple[str, ...], normalize: Callable[[str], str]) -> dict[str, list[int]]:
    indices: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        indices.setdefault(normalize(name), []).append(index)
    return indices


def _parse_sample_number(text: str) -> float:
    number = parse_float(text, decimal_comma=True)
    return math.nan if number is None or math.isinf(number) else number
