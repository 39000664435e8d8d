"""Reading a part into rows and the distinct mentions that they share."""

import polars as pl

from oven.pipeline.ordering import in_order
from oven.pipeline.plan import Plan, PlannedPart, PlannedSource
from oven.pipeline.runner.checkpoints import Summary, Task, summary_of
from oven.schemas.errors import InputError
from oven.schemas.hashing import hash_columns, hash_record_ids, hash_texts
from oven.schemas.reasons import Reason
from oven.sources import reading
from oven.sources.custom.base import OwnSource
from oven.sources.reading import MENTION_COLUMNS
from oven.storage import files
from oven.storage.inputs import input_size, input_stamp, input_stamps
from oven.storage.parquet import read_frame, write_frame

# A few such records are rejected. Many mean that the files are wrong or do not belong together.
_BAD = [Reason.MALFORMED.value, Reason.UNKNOWN_CLASS.value, Reason.UNKNOWN_PHOTO.value]
_TOLERATED_COUNT, _TOLERATED_SHARE = 5, 0.05
_BYTES_IN_A_CLASS_FOLDER = 10_000


def folder_of(plan: Plan, part: PlannedPart) -> str:
    return plan.folder("read", part.key)


def rows_of(plan: Plan, part: PlannedPart, *columns: str) -> pl.DataFrame:
    return read_frame(f"{folder_of(plan, part)}/rows.parquet", columns)


def pairs_of(plan: Plan, part: PlannedPart) -> pl.DataFrame:
    return read_frame(f"{folder_of(plan, part)}/pairs.parquet")


def rejections_folder(plan: Plan, part: PlannedPart) -> str:
    return f"{plan.scratch}/rejections/{part.source}-{part.number}"


def rejections_of(plan: Plan, part: PlannedPart) -> list[str]:
    """Files with a `reason` or null for each row, from the steps that a user put in."""
    folder = rejections_folder(plan, part)
    names = files.names_under(folder) if plan.has_own_steps else []
    return [f"{folder}/{name}" for name in names if not name.startswith(".")]


def task_for(plan: Plan, part: PlannedPart) -> Task:
    return Task(folder_of(plan, part), read_part, (part,))


def tasks(plan: Plan) -> list[Task]:
    """Largest first, which spreads the bytes evenly over workers that are dealt tasks in turn."""
    return [task_for(plan, part) for part in sorted(plan.parts, key=weight, reverse=True)]


def weight(planned: PlannedPart) -> int:
    """Roughly the bytes that reading a part takes."""
    part = planned.part
    return _BYTES_IN_A_CLASS_FOLDER * len(part.folders) + sum(
        sum(end - start for start, end in part.spans[role])
        if role in part.spans
        else input_size(path)
        for role, path in part.files.items()
    )


def read_part(plan: Plan, folder: str, planned: PlannedPart) -> Summary:
    adapter = plan.sources[planned.source].adapter
    records = reading.read_part(adapter, planned.part)
    pairs = adapter.key_pairs(planned.part, records)
    now = input_stamps(planned.part.folders)  # asked as when they were planned
    now |= {path: input_stamp(path) for path in planned.part.files.values()}
    for path, stamp in now.items():
        if stamp != planned.stamps[path]:
            raise InputError(f"{path} changed during the build. Run it again.")
    rows, mentions = factor_mentions(records.with_columns(source=pl.lit(adapter.name)))
    rows = rows.with_columns(held_out=pl.col("split").is_in(adapter.held_out).fill_null(False))
    # Later stages refer to a row by its row number, so a repeated task must give the same order.
    rows = in_order(rows, "source_id", "id", "mention", "photo", "image", "problem", "held_out")
    write_frame(f"{folder}/rows.parquet", rows.drop("split"))
    write_frame(f"{folder}/mentions.parquet", mentions)
    write_frame(f"{folder}/pairs.parquet", pairs)
    bad = rows.filter(pl.col("problem").is_in(_BAD)).select("source_id", "problem")
    asked = mentions.filter(pl.col("records") > 0)["question"] != ""
    tracks = sorted({"query" if is_asked else "entity" for is_asked in asked.unique()})
    return {
        "records": rows.height,
        "tracks": tracks,
        "notes": adapter.notes_on(planned.part, records),
        "bad": bad.height,
        "example": bad.sort(pl.all()).head(1).rows(),
    }


def factor_mentions(records: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Rows that point to their mention, and the distinct mentions."""
    # Polars' own hash only groups rows here. The id that is kept is a specified one.
    records = records.with_columns(alike=records.select(MENTION_COLUMNS).hash_rows())
    mentions = records.group_by("alike").agg(
        pl.col(MENTION_COLUMNS).first(), records=pl.col("problem").null_count().cast(pl.Int64)
    )
    mentions = mentions.with_columns(mention=hash_columns(mentions, *MENTION_COLUMNS))
    rows = records.select(
        "source_id", "slot", "split", "image", "photo_key", "problem",
        id=hash_record_ids(records),
        photo=hash_texts(records["photo_key"]),
        mention=pl.col("alike").replace_strict(
            mentions["alike"], mentions["mention"], return_dtype=pl.UInt64
        ),
    )  # fmt: skip
    return rows, mentions.drop("alike")


def check_records(plan: Plan, source: PlannedSource) -> None:
    """Stop for a source that has been read and is empty, or in large part unreadable."""
    summaries = [summary_of(folder_of(plan, part)) for part in source.parts]
    if not sum(counts["records"] for counts in summaries):
        raise InputError(f"{source.adapter.name}: {source.adapter.settings.path} has no records.")
    for planned, counts in zip(source.parts, summaries, strict=True):
        bad, records = counts["bad"], counts["records"]
        if bad > max(_TOLERATED_COUNT, _TOLERATED_SHARE * records) or 0 < bad == records:
            source_id, reason = counts["example"][0]
            paths = list(dict.fromkeys(planned.part.files.values()))
            main, *others = paths[:3] or [source.adapter.settings.path]
            mend = "is truncated or from another dataset. Download it again."
            if isinstance(source.adapter, OwnSource):
                mend = "must give each record its photo and its label."
            raise InputError(
                f"{planned.source}: {bad:,} of {records:,} records are unusable, such as "
                f"'{source_id}' ({reason}). {' or '.join([main, *map(files.name_of, others)])} "
                + mend
            )
