"""Render the documentation's figures with fmeasure's own plots: `make figures`."""

from pathlib import Path

import pandas as pd

import fmeasure as fm

OUTPUT_DIRECTORY = Path(__file__).parent
EXAMPLES_DIRECTORY = OUTPUT_DIRECTORY.parents[1] / "examples"

digits = pd.read_csv(EXAMPLES_DIRECTORY / "digits.csv")
tumors = pd.read_csv(EXAMPLES_DIRECTORY / "breast_cancer.csv")
animal_counts = fm.Counts.from_matrix([[4, 1, 1], [6, 2, 2], [3, 0, 6]], ["cat", "fish", "hen"])
results_by_file_stem = {
    "digits": fm.evaluate(digits.truth, digits.naive_bayes),
    "animals": fm.Report(animal_counts),
    "lopsided": fm.explain(precision=0.9, recall=0.1),
    "balance": fm.explain(precision=0.4, recall=0.8, beta=2),
    "threshold": fm.best_threshold(tumors.truth, tumors.score, positive="malignant"),
}

for file_stem, result in results_by_file_stem.items():
    (OUTPUT_DIRECTORY / f"{file_stem}.png").write_bytes(result.image("png"))
