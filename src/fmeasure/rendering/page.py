"""Rendering of a `Document` as a self-contained HTML page."""

import base64
import hashlib
import json
from collections.abc import Callable
from importlib.resources import files

from fmeasure.core.formatting import escape_control_characters
from fmeasure.rendering import drawing, html
from fmeasure.rendering.charts import Chart
from fmeasure.rendering.document import Document


def render_page(document: Document) -> str:
    """Return an HTML page with the verdict, the metadata and each section, with inline charts."""
    source = _read_resource("page.html")
    slider = document.build_slider() if document.build_slider else None
    script = _read_resource("slider.js") if slider else ""
    jinja2 = drawing.import_plot_dependency("jinja2")
    template = jinja2.Template(source, autoescape=True, keep_trailing_newline=True)
    return template.render(
        title=escape_control_characters(document.title),
        verdict=escape_control_characters(document.verdict),
        lead=escape_control_characters(document.lead),
        gates=[(gate.is_passed, escape_control_characters(gate.text)) for gate in document.gates],
        tiles=[map(escape_control_characters, tile) for tile in document.tiles],
        slider=slider,
        slider_names=[escape_control_characters(curve.name) for curve in slider.curves]
        if slider
        else [],
        slider_data=slider
        and json.dumps([curve[1:] for curve in slider.curves], separators=(",", ":")),
        script=script,
        # The page's policy allows only the script with this hash, so no label can run as code.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        metadata=[map(escape_control_characters, remark) for remark in document.metadata],
        remarks=html.render_remarks(document.remarks),
        sections=[
            (
                section.title,
                list(map(_encode_chart, section.charts)),
                section.table and html.render_table(section.table, include_links=True),
            )
            for section in document.sections
            if section.table or section.charts
        ],
        examples=[
            (escape_control_characters(title), html.render_table(table))
            for title, table in document.examples
        ],
        notes=list(map(escape_control_characters, document.notes)),
        signature=escape_control_characters(document.signature),
    )


def _read_resource(name: str) -> str:
    return files("fmeasure.rendering").joinpath(name).read_text(encoding="utf-8")


def _encode_chart(build_chart: Callable[[], Chart]) -> tuple[str, str]:
    """Build a chart, and return its title and its Base64-encoded SVG."""
    chart = build_chart()
    svg = drawing.render_image([chart], "svg")
    return escape_control_characters(chart.title), base64.b64encode(svg).decode()
