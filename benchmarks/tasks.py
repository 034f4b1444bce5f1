"""Training loops, text, masks, records, groups, leaderboards and slices."""

import re
import string
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd

import fmeasure as fm
from benchmarks import data, isolated_peers, peers
from benchmarks.calls import prepare_sklearn_function
from benchmarks.job import MILLION, READ_BASELINE, TORCHMETRICS, Job

TRAINING_STEP_COUNT = 100
MASK_BLOCK_PIXELS = 128


def prepare_small_binary_f1():
    """Prepare binary F1 on 100 rows against the compiled peers only."""
    y_true, y_pred = data.make_labels(100, 2)
    return {
        "fmeasure": prepare_sklearn_function("f1_score", y_true, y_pred)["fmeasure"],
        **peers.prepare_binary_peers(y_true, y_pred),
    }


def make_torch_batch(row_count, class_count):
    """Return float32 logits of shape `(row_count, class_count)` and int64 labels, as tensors."""
    import torch

    return torch.randn(row_count, class_count), torch.randint(class_count, (row_count,))


def prepare_training_loop(use_count):
    """Prepare a loop of metric updates, through `fmeasure.torch` or by summing `fm.count`."""
    import torchmetrics

    from fmeasure.torch import F1Score

    logits, y_true = make_torch_batch(256, 10)
    options = {"num_classes": 10, "average": "macro"}

    def update_metric(metric):
        for _ in range(TRAINING_STEP_COUNT):
            metric.update(logits, y_true)

    def sum_counts():
        sum(fm.count(y_true, logits) for _ in range(TRAINING_STEP_COUNT))

    run_torcheval = isolated_peers.prepare_torcheval_updates(
        y_true.numpy(), logits.numpy(), TRAINING_STEP_COUNT
    )
    if use_count:
        return {"fmeasure": sum_counts, "TorchEval": run_torcheval}
    return {
        "fmeasure": partial(update_metric, F1Score("multiclass", **options)),
        TORCHMETRICS: partial(update_metric, torchmetrics.F1Score("multiclass", **options)),
        "TorchEval": run_torcheval,
    }


def prepare_logits(row_count, class_count):
    """Prepare macro F1 from a tensor of logits."""
    from torchmetrics.functional.classification import multiclass_f1_score

    logits, y_true = make_torch_batch(row_count, class_count)
    return {
        "fmeasure": lambda: fm.evaluate(y_true, logits).value,
        TORCHMETRICS: lambda: multiclass_f1_score(logits, y_true, class_count, validate_args=False),
        READ_BASELINE: peers.prepare_read_baseline(logits.numpy()),
    }


def compute_reference_squad_f1(references, predictions):
    """Return the mean token F1 in pure Python, by the steps of SQuAD's evaluation script."""

    def tokenize_text(text):
        punctuation = set(string.punctuation)
        stripped_text = "".join(char for char in text.lower() if char not in punctuation)
        return re.sub(r"\b(a|an|the)\b", " ", stripped_text).split()

    def score_answer(reference, prediction):
        # Like the script, tokenize once for the exact match and again for F1.
        is_exact_match = tokenize_text(reference) == tokenize_text(prediction)
        true_tokens = tokenize_text(reference)
        pred_tokens = tokenize_text(prediction)
        if not true_tokens and not pred_tokens:
            return is_exact_match, 1
        tp = (Counter(true_tokens) & Counter(pred_tokens)).total()
        return is_exact_match, 2 * tp / (len(true_tokens) + len(pred_tokens))

    _, mean_f1 = np.mean(list(map(score_answer, references, predictions, strict=True)), axis=0)
    return mean_f1


def prepare_squad():
    """Prepare SQuAD F1 on 100k short answers."""
    references, predictions = data.make_texts(100_000, mean_length=4)
    return {
        "fmeasure": lambda: fm.evaluate(references, predictions, task="squad").value,
        "plain Python": partial(compute_reference_squad_f1, references, predictions),
    }


def prepare_rouge(task):
    """Prepare the ROUGE variant `task` on 11k summaries."""
    from rouge_score.rouge_scorer import RougeScorer

    references, predictions = data.make_texts(11_000, mean_length=40)
    scorer = RougeScorer([task])

    def run_rouge_score():
        pair_scores = map(scorer.score, references, predictions, strict=True)
        return np.mean([scores[task].fmeasure for scores in pair_scores])

    return {
        "fmeasure": lambda: fm.evaluate(references, predictions, task=task).value,
        "rouge-score": run_rouge_score,
        "rouge-rust": isolated_peers.prepare_rouge_rust(references, predictions, task),
    }


def prepare_dice(image_count, image_size, class_count):
    """Prepare mean Dice on square uint8 masks of uniform blocks, against a shifted copy."""
    from hotcoco.metrics import pixel_confusion

    block_count = image_size // MASK_BLOCK_PIXELS
    blocks = data.rng.integers(
        class_count, size=(image_count, block_count, block_count), dtype=np.uint8
    )
    y_true = blocks.repeat(MASK_BLOCK_PIXELS, axis=1).repeat(MASK_BLOCK_PIXELS, axis=2)
    y_pred = np.roll(y_true, (5, 3), axis=(1, 2))

    def run_hotcoco():
        matrices = np.array(
            [pixel_confusion(*masks, class_count) for masks in zip(y_true, y_pred, strict=True)]
        )
        tp = np.einsum("nkk->nk", matrices)
        dice = 2 * tp / (matrices.sum(axis=1) + matrices.sum(axis=2))
        return np.nanmean(dice, axis=0).mean()

    return {
        "fmeasure": lambda: fm.evaluate(y_true, y_pred, task="masks").value,
        "hotcoco": run_hotcoco,
        READ_BASELINE: peers.prepare_read_baseline(y_true, y_pred),
    }


def make_invoice(index, error_rate):
    """Return a nested record in which each field but the date is wrong with `error_rate`."""

    def perturb_value(value):
        return value + (data.rng.random() < error_rate)

    items = [
        {
            "name": f"part {perturb_value(i)}",
            "quantity": perturb_value(i),
            "price": perturb_value(2.5),
        }
        for i in range(1 + index % 5)
    ]
    return {
        "vendor": f"firm {perturb_value(index)}",
        "date": "2026-01-02",
        "total": perturb_value(9.5),
        "items": items,
    }


def prepare_records(record_count=2000):
    """Prepare field-level F1 on invoices. stickler's metric differs, so it is only timed."""
    import stickler
    from pydantic import create_model

    item_model = create_model("Item", name=str, quantity=int, price=float)
    invoice_model = create_model(
        "Invoice", vendor=str, date=str, total=float, items=list[item_model]
    )
    true_records = [make_invoice(i, error_rate=0) for i in range(record_count)]
    pred_records = [make_invoice(i, error_rate=0.1) for i in range(record_count)]
    true_models = [invoice_model(**record) for record in true_records]
    pred_models = [invoice_model(**record) for record in pred_records]

    def run_stickler():
        list(map(stickler.evaluate, true_models, pred_models, strict=True))

    return {
        "fmeasure": lambda: fm.evaluate(true_records, pred_records, task="records").value,
        "stickler": run_stickler,
    }


def prepare_groups():
    """Prepare binary F1 for each of 10,000 groups. fmeasure also computes each group's CI."""
    from fairlearn.metrics import MetricFrame
    from sklearn.metrics import f1_score

    y_true, y_pred = data.make_labels(MILLION, 2)
    group_ids = data.rng.integers(10_000, size=MILLION)

    def run_fmeasure():
        groups = fm.evaluate(y_true, y_pred, by=group_ids).groups
        # Reading `interval` forces its computation.
        return [report.interval and report.value for _, report in groups]

    def run_fairlearn():
        frame = MetricFrame(
            metrics=f1_score, y_true=y_true, y_pred=y_pred, sensitive_features=group_ids
        )
        return frame.by_group

    return {"fmeasure": run_fmeasure, "Fairlearn": run_fairlearn}


def prepare_leaderboard():
    """Prepare the comparison of 30 systems of increasing accuracy on 10k rows."""
    y_true = data.rng.integers(10, size=10_000)
    systems = {
        i: np.where(data.rng.random(len(y_true)) < 0.6 + i / 100, y_true, np.roll(y_true, i + 1))
        for i in range(30)
    }
    return {"fmeasure": lambda: len(fm.compare(y_true, systems).to_dict())}


def prepare_slices():
    """Prepare the search for a high-error slice. sliceline's score differs, so it is only timed."""
    from sliceline.slicefinder import Slicefinder

    features = pd.DataFrame(data.rng.integers(6, size=(200_000, 12))).add_prefix("c")
    y_true = data.rng.integers(2, size=len(features))
    is_in_slice = ((features.c1 == 2) & (features.c7 == 0)).to_numpy()
    is_error = data.rng.random(len(features)) < 0.1 + 0.2 * is_in_slice
    finder = Slicefinder(alpha=0.95, k=3, max_l=2, verbose=False)

    def run_sliceline():
        finder.fit(features.to_numpy(), is_error * 1.0)

    return {
        "fmeasure": lambda: len(fm.slices(y_true, y_true ^ is_error, features).to_dict()),
        "sliceline": run_sliceline,
    }


JOBS = [
    Job("Binary F1, 100 rows", prepare_small_binary_f1, {"mmu": 1}),
    Job(
        "100 `fmeasure.torch` updates, 256 × 10",
        partial(prepare_training_loop, use_count=False),
        {TORCHMETRICS: 6},
    ),
    Job(
        "100 times `counts += count(...)`, 256 × 10", partial(prepare_training_loop, use_count=True)
    ),
    Job(
        "Macro F1 from logits, 2M × 10", partial(prepare_logits, 2 * MILLION, 10), {TORCHMETRICS: 6}
    ),
    Job(
        "Macro F1 from logits, 50k × 1,000",
        partial(prepare_logits, 50_000, 1000),
        {TORCHMETRICS: 2.5},
    ),
    Job("SQuAD F1, 100k questions", prepare_squad, {"plain Python": 12}),
    *(
        Job(f"{task}, 11k summaries", partial(prepare_rouge, task), {"rouge-score": 100})
        for task in ("rouge1", "rouge2", "rougeL")
    ),
    Job(
        "Dice, 84M pixels, 19 classes",
        partial(prepare_dice, image_count=80, image_size=1024, class_count=19),
        {"hotcoco": 6},
    ),
    Job("JSON fields, 2,000 invoices", prepare_records, {"stickler": 30}),
    Job("10,000 groups with intervals, 1M rows", prepare_groups, {"Fairlearn": 60}),
    Job("`compare`, 30 systems, 10k rows", prepare_leaderboard),
    Job("Slices of 12 columns, 200k rows", prepare_slices, {"sliceline": 25}),
]
