"""Matching each record to its photo's file."""

from collections.abc import Sequence

import polars as pl

from oven.pipeline.plan import Plan, PlannedPart, PlannedSource
from oven.pipeline.runner.checkpoints import Summary, Task, summary_of
from oven.pipeline.stages import read
from oven.schemas.errors import InputError
from oven.schemas.reasons import Reason
from oven.storage.parquet import read_frame, write_frame
from oven.storage.photos.listing import match_photos


def folder_of(plan: Plan, part: PlannedPart) -> str:
    return plan.folder("locate", part.key, plan.sources[part.source].listing)


def tasks(plan: Plan) -> list[Task]:
    return [Task(folder_of(plan, part), locate_part, (part,)) for part in plan.parts]


def locate_part(plan: Plan, folder: str, part: PlannedPart) -> Summary:
    source = plan.sources[part.source]
    rows = read.rows_of(plan, part, "image", "problem")
    rows = rows.with_columns(name=source.adapter.photos.name_of("/" + pl.col("image")))
    copies = match_photos(rows, map(read_frame, source.listing), source.adapter.image_root)
    located = rows.join(copies, on="image", how="left", maintain_order="left")
    write_frame(f"{folder}/files.parquet", located.select("uri", "stamp"))
    photos = located.filter(pl.col("problem").is_null()).unique("image")
    missing = photos.filter(pl.col("uri").is_null())["image"]
    return {"photos": photos.height, "missing": len(missing), "example": missing.min()}


def files_of(plan: Plan, part: PlannedPart) -> pl.DataFrame:
    """Each row's `uri` and `stamp`, which are null for an absent photo."""
    return read_frame(f"{folder_of(plan, part)}/files.parquet")


def located_rows(
    plan: Plan, part: PlannedPart, *columns: str, rejections: Sequence[str] | None = None
) -> pl.DataFrame:
    """The part's rows and their `problem`, which now includes an absent photo and users' steps.

    `image`, if asked for, becomes the place where the photo was found. `rejections` are by
    default those that the transforms have accepted.
    """
    rows = read.rows_of(plan, part, "problem", *columns)
    for path in read.rejections_of(plan, part) if rejections is None else rejections:
        rows = rows.with_columns(pl.col("problem").fill_null(read_frame(path)["reason"]))
    if plan.config.images == "skip":
        return rows
    uri = files_of(plan, part)["uri"]
    missing = pl.when(uri.is_null()).then(pl.lit(Reason.MISSING_IMAGE.value))
    rows = rows.with_columns(pl.col("problem").fill_null(missing))
    return rows.with_columns(image=uri) if "image" in columns else rows


def check_photos(plan: Plan, source: PlannedSource) -> None:
    """Stop for a source that lacks too many of its photos."""
    if plan.config.images == "skip":
        return
    summaries = [summary_of(folder_of(plan, part)) for part in source.parts]
    photos, missing = (sum(counts[key] for counts in summaries) for key in ("photos", "missing"))
    if missing > plan.config.max_missing_images * photos:
        example = min(counts["example"] for counts in summaries if counts["missing"])
        raise InputError(
            f"{source.adapter.name}: {missing:,} of {photos:,} photos are not under "
            f"{source.adapter.image_root}, such as {example}. Complete the download, set "
            f"`image_root`, or raise `max_missing_images` from {plan.config.max_missing_images}."
        )
