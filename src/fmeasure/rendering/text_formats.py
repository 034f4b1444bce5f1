"""Rendering of a `Document` as plain text, Markdown, LaTeX or CSV, with user text escaped."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence

lazy from rich.cells import cell_len

from fmeasure.core.formatting import escape_control_characters
from fmeasure.rendering.document import Document, Remark, Table

# The start of a spreadsheet formula. The comma anchors the match to the start of a cell.
FORMULA_PATTERN = re.compile(r",\s*[=+@-]")
NEGATIVE_NUMBER_PATTERN = re.compile(r"-\d*\.?\d+([eE][+-]?\d+)?", re.ASCII)
MARKDOWN_SPECIAL_PATTERN = re.compile(r"([\\`*_\[\]<>|&~$])")
LATEX_ESCAPES = frozendict(
    {
        **{char: "\\" + char for char in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "*": "{*}",
        "β": r"$\beta$",
        "∞": r"$\infty$",
        "²": r"$^2$",
        "∂": r"$\partial$",
        "×": r"$\times$",
        "±": r"$\pm$",
        "−": "$-$",
        "≥": r"$\geq$",
    }
)
COLUMN_SEPARATOR = "  "


def render_text(document: Document) -> str:
    """Return plain text with aligned tables, for a terminal."""
    opening_lines = map(
        escape_control_characters, (document.verdict, document.lead, *_list_gates(document))
    )
    opening = "\n".join(filter(None, opening_lines))
    tables = map(_render_text_table, document.tables)
    remarks = "\n".join(
        escape_control_characters(" ".join(remark)) for remark in collect_remarks(document)
    )
    return _join_paragraphs(
        [opening, *tables, remarks, escape_control_characters(document.signature)]
    )


def render_markdown(document: Document) -> str:
    """Return Markdown with pipe tables."""
    opening = [f"**{_escape_markdown(document.verdict)}**", _escape_markdown(document.lead)]
    opening += [f"**{_escape_markdown(text)}**" for text in _list_gates(document)]
    tables = map(_render_markdown_table, document.tables)
    remarks = "\n".join(
        f"- **{title}** {_escape_markdown(text)}" for title, text in collect_remarks(document)
    )
    return _join_paragraphs([*opening, *tables, remarks, _escape_markdown(document.signature)])


def render_latex(document: Document) -> str:
    """Return LaTeX paragraphs, and `tabular` environments that require the booktabs package."""
    opening = [
        r"% Needs \usepackage{booktabs}",
        _escape_latex(document.verdict),
        _escape_latex(document.lead),
        *map(_escape_latex, _list_gates(document)),
    ]
    tables = map(_render_latex_table, document.tables)
    remarks = [
        f"\\textbf{{{_escape_latex(title)}}} {_escape_latex(text)}"
        for title, text in collect_remarks(document)
    ]
    signature = document.signature and f"% {escape_control_characters(document.signature)}"
    return _join_paragraphs([*opening, *tables, *remarks, signature])


def render_csv(document: Document) -> str:
    """Return `document.csv_rows` as CSV. With gates, each adds a row in the column "verdict"."""
    header, *rows = document.csv_rows
    if document.gates:
        rows = [[*row, None] for row in rows]
        rows += [
            [*("gate" if name == "kind" else None for name in header), text]
            for text in _list_gates(document)
        ]
        header = [*header, "verdict"]
    return format_csv(zip(header, *rows, strict=True))


TEXT_RENDERERS: frozendict[str, Callable[[Document], str]] = frozendict(
    table=render_text, csv=render_csv, markdown=render_markdown, latex=render_latex
)


def format_csv(columns: Iterable[Sequence[object]]) -> str:
    """Format columns as CSV rows, prefixing an apostrophe to text that starts like a formula."""
    buffer = io.StringIO()
    rows = zip(*map(_escape_csv_column, columns), strict=True)
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    return buffer.getvalue()


def collect_remarks(document: Document) -> list[Remark]:
    """Return the document's remarks, followed by its notes as remarks."""
    return [*document.remarks, *(Remark("Note:", note) for note in document.notes)]


def _escape_csv_column(column: Sequence[object]) -> Sequence[object]:
    """Apply `_escape_csv_cell` to the strings in `column`."""
    # Most columns need no escaping, which one pass over the joined text establishes.
    joined_text = "," + ",".join([value for value in column if isinstance(value, str)])
    if joined_text.isprintable() and not FORMULA_PATTERN.search(joined_text):
        return column
    return [_escape_csv_cell(value) if isinstance(value, str) else value for value in column]


def _escape_csv_cell(text: str) -> str:
    """Escape control characters except newlines, and disable spreadsheet formula evaluation."""
    if not text.isprintable():
        text = "\n".join(map(escape_control_characters, text.split("\n")))
    if FORMULA_PATTERN.match(f",{text}") and not NEGATIVE_NUMBER_PATTERN.fullmatch(text):
        return "'" + text
    return text


def _escape_markdown(text: str) -> str:
    return MARKDOWN_SPECIAL_PATTERN.sub(r"\\\1", escape_control_characters(text))


def _escape_latex(text: str) -> str:
    return "".join(LATEX_ESCAPES.get(char, char) for char in escape_control_characters(text))


def _list_gates(document: Document) -> list[str]:
    return [gate.text for gate in document.gates]


def _escape_rows(table: Table, escape: Callable[[str], str], bold_format: str) -> list[list[str]]:
    """Return the escaped header, body and summary rows, with `bold_format` on the bold cells."""
    rows = [list(map(escape, row)) for row in _get_all_rows(table)]
    for row_index, column_index in table.bold_cells:
        rows[row_index + 1][column_index] = bold_format % rows[row_index + 1][column_index]
    return rows


def _get_all_rows(table: Table) -> list[Sequence[str]]:
    return [table.header, *table.rows, *table.summary]


def _join_paragraphs(paragraphs: Sequence[str]) -> str:
    """Join the nonempty paragraphs with blank lines, and end with a newline."""
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _render_text_table(table: Table) -> str:
    """Return padded columns, with text aligned left and numbers aligned right."""
    rows = [list(map(escape_control_characters, row)) for row in _get_all_rows(table)]
    widths = [max(map(_get_display_width, column)) for column in zip(*rows, strict=True)]

    def pad_cell(column_index: int, text: str) -> str:
        padding = " " * (widths[column_index] - _get_display_width(text))
        return text + padding if column_index < table.text_column_count else padding + text

    lines = [
        COLUMN_SEPARATOR.join(pad_cell(i, text) for i, text in enumerate(row)).rstrip()
        for row in rows
    ]
    if table.summary:
        table_width = sum(widths) + len(COLUMN_SEPARATOR) * (len(widths) - 1)
        lines.insert(1 + len(table.rows), "-" * table_width)
    return "\n".join(lines)


def _render_markdown_table(table: Table) -> str:
    alignments = ["---" if i < table.text_column_count else "--:" for i in range(len(table.header))]
    header, *body = _escape_rows(table, _escape_markdown, "**%s**")
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, alignments, *body))


def _render_latex_table(table: Table) -> str:
    alignments = ("l" * table.text_column_count).ljust(len(table.header), "r")
    lines = [f"\\begin{{tabular}}{{{alignments}}}", r"\toprule"]
    header, *body = _escape_rows(table, _escape_latex, r"\textbf{%s}")
    for rows in filter(None, ([header], body[: len(table.rows)], body[len(table.rows) :])):
        lines += [*(" & ".join(row) + r" \\" for row in rows), r"\midrule"]
    return "\n".join([*lines[:-1], r"\bottomrule", r"\end{tabular}"])


def _get_display_width(text: str) -> int:
    """Return the width in terminal cells. ASCII text does not trigger the import of Rich."""
    return len(text) if text.isascii() else cell_len(text)
