"""Threads for an engine. BLAS runs on one thread inside them, so `n_jobs` is the true count."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from typing import TypeVar

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks)
from joblib import cpu_count, effective_n_jobs
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    count: int = 1
    pool: ThreadPoolExecutor | None = None
    """The threads other than the caller's."""

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Results in the order of `items`. `function` must not call `map` itself."""
        if self.pool is None:
            return list(map(function, items))
        # Each thread helps itself, since a future for each item would wake the caller as often.
        waiting, results = deque(enumerate(items)), dict[int, Result]()

        def work() -> None:
            try:
                while waiting:
                    try:
                        position, item = waiting.popleft()
                    except IndexError:  # another thread took the last one
                        return
                    results[position] = function(item)
            finally:
                waiting.clear()  # after an error or Ctrl-C, the others stop too

        helpers = [self.pool.submit(work) for _ in range(min(self.count, len(waiting)) - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return [results[position] for position in range(len(results))]


@cache
def _controller() -> ThreadpoolController:
    # Finding the loaded libraries takes milliseconds, which a small fit would feel.
    return ThreadpoolController()


@contextmanager
def worker_threads(n_jobs: int | None) -> Iterator[Workers]:
    """`n_jobs` as in scikit-learn: None is one thread, -1 is every core."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer; got {n_jobs!r}.")
    count = effective_n_jobs(n_jobs)
    if count > 1:
        count = min(count, cpu_count())
    with _controller().limit(limits=1, user_api="blas"):
        if count == 1:
            yield Workers()
            return
        pool = ThreadPoolExecutor(count - 1)
        try:
            yield Workers(count, pool)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for work in hand
