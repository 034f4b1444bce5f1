"""The base class of results, which renders each of them in every output format."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, get_args

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_option
from fmeasure.core.types import Json
from fmeasure.core.validation import validate_choice, validate_integer
from fmeasure.inputs.inference.spec import InputSpec
from fmeasure.io.dataset import ColumnJoiner
from fmeasure.rendering import drawing, html, page, text_formats
from fmeasure.rendering.charts import Chart
from fmeasure.rendering.document import Document, Remark
from fmeasure.results.records import GateRecord

type OutputFormat = Literal[
    "table", "json", "csv", "markdown", "latex", "html", "weka", "conlleval"
]
type ChartFactories = Mapping[str, Callable[[], Chart]]

FORMATS: tuple[str, ...] = get_args(OutputFormat.__value__)
DEFAULT_DIGITS = 3
MAX_DIGITS = 17  # float64 has no more significant digits
MAX_TERMINAL_ROWS = 100
MAX_PAGE_ROWS = 1000


class DataSource(NamedTuple):
    """What a result knows of the origin of its rows.

    Attributes
    ----------
    notes
        Notes from reading, which come first in the result's notes.
    join_input_columns
        Adds the input's own columns to a table of mistakes.
    example_count
        The number of rows that the HTML page shows for each kind of error.
    """

    files: Sequence[str] = ()
    notes: Sequence[str] = ()
    join_input_columns: ColumnJoiner = dict
    example_count: int = 0
    input_spec: InputSpec = InputSpec()
    system_name: str | None = None

    def describe(self) -> list[Remark]:
        """Return the page's metadata entries."""
        return [Remark("Files", ", ".join(self.files))] if self.files else []


IN_MEMORY_SOURCE = DataSource()


class Result(ABC):
    """A result that prints as a table, displays in a notebook and renders in every format."""

    _source = IN_MEMORY_SOURCE

    @property
    def input_spec(self) -> InputSpec:
        """How the input was read, and why. It is empty for a result that was made from counts."""
        return self._source.input_spec

    @property
    def gates(self) -> list[GateRecord]:
        """The verdict of each gate that was requested."""
        return []

    @property
    def passed(self) -> bool:
        """Whether no gate failed."""
        return all(gate["passed"] for gate in self.gates)

    @property
    @abstractmethod
    def notes(self) -> list[str]:
        """Caveats that apply to this result."""

    @abstractmethod
    def to_dict(self) -> Json:
        """Return the result as plain JSON values."""

    @abstractmethod
    def build_document(self, digits: int, max_rows: int | None) -> Document:
        """Return the content with `digits` decimal places, and at most `max_rows` per table."""

    @abstractmethod
    def get_charts(self) -> ChartFactories:
        """Return the charts, keyed by the names of the functions in `fmeasure.plots`."""

    def image(self, format: Literal["png", "svg", "pdf"] = "png") -> bytes:
        """Draw all charts side by side.

        Parameters
        ----------
        format
            The file format.

        Returns
        -------
        bytes
            The contents of the image file.
        """
        return drawing.render_image([build() for build in self.get_charts().values()], format)

    def render(
        self,
        format: OutputFormat = "table",
        *,
        digits: int = DEFAULT_DIGITS,
        title: str | None = None,
    ) -> str:
        """Render the result as text.

        Parameters
        ----------
        format
            "table", "json", "csv", "markdown", "latex" or "html". A `Report` also has the layouts
            of "weka" and "conlleval".
        digits
            The decimal places in tables. JSON and CSV are not rounded.
        title
            The title of the HTML page.

        Returns
        -------
        str
            The rendered text, which ends with a line break.
        """
        validate_choice("format", format, FORMATS)
        digits = min(validate_integer("digits", digits), MAX_DIGITS)
        if format == "json":
            return json.dumps(self.to_dict(), allow_nan=False) + "\n"
        if format == "html":
            document = self.build_document(digits, MAX_PAGE_ROWS)
            return page.render_page(document._replace(title=title or document.title))
        if format in text_formats.TEXT_RENDERERS:
            max_rows = None if format in ("markdown", "latex") else MAX_TERMINAL_ROWS
            return text_formats.TEXT_RENDERERS[format](self.build_document(digits, max_rows))
        return self._render_tool_format(format, digits)

    def _render_tool_format(self, format: str, digits: int) -> str:
        raise InputError(
            f"{format_option('format', format)} applies only to a report of scores. "
            "Choose another format.",
            code="inapplicable_option",
        )

    def __repr__(self) -> str:
        return self.render().rstrip("\n")

    def _repr_html_(self) -> str:
        return html.render_fragment(self.build_document(DEFAULT_DIGITS, MAX_TERMINAL_ROWS))
