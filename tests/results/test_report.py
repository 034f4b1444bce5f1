"""The schema, the headline rule, baselines, fixes and notes."""

import json
from itertools import product

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx

import fmeasure as fm
from tests import oracles
from tests.assertions import raises_input_error
from tests.oracles import beta_strategy, generate_predictions, make_label_strategy
from tests.rendering.parsing import find_line, remove_numbers

AVERAGES = ["micro", "macro", "weighted"]
# The labels, the options, the expected average, and the fragments of the headline's name.
HEADLINES = {
    "zero_one": ([0, 1], {}, "binary", ["F1", "class 1"]),
    "signed": ([-1, 1], {"beta": 0.5}, "binary", ["F0.5", "class 1"]),
    "boolean": ([False, True], {}, "binary", ["F1", "class True"]),
    "only_negatives": ([0, 0], {}, "binary", ["F1", "class 1"]),
    "one_two": ([1, 2], {}, "macro", ["macro F1"]),
    "strings": (["a", "b"], {}, "macro", ["macro F1"]),
    "explicit_positive": (["a", "b"], {"positive": "b"}, "binary", ["F1", "class b"]),
    "explicit_average": ([0, 1], {"average": "micro"}, "micro", ["micro F1"]),
    "multilabel": ([[0, 1]], {}, "macro", ["macro F1", "2 label"]),
    "spans": ([["B-X"]], {}, "micro", ["micro F1"]),
}
# The options, the error code, and the fragments of the message other than the option names.
INVALID_OPTIONS = {
    "negative_beta": ({"beta": -1}, "invalid_option", ["-1"]),
    "nan_beta": ({"beta": np.nan}, "invalid_option", ["nan"]),
    "unknown_average": ({"average": "mean"}, "invalid_option", ["'mean'"]),
    "inapplicable_average": ({"average": "samples"}, "inapplicable_option", ["'samples'"]),
    "missing_positive": ({"average": "binary"}, "missing_option", ["positive="]),
    "percentage_confidence": ({"confidence": 95}, "invalid_option", ["0.95"]),
    "unknown_exclude": ({"exclude": "z"}, "unknown_label", ["'z'"]),
    "all_excluded": ({"exclude": [*"ab"]}, "conflicting_options", []),
    "positive_excluded": ({"positive": "a", "exclude": "a"}, "conflicting_options", ["'a'"]),
    "unknown_missing_policy": ({"missing": "skip"}, "invalid_option", ["'skip'"]),
}


@pytest.fixture(scope="module")
def simplex_grid():
    """Return all distributions over three classes in steps of 1 / 300, one per row."""
    return np.array([(i, j, 300 - i - j) for i in range(301) for j in range(301 - i)]) / 300


def compute_random_classifier_f(prevalence, prediction_rates, beta, average):
    numerator = (1 + beta**2) * prevalence * prediction_rates
    denominator = beta**2 * prevalence + prediction_rates
    if average == "micro":
        return numerator.sum(-1) / denominator.sum(-1)
    return np.average(numerator / denominator, -1, prevalence if average == "weighted" else None)


def test_json_keys_are_independent_of_data():
    def get_keys(payload):
        averages = payload["averages"]
        return [list(node) for node in (payload, payload["headline"], averages, averages["macro"])]

    reports = [
        fm.evaluate([0], [0]),
        fm.evaluate([*"abc"], [*"aab"], beta=np.inf),
        fm.evaluate([[0, 0]], [[0, 0]]),
        fm.evaluate([set()], [set()]),
        fm.evaluate([["O"], ["O"]], [["O"], ["O"]]),
        fm.Report(fm.Counts.from_matrix([[0.5, 0.1], [0.2, 0.2]])),
    ]
    payloads = [json.loads(json.dumps(report.to_dict(), allow_nan=False)) for report in reports]
    assert all(get_keys(payload) == get_keys(payloads[0]) for payload in payloads)
    assert all(str(report) for report in reports)


@pytest.mark.parametrize(
    ("labels", "options", "expected_average", "fragments"), HEADLINES.values(), ids=HEADLINES
)
def test_headline_is_inferred_from_labels_and_options(labels, options, expected_average, fragments):
    report = fm.evaluate(labels, labels, **options)
    assert report.metric.average == expected_average
    for fragment in fragments:
        assert fragment in report.name


@pytest.mark.parametrize(
    ("options", "code", "fragments"), INVALID_OPTIONS.values(), ids=INVALID_OPTIONS
)
def test_invalid_option_error_names_option(options, code, fragments):
    with raises_input_error(code, *options, *fragments):
        fm.evaluate([*"ab"], [*"ab"], **options)


def test_labels_and_exclude_options_are_equivalent(rng):
    y_true, y_pred = generate_predictions(rng, 200, 4)
    for average in AVERAGES:
        expected = approx(
            float(oracles.compute_average_fbeta(y_true, y_pred, average, exclude=[0]))
        )
        assert fm.evaluate(y_true, y_pred, average=average, exclude=0).value == expected
        assert fm.evaluate(y_true, y_pred, average=average, labels=[3, 1, 2]).value == expected


@pytest.mark.parametrize("average", AVERAGES)
@pytest.mark.parametrize("beta", [0.5, 1, 3])
@pytest.mark.parametrize("exclude", [(), [0]], ids=["all_classes", "exclude_first"])
@pytest.mark.parametrize(
    "support", [(5, 5, 5), (14, 5, 1), (2, 9, 8)], ids=["balanced", "first_common", "first_rare"]
)
def test_baseline_matches_grid_search(simplex_grid, support, average, beta, exclude):
    y_true = np.repeat(range(3), support)
    included = slice(len(exclude), 3)
    prevalence = np.divide(support, sum(support))[included]
    scores = compute_random_classifier_f(prevalence, simplex_grid[:, included], beta, average)
    actual = fm.evaluate(y_true, y_true, average=average, beta=beta, exclude=exclude).baseline
    assert scores.max() - 1e-12 <= actual <= scores.max() + 1e-4


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", "samples"])
@pytest.mark.parametrize(
    ("y_true", "y_pred"), [([{"a"}], [set()]), ([set()], [{"a"}])], ids=["y_pred", "y_true"]
)
def test_empty_label_sets_score_zero_or_undefined(average, y_true, y_pred):
    report = fm.evaluate(y_true, y_pred, average=average)
    assert not report.to_dict()["headline"]["value"]
    assert str(report).startswith(f"{average} F1")


@pytest.mark.parametrize("average", AVERAGES)
@pytest.mark.parametrize("beta", [0.5, 1, 3])
def test_multilabel_baseline_matches_grid_search(rng, average, beta):
    y_true = rng.random((200, 3)) < [0.7, 0.3, 0.05]
    grid = np.array(list(product(np.linspace(0, 1, 11), repeat=3)))
    expected = compute_random_classifier_f(y_true.mean(axis=0), grid, beta, average).max()
    assert fm.evaluate(y_true, y_true, average=average, beta=beta).baseline == approx(expected)


def test_binary_baseline_predicts_all_positive():
    assert fm.evaluate([1, 0, 0, 0], [0, 0, 0, 1]).baseline == fm.f1_score([1, 0, 0, 0], [1] * 4)


@given(make_label_strategy(), beta_strategy, st.sampled_from([*AVERAGES, "binary"]), st.booleans())
def test_fix_gains_match_recomputed_scores(columns, beta, average, exclude_background):
    y_true = columns[0]
    y_pred = [None if label == 3 else label for label in columns[1]]
    assume({0, 1} <= set(y_true))
    options = {"average": average, "beta": beta, "exclude": [0] if exclude_background else []}
    fixes = fm.evaluate(y_true, y_pred, missing="wrong", positive=1, **options).fixes
    label_pairs = list(zip(y_true, y_pred, strict=True))
    original_score = oracles.compute_average_fbeta(y_true, y_pred, **options)
    expected = {}
    for fixed_pair in set(label_pairs):
        corrected = [pair[0] if pair == fixed_pair else pair[1] for pair in label_pairs]
        gain = oracles.compute_average_fbeta(y_true, corrected, **options) - original_score
        if gain > 0:
            expected[fixed_pair] = float(gain)
    actual = {(fix["truth"], fix["predicted"]): fix["gain"] for fix in fixes}
    assert actual == approx(expected)
    assert all(fix["count"] == label_pairs.count((fix["truth"], fix["predicted"])) for fix in fixes)
    assert (np.diff(list(actual.values())) < 1e-12).all()


@pytest.mark.parametrize("average", AVERAGES)
def test_multilabel_fix_gains_match_recomputed_scores(rng, average):
    y_true, y_pred = rng.random((2, 50, 4)) < 0.3
    report = fm.evaluate(y_true, y_pred, average=average)
    assert len(report.fixes) == 8
    for fix in report.fixes:
        corrected = y_pred.copy()
        if fix["kind"] == "missed":
            corrected[:, fix["truth"]] |= y_true[:, fix["truth"]]
        else:
            corrected[:, fix["predicted"]] &= y_true[:, fix["predicted"]]
        assert fm.f1_score(y_true, corrected, average=average) - report.value == approx(fix["gain"])


def test_notes_are_empty_for_typical_input(rng):
    assert fm.evaluate(*generate_predictions(rng, 2000, 3)).notes == []


@pytest.mark.parametrize(
    ("accuracy", "expected_count"), [(0.8, 0), (0.4, 1)], ids=["equal", "worse"]
)
def test_group_note_requires_significance(rng, accuracy, expected_count):
    groups = {
        i: fm.count(*generate_predictions(rng, 200, 3, accuracy if i == 4 else 0.8))
        for i in range(12)
    }
    report = fm.Report(sum(groups.values()), groups=groups, by="site")
    assert sum("site=4" in note for note in report.notes) == len(report.notes) == expected_count
    assert report.worse[4] == sum(report.worse) == expected_count
    assert report.to_dict()["groups"][4]["key"] == {"site": 4}


def test_baseline_remark_depends_on_interval():
    above, overlapping = (
        fm.evaluate(*generate_predictions(np.random.default_rng(0), 100, 3, accuracy))
        for accuracy in (0.9, 0.02)
    )
    below = fm.evaluate([0, 1, 2] * 30, [1, 2, 0] * 30)
    assert above.baseline < above.interval[0]
    assert overlapping.interval[0] < overlapping.baseline < overlapping.interval[1]
    assert below.interval[1] < below.baseline
    remarks = {
        remove_numbers(find_line(report.render(digits=6), f"{report.baseline:.6f}"))
        for report in (above, overlapping, below)
    }
    assert len(remarks) == 3


def test_notes_accept_any_iterable():
    report = fm.Report(fm.count([0, 1], [0, 1]), notes=np.array(["first", "second"]))
    assert report.notes[:2] == ["first", "second"]
