"""Stanford Cars (Krause et al. 2013). Its two packagings number the photos differently."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa

from oven.schemas.errors import InputError
from oven.schemas.photos import PhotoLayout
from oven.sources.base import Part, Source, batches, problem
from oven.sources.facts import GITHUB, Count, Facts, files_of
from oven.sources.formats.matlab import read_variable
from oven.storage.tree import Tree

_HOME = "https://ai.stanford.edu/~jkrause/car196"
_BY_HAND = (
    "The official links are dead. Kaggle's jessicali9530/stanford-cars-dataset (login needed) has "
    "the photos, and its zip in that folder stands in for both files. "
    "See https://github.com/pytorch/vision/issues/7545"
)
_MEND = (
    "The official links are dead; https://github.com/pytorch/vision/issues/7545 lists copies. "
    "cars_train/ and cars_test/ need the devkit and cars_test_annos_withlabels.mat, "
    "and car_ims/ needs cars_annos.mat."
)

_file = files_of("cars196")
FACTS = Facts(
    licence="research use (unconfirmed)",
    counts=[Count(8_144 + 8_041)],
    required=[
        f"{name}|cars_annos.mat"
        for name in ("cars_meta.mat", "cars_train_annos.mat", "cars_test_annos_withlabels.mat")
    ],
    needs_login=True,
    dead_links=True,
    files=[
        _file(
            "https://github.com/pytorch/vision/files/11644847/car_devkit.tgz",
            330_960,
            "b97deb463af7d58b6bfaa18b2a4de9829f0f79e8ce663dfa9261bf7810e9accd",
            unpacked="devkit",
            only_warn=True,  # the sum is the original's, and this copy may be repacked
        ),
        _file(
            f"{GITHUB}/nguyentruonglau/stanford-cars/5572a31e45368a9f4a5f5bfd0d5423319f6b7849"
            "/labeldata/cars_test_annos_withlabels.mat",  # a copy with the original's sum
            185_758,
            "790f75be8ea34eeded134cc559332baf23e30e91367e9ddca97d26ed9b895f05",
        ),
        _file(
            f"{_HOME}/cars_train.tgz",
            979_269_282,
            "512b227b30e2f0a8aab9e09485786ab4479582073a144998da74d64b801fd288",
            holds="photos",
            by_hand=_BY_HAND,
        ),
        _file(
            f"{_HOME}/cars_test.tgz",
            977_350_468,
            "bffea656d6f425cba3c91c6d83336e4c5f86c6cffd8975b0f375d3a10da8e243",
            holds="photos",
            by_hand=_BY_HAND,
        ),
    ],
)


class Cars196(Source):
    track = "entity"
    splits = ("train", "test")
    default_held_out = ("test",)
    photos = PhotoLayout(name=r"((?:cars_train|cars_test|car_ims)/\d+)\.jpg$")
    class_links = Path(__file__).with_name("cars196_links.tsv")

    def parts(self) -> list[Part]:
        tree, photos = self.tree(), Tree(self.image_root)
        # Kaggle ships cars_annos.mat beside cars_train/, which it cannot label.
        if not photos.holds("cars_train"):
            merged = tree.find_optional("cars_annos.mat")
            if merged and (photos.holds("car_ims") or not tree.find_optional("cars_meta.mat")):
                return [Part("merged", {"labels": merged, "names": merged})]
        names = tree.find("cars_meta.mat", mend=_MEND)
        labels = {"train": "cars_train_annos.mat", "test": "cars_test_annos_withlabels.mat"}
        return [
            Part(split, {"labels": tree.find(name, mend=_MEND), "names": names})
            for split, name in labels.items()
        ]

    def read(self, part: Part) -> Iterator[pa.RecordBatch]:
        names = read_variable(part.files["names"], "class_names")
        classes = {str(number): str(name) for number, name in enumerate(names, 1)}
        rows = read_variable(part.files["labels"], "annotations")
        fields = (
            ("class", "relative_im_path", "test") if part.name == "merged" else ("class", "fname")
        )
        for name in set(fields) - set(rows.dtype.names or ()):
            raise InputError(f"{part.files['labels']} has no field '{name}'. {_MEND}")
        table = pl.DataFrame({name: [str(value) for value in rows[name]] for name in fields})
        if part.name == "merged":
            image = pl.col("relative_im_path")
            in_train = pl.col("test").cast(pl.Float64, strict=False) == 0
            split = pl.when(in_train).then(pl.lit("train")).otherwise(pl.lit("test"))
        else:
            image, split = f"cars_{part.name}/" + pl.col("fname"), pl.lit(part.name)
        answer = pl.col("class").str.strip_suffix(".0").replace_strict(classes, default=None)
        yield from batches(
            table,
            source_id=image,
            split=split,
            image=image,
            photo_key="cars:" + image,
            answer=answer,
            kind=pl.lit("car"),
            problem=problem(unknown_class=answer.is_null()),
        )
