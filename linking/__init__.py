"""The knowledge base, its BM25 index, and the linker."""

from oven.linking.kb import Entity, Hit, KnowledgeBase
from oven.linking.kb_build import build_kb, open_kb
from oven.linking.searching import search

__all__ = ["Entity", "Hit", "KnowledgeBase", "build_kb", "open_kb", "search"]
