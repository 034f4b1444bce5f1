"""Release gates, and the metrics and tables that report them. The oracle is scikit-learn."""

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import f1_score, recall_score

import fmeasure as fm
from tests.assertions import raises_input_error

Y_TRUE = np.array([1, 1, 0, 0] * 50)
WEEKS = np.repeat([1, 2], 100)
Y_PRED = np.where((WEEKS == 2) & (np.arange(200) % 4 == 0), 0, Y_TRUE)  # recall is 1, then 0.5


@pytest.mark.parametrize(
    ("requirement", "expected"),
    [("recall>=0.75", True), ("recall>0.75", False), ("f_low > .9", False), ("f/1<=1", True)],
)
def test_requirement_compares_metric_with_bound(requirement, expected):
    assert fm.evaluate(Y_TRUE, Y_PRED, require=requirement).passed is expected


@pytest.mark.parametrize("text", ["recal>=0.9", "recall=0.9", "recall>=90", "1+1>0", "f>nan"])
def test_invalid_requirement_is_rejected(text):
    with raises_input_error("invalid_option", "require"):
        fm.evaluate(Y_TRUE, Y_PRED, require=text)


def test_group_requirement_names_failing_group():
    report = fm.evaluate(Y_TRUE, Y_PRED, by={"week": WEEKS}, require_groups="recall>=0.7")
    [gate] = report.gates
    assert (gate["passed"], gate["group"]) == (False, {"week": 2})
    assert gate["value"] == approx(recall_score(Y_TRUE[100:], Y_PRED[100:]))
    assert report.metrics()["week=2/f"] == approx(f1_score(Y_TRUE[100:], Y_PRED[100:]))


@pytest.mark.parametrize("output_format", ["table", "json", "csv", "markdown", "latex", "html"])
def test_every_format_has_verdict(output_format):
    report = fm.evaluate(Y_TRUE, Y_PRED, require="recall>=0.9")
    comparison = fm.compare(Y_TRUE, {"old": Y_TRUE, "new": Y_PRED}, baseline="old", margin=0.01)
    assert "recall is 0.750" in report.render(output_format)
    assert "is not ruled out" in comparison.render(output_format)


def test_margin_fails_on_loss_that_is_not_significant():
    systems = {"old": Y_TRUE[-8:], "new": Y_PRED[-8:]}
    assert fm.compare(Y_TRUE[-8:], systems, baseline="old", fail_if_worse=True).passed
    assert not fm.compare(Y_TRUE[-8:], systems, baseline="old", margin=0.05).passed
    systems = {"old": Y_PRED, "new": Y_TRUE}
    comparison = fm.compare(Y_TRUE, systems, baseline="old", margin=0.05)
    assert comparison.passed
    assert comparison.metrics()["new/difference"] == approx(1 - f1_score(Y_TRUE, Y_PRED))


def test_dropped_predictions_fail_gate():
    partial = [label if label == true else None for label, true in zip(Y_PRED, Y_TRUE, strict=True)]
    assert not fm.evaluate(Y_TRUE, partial, missing="drop", require="f>=0.5").passed
    assert fm.evaluate(partial, Y_PRED, missing="drop", require="f>=0.5").passed
    systems = {"old": Y_PRED, "new": partial}
    comparison = fm.compare(Y_TRUE, systems, baseline="old", missing="drop", fail_if_worse=True)
    assert [gate["system"] for gate in comparison.gates if not gate["passed"]] == ["new"]


def test_escaped_metric_names_stay_distinct():
    labels = ["<=50K", ">50K", "_x3E_50K", "a/../b"]
    report = fm.evaluate(labels, labels, match="exact", require="f/<=50K>=1")
    assert report.passed
    assert len(report.metrics(escape=True)) == len(report.metrics())
    assert "f._x3C__x3D_50K" in report.metrics(escape=True)


def test_group_table_has_mean_and_deviation_of_runs():
    systems = {"old": [Y_TRUE, Y_PRED], "new": [Y_PRED, Y_PRED]}
    table = fm.compare(Y_TRUE, systems, by={"week": WEEKS}, runs=True).render("markdown")
    values = [1, f1_score(Y_TRUE[100:], Y_PRED[100:])]
    assert f"**{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}**" in table
    assert f"| {values[1]:.3f} ± 0.000 |" in table


def test_confusion_matrix_rows_sum_to_support():
    report = fm.evaluate([*"aaabbc"], ["a", None, "x", "b", "a", "c"], missing="wrong")
    rows = str(report).partition("truth \\ predicted")[2].splitlines()[1:4]
    assert [sum(map(int, row.split()[1:])) for row in rows] == [3, 2, 1]


def test_untestable_loss_fails_gate():
    systems = {"old": Y_TRUE, "new": Y_PRED}
    assert not fm.compare(
        Y_TRUE, systems, cluster=[1] * 200, baseline="old", fail_if_worse=True
    ).passed


def test_verdict_names_untestable_group():
    y_true = Y_TRUE * (WEEKS == 1)
    systems = {"old": y_true, "new": y_true}
    comparison = fm.compare(y_true, systems, by={"week": WEEKS}, baseline="old", fail_if_worse=True)
    assert comparison.passed
    assert comparison.gates[0]["verdict"].endswith("Not testable: week=2.")


def test_gate_rejects_skip_invalid(cli):
    cli.write_file("a.csv", "truth,pred\n1,1\n0,1\n")
    arguments = "compare a.csv a.csv a.csv --baseline a --margin 0 --skip-invalid"
    cli.assert_input_error(arguments, "conflicting_options", "--skip-invalid")
