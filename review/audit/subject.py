"""What each check is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl
from PIL import Image

from oven.dataset import Build
from oven.dataset.photo_keys import photo_keys
from oven.linking import KnowledgeBase
from oven.vision.progress import Progress
from oven.vision.vectors import Vectors

if TYPE_CHECKING:
    from oven.vision.embedding import Embedder


@dataclass(frozen=True)
class Subject:
    """The build under audit. A check returns some of the columns of `VERDICT_SCHEMA`."""

    build: Build
    kb: KnowledgeBase
    embedder: "Embedder"
    progress: Progress

    def photos(self, what: str, rows: pl.DataFrame) -> Vectors:
        """Of rows of the build, or of its class photos."""
        return self.embedder.pictures(what, photo_keys(self.build, rows), self.reader(rows))

    def reader(self, rows: pl.DataFrame) -> Callable[[int], Image.Image]:
        def read(place: int) -> Image.Image:
            return self.build.open_photo(rows.row(place, named=True))

        # Absent photos show before a model loads, and the opener's indexes fill on one thread.
        for place in rows["source"].arg_unique():
            read(place)
        return read
