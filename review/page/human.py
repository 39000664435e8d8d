"""Test rows, and the decisions that make the human set of them.

Flagged rows come first, and then a random sample. A flagged row that the sample also draws is
asked again in its turn. Were it left out or counted early, the sample would not be random.
"""

from typing import Any

import msgspec
import numpy as np
import polars as pl

from oven.dataset import Build
from oven.dataset.human import Decision, read_decisions, write_decisions
from oven.dataset.verdicts import row_verdicts
from oven.linking import KnowledgeBase
from oven.review.page.entities import card
from oven.review.page.moving import Move, arrive
from oven.review.page.saving import ChangedMeanwhile, replacing
from oven.schemas import audit
from oven.schemas.errors import InputError
from oven.schemas.hashing import draw, parse_ids
from oven.schemas.output import ROW_SCHEMA
from oven.schemas.records import MAX_TEXT_LENGTH
from oven.schemas.text import giveaways, holds_any, normalize
from oven.storage import files


class Verdict(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    link_is_right: bool
    is_visible: bool | None = None
    question: str = ""


class RowChoice(msgspec.Struct, forbid_unknown_fields=True):
    at: int
    decision: Verdict | None  # None to take the decision back
    was: Verdict | None  # the decision that the page showed


def sample_rows(build: Build, size: int, seed: int) -> pl.DataFrame:
    """SEEN and UNSEEN rows in turn, so that stopping early or asking for more stays balanced."""

    def luckiest(rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.with_columns(
            luck=pl.Series(draw(parse_ids(rows["data_id"]), seed, "human review")),
            unseen=pl.col("data_split").str.ends_with("_unseen"),
        )
        turn = pl.int_range(pl.len()).over("unseen")
        return rows.sort("luck", "data_id").with_columns(turn=turn).filter(pl.col("turn") < size)

    none = pl.DataFrame(ROW_SCHEMA.empty_table())
    shards = (build.read(name, ROW_SCHEMA.names) for name in build.shards(side="test"))
    kept = pl.concat([none, *(luckiest(rows).select(ROW_SCHEMA.names) for rows in shards)])
    return luckiest(kept).sort("turn", "unseen").head(size).select(ROW_SCHEMA.names)


def flagged_rows(build: Build, size: int) -> pl.DataFrame:
    """The test rows with the surest `flags`."""
    flags = build.verdicts().filter(verdict=audit.Verdict.FLAG.value)
    shards = (build.read(n, ROW_SCHEMA.names) for n in build.shards(side="test") if flags.height)
    named = (shard.join(flags, on="data_id", how="semi") for shard in shards)
    rows = pl.concat([pl.DataFrame(ROW_SCHEMA.empty_table()), *named])
    by_row = (
        row_verdicts(flags, rows)
        .sort("check")
        .group_by("data_id")
        .agg(flags=pl.struct("check", "confidence", "reason"), surest=pl.max("confidence"))
    )
    rows = rows.join(by_row, on="data_id").sort(-pl.col("surest"), "data_id", nulls_last=True)
    return rows.head(size).drop("surest")


class HumanReview:
    def __init__(self, rows: pl.DataFrame, kb: KnowledgeBase, path: str) -> None:
        """Those of the `rows` whose `flags` are null are the sample."""
        self._rows, self._kb, self._path = rows.to_dicts(), kb, files.real_path(path)
        if not files.is_file(self._path):
            write_decisions(self._path, [])
        with replacing(self._path):  # a file that cannot be saved is refused before any work
            read_decisions(self._path)

    def show(self, move: Move) -> dict[str, Any]:
        decisions = read_decisions(self._path)
        verdicts = [_verdict(row, decisions) for row in self._rows]
        decided = np.array([verdict is not None for verdict in verdicts], bool)
        listed = np.array([move.show != "sample" or not row["flags"] for row in self._rows], bool)
        at, counts = arrive(move, listed, decided)
        if at is None:
            return counts | {"item": None}
        row = self._rows[at]
        item = {name: row[name] for name in ("data_id", "source", "answer", "flags")}
        item["question"] = _earlier_question(row, decisions) or row["question"]
        entity = card(self._kb, row["entity_id"], row["entity_text"])
        return counts | {"item": item | {"at": at, "entity": entity, "decision": verdicts[at]}}

    def decide(self, choice: RowChoice) -> Verdict | None:
        """Returns the decision as it was saved."""
        if not 0 <= choice.at < len(self._rows):
            raise InputError(f"There is no row {choice.at}. Reload the page.")
        row = self._rows[choice.at]
        with replacing(self._path):
            decisions = read_decisions(self._path)
            if _verdict(row, decisions) != choice.was:
                raise ChangedMeanwhile(self._path)
            if choice.decision:
                question = choice.decision.question or _earlier_question(row, decisions)
                verdict = msgspec.structs.replace(choice.decision, question=question)
                was_sampled = choice.was and not decisions[row["data_id"]].flagged
                flagged = bool(row["flags"]) and not was_sampled
                decisions[row["data_id"]] = _decision(row, verdict, flagged)
            elif choice.was:
                del decisions[row["data_id"]]
            write_decisions(self._path, decisions.values())
        return _verdict(row, decisions)


def _verdict(row: dict[str, Any], decisions: dict[str, Decision]) -> Verdict | None:
    """A decision on another entity is outdated, and the row is asked again."""
    decision = decisions.get(row["data_id"])
    if decision is None or decision.entity_id != row["entity_id"]:
        return None
    if decision.flagged and not row["flags"]:
        return None
    return Verdict(decision.link_is_right, decision.is_visible, decision.question)


def _earlier_question(row: dict[str, Any], decisions: dict[str, Decision]) -> str:
    """A row that is asked again in the sample keeps the question that it was given when flagged."""
    decision = decisions.get(row["data_id"])
    if decision is None or decision.entity_id != row["entity_id"] or _verdict(row, decisions):
        return ""
    return decision.question


def _decision(row: dict[str, Any], verdict: Verdict, flagged: bool) -> Decision:
    if verdict.link_is_right and verdict.is_visible is None:
        raise InputError("Say whether the entity is visible.")
    kept = verdict.link_is_right and verdict.is_visible
    return Decision(
        data_id=row["data_id"],
        entity_id=row["entity_id"],
        link_is_right=verdict.link_is_right,
        is_visible=verdict.is_visible if verdict.link_is_right else None,
        question=_rewritten(row, verdict.question) if kept else "",
        flagged=flagged,
    )


def _rewritten(row: dict[str, Any], typed: str) -> str:
    question = " ".join(typed.split())
    if question in ("", " ".join(row["question"].split())):
        return ""
    if len(question) > MAX_TEXT_LENGTH or not normalize(question):
        raise InputError(f"Write a question in words, of up to {MAX_TEXT_LENGTH:,} letters.")
    phrases = giveaways(row["answer"], row["entity_text"])
    if told := sorted(phrase for phrase in phrases if holds_any(question, [phrase])):
        raise InputError(f"'{told[0].strip()}' gives the answer away. Ask without it.")
    return question
