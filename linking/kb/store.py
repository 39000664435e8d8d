"""A built knowledge base."""

import bisect
import functools
import os
from typing import Literal, NamedTuple

import polars as pl
import pyarrow as pa
import pydantic

from oven.linking.search.bm25 import Bm25Index
from oven.linking.search.indexes import FULL_TEXT, has_only_titles, write_indexes
from oven.linking.search.names import NameIndex, NameKind
from oven.schemas.errors import InputError
from oven.schemas.hashing import fingerprint
from oven.schemas.records import MAX_TEXT_LENGTH
from oven.schemas.text import normalize
from oven.storage import files
from oven.storage.cache import cached_folder, code_version, has_sum
from oven.storage.inputs import input_checksum, read_bytes
from oven.storage.mirrors import mirrored

FORMAT_VERSION = 2
INFO = "kb.json"
ENTITIES = "entities.arrow"
MAX_TOP = 10_000
_FEW_ENTITIES = 50  # among so few, most names may be those of entity 0


class KbInfo(pydantic.BaseModel):
    format: Literal["oven-pipeline knowledge base"]
    format_version: int
    entities: int
    fingerprint: str
    inputs: list[dict[str, str]]  # name and sha256
    sizes: dict[str, int]  # of its own files
    sums: dict[str, str] = {}  # their XXH3, which the first release did not record


class Entity(NamedTuple):
    """A row of a knowledge base. A QID is held as its number."""

    qid: int
    title: str
    redirects: list[str]
    aliases: list[str]
    description: str | None
    lead: str | None
    types: list[str]
    instance_of: list[int]
    subclass_of: list[int]
    ancestors: list[int]
    merged_qids: list[int]
    popularity: float | None
    image_url: str | None
    taxon_name: str | None
    commons_category: str | None
    wordnet30_id: list[str]
    wordnet31_id: list[str]

    @property
    def entity_id(self) -> str:
        return f"Q{self.qid}"


class Hit(NamedTuple):
    """An entity that a search found, with its BM25F score."""

    entity_id: str
    entity_text: str
    score: float


def read_info(folder: str) -> KbInfo:
    mend = "Make one with `oven kb build`."
    if not files.is_file(f"{folder}/{INFO}"):
        raise InputError(f"{folder} is not a knowledge base: it has no {INFO}. {mend}")
    try:
        return KbInfo.model_validate_json(read_bytes(f"{folder}/{INFO}"))
    except pydantic.ValidationError:
        raise InputError(f"{folder}/{INFO} does not describe a knowledge base. {mend}") from None


def _is_damaged(path: str, info: KbInfo) -> bool:
    name = files.name_of(path)
    size = info.sizes[name]
    if name in info.sums:
        return not has_sum(path, size, info.sums[name])
    # Without a sum, only the zeros that a crash or a broken copy leaves at the end can be seen.
    may_end_in_zeros = name == "name_kinds.npy" or info.entities < _FEW_ENTITIES
    return not may_end_in_zeros and not any(files.read_range(path, max(size - 256, 0), size))


def map_entities(folder: str) -> pa.RecordBatch:
    return pa.ipc.open_file(pa.memory_map(f"{folder}/{ENTITIES}")).get_batch(0)


def _indexed_again(folder: str, info: KbInfo) -> str:
    """Today's indexes of an earlier version's entities, kept in the cache."""
    entities = info.sums.get(ENTITIES) or input_checksum(f"{folder}/{ENTITIES}")
    key = fingerprint(entities, code_version("schemas", "linking/search"))

    def write(to: str) -> None:
        batch = map_entities(folder)
        batch.validate(full=True)  # it may have no sum, which would have told of damage
        write_indexes(to, batch)

    return cached_folder("indexes", key, write, folder)


class KnowledgeBase:
    """A built knowledge base, from `open_kb`. It stands for its `folder` wherever a path is taken.

    Entities are numbered in the order of their QIDs. Nothing is loaded: files are mapped.
    """

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.info = read_info(folder)
        if self.info.format_version > FORMAT_VERSION:
            raise InputError(f"{folder} was built by a newer oven-pipeline. Upgrade to open it.")
        folder = mirrored(folder, list(self.info.sizes))
        mend = f"Remove {self.folder}, and copy or build it again."
        for name, size in self.info.sizes.items():
            path = f"{folder}/{name}"
            if not os.path.isfile(path) or os.path.getsize(path) != size:
                raise InputError(f"{self.folder}/{name} is missing or truncated. {mend}")
            if _is_damaged(path, self.info):
                raise InputError(f"{self.folder}/{name} is damaged. {mend}")
        try:
            batch = map_entities(folder)
            if self.info.format_version < FORMAT_VERSION:
                folder = _indexed_again(folder, self.info)
            self.bm25 = Bm25Index(folder)
            self.full_text = self.bm25 if has_only_titles(batch) else Bm25Index(folder, FULL_TEXT)
            self.names = NameIndex(folder)
        except ValueError as error:  # it has no sums, which would have told
            raise InputError(f"{self.folder} is damaged ({error}). {mend}") from None
        self.columns: dict[str, pa.Array] = {name: batch[name] for name in Entity._fields}
        self.qids = self.columns["qid"].to_numpy()
        # Arrow's own scalars would cost more than the search.
        _, offsets, text = self.columns["title"].buffers()
        self._title_offsets = memoryview(offsets).cast("B").cast("q")
        self._title_text = memoryview(text)
        self._qid_of = memoryview(self.qids)

    def __fspath__(self) -> str:
        return self.folder

    def __len__(self) -> int:
        return self.info.entities

    def title(self, number: int) -> str:
        offsets = self._title_offsets
        return str(self._title_text[offsets[number] : offsets[number + 1]], "utf-8")

    def entity(self, number: int) -> Entity:
        return Entity(*(column[number].as_py() for column in self.columns.values()))

    def popularity(self, number: int) -> float:
        return float(self.columns["popularity"][number].as_py() or 0)

    @functools.cached_property
    def highest_popularity(self) -> float:
        return float(pl.Series(self.columns["popularity"]).fill_null(0).to_numpy().max())

    def number_of(self, qid: int) -> int | None:
        number = bisect.bisect_left(self._qid_of, qid)
        return number if number < len(self._qid_of) and self._qid_of[number] == qid else None

    def number_or_heir(self, qid: int) -> int | None:
        """The entity with this QID, or else the one that it was merged into."""
        number = self.number_of(qid)
        if number is None:
            return self.number_of(self.current_qids(pl.Series([qid], dtype=pl.UInt32))[0])
        return number

    def current_qids(self, qids: pl.Series) -> pl.Series:
        """Each QID, or the one that it was merged into."""
        return qids.replace(self._heirs["merged_qids"], self._heirs["qid"])

    @functools.cached_property
    def _heirs(self) -> pl.DataFrame:
        heirs = pl.DataFrame({name: self.columns[name] for name in ("qid", "merged_qids")})
        return heirs.explode("merged_qids").drop_nulls().unique("merged_qids", keep="first")

    def search(self, text: str, top: int = 10) -> list[Hit]:
        """The entities that have this very name, titles first, and then the best by BM25F."""
        hits = self.best(text, top)
        return [Hit(f"Q{self._qid_of[n]}", self.title(n), score) for n, score in hits.items()]

    def best(self, text: str, top: int) -> dict[int, float]:
        """The numbers and scores of what `search` finds, in order."""
        if not 1 <= top <= MAX_TOP:
            raise InputError(f"top is {top}. Choose a number from 1 to {MAX_TOP:,}.")
        if len(text) > MAX_TEXT_LENGTH:
            raise InputError(f"The query '{text[:40]}...' is over {MAX_TEXT_LENGTH} letters long.")
        normal = normalize(text)
        tokens = normal.split()
        scores = dict(zip(*self.full_text.top(tokens, top), strict=True))
        named = self.names.find(normal)
        if len(named) > 1:  # 'C++' comes before 'C' when it is asked for
            asked = text.strip().casefold()
            named.sort(
                key=lambda found: (
                    found[1],
                    found[1] == NameKind.TITLE and self.title(found[0]).casefold() != asked,
                    -self.popularity(found[0]),
                )
            )
        numbers = list(dict.fromkeys([*(number for number, _ in named), *scores]))[:top]
        return {n: scores.get(n) or self.full_text.score(tokens, n) for n in numbers}
