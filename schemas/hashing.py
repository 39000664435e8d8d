"""Stable ids and seeded draws. All are xxHash, so no library upgrade can change them."""

import json

import numpy as np
import polars as pl
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

DATA_ID_PREFIX = "oven_"
IMAGE_ID_PREFIX = "img_"
GROUP_PREFIX = "group_"
SEPARATOR = "\x1f"

_P1, _P2, _P3, _P4, _P5 = (
    0x9E3779B185EBCA87,
    0xC2B2AE3D27D4EB4F,
    0x165667B19E3779F9,
    0x85EBCA77C2B2AE63,
    0x27D4EB2F165667C5,
)


def hash_text(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode())


def hash_texts(texts: pl.Series) -> Hashes:
    """XXH3-64 of each string's UTF-8 bytes."""
    encoded = texts.cast(pl.Binary).to_list()
    return np.fromiter(map(xxhash.xxh3_64_intdigest, encoded), np.uint64, len(encoded))


def hash_columns(frame: pl.DataFrame, *columns: pl.Expr | str) -> Hashes:
    """One hash a row, of the columns' text joined by U+001F. Null counts as empty."""
    exprs = [pl.col(c) if isinstance(c, str) else c for c in columns]
    joined = pl.concat_str([e.cast(pl.String).fill_null("") for e in exprs], separator=SEPARATOR)
    return hash_texts(frame.select(joined).to_series())


def hash_record_ids(frame: pl.DataFrame) -> Hashes:
    """The numbers behind `data_id`."""
    return hash_columns(frame, "source", "source_id", "slot")


def hash_numbers(numbers: NDArray[np.integer], seed: int | Hashes) -> Hashes:
    """XXH64 of each number's eight little-endian bytes, for whole arrays at once."""
    state = _rotate(numbers.astype(np.uint64, copy=False) * _P2, 31)
    state *= _P1
    state ^= seed + np.array([_P5 + 8], np.uint64)
    state = _rotate(state, 27)
    state *= _P1
    state += _P4
    state ^= state >> 33
    state *= _P2
    state ^= state >> 29
    state *= _P3
    state ^= state >> 32
    return state


def _rotate(values: Hashes, bits: int) -> Hashes:
    return np.asarray((values << bits) | (values >> (64 - bits)), np.uint64)


def draw(numbers: NDArray[np.integer], seed: int, purpose: str) -> Hashes:
    """A seeded draw for each number. Draws for different purposes are independent."""
    return hash_numbers(numbers, hash_text(f"{seed}{SEPARATOR}{purpose}"))


def uniform(numbers: NDArray[np.integer], seed: int, purpose: str) -> NDArray[np.float64]:
    """The same draw, scaled to [0, 1)."""
    return (draw(numbers, seed, purpose) >> 11).astype(np.float64) / 2**53


def format_ids(prefix: str, hashes: Hashes) -> pl.Series:
    """Ids as text. The prefix stops spreadsheets from reading one as a number."""
    raw = pa.py_buffer(hashes.astype(">u8").tobytes())
    binary = pa.Array.from_buffers(pa.binary(8), len(hashes), [None, raw])
    return prefix + pl.Series(binary).bin.encode("hex")


def parse_ids(ids: pl.Series) -> Hashes:
    """The inverse of `format_ids`; 0 for text that is no id."""
    digits = ids.str.tail(16).str.to_integer(base=16, dtype=pl.UInt64, strict=False)
    return digits.fill_null(0).to_numpy()


def fingerprint(*values: object) -> str:
    """A name for JSON-like values."""
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True).encode())
