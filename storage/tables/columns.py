"""Finding the wanted columns in a header."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from oven.schemas.errors import InputError

LINE = "_line"  # the column that holds each row's line or row number, for messages
MAX_ROWS_ABOVE_HEADER = 50


class Piece(NamedTuple):
    """Whole rows of a table, as a range of its bytes."""

    start: int = 0
    end: int | None = None
    line: int = 1  # the number of its first line


def column_name(header: str) -> str:
    plain = unicodedata.normalize("NFC", header).strip().strip('"').strip().lower()
    return re.sub(r"[\s_-]+", "_", plain)


@dataclass(frozen=True)
class Columns:
    required: Sequence[str]
    optional: Sequence[str] = ()
    other_names: Mapping[str, str] = field(
        default_factory=dict
    )  # further headers, and their column
    lists: Sequence[str] = ()  # the columns that may hold lists
    chosen: Mapping[str, str] = field(default_factory=dict)  # a column, and its only header
    mend: str = ""  # for a missing column

    def name_of(self, header: str) -> str | None:
        plain = column_name(header)
        for name, chosen in self.chosen.items():
            if column_name(chosen) == plain:
                return name
        found = plain if plain in (*self.required, *self.optional) else self.other_names.get(plain)
        return None if found in self.chosen else found

    def likeness(self, row: Sequence[str]) -> int:
        """How many columns a row names. The header names most, so a title above it does no harm."""
        return len(set(map(self.name_of, row)) - {None})

    def places(self, path: str, header: Sequence[str]) -> dict[str, int]:
        places: dict[str, int] = {}
        for place, cell in enumerate(header):
            if name := self.name_of(cell):
                if name in places:
                    raise InputError(
                        f"{path}: columns '{header[places[name]]}' and '{cell}' both mean {name}. "
                        f"Remove or rename one.{self.mend}"
                    )
                places[name] = place
        needed = dict.fromkeys((*self.required, *self.chosen))
        if missing := [self.chosen.get(name, name) for name in needed if name not in places]:
            found = ", ".join(cell[:40] for cell in header[:20]) or "nothing"
            raise InputError(
                f"{path} has no column named {' or '.join(missing)} (its header holds {found}). "
                f"It needs a header with {', '.join(self.required)}.{self.mend}"
            )
        return places


def pick_cells(
    rows: pl.DataFrame, header: Sequence[str], places: Mapping[str, int]
) -> pl.DataFrame:
    """Columns from lists of `cells`. Joined files repeat their header, which is no row."""
    cells = pl.col("cells")
    picked = {name: cells.list.get(place, null_on_oob=True) for name, place in places.items()}
    table = rows.select(LINE, **picked)
    is_header = pl.all_horizontal(pl.col(name).eq_missing(header[n]) for name, n in places.items())
    return table.filter(~is_header) if len(places) > 1 else table
