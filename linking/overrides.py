"""The user's corrections, which come before everything else."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from oven.linking.kb.store import KnowledgeBase
from oven.linking.links import Link, links_frame, replaced
from oven.linking.mentions.identifiers import with_identifiers
from oven.linking.ranker.expansion import lookup_key
from oven.schemas.errors import InputError
from oven.schemas.qids import qid_number
from oven.schemas.reasons import Reason
from oven.schemas.records import Mention
from oven.storage.tables import LINE, Columns, read_columns, refuse_rows

_OTHER_NAMES = {"answer": "label", "text": "label", "qid": "entity_id", "entity": "entity_id"}
_CONDITIONS = ("source", "question", "context")
_FORMULA_GUARD = re.compile(r"""^'+(?=[-=+@"])""")
COLUMNS = Columns(("label", "entity_id"), (*_CONDITIONS, "exact"), _OTHER_NAMES)


def exact_text(text: str) -> str:
    """Text as an exact row compares it: all counts but what a table's cell cannot keep."""
    one_line = " ".join(unicodedata.normalize("NFC", text).replace("\0", " ").split())
    return _FORMULA_GUARD.sub("", one_line)


class MentionKey(NamedTuple):
    """What an exact row applies to. The texts are in the form of `exact_text`."""

    source: str
    answer: str
    question: str
    context: str


class Override(NamedTuple):
    line: int
    written: str  # the label, as the table has it
    label: str
    conditions: tuple[str, ...]  # by _CONDITIONS; in a loose row, an empty one holds for all
    link: Link
    exact: MentionKey | None = None  # the only mention that it applies to

    @property
    def key(self) -> tuple[str, ...]:
        """What it applies to, wherever in the table it stands."""
        return (self.label, *self.conditions)

    def __str__(self) -> str:
        source = f" of {self.conditions[0].replace(' ', '_')}" if self.conditions[0] else ""
        return f"line {self.line}: '{self.written}'{source}"


class Overrides:
    def __init__(self, rows: list[Override]) -> None:
        self.rows = rows
        self._by_label: dict[str, list[Override]] = {}
        self._exact: dict[tuple[str, ...], list[Override]] = {}  # by all but the source
        for row in sorted(rows, key=lambda row: [not c for c in reversed(row.conditions)]):
            if row.exact:
                self._exact.setdefault(row.exact[1:], []).append(row)
            else:
                self._by_label.setdefault(row.label, []).append(row)

    def of_source(self, source: str) -> "Overrides":
        return Overrides(
            [row for row in self.rows if row.conditions[0] in ("", lookup_key(source))]
        )

    def apply(self, links: pl.DataFrame) -> tuple[pl.DataFrame, set[tuple[str, ...]]]:
        """The links as corrected, and the keys of the overrides that matched any.

        `links` has `source`, `answer`, and the fields of a mention and of its link.
        """
        if not self.rows:
            return links, set()
        asked = links.select(*Mention._fields, "answer", "source").iter_rows()
        matches = (
            self.matching(Mention(*fields), answer, source) for *fields, answer, source in asked
        )
        found = {place: rows for place, rows in enumerate(matches) if rows}
        corrected = links_frame([rows[0].link for rows in found.values()])
        return replaced(links, list(found), corrected), {
            row.key for rows in found.values() for row in rows
        }

    def matching(self, mention: Mention, answer: str = "", source: str = "") -> list[Override]:
        """The rows that apply, the most particular first. Without a source, any source's do."""
        if not self.rows:
            return []
        offset = (mention if mention.question else with_identifiers(mention)).wordnet30_id
        wnid = offset and f"n{offset.strip('n-')}"
        labels = dict.fromkeys(map(lookup_key, (wnid, answer, mention.text)))
        facts = [lookup_key(fact) for fact in (source, mention.question, mention.context)]
        return self._exactly_matching(mention, answer, source) + [
            row
            for label in labels
            for row in self._by_label.get(label, ())
            if all(
                wanted in ("", fact) or (name == "source" and not fact)
                for name, wanted, fact in zip(_CONDITIONS, row.conditions, facts, strict=True)
            )
        ]

    def rivals(self, mention: Mention) -> tuple[Override, Override] | None:
        """Two rows that disagree, between which only the mention's source could decide."""
        rows = self.matching(mention)
        for other in rows[1:]:
            equally_particular = (
                other.conditions[0] and other.conditions[1:] == rows[0].conditions[1:]
            )
            if equally_particular and other.link != rows[0].link:
                return rows[0], other
        return None

    def _exactly_matching(self, mention: Mention, answer: str, source: str) -> list[Override]:
        if not self._exact:
            return []
        texts = (answer or mention.text, mention.question, mention.context)
        rows = self._exact.get(tuple(map(exact_text, texts)), ())
        return [row for row in rows if row.exact and source in ("", row.exact.source)]


def read_overrides(path: str | None, kb: KnowledgeBase | None) -> Overrides:
    """Without a knowledge base, the table is checked but its QIDs are taken on trust."""
    if path is None:
        return Overrides([])
    rows: dict[tuple[str, ...], Override] = {}
    for row in override_rows(path, kb):
        first = rows.setdefault(row.key, row)
        if first.link != row.link:
            raise InputError(
                f"{path}, lines {first.line} and {row.line}: '{row.written}' has two targets. "
                "Keep one."
            )
    return Overrides(list(rows.values()))


def override_rows(path: str, kb: KnowledgeBase | None) -> Iterator[Override]:
    """Every row of the table, repeated ones too."""
    table = pl.concat(read_columns(path, COLUMNS)).with_columns(pl.exclude(LINE).cast(pl.String))
    drop, qid = (
        pl.col("entity_id").str.to_lowercase().eq_missing("drop"),
        qid_number(pl.col("entity_id")),
    )
    refuse_rows(
        path, table, ~drop & qid.is_null(), "entity_id", "Write a QID such as Q42, or drop."
    )
    mark = pl.col("exact").str.to_lowercase().fill_null("no")
    exact = mark.is_in(["yes", "true"])
    unclear = ~exact & ~mark.is_in(["no", "false"])
    refuse_rows(path, table, unclear, "exact", "Write yes, or leave it empty.")
    for column in ("source", "label"):
        refuse_rows(path, table, exact & pl.col(column).is_null(), column, "An exact row needs it.")
    texts = pl.col("label", *_CONDITIONS).fill_null("")
    for line, number, is_exact, *cells in table.select(LINE, qid, exact, texts).rows():
        place = f"{path}, line {line}"
        label, source, question, context = map(exact_text if is_exact else lookup_key, cells)
        if not label:
            raise InputError(f"{place}: the label has no word. Fill it or remove the row.")
        conditions: tuple[str, ...] = (source, question, context)
        key = MentionKey(source, label, question, context) if is_exact else None
        if key:  # a fourth condition sets it apart from a loose row with the same words
            conditions = (lookup_key(source), question, context, source)
        yield Override(line, cells[0], label, conditions, _link(number, kb, place), key)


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
