"""How well a caption fits the photos of a class."""

import numpy as np
import polars as pl

from oven.review.audit.subject import Subject

_FIRST_WORDS = r"^(?:\S+ ?){1,14}"  # more only blur a caption
_AT_ONCE = 10_000


def caption(name: pl.Expr, definition: pl.Expr | None = None) -> pl.Expr:
    if definition is not None:
        short = definition.str.extract(_FIRST_WORDS, 0).str.strip_chars(" ,;")
        name = pl.concat_str(name, short, separator=", ", ignore_nulls=True)
    return "a photo of " + name.str.to_lowercase()


class ClassPhotos:
    """`photos` are a build's class photos, each with the number of its `class`."""

    def __init__(self, photos: pl.DataFrame, subject: Subject) -> None:
        photos = photos.sort("class", "image_id")
        vectors = subject.photos("photos of classes", photos).take(np.arange(len(photos)))
        self._classes, starts, counts = np.unique(
            photos["class"], return_index=True, return_counts=True
        )
        self._means = np.add.reduceat(vectors, starts) / counts[:, None]
        self._embedder = subject.embedder

    def fits(self, what: str, table: pl.DataFrame, captions: pl.Expr) -> pl.Series:
        """For each row, a hundred times the mean cosine of its caption with its `class`."""
        if table.is_empty():
            return pl.Series(dtype=pl.Float64)
        vectors = self._embedder.texts(what, table.select(captions).to_series())
        places = self._classes.searchsorted(table["class"])
        batches = np.array_split(np.arange(len(table)), 1 + len(table) // _AT_ONCE)
        cosines = [(vectors.take(some) * self._means[places[some]]).sum(1) for some in batches]
        return pl.Series(100 * np.concatenate(cosines), dtype=pl.Float64)
