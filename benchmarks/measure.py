"""Timing helpers."""

import contextlib
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import psutil

T = TypeVar("T")


def timed(action: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return action(), time.perf_counter() - start


def run_command(*command: object) -> tuple[float, float]:
    """Seconds, and the peak of resident GiB over the process and all its children."""
    words: Sequence[str] = [str(word) for word in command]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while True:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        with contextlib.suppress(psutil.TimeoutExpired):
            if process.wait(0.1):
                raise RuntimeError(f"failed: {' '.join(words)}")
            return time.perf_counter() - start, peak / 2**30
