"""The explanation of one F-score."""

from fmeasure.api.parameters import document_parameters
from fmeasure.core.counts import Counts
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_option
from fmeasure.core.metrics import validate_beta
from fmeasure.core.validation import validate_fraction
from fmeasure.results.explanation import Explanation


@document_parameters
def explain(
    *,
    precision: float | None = None,
    recall: float | None = None,
    beta: float = 1.0,
    tp: float | None = None,
    fp: float | None = None,
    fn: float | None = None,
    tn: float | None = None,
    cost_ratio: float | None = None,
    prevalence: float | None = None,
) -> Explanation:
    """Explain the F-score of a precision and a recall, or of the counts `tp`, `fp` and `fn`.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    Explanation
        F with its derivation, its gradient, and the costs that beta implies.

    Examples
    --------
    >>> explain(precision=0.4, recall=0.8, beta=2).lever
    'balanced'
    """
    beta = validate_beta(beta)
    has_counts = any(count is not None for count in (tp, fp, fn, tn))
    if precision is not None and recall is not None and not has_counts:
        precision = validate_fraction("precision", precision)
        recall = validate_fraction("recall", recall)
        return Explanation((precision, recall), beta, cost_ratio, prevalence)
    if (
        tp is not None
        and fp is not None
        and fn is not None
        and precision is None
        and recall is None
    ):
        return Explanation(Counts.binary(tp=tp, fp=fp, fn=fn, tn=tn), beta, cost_ratio, prevalence)
    raise InputError(
        f"Give either {format_option('precision')} and {format_option('recall')}, or "
        f"{format_option('tp')}, {format_option('fp')} and {format_option('fn')} "
        f"(and {format_option('tn')} if it is known).",
        code="missing_option",
    )
