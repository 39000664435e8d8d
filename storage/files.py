"""The file layer. A path is an absolute local path or a URL that fsspec knows."""

import contextlib
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from oven.schemas.errors import InputError

# File systems advance their clocks in ticks. A stamp taken within the tick of a change
# would also match a second change in that tick.
_TICK_SECONDS = 0.02


def is_remote(path: str) -> bool:
    return "://" in path


def _remote(path: str) -> Any:
    import fsspec

    try:
        return fsspec.filesystem(path.partition("://")[0], use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise InputError(f"{path} cannot be opened: {error}") from None


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def parent_of(path: str) -> str:
    return path.rpartition("/")[0]


def real_path(path: str) -> str:
    return path.rstrip("/") if is_remote(path) else os.path.realpath(path).replace(os.sep, "/")


def is_file(path: str) -> bool:
    return bool(_remote(path).isfile(path)) if is_remote(path) else os.path.isfile(path)


def is_folder(path: str) -> bool:
    return bool(_remote(path).isdir(path)) if is_remote(path) else os.path.isdir(path)


def size(path: str) -> int:
    return int(_remote(path).size(path)) if is_remote(path) else os.path.getsize(path)


def scan(folder: str) -> Iterator[tuple[str, bool]]:
    """(name, is a folder) for each entry, in no order, without hidden files and macOS litter."""
    for name, is_dir in _entries(folder):
        if not name.isascii() and any("\udc80" <= char <= "\udcff" for char in name):
            raise InputError(f"{folder} holds {name!a}, a name that is not UTF-8. Rename it.")
        if not name.startswith((".", "__MACOSX")):
            yield name, is_dir


def _entries(folder: str) -> Iterator[tuple[str, bool]]:
    if is_remote(folder):
        for info in _remote(folder).ls(folder, detail=True):
            yield name_of(info["name"].rstrip("/")), info["type"] == "directory"
    else:
        with os.scandir(folder) as entries:
            for entry in entries:
                yield entry.name, entry.is_dir()


def stamp(path: str) -> str:
    """Text that changes when a file's bytes or a folder's list of names change."""
    return stamp_and_size(path)[0]


def stamp_and_size(path: str) -> tuple[str, int]:
    if is_remote(path):
        system = _remote(path)
        if system.isdir(path):
            return str(sorted(scan(path))), 0
        return str(system.ukey(path)), int(system.size(path))
    status = os.stat(path)
    if 0 <= time.time() - status.st_ctime < _TICK_SECONDS:
        time.sleep(_TICK_SECONDS)
    # Tools that restore the modification time cannot restore the change time.
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}", status.st_size


def open_read(path: str) -> IO[bytes]:
    file: IO[bytes] = _remote(path).open(path, "rb") if is_remote(path) else open(path, "rb")  # noqa: SIM115
    return file


@contextlib.contextmanager
def open_write(path: str) -> Iterator[IO[bytes]]:
    """A file that appears whole or not at all, so that repeating a write is harmless."""
    if is_remote(path):
        file = _remote(path).open(path, "wb", autocommit=False)
        with file:
            yield file
        file.commit()
        return
    os.makedirs(parent_of(path), exist_ok=True)
    partial = f"{parent_of(path)}/.{uuid.uuid4().hex}.partial"
    try:
        with open(partial, "wb") as file:
            yield file
        os.replace(partial, path)
    finally:
        remove(partial)


def write_bytes(path: str, data: bytes) -> None:
    with open_write(path) as file:
        file.write(data)


def remove(path: str) -> None:
    """Remove a file or a whole folder, if it is there."""
    with contextlib.suppress(FileNotFoundError):
        if is_remote(path):
            _remote(path).rm(path, recursive=True)
        elif os.path.isdir(path):
            shutil.rmtree(path)
        else:
            os.remove(path)


def remove_partial_files(folder: str) -> None:
    """Remove what killed writers left under a local folder."""
    for path in Path(folder).rglob(".*.partial"):
        path.unlink(missing_ok=True)
