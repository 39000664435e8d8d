"""Searching a BM25 index for an exact top k.

Weights are stored as integers, so a score does not depend on the order of addition and equal
documents tie exactly. Ties go to the lower document number.
"""

import functools
import itertools
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oven.linking.search.arrays import map_array
from oven.schemas.hashing import hash_text

SCALE = 1 << 24  # of a weight
BLOCK_BITS = 6  # a block has 64 postings


class Arrays(NamedTuple):
    """An index's files. Postings name a document by its place, so that the best can come first."""

    vocabulary: NDArray[np.uint64]  # each term's hash, in order
    idf: NDArray[np.float64]
    starts: NDArray[np.int64]  # of each term's postings
    peaks: NDArray[np.int32]  # each term's highest weight
    places: NDArray[np.int32]  # of each posting
    weights: NDArray[np.int32]
    signatures: NDArray[np.uint32]  # a bit for each term of its document. Long documents have none
    block_peaks: NDArray[np.int32]
    block_ends: NDArray[np.int32]  # each block's last place
    order: NDArray[np.int32]  # the document at each place
    place_of: NDArray[np.int32]
    tier_ends: NDArray[np.int64]  # places fall into tiers
    tiers: NDArray[np.float64]  # the highest saturation in each, which falls


class Bm25Index:
    def __init__(self, folder: str, name: str = "bm25") -> None:
        self._arrays = Arrays(*(map_array(folder, f"{name}_{part}") for part in Arrays._fields))
        self._documents = len(self._arrays.order)

    @functools.cached_property
    def _kernels(self) -> ModuleType:
        from oven.linking.search import bm25_kernels  # Numba takes a while to import

        return bm25_kernels

    @functools.cached_property
    def _handle(self) -> Any:
        return self._kernels.hold(self._arrays)

    def idf(self, tokens: Sequence[str]) -> NDArray[np.float64]:
        """Each token's inverse document frequency, or 0 if no document has it."""
        vocabulary, hashes = self._arrays.vocabulary, _hashes(tokens)
        places = vocabulary.searchsorted(hashes)
        known = places < len(vocabulary)
        known[known] = vocabulary[places[known]] == hashes[known]
        values = np.zeros(len(hashes))
        values[known] = self._arrays.idf[places[known]] / SCALE
        return values

    def top(self, tokens: Sequence[str], k: int) -> tuple[list[int], list[float]]:
        """The best `k` documents among those that hold a token, and their scores."""
        return self._kernels.top(self._handle, _hashes(tokens), min(k, self._documents))  # type: ignore[no-any-return]

    def top_of_each(self, queries: Sequence[Sequence[str]], k: int) -> pl.DataFrame:
        """As `top` for many queries: each hit's `query` number, `doc` and `score`."""
        tokens = _hashes(list(itertools.chain.from_iterable(queries)))
        ends = np.fromiter(map(len, queries), np.int64, len(queries)).cumsum()
        hits = self._kernels.top_of_each(self._handle, tokens, ends, min(k, self._documents))
        return pl.DataFrame({"query": hits[0], "doc": hits[1], "score": hits[2] / SCALE})

    def score(self, tokens: Sequence[str], doc: int) -> float:
        return float(self._kernels.score(self._handle, _hashes(tokens), doc))


def _hashes(tokens: Sequence[str]) -> NDArray[np.uint64]:
    return np.fromiter(map(hash_text, tokens), np.uint64, len(tokens))
