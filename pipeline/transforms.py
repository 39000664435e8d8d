"""The four Beam transforms that make a build."""

import functools
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import polars as pl
import pyarrow as pa
from apache_beam.metrics import Metrics

from oven.dataset import open_build
from oven.linking import KnowledgeBase, open_kb
from oven.linking.link_table import link_rows
from oven.pipeline import records
from oven.pipeline.plan import Plan
from oven.pipeline.records import Records
from oven.pipeline.runner import failures
from oven.pipeline.runner.handles import Handle, load_plan
from oven.pipeline.runner.job import Job
from oven.pipeline.runner.stages import Checkpoint, RunStages, Start, WaitForAll
from oven.pipeline.stages import link, order
from oven.schemas.config import LinkingSettings, UserPath, resolve_path
from oven.schemas.errors import InputError
from oven.schemas.output import Manifest
from oven.schemas.records import Mention
from oven.storage.tables import Columns, clean_text

_MENTION_COLUMNS = Columns(["text"], [*Mention._fields, "source"])


@dataclass(eq=False, repr=False)
class ReadSources(beam.PTransform):
    """Reads the job's sources and finds their photos. Gives `Records` for each part of a source."""

    job: Job[Plan]

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection[Records]:
        return (
            begin
            | Start(self.job)
            | RunStages(self.job, order.reading(self.job.plan))
            | WaitForAll()
            | "Count" >> beam.FlatMap(_read_records, self.job.handle)
            | _Spread()
        )


@dataclass(eq=False, repr=False)
class LinkMentions(beam.PTransform):
    """Links each distinct label or answer to an entity, once.

    Given a job, it takes and gives `Records`. Given a knowledge base's path and perhaps
    `settings`, it takes your own Arrow batches or tables with a `text` column, and optionally
    `context`, `question` and `kind`. It then gives them back with `entity_id`, `entity_text`,
    `confidence`, `method` and `reason`.
    """

    job_or_kb: Job[Plan] | UserPath
    settings: LinkingSettings | None = None

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        if not isinstance(job := self.job_or_kb, Job):
            settings, run = self.settings or LinkingSettings(), uuid.uuid4().hex
            return elements | "Link" >> beam.Map(_link_batch, resolve_path(job), settings, run)
        if self.settings:
            raise InputError("A job links with its config's [linking] settings. Put yours there.")
        return (
            elements
            | _Accept(job, is_linked=False)
            | RunStages(job, order.linking(job.plan))
            | WaitForAll()
            | "Count" >> beam.FlatMap(_linked_records, job.handle)
            | _Spread()
        )


@dataclass(eq=False, repr=False)
class AssignSplits(beam.PTransform):
    """Takes linked `Records`, hashes their photos, and gives each row a split or a reason."""

    job: Job[Plan]

    def expand(self, linked: beam.PCollection[Records]) -> beam.PCollection[Checkpoint]:
        accepted = linked | _Accept(self.job, is_linked=True)
        return accepted | RunStages(self.job, order.splitting(self.job.plan))


@dataclass(eq=False, repr=False)
class WriteShards(beam.PTransform):
    """Writes and verifies the output, and gives its `Manifest`. The job then publishes it."""

    job: Job[Plan]

    def expand(self, assigned: beam.PCollection[Checkpoint]) -> beam.PCollection[Manifest]:
        return (
            assigned
            | RunStages(self.job, order.writing(self.job.plan))
            | WaitForAll()
            | "Count" >> beam.Map(_manifest, self.job.handle)
        )


@dataclass(eq=False, repr=False)
class _Accept(beam.PTransform):
    job: Job[Plan]
    is_linked: bool

    def expand(self, elements: beam.PCollection[Records]) -> beam.PCollection[Checkpoint]:
        accept = beam.Map(_accept, self.job.handle, self.is_linked)
        return elements | WaitForAll() | "Accept" >> accept


class _Spread(beam.PTransform):
    """So that a user's step runs in parallel."""

    def expand(self, elements: beam.PCollection[Records]) -> beam.PCollection[Records]:
        keyed = elements | "Key" >> beam.Map(lambda each: (f"{each.source} {each.part}", each))
        return keyed | beam.GroupByKey() | "Values" >> beam.FlatMapTuple(lambda _, one: one)


def _count(name: str, amount: int) -> None:
    Metrics.counter("oven", name).inc(amount)


def _read_records(_: object, handle: Handle) -> Iterator[Records]:
    for each in records.all_records(handle, is_linked=False):
        _count("read", each.count)
        yield each


def _accept(arrived: list[object], handle: Handle, is_linked: bool) -> Checkpoint:
    with failures.reporting(load_plan(handle)):
        records.accept(handle, arrived, is_linked)
    return Checkpoint()


def _linked_records(_: object, handle: Handle) -> Iterator[Records]:
    _count("linked", link.linked_count(load_plan(handle)))
    yield from records.all_records(handle, is_linked=True)


def _manifest(_: object, handle: Handle) -> Manifest:
    manifest = open_build(load_plan(handle).staged).manifest
    for source in manifest.sources.values():
        _count("written", source.written)
        for reason, count in source.reasons.items():
            _count(f"rejected_{reason}", count)
    return manifest


@functools.lru_cache(maxsize=1)
def _opened(kb: str, run: str) -> KnowledgeBase:
    """Once for each worker and run, as the file may be edited between runs."""
    return open_kb(kb)


def _link_batch(batch: Any, kb: str, settings: LinkingSettings, run: str) -> Any:
    """A batch gives a batch, and a table a table, which Beam's type hints cannot say."""
    links = link_rows(_mentions_in(batch), _opened(kb, run), settings, table="a batch").links
    if taken := [name for name in links.columns if name in batch.column_names]:
        raise InputError(f"A batch already has {', '.join(taken)}. Drop or rename such columns.")
    _count("read", links.height)
    _count("linked", links["entity_id"].count())
    for name, column in links.to_dict().items():
        values = column.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
        batch = batch.append_column(name, values)
    return batch


def _mentions_in(batch: object) -> pl.DataFrame:
    """The columns that `oven link` would read, as it reads them. The others may hold anything."""
    if not isinstance(batch, pa.RecordBatch | pa.Table):
        raise InputError(f"LinkMentions needs Arrow batches or tables, not {type(batch).__name__}.")
    texts = {}
    for name, place in _MENTION_COLUMNS.places("A batch", batch.column_names).items():
        try:
            texts[name] = batch.column(place).cast(pa.large_string())
        except pa.ArrowException as error:
            raise InputError(f"A batch's column {name} does not hold text: {error}") from None
    return clean_text(pl.DataFrame(pa.table(texts)))
