"""Peers that cannot run in .venv, each timed by a worker in its own virtual environment.

To add one, write a function here under `@isolate_peer("NAME")`, and add the dependency group
`peer-NAME-py3MINOR` to pyproject.toml. The function imports the peer and returns the call to time.

This module is also the worker, so it must run on Python 3.11 with only NumPy and one peer.
"""

import os
import pickle
import shutil
import subprocess
import sys
import tomllib
from functools import wraps
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.timing import measure_best_time

PROJECT_ROOT = Path(__file__).parents[1]
# The exceptions with which fast-stats and mmu reject an input dtype.
DTYPE_ERRORS = (TypeError, ValueError, RuntimeError)


class PeerSkippedError(Exception):
    """A peer cannot run a job. The message is the reason."""


class IsolatedCall(NamedTuple):
    """A function of this module and its arguments, to be run in the environment of `peer`."""

    peer: str
    function_name: str
    arguments: tuple
    input_errors: tuple

    def measure_best_time(self, budget_seconds):
        """Return the worker's time in seconds and its result, or raise `PeerSkippedError`."""
        command = [find_interpreter(self.peer), "-E", "-W", "ignore", "-m", __name__]
        request = (self.function_name, self.arguments, self.input_errors, budget_seconds)
        worker = subprocess.run(
            command,
            input=pickle.dumps(request, protocol=5),
            stdout=subprocess.PIPE,
            cwd=PROJECT_ROOT,
            check=True,
        )
        response = pickle.loads(worker.stdout)
        if "skip_reason" in response:
            raise PeerSkippedError(response["skip_reason"])
        return response["seconds"], response["result"]


def isolate_peer(peer, input_errors=()):
    """Make the decorated function return an `IsolatedCall`, and run its body in the worker.

    An exception of a type in `input_errors` means that `peer` does not support the input, and
    skips it, as does an `ImportError`. Any other exception fails the job.
    """

    def decorate(function):
        @wraps(function)
        def defer_call(*arguments):
            return IsolatedCall(peer, function.__name__, arguments, input_errors)

        return defer_call

    return decorate


def find_interpreter(peer):
    """Return the path of the Python that has `peer` installed, or raise `PeerSkippedError`."""
    groups = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text("utf-8"))[
        "dependency-groups"
    ]
    prefix = f"peer-{peer}-py3"
    minor_version = next((name[len(prefix) :] for name in groups if name.startswith(prefix)), None)
    if minor_version is None:
        raise LookupError(f"pyproject.toml has no dependency group {prefix}MINOR; add one.")
    environment = Path(".venv", "peers", f"{peer}-py3{minor_version}")
    interpreter = PROJECT_ROOT / environment / "bin" / "python"
    if interpreter.exists() and (PROJECT_ROOT / environment / "installed").exists():
        return interpreter
    if not shutil.which(f"python3.{minor_version}"):
        raise PeerSkippedError(f"python3.{minor_version} is not on PATH")
    raise PeerSkippedError(f"{environment} is not installed; see the output of `make bench`")


def run_worker():
    """Read one pickled request from stdin, time its call, and pickle the response to stdout."""
    response_file = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # A peer's output must not corrupt it.
    function_name, arguments, input_errors, budget_seconds = pickle.load(sys.stdin.buffer)
    # Unpickled arrays view a Python buffer. Copies use NumPy's allocator, with its huge pages, as
    # the inputs of fmeasure do.
    arguments = [item.copy("K") if isinstance(item, np.ndarray) else item for item in arguments]
    try:
        call = globals()[function_name].__wrapped__(*arguments)
        seconds, result = measure_best_time(call, budget_seconds)
        response = {"seconds": seconds, "result": np.asarray(result).tolist()}
    except ImportError as error:
        response = {"skip_reason": f"import failed: {error}"}
    except input_errors as error:
        first_line = str(error).partition("\n")[0]
        response = {"skip_reason": f"unsupported input: {type(error).__name__}: {first_line}"}
    with response_file:
        pickle.dump(response, response_file, protocol=5)


@isolate_peer("fast-stats", input_errors=DTYPE_ERRORS)
def prepare_fast_stats_f1(y_true, y_pred):
    """Return a call that computes binary F1."""
    import fast_stats

    return lambda: fast_stats.binary_f1_score(y_true, y_pred)


@isolate_peer("mmu", input_errors=DTYPE_ERRORS)
def prepare_mmu_f1(y_true, y_pred):
    """Return a call that computes binary F1 from the confusion matrix."""
    import mmu

    def compute_f1():
        (_, fp), (fn, tp) = mmu.confusion_matrix(y_true, y_pred).tolist()
        return 2 * tp / (2 * tp + fp + fn)

    return compute_f1


@isolate_peer("rapidstats")
def prepare_rapidstats_curve(y_true, y_score):
    """Return a call that computes precision and recall at every threshold, and returns None."""
    from rapidstats.metrics import confusion_matrix_at_thresholds

    def compute_curve():
        confusion_matrix_at_thresholds(y_true, y_score, metrics=["precision", "tpr"])

    return compute_curve


@isolate_peer("rapidstats")
def prepare_rapidstats_best_f1(y_true, y_score):
    """Return a call that computes the maximum F1 over all thresholds."""
    from rapidstats.metrics import confusion_matrix_at_thresholds

    return lambda: confusion_matrix_at_thresholds(y_true, y_score, metrics=["fbeta"])["value"].max()


@isolate_peer("rapidstats")
def prepare_rapidstats_interval(y_true, y_pred):
    """Return a call that computes the bootstrap 95% CI of binary F1."""
    from rapidstats import Bootstrap

    def compute_interval():
        lower, _, upper = Bootstrap(iterations=1000, seed=0).confusion_matrix(y_true, y_pred).fbeta
        return lower, upper

    return compute_interval


@isolate_peer("rouge-rust")
def prepare_rouge_rust(references, predictions, task):
    """Return a call that computes the mean F1 of the ROUGE variant `task`."""
    from fast_rouge import score_batch_flat

    return lambda: np.mean(getattr(score_batch_flat(references, predictions), f"{task}_fmeasure"))


@isolate_peer("torcheval")
def prepare_torcheval_updates(y_true, logits, step_count):
    """Return a call that updates a macro F1 metric `step_count` times, and returns None."""
    import torch
    from torcheval.metrics import MulticlassF1Score

    metric = MulticlassF1Score(num_classes=logits.shape[1], average="macro")
    target = torch.from_numpy(y_true)
    logits_tensor = torch.from_numpy(logits)

    def update_metric():
        for _ in range(step_count):
            metric.update(logits_tensor, target)

    return update_metric


if __name__ == "__main__":
    run_worker()
