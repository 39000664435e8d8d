"""Reading a huge JSON file in parts.

`outline` makes one quick pass that finds the file's top-level lists and cuts them, between
items, into byte spans. Each span then parses alone.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from oven.schemas.errors import InputError
from oven.storage.inputs import open_input

Span = tuple[int, int]
T = TypeVar("T")

SPAN_BYTES = 1 << 22
MAX_NESTING = 100
_MAX_HEADER_BYTES = 1 << 24


@dataclass(frozen=True)
class Outline:
    path: str
    header: dict[str, Any]  # the top-level values that are not lists
    lists: dict[str, list[Span]]  # a file that is one bare list has it under ''

    def spans(self, key: str, expected: str) -> list[Span]:
        if key not in self.lists:
            shape = f"has no '{key}' list" if key else "is not a list"
            raise InputError(f"{self.path} {shape}, so it is not {expected}. Replace it.")
        return self.lists[key]


def outline(path: str) -> Outline:
    lists, size = _find_lists(path)
    gaps = [0, *(edge for cuts in lists for edge in (cuts[0], cuts[-1])), size]
    if sum(gaps[1::2]) - sum(gaps[::2]) > _MAX_HEADER_BYTES:
        raise InputError(f"{path} is not JSON with lists of records. Replace it.")
    # With each list's items replaced by its number, the rest of the file is small.
    pieces = _read_spans(path, zip(gaps[::2], gaps[1::2], strict=True))
    skeleton = next(pieces) + b"".join(b"%d%b" % pair for pair in enumerate(pieces))
    top = _parse(path, 0, skeleton.removeprefix(b"\xef\xbb\xbf"), Any)
    values = top if isinstance(top, dict) else {"": top}
    return Outline(
        path,
        {key: value for key, value in values.items() if not isinstance(value, list)},
        {
            key: list(zip(lists[value[0]], lists[value[0]][1:], strict=False))
            for key, value in values.items()
            if isinstance(value, list)
        },
    )


def read_items(path: str, spans: Iterable[Span]) -> Iterator[list[msgspec.Raw]]:
    """The unparsed items of each span."""
    spans = list(spans)
    for (start, _), data in zip(spans, _read_spans(path, spans), strict=True):
        items = data.lstrip().removeprefix(b",")
        yield _parse(path, start, b"[%b]" % items, list[msgspec.Raw])


def decode_each(items: Iterable[msgspec.Raw], shape: type[T]) -> tuple[list[T], list[msgspec.Raw]]:
    """The items that have the right shape, and those that do not."""
    decode = msgspec.json.Decoder(shape).decode
    good, bad = [], []
    for item in items:
        try:
            good.append(decode(item))
        except (msgspec.DecodeError, UnicodeDecodeError):
            bad.append(item)
    return good, bad


def refuse_deep_nesting(path: str, data: bytes) -> None:
    _, chars, _ = _brackets(data, 0)
    _refuse_depth(path, np.cumsum(np.where(chars & 2, 1, -1)).max(initial=0))


def _refuse_depth(path: str, depth: int) -> None:
    if depth > MAX_NESTING:
        raise InputError(f"{path} nests deeper than {MAX_NESTING} levels. Replace it.")


def _parse(path: str, start: int, data: bytes, shape: Any) -> Any:
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        place = f", after byte {start:,}" if start else ""
        raise InputError(f"{path}{place}: not valid JSON ({error}). Download it again.") from None


def _read_spans(path: str, spans: Iterable[Span]) -> Iterator[bytes]:
    with open_input(path) as file:
        for start, end in spans:
            file.seek(start)
            yield file.read(end - start)


def _find_lists(path: str) -> tuple[list[list[int]], int]:
    """For each top-level list, the offsets of its start, its cuts and its end; and the size."""
    lists: list[list[int]] = []
    offset = depth = quotes = list_depth = 0
    in_list = False
    with open_input(path) as file:
        while block := file.read(SPAN_BYTES):
            while block.endswith(b"\\") and (more := file.read(64)):
                block += more
            places, chars, quotes = _brackets(block, quotes)
            opens = (chars & 2) != 0  # true of [ and {, false of ] and }
            depths = depth + np.cumsum(np.where(opens, 1, -1))
            levels = depths + ~opens  # the same for a bracket and its partner
            if len(places):
                list_depth = list_depth or (1 if chars[0] == ord("[") else 2)
                depth = int(depths[-1])
                _refuse_depth(path, levels.max())
            for i in np.flatnonzero((levels == list_depth) & (chars < ord("{"))):
                in_list = bool(opens[i])
                if in_list:
                    lists.append([offset + int(places[i]) + 1])
                elif lists:
                    lists[-1].append(offset + int(places[i]))
            item_ends = offset + 1 + places[~opens & (depths == list_depth)]
            if in_list and len(item_ends) and item_ends[-1] > lists[-1][-1]:
                lists[-1].append(int(item_ends[-1]))
            offset += len(block)
    if depth or in_list or not offset:
        raise InputError(f"{path} is truncated: it ends at byte {offset:,}. Download it again.")
    return lists, offset


def _brackets(block: bytes, quotes_before: int) -> tuple[NDArray[np.intp], NDArray[np.uint8], int]:
    """The places and characters of the brackets outside strings, and the quotes so far."""
    if b"\\" in block:
        block = block.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    data = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    curly = data | 0x20  # turns [ and ] into { and }
    places = np.flatnonzero((curly == ord("{")) | (curly == ord("}")))
    places = places[(np.searchsorted(quotes, places) + quotes_before) % 2 == 0]
    return places, data[places], quotes_before + len(quotes)
