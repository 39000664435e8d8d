"""A sample of test rows, and the decisions that make the human set of them."""

from typing import Any

import msgspec
import numpy as np
import polars as pl

from oven.dataset import Build
from oven.dataset.human import Decision, read_decisions, write_decisions
from oven.linking import KnowledgeBase
from oven.review.page.entities import card
from oven.review.page.moving import Move, arrive
from oven.review.page.saving import ChangedMeanwhile, replacing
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


class HumanReview:
    def __init__(self, sample: pl.DataFrame, kb: KnowledgeBase, path: str) -> None:
        self._rows, self._kb, self._path = sample.to_dicts(), kb, files.real_path(path)
        if not files.is_file(self._path):
            write_decisions(self._path, [])
        with replacing(self._path):  # a file that cannot be saved is refused before any work
            read_decisions(self._path)

    def show(self, move: Move) -> dict[str, Any]:
        decisions = read_decisions(self._path)
        verdicts = [_verdict(row, decisions) for row in self._rows]
        decided = np.array([verdict is not None for verdict in verdicts], bool)
        at, counts = arrive(move, np.ones_like(decided), decided)
        if at is None:
            return counts | {"item": None}
        row = self._rows[at]
        item = {name: row[name] for name in ("data_id", "source", "answer", "question")}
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
                decisions[row["data_id"]] = _decision(row, choice.decision)
            elif choice.was:
                del decisions[row["data_id"]]
            write_decisions(self._path, decisions.values())
        return _verdict(row, decisions)


def _verdict(row: dict[str, Any], decisions: dict[str, Decision]) -> Verdict | None:
    """A decision on another entity is outdated, and the row is asked again."""
    decision = decisions.get(row["data_id"])
    if decision is None or decision.entity_id != row["entity_id"]:
        return None
    return Verdict(decision.link_is_right, decision.is_visible, decision.question)


def _decision(row: dict[str, Any], verdict: Verdict) -> Decision:
    if verdict.link_is_right and verdict.is_visible is None:
        raise InputError("Say whether the entity is visible.")
    kept = verdict.link_is_right and verdict.is_visible
    return Decision(
        data_id=row["data_id"],
        entity_id=row["entity_id"],
        link_is_right=verdict.link_is_right,
        is_visible=verdict.is_visible if verdict.link_is_right else None,
        question=_rewritten(row, verdict.question) if kept else "",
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
