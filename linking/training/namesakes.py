"""Finding the entities that share a name, which are each other's hard negatives."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oven.linking.kb.store import Entity, KnowledgeBase
from oven.linking.ranker.texts import about, type_names
from oven.schemas.hashing import draw
from oven.schemas.text import normalize, split_qualifier

_MIN_WORDS = 2  # one for the query and one for the entity
_MAX_BEARERS = 50  # a name like 'Untitled' has thousands


class Bearer(NamedTuple):
    entity: Entity
    types: list[str]


class Namesakes(NamedTuple):
    name: str
    bearers: list[Bearer]


def names_of(entity: Entity) -> list[str]:
    """Its names as a mention would give them, so without the title's qualifier."""
    return [split_qualifier(entity.title)[0], *entity.redirects, *entity.aliases]


def find_namesakes(kb: KnowledgeBase, seed: int) -> Iterator[Namesakes]:
    """Each set of described entities that share a name, once, in a seeded order."""
    described = np.zeros(len(kb), bool)
    for field in ("description", "lead"):
        described |= kb.columns[field].is_valid().to_numpy(zero_copy_only=False)
    numbers = np.flatnonzero(described)
    seen: set[tuple[int, ...]] = set()
    for number in numbers[draw(kb.qids[numbers], seed, "namesakes").argsort()]:
        for name in names_of(kb.entity(number)):
            found = {other for other, _ in kb.names.find(normalize(name)) if described[other]}
            if len(found) < 2:
                continue
            entities = map(kb.entity, sorted(found)[:_MAX_BEARERS])
            usable = [entity for entity in entities if len(about(entity).split()) >= _MIN_WORDS]
            qids = tuple(entity.qid for entity in usable)
            if len(qids) >= 2 and qids not in seen:
                seen.add(qids)
                yield Namesakes(name, [Bearer(e, type_names(kb, e)) for e in usable])
