"""The search for the best decision threshold on data in memory."""

from typing import Literal

from numpy.typing import ArrayLike

from fmeasure.api.parameters import Alignment, document_parameters, select_input_options
from fmeasure.core.labels import Label
from fmeasure.core.options import validate_options
from fmeasure.inputs.inference.alignment import align_indexes
from fmeasure.inputs.inference.search import Interpretation, resolve
from fmeasure.inputs.inference.spec import SpecBuilder
from fmeasure.inputs.scored_rows import read_score_input
from fmeasure.results.base import DataSource
from fmeasure.results.report import LabelsInput
from fmeasure.results.threshold import Threshold

SCORE_INPUT_OPTIONS = ("sample_weight", "cluster", "ignore", "align")


@document_parameters
def best_threshold(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    beta: float = 1.0,
    positive: Label | None = None,
    ignore: LabelsInput | None = None,
    sample_weight: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    align: Alignment | None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    confidence: float = 0.95,
    average: Literal["binary", "micro", "macro"] | None = None,
    seed: int = 0,
) -> Threshold:
    """Find the threshold with the highest F among all distinct scores. Ties go to the highest.

    Parameters
    ----------
    y_true
        A label per row, or a 0/1 matrix with a column per label.
    y_score
        A real score per row, or a matrix of scores.
    confidence
        The confidence with which the constraints hold on new data. At 0.5, they hold only on
        these rows.
    average
        For matrices, "macro" (the default) finds a threshold per label, and "micro" one for all.
    {parameters}

    Returns
    -------
    Threshold
        The value is in `threshold`, and the F to expect on new data in `held_out_f`.

    Examples
    --------
    >>> best = best_threshold([1, 1, 0, 0], [0.6, 0.7, 0.9, 0.2])
    >>> best.threshold, best.f, best.predict([0.3, 0.5]).tolist()
    (0.4, 0.8, [0, 1])
    """
    arguments = locals()

    def interpret(spec: SpecBuilder) -> Interpretation[Threshold]:
        options = validate_options({name: spec.get(name) for name in SCORE_INPUT_OPTIONS})
        aligned = dict(align_indexes({"y_true": y_true, "y_score": y_score, **options}, spec))
        rows = read_score_input(aligned.pop("y_true"), aligned.pop("y_score"), aligned)
        result = Threshold(
            rows,
            beta=beta,
            positive=positive,
            average=average,
            min_precision=min_precision,
            min_recall=min_recall,
            confidence=confidence,
            seed=seed,
            source=DataSource(input_spec=spec.build()),
        )
        return Interpretation(result, rows.compute_fingerprint)

    return resolve(interpret, select_input_options(arguments), arguments)
