"""The machine's cache of things that take long to derive from a file."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

import filelock
import platformdirs

from oven.schemas.config import resolve_path
from oven.schemas.hashing import fingerprint
from oven.storage import files


def cached_folder(kind: str, key: str, fill: Callable[[str], object]) -> str:
    """The folder for `key`, which `fill` writes the first time that any process asks."""
    folder = _folder(kind, key)
    if not os.path.isdir(folder):
        os.makedirs(files.parent_of(folder), exist_ok=True)
        with filelock.FileLock(f"{folder}.lock"):
            if not os.path.isdir(folder):
                partial = f"{folder}.partial"
                files.remove(partial)
                os.makedirs(partial)
                fill(partial)
                os.rename(partial, folder)
    return folder


def is_cached(kind: str, key: str) -> bool:
    return os.path.isdir(_folder(kind, key))


def _folder(kind: str, key: str) -> str:
    root = resolve_path(os.environ.get("OVEN_CACHE") or platformdirs.user_cache_dir("oven"))
    return f"{root}/{kind}/{key}"


@functools.cache
def code_version(*packages: str) -> str:
    """A fingerprint of our own code, so that no result outlives the code that made it."""
    root = Path(__file__).parent.parent
    paths = (path for package in packages for path in sorted((root / package).rglob("*")))
    return fingerprint([p.read_text("utf-8") for p in paths if p.suffix in (".py", ".json")])
