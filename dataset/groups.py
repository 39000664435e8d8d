"""Joining photos into groups."""

from typing import Any, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from oven.dataset.perceptual_hash import HASH_BYTES
from oven.schemas.hashing import Hashes

N = TypeVar("N", bound=np.generic)


def smallest_connected(count: int, left: NDArray[Any], right: NDArray[Any]) -> NDArray[np.intp]:
    """For each of `count` nodes, the lowest-numbered node that the edges join it to."""
    if not len(left):
        return np.arange(count)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(left), bool), (left, right)), shape=(count, count))
    _, labels = connected_components(graph, directed=False)
    return np.asarray(np.unique(labels, return_index=True)[1][labels])


def join_keys(pairs: pl.DataFrame) -> pl.DataFrame:
    """Each `key` of the pairs, with the `smallest` key that names the same photo."""
    ends = pl.concat([pairs["key"], pairs["same_as"]])
    keys = ends.unique().sort()
    left, right = (ends.rank("dense").to_numpy() - 1).reshape(2, -1)
    smallest = keys.gather(smallest_connected(len(keys), left, right))
    return pl.DataFrame({"key": keys, "smallest": smallest})


def group_by_looks(hashes: pl.Series) -> NDArray[np.int32]:
    """For each perceptual hash, the place of the first that a chain of look-alikes joins it to."""
    if hashes.is_empty():
        return np.zeros(0, np.int32)
    from oven.dataset.look_alikes import group_hashes  # Numba takes a while to import

    joined = hashes.rechunk().to_arrow().cast(pa.binary(HASH_BYTES))
    words = np.frombuffer(joined.buffers()[1], ">u8", len(joined) * 4, joined.offset * HASH_BYTES)
    return group_hashes(words.reshape(-1, 4).astype(np.uint64))


def repeated(values: Hashes) -> NDArray[np.bool_]:
    """Which values occur more than once. Sorting needs far less memory than a hash table."""
    ordered = np.sort(values)
    return is_among(values, ordered[1:][ordered[1:] == ordered[:-1]])


def is_among(values: NDArray[N], wanted: NDArray[N]) -> NDArray[np.bool_]:
    if not len(wanted):
        return np.zeros(len(values), bool)
    return pl.Series(values).is_in(pl.Series(wanted).implode()).to_numpy()
