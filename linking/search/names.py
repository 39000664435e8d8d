"""The index from an exact name to the entities that bear it."""

import re
import unicodedata
from enum import IntEnum
from typing import Any

import numpy as np
import polars as pl

from oven.linking.search.arrays import map_array, save_arrays
from oven.linking.search.lead_names import names_in_leads
from oven.schemas.hashing import hash_text, hash_texts
from oven.schemas.text import QUALIFIER, normalize

# Columns that mentions and entities share. WordNet 3.1 renumbered its synsets, so `wordnet31_id`
# is never compared with ImageNet's 3.0 offsets.
IDENTIFIERS = ("wordnet30_id", "taxon_name", "commons_category")

_NAMED = pl.Schema({"doc": pl.UInt32(), "name": pl.String()})


class NameKind(IntEnum):
    TITLE = 0
    QUALIFIED_TITLE = 1  # 'Crane', of 'Crane (bird)'
    REDIRECT = 2
    ALIAS = 3
    LEAD = 4  # in the subject of the article's first sentence
    LATER_IN_LEAD = 5  # where two entities share a name, this is less often the one that is meant
    IDENTIFIER = 6


def normalize_all(texts: pl.Series) -> pl.Series:
    chunks = [texts.slice(start, 1 << 18) for start in range(0, len(texts) + 1, 1 << 18)]
    return pl.concat(pl.Series(list(map(normalize, c.to_list())), dtype=pl.String) for c in chunks)


def write_names(folder: str, entities: pl.DataFrame, normal_titles: pl.Series) -> None:
    """Names are keyed without their spaces, so that 'hotdog' finds 'Hot dog'."""
    numbered = entities.with_row_index("doc")
    title = pl.col("title")
    columns = {
        NameKind.QUALIFIED_TITLE: pl.when(title.str.ends_with(")")).then(
            title.str.extract(f"^{QUALIFIER}$")
        ),
        NameKind.REDIRECT: pl.col("redirects"),
        NameKind.ALIAS: pl.col("aliases"),
    }
    found: list[tuple[Any, ...]] = [(NameKind.TITLE, numbered["doc"], normal_titles)]
    for kind, column in columns.items():
        names = numbered.select("doc", name=column)
        names = (names.explode("name") if kind >= NameKind.REDIRECT else names).drop_nulls()
        found.append((kind, names["doc"], normalize_all(names["name"])))
    in_leads = names_in_leads(entities["title"], entities["lead"])
    for kind in (NameKind.LEAD, NameKind.LATER_IN_LEAD):
        names = in_leads.filter(later=kind == NameKind.LATER_IN_LEAD)
        found.append((kind, names["row"], normalize_all(names["name"])))
    for identifier in IDENTIFIERS:
        values = numbered.select("doc", identifier)
        values = values.explode(identifier) if identifier.endswith("_id") else values
        named = [(d, _identifier_key(identifier, v)) for d, v in values.drop_nulls().iter_rows()]
        found.append((NameKind.IDENTIFIER, *pl.DataFrame(named, _NAMED, orient="row")))
    keys = np.concatenate([hash_texts(n.str.replace_all(" ", "", literal=True)) for *_, n in found])
    docs = np.concatenate([docs.to_numpy() for _, docs, _ in found])
    kinds = np.concatenate([np.full(len(docs), kind, np.uint8) for kind, docs, _ in found])
    order = pl.Series(keys).to_frame("key").with_row_index().sort("key", "index")["index"]
    rows = order.to_numpy()
    save_arrays(folder, name_keys=keys[rows], name_docs=docs[rows], name_kinds=kinds[rows])


def _identifier_key(identifier: str, value: str) -> str:
    """Unlike a name, an identifier keeps its accents and punctuation."""
    value = unicodedata.normalize("NFC", value).removeprefix("Category:").replace("_", " ")
    if identifier == "wordnet30_id":
        value = re.sub(r"^n(\d{8})$", r"\1-n", value)  # as ImageNet writes it
    return f"{identifier}={value.replace('×', '')}"


class NameIndex:
    def __init__(self, folder: str) -> None:
        self._keys = map_array(folder, "name_keys")
        self._docs = map_array(folder, "name_docs")
        self._kinds = map_array(folder, "name_kinds")

    def find(self, normal: str) -> list[tuple[int, int]]:
        """(entity number, `NameKind`) for each name that has this normal form, spacing aside."""
        key = np.uint64(hash_text(normal.replace(" ", "")))
        start = self._keys.searchsorted(key)
        if not normal or start == len(self._keys) or self._keys[start] != key:
            return []
        span = slice(start, self._keys.searchsorted(key, "right"))
        return list(zip(self._docs[span].tolist(), self._kinds[span].tolist(), strict=True))

    def find_all(self, normals: pl.Series) -> pl.DataFrame:
        """As `find` for many names: each match's `query` number, `doc` and `kind`, by query."""
        joined = normals.cast(pl.String).fill_null("").str.replace_all(" ", "", literal=True)
        keys = hash_texts(joined)
        # Keys are searched for in order, so that each search finds its pages in the cache.
        order = np.argsort(keys)
        starts, ends = np.empty((2, len(keys)), np.int64)
        starts[order] = self._keys.searchsorted(keys[order])
        ends[order] = self._keys.searchsorted(keys[order], "right")
        counts = (ends - starts) * (joined != "").to_numpy()
        query = np.repeat(np.arange(len(keys), dtype=np.uint32), counts)
        rows = np.arange(len(query)) + (starts - counts.cumsum() + counts)[query]
        return pl.DataFrame({"query": query, "doc": self._docs[rows], "kind": self._kinds[rows]})

    def find_identifier(self, identifier: str, value: str) -> list[int]:
        return sorted({number for number, _ in self.find(_identifier_key(identifier, value))})
