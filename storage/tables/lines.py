"""Cutting a text file into blocks of whole lines."""

from collections.abc import Callable, Iterator
from typing import IO

import stringzilla

from oven.schemas.errors import InputError
from oven.storage.inputs import open_input
from oven.storage.tables.columns import Piece

MAX_LINE_BYTES = 1 << 24
BLOCK_BYTES = 1 << 22
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def line_blocks(
    path: str, piece: Piece, extend: Callable[[bytes, IO[bytes]], bytes] | None = None
) -> Iterator[tuple[Piece, bytes]]:
    """Blocks and where they lie. `extend` reads on where a line end does not end a row."""
    start, end, line = piece
    with open_input(path) as file:
        file.seek(start)
        while data := file.read(BLOCK_BYTES if end is None else min(BLOCK_BYTES, end - start)):
            if start + len(data) != end:
                data += _rest_of_line(path, file, data, line)
                data = extend(data, file) if extend else data
            here = Piece(start, start + len(data), line)
            yield here, data if start else data.removeprefix(_BYTE_ORDER_MARK)
            start, line = start + len(data), line + count_lines(data)


def count_lines(data: bytes) -> int:
    returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return int(stringzilla.count(data, b"\n")) + returns


def _rest_of_line(path: str, file: IO[bytes], data: bytes, line: int) -> bytes:
    if data.endswith(b"\n"):
        return b""
    room = MAX_LINE_BYTES - (len(data) - 1 - max(data.rfind(b"\n"), data.rfind(b"\r")))
    rest = file.readline(room + 1)
    if len(rest) <= room:
        return rest
    if (end := rest.rfind(b"\r", 0, -1)) >= 0:  # lines end with a bare return, as on an old Mac
        file.seek(end + 1 - len(rest), 1)
        return rest[: end + 1]
    raise InputError(
        f"{path}, line {line + count_lines(data)} is over {MAX_LINE_BYTES >> 20} MiB long. "
        "Give each row a line of its own."
    )
