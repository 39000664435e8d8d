"""Pairs of a query and an entity, made from the knowledge base alone."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oven.linking.ranker.texts import about, entity_text, query_text
from oven.linking.training.namesakes import Bearer, Namesakes

_BEARERS_A_BATCH = 4  # of one name


class Example(NamedTuple):
    query: str
    entity: str
    qid: int
    types: frozenset[str]


def make_example(name: str, bearer: Bearer, *, ask_start: bool) -> Example:
    """The query gets one half of the description and the entity the other, so neither copies."""
    words = about(bearer.entity).split()
    middle = len(words) // 2
    start, end = " ".join(words[:middle]), " ".join(words[middle:])
    query = query_text(name, before=start) if ask_start else query_text(name, after=end)
    entity = entity_text(bearer.entity.title, bearer.types, end if ask_start else start)
    return Example(query, entity, bearer.entity.qid, frozenset(bearer.types))


def batches(groups: Sequence[Namesakes], size: int, seed: int) -> Iterator[list[Example]]:
    """Batches without end. Namesakes stay together, so a batch may run a little over `size`."""
    chance = random.Random(seed)
    batch: list[Example] = []
    while groups:
        for name, bearers in chance.sample(groups, len(groups)):
            ask_start = chance.random() < 0.5
            chosen = chance.sample(bearers, min(len(bearers), _BEARERS_A_BATCH))
            batch += [make_example(name, bearer, ask_start=ask_start) for bearer in chosen]
            if len(batch) >= size:
                yield batch
                batch = []
