"""The first step: read each file once, check it, and deal out the few columns that others need."""

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import polars as pl

from oven.dataset.human import human_ids
from oven.dataset.verdicts import SCENE_COLUMNS, scene_pairs
from oven.dataset.verifying.checksums import checksum_faults, unlisted_files
from oven.dataset.verifying.faults import Fault
from oven.dataset.verifying.task import Task
from oven.schemas import output
from oven.schemas.hashing import (
    DATA_ID_PREFIX,
    IMAGE_ID_PREFIX,
    format_ids,
    hash_record_ids,
    hash_texts,
    parse_ids,
)
from oven.schemas.records import MAX_SLOTS
from oven.schemas.text import giveaways, holds_any, question_key
from oven.storage import files
from oven.storage.parquet import read_frame, read_row_groups

T = TypeVar("T")

PHOTO_BYTES_AT_ONCE = 100_000_000
_NO_ROWS = pl.DataFrame(output.ROW_SCHEMA.empty_table())
_COPIED = pl.struct("data_id", "image_id", "entity_id", "data_split").hash()


def _read(task: Task, name: str, parse: Callable[[str], Iterable[T]]) -> Iterator[T]:
    """Check a file's checksum, and yield what `parse` makes of a local copy."""
    path = f"{task.build.path}/{name}"
    with tempfile.TemporaryDirectory() as temporary:
        local = f"{temporary}/copy" if files.is_remote(path) else path
        if local != path:
            with contextlib.suppress(FileNotFoundError):
                files.copy(path, local)
        task.outcome.faults += checksum_faults(task.build, name, local)
        if not os.path.isfile(local):
            task.outcome.unreadable.append(f"[Errno 2] No such file or directory: '{path}'")
            return
        try:
            yield from parse(local)
        except (OSError, ValueError, pl.exceptions.PolarsError) as error:
            if getattr(error, "errno", None):  # Arrow's OSError for a damaged file has none
                raise
            task.outcome.unreadable.append(str(error).splitlines()[0])


def read_shards(task: Task, names: Sequence[str]) -> None:
    parts = [part for name in names for part in _read(task, name, partial(_shard, task, name))]
    rows = pl.concat([_narrow(_NO_ROWS, None), *(rows for rows, _ in parts)])
    task.write("rows", rows, by="image")
    task.write("ids", rows.select("row"), by="row")
    task.write("entities", pl.concat([_entities(_NO_ROWS), *(e for _, e in parts)]).unique())


def _shard(task: Task, name: str, path: str) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    shard = read_frame(path, output.ROW_SCHEMA.names)
    own = re.sub(r"^data/|-.*", "", name)
    splits = [split for split in output.DATA_SPLITS if split.startswith(own)]
    stray = shard.filter(
        ~pl.col("data_split").is_in(splits)
        | ~pl.col("entity_id").str.contains(r"^Q\d+$")
        | pl.any_horizontal(pl.all().is_null())
    )
    task.report("files", stray["data_id"], f"rows of {name} with a wrong split or no value")
    shard = shard.drop_nulls()

    unexplained = shard.select("data_id", "source", "source_id")
    for slot in range(MAX_SLOTS):
        ids = format_ids(DATA_ID_PREFIX, hash_record_ids(unexplained.with_columns(slot=slot)))
        unexplained = unexplained.filter(unexplained["data_id"] != ids)
    task.report("secrecy", unexplained["data_id"], "data_ids that are not the record's hash")
    _check_questions(task, shard)
    task.outcome.written += shard.group_by("source").len().rows()

    human_copy = None
    if own.endswith("_test") and task.build.human_shards():
        status = pl.col("data_split").str.extract("_([a-z]+)$")
        copies = shard.with_columns(
            data_id=human_ids(shard["data_id"]), data_split="human_" + status
        )
        human_copy = copies.select(_COPIED).to_series()
    yield _narrow(shard, human_copy), _entities(shard)


def _check_questions(task: Task, rows: pl.DataFrame) -> None:
    labels = rows.group_by("answer", "entity_text").agg(pl.col("question").unique())
    telling = [
        question
        for answer, title, questions in labels.iter_rows()
        for phrases in [giveaways(answer, title)]
        for question in questions
        if holds_any(question, phrases)
    ]
    task.report("secrecy", pl.Series(telling), "questions that hold their answer")


def _side() -> pl.Expr:
    split = pl.col("data_split")
    later = pl.when(split.str.contains("_val_", literal=True)).then(output.VAL)
    side = later.otherwise(output.TEST)
    return pl.when(split.str.ends_with("_train")).then(output.TRAIN).otherwise(side).cast(pl.UInt8)


def _narrow(shard: pl.DataFrame, human_copy: pl.Series | None) -> pl.DataFrame:
    return shard.with_columns(human_copy=human_copy).select(
        pl.col("human_copy").cast(pl.UInt64),
        row=parse_ids(shard["data_id"]),
        image=parse_ids(shard["image_id"]),
        entity=pl.col("entity_id").hash(),
        triple=pl.struct("image_id", "question", "entity_id").hash(),
        asked=pl.struct("image_id", question_key(pl.col("question"))).hash(),
        side=_side(),
    )


def _entities(shard: pl.DataFrame) -> pl.DataFrame:
    entities = shard.select("entity_id", "entity_text", "data_split").unique()
    return entities.with_columns(side=_side(), unseen=pl.col("data_split").str.ends_with("_unseen"))


def read_rejected(task: Task, names: Sequence[str]) -> None:
    def count(path: str) -> list[tuple[str | None, str | None, int]]:
        return read_frame(path, ["source", "reason"]).group_by("source", "reason").len().rows()

    for name in names:
        for source, reason, size in _read(task, name, count):
            task.outcome.rejected.append((source, size))
            if not reason:
                message = f"{name} has {size:,} rows without a reason"
                task.outcome.faults.append(Fault("accounts", message))


def read_other_files(task: Task) -> None:
    build = task.build
    task.outcome.faults += unlisted_files(build)
    read = {*build.shards(), *build.rejected_files(), *build.human_shards(), output.PHOTOS}
    if build.manifest.format_version >= 2:
        read.add(output.RELATIVES)
        for pairs in _read(task, output.RELATIVES, partial(_texts, ["entity_id", "broader_id"])):
            task.write("relatives", pairs)
    if output.AUDIT in build.manifest.outputs:
        read.add(output.AUDIT)
        for verdicts in _read(task, output.AUDIT, partial(_texts, SCENE_COLUMNS)):
            task.write("scenes", scene_pairs(verdicts))
    for name in build.manifest.outputs.keys() - read:
        task.outcome.faults += checksum_faults(build, name)

    parse = partial(_texts, output.ROW_SCHEMA.names)
    if parts := [part for name in build.human_shards() for part in _read(task, name, parse)]:
        human = pl.concat(parts)
        _check_questions(task, human.drop_nulls(["question", "answer", "entity_text"]))
        images = parse_ids(human["image_id"])
        task.write("human", human.select("data_id", image=images, human_copy=_COPIED), by="image")


def _texts(columns: list[str], path: str) -> Iterator[pl.DataFrame]:
    yield read_frame(path, columns).cast(pl.String)


def read_photos(task: Task) -> None:
    for photos, keys in _read(task, output.PHOTOS, partial(_photos, is_pinned(task))):
        misnamed = photos["misnamed"].drop_nulls()
        task.report_some("secrecy", misnamed, "image_ids that are not their key's")
        task.write("photos", photos.drop("misnamed", "hash"), by="image")
        task.write("keys", keys, by="key")
        task.write("hashes", photos.select("image", "group", "hash").drop_nulls())


def is_pinned(task: Task) -> bool:
    """A pinned photo keeps its id when a new source gives it a smaller key or a copy."""
    return "splits" in task.build.manifest.pinned_to


def _photos(pinned: bool, path: str) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    columns = ["image_id", "keys", "perceptual_hash", "group", "held_out", "label_entity_id"]
    none = _narrow_photos(pl.DataFrame(output.PHOTO_SCHEMA.empty_table()), pinned)
    photos, keys = none
    for group in read_row_groups(path, columns):
        more_photos, more_keys = _narrow_photos(group, pinned)
        photos, keys = photos.vstack(more_photos), keys.vstack(more_keys)
        if photos.estimated_size() + keys.estimated_size() > PHOTO_BYTES_AT_ONCE:
            yield photos, keys
            photos, keys = none
    yield photos, keys


def _narrow_photos(photos: pl.DataFrame, pinned: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The photos and their keys, as numbers."""
    photos = photos.with_columns(
        image=parse_ids(photos["image_id"]), group=parse_ids(photos["group"])
    )
    keys = photos.explode("keys").select(
        "image_id", "image", "group", key=pl.col("keys").fill_null("")
    )
    keys = keys.with_columns(hash=hash_texts(keys["key"]))
    naming = keys.filter(keys["image_id"] == format_ids(IMAGE_ID_PREFIX, keys["hash"].to_numpy()))
    if not pinned:
        pairs = naming.join(keys.filter(pl.col("hash") != pl.col("image")), on="image")
        naming = naming.join(
            pairs.filter(pl.col("key_right") < pl.col("key")), on="image", how="anti"
        )
    narrow = photos.select(
        "image",
        "group",
        "held_out",
        hash=pl.col("perceptual_hash").str.decode("hex"),
        label=pl.col("label_entity_id").cast(pl.String).hash(),
        misnamed=pl.when(~pl.col("image").is_in(naming["image"].implode())).then("image_id"),
    )
    return narrow, keys.select("image", "group", key="hash")
