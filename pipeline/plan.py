"""Finding and checking every input, and naming the work that they imply."""

import functools
import importlib.metadata
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import xxhash

from oven.linking import open_kb
from oven.linking.linker import check_inputs
from oven.linking.overrides import Overrides, read_overrides
from oven.schemas.config import Config
from oven.schemas.errors import InputError
from oven.schemas.hashing import fingerprint, hash_columns
from oven.sources import Part, Source, create_source
from oven.storage import archives, files
from oven.storage.cache import code_version
from oven.storage.inputs import input_checksum, input_stamp
from oven.storage.parquet import write_frame
from oven.storage.photo_files import list_photos

_LIBRARIES = (
    "oven-pipeline",
    "numpy",
    "onnxruntime",
    "pillow",
    "polars",
    "pyarrow",
    "spacy",
    "spacy-lookups-data",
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
    key: str = ""  # of all that links depend on, overrides aside


@dataclass(frozen=True)
class Plan:
    """All that a worker needs. Each stage's files lie under a key of what they depend on."""

    config: Config
    sources: dict[str, PlannedSource]
    work: str
    scratch_root: str
    pinned_to: dict[str, str]  # checksums
    linking: PlannedLinking = field(default_factory=PlannedLinking)

    @property
    def parts(self) -> list[PlannedPart]:
        return [part for source in self.sources.values() for part in source.parts]

    @functools.cached_property
    def key(self) -> str:
        sources = {name: (s.key, s.listing) for name, s in self.sources.items()}
        return fingerprint(
            self.config.model_dump(), self.linking.key, self.linking.inputs, self.pinned_to, sources
        )

    @property
    def scratch(self) -> str:
        """Files that only this build uses, the unpublished output among them."""
        return f"{self.scratch_root}/{self.key}"

    @property
    def staged(self) -> str:
        return f"{self.scratch}/output"

    def folder(self, stage: str, *depends_on: object) -> str:
        return f"{self.work}/{stage}/{fingerprint(*depends_on)}"


@functools.cache
def library_versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in _LIBRARIES}


def plan_linking(config: Config) -> PlannedLinking:
    settings = config.linking
    inputs = check_inputs(settings)
    kb = open_kb(config.kb)
    key = fingerprint(kb.info.fingerprint, inputs, settings.model_dump())
    if settings.overrides:
        inputs["overrides"] = input_checksum(settings.overrides)
    return PlannedLinking(kb.folder, inputs, read_overrides(settings.overrides, kb), key)


def plan_sources(config: Config, work: str) -> dict[str, PlannedSource]:
    """Raises one error that lists every source's fault."""

    def attempt(name: str) -> PlannedSource | InputError:
        try:
            adapter = create_source(name, config.sources[name])
        except InputError as error:
            return error
        try:
            return _plan_source(adapter, config, work)
        except InputError as error:
            return InputError(f"{name}: {error}")

    names = sorted(config.sources)
    with ThreadPoolExecutor(4) as pool:
        results = dict(zip(names, pool.map(attempt, names), strict=True))
    if faults := [str(result) for result in results.values() if isinstance(result, InputError)]:
        raise InputError("\n".join(faults))
    return {name: s for name, s in results.items() if isinstance(s, PlannedSource)}


def _plan_source(adapter: Source, config: Config, work: str) -> PlannedSource:
    parts = adapter.parts()
    paths = {path for part in parts for path in part.files.values()}
    stamps = {path: input_stamp(path) for path in paths}
    checksums = {path: input_checksum(path) for path in paths}
    _refuse_copies(parts, checksums)
    code = code_version("schemas", "storage", "sources", "linking", "dataset", "pipeline")
    settings = (code, library_versions(), adapter.name, adapter.held_out, adapter.image_root)
    planned = []
    for number, part in enumerate(parts):
        folders = {folder: input_stamp(folder) for folder in part.folders}
        contents = {role: checksums[path] for role, path in part.files.items()}
        key = fingerprint(settings, part.name, part.spans, contents, folders)
        watched = folders | {path: stamps[path] for path in part.files.values()}
        planned.append(PlannedPart(adapter.name, number, part, watched, key))
    inputs = dict(sorted((files.name_of(path), checksums[path]) for path in paths))
    listing = [] if config.images == "skip" else list(_write_listing(adapter, work))
    if not listing and config.images != "skip" and config.max_missing_images < 1:
        raise InputError(
            f"{adapter.image_root} holds none of its photos. Set `image_root` to their folder, "
            'or `images = "skip"` to build from annotations alone.'
        )
    return PlannedSource(adapter, planned, inputs, listing)


def _refuse_copies(parts: list[Part], checksums: dict[str, str]) -> None:
    """Such as the train list saved under the test list's name."""
    first: dict[tuple[str, str], str] = {}
    for role, path in (pair for part in parts for pair in part.files.items()):
        if (other := first.setdefault((role, checksums[path]), path)) != path:
            raise InputError(f"{path} is a copy of {other}. Download both again.")


def _write_listing(adapter: Source, work: str) -> Iterator[str]:
    """Files named by their content, so that any change to a photo changes the plan's keys."""
    root = adapter.image_root
    if not files.is_folder(root) and not (archives.is_archive(root) and files.is_file(root)):
        raise InputError(f"{root} is no folder or archive. Set `image_root` to the photos' folder.")
    for batch in list_photos(root, adapter.photos):
        if batch.height:
            content = hash_columns(batch, "name", "uri", "stamp").tobytes()
            path = f"{work}/listing/{xxhash.xxh3_128_hexdigest(content)}"
            if not files.is_file(path):
                write_frame(path, batch)
            yield path
