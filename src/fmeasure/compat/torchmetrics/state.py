"""Metric state: integer tensors on the device, which are summed over batches and processes."""

import math
from hashlib import blake2b
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

from fmeasure.compat.torchmetrics import batches
from fmeasure.compat.torchmetrics.batches import BINARY_CLASS_COUNT, TensorOrArray, get_namespace
from fmeasure.core.counts import Counts
from fmeasure.core.cross_products import MAX_FULL_MATRIX_LABELS, CrossProducts
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_count
from fmeasure.core.settings import CountSettings, InputCounters
from fmeasure.core.sparse_counts import NO_LABEL_CODE, SparseCounts
from fmeasure.core.sufficient_statistics import SufficientStatistics
from fmeasure.core.types import Array

# Above this class count, only TP, FP and FN are stored, so that memory stays linear.
MAX_CONFUSION_MATRIX_CLASSES = 256
PER_UPDATE_ATTRIBUTES = frozenset({"_computed", "_update_count"})  # set by torchmetrics.Metric
# The row totals (TP, FP, FN) that accompany each outcome of a single-label row, in which an error
# is both a false positive and a false negative.
SINGLE_LABEL_ROW_TOTALS = np.array([[1, 0, 0], [0, 1, 1], [0, 1, 1]])


class CountingMetric(Metric):
    """A metric that accumulates confusion counts. Checkpoints depend on the names of its states.

    Attributes
    ----------
    cells
        Flat counts of (true code, predicted code) pairs: one matrix of classes, or one binary
        matrix per label. Above MAX_CONFUSION_MATRIX_CLASSES, a (3, codes) table of TP, FP and FN.
    products
        The sums of `CrossProducts`, which intervals need if a row has several decisions.
    rows
        For rows with several decisions: the row count, the exact-match count and the decision
        count.
    settings
        A hash of the options that affect counting.
    """

    is_differentiable = False
    higher_is_better = True
    full_state_update = False
    cells: Tensor
    products: Tensor
    rows: Tensor

    def __init__(
        self,
        task: str,
        label_count: int,
        threshold: float,
        logits: bool,
        ignore_index: int | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.task = task
        self.label_count = label_count
        self.threshold = threshold
        self.logits = logits
        self.ignore_index = ignore_index
        self.is_multilabel = task == "multilabel"
        self._is_thresholded = task != "multiclass"
        self._score_threshold = _compute_logit(threshold) if logits else threshold
        self._class_count = BINARY_CLASS_COUNT if self._is_thresholded else label_count
        self._code_count = self._class_count + 2  # one for invalid values, and one for padding
        self._has_matrix = self._class_count <= MAX_CONFUSION_MATRIX_CLASSES

        # A MetricCollection merges metrics whose states are equal after the first batch. This
        # state keeps metrics with different options apart.
        settings = repr((task, label_count, self._score_threshold, logits, ignore_index))
        settings_hash = blake2b(settings.encode(), digest_size=8).digest()
        self.add_state("settings", torch.tensor([*settings_hash]), "max")

        cell_count = self._code_count * (self._code_count if self._has_matrix else 3)
        has_full_products = label_count <= MAX_FULL_MATRIX_LABELS
        shapes = {
            "cells": (cell_count * label_count if self.is_multilabel else cell_count,),
            "products": (3 * label_count,) * 2 if has_full_products else (2, label_count, 3, 3),
            "rows": (3,),
        }
        for name, shape in shapes.items():
            self.add_state(name, torch.zeros(shape, dtype=torch.long), "sum")

    def __setattr__(self, name: str, value: Any) -> None:
        # Module.__setattr__ searches for parameters, which would double the time of an update.
        if name in PER_UPDATE_ATTRIBUTES:
            self.__dict__[name] = value
        else:
            super().__setattr__(name, value)

    def update(self, preds: Tensor, target: Tensor) -> None:
        """Add a batch to the state. Invalid values are counted here, and reported by `compute`.

        Parameters
        ----------
        preds : Tensor
            Integer labels in the shape of `target`, or scores. Binary and multilabel scores have
            the shape of `target`, and multiclass scores have shape (rows, num_classes, ...).
        target : Tensor of shape (rows, ...), or (rows, num_labels, ...) if multilabel
            The true labels.
        """
        self._validate_batch(preds, target)
        true_codes = batches.encode_labels(
            batches.view_as_numpy(target), self._class_count, self.ignore_index
        )
        if self._is_thresholded:
            predicted_codes = batches.encode_binary_predictions(
                preds, target, self._score_threshold, self.logits
            )
        else:
            predicted_codes = batches.encode_multiclass_predictions(preds, target, self.label_count)
        if target.ndim > 1 and target.numel():
            self._add_multidimensional_batch(true_codes, predicted_codes)
        elif self._has_matrix:
            batches.increment_counts(self.cells, true_codes * self._code_count + predicted_codes)
        else:
            for keys in self._compute_outcome_keys(true_codes, predicted_codes):
                batches.increment_counts(self.cells, keys)

    def _validate_batch(self, preds: Tensor, target: Tensor) -> None:
        """Validate the types, devices and label axis, none of which needs a device sync."""
        if not (isinstance(preds, Tensor) and isinstance(target, Tensor) and target.ndim):
            raise InputError(
                "preds and target must be tensors whose first axis is the batch.",
                code="invalid_type",
            )
        is_on_cpu = preds.is_cpu and target.is_cpu and self.cells.is_cpu
        if not (is_on_cpu or preds.device == target.device == self.cells.device):
            raise InputError(
                f"preds is on {preds.device}, target on {target.device} and the metric on "
                f"{self.cells.device}. Move all to one device, as in metric.to(preds.device).",
                code="invalid_type",
            )
        if self.is_multilabel and target.shape[1:2] != (self.label_count,):
            raise InputError(
                f"target has shape {tuple(target.shape)}; expected "
                f"{format_count(self.label_count, 'label')} on axis 1. Check num_labels=.",
                code="shape_mismatch",
            )

    def _compute_outcome_keys(
        self, true_codes: TensorOrArray, predicted_codes: TensorOrArray
    ) -> list[TensorOrArray]:
        """Return each decision's TP or FN index, and its FP index, in a flat (3, codes) table.

        A decision without a false positive gets the FP index of the padding code.
        """
        code_count = self._code_count
        padding_code = code_count - 1
        is_error = true_codes != predicted_codes
        has_no_fp = (true_codes == padding_code) | (
            ~is_error & (predicted_codes < self._class_count)
        )
        fp_keys = batches.override_codes(predicted_codes, has_no_fp, padding_code) + code_count
        return [true_codes + is_error * (2 * code_count), fp_keys]

    def _add_multidimensional_batch(
        self, true_codes: TensorOrArray, predicted_codes: TensorOrArray
    ) -> None:
        """Update `cells`, `rows` and `products` from a batch with several decisions per row."""
        add_cells = self._add_multilabel_cells if self.is_multilabel else self._add_multiclass_cells
        row_outcomes = add_cells(true_codes, predicted_codes)
        decision_counts = (true_codes < self._class_count).reshape(len(true_codes), -1).sum(1)
        products, row_totals = _compute_cross_products(row_outcomes)
        has_decisions = decision_counts > 0
        is_exact_match = has_decisions & (row_totals[:, 1] + row_totals[:, 2] == 0)
        row_statistics = [has_decisions.sum(), is_exact_match.sum(), decision_counts.sum()]
        batches.view_as_numpy(self.rows)[...] += get_namespace(true_codes).stack(row_statistics)
        batches.view_as_numpy(self.products)[...] += products

    def _add_multilabel_cells(
        self, true_codes: TensorOrArray, predicted_codes: TensorOrArray
    ) -> TensorOrArray:
        """Update `cells`, and return each row's TP, FP and FN with shape (rows, 3, labels)."""
        code_count = self._code_count
        namespace = get_namespace(true_codes)
        pair_keys = true_codes * code_count + predicted_codes
        pair_keys = pair_keys.reshape(len(true_codes), self.label_count, -1).swapaxes(1, 2)
        label_offsets = namespace.arange(self.label_count, device=true_codes.device) * code_count**2
        batches.increment_counts(self.cells, pair_keys + label_offsets)
        tp_key, fp_key, fn_key = code_count + 1, 1, code_count
        masks = [pair_keys == key for key in (tp_key, fp_key, fn_key)]
        outcomes = [mask[:, 0] if mask.shape[1] == 1 else mask.sum(1) for mask in masks]
        return namespace.stack(outcomes, 1)

    def _add_multiclass_cells(
        self, true_codes: TensorOrArray, predicted_codes: TensorOrArray
    ) -> TensorOrArray:
        """Update `cells`, and return each row's TP, FP and FN with shape (rows, 3, classes)."""
        row_count = len(true_codes)
        code_count, class_count = self._code_count, self._class_count
        namespace = get_namespace(true_codes)
        true_codes = true_codes.reshape(row_count, -1)
        predicted_codes = predicted_codes.reshape(row_count, -1)
        if self._has_matrix and code_count**2 <= true_codes.shape[1]:
            # For rows this long, a confusion matrix per row gives both results in one pass.
            matrices = batches.count_keys_by_row(
                [true_codes * code_count + predicted_codes], code_count**2
            )
            batches.view_as_numpy(self.cells)[...] += matrices.sum(0)
            matrices = matrices.reshape(row_count, code_count, code_count)
            matrices = matrices[:, :class_count, :class_count]
            tp = namespace.einsum("rkk->rk", matrices)
            return namespace.stack([tp, matrices.sum(1) - tp, matrices.sum(2) - tp], 1)
        row_outcomes = batches.count_keys_by_row(
            self._compute_outcome_keys(true_codes, predicted_codes), 3 * code_count
        )
        if self._has_matrix:
            batches.increment_counts(self.cells, true_codes * code_count + predicted_codes)
        else:
            batches.view_as_numpy(self.cells)[...] += row_outcomes.sum(0)
        return row_outcomes.reshape(row_count, 3, code_count)[..., : self.label_count]

    def _compute_outcomes(self) -> Array:
        """Return TP, FP and FN with shape (3, labels). Raise if any batch had an invalid value."""
        cells = self.cells.numpy(force=True)
        code_count = self._code_count
        class_count = invalid_code = self._class_count
        if not self._has_matrix:
            outcomes = cells.reshape(3, code_count)
            tp, fp, fn = outcomes[:, invalid_code]
            self._validate_values(invalid_target_count=tp + fn, invalid_prediction_count=fp)
            return outcomes[:, :class_count]
        matrices = cells.reshape(-1, code_count, code_count)
        self._validate_values(
            invalid_target_count=matrices[:, invalid_code].sum(),
            invalid_prediction_count=matrices[:, :class_count, invalid_code].sum(),
        )
        if self.is_multilabel:
            return matrices[:, [1, 0, 1], [1, 1, 0]].T  # TP is (1, 1), FP (0, 1) and FN (1, 0)
        matrix = matrices[0, :class_count, :class_count]
        tp = matrix.diagonal()
        return np.array([tp, matrix.sum(axis=0) - tp, matrix.sum(axis=1) - tp])

    def _validate_values(self, invalid_target_count: int, invalid_prediction_count: int) -> None:
        """Raise if either count of invalid values is nonzero."""
        expected = "0 or 1" if self._is_thresholded else f"a class from 0 to {self.label_count - 1}"
        if invalid_target_count:
            raise InputError(
                f"target held {format_count(invalid_target_count, 'value')} that cannot be scored; "
                f"expected {expected}. Pass ignore_index= for padding, and check that preds is the "
                "first argument.",
                code="invalid_label",
            )
        if not invalid_prediction_count:
            return
        value_count = format_count(invalid_prediction_count, "value")
        problem = f"preds held {value_count} that cannot be scored"
        if self._is_thresholded and not self.logits:
            raise InputError(
                f"{problem}: NaN or outside [0, 1]. If preds are logits, pass logits=True.",
                code="invalid_score",
            )
        raise InputError(
            f"{problem}: NaN, or not {expected}. Check the model's output.", code="invalid_score"
        )

    def counts(self) -> Counts:
        """Return the `Counts` of all batches so far.

        In a distributed run, every process must call this method, as with `compute`.
        """
        with self.sync_context(self.dist_sync_fn, should_sync=self.sync_on_compute):
            return self._build_counts(self._compute_outcomes())

    def _build_counts(self, outcomes: Array) -> Counts:
        """Convert the state, with its `outcomes` of shape (3, labels), to `Counts`."""
        row_count, exact_match_count, row_decision_count = self.rows.tolist()
        label_count = self.label_count
        labels = tuple(range(label_count))
        decision_count = int(outcomes[0].sum() + outcomes[2].sum())
        if row_count and row_decision_count != decision_count and not self.is_multilabel:
            raise InputError(
                "target had one label per row in some batches and several in others. "
                "Use the same number of dimensions in every batch.",
                code="shape_mismatch",
            )
        products = self._build_cross_products(row_count) if row_count else None
        settings = CountSettings(
            "multilabel" if self.is_multilabel else "multiclass",
            has_sequences=row_count > 0 and not self.is_multilabel,
            ignore=() if self.ignore_index is None else (self.ignore_index,),
            threshold=str(self._score_threshold) if self._is_thresholded else None,
        )
        if self._has_matrix and not self.is_multilabel:
            matrix = self.cells.numpy(force=True).reshape(self._code_count, -1)
            matrix = matrix[:label_count, :label_count]
            cells = SparseCounts(np.array(matrix.nonzero()), matrix[matrix > 0][None])
            statistics = SufficientStatistics(
                labels, cells, np.array([decision_count]), labels, cross_products=products
            )
            return Counts(settings._replace(single_label=True), statistics)
        if self.is_multilabel:
            is_flat = row_decision_count <= row_count * label_count
            settings = settings._replace(
                label_column_count=label_count,
                has_true_negatives=is_flat,
                has_sequences=not is_flat,
            )
            item_count, correct_count = row_count, exact_match_count
        else:
            settings = settings._replace(has_true_negatives=False)
            item_count, correct_count = decision_count, int(outcomes[0].sum())
            by_label = outcomes.T[:, :, None].astype(float)
            products = products or CrossProducts(
                decision_count, by_label * np.eye(3), by_label * SINGLE_LABEL_ROW_TOTALS, None
            )
        codes = np.arange(label_count)
        no_label = np.full(label_count, NO_LABEL_CODE)
        keys = np.hstack([[codes, codes], [no_label, codes], [codes, no_label]])  # TP, FP, FN
        statistics = SufficientStatistics(
            labels,
            SparseCounts(keys, outcomes.reshape(1, -1).copy()),
            np.array([item_count]),
            labels,
            counters=InputCounters(compared_items=item_count, identical_items=correct_count),
            cross_products=products,
        )
        return Counts(settings, statistics)

    def _build_cross_products(self, row_count: int) -> CrossProducts:
        products = self.products.numpy(force=True).astype(float)
        if self.label_count <= MAX_FULL_MATRIX_LABELS:
            return CrossProducts.from_full_matrix(row_count, products)
        return CrossProducts(row_count, products[0], products[1], None)


def _compute_cross_products(outcomes: TensorOrArray) -> tuple[TensorOrArray, TensorOrArray]:
    """Return the int64 increment of the `products` state, and totals of shape (rows, 3).

    `outcomes` holds each row's TP, FP and FN, with shape (rows, 3, labels).
    """
    namespace = get_namespace(outcomes)
    row_count, _, label_count = outcomes.shape
    # Autocast never downcasts float64, but Apple's GPUs do not support it.
    dtype = namespace.float32 if getattr(outcomes, "is_mps", False) else namespace.float64
    outcomes = namespace.asarray(outcomes, dtype=dtype)
    row_totals = namespace.einsum("rik->ri", outcomes)
    if label_count <= MAX_FULL_MATRIX_LABELS:
        flat_outcomes = outcomes.reshape(row_count, -1)
        products = (flat_outcomes.T @ flat_outcomes).reshape(3, label_count, 3, label_count)
        products = products.swapaxes(0, 1).swapaxes(2, 3).reshape(3 * label_count, -1)
    else:
        within_label = namespace.einsum("rik,rjk->ijk", outcomes, outcomes)
        with_totals = (row_totals.T @ outcomes.reshape(row_count, -1)).reshape(3, 3, label_count)
        products = namespace.stack([within_label.swapaxes(0, 2), with_totals.swapaxes(0, 2)])
    return namespace.asarray(products, dtype=namespace.int64), row_totals


def _compute_logit(probability: float) -> float:
    if 0 < probability < 1:
        return math.log(probability / (1 - probability))
    return math.inf if probability else -math.inf
