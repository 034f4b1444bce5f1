"""Small inputs on which other tools give a wrong or misleading number."""

import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import fmeasure as fm
from tests.assertions import raises_input_error


@pytest.mark.parametrize("function", [fm.evaluate, fm.f1_score])
@pytest.mark.parametrize(
    ("y_true", "y_pred", "options", "code", "fragment"),
    [
        ([[1, -1], [-1, 1]], [[-1, 1], [1, -1]], {}, "invalid_label", "-1"),
        ([1, 1, 0], [1, 0, 1], {"sample_weight": [2, -1, -1]}, "invalid_weight", "-1"),
        (["a", "b", np.nan], ["a", "a", np.nan], {}, "missing_value", "y_true[2]"),
        ([1, "a", 1], ["1", "a", "1"], {}, "label_conflict", "'a'"),
        ([0, 0, 0, 1], [0, 0, 1, 1], {"labels": [0, 0, 1]}, "invalid_option", " 0"),
        ([0, 1, 1], [0, 1, 0], {"labels": ["0", "1"]}, "label_conflict", "'0'"),
        ([1, 0, 1], [0.9, 0.2, 0.4], {}, "invalid_label", "threshold"),
        (pd.Series([0, 1], [5, 7]), pd.Series([1, 0], [7, 5]), {}, "misaligned_rows", "index"),
    ],
    ids=[
        "signed_indicators",
        "negative_weight",
        "nan_label",
        "mixed_types",
        "duplicate_labels",
        "labels_type",
        "scores",
        "reordered_index",
    ],
)
def test_invalid_input_is_rejected(function, y_true, y_pred, options, code, fragment):
    with raises_input_error(code, fragment):
        function(y_true, y_pred, average="micro", **options)


LARGE_INTEGERS = pd.Series([2**53, 2**53 + 1], dtype="Int64")
FRAME = pd.DataFrame({"a": [1, 0], "b": [0, 1]})


@pytest.mark.parametrize(
    ("y_true", "y_pred", "options", "expected"),
    [
        (LARGE_INTEGERS, LARGE_INTEGERS[::-1].reset_index(drop=True), {"average": "micro"}, 0),
        ([1, 1, 1, 0], [1, 0, 0, 0], {"beta": np.uint8(16)}, 257 / 769),
        ([1, 1, 1, 0], [1, 0, 0, 0], {"beta": 1e200}, 1 / 3),
        ([1, 0], [0, 1], {}, 0),
        ([0, 1, 1], [0.0, 1.0, 1.0], {}, 1),
        ([0, 1, 1], [False, True, True], {}, 1),
        (np.array([1, 0, 1], object), np.array([1, 0, 0], object), {}, 2 / 3),
        (FRAME, FRAME[["b", "a"]], {"average": "micro"}, 1),
        (pd.Series([0, 1], [7, 0]), pd.Series([0, 1]), {}, 1),
    ],
)
def test_evaluate_and_fbeta_score_handle_edge_cases(y_true, y_pred, options, expected):
    assert fm.evaluate(y_true, y_pred, **options).value == approx(expected)
    assert fm.fbeta_score(y_true, y_pred, **{"beta": 1, **options}) == approx(expected)


@pytest.mark.parametrize(
    ("y_true", "y_pred", "options", "expected"),
    [
        ([0, 1, -100, -100], [0, 1, 1, 0], {"ignore": -100, "average": "macro"}, 1),
        ([1, 1, 2, 2, 0], [1, 0, 2, 2, 1], {"ignore": 0, "exclude": [0]}, 5 / 6),
        ([*"abb"], ["a", "b", None], {"missing": "wrong"}, 5 / 6),
        ([0, 1, 2], [0, 1, 1], {"positive": 1}, 2 / 3),
        ([0, 1, 1], [0, 1, 1], {"labels": [0, 1, 2], "average": "macro"}, 1),
        ([[1, 0], [0, 0]], [[1, 0], [0, 0]], {"average": "samples"}, 1),
        ([{"a", "b"}, {"c"}], [{"a"}, {"c", "d"}], {"average": "micro"}, 2 / 3),
    ],
)
def test_evaluate_options_give_expected_score(y_true, y_pred, options, expected):
    assert fm.evaluate(y_true, y_pred, **options).value == approx(expected)


def test_positive_label_case_mismatch_suggests_label():
    with raises_input_error("unknown_label", "'yes'"):
        fm.f1_score(["yes", "yes"], ["yes", "yes"], pos_label="Yes")
    with raises_input_error("unknown_label", "'yes'"):
        fm.evaluate(["yes", "yes"], ["yes", "yes"], positive="Yes")


def test_class_named_accuracy_is_not_overwritten():
    labels = ["accuracy", "b"]
    assert [row["label"] for row in fm.evaluate(labels, labels).classes] == labels
    with raises_input_error("label_conflict", "'accuracy'"):
        fm.classification_report(labels, labels, output_dict=True)
    class_line = fm.classification_report(labels, labels).splitlines()[2]
    assert class_line.split() == ["accuracy", "1.00", "1.00", "1.00", "1"]


def test_batches_are_summed_and_not_averaged():
    assert fm.Report(fm.count([1, 1, 1], [1, 1, 1]) + fm.count([1, 0, 0], [0, 1, 0])).value == 0.75


def test_absent_declared_class_is_undefined():
    report = fm.evaluate([0, 1, 1], [0, 1, 1], labels=[0, 1, 2])
    assert report.classes[2]["f"] is report.classes[2]["interval"] is None
    assert re.search(r"\b2\b", report.notes[0])


def test_never_predicted_class_lowers_macro_precision():
    assert fm.evaluate([*"aabbcc"], [*"aaaacc"]).averages["macro"]["precision"] == 0.5


def test_predicted_only_labels_are_excluded_with_note():
    report = fm.evaluate([*"xxxyyy"], [*"xxxyzw"])
    assert report.value == 3 / 4
    assert all(fragment in report.notes[0] for fragment in ("'w'", "'z'", "0.375"))


def test_macro_reports_mean_f_and_f_of_means():
    macro = fm.evaluate([0, 0, 0, 1], [0, 1, 1, 1]).averages["macro"]
    assert (macro["f"], macro["f_of_means"]) == approx((1 / 2, 2 / 3))
