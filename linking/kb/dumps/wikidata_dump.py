"""Wikidata's JSON dump: an entity a line, read in ranges whose loose ends are joined afterwards."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
import polars as pl

from oven.linking.kb.dumps.wikidata_items import Row, is_worth_parsing, items_frame, read_item
from oven.schemas.errors import InputError
from oven.storage import files
from oven.storage.compressed import CutOff, Lines, read_range
from oven.storage.inputs import read_bytes
from oven.storage.parquet import scan_frames, write_frames

MAX_LINE_BYTES = 1 << 26  # Wikidata limits an item to 3 MB
_ROWS_IN_A_BATCH = 10_000


class _EntityData(msgspec.Struct):
    entities: dict[str, msgspec.Raw]


def read_items(path: str, start: int, end: int, folder: str) -> dict[str, Any]:
    """Writes the range's items and loose ends into `folder`, and says how the range ended."""
    lines, last = Lines(path, read_range(path, start, end), MAX_LINE_BYTES), b""

    def wanted_lines() -> Iterator[bytes]:
        nonlocal last
        for batch in lines.batches():
            last = next((line for line in reversed(batch) if not line.isspace()), last)
            yield from filter(is_worth_parsing, batch)

    rows = _rows(path, wanted_lines())
    batches = iter(lambda: list(itertools.islice(rows, _ROWS_IN_A_BATCH)), [])
    write_frames(folder, map(items_frame, itertools.chain([[]], batches)))
    ends = [lines.tail] if lines.head is None else [lines.head, _stand_in(last), lines.tail]
    files.write_bytes(f"{folder}/ends", b"\n".join(ends))
    return {"cut_off": lines.cut_off}


def _stand_in(last_line: bytes) -> bytes:
    """Takes the place of the lines that were read, and shows whether they closed the list."""
    return {b"": b"", b"]": b"]"}.get(last_line.strip(), b"{}")


def join_ranges(path: str, folders: Sequence[str]) -> tuple[pl.LazyFrame, bool]:
    """All items, and whether the text stops short."""
    text = b"".join(read_bytes(f"{folder}/ends") for folder in folders)
    lines = [line for line in map(bytes.strip, text.split(b"\n")) if line] or [b"["]
    cut_off = lines[0].startswith(b"[") and lines[-1] != b"]"
    try:
        last = list(_rows(path, lines[-1:]))
    except InputError:
        last, cut_off = [], True
    between = items_frame([*_rows(path, lines[:-1]), *last])
    within = scan_frames(folders)
    return pl.concat([within, between.lazy()]), cut_off


def read_entity_data(path: str) -> pl.LazyFrame:
    try:
        text = b"".join(read_range(path, 0, files.size(path)))
        entities = msgspec.json.decode(text, type=_EntityData).entities
        return items_frame(filter(None, (read_item(bytes(e)) for e in entities.values()))).lazy()
    except (CutOff, msgspec.DecodeError):
        raise InputError(f"{path} is truncated or not Wikidata's JSON. Get it again.") from None


def _rows(path: str, lines: Iterable[bytes]) -> Iterator[Row]:
    for line in lines:
        if json := line.strip(b"[], \t\r\n"):
            try:
                row = read_item(json)
            except msgspec.DecodeError as error:
                start = line[:60].decode(errors="replace")
                raise InputError(
                    f"{path}: the line that starts {start!r} is not one entity ({error}). "
                    "Name the dump as it was downloaded."
                ) from None
            # The ends of ranges come unfiltered, and must not add to what is kept.
            if (
                row
                and is_worth_parsing(line)
                and (row.title or row.subclass_of or row.is_disambiguation)
            ):
                yield row
