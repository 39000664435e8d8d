"""Listing the photos under a folder, loose or in archives."""

import functools
import itertools
import unicodedata
from collections.abc import Iterable, Iterator, Sequence, Set

import polars as pl
import pyarrow as pa

from oven.schemas.errors import InputError
from oven.schemas.photos import PhotoLayout
from oven.storage import archives, files
from oven.storage.tree import PHOTO_SUFFIX, is_photo

_BATCH = 100_000
# `stamp` changes when the photo does.
_FILES = pl.Schema(
    {"uri": pl.String(), "stamp": pl.String(), "packed": pl.Boolean(), "size": pl.Int64()}
)
LISTING = pl.Schema({**_FILES, "name": pl.String()})


def list_photos(
    root: str, layout: PhotoLayout, within: Set[str] | None = None
) -> Iterator[pl.DataFrame]:
    """Batches of the photos under `root`, in a fixed order, with their `name` by the layout.

    Of the folders and archives directly under it, only those named `within` are entered.
    """
    # The root's own name counts, so that it may be the very folder that the layout names.
    name = layout.name_of(f"{files.name_of(root)}/" + pl.col("uri"))
    for batch in (
        _list_archive(root, "") if files.is_file(root) else _list_folder(root, layout, within)
    ):
        yield batch.with_columns(name=name).drop_nulls("name")


def match_photos(wanted: pl.DataFrame, listings: Iterable[pl.DataFrame], root: str) -> pl.DataFrame:
    """The `uri` and `stamp` for each wanted `image` path, by its `name`.

    Of several copies, the one whose path ends most like the wanted one wins, then a loose one, then
    the shallowest.
    """
    wanted = wanted.select("image", "name").unique()
    found = (
        wanted.join(listing, on="name")
        for listing in itertools.chain([LISTING.to_frame()], listings)
    )
    copies = pl.concat(found)
    several = copies["image"].is_duplicated()
    ends = [pl.col(column).str.split("/") for column in ("image", "uri")]
    unlike = pl.sum_horizontal(ends[0].list.tail(n) != ends[1].list.tail(n) for n in (1, 2, 3))
    rivals = copies.filter(several).with_columns(unlike=unlike, depth=ends[1].list.len())
    for column in ("unlike", "packed", "depth"):
        rivals = rivals.filter(pl.col(column) == pl.col(column).min().over("image"))
    rivals = rivals.sort("image", "uri")
    if (tied := rivals.filter(pl.col("size").n_unique().over("image") > 1)["uri"]).len():
        raise InputError(
            f"{root}: {tied[0]} and {tied[1]} differ, and either could be meant. Remove one, or "
            "set `image_root` to the folder of the right one."
        )
    best = rivals.filter(pl.col("image").is_first_distinct())
    return pl.concat(t.select("image", "uri", "stamp") for t in (copies.filter(~several), best))


def _list_folder(root: str, layout: PhotoLayout, within: Set[str] | None) -> Iterator[pl.DataFrame]:
    loose: list[tuple[str, str, bool, int]] = []
    packed: list[str] = []
    unpacked: set[str] = set()
    stamps_in = functools.lru_cache(maxsize=8)(files.stamps_in)
    for uri in _walk(root, "", layout, (), within):
        if archives.is_archive(uri):
            packed.append(uri)
            continue
        unpacked.add(files.parent_of(uri))
        try:
            stamp, size = stamps_in(files.parent_of(f"{root}/{uri}"))(files.name_of(uri))
            loose.append((uri, stamp, False, size))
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


def _walk(
    root: str,
    prefix: str,
    layout: PhotoLayout,
    above: tuple[str, ...],
    within: Set[str] | None = None,
) -> Iterator[str]:
    folder = files.real_path(f"{root}/{prefix}")
    if folder in above:  # a link back up
        return
    entered = None if within is None else set(map(_folded, within))
    for name, is_dir in sorted(files.scan(folder)):
        if not is_dir and is_photo(name):
            yield prefix + name
        elif layout.ignores(name) or (entered is not None and _folded(name) not in entered):
            continue
        elif is_dir:
            yield from _walk(root, f"{prefix}{name}/", layout, (*above, folder))
        elif archives.is_archive(name):
            yield prefix + name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def folders_of_photos(root: str) -> list[str]:
    """The folders under a folder or archive that directly hold a photo, as paths from it."""
    if files.is_file(root):
        return sorted({files.parent_of(uri) for b in _list_archive(root, "") for uri in b["uri"]})
    uris = _walk(root, "", PhotoLayout(), ())
    return sorted({files.parent_of(uri) for uri in uris if is_photo(uri)})


def _list_archive(archive: str, prefix: str) -> Iterator[pl.DataFrame]:
    photos = archives.catalog(archive).filter(pl.col("name").str.contains(PHOTO_SUFFIX))
    listing = photos.select(
        uri=prefix + pl.col("name"), stamp=pl.lit(files.stamp(archive)), packed=True, size="size"
    )
    yield from listing.collect_batches(chunk_size=_BATCH)


def files_in(folders: Sequence[str]) -> pl.Series:
    """The sorted paths of the files in `folders`."""
    listed = names_by_folder(folders).explode("name").drop_nulls()
    return (listed["folder"] + "/" + listed["name"]).alias("path").sort()


def names_by_folder(folders: Sequence[str]) -> pl.DataFrame:
    """Each `folder`, with a list of its files' names in `name`.

    A folder may lie in an archive. A whole archive stands for all the folders in it.
    """
    flat: dict[str, list[str]] = {}
    members: dict[str, list[str]] = {}
    for folder in folders:
        holder, member = archives.split(folder)
        if not files.is_file(holder):
            flat[folder] = [name for name, is_dir in files.scan(folder) if not is_dir]
        elif not member and (names := archives.quick_names(holder)) and "/" not in "".join(names):
            flat[folder] = names
        else:
            members.setdefault(holder, []).append(member)
    lists = pl.Series(pa.array(flat.values(), pa.list_(pa.string())))
    found = [pl.DataFrame({"folder": pl.Series(list(flat), dtype=pl.String), "name": lists})]
    within = pl.col("name").str.extract(r"^(.*)/")
    for archive, wanted in members.items():
        inside = archives.catalog(archive)
        if wanted != [""]:
            inside = inside.filter(within.fill_null("").is_in(wanted))
        folder_of = pl.concat_str(pl.lit(archive), within, separator="/", ignore_nulls=True)
        grouped = inside.group_by(folder=folder_of).agg(pl.col("name").str.extract("([^/]*)$"))
        found.append(grouped.collect())
    return pl.concat(found)
