"""Parquet. A piece is a run of row groups, placed by the bytes that they hold."""

import contextlib
from collections.abc import Iterator

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from oven.schemas.errors import InputError
from oven.storage.inputs import open_input
from oven.storage.tables.columns import LINE, Columns, Piece


def pieces(path: str, columns: Columns) -> Iterator[Piece]:
    with _open(path) as file:
        columns.places(path, file.schema_arrow.names)
        return iter(list(_groups(file)))


def read(path: str, columns: Columns, piece: Piece) -> Iterator[pl.DataFrame]:
    with _open(path) as file:
        header = file.schema_arrow.names
        names = {header[place]: name for name, place in columns.places(path, header).items()}
        for number, group in enumerate(_groups(file)):
            if piece.start <= group.start and (piece.end is None or group.start < piece.end):
                table = pl.DataFrame(file.read_row_group(number, list(names))).rename(names)
                text = pl.col(pl.Categorical, pl.Null).cast(pl.String)
                yield table.with_columns(text).with_row_index(LINE, group.line)


@contextlib.contextmanager
def _open(path: str) -> Iterator[pq.ParquetFile]:
    with open_input(path) as file:
        try:
            yield pq.ParquetFile(file)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{path} is truncated or not Parquet ({error}). Replace it.") from None


def _groups(file: pq.ParquetFile) -> Iterator[Piece]:
    start, line = 0, 1
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        # Compression hides how much work the rows are.
        end = start + 1 + max(group.total_byte_size, 32 * group.num_rows)
        yield Piece(start, end, line)
        start, line = end, line + group.num_rows
