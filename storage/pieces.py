"""A file of numbered pieces, each of which can be read alone. Rows change workers this way."""

import numpy as np
import polars as pl
import pyarrow as pa

from oven.storage import files


def write_pieces(path: str, frame: pl.DataFrame, piece: np.ndarray, count: int) -> None:
    """`piece` gives each row's piece, from 0 to `count` - 1."""
    table = (
        frame[np.argsort(piece, kind="stable")]
        .rechunk()
        .to_arrow(compat_level=pl.CompatLevel.oldest())
    )
    batch = pa.record_batch([column.combine_chunks() for column in table.columns], table.schema)
    sizes = np.bincount(piece, minlength=count)
    options = pa.ipc.IpcWriteOptions(compression="lz4")
    with (
        files.open_write(path) as file,
        pa.ipc.new_file(file, batch.schema, options=options) as out,
    ):
        for end, size in zip(np.cumsum(sizes), sizes, strict=True):
            out.write_batch(batch.slice(end - size, size))


def read_piece(path: str, number: int) -> pl.DataFrame:
    with files.open_read(path) as file:
        return pl.DataFrame(pa.ipc.open_file(file).get_batch(number))
