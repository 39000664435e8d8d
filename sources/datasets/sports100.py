"""Kaggle's "100 Sports Image Classification" (gpiosenka), in its older and newer releases."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa

from oven.schemas.photos import PhotoLayout
from oven.sources.base import Part, Source, batches, problem
from oven.sources.facts import Count, Facts, files_of
from oven.sources.formats.text_lists import truncated
from oven.storage.tables import LINE, read_table
from oven.storage.tree import PHOTO_SUFFIX

_URL = "https://www.kaggle.com/datasets/gpiosenka/sports-classification"
_ROWS_OF_A_RELEASE = 1000  # in fewer, a class may well lack a split

_file = files_of("sports100")
FACTS = Facts(
    licence="listed as CC0 (unconfirmed); photos are from the web",
    counts=[Count(14_493), Count(14_572, "the older release")],
    needs_login=True,
    files=[
        _file(
            _URL,
            holds="both",
            name="sports-classification.zip",
            by_hand="Log in to Kaggle and download the dataset's zip. Any name will do.",
        ),
    ],
)


class Sports100(Source):
    track = "entity"
    splits = ("train", "val", "test")
    default_held_out = ("val", "test")
    photos = PhotoLayout(name=r"([^/]+/[^/]+/[^/]+)$")  # names repeat across classes and splits
    class_links = Path(__file__).with_name("sports100_links.tsv")

    def parts(self) -> list[Part]:
        return [Part("all", {"table": self.tree().find("sports.csv", mend=f"Download {_URL}")})]

    def read(self, part: Part) -> Iterator[pa.RecordBatch]:
        path = part.files["table"]
        table = read_table(path, ["filepaths", "labels", "data_set"]).with_columns(
            image=pl.col("filepaths").str.replace_all("\\", "/", literal=True),
            split=pl.col("data_set").str.to_lowercase().replace("valid", "val"),
        )
        if table.is_empty() or table["split"][-1] not in self.splits:
            raise truncated(path, "its last row has no split")
        classes = dict(table.group_by("split").agg(pl.col("labels").n_unique()).rows())
        for split in self.splits if table.height >= _ROWS_OF_A_RELEASE else ():
            if classes.get(split, 0) < classes.get("train", 0) - 1:  # one may be a bad row's
                raise truncated(path, f"its {split} rows lack classes")
        yield from batches(
            table,
            source_id=pl.col("image").fill_null("line " + pl.col(LINE).cast(pl.String)),
            photo_key="sports100:" + pl.col("image"),
            answer=pl.col("labels"),
            kind=pl.lit("sport"),
            problem=problem(
                malformed=~pl.col("split").fill_null("").is_in(self.splits),
                not_a_photo=~pl.col("image").str.contains(PHOTO_SUFFIX),  # it lists a shortcut
            ),
        )
