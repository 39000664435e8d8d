"""`oven kb build`: dumps are read on Beam, range by range, and then merged with other inputs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from oven.linking.kb import build as kb_build
from oven.linking.kb.dumps import wikidata_dump, wikidata_items, wikipedia
from oven.linking.kb.dumps.kinds import dump_kind
from oven.linking.kb.inputs import ENTITY_SCHEMA, read_entities
from oven.linking.kb.store import KnowledgeBase
from oven.pipeline.runner.checkpoints import Stage, Summary, Task, summary_of
from oven.pipeline.runner.launcher import check_options, run_on_beam
from oven.pipeline.runner.progress import Steps
from oven.schemas.config import UserPath, resolve_path, worker_count
from oven.schemas.errors import InputError
from oven.schemas.hashing import fingerprint
from oven.storage import files
from oven.storage.cache import code_version
from oven.storage.guard import guard_output
from oven.storage.inputs import input_size

RANGE_BYTES = 1 << 26


@dataclass(frozen=True)
class DumpPlan:
    work: str
    scratch: str
    tasks: dict[str, list[Task]]  # by dump

    @property
    def run(self) -> str:
        return f"{self.scratch}/run"


def build_kb(
    inputs: UserPath | Sequence[UserPath],
    out: UserPath,
    *,
    allow_partial: bool = False,
    workers: int | None = None,
    beam_args: Sequence[str] = (),
    progress: bool = False,
) -> KnowledgeBase:
    """Build a knowledge base in the folder `out` from `inputs`, which merge by QID.

    Inputs are dumps, Wiki6M files and tables. `allow_partial` accepts a dump that is cut off. Dumps
    are read on Beam, with `workers`, `beam_args` and `progress` as for `build`. After an
    interruption, the same call reads only the ranges that are missing.
    """
    listed = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    paths, steps = list(dict.fromkeys(map(resolve_path, listed))), Steps(progress)
    workers = worker_count(workers)
    guard_output(out, {"an input": paths})
    check_options(beam_args, {"--out": resolve_path(out)})
    for path in paths:
        input_size(path)  # a missing one is reported before any long work
    kinds = {path: dump_kind(path) for path in paths}
    sql = [path for path in paths if kinds[path] == "sql"]
    tables = wikipedia.tables_of(sql, len(sql) < len(paths))
    with kb_build.kb_folder(out) as output:
        entities = {path: read_entities(path) for path in paths if not kinds[path]}
        dumps = [path for path in paths if kinds[path] in ("sql", "wikidata")]
        tasks = {path: _tasks(path, path in sql, output.scratch) for path in dumps}
        plan = DumpPlan(output.scratch, output.scratch, tasks)
        if dumps or beam_args:
            files.remove(plan.run)
            workers = min(workers, len(_all_tasks(plan)))
            run_on_beam(
                plan, [Stage("Reading dumps", "read", _all_tasks)], beam_args, workers, steps
            )
        with steps.step("Indexing"):
            items, cut_off = _gather(plan, kinds)
            if cut_off and not allow_partial:
                raise InputError(
                    f"{cut_off[0]} is truncated. Download it again, or build from what is there "
                    "with --allow-partial."
                )
            folders = {table: tasks[path][0].folder for table, path in tables.items()}
            merged = _combine(paths, entities, items, tables.get("page"), folders)
            described = [
                kb_build.describe_input(path) | ({"cut_off": "yes"} if path in cut_off else {})
                for path in paths
            ]
            return kb_build.publish_into(output, merged, described)


def _tasks(path: str, is_sql: bool, work: str) -> list[Task]:
    key = fingerprint(code_version("storage", "linking"), path, files.stamp(path), RANGE_BYTES)
    if is_sql:  # one gzip member, which cannot be shared out
        return [Task(f"{work}/{key}", _read_sql, (path,))]
    size = files.size(path)
    return [
        Task(f"{work}/{key}/{start}", _read_range, (path, start, min(start + RANGE_BYTES, size)))
        for start in range(0, size, RANGE_BYTES)
    ]


def _all_tasks(plan: DumpPlan) -> list[Task]:
    return [task for tasks in plan.tasks.values() for task in tasks]


def _read_sql(_: DumpPlan, folder: str, path: str) -> Summary:
    return wikipedia.read_table_dump(path, folder)


def _read_range(_: DumpPlan, folder: str, path: str, start: int, end: int) -> Summary:
    return wikidata_dump.read_items(path, start, end, folder)


def _gather(
    plan: DumpPlan, kinds: Mapping[str, str | None]
) -> tuple[dict[str, pl.LazyFrame], list[str]]:
    """The items of each Wikidata input, and the dumps that are cut off."""
    items, cut_off = {}, []
    for path, kind in kinds.items():
        folders, stops_short = [task.folder for task in plan.tasks.get(path, ())], False
        if kind == "wikidata":
            items[path], stops_short = wikidata_dump.join_ranges(path, folders)
        elif kind == "entity_data":
            items[path] = wikidata_dump.read_entity_data(path)
        if stops_short or any(summary_of(folder)["cut_off"] for folder in folders):
            cut_off.append(path)
    return items, cut_off


def _combine(
    paths: list[str],
    entities: dict[str, pl.DataFrame],
    items: dict[str, pl.LazyFrame],
    page_dump: str | None,
    sql_folders: dict[str, str],
) -> pl.DataFrame:
    """All inputs' entities in the order given, less those that any calls a disambiguation page."""
    entities = entities | {path: wikidata_items.entities_of(rows) for path, rows in items.items()}
    not_entities = [pl.Series([], dtype=pl.UInt32)]
    not_entities += [rows.filter("is_disambiguation").collect()["qid"] for rows in items.values()]
    if page_dump:
        known = pl.concat([ENTITY_SCHEMA.to_frame(), *entities.values()])
        entities[page_dump], pages = wikipedia.entities_of(sql_folders, known)
        not_entities.append(pages)
    every = pl.concat(entities[path] for path in paths if path in entities)
    kept = every.filter(~pl.col("qid").is_in(pl.concat(not_entities).implode()))
    if kept.is_empty():
        raise InputError(f"{', '.join(paths)}: no entity has both an article and a QID.")
    return kept
