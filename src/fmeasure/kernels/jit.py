"""Numba compilation of kernels, and the policy for when to use it.

Loading Numba takes about half a second. Most scripts score once, so the first call uses NumPy
wherever a NumPy implementation exists. Numba is loaded on the second call whose input is so large
that other libraries need longer than the load time. After that, all but small inputs use it.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar

lazy import numba

# The label count on which scikit-learn takes as long as loading Numba.
LARGE_INPUT_SIZE = 6_000_000
# The label count on which scikit-learn takes as long as loading one more cached kernel.
SMALL_INPUT_SIZE = 1 << 16
# The loop iterations that an interpreted kernel runs in the time of loading Numba.
LOAD_COST_IN_ITERATIONS = 400_000


class Kernel:
    """A decorator for an array loop that is compiled on its first call and releases the GIL."""

    is_numba_loaded: ClassVar[bool] = False
    expects_repeated_calls: ClassVar[bool] = True  # False in the CLI, which exits after one job

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._large_use_count = 0
        self._iteration_count = 0

    def should_compile(self, label_count: int, uses_per_call: int = 1) -> bool:
        """Return whether to use this kernel instead of NumPy for work worth `label_count` labels.

        `uses_per_call` is the number of times that one API call runs the kernel.
        """
        if Kernel.is_numba_loaded or label_count < LARGE_INPUT_SIZE:
            return Kernel.is_numba_loaded and label_count >= SMALL_INPUT_SIZE
        self._large_use_count += 1
        return Kernel.expects_repeated_calls and self._large_use_count > uses_per_call

    def select_implementation(self, iteration_count: int) -> Callable[..., Any]:
        """Return the interpreted function until its total cost exceeds the load time, then `self`.

        This is for kernels that have no NumPy implementation.
        """
        self._iteration_count += iteration_count
        load_cost = SMALL_INPUT_SIZE if Kernel.is_numba_loaded else LOAD_COST_IN_ITERATIONS
        return self if self._iteration_count > load_cost else self.function

    def __call__(self, *arguments: object) -> Any:
        """Run the compiled kernel."""
        Kernel.is_numba_loaded = True
        dispatcher = self._dispatcher
        try:
            return dispatcher(*arguments)
        except Exception:  # kernels never raise, so a cache file is corrupt
            with suppress(Exception):
                dispatcher.recompile()  # clears the cache for the next process
            self._dispatcher = self._create_dispatcher(cache=False)
            return self._dispatcher(*arguments)

    @cached_property
    def _dispatcher(self) -> Any:
        try:
            return self._create_dispatcher(cache=True)
        except RuntimeError:  # Numba found no writable cache directory
            return self._create_dispatcher(cache=False)

    def _create_dispatcher(self, cache: bool) -> Any:
        return numba.njit(self.function, cache=cache, nogil=True, error_model="numpy")
