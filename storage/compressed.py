"""Reading a plain, gzip or bzip2 file by ranges of its stored bytes, so that workers can share it.

A range yields the gzip members or bzip2 blocks that start in it. Ranges that tile the file
therefore yield all of its text once.
"""

import bz2
import io
from collections.abc import Iterator
from typing import IO, cast

from isal import isal_zlib

from oven.schemas.errors import InputError
from oven.storage import files
from oven.storage.inputs import open_input

_READ = 1 << 18
_MAX_CHUNK = 1 << 20
_GZIP_MAGIC, _GZIP_WINDOW, _TRIAL_BYTES = b"\x1f\x8b\x08", 31, 1 << 16
_INFLATE_ERROR = cast(type[Exception], isal_zlib.error)  # its stubs call it an instance
_BZIP_BLOCK, _BZIP_END = 0x314159265359, 0x177245385090  # 48 bits each, at any bit of a byte
_BZIP_LOOKAHEAD = 1 << 21  # two blocks at their largest
_BZIP_GAP_BITS = 48 + 32 + 7 + 32  # an end mark, its checksum, padding and the next header


class CutOff(Exception):
    """The file ends in the middle of its data."""


def read_head(path: str) -> bytes:
    if not path.lower().endswith(".bz2"):
        with open_input(path) as file:
            return file.read(256)
    with open_input(path) as file:
        try:
            return bz2.BZ2File(file).read(256)
        except (OSError, EOFError):
            raise InputError(f"{path} is truncated or not bzip2. Download it again.") from None


def read_range(path: str, start: int, end: int) -> Iterator[bytes]:
    """Chunks of text. At a cut it raises CutOff, having yielded what came before."""
    readers = {"gz": _gzip_members, "bz2": _bzip_blocks}
    with files.open_read(path) as file:
        yield from readers.get(path.lower().rpartition(".")[2], _plain)(path, file, start, end)


def _damaged(path: str, offset: int) -> InputError:
    return InputError(f"{path} is damaged at or after byte {offset:,}. Download it again.")


def _read_at(file: IO[bytes], offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


def _plain(path: str, file: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    for offset in range(start, end, _MAX_CHUNK):
        yield _read_at(file, offset, min(_MAX_CHUNK, end - offset))


def _gzip_members(path: str, file: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    size = files.size(path)
    offset = _next_member(file, start, end) if start else 0
    while offset < end:
        member, began = isal_zlib.decompressobj(_GZIP_WINDOW), offset
        file.seek(offset)
        while not member.eof:
            data = member.unconsumed_tail or file.read(_READ)
            try:
                text = member.decompress(data, _MAX_CHUNK)
            except _INFLATE_ERROR:
                raise _damaged(path, began) from None
            if not (data or text or member.eof):
                raise CutOff
            yield text
        offset = file.tell() - len(member.unused_data)
        # The range in which the next member starts would pass over a damaged one.
        if offset < size and not _is_member(file, offset):
            if size - offset < _TRIAL_BYTES:
                raise CutOff
            raise _damaged(path, offset)


def _next_member(file: IO[bytes], start: int, end: int) -> int:
    for offset in range(start, end, _MAX_CHUNK):
        data = _read_at(file, offset, _MAX_CHUNK + len(_GZIP_MAGIC) - 1)
        for place in _places(data, _GZIP_MAGIC):
            if offset + place >= end or _is_member(file, offset + place):
                return offset + place
    return end


def _is_member(file: IO[bytes], offset: int) -> bool:
    """The magic bytes also occur by chance, but what follows does not inflate to much text."""
    member, data = isal_zlib.decompressobj(_GZIP_WINDOW), _read_at(file, offset, _TRIAL_BYTES)
    try:
        text = member.decompress(data, _MAX_CHUNK)
    except _INFLATE_ERROR:
        return False
    return member.eof or (len(text) >= _TRIAL_BYTES // 2 and b"\0" not in text)


def _places(data: bytes, wanted: bytes) -> Iterator[int]:
    place = -1
    while (place := data.find(wanted, place + 1)) >= 0:
        yield place


def _bzip_blocks(path: str, file: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    data = _read_at(file, start, end - start + _BZIP_LOOKAHEAD)
    holds_the_end = start + len(data) == files.size(path)
    marks = sorted(
        (bit, mark) for mark in (_BZIP_BLOCK, _BZIP_END) for bit in _bit_places(data, mark)
    )
    read_to = 0
    for number, (bit, mark) in enumerate(marks):
        if not read_to <= bit < 8 * (end - start):
            continue
        later = [place for place, _ in marks[number + 1 : number + 3]]
        if mark == _BZIP_END and (later or [8 * len(data)])[0] - bit <= _BZIP_GAP_BITS:
            continue
        if holds_the_end and not later:
            raise CutOff
        # A block may hold a mark by chance, so the one after that is tried too.
        for read_to in later:
            if text := _bzip_block(data, bit, read_to):
                yield text
                break
        else:
            raise _damaged(path, start + bit // 8)


def _bit_places(data: bytes, mark: int) -> Iterator[int]:
    for shift in range(8):
        whole_bytes = (mark << (8 - shift)).to_bytes(7)[1:6]
        for place in _places(data, whole_bytes):
            if place and _bits(data, bit := 8 * (place - 1) + shift, bit + 48) == mark:
                yield bit


def _bits(data: bytes, first: int, last: int) -> int:
    number = int.from_bytes(data[first // 8 : -(-last // 8)])
    return (number >> (-last % 8)) & ((1 << (last - first)) - 1)


def _bzip_block(data: bytes, first: int, last: int) -> bytes | None:
    """Wraps one block as a stream of its own, whose checksum is the block's."""
    checksum, length = _bits(data, first + 48, first + 80), last - first + 80
    stream = (_bits(data, first, last) << 80 | _BZIP_END << 32 | checksum) << (-length % 8)
    try:
        return bz2.decompress(b"BZh9" + stream.to_bytes(-(-length // 8)))
    except (OSError, ValueError):
        return None


class Lines:
    """The whole lines among chunks of text. What is left at either end is kept apart."""

    def __init__(self, path: str, chunks: Iterator[bytes], max_length: int) -> None:
        self.head: bytes | None = None  # up to the first line end, if there is one
        self.tail = b""  # after the last
        self.cut_off = False
        self._path, self._chunks, self._max_length = path, chunks, max_length

    def batches(self) -> Iterator[list[bytes]]:
        """Lines keep their line ends."""
        try:
            for chunk in filter(None, self._chunks):
                lines = io.BytesIO(chunk).readlines()  # several times faster than split
                lines[0] = self.tail + lines[0]
                if len(lines[0]) > self._max_length:
                    raise InputError(
                        f"{self._path} has a line of over {self._max_length >> 20} MiB, "
                        "which no dump has. Name the file as it was downloaded."
                    )
                self.tail = b"" if chunk.endswith(b"\n") else lines.pop()
                if lines and self.head is None:
                    self.head = lines.pop(0)
                yield lines
        except CutOff:
            self.cut_off = True
