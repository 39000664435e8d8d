"""The human set: copies of the test rows that a person has checked."""

from collections import Counter
from collections.abc import Iterator, Mapping

import polars as pl

from oven.dataset.human import Decision, human_ids, read_decisions
from oven.pipeline.plan import Plan
from oven.pipeline.runner.checkpoints import Summary, Task, summary_of
from oven.pipeline.stages import write_shards
from oven.schemas import output
from oven.schemas.text import giveaways, holds_any
from oven.storage.parquet import read_row_groups, write_output

NAME = "data/human-00000-of-00001.parquet"


def tasks(plan: Plan) -> list[Task]:
    return [Task(f"{plan.scratch}/human", write_human)] if plan.config.human_review else []


def write_human(plan: Plan, folder: str) -> Summary:
    decisions = read_decisions(plan.config.human_review or "")
    counts, kept = Counter[str](), list[tuple[str, str, str, str]]()
    columns = ["data_id", "entity_id", "entity_text", "answer", "question", "data_split"]
    for rows in _test_rows(plan, columns, decisions):
        for data_id, entity_id, title, answer, question, split in rows.iter_rows():
            decision = decisions[data_id]
            if decision.entity_id == entity_id:
                verdict = _verdict(decision, giveaways(answer, title))
                is_faulty = verdict in ("wrong_link", "not_visible")
                counts["flagged" if decision.flagged else "reviewed"] += 1
                counts["flagged_faulty" if decision.flagged and is_faulty else verdict] += 1
                if verdict == "kept":
                    asked = decision.question.strip() or question
                    counts["rewritten"] += asked != question
                    kept.append((data_id, entity_id, asked, f"human_{split.rpartition('_')[2]}"))
    counts["outdated"] = len(decisions) - counts["reviewed"] - counts["flagged"]
    changes = pl.DataFrame(kept, ["data_id", "entity_id", "question", "data_split"], orient="row")
    splits = changes.group_by("data_split").agg(pl.len(), pl.col("entity_id").n_unique())
    return {
        "outputs": {NAME: _write(plan, changes)} if kept else {},
        "summary": {name: counts[name] for name in output.HumanSummary.model_fields},
        "splits": {
            name: {"rows": n, "entities": found} for name, n, found in sorted(splits.rows())
        },
    }


def _verdict(decision: Decision, phrases: list[str]) -> str:
    if not decision.link_is_right:
        return "wrong_link"
    if not decision.is_visible:
        return "not_visible"
    return "answer_in_question" if holds_any(decision.question, phrases) else "kept"


def _write(plan: Plan, changes: pl.DataFrame) -> str:
    schema = output.EMBEDDED_ROW_SCHEMA if plan.config.images == "embed" else output.ROW_SCHEMA
    groups = (
        rows.update(changes, on="data_id", maintain_order="left").with_columns(
            data_id=human_ids(rows["data_id"])
        )
        for rows in _test_rows(plan, schema.names, dict.fromkeys(changes["data_id"]))
    )
    return write_output(f"{plan.staged}/{NAME}", groups, schema)


def _test_rows(
    plan: Plan, columns: list[str], wanted: Mapping[str, object]
) -> Iterator[pl.DataFrame]:
    ids = pl.Series(list(wanted), dtype=pl.String).implode()
    for task in write_shards.shard_tasks(plan):
        written = summary_of(task.folder)
        for number in range(len(written["checksums"]) * written["stem"].endswith("_test")):
            for rows in read_row_groups(f"{task.folder}/{number}", columns):
                yield rows.filter(pl.col("data_id").is_in(ids))
