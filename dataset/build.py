"""Opening a finished build."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
import pyarrow as pa
import pydantic
from PIL import Image

from oven.dataset.photos import PhotoOpener, Roots
from oven.dataset.shared_entities import shared_entities
from oven.schemas import output
from oven.schemas.audit import VERDICT_SCHEMA
from oven.schemas.config import UserPath, resolve_path
from oven.schemas.errors import InputError
from oven.schemas.output import Manifest
from oven.storage import files
from oven.storage.inputs import read_bytes
from oven.storage.parquet import read_frame


@dataclass(frozen=True)
class Build:
    """A finished build, from `open_build`. It stands for its `path` wherever a path is taken."""

    path: str
    manifest: Manifest
    roots: Roots = None

    def __fspath__(self) -> str:
        return self.path

    def shards(self, track: str | None = None, side: str | None = None) -> list[str]:
        """The names of the data files, all or of one track or side."""
        pattern = re.compile(rf"data/{track or '[a-z]+'}_{side or '[a-z]+'}-")
        return [name for name in self.manifest.outputs if pattern.match(name)]

    def human_shards(self) -> list[str]:
        return [name for name in self.manifest.outputs if name.startswith("data/human-")]

    def human_rows(self) -> pl.DataFrame:
        """Reviewed copies of test rows, with ids of their own. `rows` leaves them out."""
        return self._rows_of(self.human_shards())

    def rejected_files(self) -> list[str]:
        return [name for name in self.manifest.outputs if name.startswith("rejected/")]

    def read(self, name: str, columns: list[str] | None = None) -> pl.DataFrame:
        return read_frame(f"{self.path}/{name}", columns)

    def rows(self, track: str | None = None, side: str | None = None) -> pl.DataFrame:
        """The written rows, in memory, without embedded photos."""
        return self._rows_of(self.shards(track, side))

    def _rows_of(self, names: list[str]) -> pl.DataFrame:
        shards = [self.read(name, output.ROW_SCHEMA.names) for name in names]
        return pl.concat(shards) if shards else pl.DataFrame(output.ROW_SCHEMA.empty_table())

    def entity_ids(self) -> pl.Series:
        """Of all written rows, each once."""
        found = (self.read(name, ["entity_id"]).unique() for name in self.shards())
        return pl.concat(found)["entity_id"].unique().sort()

    def rejected(self) -> pl.DataFrame:
        return pl.concat(map(self.read, self.rejected_files()))

    def links(self) -> pl.DataFrame:
        return self.read(output.LINKS)

    def shared_entities(self) -> pl.DataFrame:
        """Each entity that several `classes` of one source are linked to."""
        return shared_entities(self.links())

    def photos(self) -> pl.DataFrame:
        return self.read(output.PHOTOS)

    def relatives(self) -> pl.DataFrame:
        """Each label's entity, and the broader ones that its photos show. Version 1 has none."""
        if self.manifest.format_version < 2:
            return pl.DataFrame(output.RELATIVE_SCHEMA.empty_table())
        return self.read(output.RELATIVES)

    def class_photos(self) -> pl.DataFrame:
        """A few photos of each class, linked or not, for `open_photo`. Version 1 has none."""
        return self._optional(output.CLASS_PHOTOS, output.CLASS_PHOTO_SCHEMA)

    def verdicts(self) -> pl.DataFrame:
        """The table that the config's `audit` named, or an empty one."""
        return self._optional(output.AUDIT, VERDICT_SCHEMA)

    def _optional(self, name: str, schema: pa.Schema) -> pl.DataFrame:
        if name in self.manifest.outputs:
            return self.read(name, schema.names)
        return pl.DataFrame(schema.empty_table())

    def open_photo(self, row: Mapping[str, Any]) -> Image.Image:
        """A row's photo, upright and in RGB, whether it is embedded, loose or in an archive."""
        return self._opener.open(row)

    @functools.cached_property
    def _opener(self) -> PhotoOpener:
        return PhotoOpener(self, self.roots)


def is_build(path: str) -> bool:
    return files.is_file(f"{path}/{output.MANIFEST}")


def open_build(path: UserPath, roots: Roots = None) -> Build:
    """Open the build at `path`.

    `roots` says where the photos have moved: one folder for all, or a folder for each source. A
    `Build` that is opened again keeps its roots, unless others are given.
    """
    if isinstance(path, Build):
        roots = roots or path.roots
    folder = resolve_path(path)
    name = f"{folder}/{output.MANIFEST}"
    if not is_build(folder):
        raise InputError(
            f"{folder} is not a finished build: it has no {output.MANIFEST}. "
            "Name the folder that `oven build` wrote."
        )
    try:
        manifest = Manifest.model_validate_json(read_bytes(name))
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "top level"
        raise InputError(
            f"{name} is not a manifest that this version reads ({place}: {fault['msg']}). "
            "Build again, or upgrade oven-pipeline."
        ) from None
    if manifest.format_version > output.FORMAT_VERSION:
        raise InputError(f"{folder} was written by a newer oven-pipeline. Upgrade to open it.")
    return Build(folder, manifest, roots)
