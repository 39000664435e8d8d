"""Hashing photos on one core, and grouping hashes."""

import io
import sys
from argparse import Namespace
from pathlib import Path

import imagehash
import numpy as np
from PIL import Image

from benchmarks.measure import run_command, timed
from oven.cli.printing import print_table
from oven.dataset.look_alikes import group_hashes
from oven.dataset.perceptual_hash import perceptual_hash
from oven.sources.samples.sample import draw_picture

SIZES = ((640, 480), (1024, 768), (2048, 1536))  # COCO's, Open Images' and a camera's
PHOTOS = 40


def small_photos(data: Path) -> list[Image.Image]:
    paths = sorted((data / "sources").rglob("*.jpg"))
    files = paths or [io.BytesIO(draw_picture(str(number), "")) for number in range(1500)]
    return [Image.open(file).convert("RGB") for file in files]


def mosaic(tiles: list[Image.Image], size: tuple[int, int], chance: np.random.Generator) -> bytes:
    """Small photos side by side, so that a large JPEG has real detail in every block."""
    photo, file = Image.new("RGB", size), io.BytesIO()
    for x in range(0, size[0], 320):
        for y in range(0, size[1], 256):
            photo.paste(tiles[chance.integers(len(tiles))].resize((320, 256)), (x, y))
    photo.save(file, "JPEG", quality=85)
    return file.getvalue()


def likely_hashes(real: np.ndarray, count: int) -> np.ndarray:
    """Bits with the correlations that real hashes have, and one in twenty a near copy."""
    chance = np.random.default_rng(0)
    bits = np.unpackbits(real, axis=1)[:, :64].astype(float)
    latent = np.sin(np.pi / 2 * np.corrcoef(bits.T))  # of Gaussians whose signs correlate so
    values, vectors = np.linalg.eigh(latent)
    mixing = (vectors * np.sqrt(values.clip(0))).T.astype(np.float32)
    hashes = chance.integers(0, 2**64, (count, 4), np.uint64)
    for rows in np.array_split(hashes, count // 100_000 + 1):
        draws = chance.standard_normal((len(rows), 64), np.float32) @ mixing
        signs = draws > np.median(draws, axis=1, keepdims=True)
        rows[:, 0] = np.packbits(signs, axis=1).view(">u8")[:, 0]
    copies = count // 20
    hashes[:copies] = hashes[-copies:] ^ (
        np.uint64(5) << chance.integers(0, 60, (copies, 4), np.uint64)
    )
    return hashes


def run(args: Namespace, folder: Path) -> None:
    tiles, chance, rows = small_photos(args.data), np.random.default_rng(0), []
    for size in SIZES:
        photos = [mosaic(tiles, size, chance) for _ in range(PHOTOS)]
        ours, theirs = (
            min(timed(lambda h=hasher, p=photos: list(map(h, p)))[1] for _ in range(5))
            for hasher in (
                perceptual_hash,
                lambda data: imagehash.phash(Image.open(io.BytesIO(data))),
            )
        )
        kilobytes = sum(map(len, photos)) // PHOTOS // 1000
        rates = (round(PHOTOS / ours), round(PHOTOS / theirs))
        rows.append((f"{size[0]} x {size[1]}, {kilobytes} kB", *rates, f"{theirs / ours:.1f}x"))
    print("Hashing: photos a second, on one core")
    print_table(["JPEG", "oven", "imagehash.phash", "Ours is"], rows)

    real = []
    for tile in tiles:
        tile.save(file := io.BytesIO(), "BMP")
        real.append(np.frombuffer(perceptual_hash(file.getvalue()), np.uint8))
    np.save(folder / "hashes.npy", likely_hashes(np.array(real), args.hashes))
    seconds, memory = run_command(sys.executable, "-m", "benchmarks.photos", folder / "hashes.npy")
    print(f"\nGrouping {args.hashes:,} hashes: {seconds:.1f} s, {memory:.1f} GiB")


if __name__ == "__main__":
    loaded = np.load(sys.argv[1])
    assert len(np.unique(group_hashes(loaded))) <= len(loaded) - len(loaded) // 20
