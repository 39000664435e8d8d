"""What the encoder reads of a mention and of an entity, in linking and in training alike."""

import re

from oven.linking.kb.store import Entity, KnowledgeBase

_MAX_TYPES = 3
_MAX_LEAD_WORDS = 30
_SENTENCE_END = re.compile(r"(?<=[a-z)]{2}\.) (?=[A-Z])")


def query_text(mention: str, before: str = "", after: str = "") -> str:
    """The mention, marked by brackets, in its context."""
    return f"{before} [{mention}] {after}".strip()


def entity_text(title: str, types: list[str], about: str) -> str:
    """A bare title stays bare, so that an entity gains only from what its fields say."""
    details = "; ".join(filter(None, (", ".join(types[:_MAX_TYPES]), about)))
    return f"{title}: {details}" if details else title


def type_names(kb: KnowledgeBase, entity: Entity) -> list[str]:
    """The entity's named types, then the titles of its classes that the knowledge base has."""
    numbers = map(kb.number_of, (*entity.instance_of, *entity.subclass_of))
    titles = [kb.title(number).lower() for number in numbers if number is not None]
    return list(dict.fromkeys([*entity.types, *titles]))


def about(entity: Entity) -> str:
    """The description or, without one, the start of the lead's first sentence."""
    sentence = _SENTENCE_END.split(entity.lead or "", maxsplit=1)[0]
    return entity.description or " ".join(sentence.split()[:_MAX_LEAD_WORDS])
