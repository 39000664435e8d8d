"""The one way to read a user's table: CSV, TSV, JSON Lines, Parquet or a spreadsheet."""

from oven.storage.tables.columns import LINE, Columns, Piece
from oven.storage.tables.json_rows import json_lines
from oven.storage.tables.reading import (
    clean_text,
    read_columns,
    read_table,
    refuse_rows,
    table_pieces,
)

__all__ = [
    "LINE",
    "Columns",
    "Piece",
    "clean_text",
    "json_lines",
    "read_columns",
    "read_table",
    "refuse_rows",
    "table_pieces",
]
