"""Parquet files: quick ones for the work folder, and byte-stable ones for the output."""

import glob
import hashlib
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from oven.storage import files

# Ids and paths never repeat, so a dictionary and statistics would only cost time.
_UNIQUE_COLUMNS = {
    "data_id",
    "image_id",
    "source_id",
    "image_uri",
    "group",
    "perceptual_hash",
    "image",
}
_ROWS_IN_A_GROUP = 50_000


def read_frame(path: str, columns: Sequence[str] | None = None) -> pl.DataFrame:
    # Polars would open a remote file again by its name, with a client of its own.
    with io.BytesIO(files.read_whole(path)) if files.is_remote(path) else open(path, "rb") as file:
        return pl.read_parquet(file, columns=list(columns) if columns else None)


def read_row_groups(path: str, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
    with files.open_read(path) as file:
        reader = pq.ParquetFile(file)
        for group in range(reader.num_row_groups):
            yield pl.DataFrame(reader.read_row_group(group, list(columns)))


def compact(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy, since a few rows of a frame would keep all its text in memory."""
    return pl.DataFrame(frame.to_arrow(compat_level=pl.CompatLevel.oldest()))


def write_frame(path: str, frame: pl.DataFrame) -> None:
    # Through memory, because Polars would hide a full disk behind an error of its own.
    buffer = io.BytesIO()
    frame.write_parquet(buffer, compression="lz4", statistics=False)
    files.write_bytes(path, buffer.getvalue())


class _Summing(io.RawIOBase):
    """Sums what is written, so that a remote file need not be downloaded for that."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.sha256 = file, hashlib.sha256()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.sha256.update(data)
        return self._file.write(data)


def write_output(path: str, frames: Iterable[pl.DataFrame], schema: pa.Schema) -> str:
    """Returns the file's SHA-256. Its bytes do not depend on how a frame is chunked."""
    repeating = [name for name in schema.names if name not in _UNIQUE_COLUMNS]
    with (
        files.open_write(path) as file,
        pq.ParquetWriter(
            summing := _Summing(file),
            schema,
            compression="zstd",
            use_dictionary=repeating,
            write_statistics=repeating,
        ) as writer,
    ):
        for frame in frames:
            for group in frame.select(schema.names).iter_slices(_ROWS_IN_A_GROUP):
                writer.write_table(group.to_arrow().cast(schema).combine_chunks())
    return summing.sha256.hexdigest()


def write_frames(folder: str, frames: Iterable[pl.DataFrame]) -> None:
    """A file for each frame, named in order."""
    for number, frame in enumerate(frames):
        write_frame(f"{folder}/{number:06}.parquet", frame)


def scan_frames(folders: Iterable[str]) -> pl.LazyFrame:
    paths = (sorted(glob.glob(f"{glob.escape(folder)}/*.parquet")) for folder in folders)
    return pl.scan_parquet([path for listed in paths for path in listed], glob=False)
