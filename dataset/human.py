"""The decisions that make the human set."""

from collections.abc import Iterable
from typing import Literal

import msgspec
import polars as pl

from oven.schemas.errors import InputError
from oven.schemas.hashing import DATA_ID_PREFIX, SEPARATOR, format_ids, hash_texts
from oven.schemas.output import HumanSummary
from oven.schemas.records import MAX_TEXT_LENGTH
from oven.storage import files
from oven.storage.tables import json_lines


class Decision(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a person said of one test row. It holds only while the row keeps this entity."""

    format_version: Literal[1, 2] = 1
    data_id: str
    entity_id: str
    link_is_right: bool
    is_visible: bool | None = None  # not asked when the link is wrong
    question: str = ""  # empty to keep the row's own
    flagged: bool = False  # shown for the audit's flag, and so no part of the random sample


def read_decisions(path: str) -> dict[str, Decision]:
    """By `data_id`. Of two lines for one row, the later holds."""
    decisions = {}
    for line, decision in json_lines(path, Decision):
        if len(decision.question) > MAX_TEXT_LENGTH:
            raise InputError(
                f"{path}, line {line}: keep the question to {MAX_TEXT_LENGTH} letters."
            )
        if decision.link_is_right and decision.is_visible is None:
            raise InputError(f"{path}, line {line}: set is_visible to true or false.")
        decisions[decision.data_id] = decision
    return decisions


def write_decisions(path: str, decisions: Iterable[Decision]) -> None:
    files.write_bytes(path, msgspec.json.Encoder().encode_lines(map(_line, decisions)))


def _line(decision: Decision) -> dict[str, object]:
    """Only a flagged row needs version 2, which a reader of version 1 must not count."""
    line = msgspec.structs.asdict(decision) | {"format_version": 2 if decision.flagged else 1}
    if not decision.flagged:
        del line["flagged"]
    return line


def human_ids(data_ids: pl.Series) -> pl.Series:
    """A human row has an id of its own, since its question may differ from its test row's."""
    return format_ids(DATA_ID_PREFIX, hash_texts(data_ids + f"{SEPARATOR}human"))


def error_rates(summary: HumanSummary) -> str:
    def share(count: int, total: int) -> str:
        return f"{count:,} of {total:,} ({count / max(total, 1):.1%})"

    right = summary.reviewed - summary.wrong_link
    flagged = (
        f" The rates leave out {summary.flagged:,} rows that were reviewed for the audit's flag, "
        f"of which {summary.flagged_faulty:,} had a wrong link or no visible entity."
    )
    return (
        f"Reviewed test rows with a wrong link: {share(summary.wrong_link, summary.reviewed)}. "
        f"Of the others, with the entity not visible: {share(summary.not_visible, right)}. "
        f"Questions rewritten: {summary.rewritten:,}, and left out for telling the answer: "
        f"{summary.answer_in_question:,}. Decisions that no longer apply: {summary.outdated:,}."
    ) + flagged * bool(summary.flagged)
