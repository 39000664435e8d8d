"""What the ranker knows of entities. It reads what fields say, never whether they are filled."""

import numpy as np
import polars as pl

from oven.linking.kb.store import KnowledgeBase
from oven.linking.lexicon import english, entity_types, wordnet
from oven.linking.lexicon.entity_types import LIVING, MAKERS, NAMED, NEVER_BY_DEFAULT, TYPE
from oven.linking.lexicon.lists import WORDS
from oven.linking.ranker.bags import words_of
from oven.linking.search.names import normalize_all
from oven.schemas.text import QUALIFIER

_FIELDS = ("qid", "title", "aliases", "description", "lead", "types", "popularity", "taxon_name")
_CLASSES = ("instance_of", "subclass_of", "ancestors")
_DEFINITION = r" (?:is|are|was|were) (?:(?:an?|the|any|one of) )?((?:[^.]|\.\S){1,240})"
_PROPER = r"\b(?:1[5-9]|20)\d\d\b| [A-Z][a-z]|^[A-Z][a-z]+(?:an|ish|ese|ch|ss|ic|i) |^brand "
_GENERIC = (
    r"(?i)^(?:an? )?(?:type|kind|form|genre|style|class|variety|any|person|common name|series of) "
)
_KIND_OF = (
    r"(?i)^(?:\w+ ){0,2}(?:type|kind|form|style|class|variety|piece|species|genus|family|breed)"
    r"s? of "
)
_AFTER_HEAD = (
    r"[,;(].*| (?:of|in|by|from|for|that|which|who|with|on|at|to|used|based|located|directed|"
    r"written|produced|developed|created|founded|owned|operated|headquartered|released|starring)\b.*"
)
_COMPOUNDS = {
    "video game": "software",
    "musical group": "band",
    "rock group": "band",
    "literary work": "book",
    "written work": "book",
    "musical work": "song",
    "model series": "model",
    "car series": "car",
}
_COMPANY = rf" (?:{'|'.join(sorted(map(str.title, WORDS['company'] | WORDS['trade'])))})\.?$"
_NOT_AN_ENTITY = r"^Lists? of |\(disambiguation\)$|^(?:Category|Template):|^\.[a-z]+$"  # .photo
_POINTS_ELSEWHERE = r"disambiguation page|may (?:also )?refer to"
_RANK = r"^(?:\w+ ){0,4}?(?:(species|subspecies)|genus|family|subfamily|order|tribe)\b"
AIRCRAFT_MAKER = rf"^(?:{'|'.join(sorted(MAKERS['aircraft'], key=len, reverse=True))}) "


def profiles(kb: KnowledgeBase, docs: pl.Series) -> pl.DataFrame:
    """A row for each of these entity numbers. `name`, `qualifier` and `about` are normal."""
    taken = docs.to_numpy()
    table = pl.DataFrame({name: kb.columns[name].take(taken) for name in (*_FIELDS, *_CLASSES)})
    title, definition = pl.col("title"), pl.col("lead").str.extract(_DEFINITION)
    table = table.with_row_index("row").with_columns(
        doc=docs,
        written=pl.coalesce(title.str.extract(f"^{QUALIFIER}$"), title),
        qualifier=title.str.extract(f"^{QUALIFIER}$", 2).fill_null(""),
        definition=pl.coalesce("description", definition, pl.lit("")),
        told=pl.concat_str("description", definition, separator="; ", ignore_nulls=True),
    )
    classes = _classes(kb, table)
    titles = classes.filter(pl.col("relation") != "ancestors").drop_nulls("title")
    titles = titles.group_by("row").agg(class_titles="title")
    table = table.join(titles, on="row", how="left", maintain_order="left").with_columns(
        kinds=pl.concat_list(pl.col("types", "class_titles").fill_null([])).list.join(", ")
    )
    named = _named_types(table, classes)
    table = table.with_columns(
        name=normalize_all(table["written"]),
        qualifier=normalize_all(table["qualifier"]),
        about=normalize_all(table["told"] + " " + table["kinds"]),
    )
    rank = pl.col("about").str.extract(_RANK, 0)
    is_binomial = table["title"].str.contains(r"^[A-Z][a-z]+ [a-z]+$").to_numpy()
    is_binomial[is_binomial] = list(
        map(english.is_scientific_name, table["title"].filter(is_binomial))
    )
    table = table.with_columns(is_binomial=is_binomial)
    table = table.with_columns(
        types=_types(table, named),
        head=pl.coalesce(
            _head(pl.col("definition").str.replace(_KIND_OF, "")),
            _head(pl.col("kinds")),
            _head(pl.col("qualifier")),
        ),
        is_species=rank.str.ends_with("species").fill_null(pl.col("is_binomial")),
        is_higher_taxon=rank.str.ends_with("species").not_().fill_null(False),
        is_capitalised=pl.col("written").str.contains(r".\p{Lu}"),
    )
    is_page = title.str.contains(_NOT_AN_ENTITY) | (pl.col("types") & TYPE["page"] != 0)
    opening = pl.concat_str("description", pl.col("lead").str.head(100), ignore_nulls=True)
    return table.with_columns(is_page=is_page | opening.str.contains(_POINTS_ELSEWHERE)).drop(
        _CLASSES
    )


def _classes(kb: KnowledgeBase, table: pl.DataFrame) -> pl.DataFrame:
    """Each `row`'s classes: their `relation` to it, their `qid`, and a `title` if there is one."""
    classes = pl.concat(
        table.select("row", qid=name, relation=pl.lit(name)).explode("qid").drop_nulls()
        for name in _CLASSES
    )
    qids = classes["qid"].to_numpy()
    places = kb.qids.searchsorted(qids).clip(max=len(kb) - 1)
    titles = pl.Series(kb.columns["title"].take(places))
    return classes.with_columns(title=pl.when(pl.Series(kb.qids[places] == qids)).then(titles))


def _named_types(table: pl.DataFrame, classes: pl.DataFrame) -> pl.DataFrame:
    """`row` and `type`, for the head of each phrase such as 'American rock band from Ohio'."""
    # 'Documentary film' is a subclass of film and no film itself, so only instances count here.
    classes = classes.filter(pl.col("relation") != "subclass_of")
    definition = pl.col("definition")
    proper = definition.str.contains(_PROPER) & ~definition.str.contains(_GENERIC)
    phrases = pl.concat(
        [
            table.select("row", phrase="qualifier").filter(pl.col("phrase") != ""),
            table.select("row", phrase="types").explode("phrase"),
            table.filter(proper).select("row", phrase=definition),
            classes.filter(relation="instance_of").select("row", phrase="title"),
        ]
    ).drop_nulls()
    return pl.concat(
        [
            phrases.select(
                "row", _type_of(_head(pl.col("phrase")), entity_types.NAMED_TYPE_OF_WORD)
            ),
            classes.select("row", _type_of(pl.col("qid"), entity_types.TYPE_OF_CLASS)),
        ]
    )


def _head(phrase: pl.Expr) -> pl.Expr:
    clause = phrase.str.to_lowercase().str.replace(_AFTER_HEAD, "")
    return clause.str.replace_many(_COMPOUNDS).str.extract(r"(\w+)\W*$")


def _types(table: pl.DataFrame, named: pl.DataFrame) -> pl.Series:
    said = words_of(
        normalize_all(table["qualifier"] + " " + table["definition"] + " " + table["kinds"])
    )
    common = said.select("row", _type_of(pl.col("stem"), entity_types.COMMON_TYPE_OF_WORD))
    shown = table.select(
        pl.col("title").str.contains(", [A-Z]") * pl.lit(TYPE["place"], pl.Int64)
        | pl.col("title").str.contains(_COMPANY) * pl.lit(TYPE["organisation"], pl.Int64)
        | (pl.col("taxon_name").is_not_null() | pl.col("is_binomial"))
        * pl.lit(TYPE["organism"], pl.Int64)
    )
    living = {word: _living_types(word) for word in table["qualifier"].unique()}
    qualified = table.select("row", _type_of(pl.col("qualifier"), living))
    found, types = pl.concat([named, common, qualified]), shown.to_series().to_numpy(writable=True)
    np.bitwise_or.at(types, found["row"].to_numpy(), found["type"].to_numpy())
    # A film about a horse is no animal.
    types = np.where(types & NEVER_BY_DEFAULT, types & (NAMED | TYPE["page"]), types)
    is_aircraft = table["name"].str.contains(AIRCRAFT_MAKER).to_numpy() & (types == 0)
    distinct, places = np.unique(
        np.where(is_aircraft, TYPE["aircraft"], types), return_inverse=True
    )
    return pl.Series(list(map(entity_types.most_specific, distinct.tolist())), dtype=pl.Int64)[
        places
    ]


def _living_types(qualifier: str) -> int:
    """Qualifiers such as '(wasp)' are too many to list."""
    common = (sense for sense in wordnet.senses(qualifier) if not sense.names[0].isupper())
    return next((sense.types & LIVING for sense in common), 0)


def _type_of(key: pl.Expr, types: dict[str, int] | dict[int, int]) -> pl.Expr:
    return key.replace_strict(types, default=0, return_dtype=pl.Int64).alias("type")
