"""Model outputs: class scores, padded sequences, and class ids with names."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import fmeasure as fm
from tests.assertions import raises_input_error


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i4"])
def test_class_scores_are_decoded_by_argmax(rng, dtype):
    y_true = rng.integers(4, size=300)
    y_score = (rng.normal(size=(300, 4)) * 9).astype(dtype)
    assert fm.count(y_true, y_score) == fm.count(y_true, y_score.argmax(axis=1))


@pytest.mark.parametrize("label_offset", [0, -1, 5000])
def test_small_batch_fast_path_matches_general_path(rng, label_offset):
    y_true = rng.integers(4, size=50)
    y_score = rng.normal(size=(50, 6))
    assert fm.count(y_true, y_score) == fm.count(y_true, y_score, missing="error")
    y_true = y_true + label_offset
    y_pred = y_score.argmax(axis=1)
    assert fm.count(y_true, y_pred) == fm.count(y_true.tolist(), y_pred.tolist())


def test_score_columns_are_matched_by_name():
    y_score = pd.DataFrame({"b": [0.1, 0.8], "a": [0.9, 0.2]})
    assert fm.evaluate(["a", "b"], y_score).value == 1


def test_padded_token_logits_match_tag_lists(rng):
    ids = rng.integers(-1, 3, size=(20, 6))
    logits = rng.normal(size=(20, 3, 6))
    names = ["O", "B-X", "I-X"]
    true_tags, pred_tags = (
        [[names[i] for i in row[mask]] for row, mask in zip(tag_ids, ids >= 0, strict=True)]
        for tag_ids in (ids, logits.argmax(1))
    )
    options = {"ignore": -1, "names": names, "class_axis": 1}
    expected = fm.evaluate(true_tags, pred_tags).value
    assert fm.evaluate(ids, logits, task="spans", **options).value == expected
    expected = fm.f1_score(*map(np.concatenate, (true_tags, pred_tags)), average="macro")
    assert fm.evaluate(ids, logits, **options).metrics()["f"] == approx(expected)


@pytest.mark.parametrize("y_true", [[-1, 1, 1, 1], [0, 1, 1, 2], [0, 1, 2, 1, 1], [*"ab1a1"]])
def test_thresholded_batch_counts_are_additive(y_true):
    def count_rows(rows):
        y_score = np.array([0.1, 0.9, 0.2, 0.7, 0.6])[: len(y_true)]
        return fm.count(y_true[rows], y_score[rows], threshold=0.5, positive=type(y_true[0])(1))

    assert count_rows(slice(3)) + count_rows(slice(3, None)) == count_rows(slice(None))


@pytest.mark.parametrize("options", [{}, {"names": [*"abc"]}, {"labels": [0, 1, 2]}])
def test_threshold_with_positive_is_one_vs_rest(options):
    report = fm.evaluate([0, 1, 2, 2], [0.1, 0.6, 0.9, 0.8], threshold=0.5, positive=2, **options)
    assert (report.value, len(report.classes)) == (0.8, 2)


def test_threshold_is_inclusive():
    assert fm.evaluate([1, 0], np.float32([0.7, 0.69]), threshold=0.7).value == 1
    assert fm.evaluate([[1, 0], [0, 1]], [[0, -1.5], [-2, 3]], threshold=0).value == 1


@pytest.mark.parametrize(
    ("y_true", "y_pred", "options", "code", "fragment"),
    [
        ([0, 1], [0.2, 0.9], {}, "invalid_label", "threshold"),
        ([0, 1], [[0.2, np.nan], [0.1, 0.9]], {}, "missing_value", "y_pred[0]"),
        ([0, 3], [[0.2, 0.8], [0.1, 0.9]], {}, "unknown_label", "labels="),
        ([[0, -100]], [[0, 1]], {"ignore": -100}, "ambiguous_input", "task="),
        ([0, 2], [0, 2], {"names": ["a", "b"]}, "unknown_label", "names"),
        ([0, 1], [[0.2, 0.8], [0.9, 0.1]], {"labels": [1, 0]}, "conflicting_options", "labels"),
        ([0, 1], [0, 1], {"scheme": "BIO"}, "inapplicable_option", "scheme"),
        ([0, 1], [0, 1], {"class_axis": 1}, "inapplicable_option", "class_axis"),
    ],
    ids=[
        "no_threshold",
        "nan_score",
        "no_score_column",
        "padded_matrix",
        "unnamed_class",
        "unsorted_labels",
        "scheme",
        "class_axis",
    ],
)
def test_evaluate_rejects_invalid_scores_and_options(y_true, y_pred, options, code, fragment):
    with raises_input_error(code, fragment):
        fm.evaluate(y_true, y_pred, **options)


def test_argmax_avoids_copying_logits(rng):
    y_true = rng.integers(20, size=250_000)
    logits = rng.random((250_000, 20), "f4")
    for _ in range(2):  # the first call may compile
        tracemalloc.start()
        fm.count(y_true, logits)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak_bytes < logits.nbytes / 4


@pytest.mark.parametrize("copies", [1, 9000])
def test_padding_label_is_rejected_unless_declared(copies):
    y_true, y_pred = [-100, 0, 1, 2] * copies, [0, 0, 1, 2] * copies
    with raises_input_error("ambiguous_input", "ignore=-100"):
        fm.evaluate(y_true, y_pred)
    assert fm.evaluate(y_true, y_pred, labels=y_true[:4]).value == pytest.approx(2 / 3)
    assert fm.evaluate([-100, -99], [-99, -99]).n == 2


def test_inverted_scores_require_score_label():
    y_true = [0, 0, 1, 1]
    y_score = [0.1, 0.2, 0.8, 0.9]
    with raises_input_error("ambiguous_input", "score_label=1", "score_label=0"):
        fm.evaluate(y_true, y_score, threshold=0.5, positive=0)
    report = fm.evaluate(y_true, y_score, threshold=0.5, positive=0, score_label=1)
    assert (report.name, report.value) == ("F1 of class 0", 1)
    assert not fm.evaluate(y_true, y_score, threshold=0.5).notes
