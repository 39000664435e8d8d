"""Writing the shards, and the tables of photos, class photos, links, relatives and verdicts."""

import itertools
from collections import Counter
from collections.abc import Iterator

import polars as pl

from oven.dataset.verdicts import write_verdicts
from oven.linking.mentions import numbers
from oven.pipeline.ordering import in_order
from oven.pipeline.plan import Plan
from oven.pipeline.runner.checkpoints import Summary, Task
from oven.pipeline.runner.shuffle import gather, range_of
from oven.pipeline.stages import (
    class_photos,
    embed_photos,
    find_relatives,
    group_photos,
    link,
    partition,
    survey,
)
from oven.schemas import output
from oven.schemas.errors import InputError
from oven.schemas.hashing import DATA_ID_PREFIX, GROUP_PREFIX, IMAGE_ID_PREFIX, format_ids
from oven.schemas.reasons import Reason
from oven.sources.reading import MENTION_COLUMNS
from oven.storage.parquet import read_frame, write_output


def shard_tasks(plan: Plan) -> list[Task]:
    stems = partition.layout(plan).stems
    return [Task(f"{plan.scratch}/write/{n}", write_shard, (s, n)) for n, s in enumerate(stems)]


def table_tasks(plan: Plan) -> list[Task]:
    folder = f"{plan.scratch}/write"
    tables = [Task(f"{folder}/photos", write_photos), Task(f"{folder}/links", write_links)]
    if plan.config.images != "skip":
        tables.append(Task(f"{folder}/class_photos", write_class_photos))
    if plan.verdicts:
        tables.append(Task(f"{folder}/audit", copy_verdicts))
    return tables


def tasks(plan: Plan) -> list[Task]:
    if shards := shard_tasks(plan):
        return [*table_tasks(plan), *shards]
    reasons = sum(partition.by_source(plan).values(), Counter[str]())
    listed = ", ".join(f"{reason} ({count:,})" for reason, count in reasons.most_common(5))
    mend = numbers.ADVICE if Reason.NUMBER in reasons else "Check `kb` and the sources."
    raise InputError(f"Every record was rejected: {listed}. {mend}")


def write_shard(plan: Plan, folder: str, stem: str, number: int) -> Summary:
    """Embedded photos may spill into further files, so files get their names only at the end."""
    rows = gather(partition.folders(plan), "rows", number).sort("id")
    rows = rows.with_columns(
        data_id=format_ids(DATA_ID_PREFIX, rows["id"].to_numpy()),
        image_id=format_ids(IMAGE_ID_PREFIX, rows["published"].to_numpy()),
        data_split=pl.Series(output.DATA_SPLITS).gather(rows["split"]),
    )
    if plan.config.images == "embed":
        groups, schema = embed_photos.with_photos(plan, rows), output.EMBEDDED_ROW_SCHEMA
    else:
        groups, schema = iter([(0, rows)]), output.ROW_SCHEMA
    checksums = [
        write_output(f"{folder}/{file}", (frame for _, frame in frames), schema)
        for file, frames in itertools.groupby(groups, key=lambda group: group[0])
    ]
    return {"stem": stem, "checksums": checksums}


def write_photos(plan: Plan, folder: str) -> Summary:
    checksum = write_output(f"{plan.staged}/{output.PHOTOS}", _photos(plan), output.PHOTO_SCHEMA)
    return {"outputs": {output.PHOTOS: checksum}}


def _photos(plan: Plan) -> Iterator[pl.DataFrame]:
    """Those with a written row or a hash, in ranges of their id."""
    keys = survey.keys(plan).sort("key").group_by("image").agg(joined="key")
    inspected, pieces = group_photos.hashed_photos(plan), partition.layout(plan).photo_pieces
    hashes = inspected.select("image", "hash")
    ranges, senders = range_of(inspected["image"], pieces), partition.folders(plan)
    for number in range(pieces):
        others = inspected.filter(ranges == number).drop("hash").with_columns(published="image")
        listed = pl.concat([gather(senders, "photos", number), others], how="diagonal")
        photos = (
            in_order(listed, "published", "label_is_seen", "label", "source", "image_uri")
            .filter(pl.col("published").is_first_distinct())
            .join(keys, on="image", how="left", maintain_order="left")
            .join(hashes, on="image", how="left", maintain_order="left")
        )
        yield photos.with_columns(
            image_id=format_ids(IMAGE_ID_PREFIX, photos["published"].to_numpy()),
            keys=pl.coalesce("joined", "keys", pl.concat_list("photo_key")),
            perceptual_hash=pl.col("hash").bin.encode("hex"),
            group=format_ids(GROUP_PREFIX, photos["group"].to_numpy()),
            label_entity_id="Q" + pl.col("label").cast(pl.String),
        )


def write_class_photos(plan: Plan, folder: str) -> Summary:
    photos = class_photos.kept(plan)
    groups, schema = iter([photos]), output.CLASS_PHOTO_SCHEMA
    if plan.config.images == "embed":
        groups = (group for _, group in embed_photos.with_photos(plan, photos))
        schema = output.EMBEDDED_CLASS_PHOTO_SCHEMA
    checksum = write_output(f"{plan.staged}/{output.CLASS_PHOTOS}", groups, schema)
    return {"outputs": {output.CLASS_PHOTOS: checksum}}


def copy_verdicts(plan: Plan, folder: str) -> Summary:
    checksum = write_verdicts(f"{plan.staged}/{output.AUDIT}", read_frame(plan.verdicts))
    return {"outputs": {output.AUDIT: checksum}}


def write_links(plan: Plan, folder: str) -> Summary:
    tables = (link.links_of(plan, source).sort(MENTION_COLUMNS) for source in plan.sources)
    checksum = write_output(f"{plan.staged}/{output.LINKS}", tables, output.LINK_SCHEMA)
    relatives = write_output(
        f"{plan.staged}/{output.RELATIVES}",
        [find_relatives.broader_table(plan)],
        output.RELATIVE_SCHEMA,
    )
    return {"outputs": {output.LINKS: checksum, output.RELATIVES: relatives}}
