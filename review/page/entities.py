"""Entities as the page shows them."""

import polars as pl

from oven.linking import KnowledgeBase
from oven.schemas.qids import qid_number

_HITS = 20
_MAX_LEAD = 240
Card = dict[str, str | float | None]


def find_number(kb: KnowledgeBase, text: str) -> int | None:
    """The entity that a QID or a Wikidata address names."""
    qid = pl.select(qid_number(pl.lit(text))).item()
    return None if qid is None else kb.number_or_heir(qid)


def card(kb: KnowledgeBase, entity_id: str, title: str = "") -> Card:
    number = kb.number_or_heir(int(entity_id[1:]))
    if number is None:
        return {"entity_id": entity_id, "title": title, "about": "Not in this knowledge base."}
    entity = kb.entity(number)
    lead = entity.lead or ""
    return {
        "entity_id": entity.entity_id,
        "title": entity.title,
        "about": entity.description or ", ".join(entity.types),
        "lead": lead if len(lead) <= _MAX_LEAD else f"{lead[:_MAX_LEAD]}…",
    }


def search(kb: KnowledgeBase, text: str) -> list[Card]:
    """The entity with this QID, or else what a search finds."""
    if (number := find_number(kb, text)) is not None:
        return [card(kb, f"Q{kb.qids[number]}")]
    return [card(kb, hit.entity_id) for hit in kb.search(text, _HITS)]
