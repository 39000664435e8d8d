"""Excel and OpenDocument workbooks."""

import datetime
import io
from collections.abc import Iterator

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from oven.schemas.errors import InputError
from oven.storage.inputs import read_bytes
from oven.storage.tables.columns import LINE, MAX_ROWS_ABOVE_HEADER, Columns, Piece, pick_cells

_FIRST_INEXACT_NUMBER = 1e15  # a spreadsheet keeps 15 digits


def read(path: str, columns: Columns, piece: Piece) -> Iterator[pl.DataFrame]:
    sheets = {name: _from_header(rows, columns) for name, rows in _sheets(path).items()}
    needed = set(columns.required)
    fitting = [n for n, (_, head, _) in sheets.items() if needed <= set(map(columns.name_of, head))]
    if len(fitting) > 1:
        raise InputError(
            f"{path}: the sheets '{fitting[0]}' and '{fitting[1]}' both have "
            f"{', '.join(columns.required)}. Put all rows on one sheet, and remove the other."
        )
    best = max(sheets, key=lambda name: (name in fitting, columns.likeness(sheets[name][1])))
    first, header, rows = sheets[best]
    places = columns.places(path, header)
    picked = [[row[place] for place in places.values()] for row in rows]
    for line, row in enumerate(picked, first):
        for name, value in zip(places, row, strict=True):
            _refuse_changed(f"{path}, row {line}: {name}", value)
    cells = pl.Series("cells", [list(map(_text, row)) for row in picked], pl.List(pl.String))
    names = [header[place] for place in places.values()]
    order = {name: place for place, name in enumerate(places)}
    yield pick_cells(cells.to_frame().with_row_index(LINE, first), names, order)


def _sheets(path: str) -> dict[str, list[list[object]]]:
    merges = not path.lower().endswith(".ods")  # whose merged cells the library does not report
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        return {
            name: _cells(book.get_sheet_by_name(name, load_merged_cells=merges))
            for name in book.sheet_names
        }
    except CalamineError as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it again, without a password."
        ) from None


def _cells(sheet: CalamineSheet) -> list[list[object]]:
    """A cell that is merged down several rows holds for each of them."""
    rows: list[list[object]] = list(map(list, sheet.to_python(skip_empty_area=False)))
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _from_header(
    rows: list[list[object]], columns: Columns
) -> tuple[int, list[str], list[list[object]]]:
    """The number of the first row under the header, the header, and those rows."""
    top = [list(map(_text, row)) for row in rows[:MAX_ROWS_ABOVE_HEADER]] or [[]]
    place = max(range(len(top)), key=lambda n: (columns.likeness(top[n]), any(top[n])))
    return place + 2, top[place], rows[place + 1 :]


def _refuse_changed(place: str, value: object) -> None:
    """What the spreadsheet made of typed text cannot be turned back."""
    mend = "Format the column as text, and enter it again."
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        raise InputError(f"{place} was saved as a date or time, {value}. {mend}")
    if isinstance(value, float) and abs(value) >= _FIRST_INEXACT_NUMBER:
        raise InputError(f"{place} was saved as the number {value}, which lost digits. {mend}")


def _text(value: object) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
