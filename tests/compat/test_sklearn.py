import inspect
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn_metrics
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

import fmeasure as fm
from tests.oracles import make_label_strategy

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FUNCTION_NAMES = [
    name
    for name in fm.__all__
    if name[0].isalpha() and name.islower() and hasattr(sklearn_metrics, name)
]


def assert_matches_sklearn(function_name, *args, **options):
    actual = getattr(fm, function_name)(*args, **options)
    expected = getattr(sklearn_metrics, function_name)(*args, **options)
    assert type(actual) is type(expected)
    pairs = (
        zip(actual, expected, strict=True) if isinstance(actual, tuple) else [(actual, expected)]
    )
    for actual_item, expected_item in pairs:
        assert (actual_item is None) == (expected_item is None)
        assert np.shape(actual_item) == np.shape(expected_item)
        if actual_item is not None:
            np.testing.assert_allclose(actual_item, expected_item, atol=1e-12)


def get_parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [(parameter.name, parameter.kind, parameter.default) for parameter in parameters]


def test_signatures_match_sklearn():
    assert len(FUNCTION_NAMES) == 12
    for name in FUNCTION_NAMES:
        assert get_parameters(getattr(fm, name)) == get_parameters(getattr(sklearn_metrics, name))


@given(
    make_label_strategy(3),
    st.sampled_from([None, "micro", "macro", "weighted", "samples"]),
    st.sampled_from([0, 0.5, 1, np.inf]),
    st.sampled_from(["warn", 0, 1, np.nan]),
    st.sampled_from([None, [2, 0], [1]]),
    st.booleans(),
    st.booleans(),
)
def test_averaged_scores_match_sklearn(
    columns, average, beta, zero_division, labels, multilabel, weighted
):
    y_true, y_pred, weights = map(np.array, columns)
    if multilabel or average == "samples":
        y_true = np.tri(4, 3, -1, int)[y_true]
        y_pred = np.eye(4, 3, dtype=int)[y_pred]
    weighting = {"sample_weight": weights + 0.5} if weighted else {}
    options = {"average": average, "zero_division": zero_division, "labels": labels, **weighting}
    assert_matches_sklearn("precision_recall_fscore_support", y_true, y_pred, beta=beta, **options)
    assert_matches_sklearn("f1_score", y_true, y_pred, **options)
    if zero_division is not np.nan:
        assert_matches_sklearn("jaccard_score", y_true, y_pred, **options)
    assert_matches_sklearn("accuracy_score", y_true, y_pred, **weighting)
    assert_matches_sklearn(
        "multilabel_confusion_matrix",
        y_true,
        y_pred,
        labels=labels,
        samplewise=average == "samples",
        **weighting,
    )


@given(
    make_label_strategy(class_count=2),
    st.sampled_from([0, 1]),
    st.sampled_from([None, "true", "pred", "all"]),
)
def test_binary_scores_match_sklearn(columns, pos_label, normalize):
    for name in ("f1_score", "precision_score", "recall_score", "jaccard_score"):
        assert_matches_sklearn(name, *columns, pos_label=pos_label)
    assert_matches_sklearn("confusion_matrix", *columns, normalize=normalize)


@pytest.mark.parametrize(
    "options",
    [{}, {"digits": 4}, {"labels": [2, 0]}, {"target_names": ["a", "b" * 20, "c"]}],
    ids=["default", "digits", "labels", "target_names"],
)
@pytest.mark.parametrize(
    "convert_labels",
    [list, np.float64, lambda labels: np.eye(3, dtype=int)[labels]],
    ids=["list", "float64", "one_hot"],
)
def test_classification_report_matches_sklearn(convert_labels, options):
    inputs = convert_labels([0, 1, 2, 2, 1]), convert_labels([0, 2, 2, 1, 1])
    expected_text = sklearn_metrics.classification_report(*inputs, **options)
    assert fm.classification_report(*inputs, **options) == expected_text
    actual = fm.classification_report(*inputs, output_dict=True, **options)
    expected = sklearn_metrics.classification_report(*inputs, output_dict=True, **options)
    assert list(actual) == list(expected)
    assert all(actual[key] == pytest.approx(expected[key]) for key in actual)


@given(
    make_label_strategy(3, class_count=5),
    st.booleans(),
    st.booleans(),
    st.sampled_from(["f4", "f8", "i8"]),
)
def test_curves_match_sklearn(columns, weighted, drop_intermediate, dtype):
    labels, scores, weights = map(np.array, columns)
    inputs = labels % 2, scores.astype(dtype)
    weighting = {"sample_weight": weights} if weighted and weights.any() else {}
    assert_matches_sklearn(
        "precision_recall_curve", *inputs, drop_intermediate=drop_intermediate, **weighting
    )
    assert_matches_sklearn("average_precision_score", *inputs, **weighting)


@pytest.mark.parametrize("average", [None, "micro", "macro", "weighted", "samples"])
def test_average_precision_of_score_matrix_matches_sklearn(rng, average):
    y_score = rng.random((40, 3)).round(1)
    weights = rng.random(40)
    for y_true in (rng.integers(3, size=40), rng.integers(2, size=(40, 3))):
        assert_matches_sklearn(
            "average_precision_score", y_true, y_score, average=average, sample_weight=weights
        )


def test_undefined_metric_warning_names_labels_and_caller():
    with pytest.warns(fm.UndefinedMetricWarning, match="'b'.*'c'") as records:
        fm.precision_score([*"abc"], [*"aaa"], average="macro")
    assert "'a'" not in str(records[0].message)
    assert records[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        assert fm.precision_score([*"abc"], [*"aaa"], average="macro", zero_division=0) == 1 / 9


def test_scorer_runs_in_worker_processes():
    def cross_validate(score_function, job_count):
        scorer = sklearn_metrics.make_scorer(score_function, beta=2, average="macro")
        dataset = load_iris(return_X_y=True)
        return cross_val_score(GaussianNB(), *dataset, scoring=scorer, n_jobs=job_count)

    actual = cross_validate(fm.fbeta_score, job_count=2)
    expected = cross_validate(sklearn_metrics.fbeta_score, job_count=1)
    np.testing.assert_allclose(actual, expected)
