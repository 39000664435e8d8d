"""The one check that an output neither destroys an input nor lands in one."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from oven.schemas.config import Config, UserPath, resolve_path
from oven.schemas.errors import InputError
from oven.schemas.output import MANIFEST, PHOTOS
from oven.storage import archives, files

# What the inputs are called in a message, such as "the build", and where they lie.
Inputs = Mapping[str, UserPath | Sequence[UserPath] | None]

BLIND_KEY_SUFFIX = ".blind.key"
# What commands write, and so may write again. Any other file among the inputs is someone's work.
_OUR_FILES = re.compile(r"(?i)\.(tsv|jsonl|html|audit\.parquet)(\.gz)?$")


def guard_output(
    out: UserPath | None, inputs: Inputs, roots: Inputs | None = None, option: str = "--out"
) -> None:
    """Refuse a file or folder to write that is an input, holds one, or lies in one.

    `roots` are inputs too, but folders that may hold anything, so the output may lie in them.
    """
    if out is None:
        return
    out, mend = resolve_path(out), f"Choose another {option}."
    if out.endswith(BLIND_KEY_SUFFIX) and option != "--key":
        raise InputError(f"{out} is the place of a blind export's key. {mend}")
    for what, path in _listed(roots or {}):
        if os.path.isfile(out) and not _OUR_FILES.search(out) and _lies_in(out, path):
            raise InputError(f"{option} would overwrite {out}, a file of {what}. {mend}")
    for what, path in (*_listed(inputs), *_listed(roots or {})):
        if is_same(out, path):
            raise InputError(f"{option} would overwrite {what} itself, {path}. {mend}")
        if _lies_in(path, out):
            raise InputError(f"{option} is {out}, which holds {what}, {path}. {mend}")
    for what, path in (*_listed(inputs), *_builds_around(out)):
        if _lies_in(out, path) or _is_linked_from(out, path):
            raise InputError(
                f"{out} is inside {what}, {path}. Nothing within {what} may change. {mend}"
            )


def _builds_around(path: str) -> Iterator[tuple[str, str]]:
    """Any build that a local path lies in, also one that the command does not read."""
    for folder in () if files.is_remote(path) else Path(path).parents:
        if all(os.path.isfile(folder / name) for name in (MANIFEST, PHOTOS)):
            yield "the build", str(folder)


def guard_config(
    out: UserPath | None, config: Config, option: str = "--out", *, reads_kb: bool = True
) -> None:
    """The same for all that a config names."""
    tables = ("blocklist", "synonyms", "conceptnet", "overrides")
    inputs: dict[str, str | list[str] | None] = {
        "the knowledge base": config.kb if reads_kb else None,
        "the encoder": config.linking.encoder,
        "human_review": config.human_review,
        "audit": config.audit,
        "pin.splits": config.pin.splits,
        "pin.links": config.pin.links,
        **{f"linking.{key}": getattr(config.linking, key) for key in tables},
    }
    roots: dict[str, str | None] = {}
    for name, source in config.sources.items():
        for key in ("path", "image_root", "image_data", "classes"):
            roots[f"sources.{name}.{key}"] = getattr(source, key)
        roots[f"sources.{name}.type"] = source.type and source.type.rpartition(".py")[0] + ".py"
    guard_output(out, inputs, roots, option)


def _listed(inputs: Inputs) -> Iterator[tuple[str, str]]:
    """Without local paths that name nothing, such as a model's name."""
    for what, given in inputs.items():
        for path in [given] if isinstance(given, str | os.PathLike) else given or ():
            path = resolve_path(path)
            if files.is_remote(path) or os.path.exists(path := archives.split(path)[0]):
                yield what, path


def is_same(first: str, second: str) -> bool:
    """By the file's identity, which sees through links and capitals that a disk ignores."""
    try:
        return os.path.samefile(first, second)
    except OSError:  # absent, or in object storage
        return files.real_path(first) == files.real_path(second)


def _lies_in(path: str, folder: str) -> bool:
    """A link counts where it lies and where it leads."""
    for above in (files.real_path(files.parent_of(path)), files.real_path(path)):
        while "/" in above:
            if is_same(above, folder):
                return True
            above = files.parent_of(above)
    return False


def _is_linked_from(path: str, folder: str) -> bool:
    """Whether one of the folder's files is this file under another name."""
    names = files.names_under(folder) if os.path.isfile(path) and os.path.isdir(folder) else ()
    return any(is_same(path, f"{folder}/{name}") for name in names)
