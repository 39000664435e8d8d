"""The user's corrections, which come before everything else."""

from typing import NamedTuple

import polars as pl

from oven.linking.expansion import lookup_key
from oven.linking.kb import KnowledgeBase
from oven.linking.links import Link
from oven.schemas.errors import InputError
from oven.schemas.qids import qid_number
from oven.schemas.reasons import Reason
from oven.schemas.records import Mention
from oven.storage.tables import LINE, read_table, refuse_rows

_OTHER_NAMES = {"answer": "label", "text": "label", "qid": "entity_id", "entity": "entity_id"}
_CONDITIONS = ("source", "question", "context")


class Override(NamedTuple):
    line: int
    written: str  # the label, as the table has it
    label: str
    conditions: tuple[str, ...]  # by _CONDITIONS; an empty one holds for all
    link: Link

    def __str__(self) -> str:
        source = f" of {self.conditions[0].replace(' ', '_')}" if self.conditions[0] else ""
        return f"line {self.line}: '{self.written}'{source}"


class Overrides:
    def __init__(self, rows: list[Override]) -> None:
        self.rows = rows
        self._by_label: dict[str, list[Override]] = {}
        for row in sorted(rows, key=lambda row: [not c for c in reversed(row.conditions)]):
            self._by_label.setdefault(row.label, []).append(row)

    def of_source(self, source: str) -> "Overrides":
        return Overrides(
            [row for row in self.rows if row.conditions[0] in ("", lookup_key(source))]
        )

    def matching(self, mention: Mention, answer: str = "", source: str = "") -> list[Override]:
        """The rows that apply, the most particular first. Without a source, any source's do."""
        if not self.rows:
            return []
        wnid = mention.wordnet30_id and f"n{mention.wordnet30_id.strip('n-')}"
        labels = dict.fromkeys(map(lookup_key, (wnid, answer, mention.text)))
        facts = [lookup_key(fact) for fact in (source, mention.question, mention.context)]
        return [
            row
            for label in labels
            for row in self._by_label.get(label, ())
            if all(
                wanted in ("", fact) or (name == "source" and not fact)
                for name, wanted, fact in zip(_CONDITIONS, row.conditions, facts, strict=True)
            )
        ]


def read_overrides(path: str | None, kb: KnowledgeBase | None) -> Overrides:
    """Without a knowledge base, the table is checked but its QIDs are taken on trust."""
    if path is None:
        return Overrides([])
    table = read_table(path, ["label", "entity_id"], _CONDITIONS, _OTHER_NAMES)
    table = table.with_columns(pl.exclude(LINE).cast(pl.String))
    drop, qid = (
        pl.col("entity_id").str.to_lowercase().eq_missing("drop"),
        qid_number(pl.col("entity_id")),
    )
    refuse_rows(
        path, table, ~drop & qid.is_null(), "entity_id", "Write a QID such as Q42, or drop."
    )
    rows: dict[tuple[str, ...], Override] = {}
    for line, label, number, *conditions in table.select(LINE, "label", qid, *_CONDITIONS).rows():
        key = tuple(lookup_key(text or "") for text in (label, *conditions))
        if not key[0]:
            raise InputError(
                f"{path}, line {line}: the label has no word. Fill it or remove the row."
            )
        row = Override(line, label, key[0], key[1:], _link(number, kb, f"{path}, line {line}"))
        if rows.setdefault(key, row).link != row.link:
            raise InputError(
                f"{path}, lines {rows[key].line} and {line}: '{label}' has two targets. Keep one."
            )
    return Overrides(list(rows.values()))


def _link(qid: int | None, kb: KnowledgeBase | None, place: str) -> Link:
    if qid is None:
        return Link(method="override", reason=Reason.DROPPED.value)
    if kb is None:
        return Link(f"Q{qid}", None, 1.0, "override")
    number = kb.number_or_heir(qid)
    if number is None:
        raise InputError(
            f"{place}: Q{qid} is not in the knowledge base. Find the entity with `oven kb search`."
        )
    return Link(f"Q{kb.qids[number]}", kb.title(number), 1.0, "override")
