"""The photos that the page may show, known only by their rows' ids or, of a class, by number."""

import io
import threading
from collections.abc import Mapping
from typing import Any

import polars as pl

from oven.dataset import Build
from oven.schemas.output import CLASS_KEY

_PER_LINK = 6
_MAX_SIDE = 1200
_OF_A_LINK = ("source", "answer", "question", "entity_id", "link_confidence")
_TO_OPEN = ("data_id", "source", "image_uri")


class Photos:
    def __init__(self, build: Build, sample: pl.DataFrame) -> None:
        self._build, self._lock = build, threading.Lock()
        self.available = build.manifest.settings["images"] != "skip" or build.roots is not None
        shards = build.shards() if self.available else []
        none = sample.select(*_OF_A_LINK, "data_id", "image_uri").clear()
        self._examples = _first_of_each(pl.concat([none, *map(self._examples_in, shards)]))
        self._rows = pl.concat([self._examples.select(_TO_OPEN), sample.select(_TO_OPEN)])
        self._of_classes = build.class_photos().with_columns(
            name=pl.format("class-{}", pl.row_index())
        )

    def _examples_in(self, shard: str) -> pl.DataFrame:
        rows = self._build.read(shard, [*_OF_A_LINK, "data_id", "image_uri"])
        if shard.startswith("data/entity_"):  # its questions are templates, not the mention's
            rows = rows.with_columns(question=pl.lit(""))
        return _first_of_each(rows)

    def of_link(self, link: Mapping[str, Any]) -> list[str]:
        """Rows have no context, so namesakes are told apart by their entity and confidence."""
        wanted = {name: link[name.removeprefix("link_")] for name in _OF_A_LINK}
        if link["entity_id"] and (rows := self._examples.filter(**wanted)).height:
            return rows["data_id"].to_list()
        own = self._of_classes.filter(**{name: link[name] for name in CLASS_KEY})
        return [] if link["question"] else own["name"].to_list()

    def jpeg(self, name: str) -> bytes | None:
        rows = self._rows.filter(data_id=name)
        if rows.is_empty():
            rows = self._of_classes.filter(name=name)
        if not self.available or rows.is_empty():
            return None
        with self._lock:  # the opener fills its indexes on first use
            picture = self._build.open_photo(rows.row(0, named=True))
        picture.thumbnail((_MAX_SIDE, _MAX_SIDE))
        picture.info.clear()
        file = io.BytesIO()
        picture.save(file, "JPEG", quality=88)
        return file.getvalue()


def _first_of_each(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.int_range(pl.len()).over(_OF_A_LINK) < _PER_LINK)
