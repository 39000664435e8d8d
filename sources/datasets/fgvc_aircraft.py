"""FGVC-Aircraft (Maji et al. 2013). Each photo gives two records: its model and its maker."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa

from oven.schemas.photos import PhotoLayout
from oven.sources.base import Part, Source, batches, problem
from oven.sources.facts import MB, Count, Facts, files_of
from oven.sources.formats.text_lists import read_list, truncated

_HOME = "https://www.robots.ox.ac.uk/~vgg/data/fgvc-aircraft"
_MEND = f"Download fgvc-aircraft-2013b.tar.gz from {_HOME}/ into that folder."
_LEVELS = ("variant", "family", "manufacturer")

_file = files_of("fgvc_aircraft")
FACTS = Facts(
    licence="non-commercial research",
    counts=[Count(2 * 10_000, "two a photo")],
    required=[f"images_{n}_{split}.txt" for split in ("train", "val", "test") for n in _LEVELS],
    files=[
        _file(
            f"{_HOME}/archives/fgvc-aircraft-2013b-annotations.tar.gz",
            unpacked="fgvc-aircraft-2013b/data",
            rough_size=375_000,
        ),
        _file(
            f"{_HOME}/archives/fgvc-aircraft-2013b.tar.gz",
            holds="photos",
            unpacked="fgvc-aircraft-2013b/data/images",
            rough_size=2_750 * MB,
        ),
    ],
)


class FgvcAircraft(Source):
    track = "entity"
    splits = ("train", "val", "test")  # `trainval` only repeats the first two
    default_held_out = ("test",)
    # Food-101 has photos with the same numbers, so the folder counts.
    photos = PhotoLayout(
        name=r"(?:^[^/]*|images)/(\d{7})\.jpg$", crop_bottom=20
    )  # a copyright strip
    tars = "fgvc-aircraft*"
    class_links = Path(__file__).with_name("fgvc_aircraft_links.tsv")

    def parts(self) -> list[Part]:
        tree = self.tree()
        return [
            Part(split, {n: tree.find(f"images_{n}_{split}.txt", mend=_MEND) for n in _LEVELS})
            for split in self.splits
        ]

    def read(self, part: Part) -> Iterator[pa.RecordBatch]:
        lists = {
            level: read_list(path, rf"(?<id>\d{{7}})\s+(?<{level}>.+)", "1025794 707-320")
            for level, path in part.files.items()
        }
        longest = max(table.height for table in lists.values())
        for level, table in lists.items():
            if table.height < longest - 1:
                raise truncated(part.files[level], f"it has {table.height} lines of {longest}")
            *others, last = table[level].drop_nulls()
            if last not in others and any(other.startswith(last) for other in others[-1:]):
                raise truncated(part.files[level], f"its last label is '{last}'")
        photos = pl.concat(t.select("id") for t in lists.values()).drop_nulls().unique()
        for level, table in lists.items():
            photos = photos.join(table.select("id", level), on="id", how="left")
        labels = photos.select(_LEVELS).unique()
        names = pl.Series("text", [_model_names(*row) for row in labels.rows()], pl.String)
        models = photos.join(labels.with_columns(names), on=_LEVELS, nulls_equal=True)
        for slot, (table, level, kind) in enumerate(
            [(models, "variant", "aircraft"), (photos, "manufacturer", "manufacturer")]
        ):
            # A line without a readable id is a record too.
            stray = lists[level].filter(~pl.col("line").str.contains(r"^\d{7}\b")).select("line")
            yield from batches(
                pl.concat([table.with_columns(line="id"), stray], how="diagonal"),
                source_id=pl.col("line"),
                slot=pl.lit(slot),
                split=pl.lit(part.name),
                image="fgvc-aircraft-2013b/data/images/" + pl.col("id") + ".jpg",
                photo_key="aircraft:" + pl.col("id"),
                answer=pl.col(level),
                kind=pl.lit(kind),
                context=pl.lit("aircraft manufacturer" if slot else None),
                problem=problem(malformed=pl.col(level).is_null()),
            )


def _model_names(variant: str | None, family: str | None, maker: str | None) -> str:
    """Many variants mean little alone ('707-320'), so the maker and the family go with them."""
    maker = re.sub(r"(?<!British) (Aircraft|Aerospace|Aviation|Corporation).*", "", maker or "")
    names = []
    for model in filter(None, (variant, family)):
        names += [model] if model.startswith(maker) else [f"{maker} {model}", model]
    return ", ".join(name for name in dict.fromkeys(names) if name != maker)
