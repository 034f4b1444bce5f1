"""The fastest form of each peer's call. Inputs are converted before the timer starts."""

import numpy as np

from benchmarks import isolated_peers


def prepare_read_baseline(*arrays):
    """Return a call that reads every byte of `arrays` once, on one core, and returns None."""

    def read_arrays():
        for array in arrays:
            aligned_bytes = array.reshape(-1).view(np.uint8)[: array.nbytes // 8 * 8]
            np.bitwise_or.reduce(aligned_bytes.view(np.uint64))

    return read_arrays


def prepare_torchmetrics_f1(y_true, y_pred, class_count, average="macro"):
    """Return a call of TorchMetrics' F1 without validation. 2-D inputs are multilabel."""
    import torch
    from torchmetrics.functional import classification

    target = torch.from_numpy(np.ascontiguousarray(y_true))
    preds = torch.from_numpy(np.ascontiguousarray(y_pred))
    if y_true.ndim == 2:
        return lambda: classification.multilabel_f1_score(
            preds, target, class_count, average=average, validate_args=False
        )
    if average == "binary":
        return lambda: classification.binary_f1_score(preds, target, validate_args=False)
    return lambda: classification.multiclass_f1_score(
        preds, target, class_count, average=average, validate_args=False
    )


def prepare_binary_peers(y_true, y_pred):
    """Return `{peer: call}` for the libraries that specialize in binary F1."""
    return {
        "fast-stats": isolated_peers.prepare_fast_stats_f1(y_true, y_pred),
        "mmu": isolated_peers.prepare_mmu_f1(y_true, y_pred),
    }


def prepare_sklearn_best_f1(y_true, y_score):
    """Return a call that computes the maximum F1 over scikit-learn's precision-recall curve."""
    from sklearn.metrics import precision_recall_curve

    def compute_best_f1():
        precision, recall, _ = precision_recall_curve(y_true, y_score)
        return (2 * precision * recall / np.maximum(precision + recall, 1e-300)).max()

    return compute_best_f1
