"""The rows that predictions are for, from a build or from OVEN's official files."""

import functools
from collections.abc import Sequence

import polars as pl

from oven.dataset.build import Build, is_build, open_build
from oven.dataset.official import official_files
from oven.evaluation.predictions import Joined, Paths, listed_paths
from oven.schemas.errors import InputError
from oven.schemas.qids import qid_number
from oven.storage.tables import LINE, read_table

GoldLike = Paths | Build

SPLITS = ("val", "test", "human")
# Each `data_split` that is scored, with its split, track and status.
PARTS = pl.DataFrame(
    [
        (f"{track}{infix}_{status}", "human" if track == "human" else split, track, status)
        for track in ("entity", "query", "human")
        for infix, split in (("_val", "val"), ("_test", "test"), ("", "test"))
        for status in ("seen", "unseen")
    ],
    ["data_split", "split", "track", "status"],
    orient="row",
)
_TRAIN = ("entity_train", "query_train")
_DATA_SPLIT = pl.Enum([*PARTS["data_split"], *_TRAIN])  # so its codes number the rows of PARTS


class Gold:
    def __init__(self, gold: GoldLike) -> None:
        paths = [gold.path] if isinstance(gold, Build) else listed_paths(gold)
        self.name = ", ".join(paths)
        self.build = gold if isinstance(gold, Build) else None
        if not self.build and any(map(is_build, paths)):
            if len(paths) > 1:
                raise InputError(f"{self.name}: name one build alone, or only official files.")
            self.build = open_build(paths[0])
        self.files, self.image_map = ([], None) if self.build else official_files(paths)

    def answers(self, more: Sequence[str] = ()) -> pl.DataFrame:
        """`data_id`, `qid`, `part` (a row of PARTS) and `more` columns, without train rows."""
        columns = ["data_id", "entity_id", "data_split"]
        if self.build:
            shards = [*self.build.shards(side="val"), *self.build.shards(side="test")]
            joined = self._shards([*shards, *self.build.human_shards()], [*columns, *more])
        else:
            joined = Joined.of(self.files, [read_table(f, columns, more) for f in self.files])
        rows = joined.rows.select(
            "data_id",
            *more,
            qid=qid_number(pl.col("entity_id")),
            part=pl.col("data_split").cast(_DATA_SPLIT, strict=False).to_physical(),
        )
        mend = "Use a build, or OVEN's files with answers."
        joined.refuse(rows["part"].is_null(), "data_split", mend)
        joined.refuse(rows["qid"].is_null(), "entity_id", mend)
        joined.refuse_repeats("Name each gold file once.")
        rows = rows.filter(pl.col("part") < PARTS.height)
        if rows.is_empty():
            raise InputError(
                f"{self.name} has no val, test or human rows, and train is not scored."
            )
        return rows

    def questions(self) -> pl.DataFrame:
        """`data_id` and `question`. No other column is read."""
        columns = ["data_id", "question"]
        if self.build:
            joined = self._shards([*self.build.shards(), *self.build.human_shards()], columns)
        else:
            joined = Joined.of(self.files, [read_table(path, columns) for path in self.files])
            joined.refuse_repeats("Name each file of questions once.")
        return joined.rows.select(columns)

    @functools.cached_property
    def train_questions(self) -> pl.Series:
        """The distinct ones."""
        if self.build:
            found = [self.build.read(n, ["question"]) for n in self.build.shards(side="train")]
        else:
            tables = (read_table(path, ["data_split"], ["question"]) for path in self.files)
            found = [table.filter(pl.col("data_split").is_in(_TRAIN)) for table in tables]
        none = pl.Series("question", [], pl.String)
        return (
            pl.concat([none, *(t["question"].cast(pl.String) for t in found)]).unique().drop_nulls()
        )

    def _shards(self, names: list[str], columns: list[str]) -> Joined:
        assert self.build
        if not names:
            raise InputError(
                f"{self.name} has no val, test or human rows, and train is not scored."
            )
        tables = [self.build.read(name, columns).with_row_index(LINE, 1) for name in names]
        return Joined.of([f"{self.name}/{name}" for name in names], tables)
