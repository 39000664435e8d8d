"""Checking one source: its settings, its files, its records and its photos."""

import contextlib
import copy
import dataclasses
import itertools
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

import polars as pl
import xxhash

from oven.linking.class_links import read_class_links
from oven.pipeline.plan import Plan, PlannedPart, PlannedSource, plan_parts
from oven.pipeline.preflight.findings import Findings
from oven.pipeline.runner.checkpoints import Task, run_task, summary_of
from oven.pipeline.stages import find_photos, link, read
from oven.schemas.config import Config
from oven.schemas.errors import InputError
from oven.schemas.hashing import hash_columns
from oven.sources import Source, create_source
from oven.sources.custom.base import OwnSource
from oven.sources.registry import SOURCES, missing_files
from oven.storage import archives, files
from oven.storage.inputs import input_checksum, input_size, input_stamp
from oven.storage.parquet import read_frame, write_frame
from oven.storage.photos.listing import list_photos
from oven.storage.tree import Tree, is_class_folder

_SMALL_SOURCE_BYTES = 1 << 25
_SAMPLE_BYTES, _SAMPLE_PARTS = 200 << 20, 2
_LARGE_TAR_BYTES = 1 << 28  # a tar has no directory, so listing it means reading it
_PHOTOS_TO_LIST_SMALL, _PHOTOS_TO_LIST_LARGE = 200_000, 100_000
_TAR_DEPTH, _ENTRIES_TO_SCAN, _MAX_SUBFOLDERS = 3, 1000, 64


class Counted(NamedTuple):
    records: int
    mentions: int  # distinct
    share: float  # of the source that was read


class SourceCheck:
    """What it reads goes into the work folder, where a build takes it up."""

    def __init__(self, name: str, config: Config, work: str) -> None:
        self.name = name
        self.findings = Findings()
        self.counted: Counted | None = None
        self.listed_photos = self.listed_bytes = 0
        self.all_photos_listed = False
        self.unopened_tar: str | None = None  # a large one that may hold annotations
        self._config, self._work = config, work
        self._source: PlannedSource | None = None
        self._unread = False
        self._listing: list[str] = []
        self._damage: dict[str, str] = {}  # by archive
        self.adapter: Source | None = None
        settings = config.sources[name]
        with self.findings.collecting():
            self.adapter = create_source(name, settings)
        if self.adapter is None and name in SOURCES and not settings.type:
            self.adapter = SOURCES[name](name, settings)  # a wrong key hides no other fault
        table = self.adapter.class_links if self.adapter else None
        self.class_links = read_class_links(table, config.linking)
        self.classes: pl.DataFrame | None = None  # the mentions, if it has class links

    def run(self) -> None:
        if self.adapter is None:
            return
        self._adapter, path_exists = self.adapter, False
        with self._collecting():
            path = self._adapter.settings.path
            if not isinstance(self._adapter, OwnSource):
                Tree(path)
                path_exists = True
            elif not files.is_folder(path):
                input_size(path)  # it must exist
            self._find_parts()
            path_exists = True
        if self._config.images != "skip" and (path_exists or self._adapter.settings.image_root):
            with self._collecting():
                self._start_listing()
        elif self._source and isinstance(self._adapter, OwnSource):
            self._watch_photos()
        if self._source and not self._unread:
            self._read(self._source.parts)

    def sample(self) -> None:
        """Read a few parts of a large source."""
        if self._source and self._unread:
            self._read(_sample(self._source.parts))

    def planned(self) -> PlannedSource:
        assert self._source is not None
        return dataclasses.replace(self._source, listing=self._listing)

    @contextlib.contextmanager
    def _collecting(self) -> Iterator[None]:
        with self.findings.collecting(f"{self.name}: "), archives.noting_damage(self._damage):
            yield
        for archive in self._damage:
            self._note(f"{files.name_of(archive)} is truncated or damaged, and was passed over.")

    def _note(self, text: str) -> None:
        """Builds keep their notes, so these do not tell where the inputs lie."""
        text = text.removeprefix(f"{self.name}: ")
        roots = {self._adapter.settings.path: "`path`"}
        with contextlib.suppress(InputError):
            roots.setdefault(self._adapter.image_root, "`image_root`")
        for root in sorted(roots, key=len, reverse=True):
            text = text.replace(f"{root}/", "").replace(root, roots[root])
        if (note := f"{self.name}: {text}") not in self.findings.notes:
            self.findings.notes.append(note)

    def _find_parts(self) -> None:
        adapter = self._adapter
        self.unopened_tar = _large_tar_of(adapter)
        if self.unopened_tar:
            self.findings.postponed.append(self._find_parts_in_tars)
            adapter = copy.copy(adapter)
            adapter.tars = ""
        try:
            parts = adapter.parts()
        except InputError as error:
            if not self.unopened_tar:
                raise InputError(f"{error}{_also_missing(adapter, str(error))}") from None
            self.findings.unchecked.append(
                f"{self.name}: unless {self.unopened_tar} holds it, this is a fault: {error}"
            )
            return
        for note in adapter.notes(parts):
            self._note(note)
        self._source = plan_parts(adapter, parts, _checksum_if_small)
        self._unread = sum(map(read.weight, self._source.parts)) >= _SMALL_SOURCE_BYTES
        paths = {path for part in parts for path in part.files.values()}
        if not self.unopened_tar and any(map(_is_large, paths)):
            self.findings.postponed.append(self._checksum_large_files)

    def _find_parts_in_tars(self) -> None:
        with self._collecting():
            self._source = plan_parts(self._adapter, self._adapter.parts())

    def _checksum_large_files(self) -> None:
        with self._collecting():
            self._source = plan_parts(self._adapter, [p.part for p in self.planned().parts])

    def _start_listing(self) -> None:
        root = self._adapter.image_root
        if not files.is_folder(root) and not (archives.is_archive(root) and files.is_file(root)):
            raise InputError(
                f"{root} is no folder or archive. Set `image_root` to the photos' folder."
            )
        self._batches = list_photos(
            root, self._adapter.photos, within := self._adapter.photo_folders()
        )
        tops = [root] if within is None else [f"{root}/{name}" for name in sorted(within)]
        sizes = (
            size
            for top in tops
            for tar, size in _tars(top)
            if not self._adapter.photos.ignores(files.name_of(tar))
        )
        if sum(sizes) < _LARGE_TAR_BYTES:
            self._list_photos(_PHOTOS_TO_LIST_LARGE if self._unread else _PHOTOS_TO_LIST_SMALL)
        if not self.all_photos_listed:
            self.findings.postponed.append(self._finish_listing)
            self.findings.unchecked.append(
                f"{self.name}: {root} is too large to list now, so absent photos show in the build."
            )

    def _watch_photos(self) -> None:
        """No photo is opened, but which file a path names is part of the plan all the same."""
        adapter = self._adapter
        if files.is_remote(adapter.image_root) or not files.is_folder(adapter.image_root):
            return
        within = adapter.photo_folders()
        self._batches = list_photos(adapter.image_root, adapter.photos, within, packed_too=False)

        def list_up_to(enough: float) -> None:
            with contextlib.suppress(InputError, PermissionError):  # the photos are not needed
                self._list_photos(enough)

        list_up_to(_PHOTOS_TO_LIST_LARGE)
        if self.listed_photos >= _PHOTOS_TO_LIST_LARGE:
            self.findings.postponed.append(lambda: list_up_to(float("inf")))

    def _finish_listing(self) -> None:
        with self._collecting():
            self._list_photos(float("inf"))

    def _list_photos(self, enough: float) -> None:
        """Files named by their content, so that any change to a photo changes the plan's keys."""
        for batch in self._batches:
            if batch.height:
                content = hash_columns(batch, "name", "uri", "stamp").tobytes()
                path = f"{self._work}/listing/{xxhash.xxh3_128_hexdigest(content)}"
                # A local file is written again, since it may have been damaged.
                if not (files.is_remote(path) and files.is_file(path)):
                    write_frame(path, batch)
                self._listing.append(path)
                self.listed_photos += batch.height
                self.listed_bytes += int(batch["size"].sum())
            if self.listed_photos >= enough:
                return
        self.all_photos_listed = True
        if not self._listing and self._config.max_missing_images < 1:
            raise InputError(
                f"{self._adapter.image_root} holds none of its photos. Set `image_root` to their "
                f'folder, or `images = "skip"` to build from annotations alone.{self._damaged()}'
            )

    def _read(self, parts: list[PlannedPart]) -> None:
        if self._unread and not parts:
            return
        whole = self.planned()
        source = dataclasses.replace(whole, parts=parts)
        plan = Plan(self._config, {self.name: source}, self._work, "", {})
        with self.findings.collecting():
            for part in parts:
                run_task(plan, read.task_for(plan, part))
            read.check_records(plan, source)
            folders = [read.folder_of(plan, part) for part in parts]
            for note in sorted(
                {note for folder in folders for note in summary_of(folder)["notes"]}
            ):
                self._note(note)
            if self.class_links:
                self.classes = link.distinct_mentions(folders)
            is_whole = len(parts) == len(whole.parts)
            self.counted = Counted(
                sum(summary_of(folder)["records"] for folder in folders),
                _distinct_mentions(folders),
                1 if is_whole else sum(map(_extent, parts)) / sum(map(_extent, whole.parts)),
            )
            if self._config.images != "skip" and self.all_photos_listed and self._listing:
                self._check_photos(plan, source, is_whole)

    def _check_photos(self, plan: Plan, source: PlannedSource, is_whole: bool) -> None:
        for part in source.parts:
            run_task(
                plan, Task(find_photos.folder_of(plan, part), find_photos.locate_part, (part,))
            )
        try:
            find_photos.check_photos(plan, source)
        except InputError as error:
            if is_whole:
                raise InputError(f"{error}{self._damaged()}") from None
            self.findings.unchecked.append(f"{error} This is of a sample, so the whole may pass.")

    def _damaged(self) -> str:
        return "".join(f"\n{self.name}: {fault}" for fault in self._damage.values())


def _is_large(path: str) -> bool:
    return input_size(path) >= _SMALL_SOURCE_BYTES


def _checksum_if_small(path: str) -> str:
    return f"{path}:{input_stamp(path)}" if _is_large(path) else input_checksum(path)


def _also_missing(adapter: Source, reported: str) -> str:
    elsewhere = "image_data.json" if adapter.settings.image_data else None
    with contextlib.suppress(InputError):  # the fault that is being reported, met again
        missing = missing_files(adapter.settings.type or adapter.name, adapter.tree())
        if others := [name for name in missing if name not in reported and name != elsewhere]:
            return f"\n{adapter.name}: {adapter.settings.path} also lacks {', '.join(others)}."
    return ""


def _large_tar_of(adapter: Source) -> str | None:
    """One that the adapter may read through to find its parts."""
    roots = dict.fromkeys((adapter.settings.path, adapter.image_root) if adapter.tars else ())
    for tar, size in itertools.chain.from_iterable(map(_tars, roots)):
        if fnmatchcase(files.name_of(tar), adapter.tars) and size >= _LARGE_TAR_BYTES:
            return tar
    return None


def _tars(root: str, depth: int = 1) -> Iterator[tuple[str, int]]:
    """Those near the top, and their sizes, found without walking folders of photos."""
    if not files.is_folder(root):
        yield from _sized_tars([root])
        return
    entries = sorted(itertools.islice(files.scan(root), _ENTRIES_TO_SCAN))
    yield from _sized_tars([f"{root}/{name}" for name, is_dir in entries if not is_dir])
    folders = [f"{root}/{name}" for name, is_dir in entries if is_dir]
    if depth < _TAR_DEPTH and len(folders) <= _MAX_SUBFOLDERS:
        for folder in itertools.filterfalse(is_class_folder, folders):
            yield from _tars(folder, depth + 1)


def _sized_tars(paths: list[str]) -> list[tuple[str, int]]:
    tars = [path for path in paths if archives.is_archive(path) and not archives.is_zip(path)]
    return sorted((path, size) for path, (_, size) in files.files_among(tars).items())


def _extent(planned: PlannedPart) -> int:
    """A number that grows with a part's records. Tables that all parts share do not count."""
    part = planned.part
    if not part.files:
        return len(part.folders) or 1
    role, path = next(iter(part.files.items()))
    spans = part.spans.get(role) or [span for spans in part.spans.values() for span in spans]
    return len(part.folders) or sum(end - start for start, end in spans) or input_size(path)


def _sample(parts: list[PlannedPart]) -> list[PlannedPart]:
    """Parts from different places, as many as can be read in seconds."""
    light = [part for part in parts if read.weight(part) <= _SAMPLE_BYTES]
    spread = light[:: max(1, len(light) // _SAMPLE_PARTS)][:_SAMPLE_PARTS]
    totals = itertools.accumulate(map(read.weight, spread))
    return [part for part, total in zip(spread, totals, strict=True) if total <= _SAMPLE_BYTES]


def _distinct_mentions(folders: list[str]) -> int:
    tables = (read_frame(f"{f}/mentions.parquet", ["mention", "records"]) for f in folders)
    return pl.concat(tables).filter(pl.col("records") > 0)["mention"].n_unique()
