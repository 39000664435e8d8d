"""Roughly what a build needs, scaled from builds on two cores, and what the machine has free."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from oven.schemas.config import Config

_START_SECONDS = 3
_SECONDS_A_RECORD = 131 / 18.96e6  # on two cores
_SERIAL_SHARE = 0.5  # assumed, for the stages that have few tasks
_MENTIONS_A_CORE_SECOND = 4700
_PHOTO_BYTES_A_CORE_SECOND = 70e6
_WORK_BYTES_A_RECORD, _WORK_BYTES_A_MENTION, _WORK_BYTES_A_PHOTO = 70, 270, 100
_SCRATCH_BYTES_A_RECORD = 290  # the rows between stages, and the output
_JPEG_BYTES_A_PIXEL = 0.25
# Together they give the 4.5 GiB that 18.96 million records took with two workers.
_MEMORY_A_PROCESS, _MEMORY_A_RECORD = 1 << 29, 170
_MOST_RECORDS_A_WORKER = 10_000_000  # with more, the buckets grow in number and not in size
ASSUMED_PHOTO_BYTES = 100_000


class SourceSize(NamedTuple):
    records: int
    mentions: int
    photos: int
    bytes_a_photo: float


class Estimate(NamedTuple):
    disk_bytes: int  # the output and the work folder
    memory_bytes: int
    seconds: float
    workers: int


def estimate(sizes: Sequence[SourceSize], config: Config, workers: int) -> Estimate:
    """Every photo is counted, though the caps keep many from being hashed or embedded."""
    records = sum(size.records for size in sizes)
    mentions = sum(size.mentions for size in sizes)
    disk: float = records * (_WORK_BYTES_A_RECORD + _SCRATCH_BYTES_A_RECORD)
    disk += mentions * _WORK_BYTES_A_MENTION
    core_seconds = mentions / _MENTIONS_A_CORE_SECOND
    side = config.max_image_side
    largest = side**2 * _JPEG_BYTES_A_PIXEL if side else float("inf")
    for size in sizes if config.images != "skip" else ():
        disk += size.photos * _WORK_BYTES_A_PHOTO
        core_seconds += size.photos * size.bytes_a_photo / _PHOTO_BYTES_A_CORE_SECOND
        if config.images == "embed":
            disk += size.photos * min(size.bytes_a_photo, largest)
    against_two_cores = _SERIAL_SHARE + (1 - _SERIAL_SHARE) * 2 / workers
    held = min(records, workers * _MOST_RECORDS_A_WORKER)
    return Estimate(
        round(disk),
        (workers + 1) * _MEMORY_A_PROCESS + held * _MEMORY_A_RECORD,
        _START_SECONDS + records * _SECONDS_A_RECORD * against_two_cores + core_seconds / workers,
        workers,
    )


def free_disk(path: str) -> int:
    """Where `path` is or would be."""
    existing = next(folder for folder in (Path(path), *Path(path).parents) if folder.exists())
    return shutil.disk_usage(existing).free


def free_memory() -> int | None:
    """None on systems other than Linux."""
    meminfo = Path("/proc/meminfo")
    found = meminfo.exists() and re.search(r"MemAvailable:\s+(\d+) kB", meminfo.read_text())
    return int(found[1]) * 1024 if found else None
