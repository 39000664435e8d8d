"""`oven kb search`."""

from collections.abc import Iterable

import polars as pl

from oven.linking.kb import KnowledgeBase
from oven.linking.kb_build import open_kb
from oven.schemas.config import UserPath, resolve_path
from oven.storage.inputs import read_text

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


def search(kb: UserPath | KnowledgeBase, queries: Iterable[str], top: int = 10) -> pl.DataFrame:
    """The hits of each query, ranked from 1. A query that matches nothing has no row."""
    opened = open_kb(kb)
    rows = [
        (query, rank, *hit)
        for query in ([queries] if isinstance(queries, str) else queries)
        for rank, hit in enumerate(opened.search(query, top), 1)
    ]
    return pl.DataFrame(rows, _HITS, orient="row").with_columns(pl.col("score").round(6))
