"""Progress with an ETA: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from builders.common.cli import say

LOG_SECONDS = 30


@contextmanager
def progress(doing: str, total: int, unit: str = "keyframes") -> Iterator[Callable[[int], None]]:
    """Yield a function that advances by so many units."""
    console = Console(stderr=True)
    columns: tuple[Any, ...] = (
        *Progress.get_default_columns(),
        "left,",
        MofNCompleteColumn(),
        f"{unit} in",
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=console, disable=not console.is_terminal, speed_estimate_period=600) as bar:
        task, done = bar.add_task(doing, total=total), 0
        start = logged = time.monotonic()

        def advance(units: int) -> None:
            nonlocal done, logged
            done, now = done + units, time.monotonic()
            bar.advance(task, units)
            if bar.disable and units and (now - logged >= LOG_SECONDS or done == total):
                logged, left = now, timedelta(seconds=round((now - start) * (total - done) / done))
                say(f"{doing}: {done:,} of {total:,} {unit} in {timedelta(seconds=round(now - start))}, ETA {left}")

        if bar.disable:
            say(f"{doing} {total:,} {unit}")
        yield advance
