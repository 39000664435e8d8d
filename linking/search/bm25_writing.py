"""Writing BM25 indexes: rank-bm25's `BM25Okapi` for titles, and BM25F for several fields."""

import tempfile
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oven.linking.search.arrays import create_array, save_arrays
from oven.linking.search.bm25 import BLOCK_BITS, SCALE
from oven.schemas.hashing import hash_texts

K1, B, EPSILON = 1.5, 0.75, 0.25
IDF_FLOOR = 0.01


class Field(NamedTuple):
    weight: float
    b: float  # how far its length counts against a match, from 0 to 1


class _Batch(NamedTuple):
    vocabulary: NDArray[np.uint64]
    tokens: NDArray[np.int32]  # places in the vocabulary, by document and then by field
    lengths: NDArray[np.int32]  # of each document's fields

    @property
    def bounds(self) -> NDArray[np.int64]:
        return np.concatenate([[0], np.cumsum(self.lengths.sum(axis=1), dtype=np.int64)])


def write_index(folder: str, documents: pl.Series) -> None:
    """Index documents whose tokens are joined by single spaces."""
    from oven.linking.search.bm25_kernels import fill_postings

    batch = _tokenized(documents.to_frame())
    saturation, frequencies = _saturation(batch, [Field(1, B)], [batch.lengths.mean() or 1])
    idf = np.log(len(documents) - frequencies + 0.5) - np.log(frequencies + 0.5)
    if len(idf):
        idf = np.where(idf < 0, EPSILON * idf.mean(), idf)
    idf = _scaled(idf)

    # In a short document all terms weigh about the same, so the best documents can come first.
    bounds, highest = batch.bounds, np.zeros(len(documents))
    filled = batch.lengths[:, 0] > 0
    highest[filled] = np.maximum.reduceat(saturation, bounds[:-1][filled])
    falling = np.sort(pl.Series(-highest).unique().to_numpy())
    tier = falling.searchsorted(-highest).astype(np.min_scalar_type(len(falling)))
    order = np.argsort(tier, kind="stable").astype(np.int32)

    postings = _Postings(folder, "bm25", batch.vocabulary, idf, frequencies)
    weights = np.ceil(idf[batch.tokens] * saturation).astype(np.int32)
    fill_postings(batch.tokens, weights, bounds, order, 0, postings.cursors, postings.out)
    bits = np.uint32(1) << (batch.tokens & 31).astype(np.uint32)
    signatures = np.zeros(len(documents), np.uint32)
    signatures[filled] = np.bitwise_or.reduceat(bits, bounds[:-1][filled])
    postings.finish(
        order,
        tier_ends=np.cumsum(np.bincount(tier)),
        tiers=-falling,
        signatures=signatures[order][postings.out[0]],
    )


def write_fielded_index(
    folder: str, name: str, batches: Iterable[pl.DataFrame], fields: Sequence[Field]
) -> None:
    """Index documents that have a column for each field. One batch at a time is in memory."""
    from oven.linking.search.bm25_kernels import fill_postings, sum_repeats

    vocabulary, frequencies = np.empty(0, np.uint64), np.empty(0, np.int64)
    tokens, filled = np.zeros((2, len(fields)), np.int64)
    documents = 0
    with tempfile.TemporaryFile(dir=folder) as spilled:
        for batch in map(_tokenized, batches):
            ones = np.ones(len(batch.tokens))
            counted = sum_repeats(batch.tokens, ones, batch.bounds, len(batch.vocabulary))
            vocabulary, frequencies = _added(vocabulary, frequencies, batch.vocabulary, counted)
            tokens += batch.lengths.sum(axis=0)
            filled += np.count_nonzero(batch.lengths, axis=0)
            documents += len(batch.lengths)
            for array in batch:
                np.save(spilled, array)

        # Okapi's IDF would be negative for 'is' and 'the', and its floor higher than many words'.
        idf = _scaled(np.log1p((documents - frequencies + 0.5) / (frequencies + 0.5)))
        averages = np.maximum(tokens, 1) / np.maximum(filled, 1)
        postings, first = _Postings(folder, name, vocabulary, idf, frequencies), 0
        spilled.seek(0)
        while first < documents:
            batch = _Batch(*(np.load(spilled) for _ in _Batch._fields))
            terms = vocabulary.searchsorted(batch.vocabulary)
            saturation, _ = _saturation(batch, fields, averages)
            weights = np.ceil(idf[terms][batch.tokens] * saturation).astype(np.int32)
            order, cursors = np.arange(len(batch.lengths), dtype=np.int32), postings.cursors[terms]
            fill_postings(batch.tokens, weights, batch.bounds, order, first, cursors, postings.out)
            postings.cursors[terms] = cursors
            first += len(order)
    postings.finish(
        np.arange(documents, dtype=np.int32),
        tier_ends=np.array([documents]),
        tiers=np.array([K1 + 1]),
        signatures=np.empty(0, np.uint32),
    )


def _tokenized(documents: pl.DataFrame) -> _Batch:
    fields = pl.all().fill_null("")
    lengths = documents.select(fields.str.count_matches(" ", literal=True) + (fields != ""))
    joined = pl.concat_str(pl.when(fields != "").then(fields), separator=" ", ignore_nulls=True)
    texts = documents.select(joined).to_series()
    words = texts.filter(texts != "").str.split(" ").explode().drop_nulls()
    encoded = words.rechunk().to_arrow().dictionary_encode()
    vocabulary, term_of = np.unique(hash_texts(pl.Series(encoded.dictionary)), return_inverse=True)
    tokens = term_of.astype(np.int32)[encoded.indices.to_numpy()]
    return _Batch(vocabulary, tokens, lengths.to_numpy(order="c").astype(np.int32))


def _saturation(
    batch: _Batch, fields: Sequence[Field], averages: Any
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Of each token, which is 0 after its first use in a document. Also each term's documents."""
    from oven.linking.search.bm25_kernels import sum_repeats

    weight, b = np.array(fields, np.float64).T
    shares = weight / (1 - b + b * np.maximum(batch.lengths, 1) / averages)
    counts = np.repeat(shares.ravel(), batch.lengths.ravel())
    frequencies = sum_repeats(batch.tokens, counts, batch.bounds, len(batch.vocabulary))
    return counts * (K1 + 1) / (counts + K1), frequencies


def _scaled(idf: NDArray[np.float64]) -> NDArray[np.float64]:
    # Rounded, because the last digit of a logarithm differs between processors.
    idf = np.round(idf, 9)
    return np.where(idf > 0, idf, IDF_FLOOR) * SCALE


def _added(
    vocabulary: NDArray[np.uint64], counts: NDArray[np.int64], *more: NDArray[Any]
) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """Two sorted vocabularies with their counts, as one."""
    terms, counts = np.concatenate([vocabulary, more[0]]), np.concatenate([counts, more[1]])
    order = np.argsort(terms, kind="stable")  # which merges sorted runs
    vocabulary, firsts = np.unique(terms[order], return_index=True)
    return vocabulary, np.add.reduceat(counts[order], firsts)


class _Postings:
    """Postings are written straight into their files, which may be larger than memory."""

    def __init__(
        self,
        folder: str,
        name: str,
        vocabulary: NDArray[np.uint64],
        idf: NDArray[np.float64],
        frequencies: NDArray[np.int64],
    ) -> None:
        self._folder, self._name = folder, name
        self._starts = starts = np.concatenate([[0], np.cumsum(frequencies)])
        self._save(vocabulary=vocabulary, idf=idf, starts=starts)
        self.cursors = starts[:-1].copy()
        places, weights = (
            create_array(folder, f"{name}_{part}", int(starts[-1]))
            for part in ("places", "weights")
        )
        self.out = places, weights

    def finish(self, order: NDArray[np.int32], **others: NDArray[Any]) -> None:
        (places, weights), block = self.out, 1 << BLOCK_BITS
        place_of = np.empty_like(order)
        place_of[order] = np.arange(len(order))
        self._save(
            peaks=np.maximum.reduceat(weights, self._starts[:-1]),
            block_peaks=np.maximum.reduceat(weights, np.arange(0, len(weights), block)),
            block_ends=places[block - 1 :: block].copy(),
            order=order,
            place_of=place_of,
            **others,
        )

    def _save(self, **arrays: NDArray[Any]) -> None:
        save_arrays(self._folder, **{f"{self._name}_{part}": a for part, a in arrays.items()})
