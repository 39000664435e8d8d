"""The one way to read a user's table: CSV, TSV, JSON Lines or Parquet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
import polars as pl

from oven.schemas.errors import InputError
from oven.storage import files
from oven.storage.inputs import open_input, read_bytes, read_text

LINE = "_line"  # the column that holds each row's line or row number, for messages

_SEPARATORS = ",\t;|"
_MAX_LINES_ABOVE_HEADER = 50
_MAX_CELL_LENGTH = 1 << 20
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def column_name(header: str) -> str:
    return re.sub(r"[\s_-]+", "_", header.strip().strip('"').strip().lower())


def read_table(
    path: str,
    required: Sequence[str],
    optional: Sequence[str] = (),
    other_names: Mapping[str, str] | None = None,
    lists: Sequence[str] = (),
) -> pl.DataFrame:
    """The named columns and `LINE`, without blank rows. An absent optional column is all null.

    Text is trimmed, in Unicode form NFC, and null when empty. Nothing in a text file is read as
    a number. `other_names` maps further accepted headers to column names.
    Only the columns in `lists` may hold lists.
    """
    names = {name: name for name in (*required, *optional)} | dict(other_names or {})
    suffix = files.name_of(path).lower().removesuffix(".gz").rpartition(".")[2]
    if suffix in ("xlsx", "xls", "ods"):
        raise InputError(f"{path} is a spreadsheet. Save it as CSV in UTF-8.")
    if suffix in ("parquet", "pq"):
        table = _read_parquet(path, names, required)
    elif suffix in ("jsonl", "ndjson"):
        table = _read_json_lines(path, names, required)
    else:
        table = _read_delimited(path, names, required)
    for name, dtype in table.schema.items():
        if dtype.is_nested() and not (name in lists and isinstance(dtype, pl.List)):
            raise InputError(f"{path}: {name} holds lists or objects. Give each row one value.")
    absent = [pl.lit(None, pl.String).alias(name) for name in optional if name not in table]
    text = pl.col(pl.String).str.strip_chars().str.normalize("NFC").replace("", None)
    table = table.with_columns(text).with_columns(absent)
    return table.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))


def refuse_rows(path: str, table: pl.DataFrame, bad: pl.Expr, column: str, mend: str) -> None:
    """Raise for the first row of a `read_table` result where `bad` holds."""
    for line, value in table.filter(bad).head(1).select(LINE, column).rows():
        shown = "empty" if value is None else repr(str(value)[:80])
        raise InputError(f"{path}, line {line}: {column} is {shown}. {mend}")


def _places(
    path: str, header: Sequence[str], names: Mapping[str, str], required: Sequence[str]
) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, cell in enumerate(header):
        if name := names.get(column_name(cell)):
            if name in places:
                raise InputError(
                    f"{path}: columns '{header[places[name]]}' and '{cell}' both mean {name}. "
                    "Remove or rename one."
                )
            places[name] = place
    if missing := [name for name in required if name not in places]:
        found = ", ".join(cell[:40] for cell in header[:20]) or "nothing"
        raise InputError(
            f"{path} has no column named {' or '.join(missing)} (its header holds {found}). "
            f"It needs a header with {', '.join(required)}."
        )
    return places


def _read_parquet(path: str, names: Mapping[str, str], required: Sequence[str]) -> pl.DataFrame:
    data = read_bytes(path)
    try:
        header = list(pl.read_parquet_schema(data))
        chosen = {header[i]: name for name, i in _places(path, header, names, required).items()}
        table = pl.read_parquet(data, columns=list(chosen)).rename(chosen)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} is truncated or not Parquet ({error}). Replace it.") from None
    return table.with_row_index(LINE, offset=1)


def json_lines(path: str, shape: Any) -> Iterator[tuple[int, Any]]:
    """The number and value of each line that is not blank, in bounded memory."""
    decode = msgspec.json.Decoder(shape).decode
    with open_input(path) as file:
        for number, line in enumerate(file, 1):
            if line := line.removeprefix(b"\xef\xbb\xbf").strip():
                try:
                    yield number, decode(line)
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                    raise InputError(
                        f"{path}, line {number}: {error}. Each line must be one JSON object in "
                        "UTF-8. If it is the last line, the file is truncated."
                    ) from None


def _read_json_lines(path: str, names: Mapping[str, str], required: Sequence[str]) -> pl.DataFrame:
    rows = list(json_lines(path, dict[str, Any]))
    header = list({key: None for _, row in rows for key in row})
    columns = {LINE: pl.Series([number for number, _ in rows], dtype=pl.UInt32)}
    for name, place in _places(path, header, names, required).items():
        values = [row.get(header[place]) for _, row in rows]
        if any(isinstance(value, list) for value in values):
            lists = [[_text(v) for v in (x if isinstance(x, list) else [x])] for x in values]
            columns[name] = pl.Series(lists, dtype=pl.List(pl.String)).list.drop_nulls()
        else:
            columns[name] = pl.Series([_text(value) for value in values], dtype=pl.String)
    return pl.DataFrame(columns)


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()


def _read_delimited(path: str, names: Mapping[str, str], required: Sequence[str]) -> pl.DataFrame:
    lines = io.StringIO(read_text(path)).readlines()
    # The header is the first line that names most columns, so a title above it does no harm.
    splits = [
        (number, separator, line.rstrip("\n").split(separator))
        for number, line in enumerate(lines[:_MAX_LINES_ABOVE_HEADER])
        for separator in _SEPARATORS
        if line.strip()
    ] or [(0, ",", [])]
    start, separator, header = max(
        splits, key=lambda split: len({names.get(column_name(c)) for c in split[2]} - {None})
    )
    places = _places(path, header, names, required)
    numbers: list[int] = []
    columns: dict[str, list[str]] = {name: [] for name in places}
    for number, row in _rows(path, lines[start + 1 :], start + 1, separator, len(header)):
        if len(row) != len(header):
            if any(cell.strip() for cell in row[len(header) :]):
                raise InputError(
                    f"{path}, line {number}: {len(row)} cells under {len(header)} headers. "
                    f"Put quotes around a cell that holds {separator!r}."
                )
            row += [""] * (len(header) - len(row))
        numbers.append(number)
        for name, place in places.items():
            columns[name].append(row[place])
    table = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    return table.with_columns(pl.Series(LINE, numbers, pl.UInt32))


def _rows(
    path: str, lines: list[str], before: int, separator: str, width: int
) -> Iterable[tuple[int, list[str]]]:
    # Plain TSV has no quoting, and a lone quote in it must not swallow the following lines.
    if separator == "\t" and not any(_spans_cells(line, width) for line in lines if '"' in line):
        for number, line in enumerate(lines, before + 1):
            cells = line.rstrip("\n").split("\t")
            yield number, [_unquote(cell) for cell in cells] if '"' in line else cells
        return
    csv.field_size_limit(_MAX_CELL_LENGTH)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = before + 1
    try:
        for row in reader:
            yield number, row
            number = before + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f'{path}, line {number}: {error}. Close the quote, and write a quote in a cell as "".'
        ) from None


def _spans_cells(line: str, width: int) -> bool:
    """Whether a quoted cell of a tab-separated line holds a tab or a line end."""
    cells = line.rstrip("\n").split("\t")
    return len(cells) != width and any(cell.count('"') % 2 for cell in cells)


def _unquote(cell: str) -> str:
    match = _QUOTED.fullmatch(cell.strip())
    return match[1].replace('""', '"') if match else cell
