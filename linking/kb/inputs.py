"""The files that a knowledge base is built from: users' tables, and OVEN's Wiki6M."""

import itertools
import re
from typing import Any

import polars as pl
from msgspec import Struct

from oven.linking.kb.dumps.kinds import dump_kind
from oven.schemas.errors import InputError
from oven.schemas.qids import qid_number
from oven.schemas.records import MAX_TEXT_LENGTH
from oven.storage.tables import LINE, json_lines, read_table, refuse_rows

MAX_LEAD_LENGTH = 600
ENTITY_SCHEMA = pl.Schema(
    {
        "qid": pl.UInt32(),
        "title": pl.String(),
        "redirects": pl.List(pl.String()),
        "aliases": pl.List(pl.String()),
        "description": pl.String(),
        "lead": pl.String(),
        "types": pl.List(pl.String()),
        "instance_of": pl.List(pl.UInt32()),
        "subclass_of": pl.List(pl.UInt32()),
        "ancestors": pl.List(pl.UInt32()),
        "merged_qids": pl.List(pl.UInt32()),
        "popularity": pl.Float64(),
        "image_url": pl.String(),
        "taxon_name": pl.String(),
        "commons_category": pl.String(),
        "wordnet30_id": pl.List(pl.String()),
        "wordnet31_id": pl.List(pl.String()),
    }
)
LIST_COLUMNS = [name for name, dtype in ENTITY_SCHEMA.items() if isinstance(dtype, pl.List)]
_WIKI6M_NAMES = {
    "wikidata_id": "qid",
    "wikipedia_title": "title",
    "wikipedia_summary": "lead",
    "wikipedia_image_url": "image_url",
}


class _Article(Struct, gc=False):
    wikidata_id: str
    wikipedia_title: str
    wikipedia_summary: str | None = None
    wikipedia_image_url: str | None = None


def read_entities(path: str) -> pl.DataFrame:
    """One input's entities, in `ENTITY_SCHEMA`."""
    if dump_kind(path):
        raise InputError(
            f"{path} is a dump. Build it first, with `oven kb build` or oven.pipeline.build_kb."
        )
    optional = ENTITY_SCHEMA.names()[2:]
    if _is_wiki6m(path):
        table = _read_wiki6m(path)
        table = table.with_columns(pl.lit(None).alias(n) for n in optional if n not in table)
    else:
        table = read_table(path, ["qid", "title"], optional, _WIKI6M_NAMES, LIST_COLUMNS)
    if table.is_empty():
        raise InputError(f"{path} has no entities. It needs rows with a qid and a title.")
    title = pl.col("title").cast(pl.String)
    popularity = pl.col("popularity").cast(pl.Float64, strict=False)
    countable = (popularity >= 0) & popularity.is_finite()
    for bad, column, mend in [
        (qid_number(pl.col("qid")).is_null(), "qid", "Write a Wikidata id, such as Q42."),
        (title.fill_null("") == "", "title", "Give it a title or remove the row."),
        (title.str.len_chars() > MAX_TEXT_LENGTH, "title", f"Keep to {MAX_TEXT_LENGTH} letters."),
        (
            pl.col("popularity").is_not_null() & ~countable.fill_null(False),
            "popularity",
            "Write a number from 0 up, such as 1200.5, without thousands separators.",
        ),
    ]:
        refuse_rows(path, table, bad, column, mend)
    table = table.with_columns(_as_list(name, table.schema[name]) for name in LIST_COLUMNS)
    types = {
        name: pl.col(name).list.eval(qid_number(pl.element()))
        for name in ("instance_of", "subclass_of", "ancestors", "merged_qids")
    }
    for name, numbers in types.items():
        unread = numbers.list.drop_nulls().list.len() < pl.col(name).list.len()
        refuse_rows(path, table, unread, name, "Write Wikidata ids, separated by |.")
    return table.with_columns(
        qid=qid_number(pl.col("qid")),
        lead=pl.col("lead").cast(pl.String).str.head(MAX_LEAD_LENGTH),
        **types,
    ).select(pl.col(name).cast(dtype) for name, dtype in ENTITY_SCHEMA.items())


def in_entity_schema(entities: pl.DataFrame) -> pl.DataFrame:
    """With the columns that it lacks left empty."""
    whole = pl.concat([ENTITY_SCHEMA.to_frame(), entities], how="diagonal_relaxed")
    whole = whole.select(pl.col(name).cast(dtype) for name, dtype in ENTITY_SCHEMA.items())
    return whole.with_columns(pl.col(LIST_COLUMNS).fill_null([]))


def _as_list(name: str, dtype: pl.DataType) -> pl.Expr:
    column = pl.col(name)
    items = column if isinstance(dtype, pl.List) else column.cast(pl.String).str.split("|")
    item = pl.element().str.strip_chars()
    return items.cast(pl.List(pl.String)).list.eval(item.filter(item != "")).fill_null([])


def _is_wiki6m(path: str) -> bool:
    if not re.search(r"(?i)\.(jsonl|ndjson)(\.gz)?$", path):
        return False
    for _, first in json_lines(path, dict[str, Any]):
        return "wikidata_id" in first and "wikipedia_title" in first
    return False


def _read_wiki6m(path: str) -> pl.DataFrame:
    """In batches, and without the article text, which is most of the full file."""
    schema = {LINE: pl.UInt32(), **dict.fromkeys(_WIKI6M_NAMES.values(), pl.String())}
    rows = (
        (
            number,
            article.wikidata_id,
            article.wikipedia_title,
            (article.wikipedia_summary or "")[:MAX_LEAD_LENGTH] or None,
            article.wikipedia_image_url,
        )
        for number, article in json_lines(path, _Article)
    )
    batches = iter(lambda: list(itertools.islice(rows, 100_000)), [])
    return pl.concat(pl.DataFrame(batch, schema, orient="row") for batch in batches)
