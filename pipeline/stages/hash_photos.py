"""Decoding and hashing the photos of the shortlist, and those drawn for each class."""

import itertools
from collections.abc import Iterator

import polars as pl

from oven.dataset import perceptual_hash
from oven.pipeline.photos import hash_cache
from oven.pipeline.plan import Plan
from oven.pipeline.runner.checkpoints import Summary, Task, summary_of
from oven.pipeline.stages import class_photos, shortlist
from oven.schemas.errors import InputError, OvenError
from oven.schemas.hashing import fingerprint
from oven.schemas.reasons import Reason
from oven.storage.parquet import read_frame, write_frame
from oven.storage.photos import pictures
from oven.storage.photos.reading import read_in_one_pass, read_photo

_PHOTOS_IN_A_TASK = 500
_PHOTOS_IN_A_FILE = 5000
_TOLERATED_COUNT, _TOLERATED_SHARE = 10, 0.05


def _listing_folder(plan: Plan) -> str:
    """The run's own, since a checkpoint says nothing once the cache has lost the results."""
    return f"{plan.run}/unhashed"


def listing_tasks(plan: Plan) -> list[Task]:
    return [Task(_listing_folder(plan), list_unhashed)]


def list_unhashed(plan: Plan, folder: str) -> Summary:
    columns = ("source", "uri", "file", "archive")
    needed = shortlist.files_of(plan).select(*columns, is_needed=True)
    optional = class_photos.drawn(plan).join(needed, on="file", how="anti")
    listed = pl.concat([needed, optional.select(*columns, is_needed=False)]).sort("source", "uri")
    cached = hash_cache.load(plan, listed["file"])
    missing = listed.join(cached, on="file", how="anti", maintain_order="left")
    roots = {name: f"{source.adapter.image_root}/" for name, source in plan.sources.items()}
    path = pl.col("source").replace_strict(roots, return_dtype=pl.String) + pl.col("uri")
    missing = missing.unique("file", maintain_order=True)
    missing = missing.select("file", "archive", "is_needed", path=path)
    # A compressed tar is one task, since it can only be read from its start.
    chunks = missing.drop_nulls("archive").partition_by("archive")
    loose = missing.filter(pl.col("archive").is_null())
    chunks += loose.iter_slices(max(_PHOTOS_IN_A_TASK, loose.height // 2000))
    names = [fingerprint(chunk["file"].to_list()) for chunk in chunks]
    for name, chunk in zip(names, chunks, strict=True):
        write_frame(f"{plan.run}/hash/{name}/files.parquet", chunk)
    return {"chunks": names}


def tasks(plan: Plan) -> list[Task]:
    names = summary_of(_listing_folder(plan))["chunks"]
    return [Task(f"{plan.run}/hash/{name}", inspect_photos) for name in names]


def inspect_photos(plan: Plan, folder: str) -> Summary:
    chunk = read_frame(f"{folder}/files.parquet")
    keys, archive = dict(chunk.select("path", "file").iter_rows()), chunk["archive"][0]
    photos = read_in_one_pass(archive, keys) if archive else _read_each(chunk)
    results = ((keys[path], *_inspect(data)) for path, data in photos)
    while batch := list(itertools.islice(results, _PHOTOS_IN_A_FILE)):
        hash_cache.save(plan, pl.DataFrame(batch, hash_cache.RESULTS, orient="row"))
    return {}


def _read_each(chunk: pl.DataFrame) -> Iterator[tuple[str, bytes]]:
    """A class does without a photo that is locked, or damaged within its zip."""
    for path, is_needed in chunk.select("path", "is_needed").iter_rows():
        try:
            yield path, read_photo(path)
        except (InputError, PermissionError):
            if is_needed:
                raise


def _inspect(data: bytes) -> tuple[bytes | None, str | None]:
    try:
        return perceptual_hash.perceptual_hash(data), None
    except pictures.BadPhoto as error:
        return None, error.reason.value


def results_for(plan: Plan, places: pl.DataFrame | None = None) -> pl.DataFrame:
    """The shortlist with each `hash` and `problem`: all, or at these `source` and `uri` places."""
    listed = shortlist.files_of(plan)
    if places is not None:
        listed = listed.join(places, on=["source", "uri"], how="semi")
    photos = listed.join(hash_cache.load(plan, listed["file"], "hash", "problem"), on="file")
    if photos.height != listed.height:
        raise OvenError(f"{plan.work} lost files during the build. Run it again.")
    return photos


def checked_results(plan: Plan) -> pl.DataFrame:
    """Every dataset has a few bad files. Many mean a bad copy, which would shrink a build."""
    photos = results_for(plan)
    share = max(_TOLERATED_SHARE, plan.config.max_missing_images)
    bad = pl.col("uri").filter(pl.col("problem") == Reason.UNDECODABLE_IMAGE.value)
    counts = photos.group_by("source").agg(pl.len(), bad=bad.len(), example=bad.min())
    for source, total, count, example in counts.sort("source").rows():
        if count > max(_TOLERATED_COUNT, share * total):
            raise InputError(
                f"{source}: {count:,} of {total:,} photos under "
                f"{plan.sources[source].adapter.image_root} cannot be decoded, such as {example}. "
                "Download them again, or raise `max_missing_images`."
            )
    return photos
