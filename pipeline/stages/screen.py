"""Screening users' sources for the few photos and keys that the survey must see together.

Each part turns its photos and keys into numbers, or marks, and says `who` bears each. A mark is
shared if two bear it. Photos and keys without a shared mark never leave their part.
"""

import math

import polars as pl

from oven.dataset.groups import join_keys
from oven.pipeline.photos import identity
from oven.pipeline.plan import Plan, PlannedPart
from oven.pipeline.runner.checkpoints import Summary, Task, summary_of
from oven.pipeline.runner.shuffle import deal, gather
from oven.pipeline.stages import read
from oven.schemas.hashing import hash_texts
from oven.schemas.records import KEY_PAIR_SCHEMA
from oven.storage.parquet import read_frame, write_frame
from oven.storage.photos.same_files import linked_places

ROWS_IN_A_BUCKET = 1_000_000


def _folder(plan: Plan, part: PlannedPart) -> str:
    return f"{plan.scratch}/marks/{part.source}-{part.number}"


def _buckets(plan: Plan) -> list[str]:
    parts = plan.parts if any(identity.is_own(plan, part) for part in plan.parts) else []
    rows = sum(summary_of(read.folder_of(plan, part))["records"] for part in parts)
    return [f"{plan.scratch}/shared/{n}" for n in range(math.ceil(rows / ROWS_IN_A_BUCKET))]


def tasks(plan: Plan) -> list[Task]:
    count = len(_buckets(plan))
    return [Task(_folder(plan, part), mark_part, (part, count)) for part in plan.parts if count]


def bucket_tasks(plan: Plan) -> list[Task]:
    return [Task(folder, find_shared, (n,)) for n, folder in enumerate(_buckets(plan))]


def shared_marks(plan: Plan) -> pl.Series:
    found = (read_frame(f"{folder}/marks")["mark"] for folder in _buckets(plan))
    return pl.concat([pl.Series("mark", dtype=pl.UInt64), *found])


def suspects(plan: Plan, shared: pl.Series) -> list[tuple[PlannedPart, pl.Series]]:
    """The rows of each of the users' parts whose photo may be tied to another."""
    is_shared = pl.any_horizontal(pl.col("place", "name").is_in(shared.implode()))
    return [
        (part, read_frame(f"{_folder(plan, part)}/photos").filter(is_shared)["row"])
        for part in plan.parts
        if identity.is_own(plan, part)
    ]


def joined_keys(pairs: pl.DataFrame) -> pl.DataFrame:
    """Each `key` of the pairs, its hash `photo`, and `image`: the hash of the `smallest` key."""
    keys = join_keys(pairs)
    return keys.with_columns(photo=hash_texts(keys["key"]), image=hash_texts(keys["smallest"]))


def keys_of(plan: Plan, part: PlannedPart, *columns: str) -> pl.DataFrame:
    """`joined_keys` of a user's part alone. The survey joins all the pairs of other parts."""
    if identity.is_own(plan, part):
        return read_frame(f"{_folder(plan, part)}/keys", columns)
    return joined_keys(KEY_PAIR_SCHEMA.to_frame()).select(columns)


def with_keys(plan: Plan, part: PlannedPart, rows: pl.DataFrame) -> pl.DataFrame:
    """Adds the `keys` that the part has for each `image`, if they are several."""
    keys = keys_of(plan, part, "image", "key").join(rows, on="image", how="semi")
    lists = keys.sort("key").group_by("image").agg(keys="key")
    return rows.join(lists, on="image", how="left", maintain_order="left")


def mark_part(plan: Plan, folder: str, part: PlannedPart, buckets: int) -> Summary:
    if identity.is_own(plan, part):
        write_frame(f"{folder}/keys", joined_keys(read.pairs_of(plan, part)))
    keys = keys_of(plan, part, "photo", "image")
    # Two parts that give a key the same companions agree, and need not meet.
    joined = keys.select(mark="photo", who=pl.col("photo").bitwise_xor().over("image"))
    rows = read.rows_of(plan, part, "photo").join(keys, "photo", "left", maintain_order="left")
    alone = rows.filter(pl.col("image").is_null()).select(mark="photo", who=pl.lit(0, pl.UInt64))
    photos, marks, places = identity.marks_of(plan, part, rows["image"].fill_null(rows["photo"]))
    write_frame(f"{folder}/photos", photos)
    deal(f"{folder}/marks", pl.concat([joined, alone, marks]), "mark", buckets)
    folders = pl.DataFrame({"folder": places, "hash": hash_texts(places)})
    deal(f"{folder}/folders", folders, "hash", buckets)
    return {}


def find_shared(plan: Plan, folder: str, bucket: int) -> Summary:
    senders = [_folder(plan, part) for part in plan.parts]
    marks = gather(senders, "marks", bucket).sort("mark")
    differs = (pl.col("mark") == pl.col("mark").shift()) & (pl.col("who") != pl.col("who").shift())
    links = linked_places(gather(senders, "folders", bucket)["folder"].unique())
    shared = pl.concat([marks.filter(differs)["mark"], pl.Series("mark", hash_texts(links))])
    write_frame(f"{folder}/marks", shared.unique().to_frame())
    return {}
