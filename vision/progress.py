"""A line for each long step and, on a terminal, a bar under it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from rich.console import Console
from rich.progress import track

from oven.vision.vectors import Places

T = TypeVar("T")


class Progress(NamedTuple):
    shown: bool = False

    def over(self, title: str, items: Sequence[T]) -> Iterable[T]:
        console = Console(stderr=True, quiet=not self.shown)
        console.out(title, highlight=False)
        hidden = not (self.shown and console.is_terminal)
        return track(items, "", console=console, transient=True, disable=hidden)

    def batches(self, title: str, places: Places, size: int) -> Iterator[Places]:
        starts = self.over(title, range(0, len(places), size))
        return (places[start : start + size] for start in starts)
