"""Rules for arrays of masks: whether they are a batch, and how they hold their classes."""

from collections.abc import Iterator, Sequence, Set
from typing import Any

import numpy as np

from fmeasure.core.errors import AmbiguousInputError, Candidate
from fmeasure.core.formatting import format_option
from fmeasure.core.types import Array
from fmeasure.inputs.canonical import CanonicalValues, Matrix, ObjectRows, is_missing_row
from fmeasure.inputs.inference.scores import infer_class_axis
from fmeasure.inputs.inference.spec import PER_ROW_OPTIONS, SpecBuilder

WHITE = 255  # the foreground of a binary image, and the void label of Pascal VOC and Cityscapes
SMALL_CLASS_ID_LIMIT = 32  # a nonzero value below it is a class id; gray levels are further apart
MIN_IMAGE_SIDE = 8
MIN_SLICE_COUNT = 4
SIMILARITY_RATIO = 2  # how many times fewer pixels differ between adjacent slices than distant ones
FULL_SCAN_SIZE = 1 << 20  # in a larger array, only every SAMPLE_STRIDE-th line is compared
SAMPLE_STRIDE = 16
MAX_CHANNEL_COUNT = 8
MIN_ASPECT_RATIO = 16  # of the sides of an image to an axis that may hold channels


def infer_mask_options(
    names: Sequence[str], values: Sequence[CanonicalValues], spec: SpecBuilder, has_groups: bool
) -> list[CanonicalValues]:
    """Record `batched`, `mask_layout` and `class_axis`. Return `values` with an image per row."""
    if "batched" not in spec:
        has_row_options = has_groups or any(name in spec for name in PER_ROW_OPTIONS)
        if not has_row_options:
            _reject_single_image(names[0], values[0])
        spec.infer("batched", True, "the first axis does not look like a spatial one")
    if not spec.get("batched"):
        values = [Matrix(_stack_images(images)[None]) for images in values]
    truths, *systems = map(_list_batches, values)
    pairs = [*_pair_batches(truths, system) for system in systems]
    if "mask_layout" not in spec:
        _infer_layout(names[0], [truth for truth in truths if truth is not None], pairs, spec)
    elif spec.get("mask_layout") != "ids":
        spec.infer("class_axis", 1, "channels follow the batch axis by default")
    if spec.get("mask_layout") == "ids" and "threshold" not in spec:
        for truth, pred in pairs[:1]:
            if pred.shape[1:] != truth.shape[1:]:
                infer_class_axis((1, *truth.shape[1:]), (1, *pred.shape[1:]), names[1], spec)
    return list(values)


def validate_true_values(
    true_values: Set[int], predicted_values: Set[int], class_count: int
) -> None:
    """Ask about a true value that the model cannot predict, which usually marks unlabeled pixels.

    `class_count` is the number of score channels, or 0.
    """
    if true_values <= {0, WHITE} and predicted_values <= {0, 1} and class_count <= 2:
        return
    has_class_ids = any(
        0 < value < SMALL_CLASS_ID_LIMIT for value in true_values | predicted_values
    )
    if class_count and (unknown_values := true_values - set(range(class_count))):
        value, reason = (
            min(unknown_values),
            f"the scores have only the classes 0 to {class_count - 1}",
        )
    elif WHITE in true_values - predicted_values and has_class_ids:
        value, reason = WHITE, "it is never predicted"
    else:
        return
    raise AmbiguousInputError(
        f"The truth contains {value}, but {reason}. Add it to {format_option('ignore')} or to "
        f"{format_option('labels')}.",
        [
            Candidate("It marks unlabeled pixels", {"ignore": value}),
            Candidate("It is a class", {"labels": sorted(true_values | predicted_values)}),
        ],
    )


def _stack_images(values: Any) -> Array:
    return values.to_numbers() if isinstance(values, Matrix) else np.array(values.rows)


def _list_batches(values: Any) -> list[Array | None]:
    """Return arrays whose first axis is the images, with None for a missing image."""
    if isinstance(values, Matrix):
        return [values.values if values.upcast is None else values.to_numbers()]
    return [None if is_missing_row(image) else image[None] for image in values.rows]


def _pair_batches(
    truths: Sequence[Array | None], predictions: Sequence[Array | None]
) -> Iterator[tuple[Array, Array]]:
    pairs = zip(truths, predictions, strict=False)  # one array stands for each of its images
    return ((truth, pred) for truth, pred in pairs if truth is not None and pred is not None)


def _reject_single_image(name: str, truth: CanonicalValues) -> None:
    """Ask whether the first axis is spatial. In a list of images, it is not."""
    if isinstance(truth, ObjectRows):
        shapes = {getattr(image, "shape", ()) for image in truth.rows}
        if len(shapes) != 1 or len(shapes.pop()) != 1:
            return
    array = _stack_images(truth)
    if 1 in array.shape[1:]:  # an axis of size 1 is added to batches, and not to single images
        return
    is_image = array.ndim == 2 and min(array.shape) >= MIN_IMAGE_SIDE
    if is_image or (array.ndim in (2, 3) and _are_adjacent_slices_similar(array)):
        whole, part = ("image", "flattened image") if array.ndim == 2 else ("volume", "image")
        raise AmbiguousInputError(
            f"{name} has the shape {array.shape}, so it may be one {whole} or a batch.",
            [
                Candidate(f"It is one {whole}", {"batched": False}),
                Candidate(f"Each of its {len(array):,} rows is one {part}", {"batched": True}),
            ],
        )


def _are_adjacent_slices_similar(array: Array) -> bool:
    if len(array) < MIN_SLICE_COUNT:
        return False
    sample = array[:, SAMPLE_STRIDE // 2 :: SAMPLE_STRIDE] if array.size > FULL_SCAN_SIZE else array

    def count_differences(shift: int) -> int:
        parts = [(sample[shift:], sample[:-shift]), (sample[:shift], sample[-shift:])]
        return sum(int(np.count_nonzero(first != second)) for first, second in parts)

    return SIMILARITY_RATIO * count_differences(1) < count_differences(max(len(array) // 3, 2))


def _infer_layout(
    name: str, truths: Sequence[Array], pairs: Sequence[tuple[Array, Array]], spec: SpecBuilder
) -> None:
    """Record how the truth holds its classes. One layout applies to all images and systems."""
    explicit_axis = spec.get("class_axis")
    if not truths or any(pred.ndim > truth.ndim for truth, pred in pairs):
        spec.infer("mask_layout", "ids", "only the predictions have a class axis")
        return
    have_same_shape = all(truth.shape[1:] == pred.shape[1:] for truth, pred in pairs)
    may_have_channels = all(truth.ndim > 3 for truth in truths)
    axes = [explicit_axis] if explicit_axis else [1, -1] * may_have_channels
    axis = next((axis for axis in axes if _are_one_hot(truths, axis)), None)
    if axis is None:
        has_axis = explicit_axis and all(_has_channels(truth, explicit_axis) for truth in truths)
        if has_axis and have_same_shape and may_have_channels:
            spec.infer(
                "mask_layout", "channels", "the truth has the class axis, and is not one-hot"
            )
            return
        for truth in truths if have_same_shape else ():
            _reject_thin_axis(name, truth)
        spec.infer("mask_layout", "ids", "the truth has no axis of channels")
        return
    may_overlap = have_same_shape and (
        "threshold" in spec or _have_overlaps([pred for _, pred in pairs], axis)
    )
    if may_overlap and not explicit_axis:
        raise AmbiguousInputError(
            f"{name} is one-hot, but the predicted channels may overlap. For the highest score to "
            f"decide, pass class scores without {format_option('threshold')}.",
            [Candidate("Each channel is scored as a mask of its own", {"class_axis": axis})],
        )
    spec.infer("class_axis", axis, "the truth is one-hot along it")
    spec.infer("mask_layout", "channels" if may_overlap else "one_hot", "the truth is one-hot")


def _reject_thin_axis(name: str, truth: Array) -> None:
    """Ask about an axis that may hold classes or colors, which would be pooled like slices."""
    for axis in (1, -1) if truth.ndim > 3 else ():
        size, other_sizes = truth.shape[axis], np.delete(truth.shape, [0, axis])
        if 1 < size <= MAX_CHANNEL_COUNT and size * MIN_ASPECT_RATIO <= other_sizes.min():
            raise AmbiguousInputError(
                f"Each image of {name} has the shape {truth.shape[1:]}, so it may have {size} "
                "channels. If they are colors, convert them to class ids.",
                [
                    Candidate("Each channel is the mask of a class", {"class_axis": axis}),
                    Candidate("Each image is a thin volume of class ids", {"mask_layout": "ids"}),
                ],
                is_exhaustive=False,
            )


def _has_channels(images: Array, axis: int) -> bool:
    return abs(axis) < images.ndim and images.shape[axis] > 1


def _iterate_images(batches: Sequence[Array]) -> Iterator[Array]:
    """Yield batches of one image, since the first image decides most tests."""
    return (images[i : i + 1] for images in batches for i in range(len(images)))


def _are_binary(batches: Sequence[Array]) -> bool:
    return all(np.isin(image, (0, 1, WHITE)).all() for image in _iterate_images(batches))


def _are_one_hot(batches: Sequence[Array], axis: int) -> bool:
    if not all(images.size and _has_channels(images, axis) for images in batches):
        return False
    have_one_class = all(((image == 1).sum(axis) == 1).all() for image in _iterate_images(batches))
    return have_one_class and _are_binary(batches)


def _have_overlaps(batches: Sequence[Array], axis: int) -> bool:
    """Return whether the channels are binary masks, with several classes or none at some pixel."""
    return _are_binary(batches) and any(
        ((image > 0).sum(axis) != 1).any() for image in _iterate_images(batches)
    )
