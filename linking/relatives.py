"""Which labels are kinds of other labels: subclasses, instances, subspecies and models.

All evidence becomes edges of one graph, from the narrower thing to the broader. Besides entities
and labels, its nodes are the terms that they meet in: a Wikidata class, a WordNet synset, a name,
a taxon or a model. So a chain may pass through things that no photo is labelled with.
"""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa

from oven.linking.kb.store import KnowledgeBase
from oven.linking.lexicon import english, wordnet
from oven.schemas.text import normalize, split_qualifier

Edge = tuple[str, str]

LABEL_COLUMNS = ("text", "kind", "taxon_name", "wordnet30_id")
_EDGES = pl.Schema({"narrower": pl.String, "broader": pl.String})
_VEHICLE_KINDS = {"aircraft", "car", "manufacturer"}
_SERIES_LETTERS = re.compile(r"(?<=\d)[a-z]")  # of the A320neo and the 747SP
_LATIN_SHAPE = re.compile(r"[A-Z][a-z]+(?: [a-z][a-z-]+){1,2}")
# 'subspecies of the brown bear found in Alaska', as a description or after the lead's first verb.
_OPENING = r"(?i)^(?:[^.]{0,200}? (?:is|are|was|were) )??(?:[\w-]+ ){0,4}?"
_DEFINITIONS = (
    _OPENING + r"(?:subspecies|species|breed|variety|cultivar|variant|version|model|type|kind) of "
    r"(?:the |an? )?([\w' -]+?)"
    r"(?:$|[.,;:(]| (?:in|of|from|for|with|and|or|on|to|that|which|native|endemic|found|made|"
    r"built|known|\w{3,}ed|belonging|originating|consisting)\b)",
    _OPENING + r"(\w+) (?:subspecies|species|breed|variety|cultivar)\b",  # 'dog breed'
)


def broader_entities(
    labels: pl.DataFrame, together: pl.DataFrame, kb: KnowledgeBase
) -> pl.DataFrame:
    """Each `entity`, and every other label's entity that its photos show too, as `broader`.

    `labels` has `mention`, `entity` (null if it is not linked) and `LABEL_COLUMNS`. `together`
    pairs the `finer` and the `coarser` mention of one record, such as a model and its maker.
    """
    linked = labels.drop_nulls("entity")
    facts = _facts(kb, linked["entity"].unique())
    unlinked = labels.filter(pl.col("entity").is_null())
    unlinked = unlinked.join(together, left_on="mention", right_on="finer", how="semi")
    described = pl.concat([linked, unlinked]).join(facts, on="entity", how="left", suffix="_known")
    edges = [
        pl.DataFrame(list(_named_edges(described)), _EDGES, orient="row"),
        *_class_edges(kb, facts),
        *_record_edges(labels, together),
    ]
    entities = _node("entity", facts["entity"])
    starts = _node("photos", facts["entity"])
    edges.append(pl.DataFrame({"narrower": starts, "broader": entities}))
    found = _reaching(pl.concat(edges).unique(), entities)
    found = found.filter(pl.col("node").str.starts_with("photos:"))
    numbers = found.select(pl.all().str.extract(r"(\d+)").cast(pl.UInt32))
    pairs = numbers.select(entity="node", broader="target")
    pairs = pairs.filter(pl.col("entity") != pl.col("broader"))
    return _without_other_species(pairs, described).sort("entity", "broader")


def _without_other_species(pairs: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """No species is a kind of another, though WordNet's 'widgeon' is both a species and a group."""
    taxon = pl.concat_list("taxon_name", "taxon_name_known").list.join(" ")
    epithets = labels.group_by("entity").agg(
        epithets=taxon.str.extract_all(r"\b[a-z]{3,}").explode().drop_nulls()
    )
    epithets = epithets.filter(pl.col("epithets").list.len() > 0)
    both = pairs.join(epithets, on="entity").join(epithets, left_on="broader", right_on="entity")
    apart = both.filter(pl.col("epithets").list.set_intersection("epithets_right").list.len() == 0)
    return pairs.join(apart, on=["entity", "broader"], how="anti")


def _node(kind: str, values: pl.Series) -> pl.Series:
    return f"{kind}:" + values.cast(pl.String)


def _reaching(edges: pl.DataFrame, targets: pl.Series) -> pl.DataFrame:
    """Every `node` with a path to a `target`. Cycles, which Wikidata has, do no harm."""
    found = newest = pl.DataFrame({"node": targets, "target": targets})
    while newest.height:
        below = newest.join(edges, left_on="node", right_on="broader")
        below = below.select(node="narrower", target="target").unique()
        newest = below.join(found, on=["node", "target"], how="anti")
        found = pl.concat([found, newest])
    return found


def _lookup(kb: KnowledgeBase, qids: pl.Series, *columns: str) -> pl.DataFrame:
    """The rows of those QIDs that the knowledge base has."""
    wanted = qids.to_numpy()
    numbers = np.searchsorted(kb.qids, wanted).clip(max=len(kb) - 1)
    numbers = pa.array(numbers[kb.qids[numbers] == wanted])
    return pl.DataFrame({name: kb.columns[name].take(numbers) for name in ("qid", *columns)})


def _facts(kb: KnowledgeBase, qids: pl.Series) -> pl.DataFrame:
    texts = ("description", "lead")
    known = ("title", "redirects", "taxon_name", "wordnet30_id", "types")
    facts = _lookup(kb, qids, *known, "instance_of", "ancestors", *texts).rename({"qid": "entity"})
    plain = [pl.col(name).str.replace_all(r" \([^()]*\)", "") for name in texts]
    found = (text.str.extract(pattern) for text in plain for pattern in _DEFINITIONS)
    defined_as = pl.concat_list("types", *found).list.drop_nulls()
    return facts.with_columns(defined_as=defined_as).drop(texts)


def _class_edges(kb: KnowledgeBase, facts: pl.DataFrame) -> Iterator[pl.DataFrame]:
    def edges(table: pl.DataFrame, narrower: str, broader: str) -> pl.DataFrame:
        return table.select(
            narrower=_node(narrower, table["below"]), broader=_node(broader, table["above"])
        )

    own = facts.select(below="entity", above="entity")
    yield edges(own, "entity", "class")
    yield edges(own, "class", "entity")
    types = facts.select(below="entity", above=pl.concat_list("instance_of", "ancestors"))
    types = types.explode("above").drop_nulls()
    types = types.with_columns(above=kb.current_qids(types["above"]))
    yield edges(types, "entity", "class")
    visited = newest = pl.concat([facts["entity"], types["above"]]).unique()
    while len(newest):
        step = _lookup(kb, newest, "subclass_of").explode("subclass_of").drop_nulls()
        step = step.select(below="qid", above=kb.current_qids(step["subclass_of"]))
        yield edges(step, "class", "class")
        newest = step["above"].filter(~step["above"].is_in(visited.implode())).unique()
        visited = pl.concat([visited, newest])


def _record_edges(labels: pl.DataFrame, together: pl.DataFrame) -> Iterator[pl.DataFrame]:
    entity_of = labels.select("mention", "entity")
    pairs = together.join(entity_of, left_on="coarser", right_on="mention").drop_nulls()
    pairs = pairs.join(entity_of, left_on="finer", right_on="mention", suffix="_finer")
    linked, unlinked = pairs.drop_nulls(), pairs.filter(pl.col("entity_finer").is_null())
    yield linked.select(
        narrower=_node("entity", linked["entity_finer"]), broader=_node("entity", linked["entity"])
    )
    # A model that is not linked still reaches train, on photos that are labelled with its maker.
    yield unlinked.select(
        narrower=_node("photos", unlinked["entity"]), broader=_node("label", unlinked["finer"])
    )


def _named_edges(labels: pl.DataFrame) -> Iterator[Edge]:
    """What each label's words and identifiers say, and those of its entity."""
    titles = set(labels["title"].drop_nulls())
    synsets: set[str] = set()
    for label in labels.iter_rows(named=True):
        node = f"entity:{label['entity']}" if label["entity"] else f"label:{label['mention']}"
        title, kind = label["title"] or "", label["kind"]
        own = {*(label["wordnet30_id_known"] or ()), label["wordnet30_id"]} - {""}
        own = {synset[:8] for synset in own if synset.endswith("-n")}
        taxa = {label["taxon_name"], label["taxon_name_known"]} - {"", None}
        is_common_noun = bool(own or taxa)
        if not own and kind not in _VEHICLE_KINDS:
            meanings = (wordnet.offsets(normalize(name)) for name in (title, *taxa))
            own = {offsets[0] for offsets in meanings if len(offsets) == 1}
        synsets |= own
        same = [f"synset:{synset}" for synset in own]
        same += [f"taxon:{taxon}" for taxon in taxa]
        same += [f"name:{title.casefold()}"] * bool(title)
        # Terms that only lead to it, and terms that it only leads to.
        below = [f"name:{name.casefold()}" for name in label["redirects"] or ()]
        below += [f"taxon:{title}"] * bool(title)
        above = [f"name:{name}" for name in _kinds(kind, label["defined_as"] or [])]
        above += [f"taxon:{taxon}" for taxon in _higher_taxa(taxa, title, titles)]
        if kind in _VEHICLE_KINDS or not (kind or is_common_noun):
            names = [split_qualifier(title)[0], *label["text"].split(",")]
            below += [f"model:{normalize(name)}" for name in names[:2] if name]
            above += [f"model:{model}" for name in names for model in _models(name, kind)]
        yield from ((term, node) for term in (*same, *below))
        yield from ((node, term) for term in (*same, *above))
    yield from _synset_edges(synsets)


def _kinds(kind: str, defined_as: list[str]) -> set[str]:
    """'A species of ducks' is a duck, and a label of the kind 'bird' is a bird."""
    names = {name.casefold().strip() for name in defined_as}
    for front, space, last in [name.rpartition(" ") for name in names]:
        names.update(front + space + singular for singular in english.singulars(last))
    return (names | {kind}) - {""}


def _higher_taxa(taxa: set[str], title: str, titles: set[str]) -> Iterator[str]:
    """A subspecies' name begins with its species', and that with its genus'."""
    for name in taxa:
        yield from _beginnings(name.split())
    if not taxa and _LATIN_SHAPE.fullmatch(title):
        higher = titles.intersection(_beginnings(title.split()))
        if higher and not english.is_known(title.split()[-1]):  # not 'Apple pie'
            yield from higher


def _models(name: str, kind: str) -> list[str]:
    """'Boeing 737-300' is a Boeing 737 and a Boeing. Other things need a model number for that."""
    words = (normal := normalize(name)).split()
    series = [normal[: letters.start()] for letters in _SERIES_LETTERS.finditer(normal)]
    if kind in _VEHICLE_KINDS:
        return [*_beginnings(words), *series, normal] if words else []
    numbered = [any(map(str.isdigit, word)) for word in words]
    return series + [s for n, s in enumerate(_beginnings(words)) if any(numbered[n : n + 2])]


def _beginnings(words: list[str]) -> list[str]:
    return [" ".join(words[:end]) for end in range(1, len(words))]


def _synset_edges(synsets: set[str]) -> Iterator[Edge]:
    waiting, visited = list(synsets), set(synsets)
    while waiting:
        synset = waiting.pop()
        for parent in wordnet.synset(synset).parents if wordnet.has_synset(synset) else ():
            yield f"synset:{synset}", f"synset:{parent}"
            if parent not in visited:
                visited.add(parent)
                waiting.append(parent)
