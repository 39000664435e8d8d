"""Choosing a few photos of each class, linked or not, for `oven audit` to look at.

Candidates are decoded along with the shortlist, but they take no part in grouping or splitting.
"""

from collections.abc import Iterable

import polars as pl

from oven.linking.links import IS_IDENTIFIED
from oven.pipeline.photos import hash_cache
from oven.pipeline.plan import Plan, PlannedPart
from oven.pipeline.runner.checkpoints import Summary, Task
from oven.pipeline.stages import candidates, find_photos, link, survey
from oven.schemas.hashing import IMAGE_ID_PREFIX, draw, format_ids
from oven.schemas.output import CLASS_KEY
from oven.schemas.reasons import Reason
from oven.storage.parquet import compact, read_frame, write_frame
from oven.storage.photos.reading import compressed_holders

PHOTOS_OF_A_CLASS = 4
_SPARES = 2  # for photos that turn out to be broken


def _bundles(plan: Plan) -> list[str]:
    count = len(survey.shares(plan).bundles)
    return [f"{plan.scratch}/class_photos/{number}" for number in range(count)]


def _folder(plan: Plan) -> str:
    return f"{plan.scratch}/class_photos/kept"


def drawing_tasks(plan: Plan) -> list[Task]:
    return [Task(folder, draw_photos, (n,)) for n, folder in enumerate(_bundles(plan))]


def keeping_tasks(plan: Plan) -> list[Task]:
    return [Task(_folder(plan), keep_photos)]


def drawn(plan: Plan) -> pl.DataFrame:
    """Each class's candidates in order, with their `file`, `uri` and `archive`."""
    return _luckiest(read_frame(f"{folder}/photos") for folder in _bundles(plan))


def kept(plan: Plan) -> pl.DataFrame:
    """In the columns of class_photos.parquet, and with each `hash` as bytes."""
    return read_frame(f"{_folder(plan)}/photos")


def draw_photos(plan: Plan, folder: str, bundle: int) -> Summary:
    parts = plan.parts
    photos = (_photos_of(plan, parts[n]) for n in survey.shares(plan).bundles[bundle])
    write_frame(f"{folder}/photos", _luckiest(photos))
    return {}


def _photos_of(plan: Plan, part: PlannedPart) -> pl.DataFrame:
    columns = ("mention", *CLASS_KEY, "question", "given_id", "method", "reason")
    classes = link.links_of(plan, part.source, *columns).filter(
        pl.col("question") == "", ~IS_IDENTIFIED, pl.col("reason").ne_missing(Reason.BLOCKED.value)
    )
    rows = find_photos.located_rows(plan, part, "mention", "photo")
    rows = rows.hstack(find_photos.files_of(plan, part)).filter(pl.col("problem").is_null())
    rows = rows.join(classes, on="mention", how="semi")
    images = survey.images_in(plan, part, rows["photo"])
    # Without the build's seed, so that another seed needs no other audit.
    rows = rows.with_columns(images, luck=draw(images.to_numpy(), 0, "class photo"))
    rows = rows.filter(pl.col("luck").rank("dense").over("mention") <= PHOTOS_OF_A_CLASS + _SPARES)
    rows = rows.join(classes, on="mention")
    root = plan.sources[part.source].adapter.image_root
    file, archive = hash_cache.file_keys(root, rows), compressed_holders(root, rows["uri"])
    return compact(rows.select(*CLASS_KEY, "luck", "image", "uri", file=file, archive=archive))


def _luckiest(tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Tables are merged whenever they have doubled, so little more than the result is held."""
    held: list[pl.DataFrame] = []
    for table in tables:
        held.append(table)
        if sum(map(len, held)) > 2 * len(held[0]):
            held = [_merged(held)]
    return _merged(held)


def _merged(tables: list[pl.DataFrame]) -> pl.DataFrame:
    photos = pl.concat(tables).sort(*CLASS_KEY, "luck", "uri")
    photos = photos.unique([*CLASS_KEY, "image"], keep="first", maintain_order=True)
    return compact(_first(photos, PHOTOS_OF_A_CLASS + _SPARES))


def _first(photos: pl.DataFrame, count: int) -> pl.DataFrame:
    return photos.filter(pl.int_range(pl.len()).over(CLASS_KEY) < count)


def keep_photos(plan: Plan, folder: str) -> Summary:
    photos = drawn(plan)
    results = hash_cache.load(plan, photos["file"], "hash", "problem")
    good = photos.join(results, on="file", maintain_order="left").filter(
        pl.col("problem").is_null()
    )
    photos = _first(good, PHOTOS_OF_A_CLASS)
    photos = photos.select(
        *CLASS_KEY,
        "hash",
        image_id=format_ids(IMAGE_ID_PREFIX, _published(plan, photos["image"]).to_numpy()),
        image_uri="uri",
        perceptual_hash=pl.col("hash").bin.encode("hex"),
    )
    write_frame(f"{folder}/photos", photos)
    return {}


def _published(plan: Plan, images: pl.Series) -> pl.Series:
    """A pinned photo keeps its earlier id."""
    pinned = [
        candidates.pinned_photos_of(plan, number).filter(pl.col("image").is_in(images.implode()))
        for number in range(len(survey.shares(plan).pinned_bundles))
    ]
    if not pinned:
        return images
    earlier = pl.concat(pinned).group_by("image").agg(pl.col("earlier").min())
    return images.replace(earlier["image"], earlier["earlier"])
