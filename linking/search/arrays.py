"""Named arrays in a folder, mapped into memory so that all workers share one copy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oven.storage import files


def save_arrays(folder: str, **arrays: NDArray[Any]) -> None:
    for name, array in arrays.items():
        with files.open_write(f"{folder}/{name}.npy") as file:
            np.save(file, array)


def map_array(folder: str, name: str) -> NDArray[Any]:
    # A plain view: indexing through the memmap subclass is several times slower.
    return np.asarray(np.load(f"{folder}/{name}.npy", mmap_mode="r"))
