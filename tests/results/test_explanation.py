import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import fmeasure as fm
from tests.assertions import raises_input_error

proportions = st.floats(0.05, 0.95)
# The arguments, the error code, and the fragments of the message.
INVALID_ARGUMENTS = {
    "percentage": ({"precision": 85, "recall": 0.5}, "invalid_option", ["precision", "0.85"]),
    "nan": ({"precision": np.nan, "recall": 0.5}, "invalid_option", ["precision", "nan"]),
    "missing_recall": ({"precision": 0.5}, "missing_option", ["recall=", "tp="]),
    "negative_count": ({"tp": -1, "fp": 0, "fn": 0}, "invalid_matrix", ["-1"]),
    "zero_counts": ({"tp": 0, "fp": 0, "fn": 0}, "undefined_score", []),
    "missing_tn": (
        {"tp": 1, "fp": 0, "fn": 0, "prevalence": 0.1},
        "missing_option",
        ["prevalence", "tn"],
    ),
}


@given(proportions, proportions, st.floats(0.1, 8))
def test_derivatives_match_finite_differences(precision, recall, beta):
    def compute_f(precision, recall):
        return (1 + beta**2) * precision * recall / (beta**2 * precision + recall)

    step = 1e-6
    precision_delta = compute_f(precision + step, recall) - compute_f(precision - step, recall)
    recall_delta = compute_f(precision, recall + step) - compute_f(precision, recall - step)
    actual = fm.explain(precision=precision, recall=recall, beta=beta)
    assert actual.f == approx(compute_f(precision, recall))
    assert actual.d_precision == approx(precision_delta / (2 * step), abs=1e-6)
    assert actual.d_recall == approx(recall_delta / (2 * step), abs=1e-6)
    assert actual.f - 1e-12 <= actual.geometric_mean <= actual.arithmetic_mean + 1e-12
    balanced = fm.explain(precision=precision, recall=recall, beta=actual.balanced_beta)
    assert balanced.lever == "balanced"
    inverse = fm.explain(precision=precision, recall=recall, cost_ratio=actual.implied_cost_ratio)
    assert inverse.beta_for_cost_ratio == approx(beta)


def test_lever_is_metric_with_larger_derivative():
    assert fm.explain(precision=0.9, recall=0.3).lever == "recall"
    assert fm.explain(precision=0.3, recall=0.5).lever == "precision"
    assert fm.explain(precision=0.3, recall=0.5, beta=2).lever == "recall"


def test_f_at_prevalence_matches_scaled_negatives():
    actual = fm.explain(tp=80, fp=10, fn=20, tn=90, beta=2, prevalence=0.1)
    assert actual.f_at_prevalence == approx(fm.explain(tp=80, fp=90, fn=20, beta=2).f)
    assert "5×80 / (5×80 + 4×20 + 10)" in str(actual)


@pytest.mark.parametrize("beta", [0, 1, 1e200, np.inf])
@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param({"precision": 0, "recall": 0}, id="zero_rates"),
        pytest.param({"tp": 0, "fp": 0, "fn": 3}, id="only_fn"),
        pytest.param({"tp": 0, "fp": 2, "fn": 0, "tn": 1}, id="only_fp"),
    ],
)
def test_zero_f_renders_without_nan(arguments, beta):
    explanation = fm.explain(**arguments, beta=beta, cost_ratio=2)
    assert json.loads(explanation.render("json"))["f"] == 0
    assert "nan" not in str(explanation)


@pytest.mark.parametrize(
    ("arguments", "code", "fragments"), INVALID_ARGUMENTS.values(), ids=INVALID_ARGUMENTS
)
def test_explain_rejects_invalid_arguments(arguments, code, fragments):
    with raises_input_error(code, *fragments):
        fm.explain(**arguments)
