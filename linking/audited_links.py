"""What an audit's verdicts on classes do to their links."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import polars as pl

from oven.linking import class_links
from oven.linking.blocklist import Blocklist
from oven.linking.kb.store import KnowledgeBase
from oven.linking.links import (
    IS_IDENTIFIED,
    RUNNERS_UP,
    Link,
    RunnerUp,
    links_frame,
    links_of,
    replaced,
)
from oven.schemas.audit import DOUBTING_A_LINK, GIVING_A_LINK, METHOD, Check, Verdict
from oven.schemas.config import LinkingSettings
from oven.schemas.reasons import Reason
from oven.schemas.text import first_few

_UNMATCHED = "Verdicts of the audit that match no class"
_NOT_IN_KB = (
    "Verdicts of the audit that were not applied, since the knowledge base lacks their entity"
)
_SHIPPED = "Shipped class links that the audit doubts, and that only an override changes"
_OUTRANKED = "Verdicts of the audit that were not applied, since something else settles their class"
_OUTDATED = "Drops by the audit that were not applied, since their class has another link now"


class ClassVerdict(NamedTuple):
    verdict: str
    linked_id: str | None  # the entity that was audited, under today's QID
    link: Link | None  # that it gives, if it gives one and the knowledge base has the entity


ClassVerdicts = Mapping[tuple[str, str], ClassVerdict]  # by answer and context


def resolve_verdicts(
    verdicts: pl.DataFrame, kb: KnowledgeBase, settings: LinkingSettings
) -> dict[str, ClassVerdicts]:
    """By source."""
    blocklist = Blocklist.of(settings)

    def link_to(qid: str | None, confidence: float) -> Link | None:
        if qid is None or (number := kb.number_or_heir(int(qid[1:]))) is None:
            return None
        return Link(f"Q{kb.qids[number]}", kb.title(number), confidence, METHOD)

    found = defaultdict[str, dict[tuple[str, str], ClassVerdict]](dict)
    for row in verdicts.filter(check=Check.LINK.value).iter_rows(named=True):
        gives = row["verdict"] in GIVING_A_LINK
        link = link_to(row["entity_id"], row["confidence"]) if gives else None
        if link and blocklist.blocks_title(link.entity_text or ""):
            link = Link(reason=Reason.BLOCKED.value)
        audited = link_to(row["linked_id"], 0)
        found[row["source"]][row["answer"], row["context"]] = ClassVerdict(
            row["verdict"], audited.entity_id if audited else row["linked_id"], link
        )
    return dict(found)


def is_left_to_linker(shipped: Collection[str]) -> pl.Expr:
    """Of mentions with their links: a class on which nothing but the linker has spoken."""
    return (
        (pl.col("question") == "")
        & ~IS_IDENTIFIED
        & ~pl.col("answer").is_in(list(shipped))
        & ~pl.col("method").is_in(["override", class_links.METHOD, METHOD]).fill_null(False)
        & pl.col("reason").ne_missing(Reason.BLOCKED.value)
    )


def apply_verdicts(links: pl.DataFrame, verdicts: ClassVerdicts, where: pl.Expr) -> pl.DataFrame:
    """Replace the links that `where` allows, but not those of two kinds under one label."""
    if not verdicts:
        return links
    allowed = links.with_row_index("place").filter(where)
    allowed = allowed.filter(pl.col("kind").n_unique().over("answer", "context") == 1)
    rows = zip(allowed["place", "answer", "context"].rows(), links_of(allowed), strict=True)
    found = {
        place: link
        for (place, answer, context), own in rows
        if (verdict := verdicts.get((answer, context))) and (link := _audited(own, verdict))
    }
    return replaced(links, list(found), links_frame(list(found.values())))


def _audited(own: Link, verdict: ClassVerdict) -> Link | None:
    """The linker's choice becomes the first runner-up, so that a reviewer can go back to it."""
    link = verdict.link
    if verdict.verdict == Verdict.DROP and own.entity_id == verdict.linked_id:
        link = Link(None, None, own.confidence, METHOD, Reason.DOUBTED_BY_AUDIT.value)
    if link is None or link.reason == Reason.BLOCKED:
        return link
    chosen = (
        [RunnerUp(own.entity_id, own.entity_text or "", own.confidence)] if own.entity_id else []
    )
    others = [one for one in (*chosen, *own.runners_up) if one.entity_id != link.entity_id]
    return link._replace(runners_up=tuple(others[:RUNNERS_UP]))


def unapplied_verdicts(
    links: pl.DataFrame | None, verdicts: ClassVerdicts, shipped: Collection[str]
) -> Iterator[str]:
    """Sentences on a source's verdicts, given its final links, or None if it is not built."""
    found, met = defaultdict[str, set[tuple[str, str]]](set), set()
    classes = [] if links is None else links.filter(question="").iter_rows(named=True)
    for row in classes:
        if verdict := verdicts.get(key := (row["answer"], row["context"])):
            met.add(key)
            if why := _why_not(verdict, row["entity_id"], row["method"], key[0] in shipped):
                found[why].add(key)
    found[_UNMATCHED] = verdicts.keys() - met
    for sentence, keys in found.items():
        if keys:
            yield f"{sentence} ({len(keys):,}): {first_few(sorted(answer for answer, _ in keys))}."


def _why_not(
    verdict: ClassVerdict, entity_id: str | None, method: str | None, is_shipped: bool
) -> str | None:
    still_stands = entity_id is not None and entity_id == verdict.linked_id
    if is_shipped and still_stands and method != "override" and verdict.verdict in DOUBTING_A_LINK:
        return _SHIPPED
    if verdict.verdict == Verdict.DROP and entity_id:
        return _OUTRANKED if still_stands else _OUTDATED
    if verdict.verdict not in GIVING_A_LINK:
        return None
    if verdict.link is None:
        return _NOT_IN_KB
    return _OUTRANKED if verdict.link.entity_id != entity_id else None
