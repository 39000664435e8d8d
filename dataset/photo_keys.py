"""Keys under which what a model made of a photo can be cached."""

import polars as pl

from oven.dataset.build import Build
from oven.schemas import output
from oven.schemas.hashing import Hashes, fingerprint, hash_columns


def photo_keys(build: Build, rows: pl.DataFrame) -> Hashes:
    """Builds share a photo's key, unless they did not look at the photo."""
    looks = build.read(output.PHOTOS, ["image_id", "perceptual_hash"])
    rows = rows.select("image_id", "source", "image_uri")
    rows = rows.join(looks, on="image_id", how="left", maintain_order="left")
    # photos.parquet lacks those of classes that have no rows.
    file = ["source", "image_uri"]
    of_classes = build.class_photos().select(*file, of_class="perceptual_hash").unique(file)
    rows = rows.join(of_classes, on=file, how="left", maintain_order="left")
    look = pl.coalesce("perceptual_hash", "of_class").fill_null(fingerprint(build.manifest.outputs))
    stored_as = pl.lit(fingerprint(build.manifest.settings["max_image_side"]))
    return hash_columns(rows, "image_id", "source", "image_uri", look, stored_as)
