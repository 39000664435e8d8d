"""Attaching photos to rows that are already in their shard."""

import contextlib
from collections.abc import Iterator

import polars as pl

from oven.dataset.perceptual_hash import still_shows
from oven.pipeline.plan import Plan
from oven.pipeline.runner.checkpoints import Summary, Task
from oven.pipeline.splits.codes import IS_KEPT
from oven.pipeline.stages import class_photos, find_photos, survey
from oven.pipeline.stages.group_photos import FINAL
from oven.schemas.errors import InputError
from oven.schemas.hashing import fingerprint
from oven.storage import archives
from oven.storage.photos import pictures
from oven.storage.photos.reading import compressed_holders, open_pack, read_photo, write_pack

MAX_SHARD_BYTES = 500_000_000
_MAX_GROUP_ROWS, _MAX_GROUP_BYTES = 100, 16_000_000


def _pack_folder(plan: Plan, archive: str) -> str:
    return f"{plan.scratch}/packs/{fingerprint(archive)}"


def _packed_photos(plan: Plan) -> pl.DataFrame:
    """The written rows' photos and the class photos that lie in compressed tars."""

    def packed(source: str, uris: pl.Series) -> pl.DataFrame:
        root = plan.sources[source].adapter.image_root
        photos = {"archive": compressed_holders(root, uris), "path": f"{root}/" + uris}
        return pl.DataFrame(photos).drop_nulls("archive")

    of_classes = class_photos.kept(plan).partition_by("source")
    found = [packed(photos["source"][0], photos["image_uri"]) for photos in of_classes]
    parts = plan.parts
    for bundle, positions in enumerate(survey.shares(plan).bundles):
        kept = FINAL.verdicts(plan, bundle).filter(IS_KEPT)
        for position in positions:
            uris = find_photos.files_of(plan, parts[position])["uri"]
            uris = uris.gather(kept.filter(part=position)["row"])
            found.append(packed(parts[position].source, uris))
    return pl.concat(found)


def tasks(plan: Plan) -> list[Task]:
    """A shard needs photos from all over a compressed tar, so one pass copies them out first."""
    names = _packed_photos(plan)["archive"].unique().sort()
    return [Task(_pack_folder(plan, archive), copy_out, (archive,)) for archive in names]


def copy_out(plan: Plan, folder: str, archive: str) -> Summary:
    write_pack(f"{folder}/pack", archive, _packed_photos(plan).filter(archive=archive)["path"])
    return {}


def with_photos(plan: Plan, rows: pl.DataFrame) -> Iterator[tuple[int, pl.DataFrame]]:
    """Row groups with an `image` column, each with the number of the file that it fits in."""
    file = file_bytes = group_bytes = start = 0
    group: list[bytes] = []

    def finish_group() -> tuple[int, pl.DataFrame]:
        image = pl.struct(bytes=pl.Series(group, dtype=pl.Binary), path=pl.col("image_id") + ".jpg")
        return file, rows.slice(start, len(group)).with_columns(image=image)

    for source, uri, hashed in rows.select("source", "image_uri", "hash").iter_rows():
        photo = _photo(plan, source, uri, hashed)
        file_is_full = file_bytes + len(photo) > MAX_SHARD_BYTES
        if group and (
            file_is_full or len(group) == _MAX_GROUP_ROWS or group_bytes > _MAX_GROUP_BYTES
        ):
            yield finish_group()
            start, group, group_bytes = start + len(group), [], 0
            if file_is_full:
                file, file_bytes = file + 1, 0
        group.append(photo)
        group_bytes, file_bytes = group_bytes + len(photo), file_bytes + len(photo)
    yield finish_group()


def _photo(plan: Plan, source: str, uri: str, hashed: bytes | None) -> bytes:
    adapter = plan.sources[source].adapter
    path = f"{adapter.image_root}/{uri}"
    if holder := archives.compressed_tar_of(path):
        data = open_pack(f"{_pack_folder(plan, holder)}/pack").read(path)
    else:
        data = read_photo(path)
    with contextlib.suppress(pictures.BadPhoto):
        if still_shows(data, hashed):
            return pictures.as_jpeg(data, adapter.photos.crop_bottom, plan.config.max_image_side)
    raise InputError(f"{path} changed during the build. Run it again.")
