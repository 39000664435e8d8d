"""Checking the knowledge base, the linker's files, the audit and the pins, each on its own."""

import functools
import itertools
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from oven.dataset.build import open_build
from oven.dataset.human import read_decisions
from oven.dataset.official import official_files, read_official
from oven.dataset.verdicts import read_verdicts
from oven.linking import KnowledgeBase, open_kb
from oven.linking.audited_links import resolve_verdicts
from oven.linking.blocklist import read_blocklist
from oven.linking.class_links import (
    Articles,
    apply_class_links,
    resolve_class_links,
    unlinked_classes,
)
from oven.linking.kb.dumps.kinds import dump_kind
from oven.linking.kb.inputs import read_entities
from oven.linking.links import Link, links_frame
from oven.linking.overrides import Overrides, read_overrides
from oven.linking.ranker.encoder import Encoder, find_encoder
from oven.linking.ranker.expansion import ConceptNet, read_synonyms
from oven.pipeline.pins import check_pins, pins_a_build
from oven.pipeline.plan import PlannedLinking
from oven.pipeline.preflight.findings import Findings
from oven.schemas.config import Config, PinSettings
from oven.schemas.errors import InputError
from oven.schemas.hashing import IMAGE_ID_PREFIX, fingerprint
from oven.storage import files
from oven.storage.inputs import input_checksum, input_size, open_input

_LARGE_TABLE_BYTES = 1 << 24
_LARGE_PIN_BYTES = 1 << 28
_HEAD_ROWS = 1000
_MAX_LINE_BYTES = 1 << 22
_ONLY_TITLES = (
    "no leads, redirects or aliases, so a label is linked only if it is close to a title. On "
    "titles alone, 60% of iNaturalist's names get a link, against 92% with leads. For leads, run "
    "`oven fetch wiki6m --out FOLDER` and set kb to the Wiki6M_ver_1_0.jsonl.gz that it brings."
)
_READERS = {"synonyms": read_synonyms, "blocklist": read_blocklist, "conceptnet": ConceptNet}


class LinkingCheck:
    def __init__(self, config: Config, findings: Findings) -> None:
        self.pinned_to: dict[str, str] = {}
        self.verdicts: pl.DataFrame | None = None
        self._config, self._findings = config, findings
        self._kb: KnowledgeBase | None = None
        self._overrides = Overrides([])
        self._checksums: dict[str, str] = {}

    def run(self) -> None:
        checks: list[Callable[[], None]] = [
            self._check_kb,
            self._check_overrides,
            self._check_encoder,
            functools.partial(self._load, "synonyms"),
            functools.partial(self._load, "blocklist"),
            self._check_conceptnet,
            self._check_human_review,
            self._check_audit,
            self._check_pinned_links,
            self._check_pinned_splits,
        ]
        for check in checks:
            with self._findings.collecting():
                check()

    def planned(self, class_links: Mapping[str, Mapping[str, Articles]]) -> PlannedLinking:
        """Only after the postponed work, and without faults."""
        assert self._kb is not None
        settings, inputs = self._config.linking, dict(sorted(self._checksums.items()))
        key = fingerprint(
            self._kb.info.fingerprint, inputs, settings.model_dump(exclude={"class_links"})
        )
        if settings.overrides:
            inputs["overrides"] = input_checksum(settings.overrides)
        if tables := {name: rows for name, rows in class_links.items() if rows}:
            inputs["class_links"] = fingerprint(tables)
        resolved = {n: resolve_class_links(rows, self._kb, settings) for n, rows in tables.items()}
        verdicts = {}
        if self._config.audit and self.verdicts is not None:
            inputs["audit"] = input_checksum(self._config.audit)
            verdicts = resolve_verdicts(self.verdicts, self._kb, settings)
        return PlannedLinking(self._kb.folder, inputs, self._overrides, key, resolved, verdicts)

    def class_notes(
        self, source: str, mentions: pl.DataFrame, rows: Mapping[str, Articles]
    ) -> Iterator[str]:
        """The classes that their class links and the overrides leave without an entity."""
        if self._kb is None or self._findings.faults:
            return
        resolved = resolve_class_links(rows, self._kb, self._config.linking)
        links = apply_class_links(mentions.hstack(links_frame([Link()] * len(mentions))), resolved)
        links, _ = self._overrides.apply(links.with_columns(source=pl.lit(source)))
        yield from (f"{source}: {sentence}" for sentence in unlinked_classes(links))

    def _postpone(self, note: str, *work: Callable[[], None]) -> None:
        self._findings.unchecked.append(note)
        self._findings.postponed += work

    def _check_kb(self) -> None:
        path = self._config.kb
        if not files.is_file(path) and not files.is_folder(path):
            raise InputError(f"kb: {path} does not exist. Name a table or a built folder.")
        has_no_head = re.search(r"(?i)\.(xls[xm]?|ods|json)$", path)
        if files.is_folder(path) or has_no_head or input_size(path) < _LARGE_TABLE_BYTES:
            self._open_kb()
            return
        if dump_kind(path):
            read_entities(path)  # which refuses it unread, and says what to do
        _read_head(path, self._check_head_of_kb)
        self._postpone(
            f"kb: only the head of {path} was read, so overrides and class links were not looked "
            "up. The first build indexes it, which the estimates leave out.",
            self._open_kb,
            self._check_overrides,
        )

    def _open_kb(self) -> None:
        self._kb = open_kb(self._config.kb)
        if not _has_other_names(self._kb.columns):
            self._findings.notes.append(f"kb: it has {_ONLY_TITLES}")

    def _check_head_of_kb(self, head: str) -> None:
        entities = read_entities(head).to_arrow(compat_level=pl.CompatLevel.oldest())
        if not _has_other_names({name: entities[name] for name in entities.column_names}):
            self._findings.unchecked.append(f"kb: its first rows have {_ONLY_TITLES}")

    def _check_overrides(self) -> None:
        self._overrides = read_overrides(self._config.linking.overrides, self._kb)

    def _load(self, setting: str) -> None:
        if path := getattr(self._config.linking, setting):
            _READERS[setting](path)
            self._checksums[setting] = input_checksum(path)

    def _check_encoder(self) -> None:
        if (name := self._config.linking.encoder) != "none":
            found = find_encoder(name)
            self._checksums["encoder"] = found.fingerprint
            if files.is_folder(name):  # a download is whole or absent
                Encoder(found)

    def _check_conceptnet(self) -> None:
        path = self._config.linking.conceptnet
        if not path or input_size(path) < _LARGE_TABLE_BYTES:
            self._load("conceptnet")
            return
        with open_input(path) as file:
            if b"\t/c/" not in file.readline(_MAX_LINE_BYTES):
                raise InputError(f"{path} has no edges. Name ConceptNet's assertions .csv.gz file.")
        self._postpone(
            f"conceptnet: only the head of {path} was read.", lambda: self._load("conceptnet")
        )

    def _check_human_review(self) -> None:
        if path := self._config.human_review:
            read_decisions(path)
            self.pinned_to["human_review"] = input_checksum(path)

    def _check_audit(self) -> None:
        if path := self._config.audit:
            self.verdicts = read_verdicts(path)

    def _check_pinned_links(self) -> None:
        if path := self._config.pin.links:
            self._pin(PinSettings(links=path), _files_of_build(path))

    def _check_pinned_splits(self) -> None:
        if not (paths := self._config.pin.splits):
            return
        if pins_a_build(paths):
            self._pin(PinSettings(splits=paths), _files_of_build(paths[0]))
            return
        annotations, image_map = official_files(paths)
        faults_before = len(self._findings.faults)
        for path in annotations:
            with self._findings.collecting():
                _read_head(path, functools.partial(self._check_official, files.name_of(path)))
        if image_map:
            input_size(image_map)  # it must exist
        if len(self._findings.faults) == faults_before:
            self._pin(PinSettings(splits=paths), annotations)

    def _check_official(self, name: str, head: str) -> None:
        rows = read_official([head])
        if rows["image_id"].str.starts_with(IMAGE_ID_PREFIX).any():
            self._findings.notes.append(
                f"pin.splits: {name} is an export, which fixes only statuses and held-out photos. "
                "To keep every row's side and question, pin to its build."
            )
        if rows["entity_id"].is_null().all():
            self._findings.notes.append(
                f"pin.splits: {name} has no answers. Its photos count as test photos, but an "
                "entity that is UNSEEN only there may be in this build's train."
            )

    def _pin(self, settings: PinSettings, paths: list[str]) -> None:
        def verify() -> None:
            self.pinned_to = dict(sorted((self.pinned_to | check_pins(settings)).items()))

        if not all(map(files.is_file, paths)) or sum(map(files.size, paths)) < _LARGE_PIN_BYTES:
            verify()
            return
        name = "links" if settings.links else "splits"
        self._postpone(f"pin.{name}: its files are there, but too large to read now.", verify)


def _has_other_names(columns: Mapping[str, pa.Array]) -> bool:
    lengths = (
        pc.binary_length(columns["lead"]),
        *(pc.list_value_length(columns[name]) for name in ("redirects", "aliases")),
    )
    return any(pc.max(length).as_py() for length in lengths)


def _files_of_build(path: str) -> list[str]:
    return [f"{path}/{name}" for name in open_build(path).manifest.outputs]


def _read_head(path: str, read: Callable[[str], object]) -> None:
    """Let `read` judge a copy of a table's first rows, and blame the table for any fault."""
    with tempfile.TemporaryDirectory() as folder:
        head = f"{folder}/{re.sub(r'(?i)[.]gz$', '', files.name_of(path))}"
        if head.lower().endswith((".parquet", ".pq")):
            pq.write_table(_first_rows(path), head)
        else:
            files.write_bytes(head, _first_lines(path))
        try:
            read(head)
        except InputError as error:
            raise InputError(str(error).replace(head, path)) from None


def _first_rows(path: str) -> pa.Table:
    try:
        with open_input(path) as file:
            table = pq.ParquetFile(file)
            first = itertools.islice(table.iter_batches(_HEAD_ROWS), 1)
            return pa.Table.from_batches(first, table.schema_arrow)
    except pa.ArrowException as error:
        raise InputError(f"{path} is truncated or not Parquet ({error}). Replace it.") from None


def _first_lines(path: str) -> bytes:
    """They end outside quotes, because a quoted cell may hold line ends."""
    lines, quotes = [], 0
    with open_input(path) as file:
        for _ in range(2 * _HEAD_ROWS):
            lines.append(line := file.readline(_MAX_LINE_BYTES))
            quotes += line.count(b'"')
            if not line.endswith(b"\n") or (len(lines) >= _HEAD_ROWS and quotes % 2 == 0):
                break
    return b"".join(lines)
