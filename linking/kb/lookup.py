"""Looking entities up, by their names and words or by QID."""

import itertools
import os
from collections.abc import Iterable

import numpy as np
import polars as pl

from oven.linking.kb.build import open_kb
from oven.linking.kb.store import Entity, KnowledgeBase
from oven.schemas.config import UserPath, resolve_path
from oven.schemas.errors import InputError
from oven.schemas.qids import qid_number
from oven.storage.inputs import read_text

_HITS_AT_ONCE = 1 << 20
_HITS = pl.Schema(
    {
        "query": pl.String(),
        "rank": pl.Int64(),
        "entity_id": pl.String(),
        "entity_text": pl.String(),
        "score": pl.Float64(),
    }
)


def read_queries(path: UserPath) -> list[str]:
    return [line.strip() for line in read_text(resolve_path(path)).split("\n") if line.strip()]


def find_entity(kb: UserPath | KnowledgeBase, qid: str) -> Entity:
    """The entity of `kb` that has `qid`, such as Q42, or the one that it was merged into."""
    mend, asked = "with `oven kb search`.", pl.select(qid_number(pl.lit(qid))).item()
    if asked is None:
        raise InputError(f"'{qid}' is not a QID, such as Q42. Find one {mend}")
    opened = open_kb(kb)
    if (number := opened.number_or_heir(asked)) is None:
        raise InputError(f"Q{asked} is not in {os.fspath(kb)}. Find the entity {mend}")
    return opened.entity(number)


def search(kb: UserPath | KnowledgeBase, queries: Iterable[str], top: int = 10) -> pl.DataFrame:
    """The `top` entities in `kb` for each of `queries`. A query that matches nothing has no row."""
    opened, texts = open_kb(kb), [queries] if isinstance(queries, str) else list(queries)
    step = max(1, _HITS_AT_ONCE // max(top, 1))
    starts = range(0, len(texts), step)
    return pl.concat([_HITS.to_frame(), *(_hits(opened, texts[n : n + step], top) for n in starts)])


def _hits(kb: KnowledgeBase, texts: list[str], top: int) -> pl.DataFrame:
    found = [kb.best(text, top) for text in texts]
    query = np.repeat(np.arange(len(texts)), [len(hits) for hits in found])
    doc = np.fromiter(itertools.chain.from_iterable(found), np.int64)
    scores = np.fromiter(itertools.chain.from_iterable(hits.values() for hits in found), float)
    return pl.select(
        query=pl.Series(texts, dtype=pl.String).gather(query),
        rank=pl.Series(np.arange(1, len(query) + 1) - query.searchsorted(query)),
        entity_id="Q" + pl.Series(kb.qids[doc]).cast(pl.String),
        entity_text=pl.Series(kb.columns["title"].take(doc)),
        score=pl.Series(scores).round(6),
    )
