import pytest
import torch
from pytest import approx
from torchmetrics.functional.text import squad
from torchmetrics.segmentation import DiceScore

import fmeasure as fm

Y_TRUE = [1, 0, 1, 1]
Y_PRED = [1, 1, 0, 1]


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.int8, torch.int64, torch.bfloat16, torch.float32], ids=str
)
def test_count_accepts_tensor_dtypes_and_layouts(dtype):
    y_pred = torch.tensor(Y_PRED, dtype=dtype, requires_grad=dtype.is_floating_point)
    for variant in (y_pred, y_pred[:, None], list(y_pred), y_pred.to_sparse()):
        assert fm.count(torch.tensor(Y_TRUE), variant) == fm.count(Y_TRUE, Y_PRED)


def test_best_threshold_accepts_tensors_requiring_grad():
    y_score = torch.tensor([0.9, 0.1, 0.7, 0.8], requires_grad=True)
    result = fm.best_threshold(torch.tensor(Y_TRUE), y_score, sample_weight=y_score * 2)
    assert fm.f1_score(Y_TRUE, y_score >= result.threshold) == result.f == 1


def test_device_tensor_is_copied_to_host():
    class DeviceTensor(torch.Tensor):
        """Mock an accelerator tensor: `numpy()` raises unless it may copy to the host."""

        def numpy(self, force=False):
            if not force:
                raise TypeError("not on the host")
            return self.cpu().numpy()

        def cpu(self):
            return self.as_subclass(torch.Tensor)

    assert fm.count(Y_TRUE, torch.tensor(Y_PRED).as_subclass(DeviceTensor)) == fm.count(
        Y_TRUE, Y_PRED
    )


def test_squad_matches_torchmetrics(rng):
    words = ["the", "A", "an", "cat", "Cat.", "dog's", "x-y", "“cat”", "É"]
    y_true, y_pred = (
        [" ".join(["z", *rng.choice(words, size)]) for size in rng.integers(5, size=300)]
        for _ in range(2)
    )
    expected = squad(
        [{"id": i, "prediction_text": text} for i, text in enumerate(y_pred)],
        [{"id": i, "answers": {"text": [text]}} for i, text in enumerate(y_true)],
    )
    actual = fm.evaluate(y_true, y_pred, task="squad")
    assert [actual.value, actual.accuracy] == approx(
        [expected["f1"].item() / 100, expected["exact_match"].item() / 100], rel=1e-5
    )


def test_dice_matches_torchmetrics(rng):
    y_true, y_pred = torch.tensor(rng.integers(3, size=(2, 6, 9, 9)))
    expected = DiceScore(3, average="macro", input_format="index")(y_pred, y_true)
    assert fm.evaluate(y_true, y_pred, task="masks").value == approx(float(expected))
