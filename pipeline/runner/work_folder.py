"""Keeping the work folder to what the next build can reuse.

Several outputs may share one, so each lists in `builds/` the checkpoints that its last build used.
"""

import contextlib
import re
from collections.abc import Iterator

from oven.dataset.build import is_build
from oven.pipeline.photos import hash_cache
from oven.pipeline.plan import Plan
from oven.pipeline.runner.checkpoints import MARK
from oven.pipeline.stages import find_photos, link, read
from oven.schemas.hashing import fingerprint
from oven.storage import files
from oven.storage.inputs import read_bytes

_PRUNED = ("listing", "read", "locate", "mentions", "link", "settled", "kb", "encoder", "audit")
_KEY = re.compile(r"[0-9a-f]{32}")  # anything else there is not ours
_RUNNING = ".running"


def _claim(work: str, out: str) -> str:
    return f"{work}/builds/{fingerprint(out)}"


@contextlib.contextmanager
def in_use(work: str, out: str) -> Iterator[None]:
    """Meanwhile, no other build removes anything."""
    with files.open_write(marker := _claim(work, out) + _RUNNING):
        pass
    try:
        yield
    finally:
        files.remove(marker)


def prune(plan: Plan, out: str) -> None:
    """After a build, remove the checkpoints that neither it nor another output's build uses."""
    own = _claim(plan.work, out)
    used = {path.removeprefix(f"{plan.work}/") for path in _checkpoints(plan)}
    files.write_bytes(own, "\0".join([out, *sorted(used)]).encode())
    others = []
    for name, _ in list(files.scan(files.parent_of(own))):
        if (claim := f"{files.parent_of(own)}/{name}").startswith(own):
            continue
        if name.endswith(_RUNNING):
            return
        other, *checkpoints = read_bytes(claim).decode(errors="replace").split("\0")
        if is_build(other):
            used.update(checkpoints)
            others.append(name)
        else:
            files.remove(claim)
    hash_cache.prune(plan, files.name_of(own), others)
    for stage in filter(lambda name: files.is_folder(f"{plan.work}/{name}"), _PRUNED):
        for name, is_folder in list(files.scan(f"{plan.work}/{stage}")):
            if _KEY.fullmatch(name) and f"{stage}/{name}" not in used:
                if is_folder:  # first, so that a kill leaves nothing that looks whole
                    files.remove(f"{plan.work}/{stage}/{name}/{MARK}")
                files.remove(f"{plan.work}/{stage}/{name}")


def _checkpoints(plan: Plan) -> Iterator[str]:
    for part in plan.parts:
        yield from (read.folder_of(plan, part), find_photos.folder_of(plan, part))
    for name, source in plan.sources.items():
        yield from (*source.listing, *link.folders_of(plan, name))
    copies = (plan.linking.kb_folder, plan.config.linking.encoder, plan.verdicts)
    yield from (path for path in copies if path.startswith(plan.work))
