"""Drop-in replacements for seqeval's five main functions: `from fmeasure import seqeval`.

Unlike the originals, they apply `sample_weight`, honor `mode="strict"` without a scheme, decode
BILOU correctly, and reject values that are not tags.
"""

from fmeasure.compat.seqeval import (
    accuracy_score,
    classification_report,
    f1_score,
    precision_score,
    recall_score,
)

__all__ = ["accuracy_score", "classification_report", "f1_score", "precision_score", "recall_score"]
