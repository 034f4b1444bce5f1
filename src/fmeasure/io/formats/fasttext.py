"""fastText files, whose lines mix `__label__name` tokens with text or probabilities."""

import numpy as np

from fmeasure.io.formats.base import InMemoryFile
from fmeasure.io.sources import Source

LABEL_PREFIX = "__label__"
COLUMN_NAMES = ["label", "words"]


def open_fasttext(source: Source) -> InMemoryFile:
    """Read a label column and a text column.

    If any line has several labels, every row is a list of labels. Otherwise every row is one
    label, and a line without a label is a missing value.
    """
    rows = [line.split() for _, line in source.iterate_lines()]
    while rows and not rows[-1]:
        rows.pop()
    label_lists = [
        [token.removeprefix(LABEL_PREFIX) for token in row if token.startswith(LABEL_PREFIX)]
        for row in rows
    ]
    is_multilabel = any(len(labels) > 1 for labels in label_lists)
    label_column = (
        label_lists if is_multilabel else [labels[0] if labels else None for labels in label_lists]
    )
    texts = [" ".join(token for token in row if not token.startswith(LABEL_PREFIX)) for row in rows]
    columns = dict(zip(COLUMN_NAMES, (label_column, texts), strict=True))
    return InMemoryFile(source, columns, line_numbers=np.arange(1, len(rows) + 1))
