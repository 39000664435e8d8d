"""Which file a photo's path names, however it is spelled, and whether or not the file is there."""

import contextlib
import itertools
import os
import posixpath
import re
from collections.abc import Iterable, Iterator

import polars as pl

from oven.storage import files
from oven.storage.parquet import compact
from oven.storage.photos.listing import named_copies
from oven.storage.tree import PHOTO_SUFFIX, is_photo

_is_not_utf8 = re.compile("[\udc80-\udcff]").search
_BATCH = 100_000
_KNOWN = pl.Schema({"uri": pl.String(), "file": pl.String()})


def folder_of(path: pl.Expr) -> pl.Expr:
    return path.str.strip_suffix(name_of(path)).str.strip_suffix("/")


def name_of(path: pl.Expr) -> pl.Expr:
    return path.str.split("/").list.last()


def bare(path: pl.Expr) -> pl.Expr:
    """Without its ending and its letter case, in which two spellings of a path may differ."""
    wide = pl.when(path.str.len_bytes() > path.str.len_chars()).then(path)  # ASCII has one form
    return (
        wide.str.normalize("NFC").fill_null(path).str.to_lowercase().str.replace(PHOTO_SUFFIX, "")
    )


def in_real_folders(paths: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each absolute path with the links in its folder followed, and those folders."""
    path, name = pl.col("path"), pl.col("name")
    steps = paths.to_frame("path").with_columns(name=name_of(path))
    steps = steps.with_columns(folder=path.str.strip_suffix(name).str.strip_suffix("/"))
    given = steps["folder"].unique()
    real = pl.Series(map(_real_folder, given), dtype=pl.String)
    folder = pl.col("folder").replace_strict(given, real, return_dtype=pl.String)
    return steps.select(folder + "/" + name).to_series(), real


def linked_places(folders: Iterable[str]) -> pl.Series:
    """The `bare` paths of the folders' photos that are links of either kind, and their targets."""
    found = []
    for path, target in _photos_in(folders):
        with contextlib.suppress(OSError):
            found += [path, target] if path != target or os.stat(path).st_nlink > 1 else []
    return pl.select(bare(pl.lit(pl.Series(found, dtype=pl.String)))).to_series()


def files_named(paths: pl.Series) -> pl.DataFrame:
    """For each absolute `path`, its `file` with links followed, and whether that `is_there`.

    A path without an ending may name several. Where a file is absent, the paths stand in for it.
    """
    path, image = pl.col("path"), pl.col("image")
    real, folders = in_real_folders(paths := paths.unique())
    wanted = pl.DataFrame({"path": paths, "image": real}).with_columns(name=bare(image))
    listed, known = _photos_in(set(folders)), [_KNOWN.to_frame()]
    is_wanted = bare(pl.col("uri")).is_in(wanted["name"].implode())
    while batch := list(itertools.islice(listed, max(_BATCH, wanted.height))):
        known.append(compact(pl.DataFrame(batch, _KNOWN, orient="row").filter(is_wanted)))
    found = [_matches(wanted, pl.concat(known).with_columns(is_there=True))]
    wanted, is_alone = wanted.join(found[0], on="path", how="anti"), pl.col("name").is_unique()
    found.append(wanted.filter(is_alone).select(path, file=image, is_there=False))
    for chosen in (image.str.contains(PHOTO_SUFFIX), pl.lit(True)):
        wanted = wanted.join(found[-1], on="path", how="anti")
        absent = wanted.filter(chosen).group_by(uri=image.str.to_lowercase()).agg(file=image.min())
        found.append(_matches(wanted, absent.with_columns(uri="file", is_there=False)))
    return pl.concat(found)


def hard_links(paths: pl.Series) -> pl.DataFrame:
    """Each local `file` that may be a hard link to another of them, and its `inode`."""
    wanted, listed = set(paths), []
    for folder in set(map(files.parent_of, wanted)):
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            listed += [
                (p, str(e.inode())) for e in entries if (p := f"{folder}/{e.name}") in wanted
            ]
    # A listing gives the numbers for free, but they repeat across disks, and some mounts fake them.
    schema, linked = {"file": pl.String, "inode": pl.String}, []
    alike = pl.DataFrame(listed, schema, orient="row").filter(pl.col("inode").is_duplicated())
    for path in alike["file"]:
        with contextlib.suppress(OSError):
            if (status := os.stat(path)).st_nlink > 1:
                linked.append((path, f"{status.st_dev}:{status.st_ino}"))
    return pl.DataFrame(linked, schema, orient="row")


def _matches(wanted: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    copies = wanted.join(known.with_columns(name=bare(pl.col("uri"))), on="name")
    return named_copies(copies).select("path", "file", "is_there").unique()


def _real_folder(folder: str) -> str:
    if files.is_remote(folder) or "\0" in folder:
        start, mark, rest = folder.rpartition("://")
        return start + mark + posixpath.normpath(rest)
    return files.real_path(folder or "/").rstrip("/")


def _photos_in(folders: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each photo's path and where it leads, in those folders that are local and exist."""
    for folder in folders:
        with contextlib.suppress(OSError, ValueError), os.scandir(folder) as entries:
            for entry in (entry for entry in entries if is_photo(entry.name)):
                path = f"{folder}/{entry.name}"
                target = files.real_path(path) if entry.is_symlink() else path
                if not _is_not_utf8(path + target):
                    yield path, target
