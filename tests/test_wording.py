"""Snapshots of the main messages. Other tests assert on error codes and data, not on wording."""

import numpy as np
import pytest

import fmeasure as fm

Y_TRUE = [1, 1, 1, 0, 0] * 20


@pytest.mark.parametrize(
    ("y_pred", "expected"),
    [
        (Y_TRUE, "The CI is above it."),
        ([1 - label for label in Y_TRUE], "The CI is below it."),
        ([1] * 100, "The score is not significantly better."),
    ],
)
def test_baseline_remark(y_pred, expected):
    remark = f"Baseline: 0.750, the best score without any features. {expected}"
    assert remark in repr(fm.evaluate(Y_TRUE, y_pred)).splitlines()


def test_report_verdict_and_fixes():
    lines = repr(fm.evaluate(Y_TRUE, [1, 1, 0, 0, 1] * 20)).splitlines()
    assert lines[0] == "F1 of class 1: 0.667 (95% CI 0.564 to 0.755) on 100 rows"
    assert (
        "Fix first: false negatives of 1 (20, gain +0.190); false positives of 1 (20, gain +0.133)."
    ) in lines


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (Y_TRUE, "new is better than old by 0.200 (95% CI "),
        ([1, 0, 0, 0, 0] * 20, "new is worse than old by 0.300 (95% CI "),
        ([1, 0, 1, 0, 0] * 20, "No significant difference between old and new on 100 rows: 0.000 "),
    ],
)
def test_comparison_verdict(new, expected):
    comparison = fm.compare(Y_TRUE, {"old": [1, 1, 0, 0, 0] * 20, "new": new}, baseline="old")
    assert comparison.verdict.startswith(expected)


@pytest.mark.parametrize(
    ("negative", "positive", "expected"),
    [(0.1234567, 0.7654321, "0.444"), (0.500011, 0.500034, "0.50002"), (3, 8, "5.5")],
)
def test_threshold_has_only_needed_digits(negative, positive, expected):
    best = fm.best_threshold([0, 1], np.array([negative, positive]))
    assert repr(best).startswith(f"Predict positive when score >= {expected}.")


def test_command_error_has_location_code_and_remedy(cli):
    cli.write_file("a.csv", "truth,pred\n1,1\n0,\n")
    assert cli.run_command("score a.csv").stderr == (
        "error: a.csv, line 3: the prediction is missing or invalid (1 such row). "
        "Set the policy for them with --missing. [missing_value]\n\n"
        "A missing prediction is wrong:\n"
        "  fmeasure score a.csv --missing wrong\n"
        "Rows without a prediction are dropped, which can raise the score:\n"
        "  fmeasure score a.csv --missing drop\n"
    )
