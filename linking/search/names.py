"""The index from an exact name to the entities that bear it."""

import bisect
import re
import unicodedata
from enum import IntEnum

import numpy as np
import polars as pl

from oven.linking.search.arrays import map_array, save_arrays
from oven.linking.search.lead_names import names_in_leads
from oven.schemas.hashing import hash_text, hash_texts
from oven.schemas.text import QUALIFIER, normalize

# Columns that mentions and entities share. WordNet 3.1 renumbered its synsets, so `wordnet31_id`
# is never compared with ImageNet's 3.0 offsets.
IDENTIFIERS = ("wordnet30_id", "taxon_name", "commons_category")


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


def names_of(entities: pl.DataFrame) -> pl.DataFrame:
    """Each name's `doc`, `kind` and `normal` form, in the order of the kinds."""
    numbered, title = entities.with_row_index("doc"), pl.col("title")
    qualified = pl.when(title.str.ends_with(")")).then(title.str.extract(f"^{QUALIFIER}$"))
    in_leads = names_in_leads(entities["title"], entities["lead"]).rename({"row": "doc"})
    written = {
        NameKind.TITLE: numbered.select("doc", name=title),
        NameKind.QUALIFIED_TITLE: numbered.select("doc", name=qualified).drop_nulls(),
        NameKind.REDIRECT: _values(numbered, "redirects"),
        NameKind.ALIAS: _values(numbered, "aliases"),
        NameKind.LEAD: in_leads.filter(later=False),
        NameKind.LATER_IN_LEAD: in_leads.filter(later=True),
    }
    found = [(kind, named["doc"], normalize_all(named["name"])) for kind, named in written.items()]
    for identifier in IDENTIFIERS:
        named = _values(numbered, identifier)
        keys = [_identifier_key(identifier, value) for value in named["name"]]
        found.append((NameKind.IDENTIFIER, named["doc"], pl.Series(keys, dtype=pl.String)))
    return pl.concat(
        pl.DataFrame({"doc": docs, "normal": normals}).with_columns(kind=pl.lit(kind, pl.UInt8))
        for kind, docs, normals in found
    )


def _values(numbered: pl.DataFrame, column: str) -> pl.DataFrame:
    values = numbered.select("doc", name=column)
    return (values.explode("name") if values["name"].dtype == pl.List else values).drop_nulls()


class NameWriter:
    """Names are keyed without their spaces, so that 'hotdog' finds 'Hot dog'."""

    def __init__(self) -> None:
        self._batches: list[pl.DataFrame] = []

    def add(self, named: pl.DataFrame, first_doc: int) -> None:
        keys = pl.Series(hash_texts(named["normal"].str.replace_all(" ", "", literal=True)))
        keyed = named.select("kind", pl.col("doc") + first_doc).with_columns(key=keys)
        self._batches.append(keyed.unique())

    def write(self, folder: str) -> None:
        names = pl.concat(self._batches).sort("key", "kind", "doc")
        self._batches.clear()
        save_arrays(folder, **{f"name_{column.name}s": column.to_numpy() for column in names})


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
        self._key_at = self._keys.data  # NumPy's scalars would cost more than the search

    def find(self, normal: str) -> list[tuple[int, int]]:
        """(entity number, `NameKind`) for each name that has this normal form, spacing aside."""
        key, keys = hash_text(normal.replace(" ", "")), self._key_at
        start = bisect.bisect_left(keys, key)
        if not normal or start == len(keys) or keys[start] != key:
            return []
        span = slice(start, bisect.bisect_right(keys, key, start))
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
