"""From names to entities: search, look up, and add types, redirects and leads."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import polars as pl

from oven.linking.kb.api import wikidata, wikipedia
from oven.linking.kb.api.client import Api
from oven.linking.kb.api.wanted import Wanted
from oven.linking.kb.dumps.wikidata_items import ANCESTOR_LEVELS, entities_of, items_frame
from oven.linking.kb.inputs import ENTITY_SCHEMA
from oven.schemas.errors import InputError

# Goes through a step's work, given its title, and may show progress.
Tracker = Callable[[Sequence[Any], str], Iterable[Any]]


class Gathered(NamedTuple):
    entities: pl.DataFrame
    merged: dict[int, int]  # of the QIDs that were named: each one's heir
    unusable: list[int]  # of those: deleted, or without an English article


def gather(wanted: Wanted, named: set[int], data: Api, pedia: Api, track: Tracker) -> Gathered:
    """`data` is Wikidata's API and `pedia` is Wikipedia's."""
    items = wikidata.Items(data)
    _get(items, named, "Getting named items", track)  # first, so that a mistyped one fails early
    found = _candidates(wanted, data, pedia, track)
    _get(items, found, "Getting items", track)
    rows = (items.rows.get(qid) for qid in items.current(named | found))
    titles = {row.qid: row.title for row in rows if row and row.title}
    articles: dict[str, wikipedia.Article] = {}
    for batch in track(wikipedia.title_batches(titles.values()), "Getting articles"):
        articles |= wikipedia.articles(pedia, batch)
    kept = {qid: articles[title] for qid, title in titles.items() if title in articles}
    if not kept:
        raise InputError("No label of the config led to an English Wikipedia article.")
    _get_classes(items, set(kept), track)
    return Gathered(
        _entities(items, kept),
        {qid: items.heirs[qid] for qid in sorted(named & items.heirs.keys())},
        [qid for qid in sorted(named) if items.heirs.get(qid, qid) not in kept],
    )


def _candidates(wanted: Wanted, data: Api, pedia: Api, track: Tracker) -> set[int]:
    qids: set[int] = set()
    titles = set(wanted.titles)
    for name in track(sorted(wanted.searches), "Searching"):
        qids |= wikidata.search(data, name)
        titles.update(wikipedia.search(pedia, name))
    for batch in track(wikipedia.title_batches(titles), "Looking up titles"):
        qids |= wikipedia.qids_of(pedia, batch)
    return qids


def _get(items: wikidata.Items, qids: set[int], title: str, track: Tracker) -> None:
    for batch in track(items.new_batches(qids), title):
        items.get(batch)


def _get_classes(items: wikidata.Items, qids: set[int], track: Tracker) -> None:
    classes = {parent for qid in qids for parent in items.rows[qid].instance_of}
    for level in range(1, ANCESTOR_LEVELS + 1):
        _get(items, classes, f"Getting classes, level {level}", track)
        rows = (items.rows[qid] for qid in items.current(classes) if qid in items.rows)
        classes = {parent for row in rows for parent in row.subclass_of}


def _entities(items: wikidata.Items, articles: dict[int, wikipedia.Article]) -> pl.DataFrame:
    rows = [
        row._replace(
            instance_of=items.current(row.instance_of), subclass_of=items.current(row.subclass_of)
        )
        for row in items.rows.values()
    ]
    former: dict[int, list[int]] = {}
    for qid, heir in sorted(items.heirs.items()):
        former.setdefault(heir, []).append(qid)
    added = pl.DataFrame(
        [(qid, a.redirects, a.lead, former.get(qid, [])) for qid, a in articles.items()],
        {name: ENTITY_SCHEMA[name] for name in ("qid", "redirects", "lead", "merged_qids")},
        orient="row",
    )
    entities = entities_of(items_frame(rows).lazy()).drop(added.columns[1:])
    return entities.join(added, on="qid").select(ENTITY_SCHEMA.names())
