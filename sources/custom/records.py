"""The adapter that yields plain records."""

import itertools
import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa

from oven.schemas.errors import InputError, suggest
from oven.schemas.hashing import hash_text
from oven.sources.base import Part
from oven.sources.custom.base import OwnSource
from oven.sources.custom.hidden import hidden_files
from oven.storage import archives, files
from oven.storage.inputs import input_stamp, read_text
from oven.storage.photos.listing import walk
from oven.storage.tables import LINE, clean_text
from oven.storage.tree import is_photo

_FIRST_BATCH, _BATCH = 100, 50_000  # a preview needs only the first


class Record(NamedTuple):
    """A photo and its label, or a question about it and the answer."""

    image: str | os.PathLike[str]  # a path from `image_root`
    answer: str
    question: str | None = None
    entity_id: str | None = None  # a QID, if you know it
    split: str | None = None  # train, val or test
    context: str | None = None  # words that tell namesakes apart
    kind: str | None = None
    source_id: str | int | None = None
    photo_key: str | None = None  # such as coco:42, for a photo that another dataset has too


class RecordSource(OwnSource):
    """Write `records`. To spread a large source over workers, write `files` too."""

    extra_keys = (*OwnSource.extra_keys, "options")

    def files(self) -> Iterable[str | os.PathLike[str]]:
        """Each of these goes to one call of `records`."""
        return [self.settings.path]

    @abstractmethod
    def records(self, path: str) -> Iterable[Record | Mapping[str, Any]]:
        """The records of one file or folder."""

    @staticmethod
    def read_text(path: str) -> str:
        """A UTF-8 file, which may be gzipped, in an archive or in object storage."""
        return read_text(path)

    def parts(self) -> list[Part]:
        root = self.settings.path
        # Nothing says which files the user's code opens, so a change to any counts.
        version, parts = sum(hash_text(f"{path}\0{stamp}") for path, stamp in _stamps(root)), []
        for path in sorted({os.fspath(path).replace(os.sep, "/") for path in self.files()}):
            name = path.removeprefix(f"{root}/") if path != root else "all"
            whole = files.is_folder(path) or archives.is_archive(path)
            listed = {} if whole else {name: path}
            stamp = input_stamp(path) if whole and files.is_file(path) else ""
            details = {"path": path, "version": [version, stamp], "split": self.default_split(path)}
            parts.append(Part(name, listed, details=details))
        return parts

    def lists(self, parts: list[Part]) -> list[str]:
        return [part.details["path"] for part in parts]

    def read(self, part: Part) -> Iterator[pa.RecordBatch]:
        path = part.details["path"]
        records, done = map(_as_record, self.records(path)), 0
        while batch := list(itertools.islice(records, _BATCH if done else _FIRST_BATCH)):
            rows = pl.DataFrame(map(_column, Record._fields, zip(*batch, strict=True)))
            rows = clean_text(rows).with_row_index(LINE, done + 1)
            yield from self.as_records(rows, path, f"the records of {path}")
            done += len(batch)


def _as_record(record: object) -> Record:
    if isinstance(record, Record):
        return record
    if not isinstance(record, Mapping):
        raise InputError(f"records() yielded {record!r:.80}. Yield a Record or a dict.")
    fields = {"answer" if key == "label" else key: value for key, value in record.items()}
    for key in fields.keys() - Record._fields:
        raise InputError(f"records() yielded the key '{key}'. {suggest(str(key), Record._fields)}")
    return Record._make(map(fields.get, Record._fields))


def _column(name: str, values: tuple[object, ...]) -> pl.Series:
    for kind in set(map(type, values)) - {str, type(None)}:
        if not issubclass(kind, str | int | os.PathLike):
            raise InputError(f"records() yielded a {kind.__name__} as {name}. Give it text.")
        values = tuple(str(value) if isinstance(value, kind) else value for value in values)
    return pl.Series(name, values, pl.String)


def _stamps(root: str) -> Iterator[tuple[str, str]]:
    """Of the files under a folder, or beside a file. Photos count by their names alone."""
    if files.is_folder(root):
        folder, names = root, itertools.chain(walk(root), hidden_files(root))
    else:
        folder = files.parent_of(root)
        beside = (name for name, is_dir in files.scan(folder) if not is_dir)
        names = itertools.chain(beside, hidden_files(folder, deep=False))
    for name in names:
        path = f"{folder}/{name}"
        yield path, "" if is_photo(name) or not files.is_file(path) else files.stamp(path)
