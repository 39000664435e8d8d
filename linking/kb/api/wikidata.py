"""Searching Wikidata, and getting its items."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from oven.linking.kb.api.client import Api, Reply
from oven.linking.kb.dumps.wikidata_items import Row, read_item

_IDS_IN_A_REQUEST = 50
_SEARCH_HITS = 10


class _Entity(msgspec.Struct):
    id: str = ""
    missing: str | None = None


class _Hits(Reply):
    search: list[_Entity]


class _Entities(Reply):
    entities: dict[str, msgspec.Raw]


def qid_of(entity_id: str) -> int | None:
    """None for a property or a lexeme."""
    return int(entity_id[1:]) if entity_id[:1] == "Q" and entity_id[1:].isdecimal() else None


def search(api: Api, name: str) -> set[int]:
    """The best items whose label or alias starts with the name. This search has no syntax."""
    params = {"action": "wbsearchentities", "search": name, "language": "en", "type": "item"}
    hits = api.get(_Hits, {**params, "limit": _SEARCH_HITS}).search
    return {qid for hit in hits if (qid := qid_of(hit.id))}


@dataclass
class Items:
    """The items got so far."""

    api: Api
    rows: dict[int, Row] = field(default_factory=dict)
    heirs: dict[int, int] = field(default_factory=dict)  # a merged QID: the one that took it over
    _asked: set[int] = field(default_factory=set)

    def current(self, qids: Iterable[int]) -> list[int]:
        return list(dict.fromkeys(self.heirs.get(qid, qid) for qid in qids))

    def new_batches(self, qids: Iterable[int]) -> list[list[int]]:
        new = sorted(set(qids) - self._asked - self.rows.keys())
        return [new[at : at + _IDS_IN_A_REQUEST] for at in range(0, len(new), _IDS_IN_A_REQUEST)]

    def get(self, batch: list[int]) -> None:
        self._asked.update(batch)
        params = {
            "action": "wbgetentities",
            "ids": "|".join(f"Q{qid}" for qid in batch),
            "props": "info|labels|descriptions|aliases|claims|sitelinks",
            "languages": "en|mul",
        }
        entities = self.api.get(_Entities, params).entities
        for key, entity in entities.items():
            missing = msgspec.json.decode(entity, type=_Entity).missing is not None
            if row := None if missing else read_item(bytes(entity)):
                self.rows[row.qid] = row
                asked = batch[0] if len(batch) == 1 else qid_of(key)
                if asked and asked != row.qid:
                    self.heirs[asked] = row.qid
        # A merged item may come under its heir's key alone. Only asking for it singly tells which.
        for qid in batch if len(batch) > 1 else ():
            if f"Q{qid}" not in entities:
                self.get([qid])
