"""Train with two DDP processes. Rank 0 writes the actual and expected scores to out.json."""

import json
from pathlib import Path

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

import fmeasure as fm
from fmeasure.torch import F1Score


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 3)
        self.train_f1 = F1Score("multiclass", num_classes=3, average="macro")
        self.validation_f1 = F1Score("multiclass", num_classes=3, average="macro")

    def training_step(self, batch):
        features, labels = batch
        logits = self.layer(features)
        self.train_f1(logits, labels)
        self.log("train_f1", self.train_f1, on_step=True, on_epoch=True)
        return torch.nn.functional.cross_entropy(logits, labels)

    def validation_step(self, batch):
        features, labels = batch
        self.validation_f1.update(self.layer(features), labels)
        self.log("validation_f1", self.validation_f1)

    def on_validation_epoch_end(self):
        self.report = self.validation_f1.report()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


if __name__ == "__main__":
    lightning.seed_everything(0)
    features = torch.randn(120, 4)
    labels = (features[:, :3] + torch.randn(120, 3)).argmax(1)
    loader = DataLoader(TensorDataset(features, labels), batch_size=16)
    model = Classifier()
    trainer = lightning.Trainer(
        accelerator="cpu", devices=2, strategy="ddp", max_epochs=2, logger=False
    )
    trainer.fit(model, loader, loader)
    logged_f1 = float(trainer.callback_metrics["validation_f1"])
    if trainer.is_global_zero:
        reference = fm.evaluate(labels, model.layer(features))
        actual = [logged_f1, model.report.value, *model.report.interval, model.report.n]
        expected = [reference.value, reference.value, *reference.interval, 120]
        Path("out.json").write_text(json.dumps([actual, expected]))
