"""Opening the photo of a row, or a class photo, in any `images` mode."""

import functools
import itertools
import json
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import polars as pl
import pyarrow.parquet as pq
from PIL import Image

from oven.dataset.perceptual_hash import BITS_BYTES, RECORD_BYTES, still_shows
from oven.schemas import output
from oven.schemas.config import UserPath, resolve_path
from oven.schemas.errors import InputError
from oven.schemas.hashing import fingerprint, hash_text, hash_texts, parse_ids
from oven.storage import archives, files
from oven.storage.cache import cached_folder
from oven.storage.inputs import read_bytes
from oven.storage.parquet import read_row_groups
from oven.storage.photos import pictures
from oven.storage.photos.listing import list_photos, match_photos
from oven.storage.photos.reading import compressed_holders, open_pack, read_photo, write_pack

if TYPE_CHECKING:
    from oven.dataset.build import Build

Roots = UserPath | Mapping[str, UserPath] | None
Row = Mapping[str, Any]
Place = tuple[str, int, int]  # a data file, a row group and a row
T = TypeVar("T")


class PhotoOpener:
    def __init__(self, build: "Build", roots: Roots) -> None:
        self._build, self._roots = build, roots
        self._places: dict[str, dict[str, str]] = {}  # by source: image_uri, and where it is now
        self._packs: dict[tuple[str, str], str] = {}

    def open(self, row: Row) -> Image.Image:
        embedded = row.get("image")
        if isinstance(embedded, Image.Image):
            return embedded.convert("RGB")
        return self._converted(row, pictures.decode)

    def jpeg(self, row: Row) -> bytes:
        """`open`'s picture as a JPEG. One that needs no change keeps its bytes."""
        return self._converted(row, pictures.as_jpeg)

    def _converted(self, row: Row, convert: Callable[[bytes, int], T]) -> T:
        embedded = row.get("image")
        if embedded or self._build.manifest.settings["images"] == "embed":
            return convert(embedded["bytes"] if embedded else self._embedded(row), 0)
        source, uri = row["source"], row["image_uri"]
        layout = self._build.manifest.sources[source].photos
        try:
            data = self._read(source, uri)
            is_hashed = self._build.manifest.settings["images"] != "skip"
            if is_hashed and not still_shows(data, self._hash_of(row)):
                raise InputError(
                    f"{source}: {uri} under {self._root_of[source]} is not the picture that the "
                    "build checked for leaks. Put that one back, or build again."
                )
            return convert(data, layout.crop_bottom)
        except pictures.BadPhoto as error:
            raise InputError(f"{source}: {uri}: {error}. Download it again.") from None

    def _hash_of(self, row: Row) -> bytes | None:
        if (number := self._class_photo_number(row)) is not None:
            digits = self._class_photos["perceptual_hash"][number]
            return digits and bytes.fromhex(digits)
        if "image_id" in row:
            image = parse_ids(pl.Series([row["image_id"]]))[0]
        else:
            file = hash_text(f"{row['source']}/{row['image_uri']}")
            image = self._value_at(self._images_by_file, file, row)
        hashed: bytes | None = self._value_at(self._hashes, image, row)
        return hashed

    def _class_photo_number(self, row: Row) -> int | None:
        if row.get("data_id"):
            return None
        return self._class_photo_numbers.get((row["source"], row["image_uri"]))

    @functools.cached_property
    def _class_photos(self) -> pl.DataFrame:
        return self._build.class_photos()

    @functools.cached_property
    def _class_photo_numbers(self) -> dict[tuple[str, ...], int]:
        places = self._class_photos.select("source", "image_uri").iter_rows()
        return {place: number for number, place in enumerate(places)}

    @functools.cached_property
    def _class_photo_places(self) -> list[Place]:
        groups = read_row_groups(f"{self._build.path}/{output.CLASS_PHOTOS}", ["source"])
        return [
            (output.CLASS_PHOTOS, group, row)
            for group, rows in enumerate(groups)
            for row in range(rows.height)
        ]

    def _value_at(self, index: pl.DataFrame, key: int, row: Row) -> Any:
        keys = index["key"].to_numpy()
        place = int(keys.searchsorted(np.uint64(key)))
        if place == len(keys) or keys[place] != np.uint64(key):
            raise InputError(f"{self._build.path} has no row with the photo {row['image_uri']}.")
        return index["value"][place]

    @functools.cached_property
    def _hashes(self) -> pl.DataFrame:
        """By image. Of the usual hash, which is one record, only the bits need keeping."""
        digits = pl.col("perceptual_hash")
        is_usual = digits.str.len_bytes() == 2 * RECORD_BYTES
        kept = pl.when(is_usual).then(digits.str.tail(2 * BITS_BYTES)).otherwise(digits)
        path = f"{self._build.path}/{output.PHOTOS}"
        return _index(
            part.select(key=parse_ids(part["image_id"]), value=kept.str.decode("hex"))
            for part in read_row_groups(path, ["image_id", "perceptual_hash"])
        )

    @functools.cached_property
    def _images_by_file(self) -> pl.DataFrame:
        columns = ["image_id", "source", "image_uri"]
        return _index(
            rows.select(
                key=hash_texts(rows["source"] + "/" + rows["image_uri"]),
                value=parse_ids(rows["image_id"]),
            )
            for rows in (self._build.read(name, columns) for name in self._build.shards())
        )

    def _read(self, source: str, uri: str) -> bytes:
        root = self._root_of[source]
        path = f"{root}/{uri}"
        if source not in self._places:
            if not archives.compressed_tar_of(path):
                try:
                    return read_photo(path)
                except (FileNotFoundError, NotADirectoryError):
                    pass  # repackaged, or the build never looked for it
            self._places[source] = self._locate(source, root)
        if uri not in self._places[source]:
            raise InputError(
                f"{source}: {uri} is not under {root}. "
                "Say where the photos are now, with `roots` or --roots, or build again."
            )
        path = f"{root}/{self._places[source][uri]}"
        if holder := archives.compressed_tar_of(path):
            return open_pack(self._pack(source, root, holder)).read(path)
        return read_photo(path)

    def _locate(self, source: str, root: str) -> dict[str, str]:
        """Match the build's photos by their names, as a build does."""
        if not files.is_folder(root) and not files.is_file(root):
            return {}
        layout = self._build.manifest.sources[source].photos
        columns = ["source", "image_uri"]
        shards = (self._build.read(name, columns) for name in self._build.shards())
        tables = itertools.chain(shards, [self._class_photos.select(columns)])
        wanted = pl.concat(table.filter(source=source) for table in tables).unique("image_uri")
        name = layout.name_of(f"{files.name_of(self._recorded[source])}/" + pl.col("image_uri"))
        wanted = wanted.select(image="image_uri", name=name)
        found = match_photos(wanted, list_photos(root, layout), root)
        return dict(found.select("image", "uri").iter_rows())

    def _pack(self, source: str, root: str, archive: str) -> str:
        """A compressed tar is read once, and the build's photos in it are kept in the cache."""
        if (source, archive) not in self._packs:
            uris = pl.Series(sorted(self._places[source].values()))
            paths = (f"{root}/" + uris).filter(compressed_holders(root, uris) == archive).to_list()
            folder = cached_folder(
                "photos",
                fingerprint(paths, files.stamp(archive)),
                lambda folder: write_pack(f"{folder}/pack", archive, paths),
            )
            self._packs[source, archive] = f"{folder}/pack"
        return self._packs[source, archive]

    @functools.cached_property
    def _recorded(self) -> dict[str, str]:
        """Where each source's photos were. A shared build may come without run.json."""
        path = f"{self._build.path}/{output.RUN}"
        run = json.loads(read_bytes(path))["sources"] if files.is_file(path) else {}
        return {
            name: run[name]["image_root"] if name in run else f"/{name}"
            for name in self._build.manifest.sources
        }

    @functools.cached_property
    def _root_of(self) -> dict[str, str]:
        if isinstance(self._roots, Mapping):
            return self._recorded | {name: resolve_path(p) for name, p in self._roots.items()}
        if self._roots is None:
            return self._recorded
        return {
            name: _moved(old, resolve_path(self._roots)) for name, old in self._recorded.items()
        }

    def _embedded(self, row: Row) -> bytes:
        if (number := self._class_photo_number(row)) is not None:
            return self._picture_at(*self._class_photo_places[number])
        data_id = row["data_id"]
        return self._picture_at(*self._human_places.get(data_id) or self._place_of(data_id))

    def _picture_at(self, name: str, group: int, row: int) -> bytes:
        with files.open_read(f"{self._build.path}/{name}") as file:
            column = pq.ParquetFile(file).read_row_group(group, ["image"], use_threads=False)[0]
        return bytes(column[row]["bytes"].as_py())

    def _place_of(self, data_id: str) -> Place:
        ids, places = self._embedded_index
        (wanted,) = parse_ids(pl.Series([data_id]))
        found = ids.searchsorted(wanted)
        if found == len(ids) or ids[found] != wanted:
            raise InputError(f"{self._build.path} has no row {data_id}.")
        shard, group, row = places[found].tolist()
        return self._build.shards()[shard], group, row

    @functools.cached_property
    def _human_places(self) -> dict[str, Place]:
        return {
            data_id: (name, group, row)
            for name in self._build.human_shards()
            for group, rows in enumerate(read_row_groups(f"{self._build.path}/{name}", ["data_id"]))
            for row, data_id in enumerate(rows["data_id"])
        }

    @functools.cached_property
    def _embedded_index(self) -> tuple[np.ndarray, np.ndarray]:
        """Sorted ids, and for each its shard, row group and row."""
        ids, places = [], []
        for shard, name in enumerate(self._build.shards()):
            for group, rows in enumerate(
                read_row_groups(f"{self._build.path}/{name}", ["data_id"])
            ):
                ids.append(parse_ids(rows["data_id"]))
                places.append(
                    np.array([(shard, group, row) for row in range(rows.height)], np.int32)
                )
        order = np.argsort(np.concatenate(ids))
        return np.concatenate(ids)[order], np.concatenate(places)[order]


def _index(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(parts).sort("key").rechunk()


def _moved(old: str, new_parent: str) -> str:
    """The longest end of the old path that exists under the new folder, or else that folder."""
    steps = old.strip("/").split("/")
    paths = ("/".join([new_parent, *steps[start:]]) for start in range(len(steps)))
    return next((p for p in paths if files.is_folder(p) or files.is_file(p)), new_parent)
