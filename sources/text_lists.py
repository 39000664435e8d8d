"""Annotation files with one record a line."""

import polars as pl

from oven.schemas.errors import InputError
from oven.storage.inputs import read_text


def split_lines(data: bytes) -> pl.Series:
    """The lines that are not blank, trimmed."""
    lines = pl.read_lines(data, name="line")["line"].str.strip_chars()
    return lines.filter(lines != "")


def read_list(path: str, pattern: str, example: str) -> pl.DataFrame:
    """Each `line`, with the pattern's named groups, which are null where it does not match."""
    text = read_text(path)
    lines = split_lines(text.encode()).to_frame()
    groups = lines["line"].str.extract_groups(f"^(?:{pattern})$").struct.unnest()
    matches = groups.to_series().is_not_null()
    if not matches.any():
        raise InputError(f"{path} has no line like '{example}'. Replace it with the official file.")
    if not matches[-1] and not text.endswith("\n"):
        raise truncated(path, f"its last line is '{lines['line'][-1][:80]}'")
    return lines.hstack(groups)


def truncated(path: str, evidence: str) -> InputError:
    return InputError(f"{path} is truncated: {evidence}. Download it again.")
