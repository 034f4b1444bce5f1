"""Encode batches without reading any value on the host, which would force a device sync.

With K classes, a code is a class index, K for an invalid value, or K + 1 for padding. CPU tensors
are viewed as NumPy arrays, whose calls have a fifth of the overhead. The functions accept both.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from fmeasure.core.errors import InputError
from fmeasure.kernels import argmax

type TensorOrArray = Any

BINARY_CLASS_COUNT = 2


def view_as_numpy(tensor: torch.Tensor) -> TensorOrArray:
    """Return a NumPy view of a CPU tensor, or the detached tensor if NumPy cannot view it."""
    if tensor.is_cpu and tensor.dtype is not torch.bfloat16:
        return tensor.numpy(force=True)
    return tensor.detach()


def encode_labels(
    labels: TensorOrArray, class_count: int, ignore_index: int | None = None
) -> TensorOrArray:
    """Return the int64 code of each label, in the shape of `labels`."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind in "iub":
        codes = labels.astype(np.int64, copy=False)
        # Negative labels wrap around as uint64, so one minimum clips both ends.
        codes = np.minimum(codes.view(np.uint64), class_count).view(np.int64)
    else:
        labels = torch.as_tensor(labels)
        codes = labels.long()
        is_invalid = (codes != labels) | (codes < 0)
        codes = view_as_numpy(codes.masked_fill(is_invalid, class_count).clamp_(max=class_count))
        labels = view_as_numpy(labels.float() if labels.dtype is torch.bfloat16 else labels)
    if ignore_index is None:
        return codes
    return override_codes(codes, labels == ignore_index, class_count + 1)


def encode_multiclass_predictions(
    preds: torch.Tensor, target: torch.Tensor, class_count: int
) -> TensorOrArray:
    """Return codes in the shape of `target`, from labels or from scores with classes on axis 1."""
    row_count, *extra_dimensions = target.shape
    score_shape = (row_count, class_count, *extra_dimensions)
    if preds.shape != score_shape:
        if preds.shape == target.shape and not preds.is_floating_point():
            return encode_labels(view_as_numpy(preds), class_count)
        raise InputError(
            f"preds has shape {tuple(preds.shape)}. For a target of shape {tuple(target.shape)}, "
            f"pass integer labels of that shape, or scores of shape {score_shape}.",
            code="shape_mismatch",
        )
    scores = view_as_numpy(preds)
    if isinstance(scores, np.ndarray) and scores.dtype != np.float16:
        if extra_dimensions:
            scores = np.moveaxis(scores, 1, -1)
        return encode_labels(argmax.compute_argmax(scores), class_count)
    max_scores, codes = preds.detach().max(dim=1)
    return view_as_numpy(codes.masked_fill(max_scores.isnan(), class_count))


def encode_binary_predictions(
    preds: torch.Tensor, target: torch.Tensor, threshold: float, logits: bool
) -> TensorOrArray:
    """Return codes for the classes 0 and 1, from labels, probabilities or logits.

    `threshold` is on the scale of `preds`, so it is a logit if `logits` is set.
    """
    if preds.shape != target.shape:
        raise InputError(
            f"preds has shape {tuple(preds.shape)} but target has shape {tuple(target.shape)}. "
            "Pass tensors of the same shape, or use task='multiclass' for scores with a class "
            "axis.",
            code="shape_mismatch",
        )
    if not (preds.is_floating_point() or logits):
        return encode_labels(view_as_numpy(preds), BINARY_CLASS_COUNT)
    scores = view_as_numpy(preds if preds.element_size() >= 4 else preds.float())
    is_valid = scores == scores if logits else (scores >= 0) & (scores <= 1)
    return override_codes(scores >= threshold, ~is_valid, BINARY_CLASS_COUNT)


def override_codes(codes: TensorOrArray, mask: TensorOrArray, max_code: int) -> TensorOrArray:
    """Return `codes` with `max_code` where `mask` is set, without branching.

    No value of `codes` may exceed `max_code`.
    """
    return get_namespace(codes).maximum(codes, mask * max_code)


def get_namespace(values: TensorOrArray) -> Any:
    """Return the module, numpy or torch, that operates on `values`."""
    return np if isinstance(values, np.ndarray) else torch


def increment_counts(counts: TensorOrArray, keys: TensorOrArray) -> None:
    """Add 1 to the flat int64 `counts` for each index in `keys`, in place."""
    keys = keys.reshape(-1)
    if isinstance(keys, np.ndarray):
        np.add.at(counts if isinstance(counts, np.ndarray) else counts.numpy(), keys, 1)
    else:
        # torch.bincount would synchronize with the device to get the largest key.
        counts.scatter_add_(0, keys, keys.new_ones(1).expand(len(keys)))


def count_keys_by_row(key_arrays: Sequence[TensorOrArray], key_count: int) -> TensorOrArray:
    """Count the keys in each row of the 2-D `key_arrays`, as int64 of shape (rows, key_count)."""
    namespace = get_namespace(key_arrays[0])
    row_count = len(key_arrays[0])
    device = key_arrays[0].device
    counts = namespace.zeros(row_count * key_count, dtype=namespace.int64, device=device)
    row_offsets = namespace.arange(row_count, device=device)[:, None] * key_count
    for keys in key_arrays:
        increment_counts(counts, keys + row_offsets)
    return counts.reshape(row_count, key_count)
