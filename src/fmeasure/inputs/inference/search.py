"""Completion of the candidates that rules raise, by running the call again with each."""

import heapq
from collections.abc import Callable, Container, Hashable, Mapping
from typing import Any, NamedTuple

from fmeasure.core.errors import AmbiguousInputError, Candidate, InputError
from fmeasure.core.formatting import format_options
from fmeasure.inputs.inference.spec import SpecBuilder

MAX_CANDIDATE_COUNT = 6
MAX_TRIAL_COUNT = 24


class Interpretation[T](NamedTuple):
    """The result of a call. Interpretations with equal fingerprints have equal results."""

    result: T
    compute_fingerprint: Callable[[], Hashable]


type Interpreter[T] = Callable[[SpecBuilder], Interpretation[T]]


class _Trial(NamedTuple):
    """A candidate to run. Trials sort by likelihood."""

    total_rank: int
    ranks: tuple[int, ...]  # its index among the candidates of each rule on its path
    descriptions: tuple[str, ...]
    options: Mapping[str, Any]


def resolve[T](
    interpret: Interpreter[T], options: Mapping[str, Any], accepted_names: Container[str]
) -> T:
    """Return the result of `interpret`, or raise an error whose candidates each resolve the call.

    `accepted_names` holds the options that the caller could add.
    """
    try:
        return interpret(SpecBuilder(options)).result
    except AmbiguousInputError as error:
        ambiguity = error.with_traceback(None)  # the traceback keeps the loaded data alive
    return _Search(interpret, options, accepted_names).run(ambiguity)


class _Search[T]:
    """A best-first search for the distinct results of an ambiguous call."""

    def __init__(
        self, interpret: Interpreter[T], options: Mapping[str, Any], accepted_names: Container[str]
    ) -> None:
        self._interpret = interpret
        self._options = options
        self._accepted_names = accepted_names
        self._queue: list[_Trial] = []
        self._candidates: dict[Hashable, Candidate] = {}  # by fingerprint
        self._first_result: list[T] = []
        self._failures: list[tuple[_Trial, InputError]] = []
        self._is_exhaustive = True

    def run(self, ambiguity: AmbiguousInputError) -> T:
        """Return the result if every candidate runs and gives it. Otherwise raise an error."""
        self._enqueue_candidates(_Trial(0, (), (), {}), ambiguity)
        for _ in range(MAX_TRIAL_COUNT):
            if self._queue and len(self._candidates) < MAX_CANDIDATE_COUNT:
                self._run_trial(heapq.heappop(self._queue))
        # The only successful candidate is not accepted, since the correct one may have failed.
        is_exhaustive = self._is_exhaustive and not (self._queue or self._failures)
        if is_exhaustive and len(self._candidates) == 1:
            return self._first_result[0]
        details = [
            f"With {format_options(trial.options)}: {error}"
            for trial, error in self._failures[:1]
            if not (trial.total_rank and self._candidates)  # it is the likeliest, or all failed
        ]
        summary = "\n".join([ambiguity.summary, *details])
        if not self._candidates:
            raise InputError(summary, code=ambiguity.code)
        raise AmbiguousInputError(
            summary, self._candidates.values(), code=ambiguity.code, is_exhaustive=is_exhaustive
        )

    def _run_trial(self, trial: _Trial) -> None:
        try:
            interpretation = self._interpret(SpecBuilder(self._options, trial.options))
        except AmbiguousInputError as error:
            if not self._enqueue_candidates(trial, error):
                self._failures.append((trial, InputError(error.summary)))
        except InputError as error:
            self._failures.append((trial, InputError(str(error))))
        else:
            self._first_result = self._first_result or [interpretation.result]
            candidate = Candidate(". ".join(trial.descriptions), trial.options)
            self._candidates.setdefault(interpretation.compute_fingerprint(), candidate)

    def _enqueue_candidates(self, parent: _Trial, error: AmbiguousInputError) -> int:
        """Enqueue the candidates of `error` that only add accepted options. Return their count."""
        current_options = {**self._options, **parent.options}
        trials = []
        for rank, (description, options) in enumerate(error.get_interpretations()):
            if options and all(
                name in self._accepted_names and name not in current_options for name in options
            ):
                trials.append(
                    _Trial(
                        parent.total_rank + rank,
                        (*parent.ranks, rank),
                        (*parent.descriptions, description),
                        {**parent.options, **options},
                    )
                )
        # A rule with one candidate requires confirmation, as before rows are dropped.
        self._is_exhaustive &= error.is_exhaustive and len(trials) == len(error.candidates) > 1
        for trial in trials:
            heapq.heappush(self._queue, trial)
        return len(trials)
