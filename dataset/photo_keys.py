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
    look = pl.col("perceptual_hash").fill_null(fingerprint(build.manifest.outputs))
    stored_as = pl.lit(fingerprint(build.manifest.settings["max_image_side"]))
    return hash_columns(rows, "image_id", "source", "image_uri", look, stored_as)
