"""Replacing an output folder whole, or not at all."""

import os
from collections.abc import Callable, Iterable
from typing import Self

import filelock

from oven.schemas.errors import InputError
from oven.storage import files

_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


class OutputFolder:
    """Holds the lock on a folder that is absent, empty, or an earlier output of the same kind.

    `own_files` lists what such an output holds, and raises InputError for any other folder.
    """

    def __init__(self, path: str, own_files: Callable[[str], Iterable[str]]) -> None:
        if files.is_remote(path):
            raise InputError(f"{path}: output must be a local folder.")
        self.path = files.real_path(path)
        hidden = f"{files.parent_of(self.path)}/.{files.name_of(self.path)}"
        self.scratch = f"{hidden}.partial"  # beside it, so that a rename can publish
        self._previous = f"{hidden}.previous"
        self._lock = filelock.FileLock(f"{hidden}.lock", blocking=False)
        self._own_files = own_files

    def __enter__(self) -> Self:
        self.refuse_foreign()
        os.makedirs(files.parent_of(self.path), exist_ok=True)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(f"Another build is writing {self.path}. Wait for it.") from None
        if os.path.isdir(self._previous) and not os.path.exists(self.path):
            os.rename(self._previous, self.path)  # killed between the two renames
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def publish(self, staged: str) -> None:
        self.refuse_foreign()  # a build takes long enough for someone to save a file there
        if os.path.exists(self.path):
            files.remove(self._previous)
            os.rename(self.path, self._previous)
        os.rename(staged, self.path)
        self.discard_scratch()

    def discard_scratch(self) -> None:
        if os.path.isdir(self._previous) and os.path.isdir(self.path):
            # Renamed first, so that a half-removed folder is never taken for the last output.
            os.makedirs(self.scratch, exist_ok=True)
            files.remove(f"{self.scratch}/previous")
            os.rename(self._previous, f"{self.scratch}/previous")
        files.remove(self.scratch)

    def refuse_foreign(self) -> None:
        mend = "Choose another --out."
        if os.path.ismount(self.path) or self.path == files.real_path(os.getcwd()):
            raise InputError(f"{self.path} cannot be replaced. Choose a folder inside it as --out.")
        if not os.path.exists(self.path):
            return
        if not os.path.isdir(self.path):
            raise InputError(f"{self.path} is a file. {mend}")
        if not set(os.listdir(self.path)) - _LITTER:
            return
        try:
            own = set(self._own_files(self.path))
        except InputError:
            raise InputError(
                f"{self.path} holds files that are not ours, so it is left alone. {mend}"
            ) from None
        for folder, subfolders, names in os.walk(self.path):
            links = [name for name in subfolders if os.path.islink(f"{folder}/{name}")]
            for name in {*names, *links} - _LITTER:
                found = os.path.relpath(f"{folder}/{name}", self.path).replace(os.sep, "/")
                if found not in own:
                    raise InputError(
                        f"{self.path}/{found} is not part of the earlier output, and replacing the "
                        "folder would delete it. Move it, or choose another --out."
                    )
