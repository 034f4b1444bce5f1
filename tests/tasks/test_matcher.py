import pytest
from pytest import approx

import fmeasure as fm
from tests.assertions import raises_input_error


def match_sets(true_set, pred_set):
    return len(true_set & pred_set), len(pred_set), len(true_set)


@pytest.mark.parametrize("average", ["micro", "samples"])
def test_set_matcher_agrees_with_builtin_task(rng, average):
    y_true, y_pred = (
        [set(rng.integers(6, size=size)) for size in rng.integers(4, size=50)] for _ in range(2)
    )
    actual = fm.evaluate(y_true, y_pred, task=match_sets, average=average)
    expected = fm.evaluate(y_true, y_pred, average=average)
    assert actual.value == approx(expected.value, abs=0.005)
    assert actual.interval == approx(expected.interval, abs=0.005)


def test_matcher_dict_keys_become_labels():
    report = fm.evaluate([1, 2], [1, 2], task=lambda true, _: {"a": (1, 1, 1), "b": (0, true, 1)})
    assert report.counts.outcomes.T.tolist() == [[2, 0, 0], [0, 3, 2]]


@pytest.mark.parametrize(
    "result",
    [(2, 1, 3), (-1, 1, 1), (0.5, 1, 1), (1, 1), None, "abc"],
    ids=["excess_matches", "negative", "fractional", "too_short", "none", "string"],
)
def test_invalid_matcher_result_error_names_row(result):
    with raises_input_error("invalid_matcher_result", "y_pred[1]", repr(result)):
        fm.count([0, 1], [0, 1], task=lambda true, _: result if true else (1, 1, 1))
