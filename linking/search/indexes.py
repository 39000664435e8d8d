"""All indexes of a knowledge base, written from its entities one batch at a time."""

import collections
import itertools
from collections.abc import Iterator

import polars as pl
import pyarrow as pa

from oven.linking.search.bm25_writing import Field, write_fielded_index, write_index
from oven.linking.search.names import NameKind, NameWriter, names_of, normalize_all

FULL_TEXT = "full_text"
FIELDS = {"title": Field(3, 0.75), "names": Field(2, 0.5), "about": Field(0.5, 0.75)}
_ENTITIES_AT_ONCE = 1 << 16


def has_only_titles(entities: pa.RecordBatch) -> bool:
    texts = (entities[name].null_count < len(entities) for name in ("description", "lead"))
    lists = (len(entities[name].values) for name in ("redirects", "aliases"))
    return not any(texts) and not any(lists)


def write_indexes(folder: str, entities: pa.RecordBatch) -> None:
    """With only titles, their index serves for the full text too."""
    names, titles = NameWriter(), []

    def named_batches() -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        for start in range(0, len(entities), _ENTITIES_AT_ONCE):
            batch = pl.DataFrame(entities.slice(start, _ENTITIES_AT_ONCE))
            named = names_of(batch)
            names.add(named, start)
            titles.append(named.filter(kind=NameKind.TITLE)["normal"])
            yield batch, named

    if has_only_titles(entities):
        collections.deque(named_batches(), maxlen=0)
    else:
        batches = itertools.starmap(fields_of, named_batches())
        write_fielded_index(folder, FULL_TEXT, batches, list(FIELDS.values()))
    names.write(folder)
    write_index(folder, pl.concat(titles))


def fields_of(entities: pl.DataFrame, named: pl.DataFrame) -> pl.DataFrame:
    """The normal text of `FIELDS`, from entities and their `names_of`."""
    kind, normal = pl.col("kind"), pl.col("normal")
    other_names = (
        named.filter(kind != NameKind.IDENTIFIER, normal != "")
        .unique(["doc", "normal"], keep="first", maintain_order=True)
        .filter(kind >= NameKind.REDIRECT)
        .group_by("doc")
        .agg(normal.str.join(" "))
    )
    names = pl.repeat("", len(entities), eager=True)
    about = pl.concat_str("description", "lead", separator=" ", ignore_nulls=True)
    return pl.DataFrame(
        {
            "title": named.filter(kind=NameKind.TITLE)["normal"],
            "names": names.scatter(other_names["doc"], other_names["normal"]),
            "about": normalize_all(entities.select(about).to_series()),
        }
    )
