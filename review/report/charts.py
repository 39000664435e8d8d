"""Where a chart's marks go. The template draws them, so that it alone writes markup."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

WIDTH, HEIGHT = 440, 190  # of the plot, without its labels
_MAX_POINTS = 200

Tick = tuple[float, str]


class Bar(NamedTuple):
    series: int
    x: float
    y: float
    width: float
    height: float
    label: str


class Chart(NamedTuple):
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    bars: Sequence[Bar] = ()
    lines: Sequence[list[tuple[float, float]]] = ()


def histogram(*series: Sequence[int]) -> Chart:
    """Stacked counts in equal bins from 0 to 1."""
    stacks = list(zip(*series, strict=True))
    highest = max(1, *map(sum, stacks))
    steps = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
    step = next(step for step in steps if step * 4 >= highest)
    top, width = step * math.ceil(highest / step), WIDTH / len(stacks)
    bars = []
    for number, stack in enumerate(stacks):
        span = f"{number / len(stacks):.2f} to {(number + 1) / len(stacks):.2f}"
        for index, (count, end) in enumerate(zip(stack, itertools.accumulate(stack), strict=True)):
            if count:
                box = (number * width + 1, HEIGHT * (1 - end / top), width - 2)
                bars.append(Bar(index, *box, HEIGHT * count / top, f"{span}: {count:,}"))
    return Chart(
        [(WIDTH * fifth / 5, f"{fifth / 5:g}") for fifth in range(6)],
        [(HEIGHT * (1 - count / top), _short(count)) for count in range(0, top + 1, step)],
        bars=bars,
    )


def long_tail(*series: Sequence[int]) -> Chart:
    """Falling counts against their rank, both on log scales."""
    across = _powers_to_hold(max(map(len, series)))
    up = _powers_to_hold(max(counts[0] for counts in series if counts))

    def line(counts: Sequence[int]) -> list[tuple[float, float]]:
        ranks = np.unique(np.geomspace(1, len(counts), _MAX_POINTS).round().astype(int))
        return [
            (WIDTH * math.log10(rank) / across, HEIGHT * (1 - math.log10(counts[rank - 1]) / up))
            for rank in ranks
        ]

    return Chart(
        [(WIDTH * power / across, _short(10**power)) for power in range(across + 1)],
        [(HEIGHT * (1 - power / up), _short(10**power)) for power in range(up + 1)],
        lines=[line(counts) if counts else [] for counts in series],
    )


def _powers_to_hold(number: int) -> int:
    return max(1, math.ceil(math.log10(number)))


def _short(number: int) -> str:
    if number >= 1_000_000:
        return f"{number / 1_000_000:g}M"
    return f"{number / 1000:g}K" if number >= 1000 else str(number)
