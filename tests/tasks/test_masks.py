import numpy as np
import pytest
from pytest import approx

import fmeasure as fm
from tests.assertions import raises_input_error

pytestmark = pytest.mark.usefixtures("kernel_backend")


@pytest.fixture
def square_masks():
    """Return (y_true, y_pred) of shape (4, 20, 20), with a Dice score of 0.7 per image."""
    y_true = np.zeros((4, 20, 20), int)
    y_true[:, 5:15, 5:15] = 1
    return y_true, np.roll(y_true, 3, 1)


def compute_reference_dice(y_true, y_pred, labels, empty):
    def compute_class_dice(label):
        image_scores = []
        for true_mask, pred_mask in zip(y_true, y_pred, strict=True):
            is_true, is_predicted = true_mask == label, pred_mask == label
            if denominator := is_true.sum() + is_predicted.sum():
                image_scores.append(2 * (is_true & is_predicted).sum() / denominator)
            elif empty != "skip":
                image_scores.append(empty)
        return np.mean(image_scores)

    return np.mean([compute_class_dice(label) for label in labels])


def compute_dice(y_true, y_pred, **options):
    return fm.evaluate(y_true, y_pred, task="masks", **options).value


def count_masks(y_true, y_pred, **options):
    return fm.count(y_true, y_pred, task="masks", **options)


def encode_one_hot(binary_masks):
    return np.stack([1 - binary_masks, binary_masks], 1)


@pytest.mark.parametrize("empty", ["skip", 0, 1])
@pytest.mark.parametrize("dtype", ["uint8", "int64"])
def test_variable_shape_dice_matches_reference(rng, empty, dtype):
    shapes = [tuple(rng.integers(1, 4, rng.integers(1, 4))) for _ in range(40)]
    y_true = [rng.integers(4, size=shape).astype(dtype) for shape in shapes]
    y_pred = [rng.integers(4, size=shape).astype(dtype) for shape in shapes]
    expected = compute_reference_dice(y_true, y_pred, [1, 2, 3], empty)
    assert compute_dice(y_true, y_pred, empty=empty, exclude=[0]) == approx(expected)


def test_single_image_requires_batched():
    y_true, y_pred = np.zeros((2, 64, 48), bool)
    y_true[10:30, 5:25] = True
    y_pred[10:20, 5:25] = True
    with raises_input_error("ambiguous_input", "(64, 48)", "batched=False"):
        compute_dice(y_true, y_pred)
    assert compute_dice(y_true[None], y_pred[None]) == approx(2 / 3)
    assert compute_dice(y_true[:, None], y_pred[:, None]) == approx(1 / 2)
    assert compute_dice(y_true, y_pred, batched=False) == approx(2 / 3)
    assert compute_dice(y_true, y_pred, batched=True) == approx(1 / 2)


def test_false_positive_on_empty_mask_scores_zero():
    y_true = np.array([[1, 1, 0], [0, 0, 0], [0, 0, 0], [1, 1, 1]], np.uint8)
    y_pred = np.array([[1, 0, 0], [0, 0, 0], [1, 0, 0], [1, 1, 1]], np.uint8)
    assert compute_dice(y_true * 255, y_pred) == approx(5 / 9)
    assert compute_dice(y_true, y_pred, empty=1) == approx(2 / 3)


def test_logits_with_ignored_pixels_match_cropped_argmax(rng):
    y_true = rng.integers(3, size=(5, 6, 7))
    logits = rng.normal(size=(5, 3, 6, 7))
    y_true[:, 0] = 255
    actual = count_masks(y_true, logits, class_axis=1, ignore=255)
    expected = count_masks(y_true[:, 1:], logits.argmax(1)[:, 1:])
    assert (actual.outcomes == expected.outcomes).all()


@pytest.mark.parametrize("class_axis", [1, -1])
def test_one_hot_masks_match_label_masks(rng, class_axis):
    label_masks = rng.integers(3, size=(2, 4, 5, 6))
    one_hot = [np.moveaxis(np.eye(3, dtype=int)[masks], -1, class_axis) for masks in label_masks]
    assert count_masks(*one_hot) == count_masks(*label_masks)


def test_255_is_foreground_with_ignore_and_labels_options():
    y_true = np.array([[[0, 255, 128]]])
    y_score = np.array([[[0.1, 0.9, 0.1]]])
    assert compute_dice(y_true, y_score, ignore=128, threshold=0.5) == 1
    assert count_masks(y_true[..., :2], [[[0, 1]]], labels=[255]).tp.tolist() == [1]


def test_binary_255_and_multiclass_counts_require_labels_to_add():
    def sum_batches(**options):
        return sum(count_masks([mask], [mask], **options) for mask in ([0, 255], [128, 255]))

    with raises_input_error("incompatible_counts", "255", "labels="):
        sum_batches()
    assert sum_batches(labels=[0, 128, 255]).tp.tolist() == [1, 1, 2]


def test_dominant_background_note_suggests_exclude():
    masks = np.pad([[1, 2]], ((0, 0), (0, 30))).repeat(3, axis=0)
    assert "exclude=0" in str(fm.evaluate(masks, masks, task="masks").notes)


def test_missing_mask_follows_missing_policy():
    y_true = [[1, 1, 0], [1, 0, 0]]
    y_pred = [[1, 0, 0], None]
    with raises_input_error("missing_value", "y_pred[1]", "missing="):
        compute_dice(y_true, y_pred)
    assert compute_dice(y_true, y_pred, missing="drop") == approx(2 / 3)
    assert compute_dice(y_true, y_pred, missing="wrong") == approx(1 / 3)


def test_class_scores_reject_threshold(rng):
    with raises_input_error("inapplicable_option", "threshold="):
        count_masks(np.ones((2, 4, 4), int), rng.random((2, 3, 4, 4)), threshold=0.5)


def test_255_is_foreground_with_missing_mask():
    report = fm.evaluate([[255, 0], [255, 255]], [[1, 0], None], task="masks", missing="wrong")
    assert (report.counts.labels, report.value) == ((0, 1), 1 / 2)


@pytest.mark.parametrize("class_axis", [1, -1])
@pytest.mark.parametrize("channel_count", [2, 3])
def test_overlapping_channels_require_class_axis(rng, class_axis, channel_count):
    true_scores, pred_scores = rng.random((2, 4, channel_count, 48, 48))
    y_true = true_scores > 0.6
    y_pred = pred_scores >= np.linspace(0.1, 0.9, channel_count)[:, None, None]
    expected = 2 * (y_true & y_pred).sum((2, 3)) / (y_true.sum((2, 3)) + y_pred.sum((2, 3)))
    y_true = np.moveaxis(y_true, 1, class_axis)
    y_pred = np.moveaxis(y_pred, 1, class_axis)
    with raises_input_error("ambiguous_input", f"class_axis={class_axis}"):
        count_masks(y_true, y_pred)
    variants = [(y_pred, {}), (list(y_pred), {}), (y_pred * 0.8, {"threshold": 0.5})]
    for predictions, options in variants:
        actual = compute_dice(y_true, predictions, class_axis=class_axis, **options)
        assert actual == approx(expected.mean())


def test_spatial_axis_is_not_read_as_class_axis(square_masks):
    y_true, y_pred = square_masks
    assert compute_dice(y_true, y_pred, class_axis=-1) == approx(0.7)
    with raises_input_error("inapplicable_option", "y_pred", "class_axis"):
        compute_dice(y_true, y_pred, class_axis=1)
    partial_scores = [None, *encode_one_hot(y_pred)[1:] * 1.0]
    actual = compute_dice(list(y_true), partial_scores, class_axis=1, missing="wrong")
    assert actual == approx(0.7 * 3 / 4)


@pytest.mark.parametrize("options", [{}, {"class_axis": 1}], ids=["inferred_axis", "explicit_axis"])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1.0, 0), (200, 20), (7, -2), (0.8, 0.1)])
def test_one_hot_labels_accept_any_score_dtype_and_range(square_masks, options, scale, offset):
    y_true, y_pred = map(encode_one_hot, square_masks)
    assert compute_dice(y_true, y_pred * scale + offset, **options) == approx(0.7)


@pytest.mark.parametrize("is_one_hot", [True, False], ids=["one_hot", "multi_hot"])
def test_channel_layout_is_consistent_across_images(square_masks, is_one_hot):
    y_true, y_pred = map(encode_one_hot, square_masks)
    y_pred[1:, 1, 15:] = 1
    y_true[0, 1, 0, 0] = not is_one_hot
    y_score = y_pred.astype(float)
    expected = 2 * (y_true & y_pred).sum((2, 3)) / (y_true + y_pred).sum((2, 3))
    for inputs in ((y_true, y_pred), (y_true, y_score), (list(y_true), list(y_score))):
        assert compute_dice(*inputs, class_axis=1) == approx(expected.mean())
    if is_one_hot:
        with raises_input_error("ambiguous_input", "class_axis=1", "threshold="):
            compute_dice(y_true, y_score)


def test_void_label_requires_ignore_or_labels(square_masks):
    y_true, y_pred = square_masks
    assert compute_dice(y_true * 255, encode_one_hot(0 * y_pred) * 1.0, positive=255) == 0
    y_true[:, 0] = 255
    with raises_input_error("ambiguous_input", "ignore=255"):
        compute_dice(y_true, y_pred)
    assert compute_dice(y_true, y_pred, ignore=255) == approx(0.7)
    assert compute_dice(y_true, y_pred, labels=[0, 1, 255], exclude=0) == approx(0.7 / 2)


def test_single_channel_labels_accept_logits(rng):
    y_true = rng.integers(3, size=(2, 1, 5, 6))
    logits = rng.random((2, 3, 5, 6))
    assert count_masks(y_true, logits) == count_masks(y_true, logits.argmax(1))
    y_true[0, 0, 0] = 255
    with raises_input_error("ambiguous_input", "ignore=255"):
        count_masks(y_true, logits)
