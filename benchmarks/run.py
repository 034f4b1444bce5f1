"""Run each job in its own process, check that the results agree, and print a Markdown table.

Usage: python -m benchmarks.run [SUITE ...] [cold] [WORD ...]

A SUITE is a key of `SUITE_BUDGET_SECONDS`. WORDs select the jobs whose name contains any of them.
"cold" times only the first call in each job's process.
"""

import multiprocessing
import sys
import warnings
from enum import IntFlag
from importlib import import_module

import numpy as np

from benchmarks.isolated_peers import IsolatedCall, PeerSkippedError
from benchmarks.job import DEFAULT_TARGET_SPEEDUP, READ_BASELINE
from benchmarks.processes import ProcessCall
from benchmarks.timing import measure_best_time
from fmeasure.kernels.jit import Kernel

# How long to repeat each call for. With 0, only the first call is timed.
SUITE_BUDGET_SECONDS = frozendict(
    first=0, calls=0.5, tasks=0.5, commands=2, shapes=0.1, growth=0.1, files=0.1, costs=1
)
DEFAULT_SUITES = ("first", "calls", "tasks", "commands")


class JobStatus(IntFlag):
    """The exit status of a job's process. An uncaught exception also exits with 1."""

    PASSED = 0
    MISSED_TARGET = 1
    RESULT_MISMATCH = 2
    SKIPPED_PEER = 4


def is_matching_result(result, peer_result, tolerance):
    """Return whether the results agree within `tolerance`. A `peer_result` of None always does."""
    if peer_result is None or isinstance(result, str):
        return peer_result in (None, result)
    return np.allclose(result, np.asarray(peer_result), rtol=0, atol=tolerance)


def format_milliseconds(seconds):
    """Format a duration in milliseconds, with at least three significant digits of precision."""
    return f"{seconds * 1000:,.0f}" if seconds >= 0.1 else f"{seconds * 1000:.3g}"


def compare_peer(job, peer, call, budget_seconds, seconds, result):
    """Time a peer against fmeasure's `seconds` and `result`. Return its cell text and status."""
    try:
        if isinstance(call, IsolatedCall):
            peer_seconds, peer_result = call.measure_best_time(budget_seconds)
        else:
            peer_seconds, peer_result = measure_best_time(call, budget_seconds)
    except PeerSkippedError as error:
        return f"{peer} SKIPPED ({error})", JobStatus.SKIPPED_PEER

    speedup = peer_seconds / seconds
    target_speedup = job.target_speedups.get(peer, DEFAULT_TARGET_SPEEDUP)
    decimal_places = 1 if speedup < 20 else 0
    verdict = f"**{speedup:,.{decimal_places}f}×**"
    status = JobStatus.PASSED
    if speedup < target_speedup:
        verdict += f", MISSES {target_speedup:.3g}×"
        status |= JobStatus.MISSED_TARGET
    if not is_matching_result(result, peer_result, job.tolerance):
        verdict += ", DISAGREES"
        status |= JobStatus.RESULT_MISMATCH
    return f"{peer} {format_milliseconds(peer_seconds)} ({verdict})", status


def run_job(job, budget_seconds):
    """Time `job`, print its row, and exit the process with its `JobStatus`."""
    warnings.simplefilter("ignore")
    calls = job.prepare()
    fmeasure_call = calls.pop("fmeasure")
    baseline_call = calls.pop(READ_BASELINE, None)
    if budget_seconds and not isinstance(fmeasure_call, ProcessCall):
        Kernel.is_numba_loaded = True  # As in a process that has made two large calls.
        fmeasure_call()
    seconds, result = measure_best_time(fmeasure_call, budget_seconds)

    status = JobStatus.PASSED
    peer_cells = []
    for peer, call in calls.items():
        peer_cell, peer_status = compare_peer(job, peer, call, budget_seconds, seconds, result)
        peer_cells.append(peer_cell)
        status |= peer_status

    baseline_cell = ""
    if baseline_call:
        baseline_seconds, _ = measure_best_time(baseline_call, budget_seconds)
        baseline_cell = format_milliseconds(baseline_seconds)

    fmeasure_cell = format_milliseconds(seconds)
    if job.max_megabytes:
        peak_megabytes = fmeasure_call.measure_peak_megabytes()
        fmeasure_cell += f" in {peak_megabytes:,.0f} MB"
        if peak_megabytes > job.max_megabytes:
            fmeasure_cell += f", EXCEEDS {job.max_megabytes:,.0f} MB"
            status |= JobStatus.MISSED_TARGET

    print(f"| {job.name} | {fmeasure_cell} | {'; '.join(peer_cells)} | {baseline_cell} |")
    sys.exit(int(status))


def main(arguments):
    """Run the selected jobs. Return 1 if any fails, disagrees or misses a target, and else 0."""
    suites = [word for word in arguments if word in SUITE_BUDGET_SECONDS] or DEFAULT_SUITES
    name_filters = [word for word in arguments if word not in (*SUITE_BUDGET_SECONDS, "cold")]
    print("| Job | fmeasure, ms | Peers, ms | Plain read, ms |\n|---|--:|---|--:|", flush=True)
    exit_codes = []
    for suite in suites:
        budget_seconds = 0 if "cold" in arguments else SUITE_BUDGET_SECONDS[suite]
        for job in import_module(f"benchmarks.{suite}").JOBS:
            if name_filters and not any(word in job.name for word in name_filters):
                continue
            process = multiprocessing.get_context("fork").Process(
                target=run_job, args=(job, budget_seconds)
            )
            process.start()
            process.join()
            exit_codes.append(process.exitcode)

    passed_count = sum(code in (JobStatus.PASSED, JobStatus.SKIPPED_PEER) for code in exit_codes)
    # A negative exit code is a signal number, and holds no flags.
    skipped_count = sum(code > 0 and bool(code & JobStatus.SKIPPED_PEER) for code in exit_codes)
    print(f"\n{passed_count} of {len(exit_codes)} jobs agree and meet their targets.")
    if skipped_count:
        print(f"A peer was skipped in {skipped_count} of {len(exit_codes)} jobs.")
    return int(passed_count < len(exit_codes))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
