"""`oven check`: the faults, the counts and the needs of a build, without running it."""

import tempfile
from dataclasses import dataclass

from oven.pipeline.build import load_config, output_folder
from oven.pipeline.preflight import estimates
from oven.pipeline.preflight.estimates import Estimate, SourceSize
from oven.pipeline.preflight.inputs import Preflight
from oven.pipeline.preflight.sources import SourceCheck
from oven.schemas.config import Config, UserPath, resolve_path, worker_count
from oven.sources.registry import DATASETS, SOURCES, count_note, has_official_count
from oven.storage.guard import guard_config

_ASSUMED_MENTIONS_A_QUESTION = 0.8


@dataclass(frozen=True)
class CheckReport:
    """What `check` found."""

    faults: list[str]  # each would stop a build
    notes: list[str]  # none would
    records: dict[str, int]  # of the sources that were read to the end
    needs: Estimate
    free_disk_bytes: int
    free_memory_bytes: int | None

    @property
    def ok(self) -> bool:
        return not self.faults


def check(
    config: UserPath | Config, out: UserPath | None = None, *, workers: int | None = None
) -> CheckReport:
    """Check every input that `config` names, and estimate a build into `out` on `workers` cores.

    Only a config that cannot be read raises an error.
    """
    config = config if isinstance(config, Config) else load_config(config)
    workers = worker_count(workers)
    with tempfile.TemporaryDirectory(prefix="oven-check-") as work:
        preflight = Preflight(config, resolve_path(work))
        preflight.sample_large_sources()
    findings = preflight.findings()
    if out is not None:
        with findings.collecting():
            guard_config(out, config)
            output_folder(resolve_path(out), "").refuse_foreign()
    known = [source for source in preflight.sources if source.adapter]
    official = [source for source in known if has_official_count(source.adapter)]
    counts = filter(None, map(_count_note, official))
    return CheckReport(
        [str(fault) for fault in findings.faults],
        [*counts, *findings.notes, *preflight.class_notes(), *findings.unchecked],
        {s.name: records for s in known if (records := _exact_count(s)) is not None},
        estimates.estimate(
            [_size(s) for s in known if s.counted or s in official], config, workers
        ),
        estimates.free_disk(resolve_path("." if "://" in str(out) else out or ".")),
        estimates.free_memory(),
    )


def _exact_count(source: SourceCheck) -> int | None:
    counted = source.counted
    return counted.records if counted and counted.share == 1 and not source.unopened_tar else None


def _count_note(source: SourceCheck) -> str | None:
    name, counted = source.name, source.counted
    if (records := _exact_count(source)) is not None:
        return count_note(name, records)
    if counted and not source.unopened_tar:
        rounded = int(float(f"{counted.records / counted.share:.2g}"))
        return (
            f"{name}: about {rounded:,} records, estimated from a sample of {counted.records:,} "
            f"and not compared. {DATASETS[name].describe_counts()}"
        )
    why = "it is too large to read now"
    if source.unopened_tar:
        why = f"{source.unopened_tar} is too large to open now"
    elif source.findings.faults:
        why = "of its fault"
    official_records = DATASETS[name].counts[0].records
    return f"{name}: not counted, because {why}. The estimates assume {official_records:,} records."


def _size(source: SourceCheck) -> SourceSize:
    if (counted := source.counted) and not (
        source.unopened_tar and has_official_count(source.adapter)
    ):
        records, mentions = counted.records / counted.share, counted.mentions / counted.share
    else:
        records = DATASETS[source.name].counts[0].records
        is_query = SOURCES[source.name].track == "query"
        mentions = records * _ASSUMED_MENTIONS_A_QUESTION if is_query else 0
    classes = has_official_count(source.adapter) and DATASETS[source.name].classes
    listed = source.listed_photos
    return SourceSize(
        round(records),
        round(min(mentions, classes or mentions)),
        round(min(records, listed) if source.all_photos_listed else records),
        source.listed_bytes / listed if listed else estimates.ASSUMED_PHOTO_BYTES,
    )
