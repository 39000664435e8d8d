"""The links of a build, in the order in which checking them pays most."""

from typing import Any

import msgspec
import polars as pl

from oven.linking import KnowledgeBase, Mention
from oven.linking.overrides import MentionKey, exact_text
from oven.review.page.entities import Card, card, find_number
from oven.review.page.moving import Mask, Move, arrive
from oven.review.page.overrides_file import DROP, OverridesFile
from oven.review.page.photos import Photos
from oven.schemas.audit import DOUBTING_A_LINK, METHOD, Check
from oven.schemas.errors import InputError
from oven.schemas.output import CLASS_KEY, LINK_KEY

_KEY = [f"key_{name}" for name in MentionKey._fields]


class LinkChoice(msgspec.Struct, forbid_unknown_fields=True):
    at: int
    decision: str | None  # a QID, "drop", or None to take the decision back
    was: str | None  # the decision that the page showed


def link_queue(links: pl.DataFrame, verdicts: pl.DataFrame) -> pl.DataFrame:
    """Links with something to choose from: doubted classes first, and then by records times doubt.

    Links that no override can tell apart are one entry, so that it shows all that it decides.
    """
    audit = pl.struct("verdict", "confidence", "reason", "linked_id", "entity_id", "entity_text")
    of_classes = verdicts.filter(check=Check.LINK.value).select(*CLASS_KEY, audit=audit)
    of_classes = of_classes.with_columns(question=pl.lit(""))
    links = links.join(of_classes, on=LINK_KEY, how="left", maintain_order="left")
    said = pl.col("audit").struct.field
    # A doubt about a link that has changed since, other than by the audit, is outdated.
    is_current = (said("linked_id") == pl.col("entity_id")) | (pl.col("method") == METHOD)
    is_doubted = (said("verdict").is_in(DOUBTING_A_LINK) & is_current).fill_null(False)
    has_choice = (
        pl.col("entity_id").is_not_null()
        | (pl.col("runners_up").list.len() > 0)
        | pl.col("method").eq_missing("override")
        | said("entity_id").is_not_null()
    )
    keys = {key: _exact(links[name]) for key, name in zip(_KEY, LINK_KEY, strict=True)}
    return (
        links.with_columns(**keys, has_choice=has_choice)
        .sort("has_choice", "records", descending=True, maintain_order=True)
        .with_columns(records=pl.col("records").sum().over(_KEY), alike=pl.len().over(_KEY) - 1)
        .unique(_KEY, keep="first", maintain_order=True)
        .filter("has_choice")
        .sort(
            ~is_doubted, -pl.col("records") * (1 - pl.col("confidence")), -pl.col("records"), *_KEY
        )
    )


def _exact(texts: pl.Series) -> pl.Series:
    distinct = texts.unique()
    return texts.replace(distinct, pl.Series(map(exact_text, distinct), dtype=pl.String))


class LinkReview:
    def __init__(
        self,
        links: pl.DataFrame,
        verdicts: pl.DataFrame,
        kb: KnowledgeBase,
        file: OverridesFile,
        photos: Photos,
    ) -> None:
        self._queue = link_queue(links, verdicts)
        self._kb, self._file, self._photos = kb, file, photos
        self.sources = sorted(self._queue["source"].unique())

    def show(self, move: Move) -> dict[str, Any]:
        decisions = self._file.decisions()
        listed = pl.col("has_choice")
        if move.source:
            listed &= pl.col("source") == move.source
        if move.show in ("linked", "abstained"):
            listed &= pl.col("entity_id").is_null() == (move.show == "abstained")
        mask = self._queue.select(listed).to_series().to_numpy()
        at, counts = arrive(move, mask, self._decided(decisions))
        return counts | {"item": None if at is None else self._item(at, decisions)}

    def decide(self, choice: LinkChoice) -> str | None:
        """Returns the decision as it was saved."""
        if not 0 <= choice.at < self._queue.height:
            raise InputError(f"There is no link {choice.at}. Reload the page.")
        target, title = choice.decision, ""
        if target not in (None, DROP):
            number = find_number(self._kb, target or "")
            if number is None:
                raise InputError(f"{target} is not in the knowledge base. Search for the entity.")
            target, title = f"Q{self._kb.qids[number]}", self._kb.title(number)
        self._file.save(self._key(choice.at), target, title, choice.was)
        return target

    def _key(self, at: int) -> MentionKey:
        return MentionKey(*self._queue.select(_KEY).row(at))

    def _decided(self, decisions: dict[MentionKey, str]) -> Mask:
        keys = pl.DataFrame(list(decisions), dict.fromkeys(_KEY, pl.String), orient="row")
        found = self._queue.select(_KEY).join(
            keys.with_columns(decided=True), on=_KEY, how="left", maintain_order="left"
        )
        return found["decided"].is_not_null().to_numpy()

    def _item(self, at: int, decisions: dict[MentionKey, str]) -> dict[str, Any]:
        link, decision = self._queue.row(at, named=True), decisions.get(self._key(at))
        shown = (*LINK_KEY, "text", "kind", "records", "alike", "entity_id", "method", "reason")
        return {name: link[name] for name in shown} | {
            "at": at,
            "decision": decision,
            "audit": link["audit"],
            "candidates": self._candidates(link, decision),
            "photos": self._photos.of_link(link),
            "rule": self._loose_rule(link),
        }

    def _candidates(self, link: dict[str, Any], decision: str | None) -> list[Card]:
        """The build's link first, then its runners-up, the audit's choice, and a search's."""
        cards = [
            card(self._kb, option["entity_id"], option["entity_text"])
            | {"confidence": option["confidence"]}
            for option in (link, *link["runners_up"])
            if option["entity_id"]
        ]
        audit = link["audit"] or {}
        for qid, title in [(audit.get("entity_id"), audit.get("entity_text")), (decision, None)]:
            if qid and qid not in (DROP, *(known["entity_id"] for known in cards)):
                cards.append(card(self._kb, qid, title or ""))
        return cards

    def _loose_rule(self, link: dict[str, Any]) -> str | None:
        """A row of the user's own that a decision here would come before."""
        mention = Mention(link["text"], context=link["context"], question=link["question"])
        rows = self._file.current().matching(mention, link["answer"], link["source"])
        rules = (f"{row} is {row.link.entity_text or 'dropped'}" for row in rows if not row.exact)
        return next(rules, None)
