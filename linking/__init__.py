"""The knowledge base, its BM25 index, and the linker."""

from oven.linking.kb.build import open_kb
from oven.linking.kb.lookup import find_entity, search
from oven.linking.kb.store import Entity, Hit, KnowledgeBase
from oven.linking.kb.subsets import subset_kb
from oven.linking.link_table import link
from oven.linking.linker import Linker
from oven.schemas.config import LinkingSettings
from oven.schemas.records import Mention

__all__ = [
    "Entity",
    "Hit",
    "KnowledgeBase",
    "Linker",
    "LinkingSettings",
    "Mention",
    "find_entity",
    "link",
    "open_kb",
    "search",
    "subset_kb",
]
