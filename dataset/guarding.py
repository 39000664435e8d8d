"""What a command that reads a build must not write over."""

from collections.abc import Mapping

import msgspec

from oven.dataset.photos import Roots
from oven.schemas import output
from oven.schemas.config import UserPath
from oven.schemas.errors import InputError
from oven.storage import files
from oven.storage.guard import guard_output
from oven.storage.inputs import read_bytes


class _Source(msgspec.Struct):
    path: str
    image_root: str
    type: str | None = None


class Run(msgspec.Struct):
    kb: str | None = None
    overrides: str | None = None
    human_review: str | None = None
    audit: str | None = None
    sources: dict[str, _Source] = {}


def read_run(build: str) -> Run:
    """Where a build's inputs were. A shared build may come without that."""
    path = f"{build}/{output.RUN}"
    try:
        return msgspec.json.decode(read_bytes(path), type=Run) if files.is_file(path) else Run()
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}. Remove it, and name the files as options.") from None


def guard_build(
    out: UserPath | None,
    build: str,
    roots: Roots = None,
    option: str = "--out",
    *,
    is_audit: bool = False,
) -> None:
    """The build, what it was made from, and the folders that its photos have moved to.

    Only a new audit may replace the verdicts that the build was given.
    """
    try:
        run = read_run(build)
    except InputError:  # the command itself may not need it
        run = Run()
    inputs = {
        "the build": build,
        "the build's knowledge base": run.kb,
        "the build's overrides": run.overrides,
        "the build's human_review": run.human_review,
        "the build's audit": None if is_audit else run.audit,
    }
    sources = {f"the source {name}": [s.path, s.image_root] for name, s in run.sources.items()}
    # Among class folders, the next build would take the output for one more class.
    trees = {n: s.path for n, s in run.sources.items() if s.type == "folder"}
    inputs |= {f"the source {n}": p for n, p in trees.items() if not files.is_within(build, p)}
    adapters = [s.type.rpartition(".py")[0] + ".py" for s in run.sources.values() if s.type]
    sources["an adapter"] = adapters
    moved = list(roots.values()) if isinstance(roots, Mapping) else roots
    guard_output(out, inputs, {**sources, "--roots": moved}, option)
