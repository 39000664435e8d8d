"""A line for each long step, and the time left: on a bar for a terminal, and in lines for a log."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from time import monotonic
from typing import NamedTuple, TypeVar

from rich.console import Console
from rich.progress import track

from oven.vision.vectors import Places

T = TypeVar("T")

_FIRST_PAUSE, _LONGEST_PAUSE = 10, 600  # seconds between a log's lines


class Progress(NamedTuple):
    shown: bool = False

    def over(self, title: str, items: Sequence[T]) -> Iterable[T]:
        if not self.shown:
            return items
        console = Console(stderr=True)
        console.out(title, highlight=False)
        if console.is_terminal:
            return track(items, "", console=console, transient=True)
        return _logged(items, console)

    def batches(self, title: str, places: Places, size: int) -> Iterator[Places]:
        starts = self.over(title, range(0, len(places), size))
        return (places[start : start + size] for start in starts)


def _logged(items: Sequence[T], console: Console) -> Iterator[T]:
    """The pause doubles, so the first estimate comes soon and a long run fills no log."""
    start, due = monotonic(), float(_FIRST_PAUSE)
    for done, item in enumerate(items):
        spent = monotonic() - start
        if done and spent >= due:
            left = timedelta(seconds=round(spent * (len(items) - done) / done))
            console.out(f"  {100 * done // len(items)}% done, about {left} left", highlight=False)
            due = spent + min(spent, _LONGEST_PAUSE)
        yield item
