"""Write digits.csv and breast_cancer.csv: out-of-fold predictions on scikit-learn's data."""

from pathlib import Path

import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

OUTPUT_DIRECTORY = Path(__file__).parent
CV_SPLITTER = StratifiedKFold(5, shuffle=True, random_state=0)
LOGISTIC_MODEL = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))


def predict_digits() -> pd.DataFrame:
    """Return the true digit and each model's predicted digit, one row per image."""
    images, y_true = load_digits(return_X_y=True)
    models = {"naive_bayes": GaussianNB(), "logistic": LOGISTIC_MODEL}
    predictions = {
        name: cross_val_predict(model, images, y_true, cv=CV_SPLITTER)
        for name, model in models.items()
    }
    return pd.DataFrame({"truth": y_true, **predictions})


def predict_breast_cancer() -> pd.DataFrame:
    """Return the diagnosis, the probability of malignancy and three features the model omits."""
    dataset = load_breast_cancer(as_frame=True)
    # With only two features, the classes overlap enough for the threshold to matter.
    features = dataset.data[["mean texture", "mean concavity"]]
    probabilities = cross_val_predict(
        LOGISTIC_MODEL, features, dataset.target, cv=CV_SPLITTER, method="predict_proba"
    )
    unused_features = {
        name: dataset.data[f"mean {name}"] for name in ("radius", "smoothness", "symmetry")
    }
    y_true = dataset.target_names[dataset.target]
    return pd.DataFrame({"truth": y_true, "score": probabilities[:, 0].round(6), **unused_features})


if __name__ == "__main__":
    predict_digits().to_csv(OUTPUT_DIRECTORY / "digits.csv", index_label="id")
    predict_breast_cancer().to_csv(OUTPUT_DIRECTORY / "breast_cancer.csv", index_label="id")
