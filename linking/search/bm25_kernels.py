"""The loops of BM25 that must be compiled."""

from typing import Any

import numpy as np
from numba import njit, types
from numba.experimental import structref
from numpy.typing import NDArray

from oven.linking.search.bm25 import BLOCK_BITS, SCALE, Arrays

Hashes = NDArray[np.uint64]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Floats = NDArray[np.float64]

compiled = njit(cache=True, nogil=True)
inlined = njit(cache=True, nogil=True, inline="always")


@compiled
def sum_repeats(tokens: Int32s, counts: Floats, bounds: Int64s, terms: int) -> Int64s:
    """Moves the counts of a term in a document to its first use. Gives each term's documents."""
    documents = np.zeros(terms, np.int64)
    first_use = np.full(terms, -1, np.int64)
    for doc in range(len(bounds) - 1):
        for i in range(bounds[doc], bounds[doc + 1]):
            term = tokens[i]
            if first_use[term] < bounds[doc]:
                first_use[term] = i
                documents[term] += 1
            else:
                counts[first_use[term]] += counts[i]
                counts[i] = 0
    return documents


@compiled
def fill_postings(
    tokens: Int32s,
    weights: Int32s,
    bounds: Int64s,
    order: Int32s,
    first_place: int,
    cursors: Int64s,
    out: tuple[Int32s, Int32s],
) -> None:
    """Appends the place and weight of each token that has a weight to the postings of its term."""
    for place, doc in enumerate(order):
        for i in range(bounds[doc], bounds[doc + 1]):
            if weights[i]:
                cursor = cursors[tokens[i]]
                out[0][cursor], out[1][cursor] = first_place + place, weights[i]
                cursors[tokens[i]] += 1


@structref.register
class _HandleType(types.StructRef):
    pass


class Handle(structref.StructRefProxy):
    """An index's arrays behind one pointer. Passing each would take longer than most searches."""


structref.define_proxy(Handle, _HandleType, ["arrays"])


@compiled
def hold(arrays: Arrays) -> Handle:
    return Handle(arrays)  # type: ignore[no-untyped-call]


@inlined
def _term(vocabulary: Hashes, token: np.uint64) -> int:
    """A token's term, or -1. Hashes are spread evenly, so its value tells about where it lies."""
    size = len(vocabulary)
    low = high = min(int(token / 2.0**64 * size), size)
    step = 16
    while low > 0 and vocabulary[low - 1] >= token:
        low, high, step = max(low - step, 0), low, step * 4
    while high < size and vocabulary[high] < token:
        low, high, step = high, min(high + step, size), step * 4
    term = low + int(np.searchsorted(vocabulary[low:high], token))
    return term if term < size and vocabulary[term] == token else -1


@inlined
def _gallop(values: Int32s, low: int, end: int, target: int) -> int:
    """The first position from `low` on whose value is at least `target`, or `end`."""
    step = 1
    while low + step < end and values[low + step] < target:
        low += step
        step *= 2
    high = min(low + step, end)
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < target:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def _skip_blocks(block_ends: Int32s, cursor: int, end: int, place: int) -> int:
    """The cursor, moved to the block that may hold `place`."""
    block = _gallop(block_ends, cursor >> BLOCK_BITS, end >> BLOCK_BITS, place)
    return max(cursor, block << BLOCK_BITS)


@inlined
def _seek(places: Int32s, cursor: int, end: int, place: int) -> int:
    """The first posting of the cursor's block whose place is at least `place`."""
    while cursor + 8 < end and places[cursor + 8] < place:
        cursor += 8
    while cursor < end and places[cursor] < place:
        cursor += 1
    return cursor


@compiled
def _top_k(index: Arrays, query: Hashes, docs: Int64s, scores: Int64s) -> int:
    """Fills `docs` and `scores` with the best, by MaxScore, and gives how many there are.

    Terms lead one at a time, the weightiest first. A posting is passed over when its weight and
    bounds on the later terms cannot reach the top k. Tiers make the bounds fall along each list,
    and signatures spare most searches in the lists of terms that a document does not have.
    """
    places, weights, peaks, idf = index.places, index.weights, index.peaks, index.idf
    block_peaks, block_ends, tier_ends = index.block_peaks, index.block_ends, index.tier_ends
    signatures = index.signatures
    table = np.zeros((5, len(query) + 1), np.int64)
    terms, repeats, cursors, ends, bound_from = table[0], table[1], table[2], table[3], table[4]
    n = 0
    for token in query:
        term = _term(index.vocabulary, token)
        if term >= 0:
            slot = 0
            while slot < n and terms[slot] != term:
                slot += 1
            n = max(n, slot + 1)
            terms[slot] = term
            repeats[slot] += 1
    for i in range(n):
        while i and peaks[terms[i - 1]] * repeats[i - 1] < peaks[terms[i]] * repeats[i]:
            terms[i - 1], terms[i] = terms[i], terms[i - 1]
            repeats[i - 1], repeats[i] = repeats[i], repeats[i - 1]
            i -= 1

    k, found, threshold = len(docs), 0, -1
    for lead in range(n):
        for i in range(n):
            cursors[i], ends[i] = index.starts[terms[i]], index.starts[terms[i] + 1]
        posting, end, repeat = cursors[lead], ends[lead], repeats[lead]
        tier = tier_end = later_bits = 0
        for i in range(lead + 1, n):
            later_bits |= 1 << (terms[i] & 31)
        while posting < end:
            place = places[posting]
            if place >= tier_end:
                while tier_ends[tier] <= place:
                    tier += 1
                tier_end = tier_ends[tier]
                for i in range(n - 1, lead - 1, -1):
                    bound = min(peaks[terms[i]], int(idf[terms[i]] * index.tiers[tier]) + 1)
                    bound_from[i] = bound_from[i + 1] + bound * repeats[i]
            if bound_from[lead] < threshold:
                break
            needed = threshold - bound_from[lead + 1]
            while posting < end:
                alone = len(signatures) and not signatures[posting] & later_bits
                if weights[posting] * repeat >= (threshold if alone else needed):
                    break
                posting += 1
                while (
                    posting < end
                    and not posting & ((1 << BLOCK_BITS) - 1)
                    and block_peaks[posting >> BLOCK_BITS] * repeat < needed
                ):
                    posting += 1 << BLOCK_BITS
            if posting >= end:
                break
            place, score = places[posting], weights[posting] * repeat
            signature = np.int64(signatures[posting]) if len(signatures) else -1
            posting += 1
            for i in range(lead + 1, n):
                if score + bound_from[i] < threshold:
                    break
                if not signature >> (terms[i] & 31) & 1:
                    continue
                cursor = cursors[i] = _skip_blocks(block_ends, cursors[i], ends[i], place)
                if cursor < ends[i]:
                    peak = block_peaks[cursor >> BLOCK_BITS] * repeats[i]
                    if score + peak + bound_from[i + 1] < threshold:
                        break
                    cursor = cursors[i] = _seek(places, cursor, ends[i], place)
                    if cursor < ends[i] and places[cursor] == place:
                        score += weights[cursor] * repeats[i]
            if score < threshold:
                continue
            doc = np.int64(index.order[place])
            if score == threshold and doc > docs[k - 1]:
                continue
            met = False  # in the list of an earlier term, where it got its whole score
            for i in range(lead):
                if not signature >> (terms[i] & 31) & 1:
                    continue
                cursor = _skip_blocks(block_ends, cursors[i], ends[i], place)
                cursor = cursors[i] = _seek(places, cursor, ends[i], place)
                met |= cursor < ends[i] and places[cursor] == place
            if met:
                continue
            # The top k is kept sorted: k is small, and few documents enter.
            found = min(found + 1, k)
            slot = found - 1
            while slot and (scores[slot - 1], -docs[slot - 1]) < (score, -doc):
                docs[slot], scores[slot] = docs[slot - 1], scores[slot - 1]
                slot -= 1
            docs[slot], scores[slot] = doc, score
            if found == k:
                threshold = scores[k - 1]
    return found


@compiled
def top(handle: Any, query: Hashes, k: int) -> tuple[list[int], list[float]]:
    hits = np.empty((2, max(k, 0)), np.int64)
    found = _top_k(handle.arrays, query, hits[0], hits[1]) if k > 0 else 0
    return list(hits[0, :found]), [weight / SCALE for weight in hits[1, :found]]


@compiled
def top_of_each(handle: Any, tokens: Hashes, ends: Int64s, k: int) -> Int64s:
    """Each hit's query, document and weight, as three rows. Query n's tokens end at `ends[n]`."""
    hits = np.empty((3, len(ends) * max(k, 0)), np.int64)
    start = found = 0
    for query, end in enumerate(ends if k > 0 else ends[:0]):
        room = slice(found, found + k)
        hits[0, room] = query
        found += _top_k(handle.arrays, tokens[start:end], hits[1][room], hits[2][room])
        start = end
    return hits[:, :found]


@compiled
def score(handle: Any, query: Hashes, doc: int) -> float:
    index, total = handle.arrays, 0
    place = index.place_of[doc]
    for token in query:
        term = _term(index.vocabulary, token)
        if term >= 0:
            end = index.starts[term + 1]
            posting = _gallop(index.places, index.starts[term], end, place)
            if posting < end and index.places[posting] == place:
                total += index.weights[posting]
    return total / SCALE
