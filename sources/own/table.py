"""`type = "table"`: a row for each photo and its label."""

from collections.abc import Iterator

import polars as pl
import pyarrow as pa

from oven.schemas.config import SourceSettings
from oven.schemas.errors import InputError, suggest
from oven.sources.base import Part
from oven.sources.own.base import COLUMNS, OwnSource
from oven.storage.tables import Columns, Piece, read_columns, table_pieces

_OTHER_NAMES = {"label": "answer", "qid": "entity_id", "wikidata_id": "entity_id"}
_KEYS = {name: name for name in COLUMNS} | _OTHER_NAMES | {"id": "source_id"}


class Table(OwnSource):
    extra_keys = (*OwnSource.extra_keys, "columns")

    def __init__(self, name: str, settings: SourceSettings) -> None:
        super().__init__(name, settings)
        self._columns = Columns(
            COLUMNS[:2],
            COLUMNS[2:],
            _OTHER_NAMES,
            chosen=dict(self._choice(*pair) for pair in settings.columns.items()),
            mend=' Or name your own, as in columns = { image = "file", answer = "species" }.',
        )

    def _choice(self, key: str, value: str) -> tuple[str, str]:
        """Our column and the user's header, whichever way round they were written."""
        for ours, theirs in ((key, value), (value, key)):
            if ours.lower() in _KEYS:
                return _KEYS[ours.lower()], theirs
        raise InputError(f"sources.{self.name}.columns: unknown '{key}'. {suggest(key, COLUMNS)}")

    def parts(self) -> list[Part]:
        path = self.settings.path
        return [
            Part(str(line), {"table": path}, {"table": [(start, end or 0)]})
            for start, end, line in table_pieces(path, self._columns)
        ]

    def read(self, part: Part) -> Iterator[pa.RecordBatch]:
        path = part.files["table"]
        piece = Piece(*part.spans["table"][0], int(part.name))
        for rows in read_columns(path, self._columns, piece):
            yield from self.as_records(rows, path)

    def photo_folders(self) -> set[str] | None:
        """The table's own folder may hold much else, such as other datasets."""
        if self.settings.image_root:
            return None
        found: set[str] = set()
        for rows in read_columns(self.settings.path, self._columns):
            images = self._relative(rows["image"].cast(pl.String))
            found.update(images.str.extract("^([^/]*)/").drop_nulls().unique())
        return found
