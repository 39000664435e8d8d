"""Named arrays in a folder, mapped into memory so that all workers share one copy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oven.storage import files

_ZEROS_AT_ONCE = 1 << 20


def save_arrays(folder: str, **arrays: NDArray[Any]) -> None:
    for name, array in arrays.items():
        with files.open_write(f"{folder}/{name}.npy") as file:
            np.save(file, array)


def map_array(folder: str, name: str) -> NDArray[Any]:
    # A plain view: indexing through the memmap subclass is several times slower.
    return np.asarray(np.load(f"{folder}/{name}.npy", mmap_mode="r"))


def create_array(folder: str, name: str, length: int) -> NDArray[np.int32]:
    """Zeros in a new file, mapped for writing."""
    # They are written out, since a mapped file that meets a full disk ends the process.
    header = {"descr": np.dtype(np.int32).str, "fortran_order": False, "shape": (length,)}
    with files.open_write(f"{folder}/{name}.npy") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, length, _ZEROS_AT_ONCE):
            file.write(bytes(4 * min(_ZEROS_AT_ONCE, length - start)))
    return np.asarray(np.load(f"{folder}/{name}.npy", mmap_mode="r+"))
