"""The description of how files are read: their specification and their first parsed rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fmeasure.core.formatting import format_value
from fmeasure.core.types import Json
from fmeasure.inputs.canonical import Matrix, get_row_count, take_rows, to_row_list
from fmeasure.inputs.inference.spec import InputSpec
from fmeasure.io.dataset import CountsDataset, Dataset
from fmeasure.rendering.document import Document, Section, Table

PREVIEW_ROW_COUNT = 5


class Inspection:
    """How the files of a call are read.

    Attributes
    ----------
    rows
        The first rows of the truth and of the predictions, as the task receives them.
    """

    def __init__(self, input_spec: InputSpec, dataset: Dataset | CountsDataset) -> None:
        self.input_spec = input_spec
        self.notes = list(dataset.notes)
        self.rows: list[list[str]] = []
        if isinstance(dataset, Dataset):
            columns = map(_format_first_rows, dataset.values.values())
            self.rows = list(map(list, zip(*columns, strict=True)))

    def get_explicit_options(self) -> Mapping[str, Any]:
        """Return the options that read the files in the same way without any inference."""
        values = {name: field["value"] for name, field in self.input_spec.items()}
        return {name: value for name, value in values.items() if value is not None}

    def to_dict(self) -> Json:
        """Return the description as plain JSON values."""
        return {
            "schema": 1,
            "input": self.input_spec.to_dict(),
            "rows": self.rows,
            "notes": self.notes,
        }

    def build_document(self) -> Document:
        """Return a table of the specification, and one of the first rows."""
        fields = [
            [
                name,
                "-" if field["value"] is None else format_value(field["value"]),
                field["source"],
                field["reason"],
            ]
            for name, field in self.input_spec.items()
        ]
        header = ["option", "value", "source", "reason"]
        sections = [Section("Options", Table(header, fields, text_column_count=len(header)))]
        if self.rows:
            sections.append(
                Section(
                    "First rows", Table(["truth", "prediction"], self.rows, text_column_count=2)
                )
            )
        return Document(
            "Input", "The input is read with these options.", sections, [], [], self.notes
        )


def _format_first_rows(values: Any) -> list[str]:
    head = take_rows(values, np.arange(min(get_row_count(values), PREVIEW_ROW_COUNT)))
    rows = head.values if isinstance(head, Matrix) and head.values.ndim > 2 else to_row_list(head)
    return [
        f"array of shape {row.shape}" if isinstance(row, np.ndarray) else format_value(row)
        for row in rows
    ]
