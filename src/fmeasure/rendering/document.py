"""The format-independent content of a result, and the formatting of its numbers."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from fmeasure.rendering.charts import Chart

MIN_DISPLAYED_P_VALUE = 0.0001


class Table(NamedTuple):
    """A table of formatted, unescaped cells."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    summary: Sequence[Sequence[str]] = ()  # Footer rows, below a rule.
    text_column_count: int = 1  # Text columns come first. The remaining columns are numeric.
    shades: Sequence[Sequence[float]] = ()  # The intensity of each row's numeric cells, in [0, 1].
    # Maps a cell's (row, column) to an index into `Document.examples`.
    links: Mapping[tuple[int, int], int] | None = None
    bold_cells: Collection[tuple[int, int]] = ()  # The (row, column) of each emphasized cell.


class Section(NamedTuple):
    """A titled table and chart factories. Only the HTML page shows a `page_only` table."""

    title: str
    table: Table | None = None
    charts: Sequence[Callable[[], Chart]] = ()
    page_only: bool = False


class Remark(NamedTuple):
    """A short paragraph with an inline title."""

    title: str
    text: str


class ExampleTable(NamedTuple):
    """Example input rows, which the HTML page shows in a collapsible element."""

    title: str
    table: Table


class Tile(NamedTuple):
    """A key figure at the top of the HTML page."""

    name: str
    value: str
    detail: str = ""


class GateVerdict(NamedTuple):
    """The outcome of a gate, with a sentence that starts with PASS or FAIL."""

    is_passed: bool
    text: str


class SliderCurve(NamedTuple):
    """The outcomes at ascending thresholds, for the page's interactive slider."""

    name: str
    thresholds: Sequence[str]
    tp: Sequence[float]
    fp: Sequence[float]
    selected_index: int


class Slider(NamedTuple):
    """A curve per label. `fp_cost` is the weight of a false positive in the denominator of F."""

    metric_name: str
    fp_cost: float
    curves: Sequence[SliderCurve]
    caption: str


class Document(NamedTuple):
    """The content of a result, which each renderer converts to one output format."""

    title: str
    verdict: str
    sections: Sequence[Section]
    remarks: Sequence[Remark]
    csv_rows: Iterable[Sequence[object]]  # The same result as a header and rows of unrounded values
    notes: Sequence[str] = ()
    signature: str = ""
    lead: str = ""  # Text that qualifies the verdict and must be displayed with it.
    metadata: Sequence[Remark] = ()  # A description of the scored data.
    examples: Sequence[ExampleTable] = ()
    gates: Sequence[GateVerdict] = ()
    tiles: Sequence[Tile] = ()
    build_slider: Callable[[], Slider] | None = None

    @property
    def tables(self) -> list[Table]:
        """The tables of all sections that are not `page_only`."""
        return [
            section.table for section in self.sections if section.table and not section.page_only
        ]


def format_number(value: float | None, digits: int, sign: str = "") -> str:
    """Format with `digits` decimals and the format-spec `sign`, or as '-' if None or NaN."""
    return "-" if value is None or value != value else f"{value:{sign}z.{digits}f}"


def format_interval(interval: Sequence[float] | None, digits: int) -> str:
    """Format (lower, upper) as 'lower to upper', or as '-' if the interval is undefined."""
    if interval is None or interval[0] != interval[0]:
        return "-"
    return f"{format_number(interval[0], digits)} to {format_number(interval[1], digits)}"


def format_weight(value: float) -> str:
    """Format a count or a sum of weights. Fractions below 1000 keep 4 significant digits."""
    return f"{value:,.0f}" if value % 1 == 0 or value >= 1000 else f"{value:.4g}"


def format_confidence_level(confidence: float) -> str:
    """Return the name of a confidence interval at the level `confidence`.

    >>> format_confidence_level(0.95)
    '95% CI'
    """
    return f"{confidence * 100:g}% CI"


def format_p_value(p_value: float) -> str:
    """Format with 2 significant digits, or as an upper bound below `MIN_DISPLAYED_P_VALUE`."""
    return f"< {MIN_DISPLAYED_P_VALUE}" if p_value < MIN_DISPLAYED_P_VALUE else f"{p_value:.2g}"
