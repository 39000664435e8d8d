"""Linking each distinct mention once."""

import functools
import math

import polars as pl

from oven.linking import KnowledgeBase
from oven.linking.linker import Linker
from oven.pipeline.plan import Plan
from oven.pipeline.questions import fair_questions
from oven.pipeline.stages import locate, read
from oven.pipeline.tasks import Receipt, Task, receipt
from oven.schemas.config import LinkingSettings
from oven.schemas.hashing import hash_texts
from oven.schemas.output import LINK_SCHEMA
from oven.schemas.reasons import Reason
from oven.schemas.records import Mention
from oven.storage.parquet import read_frame, write_frame

_MENTIONS_IN_A_BATCH = 4000
_LINK_COLUMNS = pl.DataFrame(LINK_SCHEMA.empty_table())[:, -6:].schema


def _mentions_folder(plan: Plan, source: str) -> str:
    return plan.folder("mentions", plan.sources[source].key)


def gather_tasks(plan: Plan) -> list[Task]:
    for source in plan.sources.values():  # the last moment before the long work
        read.check_records(plan, source)
        locate.check_photos(plan, source)
    return [Task(_mentions_folder(plan, name), gather, (name,)) for name in plan.sources]


def gather(plan: Plan, folder: str, source: str) -> Receipt:
    """Deal a source's mentions into batches. Equal texts go together, and share their look-ups."""
    parts = [read.folder_of(plan, part) for part in plan.sources[source].parts]
    mentions = (
        pl.concat(read_frame(f"{part}/mentions.parquet") for part in parts)
        .filter(pl.col("records") > 0)
        .group_by("mention")
        .agg(pl.col(read.MENTION_COLUMNS).first(), pl.col("records").sum())
    )
    count = max(1, math.ceil(mentions.height / _MENTIONS_IN_A_BATCH))
    batch = hash_texts(mentions["text"]) % count
    for number in range(count):
        chosen = mentions.filter(batch == number).sort(read.MENTION_COLUMNS)
        write_frame(f"{folder}/{number}.parquet", chosen)
    return {"batches": count}


def _folders(plan: Plan, source: str) -> list[str]:
    batches = receipt(_mentions_folder(plan, source))["batches"]
    depends_on = (plan.sources[source].key, plan.kb_fingerprint, plan.config.linking.model_dump())
    return [plan.folder("link", depends_on, number) for number in range(batches)]


def tasks(plan: Plan) -> list[Task]:
    return [
        Task(folder, link_batch, (source, number))
        for source in plan.sources
        for number, folder in enumerate(_folders(plan, source))
    ]


@functools.lru_cache(maxsize=1)
def _linker(kb_folder: str, kb_fingerprint: str, settings: LinkingSettings) -> Linker:
    return Linker(KnowledgeBase(kb_folder), settings)


def link_batch(plan: Plan, folder: str, source: str, number: int) -> Receipt:
    table = read_frame(f"{_mentions_folder(plan, source)}/{number}.parquet")
    mentions = [Mention(*row) for row in table.select(Mention._fields).iter_rows()]
    links = _linker(plan.kb_folder, plan.kb_fingerprint, plan.config.linking).link(mentions)
    rows = [(*link[:-1], [option._asdict() for option in link.runners_up]) for link in links]
    questions = [
        fair_questions(mention, answer, link.entity_text) if link.entity_text else []
        for mention, answer, link in zip(mentions, table["answer"], links, strict=True)
    ]
    table = table.hstack(pl.DataFrame(rows, _LINK_COLUMNS, orient="row")).with_columns(
        source=pl.lit(source), questions=pl.Series(questions, dtype=pl.List(pl.String))
    )
    telling = pl.when(pl.col("questions").list.len() == 0).then(
        pl.lit(Reason.ANSWER_IN_QUESTION.value)
    )
    write_frame(
        f"{folder}/links.parquet", table.with_columns(refusal=pl.coalesce("reason", telling))
    )
    return {}


def links_of(plan: Plan, source: str, *columns: str) -> pl.DataFrame:
    """Each mention's link, its fair `questions`, and `refusal`: why its rows cannot be used."""
    return pl.concat(read_frame(f"{f}/links.parquet", columns) for f in _folders(plan, source))
