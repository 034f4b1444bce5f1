"""Integration tests with Lightning and transformers, and the examples in docs/training.md."""

import json
import os
import subprocess
import sys
from pathlib import Path

import torch
import transformers
from pytest import approx
from seqeval.metrics import f1_score

import fmeasure as fm
from tests.test_docs import ROOT, extract_code_blocks


def test_lightning_ddp_metric_matches_evaluate(tmp_path):
    script_path = Path(__file__).with_name("lightning_fit.py")
    env = {**os.environ, "MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([sys.executable, script_path], cwd=tmp_path, env=env, check=True, timeout=300)
    actual, expected = json.loads((tmp_path / "out.json").read_text())
    assert actual == approx(expected)


def test_transformers_compute_metrics_matches_seqeval(tmp_path):
    torch.manual_seed(0)
    tag_names = {0: "O", 1: "B-X", 2: "I-X"}
    model_sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.BertConfig(
        vocab_size=9, intermediate_size=8, id2label=tag_names, **model_sizes
    )
    token_ids = torch.randint(9, (24, 7))
    dataset = [
        {"input_ids": ids, "labels": (ids % 3).masked_fill(ids == 8, -100)} for ids in token_ids
    ]
    trainer = transformers.Trainer(
        transformers.BertForTokenClassification(config),
        transformers.TrainingArguments(tmp_path, use_cpu=True, num_train_epochs=1, report_to=[]),
        train_dataset=dataset,
        compute_metrics=lambda output: fm.evaluate(
            output.label_ids, output.predictions, ignore=-100, names=tag_names, task="spans"
        ).metrics(),
    )
    trainer.train()
    logits, label_ids, metrics = trainer.predict(dataset)

    def decode_tags(tag_ids):
        return [
            [tag_names[tag_id] for tag_id in row[is_scored]]
            for row, is_scored in zip(tag_ids, label_ids != -100, strict=True)
        ]

    expected = f1_score(decode_tags(label_ids), decode_tags(logits.argmax(-1)))
    assert metrics["test_f"] == approx(expected)
    assert metrics["test_f_low"] < metrics["test_f"] < metrics["test_f_high"]


def test_training_docs_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    namespace = {}
    for block in extract_code_blocks(ROOT / "docs" / "training.md", "python"):
        exec(block, namespace)
    assert namespace["report"].n == len(namespace["labels"])
    logged_run = namespace["mlflow"].get_run(namespace["run"].info.run_id)
    assert logged_run.data.metrics["f._x3C__x3D_50K"] == approx(2 / 3)
