"""Progress reports. Silence is a meter that does nothing, so the numerics never ask which they have."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Meter = Callable[[str], None]
"""Called once per step, with a few words on where the run stands."""


def silent(status: str) -> None:
    """The meter that shows nothing."""


@contextmanager
def progress_meter(verbose: bool | int, title: str, total: int | None = None) -> Iterator[Meter]:
    """A bar on stderr if `verbose`. It pulses when the number of steps is not known."""
    if not verbose:
        yield silent
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        TimeElapsedColumn(),
        TextColumn("{task.fields[status]}", markup=False),
    )
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total, status="")
        yield lambda status: bar.update(task, advance=1, status=status)
        bar.update(task, total=1, completed=1)
