"""What a source says about its photos' files."""

import re

import polars as pl
from pydantic import BaseModel


class PhotoLayout(BaseModel, frozen=True):
    """How to recognise a source's photos, whichever way they were unpacked or renamed."""

    name: str = r"([^/]+)$"  # a regex on paths, whose group tells the source's photos apart
    ignore: str = ""  # a regex for folders and archives that hold none of them
    crop_bottom: int = 0  # pixels that are not part of the picture

    def name_of(self, path: pl.Expr) -> pl.Expr:
        return path.str.normalize("NFC").str.extract(f"(?i){self.name}").str.to_lowercase()

    def ignores(self, name: str) -> bool:
        return bool(self.ignore and re.match(self.ignore, name))
