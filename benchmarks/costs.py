"""The start-up time of a new process, with Numba's cache empty or populated, and peak memory."""

import shutil
import sys
from functools import partial

from benchmarks.job import MILLION, Job
from benchmarks.processes import ProcessCall, get_temp_path

SCRIPT_TEMPLATE = """import os; os.environ['NUMBA_CACHE_DIR'] = {cache_directory!r}
import numpy as np, fmeasure as fm
rng = np.random.default_rng(0)
dtype = np.min_scalar_type(-{class_count})
y_true, y_pred = rng.integers({class_count}, size=(2, {row_count}), dtype=dtype)
{statements}"""
MACRO_F1_STATEMENT = "fm.f1_score(y_true, y_pred, average='macro')\n"
EVALUATE_STATEMENT = "fm.evaluate(y_true, y_pred).to_dict()\n"


def prepare_process(statements, class_count, row_count, clear_cache=False):
    """Prepare a process that runs `statements` on random labels of the smallest signed dtype."""
    cache_directory = get_temp_path("cache")
    script = SCRIPT_TEMPLATE.format(
        cache_directory=str(cache_directory),
        class_count=class_count,
        row_count=row_count,
        statements=statements,
    )
    run_script = ProcessCall(sys.executable, "-c", script)

    def run_with_empty_cache():
        shutil.rmtree(cache_directory, ignore_errors=True)
        return run_script()

    return {"fmeasure": run_with_empty_cache if clear_cache else run_script}


JOBS = [
    Job(
        "`f1_score` twice, 10M, compiling",
        partial(prepare_process, MACRO_F1_STATEMENT * 2, 10, 10 * MILLION, clear_cache=True),
    ),
    Job(
        "`f1_score` twice, 10M, compiled before",
        partial(prepare_process, MACRO_F1_STATEMENT * 2, 10, 10 * MILLION),
    ),
    Job(
        "`f1_score`, 300M int8 (572 MB of input)",
        partial(prepare_process, MACRO_F1_STATEMENT, 10, 300 * MILLION),
        max_megabytes=572 + 250,
    ),
    Job(
        "`evaluate` and `to_dict`, 1M classes, 10M",
        partial(prepare_process, EVALUATE_STATEMENT, MILLION, 10 * MILLION),
        max_megabytes=2000,
    ),
]
