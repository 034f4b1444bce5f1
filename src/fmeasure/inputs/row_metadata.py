"""Per-row metadata: sample weights, frequencies, clusters and groups."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from fmeasure.core.arrays import factorize_sorted, index_optional
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_option
from fmeasure.core.labels import is_missing
from fmeasure.core.options import InputOptions
from fmeasure.core.sparse_counts import SparseCounts, make_moments
from fmeasure.core.sufficient_statistics import NO_UNIT_KEYS
from fmeasure.core.types import Array, Data
from fmeasure.inputs.canonical import (
    Matrix,
    ObjectRows,
    RaggedLabels,
    get_row_count,
    validate_lengths,
)
from fmeasure.inputs.containers import get_column_names, to_canonical, to_numeric_array
from fmeasure.inputs.encoding import (
    Categorical,
    drop_unused_categories,
    encode_column,
    encode_items,
)
from fmeasure.kernels import contingency

MAX_WEIGHT = 1e75  # confidence intervals square sums of weights, which must not overflow
MAX_GROUP_COUNT = 100_000
EXACT_INTEGER_LIMIT = 2**53  # float64 represents every integer below this exactly
# An integer key of up to 18 digits fits in int64, so it is its own hash.
IDENTITY_HASH_LIMIT = 10**18
INTEGER_PATTERN = re.compile(r"0|-?[1-9][0-9]{0,17}")
WEIGHT_RULE = (
    f"A weight must not be negative, missing, infinite or greater than {MAX_WEIGHT:g}. "
    "Correct it, or use 0 to exclude the row."
)
FREQUENCY_RULE = "A frequency must be a non-negative integer. For fractional values, use weights."


class GroupKeys(NamedTuple):
    """The names of the grouping columns, and each group's values in those columns."""

    columns: Sequence[str]
    keys: Sequence[tuple[Hashable, ...]]  # indexed by group

    def get_key(self, group_index: int) -> dict[str, object]:
        """Return a group's JSON-serializable values, by column name."""
        return dict(zip(self.columns, map(serialize_key, self.keys[group_index]), strict=True))


class RowMetadata(NamedTuple):
    """The optional weight, frequency, cluster and group of each of `row_count` rows."""

    row_count: int
    weight: Array | None = None
    frequency: Array | None = None
    cluster: Array | None = None  # indices into `cluster_keys`
    cluster_keys: Array = NO_UNIT_KEYS  # sorted hashes
    group: Array | None = None  # indices into `group_keys.keys`
    group_keys: GroupKeys | None = None
    merged_moments: Array | None = None  # replaces weight and frequency once duplicates are merged

    def get_moments(self) -> Array:
        """Return moments of shape `(1, row_count)`, or `(3, row_count)` with weights."""
        if self.merged_moments is not None:
            return self.merged_moments
        return make_moments(self.row_count, self.weight, self.frequency)

    def get_group_codes(self) -> tuple[Array, int]:
        """Return each row's group index and the group count. Ungrouped rows form one group."""
        if self.group is None or self.group_keys is None:
            return np.zeros(self.row_count, np.int64), 1
        return self.group, len(self.group_keys.keys)

    def drop_groups(self) -> RowMetadata:
        """Return a copy without groups."""
        return self._replace(group=None, group_keys=None)

    def take(self, row_indices: Array) -> RowMetadata:
        """Return the metadata of the rows at the integer `row_indices`."""
        moments = self.merged_moments
        return RowMetadata(
            row_count=len(row_indices),
            weight=index_optional(self.weight, row_indices),
            frequency=index_optional(self.frequency, row_indices),
            cluster=index_optional(self.cluster, row_indices),
            cluster_keys=self.cluster_keys,
            group=index_optional(self.group, row_indices),
            group_keys=self.group_keys,
            merged_moments=None if moments is None else moments.take(row_indices, axis=1),
        )

    def merge_duplicates(self, code_columns: Sequence[Array]) -> tuple[RowMetadata, Array]:
        """Merge the rows that have the same group, cluster and values in `code_columns`.

        Return their metadata, and their codes of shape `(len(code_columns), merged_row_count)`.
        """
        metadata_columns = [codes for codes in (self.group, self.cluster) if codes is not None]
        key_columns = [*metadata_columns, *code_columns]
        if self.merged_moments is None:
            merged = contingency.count_distinct_rows(key_columns, self.weight, self.frequency)
        else:
            merged = SparseCounts(np.array(key_columns, np.int64), self.merged_moments).compact()
        keys, moments = merged
        metadata = RowMetadata(
            row_count=keys.shape[1],
            cluster=None if self.cluster is None else keys[len(metadata_columns) - 1],
            cluster_keys=self.cluster_keys,
            group=None if self.group is None else keys[0],
            group_keys=self.group_keys,
            merged_moments=moments,
        )
        return metadata, keys[len(metadata_columns) :]


def read_row_metadata(row_count: int, options: InputOptions, by: Data = None) -> RowMetadata:
    """Validate and encode `by` and the options `sample_weight`, `frequency` and `cluster`."""
    if not options and by is None:
        return RowMetadata(row_count)
    weight = _validate_weights(options.get("sample_weight"), row_count)
    frequency = _validate_frequencies(options.get("frequency"), row_count)
    cluster, cluster_keys = None, NO_UNIT_KEYS
    if "cluster" in options:
        cluster, cluster_keys = _encode_clusters(options["cluster"], row_count)
    group, group_keys = None, None
    if isinstance(by, GroupKeys):  # one group per row
        group, group_keys = np.arange(row_count), by
    elif by is not None:
        group, group_keys = _encode_groups(to_named_columns(by), row_count)
    return RowMetadata(row_count, weight, frequency, cluster, cluster_keys, group, group_keys)


def _validate_weights(values: Data, row_count: int) -> Array | None:
    """Return `sample_weight` as a numeric array of shape `(row_count,)`, or None if not set."""
    if values is None:
        return None
    weight = _to_numeric_column(values, "sample_weight", row_count)
    if row_count and not (weight.min() >= 0 and float(weight.max()) <= MAX_WEIGHT):
        row_index = int(get_invalid_weight_mask(weight).argmax())
        raise InputError(
            f"sample_weight[{row_index}] is {weight[row_index]}. {WEIGHT_RULE}",
            code="invalid_weight",
        )
    return weight.view(np.uint8) if weight.dtype == bool else weight


def get_invalid_weight_mask(weight: Array) -> Array:
    """Return a boolean mask of the weights that are NaN, negative or greater than MAX_WEIGHT."""
    return ~((weight >= 0) & (weight.astype(float) <= MAX_WEIGHT))


def get_invalid_frequency_mask(frequency: Array) -> Array:
    """Return a boolean mask of the frequencies that are not integers in `[0, 2**53)`."""
    return ~(
        (frequency >= 0) & (frequency < EXACT_INTEGER_LIMIT) & (frequency == np.floor(frequency))
    )


def to_named_columns(by: Data) -> Mapping[str, Data]:
    """Convert a column, a mapping of columns or a frame to a mapping from name to column."""
    if isinstance(by, Mapping):
        return by
    if (column_names := get_column_names(by)) is not None:
        return {name: by[name] for name in column_names}
    if isinstance(by, str):
        raise InputError(
            f"by= takes the column's values, as in by=frame[{by!r}].", code="invalid_option"
        )
    name = getattr(by, "name", None)
    return {name if isinstance(name, str) and name else "group": by}


def _encode_groups(named_columns: Mapping[str, Data], row_count: int) -> tuple[Array, GroupKeys]:
    """Return each row's group index and the sorted keys, with one group per value combination."""
    if not named_columns:
        raise InputError(
            f"{format_option('by')} is empty. Pass at least one column, or omit it.",
            code="invalid_option",
        )
    columns = [
        sort_categories(encode_keys(values, str(name), row_count))
        for name, values in named_columns.items()
    ]
    codes = columns[0].codes
    keys = [(key,) for key in columns[0].categories]
    for column in columns[1:]:
        category_count = len(column.categories)
        pair_codes, codes = factorize_sorted(codes.astype(np.int64) * category_count + column.codes)
        keys = [
            (*keys[pair_code // category_count], column.categories[pair_code % category_count])
            for pair_code in pair_codes.tolist()
        ]
    if len(keys) > MAX_GROUP_COUNT:
        raise InputError(
            f"The grouping has {len(keys):,} groups, and the limit is {MAX_GROUP_COUNT:,}. "
            "Group by a column with fewer distinct values.",
            code="limit_exceeded",
        )
    return codes, GroupKeys([str(name) for name in named_columns], keys)


def encode_keys(values: Data, name: str, row_count: int) -> Categorical:
    """Encode a column of scalars, which need not be valid labels. Missing values become None."""
    column = to_canonical(values, name)
    if isinstance(column, (Matrix, ObjectRows, RaggedLabels)):
        raise InputError(
            f"{name} must have one key per row, such as a patient id.", code="invalid_type"
        )
    validate_lengths({"y_true": row_count, name: get_row_count(column)})
    codes, categories = drop_unused_categories(encode_column(column))
    if set(map(type, categories)) <= {int, str} and len(set(categories)) == len(categories):
        return Categorical(codes, categories)
    key_codes, keys = encode_items([_normalize_key(key) for key in categories])
    return Categorical(key_codes.take(codes), keys)


def sort_categories(column: Categorical) -> Categorical:
    """Sort the categories: numbers first, then other types by type name, then None."""

    def get_sort_key(code: int) -> tuple[bool, str, object]:
        category = column.categories[code]
        type_name = "" if isinstance(category, (int, float)) else type(category).__name__
        return category is None, type_name, 0 if category is None else category

    order = sorted(range(len(column.categories)), key=get_sort_key)
    if order == list(range(len(order))):
        return column
    ranks = np.argsort(order).astype(np.int32)
    return Categorical(ranks.take(column.codes), [column.categories[code] for code in order])


def _normalize_key(key: Data) -> Hashable:
    """Convert NumPy scalars to Python objects, integral floats to int, and missing keys to None."""
    if is_missing(key):
        return None
    if isinstance(key, np.datetime64):
        return key.astype("datetime64[us]" if "T" in str(key) else "datetime64[D]").item()
    key = key.item() if isinstance(key, np.generic) else key
    return int(key) if isinstance(key, float) and key.is_integer() else key


def serialize_key(key: Hashable) -> object:
    """Convert `key` to a JSON scalar, using `str` for values that JSON cannot represent."""
    key = _normalize_key(key)
    is_finite_float = isinstance(key, float) and math.isfinite(key)
    return key if is_finite_float or isinstance(key, int | str | None) else str(key)


def _to_numeric_column(values: Data, name: str, row_count: int) -> Array:
    """Convert `values` to a numeric array of shape `(row_count,)`."""
    numbers = to_numeric_array(values, name)
    if numbers.shape[1:] not in ((), (1,)):
        raise InputError(
            f"{name} has shape {numbers.shape}. Pass one number per row.", code="shape_mismatch"
        )
    validate_lengths({"y_true": row_count, name: len(numbers)})
    return numbers.reshape(row_count)


def _validate_frequencies(values: Data, row_count: int) -> Array | None:
    """Return `frequency` as a float array of shape `(row_count,)`, or None if not set."""
    if values is None:
        return None
    frequency = _to_numeric_column(values, "frequency", row_count) * 1.0
    if (is_invalid := get_invalid_frequency_mask(frequency)).any():
        row_index = is_invalid.argmax()
        raise InputError(
            f"frequency[{row_index}] is {frequency[row_index]:g}. {FREQUENCY_RULE}",
            code="invalid_weight",
        )
    if frequency.sum() >= EXACT_INTEGER_LIMIT:
        raise InputError(
            "The frequencies sum to 2**53 or more, the limit of exact integers in float64.",
            code="limit_exceeded",
        )
    return frequency


def _encode_clusters(values: Data, row_count: int) -> tuple[Array, Array]:
    """Return each row's int32 cluster index, and the sorted int64 hashes of the cluster keys."""
    codes, keys = encode_keys(values, "cluster", row_count)
    if None in keys:
        row_index = (codes == list(keys).index(None)).argmax()
        raise InputError(
            f"cluster[{row_index}] is missing. Assign each row to a cluster.", code="missing_value"
        )
    hashes, hash_indices = factorize_sorted(hash_keys(keys))
    return hash_indices.astype(np.int32).take(codes), hashes


def hash_keys(keys: Sequence[Any]) -> Array:
    """Return an int64 hash of each key that is stable across batches and processes."""
    if set(map(type, keys)) == {int} and max(-min(keys), max(keys)) < IDENTITY_HASH_LIMIT:
        return np.array(keys, np.int64)
    return np.fromiter(map(_hash_key, keys), np.int64, len(keys))


def _hash_key(key: Hashable) -> int:
    if isinstance(key, str) and INTEGER_PATTERN.fullmatch(key):
        return int(key)  # so that "7" from a file equals the integer 7
    if isinstance(key, int) and abs(key) < IDENTITY_HASH_LIMIT:
        return key
    digest = blake2b(str(key).encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
