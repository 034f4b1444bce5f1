"""fmeasure.torch against TorchMetrics, and against `fm.evaluate` on the same rows."""

import pickle

import pytest
import torch
import torchmetrics
from pytest import approx

import fmeasure as fm
import fmeasure.torch
from tests.assertions import raises_input_error
from tests.rendering.parsing import extract_numbers

# The constructor arguments, the shape of `preds`, and the shape of `target`.
TASKS = {
    "binary": ({"task": "binary", "threshold": 0.4}, (40,), (40,)),
    "binary_3d": ({"task": "binary"}, (9, 4, 3), (9, 4, 3)),
    "multiclass": ({"task": "multiclass", "num_classes": 7}, (11, 7), (11,)),
    "tokens": ({"task": "multiclass", "num_classes": 5}, (9, 5, 6), (9, 6)),
    "images": ({"task": "multiclass", "num_classes": 3}, (9, 3, 6, 5), (9, 6, 5)),
    "many_classes": ({"task": "multiclass", "num_classes": 300}, (900, 300), (900,)),
    "many_classes_tokens": ({"task": "multiclass", "num_classes": 300}, (30, 300, 30), (30, 30)),
    "multilabel": ({"task": "multilabel", "num_labels": 4}, (30, 4), (30, 4)),
    "many_labels": ({"task": "multilabel", "num_labels": 50}, (30, 50), (30, 50)),
    "multilabel_3d": ({"task": "multilabel", "num_labels": 3}, (9, 3, 5), (9, 3, 5)),
}
METRIC_OPTIONS = {
    "F1Score": {},
    "FBetaScore": {"beta": 2.0},
    "Precision": {"zero_division": 1},
    "Recall": {},
}
parametrize_tasks = pytest.mark.parametrize(
    ("options", "preds_shape", "target_shape"), TASKS.values(), ids=TASKS
)


def generate_batches(options, preds_shape, target_shape, dtype=torch.float32):
    torch.manual_seed(0)
    for _ in range(3):
        preds = torch.rand(preds_shape).to(dtype)
        pred_labels = preds.argmax(1) if "num_classes" in options else (preds > 0.5).long()
        uniform = torch.rand(target_shape)
        random_labels = torch.randint(options.get("num_classes", 2), target_shape)
        target = torch.where(uniform < 0.6, pred_labels, random_labels)
        yield preds.masked_fill(preds == 0.5, 0.6), target.masked_fill(uniform > 0.9, -100)


@parametrize_tasks
@pytest.mark.parametrize("average", ["micro", "macro", "weighted", "none"])
@pytest.mark.parametrize("metric_name", METRIC_OPTIONS)
def test_forward_and_compute_match_torchmetrics(
    options, preds_shape, target_shape, average, metric_name
):
    arguments = {**options, **METRIC_OPTIONS[metric_name], "average": average, "ignore_index": -100}
    metric = getattr(fmeasure.torch, metric_name)(**arguments)
    reference = getattr(torchmetrics, metric_name)(**arguments)
    for batch in generate_batches(options, preds_shape, target_shape):
        assert metric(*batch).tolist() == approx(reference(*batch).tolist(), abs=1e-6)
    assert metric.compute().tolist() == approx(reference.compute().tolist(), abs=1e-6)


@pytest.mark.parametrize("task_name", [name for name in TASKS if name != "multilabel_3d"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_report_matches_evaluate(task_name, dtype):
    options, *shapes = TASKS[task_name]
    metric = fmeasure.torch.F1Score(**options, ignore_index=-100)
    batches = list(generate_batches(options, *shapes, dtype))
    for batch in batches:
        metric.update(*batch)
    y_score, y_true = map(torch.cat, zip(*batches, strict=True))
    decoding = {"class_axis": 1} if "num_classes" in options else {"threshold": metric.threshold}
    task = "multilabel" if "num_labels" in options else "multiclass"
    expected = fm.evaluate(
        y_true, y_score, task=task, ignore=-100, average=metric.average, **decoding
    )
    actual = pickle.loads(pickle.dumps(metric)).report()
    assert [actual.value, actual.accuracy] == approx([expected.value, expected.accuracy])
    assert actual.interval == approx(expected.interval, abs=0.002)
    assert fm.Counts.from_json(metric.counts().to_json()) == metric.counts()
    assert str(actual)


@parametrize_tasks
def test_update_avoids_device_sync(options, preds_shape, target_shape):
    """Meta tensors have no data, so any host copy or synchronization would raise."""
    metric = fmeasure.torch.F1Score(**options, ignore_index=-100).to("meta")
    preds = torch.empty(preds_shape, device="meta")
    target = torch.empty(target_shape, dtype=int, device="meta")
    metric.update(preds, target)
    assert metric.cells.is_meta


@parametrize_tasks
def test_tensor_path_matches_numpy_path(options, preds_shape, target_shape, monkeypatch):
    numpy_metric = fmeasure.torch.F1Score(**options, ignore_index=-100)
    tensor_metric = fmeasure.torch.F1Score(**options, ignore_index=-100)
    batch = next(generate_batches(options, preds_shape, target_shape))
    numpy_metric.update(*batch)
    monkeypatch.setattr("fmeasure.compat.torchmetrics.batches.view_as_numpy", torch.Tensor.detach)
    tensor_metric.update(*batch)
    assert tensor_metric.counts() == numpy_metric.counts()


@pytest.mark.parametrize("class_count", [3, 300])
@pytest.mark.parametrize(
    ("preds", "target", "code", "argument_name"),
    [
        pytest.param([0], [-1], "invalid_label", "target", id="negative_target"),
        pytest.param([0], [300], "invalid_label", "target", id="large_target"),
        pytest.param([-2], [1], "invalid_score", "preds", id="negative_preds"),
    ],
)
def test_compute_rejects_out_of_range_labels(class_count, preds, target, code, argument_name):
    metric = fmeasure.torch.F1Score("multiclass", num_classes=class_count)
    metric.update(torch.tensor(preds), torch.tensor(target))
    with raises_input_error(code, argument_name) as exception_info:
        metric.compute()
    assert "1" in extract_numbers(str(exception_info.value))  # the count of invalid values


def test_metric_rejects_undeclared_logits_nan_and_top_k():
    batch = torch.tensor([0.2, 1.5]), torch.tensor([1.0, 1.0])
    assert fmeasure.torch.F1Score("binary", logits=True)(*batch) == 1
    with raises_input_error("invalid_score", "logits=True"):
        fmeasure.torch.F1Score("binary")(*batch)
    metric = fmeasure.torch.F1Score("multiclass", num_classes=2)
    with raises_input_error("invalid_score", "NaN"):
        metric(torch.tensor([[0, torch.nan]]), torch.tensor([1]))
    with raises_input_error("inapplicable_option", "top_k"):
        fmeasure.torch.F1Score("multiclass", num_classes=3, top_k=2)


def test_metric_collection_keeps_separate_state_per_threshold():
    collection = torchmetrics.MetricCollection(
        {
            f"{threshold:.0%}": fmeasure.torch.Recall("binary", threshold=threshold)
            for threshold in (0.3, 0.7)
        }
    )
    for score in (0.9, 0.5):
        collection.update(torch.tensor([score]), torch.tensor([1]))
    assert collection.compute() == {"30%": 1, "70%": 0.5}


def test_state_dict_round_trip():
    original = fmeasure.torch.F1Score("binary")
    original.persistent(True)
    original.update(torch.tensor([1, 0]), torch.tensor([1, 1]))
    restored = fmeasure.torch.F1Score("binary")
    restored.load_state_dict(original.state_dict())
    assert restored.counts() == original.counts()
