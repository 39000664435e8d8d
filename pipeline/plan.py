"""Naming the work that the inputs imply."""

import functools
import importlib.metadata
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from oven.linking.audited_links import ClassVerdicts
from oven.linking.links import Link
from oven.linking.overrides import Overrides
from oven.schemas.config import Config
from oven.schemas.errors import InputError
from oven.schemas.hashing import fingerprint
from oven.sources import Part, Source
from oven.storage import files
from oven.storage.cache import code_version
from oven.storage.inputs import input_checksum, input_stamp, input_stamps

_LISTING_THREADS = 8
_LIBRARIES = (
    "oven-pipeline",
    "numpy",
    "onnxruntime",
    "pillow",
    "pillow-heif",
    "polars",
    "pyarrow",
    "rapidfuzz",
    "tokenizers",
    "wn",
)


@dataclass(frozen=True)
class PlannedPart:
    source: str
    number: int
    part: Part
    stamps: dict[str, str]  # of its inputs when they were checksummed
    key: str


@dataclass(frozen=True)
class PlannedSource:
    adapter: Source
    parts: list[PlannedPart]
    inputs: dict[str, str]  # file name: SHA-256
    listing: list[str]  # files in the work folder that list its photos

    @property
    def key(self) -> str:
        return fingerprint([part.key for part in self.parts])


@dataclass(frozen=True)
class PlannedLinking:
    kb_folder: str = ""
    inputs: dict[str, str] = field(default_factory=dict)  # checksums of the encoder and tables
    overrides: Overrides = field(default_factory=lambda: Overrides([]))
    key: str = ""  # of all that links depend on, overrides, class links and verdicts aside
    class_links: dict[str, dict[str, Link]] = field(default_factory=dict)  # by source and class
    verdicts: dict[str, ClassVerdicts] = field(default_factory=dict)  # by source


@dataclass(frozen=True)
class Plan:
    """All that a worker needs. Each stage's files lie under a key of what they depend on."""

    config: Config
    sources: dict[str, PlannedSource]
    work: str
    scratch_root: str
    pinned_to: dict[str, str]  # checksums
    linking: PlannedLinking = field(default_factory=PlannedLinking)
    notes: list[str] = field(default_factory=list)  # of the check
    verdicts: str = ""  # the audit's table, as it was checked, in the work folder
    has_own_steps: bool = False  # a user's, which no key covers
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def parts(self) -> list[PlannedPart]:
        return [part for source in self.sources.values() for part in source.parts]

    @functools.cached_property
    def key(self) -> str:
        sources = {name: (s.key, s.listing) for name, s in self.sources.items()}
        linking = (self.linking.key, self.linking.inputs)
        inputs = (linking, self.pinned_to, sources, self.notes)
        return fingerprint(self.config.model_dump(), inputs, self.has_own_steps and self.run_id)

    @property
    def scratch(self) -> str:
        """Files that only this build uses, the unpublished output among them."""
        return f"{self.scratch_root}/{self.key}"

    @property
    def run(self) -> str:
        """Files of this launch alone, so that it disturbs no job that is still running."""
        return f"{self.scratch}/run/{self.run_id}"

    @property
    def staged(self) -> str:
        return f"{self.scratch}/output"

    def folder(self, stage: str, *depends_on: object) -> str:
        return f"{self.work}/{stage}/{fingerprint(*depends_on)}"


@functools.cache
def library_versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in _LIBRARIES}


@functools.cache
def build_versions() -> dict[str, str]:
    code = code_version("schemas", "storage", "sources", "linking", "dataset", "pipeline")
    return {**library_versions(), "the code of oven-pipeline": code}


def plan_parts(
    adapter: Source, parts: list[Part], checksum: Callable[[str], str] = input_checksum
) -> PlannedSource:
    """The source without a listing of its photos."""
    paths = {path for part in parts for path in part.files.values()}
    stamps = {path: input_stamp(path) for path in paths}
    checksums = {path: checksum(path) for path in paths}
    _refuse_copies(parts, checksums)
    settings = (build_versions(), adapter.name, adapter.fingerprinted())
    planned = []
    with ThreadPoolExecutor(_LISTING_THREADS) as pool:
        listed = list(pool.map(input_stamps, (part.folders for part in parts)))
    for number, (part, folders) in enumerate(zip(parts, listed, strict=True)):
        contents = {role: checksums[path] for role, path in part.files.items()}
        key = fingerprint(settings, part.name, part.spans, part.details, contents, folders)
        watched = folders | {path: stamps[path] for path in part.files.values()}
        planned.append(PlannedPart(adapter.name, number, part, watched, key))
    inputs = dict(sorted((files.name_of(path), checksums[path]) for path in paths))
    return PlannedSource(adapter, planned, inputs, [])


def _refuse_copies(parts: list[Part], checksums: dict[str, str]) -> None:
    """Such as the train list saved under the test list's name."""
    first: dict[tuple[str, str], str] = {}
    for role, path in (pair for part in parts for pair in part.files.items()):
        if (other := first.setdefault((role, checksums[path]), path)) != path:
            raise InputError(f"{path} is a copy of {other}. Download both again.")
