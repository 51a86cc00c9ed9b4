"""Where blocks of data live and their work runs: this process's threads, or a Dask cluster."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from tacitfit._threads import Workers

Handle = Any
"""A value that a pool holds. Passed as an argument of a call, alone or in a list, it becomes that value."""


class Pool(Protocol):
    @property
    def count(self) -> int:
        """How many calls can run at once."""

    def keep(self, function: Callable[..., Any], calls: Iterable[tuple]) -> list[Handle]:
        """Call `function` on each tuple of arguments, and leave the results where they are."""

    def fetch(self, function: Callable[..., Any], calls: Iterable[tuple]) -> list[Any]:
        """Call `function` on each tuple of arguments, and bring the results here."""

    def share(self, value: Any) -> Handle:
        """Send once a value that many calls will need."""


@dataclass(frozen=True)
class ThreadPool:
    workers: Workers

    @property
    def count(self) -> int:
        return self.workers.count

    def fetch(self, function: Callable[..., Any], calls: Iterable[tuple]) -> list[Any]:
        return self.workers.map(lambda arguments: function(*arguments), calls)

    keep = fetch

    def share(self, value: Any) -> Handle:
        return value


@dataclass(frozen=True)
class ClusterPool:
    """Everything is a task and nothing is scattered, so the scheduler can redo what a lost worker held."""

    client: Any

    @property
    def count(self) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def keep(self, function: Callable[..., Any], calls: Iterable[tuple]) -> list[Handle]:
        import dask

        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return self.client.map(function, *zip(*calls, strict=True), pure=False)

    def fetch(self, function: Callable[..., Any], calls: Iterable[tuple]) -> list[Any]:
        return self.client.gather(self.keep(function, calls))

    def share(self, value: Any) -> Handle:
        return self.keep(_itself, [(value,)])[0]


def _itself(value: Any) -> Any:
    return value
