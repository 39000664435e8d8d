"""Query expansion, after de Boer, Schutte and Kraaij (2016).

They found that it hurts a query that already has a good match, so the linker asks for it last.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from oven.linking.mentions.parsed import Parsed
from oven.schemas.config import LinkingSettings
from oven.schemas.errors import InputError
from oven.schemas.hashing import fingerprint, hash_text, hash_texts
from oven.schemas.records import Mention
from oven.schemas.text import bare_name
from oven.storage.cache import cached_folder, code_version
from oven.storage.inputs import input_checksum, open_input
from oven.storage.tables import read_table, refuse_rows

_MAX_TERMS, _MIN_CONTEXT_WEIGHT = 12, 0.1
_CONCEPTNET_TRUST = 0.9  # its synonyms are of words, whatever their sense
_SAME_MEANING = {"Synonym", "FormOf"}
_RELATED = {"RelatedTo", "IsA", "SimilarTo", "DefinedAs", "PartOf", "UsedFor", "AtLocation"}
_ASSERTION = re.compile(
    rb'[^\t]*\t/r/(\w+)\t/c/en/([^/\t]+)[^\t]*\t/c/en/([^/\t]+)[^\t]*\t.*"weight": ?([\d.]+)'
)
_EDGES = pl.Schema(
    {"start": pl.String(), "end": pl.String(), "same": pl.Boolean(), "score": pl.Float64()}
)


class Related(NamedTuple):
    text: str
    weight: float
    same: bool  # another name for the thing, rather than a word about it


class Term(NamedTuple):
    """A mention in other words."""

    mention: Mention
    weight: float
    method: str


def lookup_key(text: str) -> str:
    """'A dog.' is 'dog', but 'A-10' is not '10', and 'C++' is not 'C'."""
    return bare_name(text.replace("+", " plus ").replace("#", " sharp ").replace("&", "-and-"))


def read_synonyms(path: str) -> dict[str, list[Related]]:
    """The user's table: `text`, `synonym` (several may be joined by |) and optionally `weight`."""
    other_names = dict.fromkeys(("label", "answer", "term"), "text") | {"synonyms": "synonym"}
    table = read_table(path, ["text", "synonym"], ["weight"], other_names, ["synonym"])
    weight = pl.col("weight").cast(pl.String).fill_null("1").str.replace(",", ".")
    weight = weight.cast(pl.Float64, strict=False)
    for column in ("text", "synonym"):
        refuse_rows(path, table, pl.col(column).is_null(), column, "Fill it or remove the row.")
    usable = weight.is_between(0, 1, "right").fill_null(False)
    refuse_rows(path, table, ~usable, "weight", "Write a number above 0 and up to 1.")
    synonyms: dict[str, list[Related]] = {}
    for text, names, value in table.select("text", "synonym", weight).rows():
        listed = names if isinstance(names, list) else str(names).split("|")
        terms = [Related(name.strip(), value, True) for name in listed if name.strip()]
        synonyms.setdefault(lookup_key(str(text)), []).extend(terms)
    return synonyms


class Expansion:
    """The user's synonyms, and then ConceptNet's words about a mention and its other names."""

    def __init__(self, settings: LinkingSettings) -> None:
        self._synonyms = read_synonyms(settings.synonyms) if settings.synonyms else {}
        self._conceptnet = ConceptNet(settings.conceptnet) if settings.conceptnet else None
        self.has_terms = bool(self._synonyms or self._conceptnet)

    def terms(self, mention: Mention, parsed: Parsed) -> Iterator[Term]:
        """Other ways to put the mention, the most trusted first."""
        keys = dict.fromkeys([lookup_key(mention.text), *(f.normal for f in parsed.forms[:4])])
        own = (synonym for key in keys for synonym in self._synonyms.get(key, ()))
        for text, weight, _ in sorted(own, key=lambda synonym: -synonym.weight):
            yield Term(mention._replace(text=text), weight, "synonym")
        related = self._conceptnet.terms(parsed.name) if self._conceptnet else []
        if words := [word.text for word in related if word.weight >= _MIN_CONTEXT_WEIGHT]:
            context = " ".join([mention.context, *words])
            yield Term(mention._replace(context=context), 1.0, "conceptnet")
        for text, weight, same in related:
            if same:
                yield Term(mention._replace(text=text), weight * _CONCEPTNET_TRUST, "conceptnet")


class ConceptNet:
    """The English edges of ConceptNet's assertions file, indexed once and then mapped."""

    def __init__(self, path: str) -> None:
        key = fingerprint(code_version("schemas", "linking"), input_checksum(path))
        folder = cached_folder("conceptnet", key, lambda folder: _index(path, folder), path)
        self._edges = pl.read_ipc(f"{folder}/edges.arrow")
        self._keys = self._edges["key"].to_numpy()

    def terms(self, text: str) -> list[Related]:
        """Each weighs the cube of its score, scaled by the best score among its like."""
        key = np.uint64(hash_text(lookup_key(text)))
        start, end = self._keys.searchsorted(key), self._keys.searchsorted(key, "right")
        edges = self._edges[int(start) : int(end)].select("end", "score", "same").rows()
        terms = []
        for same in (True, False):
            alike = [(name, score) for name, score, kind in edges if kind == same][:_MAX_TERMS]
            terms += [Related(name, (score / alike[0][1]) ** 3, same) for name, score in alike]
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
