"""The hidden files of a user's source, which other listings pass over."""

import os
import re
from collections.abc import Iterator

from oven.schemas.output import LINKS, MANIFEST
from oven.storage import files, remote

# What tools keep for themselves, this one included.
is_a_tools = re.compile(
    r"(?i)\.(?:git|hg|svn|dvc|.*venv|conda|pixi|tox|nox|idea|vscode|.*cache|ipynb_checkpoints"
    r"|ds_store|_.*|.*thumb.*|trash.*|appledouble|snapshots?|.*\.(?:lock|partial|swp))|.*\.work"
).fullmatch


def hidden_files(root: str, deep: bool = True) -> Iterator[str]:
    """The paths from `root` that have a step which starts with a dot."""
    if files.is_remote(root):
        start = len(files.real_path(root)) + 1
        paths: Iterator[str] = (e.path[start:] for e in (remote.files_under(root) if deep else ()))
    else:
        paths = _local_files(root, deep)
    return (p for p in paths if "/." in f"/{p}" and not any(map(is_a_tools, p.split("/"))))


def _local_files(root: str, deep: bool) -> Iterator[str]:
    seen = set()
    for folder, below, names in os.walk(root, followlinks=True):
        real, prefix = files.real_path(folder), f"{folder}/"[len(root) + 1 :].replace(os.sep, "/")
        if real in seen or (prefix and {MANIFEST, LINKS} <= set(names)):  # a circle, or a build
            below.clear()
            continue
        seen.add(real)
        below[:] = sorted(name for name in below if deep and not is_a_tools(name))
        yield from (prefix + name for name in names)
