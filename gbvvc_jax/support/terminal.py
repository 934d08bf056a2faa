"""Messages and progress bars, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

LOG_SECONDS = 30

# Users' text is never read as markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    """Print a `message` for the user on standard error."""
    console.print(message)


@contextmanager
def progress(title: str, total: float, done: float = 0) -> Iterator[Callable[[float], None]]:
    """Show a progress bar during the block. A log file gets a line every half minute instead.

    Args:
        title: The text before the bar.
        total: The amount of work, in any unit.
        done: How much of it is finished already.

    Yields:
        A function that advances the bar by an amount of work.
    """
    bar = bars.Progress(
        bars.TextColumn(title, markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        bars.TextColumn("remaining"),
        bars.TimeRemainingColumn(),
        console=console,
        refresh_per_second=1,
        speed_estimate_period=600,
        disable=not console.is_terminal,
    )
    task_id = bar.add_task(title, total=total, completed=int(done))
    task, logged = bar.tasks[0], time.monotonic()

    def advance(amount: float) -> None:
        nonlocal logged
        bar.advance(task_id, amount)
        if bar.disable and time.monotonic() - logged > LOG_SECONDS and task.time_remaining is not None:
            logged = time.monotonic()
            say(f"{title}: {task.percentage:.0f}%, {timedelta(seconds=task.time_remaining)} remaining")

    with bar:
        yield advance
