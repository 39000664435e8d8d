"""The real photos, each with the name of its class."""

import json
from pathlib import Path

import polars as pl
from PIL import Image
from scipy.io import loadmat


def real_photos(data: Path) -> pl.DataFrame:
    """`path`, `source` and `name`, which COCO's photos lack."""
    sources = data / "sources"
    labels = loadmat(sources / "flowers102/imagelabels.mat")["labels"][0]
    flowers = json.loads(next((sources / "flowers102").rglob("cat_to_name.json")).read_text())
    name_of = {
        "sports100": lambda path: path.parent.name,
        "food101": lambda path: path.parent.name.replace("_", " "),
        "flowers102": lambda path: flowers[str(labels[int(path.stem[-5:]) - 1])],
        "imagenet21k": lambda path: path.stem.partition("_")[2].replace("_", " "),
        "coco": lambda path: None,
    }
    rows = [
        (str(path), source, name(path))
        for source, name in name_of.items()
        for path in sorted((sources / source).rglob("*"))
        if path.suffix.lower() in (".jpg", ".jpeg")
    ]
    return pl.DataFrame(rows, dict.fromkeys(["path", "source", "name"], pl.String), orient="row")


def opened(path: str) -> Image.Image:
    with Image.open(path) as photo:
        return photo.convert("RGB")
