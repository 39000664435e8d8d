"""Wikipedia's `page`, `page_props` and `redirect` tables, from their dumps to entities."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from oven.linking.kb.dumps.sql import SqlDump
from oven.linking.kb.dumps.wikidata_items import picture_url
from oven.linking.kb.inputs import in_entity_schema
from oven.schemas.errors import InputError
from oven.schemas.qids import qid_number
from oven.storage.parquet import scan_frames, write_frames

_PROPERTIES = ("wikibase_item", "page_image_free", "disambiguation")
_COLUMNS = {
    "page": ["page_id", "page_namespace", "page_title", "page_is_redirect"],
    "page_props": ["pp_page", "pp_propname", "pp_value"],
    "redirect": ["rd_from", "rd_namespace", "rd_title", "rd_interwiki", "rd_fragment"],
}


def tables_of(paths: Sequence[str], has_other_inputs: bool) -> dict[str, str]:
    """Each table's dump. Only their headers are read."""
    dumps, tables = [SqlDump(path) for path in paths], dict[str, str]()
    for dump in dumps:
        table = dump.header.table
        if table not in _COLUMNS or set(_COLUMNS[table]) - set(dump.header.columns):
            raise InputError(f"{dump.path} holds `{table}`. Name page, page_props and redirect.")
        if tables.setdefault(table, dump.path) != dump.path:
            raise InputError(f"{tables[table]} and {dump.path} both hold `{table}`. Name one.")
    if len(wikis := {dump.header.database for dump in dumps} - {None}) > 1:
        names = " and ".join(sorted(map(str, wikis)))
        raise InputError(f"The SQL dumps are of {names}. Name those of one wiki.")
    if tables and "page" not in tables:
        raise InputError(f"{paths[0]} has page numbers, not titles. Add the wiki's `page` dump.")
    if tables and "page_props" not in tables and not has_other_inputs:
        raise InputError(
            f"{paths[0]} has no QIDs. Add the wiki's `page_props` dump, or an input with QIDs "
            "and titles, such as Wiki6M."
        )
    return tables


def read_table_dump(path: str, folder: str) -> dict[str, Any]:
    """Writes the rows that matter into `folder`, and says how the dump ended."""
    dump = SqlDump(path)
    table = dump.header.table
    try:
        write_frames(folder, (_narrow(table, rows) for rows in dump.batches(_COLUMNS[table])))
    except pl.exceptions.InvalidOperationError:
        raise InputError(f"{path} has a page id that is no number. Download it again.") from None
    return {"cut_off": dump.cut_off}


def _narrow(table: str, rows: pl.DataFrame) -> pl.DataFrame:
    page = pl.nth(0).cast(pl.UInt32).alias("page")
    if table == "page_props":
        return rows.filter(pl.col("pp_propname").is_in(_PROPERTIES)).select(
            page, name="pp_propname", value="pp_value"
        )
    title = pl.nth(2).str.replace_all("_", " ", literal=True).alias("title")
    if table == "page":
        return rows.filter(page_namespace="0").select(
            page, title, is_redirect=pl.col("page_is_redirect") == "1"
        )
    # A redirect to a section names a part of the article's subject, or something else.
    return rows.filter(rd_namespace="0", rd_interwiki="", rd_fragment="").select(page, title)


def entities_of(folders: dict[str, str], known: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The articles, and the QIDs of disambiguation pages.

    Without `page_props`, an article takes the QID of the one `known` entity with its title.
    """
    tables = {table: scan_frames([folder]) for table, folder in folders.items()}
    articles = tables["page"].filter(~pl.col("is_redirect"))
    if "page_props" in tables:
        for name in _PROPERTIES:
            values = tables["page_props"].filter(name=name).select("page", **{name: "value"})
            articles = articles.join(values, on="page", how="left")
        articles = articles.with_columns(
            qid=qid_number(pl.col("wikibase_item")),
            image_url=picture_url(pl.col("page_image_free")),
        ).drop_nulls("qid")
    else:
        qids = known.select("qid", "title").unique().filter(pl.col("title").is_unique())
        articles = articles.join(qids.lazy(), on="title").with_columns(disambiguation=None)
    if "redirect" in tables:
        names = tables["page"].filter("is_redirect").select("page", redirects="title")
        redirects = tables["redirect"].join(names, on="page").group_by("title")
        listed = redirects.agg(pl.col("redirects").unique().sort())
        articles = articles.join(listed, on="title", how="left")
    found = articles.sort("page").collect()
    return in_entity_schema(found), found.drop_nulls("disambiguation")["qid"]
