"""Result tables for people and their spreadsheets."""

import polars as pl

from oven.schemas.config import UserPath, resolve_path
from oven.storage import files

_LIVE = r'^(\s*(?:[=+@"]|-.*[^\d.]))'  # a negative number is harmless


def write_tsv(path: UserPath, table: pl.DataFrame) -> None:
    """One line a row, without quoting, so that `cut` and a spreadsheet read the same cells.

    Tabs and line ends in a cell become spaces. A cell that a spreadsheet would run as a formula,
    or unquote, gets an apostrophe in front.
    """
    text = pl.col(pl.String).str.replace_all(r"[\t\r\n]", " ").str.replace(_LIVE, "'$1")
    table = table.with_columns(text)
    if "id" in table:  # other programs join on it, and without an operator it can run nothing
        table = table.with_columns(
            pl.col("id").cast(pl.String).str.replace(r"^'([-+@][\w.:-]*)$", "$1")
        )
    with files.open_write(resolve_path(path)) as file:
        table.write_csv(file, separator="\t", quote_style="never")
