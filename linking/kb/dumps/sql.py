"""The rows of a MediaWiki SQL dump. Column positions come from its CREATE TABLE."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from oven.schemas.errors import InputError
from oven.storage import files
from oven.storage.compressed import Lines, read_range

_MAX_LINE_BYTES = 1 << 26  # MediaWiki's are 1 MB
_MAX_HEADER_LINES = 500
_BATCH_BYTES = 1 << 23
_FIELD = r"'(?:[^'\\]|\\.|'')*'|[^,'()]+"
_INSERT = re.compile(rb"INSERT INTO `\w+` VALUES")
_ESCAPES = {r"\\": "\\", r"\'": "'", r"\"": '"', "''": "'", r"\n": "\n", r"\r": "\r"}


class Header(NamedTuple):
    table: str
    columns: list[str]
    database: str | None


class SqlDump:
    def __init__(self, path: str) -> None:
        self.path = path
        self.cut_off = False
        self.header = self._read_header()

    def _lines(self) -> Iterator[bytes]:
        chunks = read_range(self.path, 0, files.size(self.path))
        # The line end in front makes the first line a whole one.
        lines = Lines(self.path, itertools.chain([b"\n"], chunks), _MAX_LINE_BYTES)
        yield from (line.strip() for batch in lines.batches() for line in batch)
        self.cut_off = lines.cut_off
        yield lines.tail.strip()

    def _read_header(self) -> Header:
        lines = itertools.takewhile(lambda line: not _INSERT.match(line), self._lines())
        text = b"\n".join(line[:1000] for line in itertools.islice(lines, _MAX_HEADER_LINES))
        head = text.decode(errors="replace")
        created = re.search(r"(?ms)^CREATE TABLE `(\w+)` \(\n(.*?)^\)", head)
        if not created:
            raise InputError(
                f"{self.path} has no whole CREATE TABLE, so it is truncated or is not one of "
                "Wikipedia's SQL dumps. Download it again."
            )
        database = re.search(r"Database: (\w+)", head)
        columns = re.findall(r"(?m)^`(\w+)`", created[2])
        return Header(created[1], columns, database[1] if database else None)

    def batches(self, wanted: list[str]) -> Iterator[pl.DataFrame]:
        """The wanted columns as text, with NULL as empty. `cut_off` is known at the end."""
        batch, size, inserting = list[bytes](), 0, False
        for line in self._lines():
            if started := _INSERT.match(line):
                line, inserting = line[started.end() :].lstrip(), True
            if inserting and line:
                if size > _BATCH_BYTES:  # never the last line, which may stop in mid-row
                    yield self._parse(batch, wanted, whole=True)
                    batch, size = [], 0
                batch.append(line)
                size += len(line)
                inserting = not line.endswith(b");")
            elif line and b"INSERT INTO".startswith(line[:11]):
                self.cut_off = inserting = True
        self.cut_off |= inserting
        yield self._parse(batch, wanted, whole=not inserting)

    def _parse(self, lines: list[bytes], wanted: list[str], whole: bool) -> pl.DataFrame:
        columns = self.header.columns
        fields = [f"(?P<{n}>{_FIELD})" if n in wanted else f"(?:{_FIELD})" for n in columns]
        row = rf"\({','.join(fields)}\)[,;]"
        # Only properties that we drop are binary.
        text = pl.Series([b"".join(lines).decode(errors="replace")])
        rows = text.str.extract_all(row).explode().drop_nulls()
        # A row that the pattern passed over would be lost without a word.
        read = rows.str.join("").item()
        if read != (text[0] if whole else text[0][: len(read)]):
            raise InputError(
                f"{self.path} has a row that lacks the {len(columns)} columns of its "
                "CREATE TABLE, or is damaged. Download it again."
            )
        # Capturing is the slow part, so it stops at the last wanted column.
        front = ",".join(fields[: max(map(columns.index, wanted)) + 1])
        values = rows.str.extract_groups(rf"^\({front}[,)]").struct.unnest()
        return values.select(_unquoted(name) for name in wanted)


def _unquoted(name: str) -> pl.Expr:
    value = pl.col(name)
    text = value.str.strip_prefix("'").str.strip_suffix("'").str.replace_many(_ESCAPES)
    return pl.when(value == "NULL").then(pl.lit("")).otherwise(text).alias(name)
