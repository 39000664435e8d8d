"""Embedding pictures and texts, each only once."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image

from oven.schemas.hashing import Hashes, hash_texts
from oven.vision.dual_encoder import DualEncoder
from oven.vision.pretrained import DEVICE
from oven.vision.progress import Progress
from oven.vision.vectors import Places, Vectors, cached_vectors

_BATCH = 32 if DEVICE.type == "cpu" else 256


class Embedder:
    """Unit vectors from the CLIP or SigLIP model `name`. `what` names the inputs for progress."""

    def __init__(self, name: str, progress: Progress) -> None:
        self._encoder, self._progress = DualEncoder(name), progress

    def texts(self, what: str, texts: pl.Series) -> Vectors:
        def compute(new: Places) -> Iterator[NDArray[np.float32]]:
            for batch in self._batches(what, new):
                yield self._encoder.texts(texts.gather(batch).to_list()).cpu().numpy()

        return cached_vectors(f"{self._encoder.key}-texts", hash_texts(texts), compute)

    def pictures(self, what: str, keys: Hashes, read: Callable[[int], Image.Image]) -> Vectors:
        """Equal keys stand for equal pixels. `read` gives the picture at a place in `keys`."""
        encoder = self._encoder

        def compute(new: Places) -> Iterator[NDArray[np.float32]]:
            _ = encoder.model, encoder.processor  # loaded before the threads need them
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                for batch in self._batches(what, new):
                    pixels = pool.map(lambda place: encoder.pixels(read(place)), batch.tolist())
                    yield encoder.pictures(list(pixels)).cpu().numpy()

        return cached_vectors(f"{encoder.key}-pictures", keys, compute)

    def _batches(self, what: str, new: Places) -> Iterator[Places]:
        return self._progress.batches(f"Embedding {len(new):,} {what} on {DEVICE}", new, _BATCH)
