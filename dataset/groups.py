"""Joining photos into groups."""

from typing import Any, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from oven.dataset.perceptual_hash import BITS_BYTES, RECORD_BYTES
from oven.schemas.errors import InputError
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
    ends = pl.concat([pairs["key"], pairs["same_as"]]).to_frame()
    keys = ends.unique(maintain_order=True).with_row_index()  # sorting text would be far slower
    edges = ends.join(keys, on="key", maintain_order="left")["index"].to_numpy().reshape(2, -1)
    keys = keys.select("key", photo=smallest_connected(keys.height, *edges))
    return keys.join(keys.group_by("photo").agg(smallest=pl.min("key")), on="photo").drop("photo")


def group_by_looks(hashes: pl.Series) -> NDArray[np.int32]:
    """For each perceptual hash, the place of the first that a chain of look-alikes joins it to.

    The hashes of version 1 builds, which have no sketches, are joined by their bits alone.
    """
    if hashes.is_empty():
        return np.zeros(0, np.int32)
    from oven.dataset.look_alikes import group_hashes, roots  # Numba takes a while to import
    from oven.dataset.sketch_search import join_sketches

    sizes = hashes.bin.size().to_numpy().astype(np.int64)
    has_sketches = sizes != BITS_BYTES
    if (sizes[has_sketches] % RECORD_BYTES).any() or not sizes.all():
        raise InputError("A perceptual_hash is damaged, or is a newer oven-pipeline's.")
    joined = hashes.to_arrow().cast(pa.large_binary())
    data = np.frombuffer(joined.buffers()[2], np.uint8)
    owners = np.repeat(np.arange(len(sizes)), np.maximum(sizes // RECORD_BYTES, 1))
    ends = np.where(has_sketches, RECORD_BYTES, BITS_BYTES)[owners].cumsum()
    ends += np.frombuffer(joined.buffers()[1], np.int64)[joined.offset]
    bits = sliding_window_view(data, BITS_BYTES)[ends - BITS_BYTES].view(">u8").astype(np.uint64)
    alike = owners[group_hashes(bits)]
    del bits
    edges = owners[owners != alike], alike[owners != alike]
    parent = smallest_connected(len(sizes), *edges).astype(np.int32)
    # Exact copies are joined already.
    sought = (has_sketches & hashes.hash().is_first_distinct().to_numpy())[owners]
    if sought.any():
        join_sketches(data, ends[sought] - RECORD_BYTES + 1, parent, owners[sought])
    return roots(parent)


def repeated(values: Hashes) -> NDArray[np.bool_]:
    """Which values occur more than once. Sorting needs far less memory than a hash table."""
    ordered = np.sort(values)
    return is_among(values, ordered[1:][ordered[1:] == ordered[:-1]])


def is_among(values: NDArray[N], wanted: NDArray[N]) -> NDArray[np.bool_]:
    if not len(wanted):
        return np.zeros(len(values), bool)
    return pl.Series(values).is_in(pl.Series(wanted).implode()).to_numpy()
