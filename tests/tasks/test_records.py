from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import fmeasure as fm
from tests.assertions import raises_input_error
from tests.rendering.parsing import extract_numbers

item_lists = st.lists(
    st.dictionaries(st.sampled_from("abc"), st.integers(0, 2), min_size=1), max_size=4
)


@given(item_lists, item_lists)
def test_list_items_use_optimal_assignment(true_items, pred_items):
    padded_items = pred_items + [{}] * (len(true_items) - len(pred_items))
    tp = max(
        sum(len(true.items() & pred.items()) for true, pred in zip(true_items, order, strict=False))
        for order in permutations(padded_items)
    )
    fp = sum(map(len, pred_items)) - tp
    fn = sum(map(len, true_items)) - tp
    counts = fm.count([{"x": true_items, "id": 1}], [{"x": pred_items, "id": 1}], task="records")
    assert counts.outcomes.sum(axis=1).tolist() == [tp + 1, fp, fn]  # "id" adds one match


@pytest.mark.parametrize(
    ("true_record", "pred_record", "expected_f"),
    [
        pytest.param({"a": 1, "b": "x"}, {"a": 1.0, "b": "y"}, 1 / 2, id="int_equals_float"),
        pytest.param({"a": 0, "b": False, "c": None, "d": 1}, {"d": 1}, 1 / 2, id="falsy_values"),
        pytest.param({"a": True}, {"a": 1}, 0, id="bool_differs_from_int"),
        pytest.param({"a": [1, 2, 2]}, '{"a": [2, 1]}', 4 / 5, id="list_as_multiset"),
        pytest.param({"a": {"b": 1}}, {"a": 1}, 0, id="different_depth"),
        pytest.param({"a": 1}, '```json\n{"a": 1}\n```\n', 1, id="code_fence"),
        pytest.param({"a": [1, float("nan")]}, {"a": [1, float("nan")]}, 1, id="nan"),
    ],
)
def test_record_scores_match_known_values(true_record, pred_record, expected_f):
    assert fm.evaluate([true_record], [pred_record], task="records").value == approx(expected_f)


def test_invalid_json_prediction_counts_as_false_negatives():
    report = fm.evaluate([{"a": {"b": 1}}] * 2, [{"a": {"b": 1}}, "Sure!"], task="records")
    assert (report.labels, report.value) == (["a.b"], approx(2 / 3))
    [note] = [note for note in report.notes if "JSON" in note]
    assert extract_numbers(note) == ["1"]


def test_list_size_limit_applies_only_to_unequal_items():
    items = [{"n": i} for i in range(20_000)]
    assert fm.evaluate([items], [items[::-1]], task="records").value == 1
    with raises_input_error("limit_exceeded", "y_pred[0]", "1,000,000"):
        fm.count([items], [[{"n": -1 - i} for i in range(99)]], task="records")
