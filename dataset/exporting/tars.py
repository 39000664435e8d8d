"""Tar shards whose bytes depend on their contents alone."""

import io
import itertools
import tarfile
from collections.abc import Iterable, Iterator

from oven.storage import files

MAX_SAMPLES = 10_000
MAX_BYTES = 500_000_000

Sample = dict[str, bytes]  # the files that stay together, by name


def write_tars(stem: str, samples: Iterable[Sample]) -> None:
    """Writes STEM-000000.tar and so on, holding one sample in memory."""
    for number, shard in itertools.groupby(_with_shards(samples), key=lambda pair: pair[0]):
        with (
            files.open_write(f"{stem}-{number:06}.tar") as file,
            tarfile.open(fileobj=file, mode="w", format=tarfile.USTAR_FORMAT) as tar,
        ):
            for _, sample in shard:
                for name, data in sample.items():
                    member = tarfile.TarInfo(name)  # with no time and no owner
                    member.size = len(data)
                    tar.addfile(member, io.BytesIO(data))


def _with_shards(samples: Iterable[Sample]) -> Iterator[tuple[int, Sample]]:
    number = count = filled = 0
    for sample in samples:
        size = sum(map(len, sample.values()))
        if count and (count == MAX_SAMPLES or filled + size > MAX_BYTES):
            number, count, filled = number + 1, 0, 0
        count, filled = count + 1, filled + size
        yield number, sample
