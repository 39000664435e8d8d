"""The decisions that make the human set."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from oven.schemas.errors import InputError
from oven.schemas.records import MAX_TEXT_LENGTH
from oven.storage import files
from oven.storage.tables import json_lines


class Decision(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a person said of one test row. It holds only while the row keeps this entity."""

    format_version: Literal[1] = 1
    data_id: str
    entity_id: str
    link_is_right: bool
    is_visible: bool | None = None  # not asked when the link is wrong
    question: str = ""  # empty to keep the row's own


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
    files.write_bytes(path, msgspec.json.Encoder().encode_lines(decisions))
