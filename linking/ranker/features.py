"""The evidence for and against each candidate, as named columns of numbers."""

from collections.abc import Sequence

import polars as pl

from oven.linking.lexicon import english, wordnet
from oven.linking.lexicon.entity_types import LIVING, NAMED, NEVER_BY_DEFAULT, TYPE, fit
from oven.linking.lexicon.wordnet import Sense
from oven.linking.mentions.batch import flags
from oven.linking.mentions.parsed import Parsed
from oven.linking.ranker.bags import Bags
from oven.linking.ranker.candidates import TEXT_HIT, TITLE_HIT
from oven.linking.ranker.profiles import AIRCRAFT_MAKER
from oven.linking.search.names import NameKind

_MENTIONS = pl.Schema(
    {
        "all_synonyms": pl.Int64(),
        "is_group": pl.Boolean(),
        "is_one_kind": pl.Boolean(),
        "is_plain_text": pl.Boolean(),
        "has_a_kind": pl.Boolean(),
        "is_a_guess": pl.Boolean(),
        **dict.fromkeys(("label", "context", "sense", "lineage", "rivals"), pl.String()),
    }
)
_WORDS = (
    "senses",
    "is_minor_sense",
    "is_usual_sense",
    "is_rare_word",
    "is_only_a_name",
    "is_plural",
    "is_loose",
    "fit",
    "head_fit",
    "head_is_abstract",
)


def features(parsed: Sequence[Parsed], found: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """A row for each of the candidates `found`. `known` has the entities' profiles."""
    mentions = pl.DataFrame(list(map(_about_mention, parsed)), _MENTIONS, orient="row")
    rows = found.select("parsed", "normal", "name", "kind", "wanted", "types", "head").iter_rows()
    by_wordnet = [
        (*_by_wordnet(parsed[number], *others), *_by_head(parsed[number].sense, head))
        for number, *others, head in rows
    ]
    table = pl.concat(
        [
            found,
            mentions[found["parsed"]],
            pl.DataFrame(by_wordnet, dict.fromkeys(_WORDS, pl.Int8), orient="row"),
            _shared_words(mentions, found, known),
        ],
        how="horizontal",
    )
    described = table.select(**_name_match(), **_search_match(), **_meaning(), **_standing())
    return described.hstack(flags(found["edits"])).cast(pl.Float64).fill_null(0)


def _about_mention(parsed: Parsed) -> tuple[object, ...]:
    sense = parsed.sense
    return (
        1 + max((form.synonym for form in parsed.forms), default=0),
        bool(sense and sense.is_group),
        bool(sense and sense.types & LIVING and not sense.is_group),
        parsed.name.isascii(),
        parsed.family in ("label", "name") and bool(parsed.context),
        # Nothing but habit says that a bare 'crane' is the machine.
        bool(sense and parsed.family == "label" and not parsed.context)
        and any(r.is_visible and r.file != sense.file for r in parsed.rival_senses[:5] if sense),
        " ".join(form.normal for form in parsed.forms if not form.edits),
        parsed.context,
        sense.text if sense else "",
        " ".join(sense.lineage[:-8]) if sense else "",
        " ".join(rival.text for rival in parsed.rival_senses),
    )


def _by_wordnet(
    parsed: Parsed, normal: str, name: str, kind: int, wanted: int, types: int
) -> tuple[int, ...]:
    if kind >= TITLE_HIT:
        return 0, 0, 0, 0, 0, 0, _is_another_thing(parsed, name), fit(wanted, types)
    senses = wordnet.senses(normal)
    return (
        min(len(senses), 20),
        parsed.sense in senses[1:],
        bool(parsed.sense) and parsed.sense is wordnet.usual_in_photos(normal),
        not all(map(english.is_known, normal.split())),
        not any(sense.names[0].islower() for sense in senses),
        bool(senses) and not wordnet.offsets(normal),
        kind > NameKind.QUALIFIED_TITLE and _is_another_thing(parsed, name),
        fit(wanted, types),
    )


@english.remembered
def _by_head(sense: Sense | None, head: str | None) -> tuple[int, int]:
    """Whether the noun that defines an entity is like the sense, and whether it is abstract."""
    heads = wordnet.senses(head)[:4] if head else []
    if not heads:
        return 0, 0
    is_abstract = not any(other.is_visible for other in heads[:2])
    if not sense:
        return 0, is_abstract
    alike = any(other.file == sense.file or fit(sense.types, other.types) > 0 for other in heads)
    return 2 if english.stem(head) in sense.lineage[:-6] else 1 if alike else -1, is_abstract


def _is_another_thing(parsed: Parsed, name: str) -> bool:
    """Well-known things collect loose aliases: 'seat' is one of Chair's."""
    senses = wordnet.senses(name) if parsed.sense else ()
    return bool(senses) and parsed.sense not in senses


def _shared_words(mentions: pl.DataFrame, found: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """How the entity's words meet the mention's. The name that found it is no further evidence."""
    mention, entity = (
        found["parsed"].to_numpy(),
        known["doc"].search_sorted(found["doc"]).to_numpy(),
    )
    label, context, sense, lineage, rivals = (
        Bags.of(mentions[name])[mention] for name in _MENTIONS.names()[-5:]
    )
    title, qualifier, about = (
        Bags.of(known[name])[entity] for name in ("name", "qualifier", "about")
    )
    form, meant = Bags.of(found["normal"]), context | sense
    extra, about, qualifier = title - form - label, about - form, qualifier - form
    said = about | qualifier
    return pl.DataFrame(
        {
            "title_in_label": (title & (label | form)).count() / title.count().clip(1),
            "form_in_title": (title & form).count() / form.count().clip(1),
            "label_in_about": (said & label).weight(),
            "title_in_context": (extra & meant).weight(),
            "unexplained_title_words": (extra - meant).count(),
            "qualifier_in_context": (qualifier & (meant | lineage)).weight(),
            "about_in_context": (about & context).weight(),
            "about_in_sense": (about & (sense - context)).weight(),
            "about_in_lineage": ((said | extra) & (lineage - meant)).weight(),
            "about_in_rivals": ((said | extra) & (rivals - meant)).weight(),
            "can_be_compared": (said.count() > 0) & (meant.count() > 1),
        }
    )


def _name_match() -> dict[str, pl.Expr]:
    kind, normal, common, written = map(pl.col, ("kind", "normal", "common", "written"))
    is_title, is_name = kind == NameKind.TITLE, kind < TITLE_HIT
    is_own, is_other = kind <= NameKind.QUALIFIED_TITLE, is_name & (kind > NameKind.QUALIFIED_TITLE)
    # A redirect is Wikipedia's choice of what a name mostly means, so it is more than an alias.
    redirect = (kind == NameKind.REDIRECT) * 0.5
    is_as_written = pl.col("edits").is_in(["", "singular", "trimmed", "scientific", "cut_modifier"])
    synonyms, capitalised = pl.col("synonyms").cast(pl.Int64), common & pl.col("is_capitalised")
    return {
        "candidate": pl.lit(1),
        "title": is_title + redirect,
        "qualified_title": kind == NameKind.QUALIFIED_TITLE,
        "alias": (kind == NameKind.ALIAS) + redirect,
        "name_in_lead": is_name & (kind > NameKind.ALIAS),
        "later_in_lead": kind == NameKind.LATER_IN_LEAD,
        "proper_alias": (kind == NameKind.ALIAS)
        & common
        & ~pl.col("aliases").list.contains(normal),
        "loose_alias": is_other & (pl.col("is_loose") > 0),
        "ambiguous_name": pl.col("senses").clip(1).log(),  # a word of many meanings says little
        # A plain title is the name's commonest meaning.
        "minor_sense": is_title & (pl.col("is_minor_sense") > 0),
        "usual_sense": is_title & (pl.col("is_usual_sense") > 0),
        "own_title": is_title & is_as_written,
        "only_bearer": is_name
        & is_as_written
        & ((is_name & is_as_written).sum().over("parsed") == 1),
        "beside_a_title": is_other & (is_title & is_as_written).any().over("parsed"),
        "beside_the_name": ~(is_name & is_as_written)
        & (is_name & is_as_written).any().over("parsed"),
        "alias_unconfirmed": is_other & ~common & (pl.col("fit") < 1),
        "one_word_in_lead": is_name & (kind > NameKind.ALIAS) & ~normal.str.contains(" "),
        "several_words": is_name & normal.str.contains(" "),
        "plural_name": pl.col("is_plural"),  # articles on things have titles in the singular
        "only_a_name": is_title & ~common & (pl.col("is_only_a_name") > 0),  # Pepsi, but not Apple
        "rare_word": pl.col("is_rare_word"),
        "respaced": is_own & (normal != pl.col("name")) & (pl.col("qualifier") == ""),
        # 'Tiger Lily' is somebody, and the flower would be 'Tiger lily'.
        "proper_title": capitalised & ~is_other,
        "proper_title_of_alias": capitalised & is_other,
        "accented": is_own & pl.col("is_plain_text") & written.str.contains(r"[^ -~]"),
        "punctuated": is_own & written.str.contains(r"[!?*+]|\.$"),
        "first_synonym": pl.col("has_first_synonym") & (pl.col("all_synonyms") > 1),
        "more_synonyms": synonyms.clip(1).log(),
        "missed_synonyms": 1 - synonyms / pl.col("all_synonyms"),
        "wordnet_names": pl.col("wordnet_names").log1p(),
        "title_in_label": pl.col("title_in_label"),
    }


def _search_match() -> dict[str, pl.Expr]:
    normal, name, is_hit = pl.col("normal"), pl.col("name"), pl.col("kind") == TITLE_HIT
    maker, model = name.str.extract(AIRCRAFT_MAKER, 0), name.str.replace(AIRCRAFT_MAKER, "") + " "
    same_maker = maker.str.starts_with(normal.str.extract(AIRCRAFT_MAKER, 0).fill_null(""))
    by_title = {
        "title_hit": pl.lit(1),
        "label_words_missing": 1 - pl.col("form_in_title"),
        "extra_title_words": pl.col("unexplained_title_words").clip(0, 3) / 3,
        "title_ends_with_label": name.str.ends_with(" " + normal),
        "title_begins_with_label": name.str.starts_with(normal + " "),
        "title_holds_designation": (name + " ").str.contains(" " + normal + " ", literal=True)
        & normal.str.contains(r"\d"),
        "title_is_another_thing": pl.col("is_loose"),
        "title_is_explained": (pl.col("unexplained_title_words") == 0)
        & (pl.col("form_in_title") == 1),
        # 'Lockheed C-130 Hercules' is 'C-130' and 'Lockheed C-130', but is not 'Lockheed'.
        "title_adds_maker_or_nickname": (pl.col("wanted") == TYPE["aircraft"])
        & same_maker
        & model.str.starts_with(normal.str.replace(AIRCRAFT_MAKER, "") + " "),
    }
    return {name: pl.when(is_hit).then(value) for name, value in by_title.items()} | {
        "text_hit": pl.col("kind") == TEXT_HIT
    }


def _meaning() -> dict[str, pl.Expr]:
    """How the entity's types and words suit the kind, the context and the WordNet sense."""
    fits, types = pl.col("fit"), pl.col("types")
    unwanted = pl.when(fits < 1).then(types).otherwise(0)
    agreeing = (
        "title_in_context",
        "qualifier_in_context",
        "about_in_context",
        "about_in_sense",
        "about_in_lineage",
        "label_in_about",
    )
    agreement = pl.sum_horizontal(agreeing)
    explained, is_qualified = agreement > 0, pl.col("kind") == NameKind.QUALIFIED_TITLE
    is_of_the_kind = is_qualified & pl.col("edits").is_in(["", "singular"]) | (
        pl.col("edits").is_in(["with_kind", "with_make"]) & (pl.col("kind") == NameKind.TITLE)
    )
    is_own_title = (pl.col("kind") == NameKind.TITLE) & pl.col("edits").is_in(["", "singular"])
    return {
        "head_is_an_ancestor": pl.col("head_fit") > 1,
        "head_fits": pl.col("head_fit") > 0,
        "head_clashes": pl.col("head_fit") < 0,
        "head_is_abstract": (pl.col("head_is_abstract") > 0)
        & (pl.col("head_fit") < 1)
        & (fits < 1),
        "higher_taxon": pl.col("is_higher_taxon") & ~pl.col("is_one_kind"),
        "one_of_several_species": pl.col("is_species")
        & ((pl.col("is_species") & (pl.col("kind") < TITLE_HIT)).sum().over("parsed") > 1),
        "type_fits": fits > 0,
        "type_clashes": fits < 0,
        "kind_clashes": (fits < 0) & pl.col("has_a_kind"),
        # Where there is a 'Papillon (dog)', plain 'Papillon' is something else.
        "beside_its_kind": (fits < 1)
        & (is_of_the_kind & ((fits > 0) | pl.col("edits").str.contains("with_")))
        .any()
        .over("parsed")
        & ~is_of_the_kind,
        "is_a_work_or_person": unwanted & NEVER_BY_DEFAULT != 0,
        "is_a_place_or_company": unwanted & (NAMED & ~NEVER_BY_DEFAULT) != 0,
        "is_an_idea": unwanted & (TYPE["idea"] | TYPE["colour"]) != 0,
        "name_unconfirmed": (fits < 1) & ~pl.col("common") & (pl.col("wanted") & NAMED != 0),
        "one_word_unconfirmed": (fits < 1) & ~pl.col("common") & ~pl.col("name").str.contains(" "),
        "species_for_a_group": pl.col("is_group") & pl.col("is_species"),
        "group_for_a_group": pl.col("is_group") & pl.col("is_higher_taxon"),
        "group_for_a_species": pl.col("is_one_kind") & pl.col("is_higher_taxon"),
        **{name: pl.col(name).log1p() for name in (*agreeing, "about_in_rivals")},
        "about_something_else": pl.col("can_be_compared") & ~explained & (fits < 1),
        # What a word may mean elsewhere matters less where the entity's own words agree.
        "ambiguous_unexplained": pl.col("senses").clip(1).log() * ~explained,
        "own_title_explained": is_own_title & explained,
        "less_explained": (agreement.max().over("parsed") - agreement).log1p(),
        "guessed_qualifier": pl.col("is_a_guess")
        & is_qualified
        & (is_qualified.sum().over("parsed") > 1),
        "qualifier_unexplained": (pl.col("qualifier") != "")
        & (pl.col("qualifier_in_context") == 0)
        & (fits < 1),
    }


def _standing() -> dict[str, pl.Expr]:
    """These only tell rivals apart. An entity without a rival, or without a value, gets nothing."""
    popularity, age = pl.col("popularity").log1p(), pl.col("qid").log10()
    is_name, synonym = pl.col("kind") < TITLE_HIT, pl.col("synonym")
    # Wikidata has an item for each name of a species, and few of them have the article.
    is_taxon = is_name & pl.col("edits").str.contains("scientific")
    oldest = age.filter(pl.col("fit") >= 0).min()  # a thing of another type is no rival
    return {
        "later_taxon": is_taxon & (synonym > synonym.min().over("parsed", is_taxon)),
        "younger_taxon": is_taxon & (age > oldest.over("parsed", is_taxon)),
        "popularity": pl.when(is_name).then(
            (popularity - popularity.mean().over("parsed", is_name)).tanh()
        ),
        # Wikidata numbered the best-known things first.
        "younger_namesake": (age - oldest.over("parsed", "name")).clip(0, 3) / 3,
        "younger_rival": (~is_name | (pl.col("kind") > NameKind.QUALIFIED_TITLE))
        * (age - oldest.over("parsed")).clip(0, 3)
        / 3,
        "younger_twin": age > oldest.over("parsed", "title"),
    }
