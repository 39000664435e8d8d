"""Does the audit group crops with their photos, and what else does it group among real photos?

The classes are halved by a hash of their names. The thresholds were set on one half, and nobody
may read the errors of the frozen one. It needs PyTorch.
"""

import io
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from benchmarks.embedding import MODEL
from benchmarks.real_photos import opened, real_photos
from oven.cli.printing import print_table
from oven.review.audit.scenes import Match, find_scenes
from oven.schemas.hashing import hash_text, hash_texts
from oven.vision.embedding import Embedder
from oven.vision.progress import Progress
from oven.vision.vectors import Vectors
from tests.altered_copies import saved

CROPS = 150  # of each size
SIDES = {"Half the width and height": 0.5, "Half the area": 0.5**0.5}


def classes(data: Path) -> pl.DataFrame:
    """The photos of each class that has several."""
    photos = real_photos(data).with_columns(entity_id=pl.col("source") + "/" + pl.col("name"))
    photos = photos.drop_nulls().filter(pl.len().over("entity_id") > 1)
    return photos.with_columns(frozen=hash_texts(photos["entity_id"]) % 2 == 1)


def crop(path: str, side: float) -> Image.Image:
    """At a random place, and saved again as a JPEG. A side of 1 gives the photo itself."""
    photo = opened(path)
    if side == 1:
        return photo
    size = np.int64(np.multiply(photo.size, side))
    corner = np.random.default_rng(hash_text(str(Path(path).parts[-3:]))).integers(
        photo.size - size + 1
    )
    return Image.open(io.BytesIO(saved(photo.crop((*corner, *corner + size)), 75))).convert("RGB")


def embedded(embedder: Embedder, rows: pl.DataFrame) -> tuple[Vectors, Callable]:
    def read(place: int) -> Image.Image:
        return crop(rows["path"][place], rows["part"][place])

    keys = hash_texts(rows["path"] + rows["part"].cast(pl.String))
    return embedder.pictures("photos", keys, read), read


def crop_figures(embedder: Embedder, photos: pl.DataFrame, side: float) -> list[str]:
    """The photos are train, and the crops of some are held out."""
    originals = np.random.default_rng(0).permutation(photos.height)[:CROPS]
    crops = photos[originals].with_columns(side=1, part=pl.lit(side))
    rows = pl.concat([photos.with_columns(side=0, part=1.0), crops])
    vectors, read = embedded(embedder, rows)
    shares = []
    for classed in (rows, rows.with_columns(entity_id=0)):  # real classes have hundreds of photos
        found = {match[:2] for match in find_scenes(classed, vectors, read, Progress())}
        shares.append(np.mean([pair in found for pair in enumerate(originals, photos.height)]))
    return [f"{share:.1%}" for share in shares]


def real_matches(embedder: Embedder, photos: pl.DataFrame) -> list[Match]:
    """Each photo is a side of its own, so that any two of a class may meet."""
    rows = photos.with_columns(side=pl.int_range(pl.len()), part=1.0)
    return list(find_scenes(rows, *embedded(embedder, rows), Progress()))


def run(args: Namespace, folder: Path) -> None:
    embedder, photos = Embedder(MODEL, Progress(shown=True)), classes(args.data)
    frozen = photos.filter("frozen")
    print(f"{CROPS} crops of each size, among the {frozen.height} photos of the frozen classes")
    print_table(
        ["Grouped with its photo", "In its class", "With all in one class"],
        [(name, *crop_figures(embedder, frozen, side)) for name, side in SIDES.items()],
    )
    matches, names = real_matches(embedder, photos), photos["path"].str.extract("sources/(.*)")
    print(f"\nPairs among all {photos.height:,} photos, to be looked at")
    print_table(
        ["Photo", "Other", "Classes", "Kind", "Spots", "Correlation"],
        [
            (
                *(names[place], names[other], "frozen" if photos["frozen"][place] else "tuning"),
                *(kind.name, str(found.spots), f"{found.correlation:.2f}"),
            )
            for place, other, kind, found in sorted(matches, key=lambda m: m.kind.name)
        ],
    )
