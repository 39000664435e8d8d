"""Choices between namesakes, made from the knowledge base alone and worded as in linking."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from oven.linking.kb.store import KnowledgeBase
from oven.linking.linker import Linker
from oven.linking.ranker.model import rank
from oven.linking.ranker.profiles import profiles
from oven.linking.ranker.texts import entity_text, query_text
from oven.linking.search.names import NameKind, names_of
from oven.schemas.config import LinkingSettings
from oven.schemas.hashing import draw
from oven.schemas.records import Mention

_ENTITIES_AT_ONCE = 10_000
_MIN_WORDS, _MAX_WORDS = 6, 20  # of a query's context, which stands in for a gloss


class Example(NamedTuple):
    name: str
    query: str
    entity: str  # the text of the entity that the query means
    rival: str  # the text of the linker's best other candidate
    qid: int
    rival_qid: int
    types: int  # the entity's, as in `entity_types`


def find_examples(kb: KnowledgeBase, seed: int) -> Iterator[Example]:
    """One for each name that a defined entity shares with another entity, in a seeded order."""
    linker = Linker(kb, LinkingSettings(encoder="none"))
    described = pl.Series(kb.columns["description"].is_valid()) | pl.Series(
        kb.columns["lead"].is_valid()
    )
    docs = described.arg_true()
    docs = docs[np.argsort(draw(kb.qids[docs], seed, "namesakes"))]
    for start in range(0, len(docs), _ENTITIES_AT_ONCE):
        bearers = _bearers_of_shared_names(kb, docs.slice(start, _ENTITIES_AT_ONCE))
        for row in _with_rivals(linker, bearers).iter_rows(named=True):
            # What the query says is kept out of the entity's text, or copying would be enough.
            later = (row["lead"] or "").rpartition(row["definition"])[2].strip(". ").split()
            if len(later) >= _MIN_WORDS and row["definition_rival"]:
                words, definitions = later, (row["definition"], row["definition_rival"])
            else:  # neither has a definition, so that having one gives nothing away
                words, definitions = row["definition"].split(), ("", "")
            yield Example(
                row["normal"],
                query_text(row["normal"], " ".join(words[:_MAX_WORDS])),
                entity_text(row["title"], row["kinds"], definitions[0]),
                entity_text(row["title_rival"], row["kinds_rival"], definitions[1]),
                row["qid"],
                row["qid_rival"],
                row["types"],
            )


def _bearers_of_shared_names(kb: KnowledgeBase, docs: pl.Series) -> pl.DataFrame:
    """An entity's profile for each `normal` name that it shares."""
    names = names_of(pl.DataFrame({n: c.take(docs.to_numpy()) for n, c in kb.columns.items()}))
    names = names.filter(pl.col("kind") != NameKind.IDENTIFIER).select("doc", "normal")
    names = names.unique().sort("doc", "normal")
    bearers = kb.names.find_all(names["normal"]).filter(pl.col("doc").n_unique().over("query") > 1)
    shared = names[bearers["query"].unique().sort()]
    shared = shared.with_columns(doc=docs.gather(shared["doc"]))
    known = profiles(kb, shared["doc"].unique()).filter(~pl.col("is_page"))
    return shared.join(known, on="doc", maintain_order="left").filter(pl.col("definition") != "")


def _with_rivals(linker: Linker, bearers: pl.DataFrame) -> pl.DataFrame:
    choices = linker.choices(
        [Mention(n, context=d) for n, d in bearers["normal", "definition"].rows()]
    )
    best = rank(choices, linker.weights, top=2)
    rivals = choices.candidates["qid", "title", "kinds", "definition"][best["row"]]
    pairs = bearers.with_row_index("mention").join(
        rivals.with_columns(best["mention"]),
        "mention",
        suffix="_rival",
        maintain_order="left_right",
    )
    others = pairs.filter(pl.col("qid") != pl.col("qid_rival"))
    return others.unique("mention", keep="first", maintain_order=True)


def batches(examples: Sequence[Example], size: int, seed: int) -> Iterator[list[Example]]:
    """Batches without end, from one shuffled pass after another."""
    chance = random.Random(seed)
    while examples:
        shuffled = chance.sample(examples, len(examples))
        yield from (shuffled[start : start + size] for start in range(0, len(shuffled), size))
