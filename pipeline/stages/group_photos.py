"""Grouping look-alikes, and the run of the split rules that counts."""

import polars as pl

from oven.dataset.groups import group_by_looks
from oven.pipeline import pins
from oven.pipeline.photos.identity import joined_groups
from oven.pipeline.plan import Plan
from oven.pipeline.runner.checkpoints import Summary, Task, summary_of
from oven.pipeline.splits.codes import REASONS
from oven.pipeline.splits.sides import Draws
from oven.pipeline.stages import candidates, hash_photos, shortlist, survey
from oven.pipeline.stages.assign_splits import Splitting, with_groups
from oven.schemas.reasons import Reason
from oven.storage.parquet import read_frame, write_frame

_CODES = {r.value: REASONS.index(r) for r in (Reason.UNDECODABLE_IMAGE, Reason.IMAGE_TOO_LARGE)}
_PHOTOS = pl.Schema(
    {
        "image": pl.UInt64(),
        "hash": pl.Binary(),
        **dict.fromkeys(("photo_key", "source", "image_uri"), pl.String()),
        "held_out": pl.Boolean(),
        "keys": pl.List(pl.String),
    }
)


def _folder(plan: Plan) -> str:
    return f"{plan.scratch}/groups"


def tasks(plan: Plan) -> list[Task]:
    return [Task(_folder(plan), group_photos)]


def hashed_photos(plan: Plan) -> pl.DataFrame:
    return with_groups(read_frame(f"{_folder(plan)}/photos"), _groups(plan))


def hashed_count(plan: Plan) -> int:
    return int(summary_of(_folder(plan))["hashed"])


def group_photos(plan: Plan, folder: str) -> Summary:
    """The one task that sees every hashed photo. While it groups, it holds only their hashes."""
    count, keys = _write_photos(plan, folder), survey.keys(plan)
    earlier = (
        hashes.with_columns(survey.images_of(hashes["image"], keys))
        for hashes in pins.open_pins(plan.config.pin.splits).hashes()
    )
    hashed = pl.concat([read_frame(f"{folder}/photos", ["image", "hash"]), *earlier]).drop_nulls()
    hashed = hashed.unique("image", keep="first").sort("image")
    alike = hashed.select("image", group=hashed["image"].gather(group_by_looks(hashed["hash"])))
    groups = joined_groups(alike.filter(pl.col("image") != pl.col("group")), survey.families(plan))
    write_frame(f"{folder}/groups", groups)
    return {"hashed": count}


def _write_photos(plan: Plan, folder: str) -> int:
    photos = _PHOTOS.to_frame()
    if plan.config.images != "skip":
        results = hash_photos.checked_results(plan)
        bad = results.drop_nulls("problem").unique("file")
        code = pl.col("problem").replace_strict(_CODES, return_dtype=pl.UInt8)
        write_frame(f"{folder}/bad", bad.select("file", bad=code))
        photos = _one_for_each_image(results.filter(pl.col("problem").is_null()))
        copies = photos.drop_nulls("hash").filter(pl.col("hash").is_duplicated())
        pictures = copies.select("image", picture=pl.col("image").min().over("hash"))
        write_frame(f"{folder}/pictures", pictures)
    write_frame(f"{folder}/photos", photos)
    return photos.height


def _one_for_each_image(good: pl.DataFrame) -> pl.DataFrame:
    """A photo with several files looks like each of them."""
    good = good.sort("image", "source", "uri").rename({"uri": "image_uri"})
    several = good.filter(pl.col("image").is_duplicated()).drop_nulls("hash")
    looks = pl.col("hash").unique(maintain_order=True).bin.encode("hex").str.join()
    joined = several.group_by("image").agg(looks).with_columns(pl.col("hash").str.decode("hex"))
    first = good.filter(pl.col("image").is_first_distinct())
    return first.update(joined, on="image").select(_PHOTOS.names())


def _draws(plan: Plan) -> Draws:
    return Draws(plan.config.seed, plan.config.splits)


def _groups(plan: Plan) -> pl.DataFrame:
    return read_frame(f"{_folder(plan)}/groups")


def _rows(plan: Plan, bundle: int) -> pl.DataFrame:
    """Those whose photo is bad, or was not chosen, already have their reason."""
    rows = candidates.rows_of(plan, bundle)
    if plan.config.images == "skip":
        return rows.with_columns(picture="image")
    rows = rows.hstack(shortlist.rows_of(plan, bundle))
    rows = rows.join(read_frame(f"{_folder(plan)}/bad"), on="file", how="left")
    rows = rows.join(read_frame(f"{_folder(plan)}/pictures"), on="image", how="left")
    return rows.with_columns(
        picture=pl.coalesce("picture", "image"), reason=pl.coalesce("bad", "passed_over", "reason")
    )


FINAL = Splitting("final", _draws, _groups, _rows)
