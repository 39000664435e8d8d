"""Telling a dump from a table."""

import re
from typing import Literal

from oven.storage.compressed import read_head

_WIKIDATA = re.compile(rb'\s*\[\s*\{\s*"(type|pageid)"|\s*\{\s*"type"\s*:\s*"(item|property)"')
_ENTITY_DATA = re.compile(rb'\s*\{\s*"entities"\s*:')


def dump_kind(path: str) -> Literal["sql", "wikidata", "entity_data"] | None:
    """`entity_data` is what Special:EntityData and the API give: one document, not lines."""
    name = re.sub(r"\.(gz|bz2)$", "", path.lower())
    if name.endswith(".sql"):
        return "sql"
    head = read_head(path) if name.endswith((".json", ".jsonl", ".ndjson")) else b""
    if _ENTITY_DATA.match(head):
        return "entity_data"
    return "wikidata" if _WIKIDATA.match(head) else None
