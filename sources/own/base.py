"""What users' sources share: plain columns in, full records out."""

import posixpath
import unicodedata
from collections.abc import Mapping
from typing import ClassVar

import polars as pl
import pyarrow as pa

from oven.schemas.config import SourceSettings
from oven.schemas.errors import InputError
from oven.schemas.photos import PhotoLayout
from oven.schemas.qids import qid_number
from oven.schemas.records import KEY_PAIR_SCHEMA, SourceTrack
from oven.sources.base import Part, Source, batches
from oven.storage import archives, files
from oven.storage.tables import LINE, refuse_rows
from oven.storage.tree import PHOTO_ENDINGS

COLUMNS = (
    "image",
    "answer",
    "question",
    "entity_id",
    "split",
    "context",
    "kind",
    "source_id",
    "photo_key",
)
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "eval", "holdout"), "test"),
}
_COCO_PHOTO = r"(?i)(?:COCO_[a-z]+201[45]_|(?:train|val|test|unlabeled)2017/)0*(\d{1,7})\.jpg$"
_UNUSUAL_PATH = r"^/|^[A-Za-z]:/|//|(?:^|/)\.\.?/"


class OwnSource(Source):
    track: ClassVar[SourceTrack] = "both"
    splits = ("train", "val", "test")
    default_held_out = ("val", "test")
    extra_keys: ClassVar[tuple[str, ...]] = ("kind", "split")
    # The whole path tells photos apart, since every class may have its own 001.jpg.
    photos = PhotoLayout(name=rf"^[^/]*/(.+?)(?:\.(?:{PHOTO_ENDINGS}))?$")
    kind: ClassVar[str] = ""

    def __init__(self, name: str, settings: SourceSettings) -> None:
        super().__init__(name, settings)
        self.split = SPLIT_NAMES.get((settings.split or "train").lower())
        if self.split is None:
            raise InputError(
                f"sources.{name}.split is '{settings.split}'. Write train, val or test."
            )

    @property
    def image_root(self) -> str:
        path = self.settings.path
        is_a_list = files.is_file(path) and not archives.is_archive(path)
        return self.settings.image_root or (files.parent_of(path) if is_a_list else path)

    def as_records(self, rows: pl.DataFrame, origin: str) -> list[pa.RecordBatch]:
        """From `LINE` and any of `COLUMNS`, as clean text. `origin` names the rows in messages."""
        rows = rows.with_columns(
            (pl.col(name) if name in rows else pl.lit(None)).cast(pl.String).alias(name)
            for name in COLUMNS
        )
        given, written = qid_number(pl.col("entity_id")), pl.col("split").str.to_lowercase()
        split = written.replace_strict(SPLIT_NAMES, default=None, return_dtype=pl.String)
        is_key = pl.col("photo_key").str.contains(r"^\w+:.")
        for column, bad, mend in [
            ("entity_id", given.is_null(), "Write a QID such as Q42, or leave it empty."),
            ("split", split.is_null(), "Write train, val or test, or leave it empty."),
            ("photo_key", ~is_key, "Write a key such as coco:42, or leave it empty."),
        ]:
            if rows[column].count():
                refuse_rows(origin, rows, pl.col(column).is_not_null() & bad, column, mend)
        rows = rows.with_columns(image=self._relative(rows["image"]))
        image, own_kind = pl.col("image"), (self.settings.kind or self.kind).lower()
        asked = pl.concat_str(image, "kind", "question", separator=" | ", ignore_nulls=True)
        return batches(
            rows,
            source_id=pl.coalesce(
                "source_id",
                pl.when(image.is_not_null()).then(asked),
                "line " + pl.col(LINE).cast(pl.String),
            ),
            split=split.fill_null(self.split),
            answer=pl.coalesce("answer", "entity_id", pl.lit("")),
            kind=pl.col("kind").str.to_lowercase().fill_null(own_kind),
            given_id="Q" + given.cast(pl.String),
            photo_key=pl.coalesce(
                "photo_key", "coco:" + image.str.extract(_COCO_PHOTO), _key(self.name) + image
            ),
        )

    def key_pairs(self, part: Part, records: pl.DataFrame) -> pl.DataFrame:
        """One file is one photo, whichever sources list it and under whatever keys."""
        image, key = pl.col("image"), pl.col("photo_key")
        others = [_key(name) + steps + image for name, steps in self._shared_roots().items()]
        if not records["photo_key"].str.starts_with("file:").all():
            others.append(_key(self.name) + image)
        pairs = (records.select(key=key, same_as=other) for other in others)
        found = pl.concat([KEY_PAIR_SCHEMA.to_frame(), *pairs]).drop_nulls()
        return found.filter(pl.col("key") != pl.col("same_as")).unique()

    def fingerprinted(self) -> Mapping[str, object]:
        return {**super().fingerprinted(), "shared": self._shared_roots()}

    def _shared_roots(self) -> dict[str, str]:
        """Other sources whose folder of photos holds this one's, with the steps down from it."""
        own = f"{files.real_path(self.image_root)}/"
        return {
            name: unicodedata.normalize("NFC", own.removeprefix(root))
            for name, other in self.neighbours.items()
            if own.startswith(root := f"{files.real_path(other)}/")
            and (own != root or name < self.name)
        }

    def _relative(self, images: pl.Series) -> pl.Series:
        """Paths from `image_root`. One that leads elsewhere stays, and is a missing photo."""
        images = images.str.replace_all("\\", "/", literal=True)
        unusual = images.filter(images.str.contains(_UNUSUAL_PATH)).unique()
        root = unicodedata.normalize("NFC", self.image_root)
        inside = posixpath.normpath(root) + "/"
        whole = [posixpath.normpath(p if "://" in p else posixpath.join(root, p)) for p in unusual]
        short = [
            full.removeprefix(inside) if full.startswith(inside) else path
            for path, full in zip(unusual, whole, strict=True)
        ]
        return images.replace(unusual, pl.Series(short, dtype=pl.String)) if short else images


def _key(source: str) -> str:
    return f"file:{source}/"
