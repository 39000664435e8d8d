"""Applying the split rules to the rows of all sources."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from oven.dataset.groups import is_among, join_keys
from oven.pipeline.plan import Plan, PlannedPart
from oven.pipeline.splits import KEPT, Rows, decide
from oven.pipeline.stages import link, locate, read
from oven.pipeline.tasks import Receipt, Task
from oven.schemas.hashing import draw, hash_texts
from oven.schemas.output import DATA_SPLITS, SIDES, TRACKS, data_split
from oven.storage.parquet import read_frame, write_frame

# By track, side and status, the place in DATA_SPLITS.
_SPLIT_NUMBERS = np.array(
    [
        [[DATA_SPLITS.index(data_split(t, s, u)) for u in (False, True)] for s in SIDES]
        for t in TRACKS
    ],
    np.uint8,
)


def folder_of(plan: Plan) -> str:
    return f"{plan.scratch}/split"


def tasks(plan: Plan) -> list[Task]:
    return [Task(folder_of(plan), split_rows)]


def verdicts_of(plan: Plan, part: PlannedPart) -> pl.DataFrame:
    """For the part's rows that reached the rules: `row`, its place, and what became of it."""
    return read_frame(f"{folder_of(plan)}/{part.source}-{part.number}.parquet")


def joined_keys(plan: Plan) -> pl.DataFrame:
    """The identity keys of photos that have several: `key`, its hash `photo`, and `image`."""
    return read_frame(f"{folder_of(plan)}/keys.parquet")


def split_rows(plan: Plan, folder: str) -> Receipt:
    pairs = pl.concat(read_frame(f"{read.folder_of(plan, p)}/pairs.parquet") for p in plan.parts)
    keys = join_keys(pairs.unique())
    keys = keys.select("key", photo=hash_texts(keys["key"]), image=hash_texts(keys["smallest"]))
    write_frame(f"{folder}/keys.parquet", keys)

    candidates, held_out = zip(*_candidates(plan, keys), strict=True)
    sizes = [part.height for part in candidates]
    table = pl.concat(candidates, rechunk=True)
    del candidates
    image = table["image"].to_numpy()
    rows = Rows(
        photo=image,
        group=image,
        held_out=is_among(image, pl.concat(held_out).to_numpy()),
        **{
            name: table[name].to_numpy()
            for name in ("id", "entity", "question", "mention", "is_query", "is_finest")
        },
    )
    verdicts = decide(rows, plan.config.seed, plan.config.splits)
    track, status = rows.is_query.view(np.uint8), verdicts.unseen.view(np.uint8)
    table = table.select(
        "row", "image", "entity", "wording", "is_finest",
        group=rows.group,
        held_out=rows.held_out,
        reason=verdicts.reason,
        split=_SPLIT_NUMBERS[track, verdicts.side, status],
    )  # fmt: skip
    for part, end, size in zip(plan.parts, np.cumsum(sizes), sizes, strict=True):
        write_frame(f"{folder}/{part.source}-{part.number}.parquet", table.slice(end - size, size))
    kept = table.lazy().filter(pl.col("reason") == KEPT).group_by("split")
    counts = kept.agg(pl.len(), pl.col("entity").n_unique()).sort("split").collect()
    return {DATA_SPLITS[s]: {"rows": n, "entities": entities} for s, n, entities in counts.rows()}


def _candidates(plan: Plan, keys: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
    """For each part, its usable rows as numbers, and the photos that it holds out."""
    for name, source in plan.sources.items():
        links = link.links_of(plan, name, "mention", "entity_id", "questions", "refusal")
        links = links.filter(pl.col("refusal").is_null())
        wordings = links["questions"].explode().drop_nulls()
        questions = hash_texts(wordings.str.to_lowercase())
        choices = pl.col("questions").list.len()
        links = links.select(
            "mention",
            entity=pl.col("entity_id").str.slice(1).cast(pl.UInt32),
            choices=choices,
            first=choices.cum_sum() - choices,
        )
        is_query = source.adapter.track == "query"
        for part in source.parts:
            rows = locate.located_rows(plan, part, "id", "photo", "mention", "slot", "held_out")
            image = pl.col("photo").replace(keys["photo"], keys["image"])
            rows = rows.with_row_index("row").with_columns(image=image)
            # A rejected record still holds its photo out.
            held_out = rows.filter("held_out")["image"]
            rows = rows.filter(pl.col("problem").is_null()).join(links, on="mention")
            # Chosen by the photo, so that a repeated record repeats its question and is caught.
            luck = draw(rows["image"].to_numpy() + rows["slot"].to_numpy(), plan.config.seed, "ask")
            wording = (luck % rows["choices"].to_numpy()).astype(np.uint32)
            usable = rows.select(
                "row", "id", "image", "entity", "mention",
                wording=wording,
                question=questions[rows["first"].to_numpy() + wording],
                is_query=np.full(rows.height, is_query),
                is_finest=(pl.col("slot") == 0) & (not is_query),
            )  # fmt: skip
            yield usable, held_out
