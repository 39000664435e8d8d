"""Listing the photos under a folder, loose or in archives."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from oven.schemas.photos import PhotoLayout
from oven.storage import archives, files
from oven.storage.tree import PHOTO_SUFFIX

_is_photo = re.compile(PHOTO_SUFFIX).search
_BATCH = 100_000
# `stamp` changes when the photo does.
_FILES = pl.Schema({"uri": pl.String(), "stamp": pl.String(), "packed": pl.Boolean()})
LISTING = pl.Schema({**_FILES, "name": pl.String()})


def list_photos(root: str, layout: PhotoLayout) -> Iterator[pl.DataFrame]:
    """Batches of the photos under `root`, in a fixed order, with their `name` by the layout."""
    # The root's own name counts, so that it may be the very folder that the layout names.
    name = layout.name_of(f"{files.name_of(root)}/" + pl.col("uri"))
    for batch in _list_archive(root, "") if files.is_file(root) else _list_folder(root, layout):
        yield batch.with_columns(name=name).drop_nulls("name")


def best_copies(listing: pl.DataFrame) -> pl.DataFrame:
    """One file for each name: a loose one before a packed one, then the shallowest."""
    depth = pl.col("uri").str.count_matches("/", literal=True)
    return listing.sort("packed", depth, "uri").unique("name", keep="first")


def _list_folder(root: str, layout: PhotoLayout) -> Iterator[pl.DataFrame]:
    loose: list[tuple[str, str, bool]] = []
    packed: list[str] = []
    unpacked: set[str] = set()
    for uri in _walk(root, "", layout, ()):
        if archives.is_archive(uri):
            packed.append(uri)
            continue
        unpacked.add(files.parent_of(uri))
        try:
            loose.append((uri, files.stamp(f"{root}/{uri}"), False))
        except FileNotFoundError:  # a link to nothing is an absent photo
            continue
        if len(loose) == _BATCH:
            yield pl.DataFrame(loose, _FILES, orient="row")
            loose = []
    yield pl.DataFrame(loose, _FILES, orient="row")
    for uri in packed:
        # A pass over a compressed tar is not spent on one that lies unpacked beside itself.
        stem = archives.SUFFIX.sub("/", uri)
        if not archives.is_compressed_tar(uri) or not any(
            f"{folder}/".startswith(stem) for folder in unpacked
        ):
            yield from _list_archive(f"{root}/{uri}", f"{uri}/")


def _walk(root: str, prefix: str, layout: PhotoLayout, above: tuple[str, ...]) -> Iterator[str]:
    folder = files.real_path(f"{root}/{prefix}")
    if folder in above:  # a link back up
        return
    for name, is_dir in sorted(files.scan(folder)):
        if not is_dir and _is_photo(name):
            yield prefix + name
        elif layout.ignores(name):
            continue
        elif is_dir:
            yield from _walk(root, f"{prefix}{name}/", layout, (*above, folder))
        elif archives.is_archive(name):
            yield prefix + name


def _list_archive(archive: str, prefix: str) -> Iterator[pl.DataFrame]:
    photos = archives.catalog(archive).filter(pl.col("name").str.contains(PHOTO_SUFFIX))
    listing = photos.select(
        uri=prefix + pl.col("name"), stamp=pl.lit(files.stamp(archive)), packed=True
    )
    yield from listing.collect_batches(chunk_size=_BATCH)


def files_in(folders: Sequence[str]) -> pl.Series:
    """The paths of the files directly in `folders`, which may be archives or lie in one."""
    loose: list[str] = []
    members: dict[str, list[str]] = {}
    for folder in folders:
        holder, member = archives.split(folder)
        if files.is_file(holder):
            members.setdefault(holder, []).append(member)
        else:
            loose += [f"{folder}/{name}" for name, is_dir in files.scan(folder) if not is_dir]
    found = [pl.Series("path", loose, pl.String)]
    for archive, wanted in members.items():
        inside = archives.catalog(archive)
        if wanted != [""]:
            inside = inside.filter(pl.col("name").str.extract(r"^(.*)/").is_in(wanted))
        found.append(inside.select(path=f"{archive}/" + pl.col("name")).collect().to_series())
    return pl.concat(found).sort()
