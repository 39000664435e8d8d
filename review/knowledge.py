"""Finding the knowledge base that a build was made with."""

from oven.dataset import Build
from oven.dataset.guarding import read_run
from oven.linking import KnowledgeBase
from oven.schemas.config import UserPath, resolve_path
from oven.schemas.errors import InputError


def kb_of(build: Build, given: UserPath | None) -> str:
    if not (kb := given or read_run(build.path).kb):
        raise InputError(
            f"{build.path} does not say which knowledge base it was built with. Name it with --kb."
        )
    return resolve_path(kb)


def was_built_with(build: Build, kb: KnowledgeBase) -> bool:
    checksums = [given["sha256"] for given in kb.info.inputs]
    return bool(checksums == build.manifest.knowledge_base["inputs"])
