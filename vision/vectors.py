"""Vectors that are computed once and kept in the cache, whatever set they were first part of."""

import os
from collections.abc import Callable, Iterable
from typing import NamedTuple

import filelock
import numpy as np
import polars as pl
from numpy.typing import NDArray

from oven.schemas.hashing import Hashes
from oven.storage import files
from oven.storage.cache import cached_folder, seal_growing
from oven.storage.inputs import read_text

Places = NDArray[np.int64]

_KEY = np.dtype("<u8")
_VALUE = np.dtype("<f2")


class Vectors(NamedTuple):
    path: str
    width: int
    rows: Places  # in the file, for each key that was asked for

    def take(self, places: Places) -> NDArray[np.float32]:
        """The file is mapped only for the moment, so memory does not grow with it."""
        rows = self.rows[places]
        stored = np.memmap(self.path, _VALUE, "r", shape=(int(rows.max()) + 1, self.width))
        return np.asarray(stored[rows], np.float32)


def cached_vectors(
    store: str, keys: Hashes, compute: Callable[[Places], Iterable[NDArray[np.float32]]]
) -> Vectors:
    """`compute` gets the places of the keys that are new, and yields their vectors in batches.

    A store only grows, and a key is written after its vector, so a killed run loses one batch.
    """
    folder = cached_folder("vectors", store, lambda folder: None)
    with (
        filelock.FileLock(f"{folder}/lock"),
        open(f"{folder}/keys", "ab", buffering=0) as key_file,
        open(f"{folder}/values", "ab") as value_file,
    ):
        known = np.fromfile(key_file.name, _KEY, os.path.getsize(key_file.name) // _KEY.itemsize)
        key_file.truncate(known.nbytes)
        asked = pl.Series(keys)
        is_new = asked.is_first_distinct() & ~asked.is_in(pl.Series(known).implode())
        new, done = np.flatnonzero(is_new.to_numpy()), 0
        for batch in compute(new) if len(new) else ():
            if not done:  # a killed run may have left part of a batch
                files.write_bytes(f"{folder}/width", str(batch.shape[1]).encode())
                value_file.truncate(len(known) * batch.shape[1] * _VALUE.itemsize)
            value_file.write(batch.astype(_VALUE).tobytes())
            value_file.flush()
            key_file.write(keys[new[done : done + len(batch)]].astype(_KEY).tobytes())
            done += len(batch)
        if done:
            seal_growing(folder, ("keys", "values", "width"))
    stored = np.concatenate([known, keys[new]])
    rows = asked.replace_strict(stored, np.arange(len(stored))).to_numpy()
    return Vectors(value_file.name, int(read_text(f"{folder}/width")), rows)
