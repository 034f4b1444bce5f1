"""Properties of input inference, on generated arrays. The oracle is scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import f1_score

import fmeasure as fm
from tests.assertions import raises_input_error

ANIMALS = ["cat", "dog", "hen"] * 10


def score_or_list(*inputs, **options):
    """Return the score in a list, or else the score of each candidate. Each must run."""
    try:
        return [fm.evaluate(*inputs, **options).value]
    except fm.AmbiguousInputError as error:
        return [fm.evaluate(*inputs, **options, **extra).value for extra in error.candidates]


@pytest.mark.parametrize("seed", range(20))
def test_pandas_rows_pair_by_key(seed):
    rng = np.random.default_rng(seed)
    y_true, y_pred = rng.integers(2, size=(2, 40))
    index = [range(40), rng.choice(99, 40, replace=False), [f"u{i}" for i in range(40)]][seed % 3]
    frame = pd.DataFrame({"t": y_true, "p": y_pred, "w": rng.random(40), "g": y_true}, index)
    columns = [column.sample(frac=1, random_state=rng) for _, column in frame.items()]
    truth, pred, weight, group = columns
    values = score_or_list(frame.t if seed % 2 else truth, pred, sample_weight=weight, by=group)
    assert values[0] == approx(f1_score(y_true, y_pred, sample_weight=frame.w))
    [_, (_, positives)] = fm.evaluate(truth, pred, by=group, align="index").groups
    assert positives.recall == approx(y_pred[y_true == 1].mean())


def test_default_index_pairs_with_test_split_by_position():
    report = fm.evaluate(pd.Series([1, 1, 0], [7, 2, 40]), pd.Series([1, 0, 0]))
    assert report.value == approx(2 / 3)
    assert report.input_spec["align"]["value"] == "position"


def test_alignment_by_key_accounts_for_every_row():
    truth = pd.Series([1, 1, 0], [5, 6, 7])
    assert score_or_list(truth, pd.Series([0, 1], [7, 5])) == approx([2 / 3, 1])
    with raises_input_error("length_mismatch", "1 key", "9"):
        fm.evaluate(truth, pd.Series([0, 1, 1], [7, 5, 9]), align="index")
    with raises_input_error("duplicate_id"):
        fm.evaluate(truth, pd.Series([0, 1, 1], [7, 5, 5]), align="index")


def test_other_functions_align_by_key():
    truth, scores = pd.Series([1, 0, 1, 0]), pd.Series([0.1, 0.9, 0.2, 0.8], [3, 2, 1, 0])
    with raises_input_error("misaligned_rows", "align='index'"):
        fm.best_threshold(truth, scores)
    assert fm.best_threshold(truth, scores, align="index").f == 1
    assert fm.mistakes(truth, scores, threshold=0.5, align="index")["row"] == []
    assert fm.count(truth, scores > 0.5, align="index").fp.sum() == 0


@pytest.mark.parametrize("seed", range(20))
def test_class_axis_is_inferred_or_listed(seed):
    rng = np.random.default_rng(seed)
    class_count, token_count = rng.integers(3, 5, 2)
    y_true = rng.permuted(np.resize(np.arange(class_count), (8, token_count)))
    logits = rng.normal(size=(*y_true.shape, class_count)) + np.eye(class_count)[y_true]
    expected = f1_score(y_true.ravel(), logits.argmax(-1).ravel(), average="macro")
    values = score_or_list(y_true, logits.transpose(0, 2, 1) if seed % 2 else logits)
    assert approx(expected) in values
    assert len(values) == 1 + (class_count == token_count)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("axis_count", [2, 3])
def test_single_image_or_volume_is_not_scored_by_slices(seed, axis_count):
    rng = np.random.default_rng(seed)
    coordinates = np.indices(rng.integers(16, 40, axis_count)).T
    y_true, y_pred = (
        np.linalg.norm(coordinates - rng.uniform(6, 10, axis_count), axis=-1) < 5 for _ in range(2)
    )
    expected = f1_score(y_true.ravel(), y_pred.ravel())
    assert score_or_list(y_true, y_pred, task="masks")[0] == approx(expected)


def test_batch_of_unrelated_images_needs_no_option(rng):
    centers = rng.uniform(4, 28, (20, 1, 1, 2))
    masks = np.linalg.norm(np.indices((32, 32)).T - centers, axis=-1) < 6
    assert fm.evaluate(masks, masks, task="masks").n == 20


@pytest.mark.parametrize("marker", ["", "\\N", "NULL", "NA"])
def test_null_marker_in_truth_is_not_a_class_by_default(marker):
    assert score_or_list([marker, *ANIMALS], ["cat", *ANIMALS]) == approx([1, (2 + 20 / 21) / 4])


def test_predicted_class_may_be_named_like_a_null_marker():
    assert fm.evaluate(["NA", "NA", *ANIMALS], ["NA", "cat", *ANIMALS]).labels[0] == "NA"


def test_padding_in_both_inputs_is_not_a_class_by_default():
    assert score_or_list([1, 1, 0, -100], [1, 0, 0, -100])[0] == approx(2 / 3)


def test_missing_truth_has_its_own_policy():
    y_true, y_pred = [1, 1, 0, None, None], [1, None, 0, 1, None]
    report = fm.evaluate(y_true, y_pred, missing="wrong", missing_truth="drop")
    assert (report.n, report.value) == (3, approx(2 / 3))
    assert score_or_list(y_true, y_pred) == approx([2 / 3, 1])
    with raises_input_error("missing_value", "y_true[3]"):
        fm.evaluate(y_true, y_pred, missing="drop", missing_truth="error")


@pytest.mark.parametrize(
    "labels",
    [
        ["Fracture of femur; closed", "Fracture of femur; open", "Pneumonia"],
        ["3 + 4", "4 + 3", "3 + 3", "benign"],
        ["Cause-Effect(e1,e2)", "Cause-Effect(e2,e1)", "Other"],
        ["Portland, OR", "Portland, ME", "Salem, OR"],
    ],
)
def test_punctuated_labels_need_no_option(cli, labels):
    pd.DataFrame({"truth": labels * 9, "pred": labels * 9}).to_csv("a.csv", index=False)
    assert fm.evaluate_files("a.csv").labels == fm.evaluate(labels * 9, labels * 9).labels
    assert set(fm.evaluate_files("a.csv").labels) == set(labels)


@pytest.mark.parametrize("malformed", ["cat, dog", "cat dog", "['cat']", "I think it is a cat."])
def test_one_malformed_prediction_keeps_the_task(cli, malformed):
    y_pred = [malformed, *ANIMALS[1:]]
    pd.DataFrame({"truth": ANIMALS, "pred": y_pred}).to_csv("a.csv", index=False)
    expected = approx((2 + 18 / 19) / 3)
    assert fm.evaluate_files("a.csv").value == fm.evaluate(ANIMALS, y_pred).value == expected


def test_loose_match_does_not_depend_on_batches():
    y_true, y_pred = ["Cat", "dog", "cat ", "dog"], ["cat.", "DOG", "CAT", "Cat"]
    expected = fm.evaluate(y_true, y_pred, match="loose", positive="cat")
    batches = (fm.count(y_true[i : i + 2], y_pred[i : i + 2], match="loose") for i in (0, 2))
    assert fm.Report(sum(batches), positive="cat").value == expected.value == approx(0.8)
    assert fm.evaluate([{"A", "b"}], [{"a", "B."}], match="loose").value == 1


def test_sets_against_single_labels():
    assert fm.evaluate([{"cat"}, {"dog"}], ["cat", "dog"]).value == 1
    assert score_or_list(["cat", "dog"], [{"cat"}, {"dog"}]) == [1]


def test_squad_compares_ids_and_integral_floats():
    assert fm.evaluate([1990, 2000], [1990.0, 2000.0], task="squad").value == 1
    with raises_input_error("misaligned_rows", "align='position'"):
        fm.evaluate([{"id": 1, "text": "x"}], [{"id": 2, "text": "x"}], task="squad")


def test_candidates_use_only_keywords_of_the_function():
    frame = pd.DataFrame({"y": ["a", "b", "a;b"], "p": ["a", "b", "a"]})
    with pytest.raises(fm.AmbiguousInputError) as error:
        fm.count_frame(frame)
    assert error.value.candidates == [{"task": "multiclass"}]
    copy = pickle.loads(pickle.dumps(error.value))
    assert (str(copy), copy.candidates) == (str(error.value), error.value.candidates)
