"""Listing the photos under a folder, loose or in archives."""

import errno
import functools
import itertools
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence, Set

import polars as pl
import pyarrow as pa

from oven.schemas.errors import InputError
from oven.schemas.output import LINKS, MANIFEST
from oven.schemas.photos import PhotoLayout
from oven.storage import archives, files, remote
from oven.storage.tree import PHOTO_SUFFIX, is_photo

_BATCH = 100_000
_IN_A_BUILD = {MANIFEST, LINKS, "data"}
_NO_INPUTS = (".work/", "__pycache__/")
# `stamp` changes when the photo does.
_FILES = pl.Schema(
    {"uri": pl.String(), "stamp": pl.String(), "packed": pl.Boolean(), "size": pl.Int64()}
)
LISTING = pl.Schema({**_FILES, "name": pl.String()})


def list_photos(
    root: str, layout: PhotoLayout, within: Set[str] | None = None, packed_too: bool = True
) -> Iterator[pl.DataFrame]:
    """Batches of the photos under `root`, in a fixed order, with their `name` by the layout.

    Of the folders and archives directly under it, only those named `within` are entered.
    """
    # The root's own name counts, so that it may be the very folder that the layout names.
    name = layout.name_of(f"{files.name_of(root)}/" + pl.col("uri"))
    if files.is_file(root):
        batches = _list_archive("", files.stamp(root), archives.catalog(root))
    else:
        batches = _list_folder(root, layout, within, packed_too)
    for batch in batches:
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
    copies = named_copies(pl.concat(found))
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


def named_copies(copies: pl.DataFrame) -> pl.DataFrame:
    """Of the files, `uri`, with the name of a wanted path, `image`, those that the path may mean.

    That is the file with this very path. Failing that, a path with an ending keeps to it.
    """
    image, uri = pl.col("image"), pl.col("uri")
    exact, others = copies.filter(image == uri), copies.filter(image != uri)
    wanted, found = (path.str.extract(PHOTO_SUFFIX).str.to_lowercase() for path in (image, uri))
    others = others.join(exact, on="image", how="anti").filter(wanted.is_null() | (wanted == found))
    return pl.concat([exact, others])


def _list_folder(
    root: str, layout: PhotoLayout, within: Set[str] | None, packed_too: bool
) -> Iterator[pl.DataFrame]:
    loose: list[tuple[str, str, bool, int]] = []
    packed: dict[str, str] = {}
    unpacked: set[str] = set()
    for uri, stamp, size in _files(root, _passing_over(layout, within)):
        if not is_photo(uri):
            if packed_too and archives.is_archive(uri):
                packed[uri] = stamp
            continue
        unpacked.add(files.parent_of(uri))
        try:
            stamp, size = (stamp, size) if stamp else files.stamp_and_size(f"{root}/{uri}")
            loose.append((uri, stamp, False, size))
        except OSError as error:
            if isinstance(error, FileNotFoundError) or error.errno == errno.ELOOP:
                continue  # a link to nothing is an absent photo
            raise
        if len(loose) == _BATCH:
            yield pl.DataFrame(loose, _FILES, orient="row")
            loose = []
    yield pl.DataFrame(loose, _FILES, orient="row")
    for uri, stamp in packed.items():
        # A pass over a compressed tar is not spent on one that lies unpacked beside itself.
        stem = archives.SUFFIX.sub("/", uri)
        if not archives.is_compressed_tar(uri) or not any(
            f"{folder}/".startswith(stem) for folder in unpacked
        ):
            stamp = stamp or files.stamp(f"{root}/{uri}")
            catalog = archives.catalog_unless_damaged(f"{root}/{uri}", stamp)
            yield from _list_archive(f"{uri}/", stamp, catalog)


def walk(root: str) -> Iterator[str]:
    """The paths of the files under a folder. Links are followed, but not in circles.

    Builds and their work folders are left out, since they may lie among their own inputs.
    """
    others = []  # a store's listing shows a folder to be a build only after its first files
    for path, _, _ in _files(root, _passing_over(PhotoLayout(), None)):
        if is_photo(path):
            yield path
        else:
            others.append(path)
    held: dict[str, set[str]] = {}
    for steps in (path.split("/") for path in others):
        for depth in (depth for depth in range(1, len(steps)) if steps[depth] in _IN_A_BUILD):
            held.setdefault("/".join(steps[:depth]), set()).add(steps[depth])
    builds = tuple(f"{folder}/" for folder, names in held.items() if names == _IN_A_BUILD)
    yield from (path for path in others if not path.startswith(builds))


def _passing_over(layout: PhotoLayout, within: Set[str] | None) -> Callable[[str], bool]:
    """A test of a path from the root. A folder's path ends in a slash."""
    entered = None if within is None else set(map(_folded, within))

    def passes_over(path: str) -> bool:
        above, _, name = path.removesuffix("/").rpartition("/")
        return not is_photo(path) and (
            path.endswith(_NO_INPUTS)
            or layout.ignores(name)
            or (entered is not None and not above and _folded(name) not in entered)
        )

    return passes_over


def _files(root: str, passes_over: Callable[[str], bool]) -> Iterator[tuple[str, str, int]]:
    """Each file's path from `root`, with its stamp and size if the listing gives them."""
    if not files.is_remote(root):
        return ((path, "", 0) for path in _walk(root, "", passes_over, ()))
    start = len(files.real_path(root)) + 1

    def is_left_out(path: str) -> bool:
        return bool(files.LITTER.search(path)) or passes_over(path)

    @functools.lru_cache(maxsize=1)
    def first_left_out(folder: str) -> str | None:
        downwards = itertools.accumulate(f"{step}/" for step in folder.split("/"))
        return next(filter(is_left_out, downwards), None) if folder else None

    def next_wanted(url: str) -> str:
        folder = first_left_out(files.parent_of(url[start:]))
        return f"{url[:start]}{folder[:-1]}0" if folder else url  # '0' sorts directly after '/'

    listed = ((e.path[start:], e.stamp, e.size) for e in remote.files_under(root, next_wanted))
    return (file for file in listed if not is_left_out(file[0]))


def _walk(
    root: str, prefix: str, passes_over: Callable[[str], bool], above: tuple[str, ...]
) -> Iterator[str]:
    folder = files.real_path(f"{root}/{prefix}")
    if folder in above:  # a link back up
        return
    entries = dict(files.scan(folder))
    if prefix and entries.keys() >= _IN_A_BUILD:
        return
    for name in sorted(entries):
        is_dir = entries[name]
        if not is_dir and (is_photo(name) or not passes_over(prefix + name)):
            yield prefix + name
        elif is_dir and not passes_over(f"{prefix}{name}/"):
            yield from _walk(root, f"{prefix}{name}/", passes_over, (*above, folder))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def survey(root: str) -> tuple[list[str], list[str]]:
    """Under a folder or archive: the folders that directly hold a photo, and the others' files."""
    paths = archives.catalog(root).collect()["name"] if files.is_file(root) else walk(root)
    folders, others = set(), []
    for path in paths:
        if is_photo(path):
            folders.add(files.parent_of(path))
        else:
            others.append(path)
    return sorted(folders), sorted(p for p in others if files.parent_of(p) not in folders)


def _list_archive(prefix: str, stamp: str, catalog: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    photos = catalog.filter(pl.col("name").str.contains(PHOTO_SUFFIX))
    listing = photos.select(
        uri=prefix + pl.col("name"), stamp=pl.lit(stamp), packed=True, size="size"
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
    places = archives.split_all(folders)
    stamps = files.files_among({h for h, _ in places.values() if archives.is_archive(h)})
    flat = files.names_in([folder for folder in folders if places[folder][0] not in stamps])
    members: dict[str, list[str]] = {}
    for holder, member in (place for place in places.values() if place[0] in stamps):
        names = None if member else archives.quick_names(holder, stamps[holder][0])
        if names and "/" not in "".join(names):
            flat[holder] = names
        else:
            members.setdefault(holder, []).append(member)
    lists = pl.Series(pa.array(flat.values(), pa.list_(pa.string())))
    found = [pl.DataFrame({"folder": pl.Series(list(flat), dtype=pl.String), "name": lists})]
    within = pl.col("name").str.extract(r"^(.*)/")
    for archive, wanted in members.items():
        inside = archives.catalog(archive, stamps[archive][0])
        if wanted != [""]:
            inside = inside.filter(within.fill_null("").is_in(wanted))
        folder_of = pl.concat_str(pl.lit(archive), within, separator="/", ignore_nulls=True)
        grouped = inside.group_by(folder=folder_of).agg(pl.col("name").str.extract("([^/]*)$"))
        found.append(grouped.collect())
    return pl.concat(found)
