"""Parameter descriptions that several drop-in docstrings share."""

from collections.abc import Callable, Mapping
from string import Template

SKLEARN_PARAMETERS = frozendict(
    y_true="""\
y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
    The true label of each row. Multilabel data is a dense or sparse 0/1 matrix with one column
    per label, or one set of labels per row.""",
    y_pred="""\
y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
    The predictions, in the same format and row order as `y_true`.""",
    labels="""\
labels : array-like of shape (n_labels,), optional
    The labels to score, in output order. By default, every label in `y_true` or `y_pred`, sorted,
    or every column of a 0/1 matrix.""",
    pos_label="""\
pos_label : int, float, bool or str, default 1
    The class that `average="binary"` scores. That average ignores `labels`, and all others
    ignore `pos_label`.""",
    average="""\
average : {"binary", "micro", "macro", "weighted", "samples"} or None, default "binary"
    How to combine the labels. "binary" scores only `pos_label`, and allows at most two classes.
    "micro" scores the sums of TP, FP and FN over the labels. "macro" is the mean of the labels'
    scores, and "weighted" weights that mean by support. "samples" is the mean of the rows'
    scores, for multilabel data. None returns one score per label.""",
    sample_weight="""\
sample_weight : array-like of shape (n_samples,), optional
    A non-negative weight for each row. By default, every row has weight 1.""",
    zero_division="""\
zero_division : {"warn", 0, 1, np.nan}, default "warn"
    The value of a score that is 0/0. NaN excludes such scores from averages. "warn" uses 0 and
    emits an `UndefinedMetricWarning`.""",
    digits="""\
digits : int, default 2
    The number of decimal places in the text report. Values in the dict are never rounded.""",
    output_dict="""\
output_dict : bool, default False
    Whether to return a dict instead of text.""",
    score="""\
float or ndarray of shape (n_labels,)
    The score, from 0 to 1. With `average=None`, a float64 array with one score per label.""",
)

SEQEVAL_PARAMETERS = SKLEARN_PARAMETERS | frozendict(
    y_true="""\
y_true : sequence of sequences of str
    The gold tags, such as "B-PER" or "O", with one sequence per sentence.""",
    y_pred="""\
y_pred : sequence of sequences of str
    The predicted tags. Each sentence has the same length as in `y_true`.""",
    average="""\
average : {"micro", "macro", "weighted"} or None, default "micro"
    How to combine the span types. "micro" scores the sums of TP, FP and FN over the types.
    "macro" is the mean of the types' scores, and "weighted" weights that mean by the number of
    gold spans. None returns one score per type.""",
    suffix="""\
suffix : bool, default False
    Whether tags put the type first, as in "PER-B".""",
    mode="""\
mode : {"strict", "default"}, optional
    "strict" discards spans that are invalid in `scheme`. Otherwise, invalid tag sequences are
    repaired as in conlleval.""",
    sample_weight="""\
sample_weight : array-like of shape (n_sentences,), optional
    A non-negative weight for each sentence, applied to all of its spans.""",
    scheme="""\
scheme : str or type, optional
    The tagging scheme for `mode="strict"`: a name such as "IOB2", or a class from
    `seqeval.scheme`. By default, it is inferred from the tags. Other modes ignore it.""",
    score="""\
float or ndarray of shape (n_types,)
    The score, from 0 to 1. With `average=None`, a float64 array with one score per span type,
    sorted by type.""",
)

TORCHMETRICS_PARAMETERS = frozendict(
    task="""\
task : {"binary", "multiclass", "multilabel"}
    The type of classification problem.""",
    options="""\
threshold : float, default 0.5
    The lowest probability that counts as positive, for binary and multilabel scores.
num_classes : int, optional
    The number of classes. Required for `task="multiclass"`.
num_labels : int, optional
    The number of labels. Required for `task="multilabel"`.
average : {"micro", "macro", "weighted", "none"} or None, default "micro"
    How to combine the classes or labels. "none" and None return one score for each.
    `task="binary"` ignores it.
multidim_average : {"global"}, default "global"
    Accepted for compatibility. Extra axes are always pooled.
top_k : {1, None}, default 1
    Accepted for compatibility. The prediction is always the class with the highest score.
ignore_index : int, optional
    A value of `target` that marks padding, which is not scored.
validate_args : bool, default True
    Has no effect. Values are always validated, which needs no device synchronization.
zero_division : float, default 0
    The value of a score that is 0/0: 0 or 1.
logits : bool, default False
    Whether binary and multilabel scores are logits. This is never inferred: if it is False, a
    score outside [0, 1] raises an error in `compute`.
**kwargs
    Options of `torchmetrics.Metric`, such as `sync_on_compute`.""",
)


def fill_docstring[T](descriptions: Mapping[str, str]) -> Callable[[T], T]:
    """Return a decorator that replaces each `$name` in a docstring with `descriptions[name]`.

    The decorator returns the function or class itself, so it adds no call overhead.
    """

    def substitute_descriptions(documented: T) -> T:
        if documented.__doc__:  # None under `python -OO`
            documented.__doc__ = Template(documented.__doc__).substitute(descriptions)
        return documented

    return substitute_descriptions
