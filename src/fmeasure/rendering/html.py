"""HTML fragments of a `Document`, for notebooks and for the standalone page."""

from collections.abc import Sequence
from html import escape

from fmeasure.core.formatting import escape_control_characters
from fmeasure.rendering.document import Document, Remark, Table
from fmeasure.rendering.text_formats import collect_remarks

MAX_NARROW_TABLE_WIDTH = 52  # The characters per table row that fit on a phone screen.
MAX_SHADE_OPACITY = 0.55


def render_fragment(document: Document) -> str:
    """Return the verdict, tables and remarks as one `<div>` for a notebook."""
    verdict = escape_text(document.verdict)
    body = [
        f"<p><strong>{verdict}</strong> {escape_text(document.lead)}</p>",
        *(f"<p><strong>{escape_text(gate.text)}</strong></p>" for gate in document.gates),
        *map(render_table, document.tables),
        render_remarks(collect_remarks(document)),
    ]
    # These classes prevent a notebook's MathJax from typesetting labels such as $x$.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(body)}</div>'


def escape_text(text: str) -> str:
    """Escape control characters and HTML special characters."""
    return escape(escape_control_characters(text))


def render_remarks(remarks: Sequence[Remark]) -> str:
    """Return one paragraph per remark, with its title in bold."""
    return "".join(
        f"<p><b>{escape_text(title)}</b> {escape_text(text)}</p>" for title, text in remarks
    )


def render_table(table: Table, *, include_links: bool = False) -> str:
    """Return a `<table>`. With `include_links`, cells link to the page's example tables."""

    def render_cell(tag: str, row_index: int | None, column_index: int, text: str) -> str:
        """Return one cell. `row_index` is None in the header and the footer."""
        is_text = column_index < table.text_column_count
        content = escape_text(text)
        style = f"text-align:{'left' if is_text else 'right'}"
        if row_index is not None:
            if (row_index, column_index) in table.bold_cells:
                content = f"<b>{content}</b>"
            if table.shades and not is_text:
                shade = table.shades[row_index][column_index - table.text_column_count]
                style += f";background:rgba(0,114,178,{MAX_SHADE_OPACITY * shade**0.5:.2f})"
            if include_links and table.links and (row_index, column_index) in table.links:
                content = f'<a href="#rows-{table.links[row_index, column_index]}">{content}</a>'
        if is_text:
            css_class = "text"
        elif table.shades and text == "0":
            css_class = "none"
        else:
            css_class = "number"
        name = escape_text(table.header[column_index])
        return f'<{tag} class="{css_class}" style="{style}" data-name="{name}">{content}</{tag}>'

    def render_row_group(tag: str, rows: Sequence[Sequence[str]]) -> str:
        """Return a `<thead>`, `<tbody>` or `<tfoot>`, or '' if there are no rows."""
        if not rows:
            return ""
        cell_tag = "th" if tag == "thead" else "td"
        rendered_rows = []
        for i, row in enumerate(rows):
            row_index = i if tag == "tbody" else None
            cells = "".join(render_cell(cell_tag, row_index, j, text) for j, text in enumerate(row))
            rendered_rows.append(f"<tr>{cells}</tr>")
        return f"<{tag}>{''.join(rendered_rows)}</{tag}>"

    header = render_row_group("thead", [table.header])
    body = render_row_group("tbody", table.rows)
    footer = render_row_group("tfoot", table.summary)
    return f'<table class="{_get_width_class(table)}">{header}{body}{footer}</table>'


def _get_width_class(table: Table) -> str:
    """Return "narrow" if `table` fits a phone screen with word wrapping, and otherwise "wide"."""
    columns = zip(table.header, *table.rows, *table.summary, strict=True)
    min_widths = [
        max((len(word) for cell in column for word in cell.split()), default=0)
        for column in columns
    ]
    return "narrow" if sum(min_widths) + len(min_widths) <= MAX_NARROW_TABLE_WIDTH else "wide"
