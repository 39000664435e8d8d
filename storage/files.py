"""The file layer. A path is an absolute local path or a URL that fsspec knows."""

import contextlib
import errno
import os
import re
import shutil
import time
import uuid
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

from oven.schemas.errors import InputError
from oven.schemas.hashing import hash_text
from oven.storage import remote

# File systems advance their clocks in ticks. A stamp taken within the tick of a change
# would also match a second change in that tick.
_TICK_SECONDS = 0.02
_PARTIAL = ".partial"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Hidden files, and the folders in which systems and NAS boxes keep thumbnails and deleted files.
# A dot before a number is a decimal point, as in the class '.22 rifle'.
LITTER = re.compile(
    r"(?:^|/)(?:\.(?!\d[^./]*(?:/|$))|__MACOSX"
    r"|(?:@eaDir|@tmp|@Recycle|@Recently-Snapshot|#recycle|#snapshot"
    r"|\$RECYCLE\.BIN|System Volume Information|lost\+found)(?:/|$))",
    re.IGNORECASE,
)


def is_remote(path: str) -> bool:
    return "://" in path


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def parent_of(path: str) -> str:
    return path.rpartition("/")[0]


def real_path(path: str) -> str:
    return path.rstrip("/") if is_remote(path) else os.path.realpath(path).replace(os.sep, "/")


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is the folder or lies in it, with links followed."""
    return f"{real_path(path)}/".startswith(f"{real_path(folder)}/")


def is_file(path: str) -> bool:
    return remote.is_file(path) if is_remote(path) else os.path.isfile(path)


def is_folder(path: str) -> bool:
    return remote.is_folder(path) if is_remote(path) else os.path.isdir(path)


def size(path: str) -> int:
    return remote.describe(path).size if is_remote(path) else os.path.getsize(path)


def scan(folder: str) -> Iterator[tuple[str, bool]]:
    """(name, is a folder) for each entry, in no order, without `LITTER`."""
    for name, is_dir in _entries(folder):
        if not name.isascii() and any("\udc80" <= char <= "\udcff" for char in name):
            raise InputError(f"{folder} holds {name!a}, a name that is not UTF-8. Rename it.")
        if not LITTER.match(name):
            yield name, is_dir


def _entries(folder: str) -> Iterator[tuple[str, bool]]:
    if is_remote(folder):
        for path, _, _ in remote.children(folder):
            yield name_of(path.rstrip("/")), path.endswith("/")
    else:
        with os.scandir(folder) as entries:
            for entry in entries:
                try:
                    is_dir = entry.is_dir()
                except OSError:  # a link to itself
                    is_dir = False
                yield entry.name, is_dir


def local_names(folder: str) -> list[str]:
    """The names in a local folder, hidden ones too. Empty for no such folder."""
    with contextlib.suppress(OSError, ValueError):
        return os.listdir(folder)
    return []


def stamp(path: str) -> str:
    """Text that changes when a file's bytes or the names of a folder's files change."""
    return stamp_and_size(path)[0]


def stamp_and_size(path: str) -> tuple[str, int]:
    if is_remote(path):
        found = remote.describe(path)
        return stamps([path])[path] if found.path.endswith("/") else found.stamp, found.size
    status = os.stat(path)
    if 0 <= time.time() - status.st_ctime < _TICK_SECONDS:
        time.sleep(_TICK_SECONDS)
    # Tools that restore the modification time cannot restore the change time.
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}", status.st_size


# The next three take many paths, since one listing of a store saves a request for each.


def stamps(paths: Collection[str]) -> dict[str, str]:
    """The `stamp` of each file or folder."""
    name_sums = dict.fromkeys(filter(is_remote, paths), 0)
    found = {path: stamp(path) for path in paths if not is_remote(path)}
    for path, version, _ in remote.files_at(name_sums):
        folder, _, name = path.rpartition("/")
        if path in name_sums:
            found[path] = version
        elif folder in name_sums and not LITTER.match(name):
            name_sums[folder] += hash_text(name)
    return {path: str(total) for path, total in name_sums.items()} | found


def files_among(paths: Collection[str]) -> dict[str, tuple[str, int]]:
    """`stamp_and_size` of each path that is a file."""
    urls = set(filter(is_remote, paths))
    listed = {e.path: (e.stamp, e.size) for e in remote.files_at(urls) if e.path in urls}
    return listed | {path: stamp_and_size(path) for path in paths if os.path.isfile(path)}


def names_in(folders: Collection[str]) -> dict[str, list[str]]:
    """The names of each folder's own files, without `LITTER`."""
    found = {f: [] if is_remote(f) else [n for n, is_dir in scan(f) if not is_dir] for f in folders}
    for path, _, _ in remote.files_at(set(filter(is_remote, folders))):
        folder, _, name = path.rpartition("/")
        if folder in found and not LITTER.match(name):
            found[folder].append(name)
    return found


def read_whole(path: str) -> bytes:
    """From a store, in one request."""
    return remote.read(path) if is_remote(path) else Path(path).read_bytes()


def read_range(path: str, start: int, end: int) -> bytes:
    if is_remote(path):
        return remote.read(path, start, end) if end > start else b""
    with open(path, "rb") as file:
        file.seek(start)
        return file.read(end - start)


def open_read(path: str) -> IO[bytes]:
    return remote.open_read(path) if is_remote(path) else open(path, "rb")


@contextlib.contextmanager
def naming_full_disk(path: str) -> Iterator[None]:
    """The system's own error for a write that finds no room does not say which file it was."""
    try:
        yield
    except OSError as error:
        if error.errno in _NO_ROOM and (
            not error.filename or f"{error.filename}".endswith(_PARTIAL)
        ):
            raise OSError(error.errno, os.strerror(error.errno), path) from None
        raise


@contextlib.contextmanager
def open_write(path: str) -> Iterator[IO[bytes]]:
    """A file that appears whole or not at all, so that repeating a write is harmless."""
    if is_remote(path):
        with remote.open_write(path) as file:
            yield file
        return
    os.makedirs(parent_of(path), exist_ok=True)
    partial = f"{parent_of(path)}/.{uuid.uuid4().hex}{_PARTIAL}"
    try:
        with naming_full_disk(path):
            with open(partial, "wb") as file:
                yield file
            os.replace(partial, path)
    finally:
        remove(partial)


def write_bytes(path: str, data: bytes) -> None:
    if remote.is_object_storage(path):
        remote.write(path, data)
        return
    with open_write(path) as file:
        file.write(data)


def copy(source: str, target: str) -> None:
    if is_remote(source) and source.partition("://")[0] == target.partition("://")[0]:
        remote.copy(source, target)
        return
    with open_read(source) as reader, open_write(target) as writer:
        shutil.copyfileobj(reader, writer, 1 << 24)


def move(source: str, target: str) -> None:
    if is_remote(source):
        copy(source, target)
        remote.remove_file(source)
    else:
        os.renames(source, target)


def names_under(folder: str) -> list[str]:
    """The path from `folder` of every file in it, hidden ones too."""
    if is_remote(folder):
        return [entry.path[len(real_path(folder)) + 1 :] for entry in remote.files_under(folder)]
    names = []
    for name, is_dir in _entries(folder) if is_folder(folder) else ():
        names += (
            [f"{name}/{below}" for below in names_under(f"{folder}/{name}")] if is_dir else [name]
        )
    return sorted(names)


def remove(path: str) -> None:
    """Remove a file or a whole folder, if it is there."""
    with contextlib.suppress(FileNotFoundError):
        if is_remote(path):
            # By name, since the clients take * and [ in a path for a pattern.
            paths = [f"{path}/{name}" for name in names_under(path)] or [path] * is_file(path)
            with ThreadPoolExecutor(16) as pool:
                list(pool.map(remote.remove_file, paths))
        elif os.path.isdir(path):
            shutil.rmtree(path)
        else:
            os.remove(path)


def remove_partial_files(folder: str) -> None:
    """Remove what killed writers left under a local folder."""
    for path in () if is_remote(folder) else Path(folder).rglob(f".*{_PARTIAL}"):
        path.unlink(missing_ok=True)
