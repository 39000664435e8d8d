"""The rows of a build that remain when some sources are left out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import polars as pl

from oven.dataset.build import Build
from oven.schemas import output
from oven.schemas.errors import InputError, suggest
from oven.schemas.hashing import parse_ids
from oven.schemas.reasons import Reason
from oven.storage.parquet import read_row_groups

HUMAN = "human"
LEFT_OUT = "source_left_out"
_VERDICT_COLUMNS = ["source", "entity_id", "data_split"]


class Selection:
    """A part is the rows of one track and side, such as `entity_val`, or the human set."""

    def __init__(self, build: Build, without: Iterable[str]) -> None:
        self.build, self.without = build, sorted(set(without))
        for name in self.without:
            if name not in build.manifest.sources:
                mend = suggest(name, build.manifest.sources)
                raise InputError(f"{build.path} has no source '{name}' to leave out. {mend}")
        self.shards = {
            f"{track}_{side}": build.shards(track, side)
            for track in output.TRACKS
            for side in output.SIDES
        } | {HUMAN: build.human_shards()}
        self._is_left_out = pl.col("source").is_in(self.without)
        # Of the promises, only "SEEN is seen" can be broken by taking rows away.
        untrained = ~pl.col("entity_id").is_in(self._trained_entities().implode())
        self._reason = (
            pl.when(self._is_left_out)
            .then(pl.lit(LEFT_OUT))
            .when(pl.col("data_split").str.ends_with("_seen") & untrained)
            .then(pl.lit(Reason.SEEN_WITHOUT_TRAIN.value))
        )

    def frames(self, part: str, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The kept rows, a shard at a time, in the build's order."""
        for shard in self._shards([part], columns):
            yield shard.filter(self._reason.is_null()).select(columns)

    def rows_for_photos(self, part: str) -> Iterator[dict[str, Any]]:
        """The same rows one by one, with their embedded photo if they have one."""
        embeds = self.build.manifest.settings["images"] == "embed"
        schema = output.EMBEDDED_ROW_SCHEMA if embeds else output.ROW_SCHEMA
        for name in self.shards[part]:
            for group in read_row_groups(f"{self.build.path}/{name}", schema.names):
                yield from group.filter(self._reason.is_null()).iter_rows(named=True)

    def count(self, parts: Sequence[str]) -> tuple[dict[str, int], dict[str, int]]:
        """The rows kept in each part that has some, and the rows dropped for each reason."""
        kept, dropped = Counter[str](), Counter[str]()
        for part in parts:
            for shard in self._shards([part]):
                reasons = shard.select(self._reason).to_series()
                kept[part] += reasons.null_count()
                dropped.update(dict(reasons.drop_nulls().value_counts().rows()))
        return dict(+kept), dict(sorted(dropped.items()))

    def shared_photos(self, parts: Sequence[str]) -> int:
        """How many photos of the kept rows are also in a row of a source that is left out."""
        if not self.without:
            return 0
        shards = self._shards(self.shards, ["image_id"])
        theirs = _photos(shard.filter(self._is_left_out) for shard in shards)
        ours = _photos(rows for part in parts for rows in self.frames(part, ["image_id"]))
        return int(ours.unique().is_in(theirs.implode()).sum())

    def _trained_entities(self) -> pl.Series:
        shards = self._shards(f"{track}_train" for track in output.TRACKS)
        found = (shard.filter(~self._is_left_out)["entity_id"].unique() for shard in shards)
        return pl.concat([pl.Series(dtype=pl.String), *found]).unique()

    def _shards(self, parts: Iterable[str], columns: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
        wanted = list(dict.fromkeys([*columns, *_VERDICT_COLUMNS]))
        return (self.build.read(name, wanted) for part in parts for name in self.shards[part])


def _photos(frames: Iterable[pl.DataFrame]) -> pl.Series:
    found = (pl.Series(parse_ids(rows["image_id"])) for rows in frames)
    return pl.concat([pl.Series(dtype=pl.UInt64), *found])
