"""The entities that a class's photos are weighed against, and the linker's belief in each."""

from collections.abc import Sequence

import polars as pl

from oven.linking import Linker, Mention
from oven.linking.lexicon import wordnet
from oven.linking.lexicon.entity_types import NEVER_BY_DEFAULT
from oven.linking.mentions.class_list import ALONE, ClassList, class_list
from oven.linking.mentions.identifiers import with_identifiers
from oven.linking.mentions.labels import synonyms
from oven.linking.ranker.model import rank
from oven.linking.ranker.profiles import profiles
from oven.review.audit.captions import ClassPhotos, caption
from oven.schemas.text import normalize

_OF_THE_LINKER, _OF_A_SENSE, _OF_SEARCH, _MAX_SENSES = 5, 3, 3, 8
_SENSES = pl.Schema({"class": pl.UInt32(), "names": pl.List(pl.String), "gloss": pl.String()})


def mentions_of(links: pl.DataFrame) -> list[Mention]:
    """A build's links leave out the WordNet id that a folder's name may hold."""
    rows = links.select("text", "kind", "context", "answer").iter_rows()
    return [
        Mention(text, kind, context, wordnet30_id=with_identifiers(Mention(answer)).wordnet30_id)
        for text, kind, context, answer in rows
    ]


def candidates(
    classes: pl.DataFrame, siblings: pl.DataFrame, linker: Linker, photos: ClassPhotos
) -> pl.DataFrame:
    """A row for each `class` and entity. `siblings` has the links of the classes' whole source.

    `belief` is the linker's confidence, and `belief_in_sense` the same once it is told the sense
    that the photos show. `fit`, `label_fit` and `sense_fit` are those of their captions.
    """
    known = class_list(mentions_of(siblings))
    mentions = list(map(known.completed, mentions_of(classes)))
    labels = classes.select("class", name=pl.Series([synonyms(one)[0] for one in mentions]))
    labels = labels.with_columns(label_fit=photos.fits("labels", labels, caption(pl.col("name"))))
    senses = _senses_shown(labels, mentions, photos)
    glossed = [
        Mention(", ".join(names), "", gloss) for names, gloss in senses["names", "gloss"].rows()
    ]
    found = pl.concat(
        [
            _linked(classes, linker),
            _ranked(labels, mentions, linker, known, _OF_THE_LINKER),
            _ranked(senses, glossed, linker, ALONE, _OF_A_SENSE).rename(
                {"belief": "belief_in_sense"}
            ),
            _searched(labels, mentions, linker),
        ],
        how="diagonal",
    )
    found = found.group_by("class", "doc").agg(pl.all().drop_nulls().first())
    found = found.with_columns(
        pl.col("is_linked").fill_null(False),
        is_searched=pl.col("belief").is_null() & pl.col("belief_in_sense").is_null(),
    )
    found = found.join(profiles(linker.kb, found["doc"].unique()), on="doc").select(
        *found.columns, "definition",
        entity_id=pl.format("Q{}", "qid"),
        entity_text="title",
        is_a_thing=~pl.col("is_page") & (pl.col("types") & NEVER_BY_DEFAULT == 0),
    )  # fmt: skip
    # Two classes that look alike must not be given one entity.
    is_taken = pl.col("entity_id").is_in(siblings["entity_id"].drop_nulls().implode())
    found = found.filter(
        pl.col("is_linked") | (~is_taken & (pl.col("is_a_thing") | ~pl.col("is_searched")))
    )
    titles = found["entity_text"].unique()
    blocked = [title for title in titles if linker.blocklist.blocks_title(title)]
    found = (
        found.filter(~pl.col("entity_text").is_in(blocked))
        .join(labels, on="class")
        .join(senses["class", "sense_fit"], on="class", how="left")
    )
    found = found.sort("class", "entity_id")
    fit = photos.fits("candidates", found, caption(pl.col("entity_text"), pl.col("definition")))
    return found.with_columns(fit=fit).drop("doc", "is_a_thing")


def _senses_shown(
    labels: pl.DataFrame, mentions: Sequence[Mention], photos: ClassPhotos
) -> pl.DataFrame:
    """Of each label without a gloss, the WordNet sense that fits its photos best."""
    rows = [
        (number, sense.names, sense.gloss)
        for (number, name), mention in zip(labels["class", "name"].rows(), mentions, strict=True)
        if not mention.context
        for sense in wordnet.senses(normalize(name))[:_MAX_SENSES]
    ]
    senses = pl.DataFrame(rows, _SENSES, orient="row")
    captions = caption(pl.col("names").list.first(), pl.col("gloss"))
    senses = senses.with_columns(sense_fit=photos.fits("senses", senses, captions))
    best = senses.sort("class", -pl.col("sense_fit"), "gloss")
    return best.unique("class", keep="first", maintain_order=True)


def _linked(classes: pl.DataFrame, linker: Linker) -> pl.DataFrame:
    """A pin or a user's synonym may have linked what the linker alone would not."""
    rows = classes.drop_nulls("linked_id")
    docs = pl.Series([linker.kb.number_of(int(q[1:])) for q in rows["linked_id"]], dtype=pl.UInt32)
    return rows.select("class", doc=docs, belief="confidence").with_columns(is_linked=True)


def _ranked(
    table: pl.DataFrame, mentions: Sequence[Mention], linker: Linker, siblings: ClassList, top: int
) -> pl.DataFrame:
    if not mentions:
        return table.select("class", doc=pl.lit(None, pl.UInt32), belief=pl.lit(None, pl.Float64))
    ranked = rank(linker.choices(mentions, siblings), linker.weights, top)
    return ranked.select(table["class"].gather(ranked["mention"]), "doc", belief="confidence")


def _searched(labels: pl.DataFrame, mentions: Sequence[Mention], linker: Linker) -> pl.DataFrame:
    pairs = zip(labels["name"], mentions, strict=True)
    queries = [normalize(f"{name} {mention.kind}").split() for name, mention in pairs]
    hits = linker.kb.full_text.top_of_each(queries, _OF_SEARCH)
    return hits.select(labels["class"].gather(hits["query"]), pl.col("doc").cast(pl.UInt32))
