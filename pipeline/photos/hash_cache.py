"""Photos' hashes by file and stamp, which every later build may use, whatever else changes.

Each batch is named by its checksum. A damaged one is removed, so its photos are hashed again.
"""

import functools
import inspect
import io
import re
from collections.abc import Collection, Iterator

import numpy as np
import PIL
import polars as pl
import xxhash

from oven.dataset import perceptual_hash
from oven.pipeline.plan import Plan
from oven.pipeline.stages import find_photos
from oven.schemas.hashing import Hashes, fingerprint, hash_columns
from oven.storage import files
from oven.storage.inputs import read_bytes
from oven.storage.photos import pictures

RESULTS = pl.Schema({"file": pl.UInt64, "hash": pl.Binary, "problem": pl.String})

_LISTS = "lists"  # for each build that uses the work folder, the files that it names
_LIST_BYTES_AT_ONCE = 1 << 25


@functools.cache
def _version() -> str:
    from oven.dataset import outlines, sketches  # Numba takes a while to import

    code = (perceptual_hash, outlines, sketches, pictures)
    return fingerprint(PIL.__version__, *map(inspect.getsource, code))


def _folder(plan: Plan) -> str:
    return f"{plan.work}/hashes/{_version()}"


def _names_in(folder: str) -> list[str]:
    return sorted(name for name, _ in files.scan(folder)) if files.is_folder(folder) else []


def save(plan: Plan, results: pl.DataFrame) -> None:
    results.write_parquet(buffer := io.BytesIO(), compression="lz4", statistics=False)
    data = buffer.getvalue()
    files.write_bytes(f"{_folder(plan)}/{xxhash.xxh3_128_hexdigest(data)}", data)


def _batches(plan: Plan, columns: list[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    for name in _names_in(_folder(plan)):
        data = read_bytes(path := f"{_folder(plan)}/{name}")
        if xxhash.xxh3_128_hexdigest(data) == name:
            yield path, pl.read_parquet(data, columns=columns)
        else:
            files.remove(path)


def _is_among(batch: pl.DataFrame, ordered: Hashes) -> pl.Series:
    keys = batch["file"].to_numpy()
    return pl.Series(ordered.searchsorted(keys) != ordered.searchsorted(keys, "right"))


def load(plan: Plan, wanted: pl.Series, *columns: str) -> pl.DataFrame:
    """Each wanted `file` that has a result, once."""
    ordered, names = np.sort(wanted.to_numpy()), ["file", *columns]
    found = (batch.filter(_is_among(batch, ordered)) for _, batch in _batches(plan, names))
    return pl.concat([RESULTS.to_frame().select(names), *found]).unique("file")


def file_keys(root: str, located: pl.DataFrame) -> Hashes:
    return hash_columns(located, f"{root}/" + pl.col("uri"), "stamp")


def prune(plan: Plan, build: str, others: Collection[str]) -> None:
    """Keep the results for every file that this build or the others name, written or not."""
    if plan.config.images == "skip":
        return
    lists = f"{plan.work}/hashes/{_LISTS}"
    roots = {name: source.adapter.image_root for name, source in plan.sources.items()}
    with files.open_write(f"{lists}/{build}") as file:
        for part in plan.parts:
            file.write(file_keys(roots[part.source], find_photos.files_of(plan, part)).tobytes())
    for name in set(_names_in(lists)) - {build, *others}:
        files.remove(f"{lists}/{name}")
    for name in set(_names_in(files.parent_of(lists))) - {_LISTS, _version()}:
        if re.fullmatch("[0-9a-f]{32}", name):  # anything else there is not ours
            files.remove(f"{plan.work}/hashes/{name}")
    cached = (batch["file"] for _, batch in _batches(plan, ["file"]))
    unnamed = pl.concat([RESULTS.to_frame()["file"], *cached])
    for name in _names_in(lists):
        with files.open_read(f"{lists}/{name}") as file:
            while data := file.read(_LIST_BYTES_AT_ONCE):
                named = pl.Series(np.frombuffer(data, np.uint64, len(data) // 8))
                unnamed = unnamed.filter(~unnamed.is_in(named.implode()))
    ordered = np.sort(unnamed.to_numpy())
    for path, batch in _batches(plan, RESULTS.names()):
        if (kept := batch.filter(~_is_among(batch, ordered))).height < batch.height:
            if kept.height:
                save(plan, kept)
            files.remove(path)
