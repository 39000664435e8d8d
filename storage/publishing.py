"""Replacing an output folder whole, or not at all."""

import json
import os
from collections.abc import Callable, Iterable
from typing import Self

import filelock

from oven.schemas.errors import InputError
from oven.storage import files
from oven.storage.inputs import read_bytes
from oven.storage.mirrors import copy_all

_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


class RemoteOutput:
    """A prefix in object storage, which has no rename. It must be new, or hold this very output.

    The file `first` is written first, and tells whether it does. The file `last` ends it.
    """

    def __init__(self, path: str, scratch: str, first: str, last: str) -> None:
        self.path, self.scratch = files.real_path(path), scratch
        self._first, self._last = first, last

    def __enter__(self) -> Self:
        if self.path.count("/") < 3:
            raise InputError(f"{self.path} is a whole bucket. Choose a prefix in it as --out.")
        self.refuse_foreign()
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def refuse_foreign(self, fingerprint: str | None = None) -> None:
        """Without a fingerprint, any output of this kind passes."""
        if not files.is_file(self.path) and not files.names_under(self.path):
            return
        try:
            held = json.loads(read_bytes(f"{self.path}/{self._first}"))["fingerprint"]
        except (InputError, ValueError, KeyError, TypeError):
            held = None
        if held is None or fingerprint not in (None, held):
            raise InputError(
                f"{self.path} holds {'another build' if held else 'other files'}, and object "
                "storage cannot replace a folder safely. Choose a new prefix as --out."
            )

    def publish(self, staged: str) -> None:
        self.refuse_foreign(json.loads(read_bytes(f"{staged}/{self._first}"))["fingerprint"])
        others = set(files.names_under(staged)) - {self._first, self._last}
        for names in ([self._first], others, [self._last]):
            copy_all((f"{staged}/{name}", f"{self.path}/{name}") for name in names)
        self.discard_scratch()

    def discard_scratch(self) -> None:
        files.remove(self.scratch)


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
