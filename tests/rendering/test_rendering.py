"""Every result type renders in every format, with user-supplied text escaped."""

import csv
import sys
from importlib.resources import files

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from rich.cells import cell_len

import fmeasure as fm
from fmeasure import plots
from tests.assertions import raises_input_error
from tests.oracles import generate_predictions
from tests.rendering.parsing import extract_numbers

SLIDER_SCRIPT = files("fmeasure.rendering").joinpath("slider.js").read_text("utf-8")
LABELS = np.array(["=1+1", "<script>", "$x^{$", "a_b|c", "\x1b[31m\n", "猫"])
Y_TRUE, Y_PRED_A, Y_PRED_B = (
    LABELS[codes] for codes in generate_predictions(np.random.default_rng(0), 99, 6, systems=2)
)
TRUE_INDICATORS = Y_TRUE[:, None] == LABELS
PRED_INDICATORS = Y_PRED_A[:, None] == LABELS
SYSTEMS = {"=a": Y_PRED_A, "<script>": Y_PRED_B}
RESULTS = {
    "report": fm.evaluate(Y_TRUE, Y_PRED_A),
    "multilabel": fm.evaluate(TRUE_INDICATORS, PRED_INDICATORS),
    "many_classes": fm.evaluate(*generate_predictions(np.random.default_rng(0), 9000, 200)),
    "undefined": fm.evaluate([0, 0], [0, 0]),
    "comparison": fm.compare(Y_TRUE, SYSTEMS, resamples=99),
    "threshold": fm.best_threshold(Y_TRUE, np.arange(99), positive="<script>"),
    "multilabel_threshold": fm.best_threshold(
        TRUE_INDICATORS, TRUE_INDICATORS + np.arange(99)[:, None] / 50
    ),
    "groups": fm.evaluate(Y_TRUE, Y_PRED_A, by=Y_PRED_B),
    "slices": fm.slices(
        Y_TRUE, np.where(LABELS[1] == Y_PRED_B, LABELS[0], Y_TRUE), {"<script>": Y_PRED_B}
    ),
    "baseline_comparison": fm.compare(Y_TRUE, SYSTEMS, baseline="=a", by=Y_PRED_B),
    "text": fm.evaluate(Y_TRUE, Y_PRED_A, task="rougeL"),
    "records": fm.evaluate(
        [{label: 1} for label in Y_TRUE], [{label: 1} for label in Y_PRED_A], task="records"
    ),
    "masks": fm.evaluate(TRUE_INDICATORS, PRED_INDICATORS, task="masks"),
    "explanation": fm.explain(precision=0.4, recall=0.8, beta=np.inf),
}
pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


@pytest.mark.parametrize("result", RESULTS.values(), ids=RESULTS)
def test_render_escapes_control_codes_html_and_formulas(result):
    for output_format in ("table", "json", "markdown", "latex"):
        assert "\x1b" not in result.render(output_format)
    for markup in (result.render("html"), result._repr_html_(), result.render("markdown")):
        assert "<script>" not in markup.replace(f"<script>{SLIDER_SCRIPT}", "")
    header, *rows = csv.reader(result.render("csv").splitlines())
    for row in rows:
        assert len(row) == len(header)
        assert not any(cell.startswith("=") for cell in row)


def test_render_uses_format_specific_escapes():
    report = RESULTS["report"]
    assert r"| a\_b\|c |" in report.render("markdown")
    assert r"\$x\textasciicircum{}\{\$ &" in report.render("latex")
    assert "class,'=1+1," in report.render("csv")
    assert "<td" in report._repr_html_()


def test_text_report_has_expected_values_and_alignment():
    report = fm.Report(fm.Counts.from_matrix([[40, 10], [5, 45]], ["no", "猫"]), positive="猫")
    headline, separator, header, first_row, second_row, *remaining_lines = str(report).splitlines()
    assert "F1" in headline
    assert "猫" in headline
    assert extract_numbers(headline) == ["0.857", "95", "0.771", "0.914", "100"]
    assert separator == ""
    assert header.split()[:5] == ["class", "precision", "recall", "F1", "95%"]
    assert header.endswith("support")
    assert extract_numbers(first_row) == ["0.889", "0.800", "0.842", "0.748", "0.905", "50"]
    assert extract_numbers(second_row) == ["0.818", "0.900", "0.857", "0.771", "0.914", "50"]
    # Both labels are two terminal cells wide, so the same padding follows them.
    assert first_row.startswith("no                0.889   0.800  0.842  ")
    assert second_row.startswith("猫                0.818   0.900  0.857  ")
    assert cell_len(header) == cell_len(first_row) == cell_len(second_row)

    [matrix_index] = [i for i, line in enumerate(remaining_lines) if line.endswith("  no  猫")]
    matrix_header, matrix_row = remaining_lines[matrix_index : matrix_index + 2]
    assert matrix_row.split() == ["no", "40", "10"]
    assert cell_len(matrix_header) == cell_len(matrix_row)


def test_long_table_is_truncated_only_in_terminal():
    report = RESULTS["many_classes"]
    lines = str(report).splitlines()
    assert any(sorted(extract_numbers(line)) == ["100", "200"] for line in lines)
    assert sum(line[:4].strip().isdigit() for line in lines) == 100
    assert report.render("csv").count("\nclass,") == 200
    assert report.render("markdown").count("\n| ") > 200


@pytest.mark.parametrize("result", RESULTS.values(), ids=RESULTS)
def test_plots_accept_and_return_axes(result):
    for name in result.get_charts():
        axes = Figure().subplots()
        assert getattr(plots, name)(result, axes) is axes
        assert axes.get_xlabel()


def test_precision_recall_plot_has_one_point_per_class():
    report = RESULTS["report"]
    points = plots.precision_recall(report, Figure().subplots()).collections[-1].get_offsets()
    assert points.tolist() == [[row["recall"], row["precision"]] for row in report.classes]


def test_missing_matplotlib_error_names_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"fmeasure\[plot\]") as exception_info:
        plots.classes(RESULTS["report"])
    assert exception_info.value.code == "missing_dependency"


@pytest.mark.parametrize("name", plots.__all__)
def test_plot_rejects_unsupported_type(name):
    with raises_input_error("invalid_type", f"plots.{name}", "Counts"):
        getattr(plots, name)(fm.count([0, 1], [1, 1]))


def test_rejected_plot_creates_no_figure():
    figure_numbers = pyplot.get_fignums()
    with raises_input_error("invalid_type", "plots.confusion", "Report", "precision_recall"):
        plots.confusion(fm.evaluate([{1}, {2}], [{1}, {1}]))
    assert pyplot.get_fignums() == figure_numbers
