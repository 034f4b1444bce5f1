"""The timing rule, shared with the workers of `isolated_peers`, so it must run on Python 3.11."""

import time

MIN_REPEATS = 2
MAX_REPEATS = 2000
# A first call that takes more than this multiple of the budget is not repeated.
MAX_FIRST_CALL_BUDGETS = 4


def measure_best_time(call, budget_seconds):
    """Return the shortest time of `call` in seconds, and the result of its first run.

    The first run is a warm-up, followed by as many repeats as fit `budget_seconds`. If it is too
    slow to repeat, as it always is with a budget of 0, its own time is returned.
    """
    start = time.perf_counter()
    result = call()
    first_duration = time.perf_counter() - start
    if first_duration > MAX_FIRST_CALL_BUDGETS * budget_seconds:
        return first_duration, result
    durations = []
    while len(durations) < MIN_REPEATS or (
        min(durations) * len(durations) < budget_seconds and len(durations) < MAX_REPEATS
    ):
        start = time.perf_counter()
        call()
        durations.append(time.perf_counter() - start)
    return min(durations), result
