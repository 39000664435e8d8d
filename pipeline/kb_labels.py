"""`oven kb fetch`: a small knowledge base for the labels of one config."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from oven.dataset.verifying import open_intact
from oven.linking import KnowledgeBase
from oven.linking.class_links import Articles, read_class_links
from oven.linking.kb.api.client import Api
from oven.linking.kb.api.gathering import Gathered, Tracker, gather
from oven.linking.kb.api.wanted import refuse_too_many, wanted_names
from oven.linking.kb.build import kb_folder, publish_into
from oven.pipeline.build import load_config
from oven.schemas.config import Config, UserPath
from oven.schemas.qids import qid_number
from oven.schemas.records import Mention
from oven.sources import create_source
from oven.sources.reading import tidy_batches
from oven.storage.guard import guard_config
from oven.storage.tables import read_table

WIKIDATA_API = "https://www.wikidata.org/w/api.php"
WIKIPEDIA_API = "https://en.wikipedia.org/w/api.php"


class Fetched(NamedTuple):
    kb: KnowledgeBase
    labels: int
    requests: int  # those that the cache could not answer
    gathered: Gathered


def fetch_kb(
    config: UserPath | Config,
    out: UserPath,
    contact: str,
    wikidata_api: str = WIKIDATA_API,
    wikipedia_api: str = WIKIPEDIA_API,
    track: Tracker = lambda work, _: work,
) -> Fetched:
    """Gather a knowledge base for the labels of `config` into the folder `out`.

    `contact` is your email address, for Wikimedia. `wikidata_api` and `wikipedia_api` may name a
    mirror's api.php. `track` wraps each list of work, given with its title, to show progress.
    """
    config = config if isinstance(config, Config) else load_config(config)
    guard_config(out, config, reads_kb=False)  # the config may already name the result
    apis = Api(wikidata_api, contact), Api(wikipedia_api, contact)
    with kb_folder(out) as output:
        named = named_qids(config)
        refuse_too_many(len(named), "entities in its overrides and pinned links")
        classes: dict[tuple[str, str], Articles] = {}
        mentions = _noting_given(distinct_mentions(config, classes), named)
        wanted = wanted_names(mentions, config.linking)
        wanted.titles.update(t for row in classes.values() for t in (*row.titles, *row.broader))
        gathered = gather(wanted, named, *apis, track)
        inputs = [{"name": api.name, "sha256": api.checksum} for api in apis]
        kb = publish_into(output, gathered.entities, inputs)
    labels = len(wanted.labels) + len(classes)
    return Fetched(kb, labels, sum(api.requests_sent for api in apis), gathered)


def distinct_mentions(
    config: Config, classes: dict[tuple[str, str], Articles]
) -> Iterator[Mention]:
    """Lazily, so that a config with too many is refused without reading all of it.

    Those with a class link need no search, and go into `classes` by source and class instead.
    """
    seen: set[Mention] = set()
    for source in [create_source(*named) for named in sorted(config.sources.items())]:
        rows = read_class_links(source.class_links, config.linking)
        is_listed = pl.col("answer").is_in(list(rows)) & (pl.col("given_id") == "")
        for records in (batch for part in source.parts() for batch in tidy_batches(source, part)):
            usable = records.filter(pl.col("problem").is_null())
            classes |= {(source.name, c): rows[c] for c in set(usable.filter(is_listed)["answer"])}
            usable = usable.filter(~is_listed).select(Mention._fields)
            new = {Mention(*row) for row in usable.unique().iter_rows()} - seen
            seen |= new
            yield from new


def _noting_given(mentions: Iterator[Mention], named: set[int]) -> Iterator[Mention]:
    for mention in mentions:
        if mention.given_id:
            named.add(int(mention.given_id[1:]))
            refuse_too_many(len(named), "entities that it names by QID")
        yield mention


def named_qids(config: Config) -> set[int]:
    """The entities that overrides and pinned links need, whether or not a search finds them."""
    tables = []
    if path := config.linking.overrides:
        other_names = {"qid": "entity_id", "entity": "entity_id"}
        tables.append(read_table(path, ["entity_id"], (), other_names))
    if path := config.pin.links:
        links = open_intact(path, "pinned to").links()
        tables.append(links.filter(pl.col("source").is_in(list(config.sources))))
    numbers = (table.select(qid_number(pl.col("entity_id"))).to_series() for table in tables)
    return {qid for column in numbers for qid in column.drop_nulls()}
