"""Rules for the keys of tables: whether files join by id, and whether shards overlap."""

from collections.abc import Collection, Sequence
from pathlib import PureWindowsPath
from typing import Literal, NamedTuple

import numpy as np

from fmeasure.core.arrays import sort_unique
from fmeasure.core.errors import AmbiguousInputError, Candidate, InputError
from fmeasure.core.formatting import format_count, format_option
from fmeasure.core.types import Array
from fmeasure.inputs.inference import column_names
from fmeasure.inputs.inference.alignment import BY_POSITION, are_reordered
from fmeasure.inputs.inference.profiles import MAX_EXAMINED_COLUMNS, ColumnProfile, TableProfile
from fmeasure.inputs.inference.spec import SpecBuilder
from fmeasure.inputs.span_formats import END_KEYS, START_KEYS

MAX_KEY_PAIR_COUNT = 4
MAX_UNNAMED_KEY_COUNT = 2  # per table
MIN_DUPLICATE_AGREEMENT = 0.95  # the fraction of rows with one id that also have one truth
OFFSET_NAMES = frozenset(map(column_names.normalize_name, (*START_KEYS, *END_KEYS)))
# Two files can differ in these columns although their rows are in the same order.
SYSTEM_SPECIFIC_NAMES = (
    column_names.KNOWN
    | column_names.WEAK_SCORE
    | column_names.WEAK_PREDICTION
    | column_names.INITIAL
    | column_names.COUNT
    | {"frequency", ""}
)


class KeyPair(NamedTuple):
    """A column of the truth's table and one of a system's, which agree if the rows are aligned.

    The kinds are: ids of one name; possible keys under other names, or indexes; copies of the
    truth or of span offsets; and any other columns of one name.
    """

    first: ColumnProfile
    second: ColumnProfile
    kind: Literal["id", "index", "truth", "shared"]

    @property
    def selector(self) -> str:
        """The value of the option `id` that joins on these columns."""
        return "=".join(dict.fromkeys([self.first.selector, self.second.selector]))

    def load_keys(self) -> list[Array]:
        """Return the hashed values of both columns."""
        return [column.table.load([(column, "keys")])[0] for column in (self.first, self.second)]


def resolve_id_columns(tables: Sequence[TableProfile], spec: SpecBuilder) -> list[ColumnProfile]:
    """Return each table's id column, if an option or a keyed format requires a join."""
    selector, alignment = spec.get("id"), spec.get("align")
    if selector and alignment == "position":
        raise InputError(
            f"Pass {format_option('id')} or {format_option('align', 'position')}, but not both.",
            code="conflicting_options",
        )
    has_keyed_format = any(table.id_column_index is not None for table in tables)
    requires_join = len(tables) > 1 and (
        alignment == "index" or (has_keyed_format and not alignment)
    )
    if not (selector or requires_join):
        return []
    spec.infer("align", "index" if len(tables) > 1 else None, "the rows have ids")
    return [_resolve_id_column(table, selector, i == 0) for i, table in enumerate(tables)]


def find_key_pairs(
    first: TableProfile, second: TableProfile, scored_columns: Collection[ColumnProfile]
) -> list[KeyPair]:
    """Return the pairs of columns that can show whether two tables have one row order."""
    first_columns, second_columns = (
        [
            column
            for column in table.stored_columns
            if (column.is_id or column.column_index < MAX_EXAMINED_COLUMNS)
            and column not in scored_columns
            and not column.is_nested
            # The other fields of a whole record are scored, so they may differ.
            and (column.normalized_name == "id" or not _has_whole_records(scored_columns))
        ]
        for table in (first, second)
    )
    second_by_name = {column.normalized_name: column for column in second_columns}
    same_name_pairs = [
        (column, second_by_name[column.normalized_name])
        for column in first_columns
        if column.normalized_name in second_by_name and column.title and not column.is_index
    ]
    pairs = [KeyPair(a, b, "id") for a, b in same_name_pairs if a.is_id]
    pairs.sort(key=lambda pair: not pair.first.is_unique)
    if not any(pair.first.is_unique for pair in pairs):
        pairs += [
            KeyPair(a, b, "index")
            for a in _find_possible_keys(first_columns)
            for b in _find_possible_keys(second_columns)
            if a.is_numeric == b.is_numeric
        ]
    pairs += _find_truth_copies(first, second, scored_columns)
    offsets = [(a, b) for a, b in same_name_pairs if a.normalized_name in OFFSET_NAMES]
    if len(offsets) > 1:  # with a span per row, labels pair only if the spans are the same
        pairs += [KeyPair(a, b, "truth") for a, b in offsets]
    pairs += [
        KeyPair(a, b, "shared")
        for a, b in sorted(same_name_pairs, key=lambda pair: not pair[0].is_free_text)
        if a.normalized_name not in SYSTEM_SPECIFIC_NAMES
    ]
    distinct_pairs: dict[tuple[ColumnProfile, ...], KeyPair] = {}
    for pair in pairs:
        distinct_pairs.setdefault(pair[:2], pair)
    return list(distinct_pairs.values())[:MAX_KEY_PAIR_COUNT]


def infer_id_columns(
    tables: Sequence[TableProfile],
    pairs: Sequence[KeyPair],
    scored_columns: Collection[ColumnProfile],
    spec: SpecBuilder,
) -> list[ColumnProfile]:
    """Return each table's id column if `pairs` show that the row orders differ, else nothing."""
    conflict = next(filter(_shows_other_order, pairs), None)
    if conflict is None:
        reason = "the keys are in the same order" if pairs else "the files share no key"
        spec.infer("align", "position", reason)
        return []
    joinable_pairs = [
        pair for pair in pairs if pair.second.table is conflict.second.table and _can_join(pair)
    ]
    # Joining on a record's id removes that field from the score, so it is not a neutral choice.
    joinable_pairs.sort(key=lambda pair: not _shows_other_order(pair))
    for pair in () if _has_whole_records(scored_columns) else joinable_pairs[:1]:
        equivalents = [other for other in pairs if other.selector == pair.selector]
        is_contradicted = any(
            other.kind == "id" and not (_shows_other_order(other) or other.first.has_row_numbers)
            for other in joinable_pairs
        )
        is_everywhere = len(equivalents) == len(tables) - 1 and all(map(_is_decisive, equivalents))
        if is_everywhere and _shows_other_order(pair) and not is_contradicted:
            spec.infer("id", pair.selector, "the files have the same keys in another order")
            return resolve_id_columns(tables, spec)

    first_keys, second_keys = conflict.load_keys()
    shared_count = min(len(first_keys), len(second_keys))
    differs = np.append(first_keys[:shared_count] != second_keys[:shared_count], True)
    row_index = min(int(differs.argmax()), len(second_keys) - 1)
    joins = [
        Candidate(f"Rows with the same {pair.first.display_name} pair", {"id": pair.selector})
        for pair in joinable_pairs
    ]
    raise AmbiguousInputError(
        f"The rows of the files may not be in the same order: {conflict.first.qualified_name} and "
        f"{conflict.second.qualified_name} first differ at "
        f"{conflict.second.table.format_location(row_index)}. To join them, name a key with "
        f"{format_option('id')}. Combine the parts of a composite key in a new column.",
        [*joins, BY_POSITION],
        code="misaligned_rows",
    )


def find_shard_key(table: TableProfile) -> ColumnProfile | None:
    """Return the column that identifies the rows of a table of several shards, if there is one."""
    columns = table.stored_columns if table.shard_count > 1 else ()
    return next(
        (column for column in columns if column.title and column.is_id and column.is_unique), None
    )


def validate_disjoint_shards(
    key_column: ColumnProfile, shard_indices: Array, partition_indices: Array, truth_codes: Array
) -> None:
    """Ask if shards of one partition have rows with the same id and the same truth.

    The arrays have a value per row. Ids that restart in each shard have unrelated truths.
    """
    table = key_column.table
    [keys] = table.load([(key_column, "keys")])
    keys = keys + partition_indices.astype(keys.dtype)
    if len(sort_unique(keys)) == len(keys):
        return
    order = np.argsort(keys, kind="stable")
    is_duplicate = keys[order[1:]] == keys[order[:-1]]
    originals, duplicates = order[:-1][is_duplicate], order[1:][is_duplicate]
    is_sample_id = (shard_indices[originals] != shard_indices[duplicates]).all()
    agreement = np.mean(truth_codes[originals] == truth_codes[duplicates])
    if is_sample_id and agreement >= MIN_DUPLICATE_AGREEMENT:
        first = int(duplicates.argmin())
        raise make_overlap_error(
            f"{format_count(len(duplicates), 'row')} of {table.name} have the "
            f"{key_column.display_name} of a row in another shard, such as "
            f"{table.format_location(int(duplicates[first]))} and "
            f"{table.format_location(int(originals[first]))}."
        )


def make_overlap_error(evidence: str) -> AmbiguousInputError:
    """Create the error for shards that seem to hold the same samples."""
    return AmbiguousInputError(
        f"{evidence}\nRemove the duplicates, which would be counted twice.",
        [Candidate("Every row is a distinct sample, and is counted", {"id": ""})],
        code="duplicate_id",
    )


def validate_pandas_header(tables: Sequence[TableProfile]) -> None:
    """Ask if a table has one row too many, and starts with pandas' default header 0, 1, ..."""
    min_row_count = min(table.row_count for table in tables)
    for table in tables:
        first_row = [column.sample_texts[0] for column in table.stored_columns]
        has_default_names = first_row == list(map(str, range(len(first_row))))
        if table.row_count == min_row_count + 1 and has_default_names and not table.has_header:
            raise AmbiguousInputError(
                f"{table.name} has one row more than the others, and its first line may be the "
                "header that pandas writes for unnamed columns.",
                [Candidate("The first line of each file is a header", {"header": True})],
                code="length_mismatch",
            )


def _resolve_id_column(table: TableProfile, selector: str | None, is_first: bool) -> ColumnProfile:
    if table.id_column_index is not None:
        return table.get_column(table.id_column_index)
    if selector:
        if "=" in selector and not table.find_columns(selector):
            selector = selector.split("=", 1)[0 if is_first else 1]
        return table.resolve_column(selector, "id")
    columns = [
        column
        for column in table.stored_columns
        if column.is_id
        and table.has_header
        and not column.is_nested
        and len(set(column.sample_texts)) == len(column.sample_texts)
    ]
    columns = [column for column in columns if not column.is_index] or columns
    if len(columns) == 1:
        return columns[0]
    keys = columns or _find_possible_keys(table.stored_columns)
    raise AmbiguousInputError(
        f"The files join by id, but no single column of {table.name} is named as one. Select it "
        f"with {format_option('id')}. {table.describe_columns()}",
        [Candidate(f"The ids are {key.display_name}", {"id": key.selector}) for key in keys],
        code="missing_option",
    )


def _has_whole_records(scored_columns: Collection[ColumnProfile]) -> bool:
    return any(not column.title and column.is_nested for column in scored_columns)


def _find_possible_keys(columns: Sequence[ColumnProfile]) -> list[ColumnProfile]:
    """Return the unique columns that come first, are named as ids, or hold text."""
    keys = [
        column
        for column in columns
        if (
            column.column_index == 0
            or (column.is_id and column.table.has_header)
            or not column.is_numeric
        )
        and column.is_unique
        and not column.is_fractional
    ]
    return sorted(keys, key=lambda column: not column.is_id)[:MAX_UNNAMED_KEY_COUNT]


def _find_truth_copies(
    first: TableProfile, second: TableProfile, scored_columns: Collection[ColumnProfile]
) -> list[KeyPair]:
    truths = first.find_named_columns(column_names.TRUTH)
    copies = second.find_named_columns(column_names.TRUTH, scored_columns)
    has_predictions = second.find_named_columns(column_names.PREDICTION)
    if len(truths) == len(copies) == 1 and has_predictions and not truths[0].is_nested:
        return [KeyPair(truths[0], copies[0], "truth")]
    return []


def _shows_other_order(pair: KeyPair) -> bool:
    first, second = pair.load_keys()
    if np.array_equal(first, second):
        return False
    shared_count = min(len(first), len(second))
    if pair.kind == "id":
        return pair.first.is_unique or bool((first[:shared_count] != second[:shared_count]).any())
    if pair.kind == "truth":
        return bool((first[:shared_count] != second[:shared_count]).any())
    has_default_index = pair.first.has_row_numbers or pair.second.has_row_numbers
    if has_default_index and len(first) == len(second):
        # Otherwise one is a test split's index.
        is_padded = any(
            text[:1] == "0" != text
            for text in (*pair.first.leading_texts, *pair.second.leading_texts)
        )
        return np.array_equal(np.sort(first), np.sort(second)) or (
            is_padded and _have_unrelated_spellings(pair)
        )
    return are_reordered(first, second) or _have_unrelated_spellings(pair)


def _have_unrelated_spellings(pair: KeyPair) -> bool:
    """Return whether keys such as a/b.png and B differ by position in more than their spelling."""
    columns = pair[:2]
    are_keys = all(column.is_unique and not column.is_fractional for column in columns)
    if not are_keys or any(" " in text for column in columns for text in column.leading_texts[:20]):
        return False
    first, second = (
        np.array(list(map(_normalize_key, column.leading_texts))) for column in columns
    )
    shared_count = min(len(first), len(second))
    are_different = np.mean(first[:shared_count] != second[:shared_count]) > 0.5
    has_same_role = pair.kind == "shared" and not pair.first.is_numeric
    return bool(are_different and (has_same_role or are_reordered(first, second)))


def _normalize_key(text: str) -> str:
    """Return a key without its directory, extension, letter case and leading zeros."""
    return PureWindowsPath(text).stem.casefold().lstrip("0")


def _can_join(pair: KeyPair) -> bool:
    """Return whether both columns are unique, and share most of their keys."""
    keys = pair.load_keys()
    first, second = map(sort_unique, keys)
    if pair.kind == "truth" or len(first) < len(keys[0]) or len(second) < len(keys[1]):
        return False
    is_shared = second.take(np.searchsorted(second, first), mode="clip") == first
    return 2 * int(np.count_nonzero(is_shared)) > min(len(first), len(second))


def _is_decisive(pair: KeyPair) -> bool:
    """Return False for numbers that one of the files may have assigned to its own rows."""
    if pair.kind == "id":
        return pair.first.has_row_numbers or not pair.second.has_row_numbers
    return not pair.first.is_numeric
