"""Is `Embedder` faster than plain `transformers` on a CPU, and are its verdicts the same?

Both get the same batches in turn, on one thread, and processor time is counted. It needs PyTorch.
"""

import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import torch
from transformers import AutoModel, AutoProcessor

from benchmarks.real_photos import opened, real_photos
from oven.cli.printing import print_table
from oven.schemas.hashing import hash_texts
from oven.vision.embedding import Embedder
from oven.vision.progress import Progress

MODEL = "google/siglip-base-patch16-224"
SOURCES = ("sports100", "flowers102")  # whose classes are alike, so that many calls are close
PHOTOS, BATCH = 256, 32

Embed = Callable[[pl.Series], np.ndarray]


def plain() -> tuple[Embed, Embed]:
    """As on the model's card, in float32."""
    model = AutoModel.from_pretrained(MODEL).requires_grad_(False)
    processor = AutoProcessor.from_pretrained(MODEL, backend="pil")

    def pictures(paths: pl.Series) -> np.ndarray:
        inputs = processor(images=list(map(opened, paths)), return_tensors="pt")
        return model.get_image_features(**inputs).pooler_output.numpy()

    def texts(names: pl.Series) -> np.ndarray:
        inputs = processor(text=names.to_list(), padding="max_length", return_tensors="pt")
        return model.get_text_features(**inputs).pooler_output.numpy()

    return pictures, texts


def ours() -> tuple[Embed, Embed]:
    embedder = Embedder(MODEL, Progress())

    def pictures(paths: pl.Series) -> np.ndarray:
        vectors = embedder.pictures("photos", hash_texts(paths), lambda n: opened(paths[n]))
        return vectors.take(np.arange(len(paths)))

    return pictures, lambda names: embedder.texts("names", names).take(np.arange(len(names)))


def race(rivals: tuple[Embed, Embed], spare: str, inputs: pl.Series) -> tuple[np.ndarray, list]:
    """Both rivals' unit vectors, and a table's cells. `spare` loads and compiles, untimed."""
    seconds, vectors = np.zeros(2), ([], [])
    for embed in rivals:
        embed(pl.Series([spare]))
    for first in range(0, len(inputs), BATCH):
        for number, embed in enumerate(rivals):
            start = time.process_time()
            vectors[number].extend(embed(inputs.slice(first, BATCH)))
            seconds[number] += time.process_time() - start
    units = np.array(vectors) / np.linalg.norm(vectors, axis=-1, keepdims=True)
    cosines = units.prod(0).sum(1)
    return units, [
        *(f"{1000 * each:.0f} ms" for each in seconds / len(inputs)),
        *(f"{seconds[0] / seconds[1]:.2f}x", f"{cosines.mean():.4f}", f"{cosines.min():.4f}"),
    ]


def run(args: Namespace, folder: Path) -> None:
    torch.set_num_threads(1)
    photos = real_photos(args.data).filter(pl.col("source").is_in(SOURCES))
    names = photos["name"].unique().sort()
    spare, *drawn = np.random.default_rng(0).permutation(photos.height)[: PHOTOS + 1].tolist()
    of_pictures, of_texts = zip(plain(), ours(), strict=True)
    pictures, picture_cells = race(of_pictures, photos["path"][spare], photos["path"][drawn])
    texts, text_cells = race(of_texts, "a photo", "a photo of " + names)
    print_table(
        ["Inputs", "transformers", "Ours", "Speed", "Mean cosine", "Least"],
        [(f"{PHOTOS} photos", *picture_cells), (f"{len(names)} names", *text_cells)],
    )
    chosen = names.to_numpy()[(pictures @ texts.mT).argmax(-1)]
    right = (chosen == photos["name"][drawn].to_numpy()).sum(1)
    print(f"Zero-shot, the same name for {(chosen[0] == chosen[1]).sum()} of {PHOTOS} photos")
    print(f"Right: {right[0]} with transformers, and {right[1]} with ours")
