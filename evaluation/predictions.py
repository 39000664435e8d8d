"""A model's output: one value for each `data_id`, from tables or from a frame."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import polars as pl

from oven.schemas.config import UserPath, resolve_path
from oven.schemas.errors import InputError
from oven.storage import files
from oven.storage.tables import LINE, clean_text, read_table, refuse_rows

Paths = UserPath | Sequence[UserPath]
Predictions = Paths | pl.DataFrame

ORIGIN = "_origin"  # the column that numbers each row's file


class Joined(NamedTuple):
    """The rows of several tables, which remember where they came from."""

    names: list[str]
    rows: pl.DataFrame

    @classmethod
    def of(cls, names: list[str], tables: Sequence[pl.DataFrame]) -> "Joined":
        numbered = (
            table.cast(dict.fromkeys(table.drop(LINE).columns, pl.String)).with_columns(
                pl.lit(number, pl.UInt32).alias(ORIGIN)
            )
            for number, table in enumerate(tables)
        )
        joined = cls(names, pl.concat(numbered))
        joined.refuse(pl.col("data_id").is_null(), "data_id", "Give each row its id.")
        return joined

    def refuse(self, bad: pl.Expr | pl.Series, column: str, mend: str) -> None:
        found = self.rows.filter(bad)
        if found.height:
            more = f" The same goes for {found.height - 1:,} more." * (found.height > 1)
            refuse_rows(self.names[found[ORIGIN][0]], found, pl.lit(True), column, mend + more)

    def refuse_repeats(self, mend: str) -> None:
        ids = self.rows["data_id"]
        if ids.n_unique() < len(ids):
            again = ~ids.is_first_distinct()
            first = self.rows.row(ids.index_of(ids.filter(again)[0]), named=True)
            place = f"{self.names[first[ORIGIN]]}, line {first[LINE]}"
            self.refuse(again, "data_id", f"So is that of {place}. {mend}")


def listed_paths(paths: Paths) -> list[str]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    if not listed:
        raise InputError("The list of files is empty. Name at least one.")
    return [resolve_path(path) for path in listed]


def read_predictions(predictions: Predictions, column: str, optional: Sequence[str] = ()) -> Joined:
    """`data_id`, which is never empty or repeated, `column` and the optional ones, as text."""
    required = ["data_id", column]
    if isinstance(predictions, pl.DataFrame):
        joined = Joined.of(["the frame"], [_as_table(predictions, required, optional)])
    else:
        paths = listed_paths(predictions)
        joined = Joined.of(paths, [read_table(path, required, optional) for path in paths])
    if joined.rows.is_empty():
        raise InputError(f"{', '.join(joined.names)} has no rows. Give it one for each data_id.")
    joined.refuse_repeats("Keep one prediction for each row.")
    return joined


def write_predictions(path: str, rows: pl.DataFrame) -> None:
    with files.open_write(path) as file:
        for block in rows.iter_slices():
            file.write(msgspec.json.Encoder().encode_lines(block.to_dicts()))


def _as_table(frame: pl.DataFrame, required: list[str], optional: Sequence[str]) -> pl.DataFrame:
    names = [*required, *optional]
    frame = frame.with_columns(pl.lit(None).alias(name) for name in optional if name not in frame)
    for name in names:
        if name not in frame or frame.schema[name].is_nested():
            raise InputError(f"The frame of predictions needs a text column named {name}.")
    return clean_text(frame.select(pl.col(names).cast(pl.String))).with_row_index(LINE, 1)
