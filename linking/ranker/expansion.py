"""Query expansion, after de Boer, Schutte and Kraaij (2016).

They found that it hurts a query that already has a good match, so the linker asks for it last.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from oven.linking.lexicon.english import english
from oven.linking.mentions.parsed import Reading
from oven.linking.search.bm25 import Bm25Index
from oven.schemas.errors import InputError
from oven.schemas.hashing import fingerprint, hash_text, hash_texts
from oven.schemas.text import bare_name, normalize
from oven.storage.cache import cached_folder, code_version
from oven.storage.inputs import input_checksum, open_input
from oven.storage.tables import read_table, refuse_rows

_MAX_TERMS = 12
_SAME_MEANING = {"Synonym", "FormOf"}
_RELATED = {"RelatedTo", "IsA", "SimilarTo", "DefinedAs", "PartOf", "UsedFor", "AtLocation"}
_ASSERTION = re.compile(
    rb'[^\t]*\t/r/(\w+)\t/c/en/([^/\t]+)[^\t]*\t/c/en/([^/\t]+)[^\t]*\t.*"weight": ?([\d.]+)'
)
_EDGES = pl.Schema(
    {"start": pl.String(), "end": pl.String(), "same": pl.Boolean(), "score": pl.Float64()}
)


class Term(NamedTuple):
    text: str
    weight: float
    same: bool  # another name for the thing, rather than a word about it


def lookup_key(text: str) -> str:
    """'A dog.' is 'dog', but 'A-10' is not '10', and 'C++' is not 'C'."""
    return bare_name(text.replace("+", " plus ").replace("#", " sharp ").replace("&", "-and-"))


def read_synonyms(path: str) -> dict[str, list[Term]]:
    """The user's table: `text`, `synonym` (several may be joined by |) and optionally `weight`."""
    other_names = dict.fromkeys(("label", "answer", "term"), "text") | {"synonyms": "synonym"}
    table = read_table(path, ["text", "synonym"], ["weight"], other_names, ["synonym"])
    weight = pl.col("weight").cast(pl.String).fill_null("1").str.replace(",", ".")
    weight = weight.cast(pl.Float64, strict=False)
    for column in ("text", "synonym"):
        refuse_rows(path, table, pl.col(column).is_null(), column, "Fill it or remove the row.")
    usable = weight.is_between(0, 1, "right").fill_null(False)
    refuse_rows(path, table, ~usable, "weight", "Write a number above 0 and up to 1.")
    synonyms: dict[str, list[Term]] = {}
    for text, names, value in table.select("text", "synonym", weight).rows():
        listed = names if isinstance(names, list) else str(names).split("|")
        terms = [Term(name.strip(), value, True) for name in listed if name.strip()]
        synonyms.setdefault(lookup_key(str(text)), []).extend(terms)
    return synonyms


def synonyms_for(text: str, reading: Reading, synonyms: dict[str, list[Term]]) -> list[Term]:
    """The user's terms for a mention, as it is written and as it is read."""
    keys = dict.fromkeys([lookup_key(text), *(form.normal for form in reading.forms[:4])])
    return [term for key in keys for term in synonyms.get(key, ())]


def lead_terms(lead: str, index: Bm25Index) -> dict[str, float]:
    """An article's most telling words by TF-IDF, scaled so that the best weighs 1."""
    counts = Counter(english().content_words(normalize(lead)))
    scores = zip(counts, index.idf(list(counts)) * list(counts.values()), strict=True)
    best = sorted(((float(s), word) for word, s in scores if s), reverse=True)[:_MAX_TERMS]
    return {word: score / best[0][0] for score, word in best}


class ConceptNet:
    """The English edges of ConceptNet's assertions file, indexed once and then mapped."""

    def __init__(self, path: str) -> None:
        key = fingerprint(code_version("schemas", "linking"), input_checksum(path))
        folder = cached_folder("conceptnet", key, lambda folder: _index(path, folder), path)
        self._edges = pl.read_ipc(f"{folder}/edges.arrow")
        self._keys = self._edges["key"].to_numpy()

    def terms(self, text: str) -> list[Term]:
        """Each weighs the cube of its score, scaled by the best score among its like."""
        key = np.uint64(hash_text(lookup_key(text)))
        start, end = self._keys.searchsorted(key), self._keys.searchsorted(key, "right")
        edges = self._edges[int(start) : int(end)].select("end", "score", "same").rows()
        terms = []
        for same in (True, False):
            alike = [(name, score) for name, score, kind in edges if kind == same][:_MAX_TERMS]
            terms += [Term(name, (score / alike[0][1]) ** 3, same) for name, score in alike]
        return terms


def _index(path: str, folder: str) -> None:
    edges = pl.DataFrame(_edges(path), _EDGES, orient="row")
    if edges.is_empty():
        raise InputError(f"{path} has no English edges. Name ConceptNet's assertions .csv.gz file.")
    both_ways = pl.concat([edges, edges.rename({"start": "end", "end": "start"})], how="diagonal")
    best = both_ways.group_by("start", "end", "same").agg(pl.col("score").max())
    best = best.with_columns(key=hash_texts(best["start"])).drop("start")
    best.sort("key", -pl.col("score"), "end").write_ipc(f"{folder}/edges.arrow")


def _edges(path: str) -> Iterator[tuple[str, str, bool, float]]:
    with open_input(path) as file:
        for line in file:
            if line.count(b"\t/c/en/") == 2 and (match := _ASSERTION.match(line)):
                relation, start, end, score = (g.decode(errors="replace") for g in match.groups())
                start, end, same = lookup_key(start), lookup_key(end), relation in _SAME_MEANING
                if (same or relation in _RELATED) and start != end and float(score) > 0:
                    yield start, end, same, float(score)
