"""Texts as bags of word stems, so that many pairs of them are compared at once."""

import functools
import math

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from oven.linking.lexicon import english
from oven.schemas.hashing import hash_text

_COLUMNS = 1 << 30
_RARE = 8  # the weight of a word that WordNet's glosses hardly use


def words_of(texts: pl.Series) -> pl.DataFrame:
    """The distinct content words of each normal text: `row`, `stem`, `column` and `weight`."""
    words = (
        texts.fill_null("").str.split(" ").to_frame("word").with_row_index("row").explode("word")
    )
    described = [entry for word in words["word"].unique() if (entry := _describe(word))]
    schema = {"word": pl.String, "stem": pl.String, "column": pl.Int32, "weight": pl.Int32}
    known = words.join(pl.DataFrame(described, schema, orient="row"), on="word")
    return known.drop("word").unique(["row", "column"])


@english.remembered
def _describe(word: str) -> tuple[str, str, int, int] | None:
    for stem in english.content_words(word) or [word] * word.isdecimal():
        # Whole numbers add up to the same in any order.
        weight = round(math.log(60_000 / (_gloss_counts().get(stem, 0) + 20)))
        return word, stem, hash_text(stem) % _COLUMNS, weight
    return None


@functools.cache
def _gloss_counts() -> dict[str, int]:
    glosses = pl.Series(english.wordnet_lines("data.noun")).str.split("|").list.last()
    return dict(glosses.str.split(" ").explode().value_counts().iter_rows())


class Bags:
    def __init__(self, matrix: sparse.csr_array) -> None:
        self._matrix = matrix

    @classmethod
    def of(cls, texts: pl.Series) -> "Bags":
        words = words_of(texts)
        cells = (words["row"].to_numpy(), words["column"].to_numpy())
        return cls(sparse.csr_array((words["weight"].to_numpy(), cells), (len(texts), _COLUMNS)))

    def __getitem__(self, rows: NDArray[np.uint32]) -> "Bags":
        return Bags(self._matrix[rows])

    def __and__(self, other: "Bags") -> "Bags":
        return Bags(self._matrix.minimum(other._matrix))

    def __or__(self, other: "Bags") -> "Bags":
        return Bags(self._matrix.maximum(other._matrix))

    def __sub__(self, other: "Bags") -> "Bags":
        return Bags(self._matrix - (self & other)._matrix)

    def count(self) -> NDArray[np.int32]:
        return np.diff(np.asarray(self._matrix.indptr))

    def weight(self) -> NDArray[np.float64]:
        """Of each bag, in rare words."""
        return np.asarray(self._matrix.sum(axis=1) / _RARE)
