"""Food-101 (Bossard et al. 2014)."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa

from oven.schemas.photos import PhotoLayout
from oven.sources.base import Part, Source, batches, problem
from oven.sources.facts import Count, Facts, files_of
from oven.sources.formats.text_lists import read_list, require_last_class

_URL = "http://data.vision.ee.ethz.ch/cvl/food-101.tar.gz"
_MEND = f"Download {_URL} into that folder."

_file = files_of("food101")
FACTS = Facts(
    licence="scientific fair use",
    counts=[Count(75_750 + 25_250)],
    required=["classes.txt", "train.txt", "test.txt"],
    files=[
        _file(
            _URL,
            4_996_278_331,
            "d97d15e438b7f4498f96086a4f7e2fa42a32f2712e87d3295441b2b6314053a4",
            holds="both",
            unpacked="food-101/images",
        ),
    ],
)


class Food101(Source):
    track = "entity"
    splits = ("train", "test")
    default_held_out = ("test",)
    photos = PhotoLayout(name=r"([^/]+/[^/]+)\.jpg$")
    tars = "food*"
    class_links = Path(__file__).with_name("food101_links.tsv")

    def parts(self) -> list[Part]:
        tree = self.tree()
        classes = tree.find("classes.txt", mend=_MEND)
        return [
            Part(split, {"list": tree.find(f"{split}.txt", mend=_MEND), "classes": classes})
            for split in self.splits
        ]

    def read(self, part: Part) -> Iterator[pa.RecordBatch]:
        classes = read_list(part.files["classes"], r"(?<name>[\w-]+)", "apple_pie")["name"]
        photos = read_list(part.files["list"], r"(?<answer>[\w-]+)/(?<id>\w+)", "apple_pie/1005649")
        require_last_class(part.files["list"], photos["answer"], classes[-1])
        yield from batches(
            photos,
            source_id=pl.col("line"),
            split=pl.lit(part.name),
            image="food-101/images/" + pl.col("line") + ".jpg",
            photo_key="food101:" + pl.col("line"),
            kind=pl.lit("food"),
            problem=problem(
                malformed=pl.col("answer").is_null(),
                unknown_class=~pl.col("answer").is_in(classes.implode()),
            ),
        )
