"""The option match="loose" for labels in memory."""

from collections.abc import Mapping, Sequence
from typing import Any

from fmeasure.core.labels import to_label_list
from fmeasure.inputs.canonical import CanonicalValues, ObjectRows, RaggedLabels, flatten_rows
from fmeasure.inputs.encoding import Categorical
from fmeasure.inputs.label_parsing import clean_text, normalize_loosely

LABEL_OPTIONS = ("positive", "score_label", "labels", "ignore")


def merge_spellings(
    values: Sequence[CanonicalValues], options: Mapping[str, Any], is_batch: bool
) -> list[CanonicalValues]:
    """Give texts that differ only in case, width, padding or a final period one spelling.

    It is that of an option, or else the truth's. A batch uses the normalized text instead, so that
    the labels of all batches agree.
    """
    spellings: dict[object, str] = {}

    def respell(label: Any) -> Any:
        if not isinstance(label, str):
            return label
        key = normalize_loosely(clean_text(label))
        return spellings.setdefault(key, str(key) if is_batch else clean_text(label))

    def respell_column(column: Categorical) -> Categorical:
        for label in sorted(label for label in column.categories if isinstance(label, str)):
            respell(label)
        return Categorical(column.codes, list(map(respell, column.categories)))

    for name in LABEL_OPTIONS:
        for label in to_label_list(options.get(name), name):
            if isinstance(label, str):
                spellings.setdefault(normalize_loosely(clean_text(label)), label)
    merged: list[CanonicalValues] = []
    for rows in values:
        if isinstance(rows, ObjectRows | RaggedLabels):
            rows = flatten_rows("A row", rows, "Make each row a collection of labels.")
            rows = rows._replace(items=respell_column(rows.items))
        merged.append(respell_column(rows) if isinstance(rows, Categorical) else rows)
    return merged
