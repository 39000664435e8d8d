"""The loops of BM25 that must be compiled."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Floats = NDArray[np.float64]


@njit(cache=True, nogil=True)
def count_repeats(tokens: Int32s, bounds: Int64s, terms: int) -> tuple[Int32s, Int32s, Int64s]:
    """Each token's count in its document (0 after its first use), each document's highest
    count, and each term's number of documents."""
    counts = np.zeros(len(tokens), np.int32)
    highest = np.ones(len(bounds) - 1, np.int32)
    documents = np.zeros(terms, np.int64)
    first_use = np.full(terms, -1, np.int64)
    for doc in range(len(bounds) - 1):
        for i in range(bounds[doc], bounds[doc + 1]):
            term = tokens[i]
            if first_use[term] < bounds[doc]:
                first_use[term] = i
                documents[term] += 1
            counts[first_use[term]] += 1
            highest[doc] = max(highest[doc], counts[first_use[term]])
    return counts, highest, documents


@njit(cache=True, nogil=True)
def fill_postings(
    tokens: Int32s,
    counts: Int32s,
    bounds: Int64s,
    order: Int32s,
    starts: Int64s,
    idf: Floats,
    saturation: Floats,
) -> tuple[Int32s, Int32s]:
    """Each term's documents, by their place in `order`, and its weight in each."""
    places = np.empty(starts[-1], np.int32)
    weights = np.empty(starts[-1], np.int32)
    cursors = starts.copy()
    for place, doc in enumerate(order):
        length = bounds[doc + 1] - bounds[doc]
        for i in range(bounds[doc], bounds[doc + 1]):
            if counts[i]:
                term = tokens[i]
                places[cursors[term]] = place
                weights[cursors[term]] = int(idf[term] * saturation[counts[i], length])
                cursors[term] += 1
    return places, weights


@njit(cache=True, nogil=True, inline="always")
def _advance(places: Int32s, cursor: int, end: int, target: int) -> int:
    """The first posting from `cursor` on whose place is at least `target`, by galloping."""
    step = 1
    while cursor + step < end and places[cursor + step] < target:
        cursor += step
        step *= 2
    high = min(cursor + step, end)
    while cursor < high:
        middle = (cursor + high) >> 1
        if places[middle] < target:
            cursor = middle + 1
        else:
            high = middle
    return cursor


@njit(cache=True, nogil=True)
def top_k(
    query: NDArray[np.uint64],
    k: int,
    vocabulary: NDArray[np.uint64],
    idf: Floats,
    starts: Int64s,
    places: Int32s,
    weights: Int32s,
    order: Int32s,
    tier_ends: Int64s,
    tier_saturation: Floats,
) -> tuple[Int64s, Int64s]:
    """The best documents and their scores, by MaxScore, one term at a time from the rarest.

    Documents lie in tiers of falling saturation, so the bound on a score falls along each list
    and a list is left as soon as its rest cannot reach the top k.
    """
    terms = np.empty(len(query), np.int64)
    repeats = np.zeros(len(query), np.int64)
    n = 0
    for token in np.sort(query):
        term = np.searchsorted(vocabulary, token)
        if term < len(vocabulary) and vocabulary[term] == token:
            if n == 0 or terms[n - 1] != term:
                terms[n] = term
                n += 1
            repeats[n - 1] += 1
    rarest_first = np.argsort(-idf[terms[:n]] * repeats[:n])
    terms, repeats = terms[rarest_first], repeats[rarest_first]
    idf_from = np.zeros(n + 1)
    for i in range(n - 1, -1, -1):
        idf_from[i] = idf_from[i + 1] + idf[terms[i]] * repeats[i]

    # The top k is kept sorted: k is small, and few documents enter.
    docs, scores = np.empty(k, np.int64), np.empty(k, np.int64)
    found, threshold = 0, -1
    ends = starts[terms + 1]
    for lead in range(n):
        cursors = starts[terms]
        tier = 0
        for posting in range(cursors[lead], ends[lead]):
            place = places[posting]
            while tier_ends[tier] <= place:
                tier += 1
            ceiling = tier_saturation[tier]
            if idf_from[lead] * ceiling + 1 < threshold:
                break
            score = weights[posting] * repeats[lead]
            for other in range(lead + 1, n):
                if score + idf_from[other] * ceiling + 1 < threshold:
                    break
                cursors[other] = _advance(places, cursors[other], ends[other], place)
                if cursors[other] < ends[other] and places[cursors[other]] == place:
                    score += weights[cursors[other]] * repeats[other]
            if score < threshold:
                continue
            doc = order[place]
            if score == threshold and doc > docs[k - 1]:
                continue
            met = False  # in the list of an earlier term, where it got its whole score
            for other in range(lead):
                cursors[other] = _advance(places, cursors[other], ends[other], place)
                met |= cursors[other] < ends[other] and places[cursors[other]] == place
            if met:
                continue
            found = min(found + 1, k)
            slot = found - 1
            while slot and (scores[slot - 1], -docs[slot - 1]) < (score, -np.int64(doc)):
                docs[slot], scores[slot] = docs[slot - 1], scores[slot - 1]
                slot -= 1
            docs[slot], scores[slot] = doc, score
            if found == k:
                threshold = scores[k - 1]
    return docs[:found], scores[:found]


@njit(cache=True, nogil=True)
def top_k_of_each(
    tokens: NDArray[np.uint64], ends: Int64s, k: int, arrays: tuple[Any, ...]
) -> tuple[Int64s, Int64s, Int64s]:
    """Each hit's query, document and score. Query n's tokens end at `ends[n]`."""
    hits = np.empty((3, len(ends) * k), np.int64)
    start = found = 0
    for query, end in enumerate(ends):
        docs, scores = top_k(tokens[start:end], k, *arrays)
        place = slice(found, found + len(docs))
        hits[0, place], hits[1, place], hits[2, place] = query, docs, scores
        start, found = end, found + len(docs)
    return hits[0, :found], hits[1, :found], hits[2, :found]
