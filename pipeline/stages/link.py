"""Linking each distinct mention once."""

import functools
import math

import numpy as np
import polars as pl

from oven.linking import KnowledgeBase
from oven.linking.audited_links import apply_verdicts, is_left_to_linker
from oven.linking.class_links import apply_class_links
from oven.linking.link_table import shared_linker
from oven.linking.linker import MENTIONS_IN_A_BATCH
from oven.linking.mentions.class_list import ClassList, class_list
from oven.pipeline.pins import pinned_links
from oven.pipeline.plan import Plan
from oven.pipeline.questions import fair_questions
from oven.pipeline.runner.checkpoints import Summary, Task, run_task, summary_of
from oven.pipeline.stages import find_photos, read
from oven.schemas.hashing import fingerprint, hash_texts
from oven.schemas.output import LINK_KEY
from oven.schemas.reasons import Reason
from oven.schemas.records import Mention
from oven.sources.reading import MENTION_COLUMNS
from oven.storage.parquet import read_frame, write_frame


def _mentions_folder(plan: Plan, source: str) -> str:
    return plan.folder("mentions", plan.sources[source].key)


def gather_tasks(plan: Plan) -> list[Task]:
    for source in plan.sources.values():  # the last moment before the long work
        read.check_records(plan, source)
        find_photos.check_photos(plan, source)
    return [Task(_mentions_folder(plan, name), gather, (name,)) for name in plan.sources]


def gather(plan: Plan, folder: str, source: str) -> Summary:
    """Deal a source's mentions into batches. Equal texts go together, and share their look-ups."""
    mentions = distinct_mentions([read.folder_of(plan, p) for p in plan.sources[source].parts])
    count = max(1, math.ceil(mentions.height / MENTIONS_IN_A_BATCH))
    batch = (hash_texts(mentions["text"]) % count).astype(np.int64)
    mentions, sizes = mentions[np.argsort(batch)], np.bincount(batch, minlength=count)
    for number, (end, size) in enumerate(zip(sizes.cumsum(), sizes, strict=True)):
        chosen = mentions[end - size : end].sort(MENTION_COLUMNS)
        write_frame(f"{folder}/{number}.parquet", chosen)
    write_frame(f"{folder}/labels.parquet", mentions.filter(question="").select(Mention._fields))
    return {"batches": count}


def distinct_mentions(folders: list[str]) -> pl.DataFrame:
    """Every part may repeat the same labels, so only those that are new are kept in memory."""
    found, counts = [], pl.DataFrame(schema={"mention": pl.UInt64, "records": pl.Int64})
    for folder in folders:
        own = read_frame(f"{folder}/mentions.parquet").filter(pl.col("records") > 0)
        new = own.join(counts, on="mention", how="anti").unique("mention")
        # Through Arrow's plain strings, or a few rows would keep all their part's text alive.
        plain = new.drop("records").to_arrow(compat_level=pl.CompatLevel.oldest())
        found.append(pl.DataFrame(plain))
        counts = pl.concat([counts, own.select(counts.columns)]).group_by("mention").sum()
    return pl.concat(found).join(counts, on="mention")


def _batches(plan: Plan, source: str) -> list[tuple[str, Task]]:
    """For each batch, the folder of its final links, and the task that links it at first."""
    count = summary_of(_mentions_folder(plan, source))["batches"]
    overrides = plan.linking.overrides.of_source(source).rows
    corrections = fingerprint(
        [(row.label, row.conditions, row.link) for row in overrides],
        plan.pinned_to.get("links"),
        plan.linking.class_links.get(source),
        sorted(plan.linking.verdicts.get(source, {}).items()),
    )
    keys = [(plan.sources[source].key, plan.linking.key, number) for number in range(count)]
    return [
        (
            plan.folder("settled", key, corrections),
            Task(plan.folder("link", key), link_batch, (source, key[-1])),
        )
        for key in keys
    ]


def folders_of(plan: Plan, source: str) -> list[str]:
    """All the checkpoints that a source's linking has."""
    batches = _batches(plan, source)
    folders = (folder for settled, linking in batches for folder in (settled, linking.folder))
    return [_mentions_folder(plan, source), *folders]


def tasks(plan: Plan) -> list[Task]:
    return [
        Task(folder, settle_batch, (source, linking))
        for source in plan.sources
        for folder, linking in _batches(plan, source)
    ]


def _mentions(table: pl.DataFrame) -> list[Mention]:
    return [Mention(*row) for row in table.select(Mention._fields).iter_rows()]


def link_batch(plan: Plan, folder: str, source: str, number: int) -> Summary:
    table = read_frame(f"{_mentions_folder(plan, source)}/{number}.parquet")
    linker = shared_linker(plan.linking.kb_folder, plan.config.linking, plan.linking.key)
    links = linker.link_frame(_mentions(table), _class_list(_mentions_folder(plan, source)))
    write_frame(f"{folder}/links.parquet", table.hstack(links))
    return {}


@functools.lru_cache(maxsize=1)
def _class_list(folder: str) -> ClassList:
    return class_list(_mentions(read_frame(f"{folder}/labels.parquet")))


def settle_batch(plan: Plan, folder: str, source: str, linking: Task) -> Summary:
    """Apply class links, pins, overrides and verdicts, and choose questions that tell nothing."""
    run_task(plan, linking)
    table = read_frame(f"{linking.folder}/links.parquet")
    shipped = plan.linking.class_links.get(source, {})
    table = apply_class_links(table, shipped).with_columns(is_pinned=False)
    if earlier := plan.config.pin.links:
        pinned = _pinned_links(earlier, plan.pinned_to["links"], source, plan.linking.kb_folder)
        settled = table.filter(
            (pl.col("reason") == Reason.BLOCKED.value) | (pl.col("given_id") != "")
        )
        pinned = pinned.join(settled, on=LINK_KEY[1:], how="anti").with_columns(is_pinned=True)
        table = table.update(pinned, on=LINK_KEY[1:], include_nulls=True, maintain_order="left")
    table, used = plan.linking.overrides.apply(table.with_columns(source=pl.lit(source)))
    is_open = is_left_to_linker(shipped) & ~pl.col("is_pinned")
    table = apply_verdicts(table, plan.linking.verdicts.get(source, {}), is_open).drop("is_pinned")
    mentions, answers = _mentions(table), table["answer"].to_list()
    templates = plan.sources[source].adapter.own_templates
    questions = [
        fair_questions(mention, answer, title, templates) if title else []
        for mention, answer, title in zip(mentions, answers, table["entity_text"], strict=True)
    ]
    table = table.with_columns(questions=pl.Series(questions, dtype=pl.List(pl.String)))
    telling = pl.when(pl.col("questions").list.len() == 0).then(
        pl.lit(Reason.ANSWER_IN_QUESTION.value)
    )
    write_frame(
        f"{folder}/links.parquet", table.with_columns(refusal=pl.coalesce("reason", telling))
    )
    linked = table.drop_nulls("entity_id")
    return {
        "overrides": sorted(used),
        "linked": linked["records"].sum(),
        "unchecked": linked.filter(is_left_to_linker(shipped)).height,
    }


@functools.lru_cache(maxsize=1)
def _pinned_links(build: str, checksum: str, source: str, kb: str) -> pl.DataFrame:
    return pinned_links(build, source, KnowledgeBase(kb))


def _summaries(plan: Plan) -> list[Summary]:
    return [summary_of(folder) for name in plan.sources for folder, _ in _batches(plan, name)]


def linked_count(plan: Plan) -> int:
    """How many records have an entity."""
    return sum(summary["linked"] for summary in _summaries(plan))


def unchecked_count(plan: Plan) -> int:
    """How many classes have a link on the linker's word alone."""
    return sum(summary["unchecked"] for summary in _summaries(plan))


def unmatched_overrides(plan: Plan) -> list[str]:
    used = {tuple(key) for summary in _summaries(plan) for key in summary["overrides"]}
    rows = plan.linking.overrides.rows
    return [str(row) for row in rows if (row.label, *row.conditions) not in used]


def links_of(plan: Plan, source: str, *columns: str) -> pl.DataFrame:
    """Each mention's link, its fair `questions`, and `refusal`: why its rows cannot be used."""
    return _read_links(tuple(folder for folder, _ in _batches(plan, source)), columns)


@functools.lru_cache(maxsize=1)  # each part of a source needs all its links
def _read_links(folders: tuple[str, ...], columns: tuple[str, ...]) -> pl.DataFrame:
    tables = [read_frame(f"{folder}/links.parquet", columns) for folder in folders]
    return pl.concat(tables, rechunk=True)
