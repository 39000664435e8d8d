"""The links that ship with a fixed class list, looked up in a knowledge base by title."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from oven.linking.blocklist import Blocklist
from oven.linking.kb.store import Entity, KnowledgeBase
from oven.linking.links import RUNNERS_UP, Link, RunnerUp, links_frame, replaced
from oven.schemas.config import LinkingSettings
from oven.schemas.reasons import Reason
from oven.schemas.text import first_few, normalize

METHOD = "class_link"
_MOST_FOR_A_TWIN = 0.99
_POINTS_ELSEWHERE = re.compile(r"[^.]* may refer to")  # a lead's first sentence
# What is named after a thing and is never a class of these datasets, by description and by type.
_NAMESAKE = re.compile(r"\b(?:disambiguation|film|album|song|band|chain)\b")
_NAMESAKE_TYPES = frozenset(
    [
        *(4167410, 22808320, 13406463, 4167836),  # disambiguation pages, lists, categories
        *(11424, 506240, 5398426, 21191270, 7889),  # films, television, video games
        *(482994, 208569, 134556, 7366, 215380),  # records, songs, bands
        *(571, 7725634, 47461344, 3305213),  # books, paintings
        *(5, 95074, 101352, 202444),  # people, characters, names
        *(515, 532, 3957, 486972, 1093829),  # settlements
    ]
)
_UNLINKED = {
    Reason.NO_ARTICLE: "Wikipedia has no article on {}",
    Reason.ARTICLE_NOT_IN_KB: "The knowledge base lacks the article of {}",
    Reason.AMBIGUOUS_TITLE: "Several entities share the title of {}",
}


class Articles(NamedTuple):
    """A class's row. The titles all name one article, and `broader` are ever more general ones."""

    titles: list[str]
    broader: list[str]


def read_class_links(table: Path | None, settings: LinkingSettings) -> dict[str, Articles]:
    """By class. It is empty for a source without a table, and if the settings turn them off."""
    if table is None or not settings.class_links:
        return {}
    rows = pl.read_csv(table.read_bytes(), separator="\t", quote_char=None, infer_schema=False)
    lists = pl.col(Articles._fields).str.split("|").fill_null([])
    return {name: Articles(*titles) for name, *titles in rows.select("class", lists).rows()}


def resolve_class_links(
    rows: Mapping[str, Articles], kb: KnowledgeBase, settings: LinkingSettings
) -> dict[str, Link]:
    """Each class's link in this knowledge base, or the reason why it has none."""
    links = {name: _resolve(row, kb, settings) for name, row in rows.items()}
    if settings.blocklist:  # the default one holds none of the titles
        blocklist = Blocklist.of(settings)
        for name, link in links.items():
            if link.entity_text and blocklist.blocks_title(link.entity_text):
                links[name] = Link(reason=Reason.BLOCKED.value)
    return links


def _resolve(row: Articles, kb: KnowledgeBase, settings: LinkingSettings) -> Link:
    if twins := _bearers(row.titles, kb):
        if _stands_out(twins, settings):
            return Link(*twins[0], METHOD, None, twins[1 : RUNNERS_UP + 1])
        return Link(method=METHOD, reason=Reason.AMBIGUOUS_TITLE.value, runners_up=twins)
    general = next(filter(None, (_bearers([title], kb) for title in row.broader)), ())
    if general and settings.allow_broader and _stands_out(general, settings):
        return Link(*general[0], "broader")
    reason = Reason.ARTICLE_NOT_IN_KB if row.titles else Reason.NO_ARTICLE
    return Link(method=METHOD, reason=reason.value, runners_up=general[:RUNNERS_UP])


def _bearers(titles: Sequence[str], kb: KnowledgeBase) -> tuple[RunnerUp, ...]:
    """The entities with the first of these titles that any has, the most popular first.

    Redirects count only after every title, since one may lead to a broader article.
    """
    found = [(title, _candidates(title, kb)) for title in titles]
    by_title = ([e for e in some if _is_title(e.title, title)] for title, some in found)
    by_redirect = (
        [e for e in some if any(_is_title(name, title) for name in e.redirects)]
        for title, some in found
    )
    bearers = next(filter(None, (*by_title, *by_redirect)), list[Entity]())
    weights = [(entity.popularity or 0) + 1 for entity in bearers]
    most = 1.0 if len(bearers) == 1 else _MOST_FOR_A_TWIN
    options = (
        RunnerUp(entity.entity_id, entity.title, min(round(weight / sum(weights), 3), most))
        for entity, weight in zip(bearers, weights, strict=True)
    )
    return tuple(sorted(options, key=lambda option: -option.confidence))


def _candidates(title: str, kb: KnowledgeBase) -> list[Entity]:
    entities = map(kb.entity, sorted({number for number, _ in kb.names.find(normalize(title))}))
    return [
        entity
        for entity in entities
        if _NAMESAKE_TYPES.isdisjoint(entity.instance_of)
        and not _NAMESAKE.search(entity.description or "")
        and not _POINTS_ELSEWHERE.match(entity.lead or "")
    ]


def _is_title(name: str, title: str) -> bool:
    """A name may lack capitals, as labels do. One with more is another thing: 'Flight Deck'."""
    name = unicodedata.normalize("NFC", name).replace("_", " ")
    return name in (title, title.lower(), title[:1].lower() + title[1:])


def _stands_out(options: Sequence[RunnerUp], settings: LinkingSettings) -> bool:
    return options[0].confidence > 0.5 and options[0].confidence >= settings.min_confidence


def apply_class_links(links: pl.DataFrame, by_class: Mapping[str, Link]) -> pl.DataFrame:
    """Replace the linker's results. `links` has `answer`, `given_id` and the fields of a link."""
    if not by_class:
        return links
    found = {}
    rows = links.select("answer", "given_id", "entity_id", "reason").iter_rows()
    for place, (answer, given_id, entity_id, reason) in enumerate(rows):
        link = by_class.get(answer)
        if link is None or given_id or reason == Reason.BLOCKED:
            continue
        # Where popularity cannot choose among twins, the linker's choice of one of them stands.
        twins = link.runners_up if link.reason == Reason.AMBIGUOUS_TITLE else ()
        if entity_id not in (twin.entity_id for twin in twins):
            found[place] = link._replace(runners_up=link.runners_up[:RUNNERS_UP])
    return replaced(links, list(found), links_frame(list(found.values())))


def unlinked_classes(links: pl.DataFrame) -> Iterator[str]:
    """A sentence for each reason that a class link has given. `links` has `answer` and `reason`."""
    for reason, sentence in _UNLINKED.items():
        if names := sorted(set(links.filter(reason=reason.value)["answer"])):
            count = f"{len(names):,} class{'es' * (len(names) > 1)}"
            yield f"{sentence.format(count)} (`{reason}`): {first_few(names)}."
