"""What every adapter is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import polars as pl
import pyarrow as pa

from oven.schemas.config import SourceSettings
from oven.schemas.photos import PhotoLayout
from oven.schemas.reasons import Reason
from oven.schemas.records import KEY_PAIR_SCHEMA, RECORD_SCHEMA, SourceTrack
from oven.storage.tree import Tree


@dataclass(frozen=True)
class Part:
    """A piece of a source that one worker reads alone, in bounded memory.

    Its records may depend only on what it lists, because that is what the cache watches.
    """

    name: str
    files: Mapping[str, str]  # by role; the main one first
    spans: Mapping[str, list[tuple[int, int]]] = field(default_factory=dict)  # bytes, by role
    folders: tuple[str, ...] = ()  # whose file names are the records
    details: Mapping[str, Any] = field(default_factory=dict)  # anything else, as JSON values


class Source(ABC):
    """An adapter that yields Arrow batches. It has `track`, `splits`, `parts` and `read`."""

    track: ClassVar[SourceTrack]
    splits: ClassVar[tuple[str, ...]]  # the source's own
    default_held_out: ClassVar[tuple[str, ...]] = ()
    photos: ClassVar[PhotoLayout] = PhotoLayout()
    tars: str = ""  # a glob for the large tars that hold annotations
    extra_keys: ClassVar[tuple[str, ...]] = ()  # config keys that only some sources take
    templates: ClassVar[Sequence[str]] = ()  # questions for its labels, instead of ours
    class_links: ClassVar[Path | None] = None  # a table of its classes' Wikipedia titles

    def __init__(self, name: str, settings: SourceSettings) -> None:
        self.name = name
        self.settings = settings
        self.neighbours: dict[str, str] = {}  # the `image_root` of the users' other sources

    @property
    def held_out(self) -> list[str]:
        chosen = self.settings.held_out
        return sorted(set(self.default_held_out if chosen is None else chosen))

    @property
    def image_root(self) -> str:
        return self.settings.image_root or self.settings.path

    @property
    def own_templates(self) -> list[str]:
        own = [self.templates] if isinstance(self.templates, str) else self.templates
        return list(self.settings.templates or own)

    def fingerprinted(self) -> Mapping[str, object]:
        """All that its records and questions depend on, besides our code and its parts."""
        settings = self.settings.model_dump(exclude={"path", "image_data", "classes"})
        return settings | {"held_out": self.held_out, "image_root": self.image_root}

    def photo_folders(self) -> set[str] | None:
        """The folders directly under `image_root` that hold its photos, or None for all."""
        return None

    def tree(self) -> Tree:
        return Tree(self.settings.path, self.tars)

    @abstractmethod
    def parts(self) -> list[Part]:
        """Find the files, refuse wrong ones, and divide the work."""

    @abstractmethod
    def read(self, part: Part) -> Iterator[pa.RecordBatch]:
        """Every record of the part. A bad one is emitted with its `problem`, never dropped."""

    def notes(self, parts: list[Part]) -> list[str]:
        """What it inferred from its files. Builds keep these, so they hold no absolute path."""
        return []

    def notes_on(self, part: Part, records: pl.DataFrame) -> list[str]:
        """As `notes`, for what shows only in the records."""
        return []

    def key_pairs(self, part: Part, records: pl.DataFrame) -> pl.DataFrame:
        """Pairs of keys that name one photo, for a source that shares photos with others."""
        return KEY_PAIR_SCHEMA.to_frame()


def batches(frame: pl.DataFrame, **columns: pl.Expr | Reason) -> list[pa.RecordBatch]:
    """Records from the columns of `frame` and the given `columns`. Others are null."""
    frame = frame.with_columns(
        **{name: pl.lit(c.value) if isinstance(c, Reason) else c for name, c in columns.items()}
    )
    records = frame.with_columns(
        (pl.col(name) if name in frame else pl.lit(0 if name == "slot" else None))
        .cast(dtype)
        .alias(name)
        for name, dtype in RECORD_SCHEMA.items()
    ).select(RECORD_SCHEMA.names())
    table = records.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
    return list(table.to_batches())


def problem(**conditions: pl.Expr) -> pl.Expr:
    """The first reason whose condition holds, or null."""
    return pl.coalesce(pl.when(c).then(pl.lit(Reason(r).value)) for r, c in conditions.items())
