"""What the two files of decisions share: both may be edited by hand while the page is open."""

import contextlib
import os
import stat
from collections.abc import Iterator

import filelock

from oven.schemas.errors import InputError
from oven.storage import files


class ChangedMeanwhile(InputError):
    def __init__(self, path: str) -> None:
        super().__init__(f"{path} was changed meanwhile, so nothing was saved. Decide again.")


@contextlib.contextmanager
def replacing(path: str) -> Iterator[None]:
    """Keep other review pages out while the file is replaced, and keep its permissions."""
    with filelock.FileLock(f"{files.parent_of(path)}/.{files.name_of(path)}.lock"):
        mode = stat.S_IMODE(os.stat(path).st_mode)
        if not mode & stat.S_IWUSR:
            raise InputError(f"{path} is read-only. Make it writable, or name another file.")
        yield
        os.chmod(path, mode)
