"""BM25 over short documents, with rank-bm25's `BM25Okapi` scores and an exact top k.

Weights are stored as integers, so a score does not depend on the order of addition and equal
documents tie exactly. Ties go to the lower document number.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oven.linking.search.arrays import map_array, save_arrays
from oven.schemas.hashing import hash_text, hash_texts

K1, B, EPSILON = 1.5, 0.75, 0.25
IDF_FLOOR = 0.01
_SCALE = 1 << 24
_ARRAYS = ("vocabulary", "idf", "starts", "places", "weights", "order", "tier_ends", "tiers")


def write_index(folder: str, documents: pl.Series) -> None:
    """Index documents whose tokens are joined by single spaces."""
    from oven.linking.search import bm25_kernels

    lengths = (documents.str.count_matches(" ", literal=True) + (documents != "")).to_numpy()
    bounds = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    words = documents.filter(documents != "").str.split(" ").explode().drop_nulls()
    encoded = words.rechunk().to_arrow().dictionary_encode()
    vocabulary, term_of = np.unique(hash_texts(pl.Series(encoded.dictionary)), return_inverse=True)
    tokens = term_of.astype(np.int32)[encoded.indices.to_numpy()]
    counts, highest, frequencies = bm25_kernels.count_repeats(tokens, bounds, len(vocabulary))

    count, length = np.ogrid[: int(highest.max()) + 1, : int(lengths.max()) + 1]
    saturation = count * (K1 + 1) / (count + K1 * (1 - B + B * length / (lengths.mean() or 1)))
    falling, tier_of = np.unique(-saturation, return_inverse=True)
    tier = tier_of.reshape(saturation.shape).astype(np.min_scalar_type(len(falling)))
    tier = tier[highest, lengths]
    order = np.argsort(tier, kind="stable").astype(np.int32)
    sizes = np.bincount(tier, minlength=len(falling))

    idf = _idf(frequencies, len(documents)) * _SCALE
    starts = np.concatenate([[0], np.cumsum(frequencies)])
    places, weights = bm25_kernels.fill_postings(
        tokens, counts, bounds, order, starts, idf, saturation
    )
    tier_ends, tiers = np.cumsum(sizes[sizes > 0]), -falling[sizes > 0]
    arrays: list[Any] = [vocabulary, idf, starts, places, weights, order, tier_ends, tiers]
    save_arrays(folder, **{f"bm25_{n}": array for n, array in zip(_ARRAYS, arrays, strict=True)})


def _idf(frequencies: NDArray[np.int64], documents: int) -> NDArray[np.float64]:
    idf = np.log(documents - frequencies + 0.5) - np.log(frequencies + 0.5)
    if len(idf):
        idf = np.where(idf < 0, EPSILON * idf.mean(), idf)
    # Rounded, because the last digit of a logarithm differs between processors.
    idf = np.round(idf, 9)
    return np.where(idf > 0, idf, IDF_FLOOR)


class Bm25Index:
    def __init__(self, folder: str) -> None:
        self._arrays = tuple(map_array(folder, f"bm25_{name}") for name in _ARRAYS)
        self._documents = len(self._arrays[_ARRAYS.index("order")])

    def idf(self, tokens: Sequence[str]) -> NDArray[np.float64]:
        """Each token's inverse document frequency, or 0 if no document has it."""
        vocabulary, idf = self._arrays[:2]
        hashes = np.array([hash_text(token) for token in tokens], np.uint64)
        places = vocabulary.searchsorted(hashes)
        known = places < len(vocabulary)
        known[known] = vocabulary[places[known]] == hashes[known]
        values = np.zeros(len(hashes))
        values[known] = idf[places[known]] / _SCALE
        return values

    def top(self, tokens: Sequence[str], k: int) -> tuple[list[int], list[float]]:
        """The best `k` documents among those that hold a token, and their scores."""
        query = np.array([hash_text(token) for token in tokens], np.uint64)
        docs, scores = _top_k()(query, min(k, self._documents), *self._arrays)
        return docs.tolist(), (scores / _SCALE).tolist()

    def top_of_each(self, queries: Sequence[Sequence[str]], k: int) -> pl.DataFrame:
        """As `top` for many queries: each hit's `query` number, `doc` and `score`."""
        from oven.linking.search.bm25_kernels import top_k_of_each

        tokens = map(hash_text, itertools.chain.from_iterable(queries))
        ends = np.fromiter(map(len, queries), np.int64, len(queries)).cumsum()
        query, doc, score = top_k_of_each(
            np.fromiter(tokens, np.uint64), ends, min(k, self._documents), self._arrays
        )
        return pl.DataFrame({"query": query, "doc": doc, "score": score / _SCALE})


@functools.cache
def _top_k() -> Callable[..., tuple[NDArray[np.int64], NDArray[np.int64]]]:
    from oven.linking.search.bm25_kernels import top_k  # Numba takes a while to import

    return top_k
