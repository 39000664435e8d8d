"""Finding the entities that parsed mentions may name."""

import functools
from collections.abc import Iterable, Iterator, Sequence, Set

import polars as pl

from oven.linking.kb.store import KnowledgeBase
from oven.linking.lexicon import english
from oven.linking.lexicon.entity_types import NEVER_BY_DEFAULT, TYPE
from oven.linking.mentions.parsed import Form, Parsed, with_variants
from oven.linking.ranker.profiles import AIRCRAFT_MAKER, profiles
from oven.linking.search.names import NameKind, normalize_all
from oven.linking.search.spelling import corrections

# These follow the kinds of name, which are closer matches.
TITLE_HIT, TEXT_HIT = len(NameKind), len(NameKind) + 1
_MAX_NAMESAKES, _TITLE_HITS, _HITS_AMONG_MAKERS, _TEXT_HITS = 40, 6, 100, 5
_WHOLE = ("", "trimmed", "scientific", "singular")
# Edits that leave a form as close to what was meant as the words that were written.
_FREE_EDITS = "scientific|only_meaning|in_a_phrase|another_type|as_food|with_(?:asked|context|kind)"
_ARTICLE_ON_A_NUMBER = r"^(?:AD )?\d+(?: AD| BC| \((?:number|year)\))?$"
_FORMS = pl.Schema(
    {
        "parsed": pl.UInt32(),
        "normal": pl.String(),
        "edits": pl.String(),
        "synonym": pl.Int8(),
        "common": pl.Boolean(),
    }
)


class Finder:
    def __init__(self, kb: KnowledgeBase) -> None:
        self._kb = kb
        self._corrections = english.remembered(functools.partial(corrections, index=kb.bm25))

    def find(
        self, parsed: Sequence[Parsed], siblings: Set[str]
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The candidates, each with the form that is closest to it, and the entities' profiles."""
        forms = _frame((n, form) for n, one in enumerate(parsed) for form in one.forms)
        named = self._by_name(forms)
        exact = named.filter(pl.col("edits").is_in(_WHOLE), pl.col("kind") <= NameKind.ALIAS)
        has_a_name = set(exact["parsed"])
        unnamed = [(n, one) for n, one in enumerate(parsed) if n not in has_a_name]
        respelt = _frame((n, form) for n, one in unnamed for form in self._respelt(one))
        found = pl.concat([named, self._by_name(respelt), *self._by_search(parsed, has_a_name)])
        known = profiles(self._kb, found["doc"].unique().sort())
        found = found.join(known.drop("lead", "told", "description", "about"), on="doc")
        wanted = pl.Series([one.wanted for one in parsed], dtype=pl.Int64).gather(found["parsed"])
        is_told = pl.Series([one.family in ("label", "name") for one in parsed]).gather(
            found["parsed"]
        )
        found = found.with_columns(wanted=wanted).filter(
            _is_possible(pl.lit(is_told.cast(pl.Boolean)))
        )
        return _closest(found, siblings), known

    def _by_name(self, forms: pl.DataFrame) -> pl.DataFrame:
        """Of very many namesakes, those that have it as their title, and then the oldest."""
        bearers = self._kb.names.find_all(forms["normal"]).sort("query", "kind", "doc")
        bearers = bearers.filter(pl.int_range(pl.len()).over("query") < _MAX_NAMESAKES)
        return forms[bearers["query"]].hstack(bearers.select("doc", "kind"))

    def _respelt(self, parsed: Parsed) -> Iterator[Form]:
        plain = [form for form in parsed.forms if form.edits in ("", "trimmed", "cut_modifier")]
        for form in plain[:3] * parsed.may_be_misspelt:
            words = form.normal.split()
            for place, word in enumerate(words[:6]):
                for correction, slips in self._corrections(word):
                    edit = "respelt" + " twice" * (slips > 1) + " in_a_phrase" * (len(words) > 1)
                    # One rare name is often a slip away from another.
                    edit += " to_rare_word" * (len(words) == 1 and not english.is_known(correction))
                    name = " ".join([*words[:place], correction, *words[place + 1 :]])
                    yield from with_variants([form.edited(name, edit)])

    def _by_search(self, parsed: Sequence[Parsed], has_a_name: Set[int]) -> Iterator[pl.DataFrame]:
        titles, aircraft, texts = [], [], []
        for n, one in enumerate(parsed):
            if n in has_a_name and one.family == "answer" and one.wanted != TYPE["aircraft"]:
                continue
            plain = [(n, form) for form in one.forms if form.edits in _WHOLE[:3]]
            if one.wanted == TYPE["aircraft"]:
                aircraft += plain
            elif n not in has_a_name or one.family != "name":
                titles += plain[:2]
            texts += plain[:2] * (n not in has_a_name and one.family != "answer")
        yield (
            self._search(_frame(titles), _TITLE_HITS, TITLE_HIT)
            .filter(_holds_the_words())
            .drop("found")
        )
        made = self._search(_frame(aircraft), _HITS_AMONG_MAKERS, TITLE_HIT)
        yield made.filter(
            _holds_the_words(), pl.col("found").str.contains(AIRCRAFT_MAKER) | _is_designated()
        ).drop("found")
        hits = self._search(_frame(texts), _TEXT_HITS, TEXT_HIT)
        yield hits.filter(pl.col("found").str.contains(pl.col("normal"), literal=True)).drop(
            "found"
        )

    def _search(self, forms: pl.DataFrame, top: int, kind: int) -> pl.DataFrame:
        """BM25's best hits for each form, with the text that it `found`."""
        index, field = (
            (self._kb.bm25, "title") if kind == TITLE_HIT else (self._kb.full_text, "lead")
        )
        hits = index.top_of_each([normal.split() for normal in forms["normal"]], top)
        texts = pl.Series(self._kb.columns[field].take(hits["doc"].to_numpy())).fill_null("")
        return forms[hits["query"]].with_columns(
            doc=hits["doc"].cast(pl.UInt32), kind=pl.lit(kind, pl.UInt8), found=normalize_all(texts)
        )


def _frame(forms: Iterable[tuple[int, Form]]) -> pl.DataFrame:
    return pl.DataFrame([(number, *form) for number, form in forms], _FORMS, orient="row")


def _is_designated() -> pl.Expr:
    """'Chengdu J-20' holds the designation 'J-20'."""
    normal = pl.col("normal")
    holds = (pl.col("found") + " ").str.contains(" " + normal + " ", literal=True)
    return holds & normal.str.contains(r"^[a-z]+ ?\d")


def _holds_the_words() -> pl.Expr:
    """All of a short name's, or all but one of a long one's."""
    words = pl.col("normal").str.split(" ")
    missing = words.list.set_difference(pl.col("found").str.split(" ")).list.len()
    return missing <= (words.list.len() > 2).cast(pl.UInt32)


def _is_possible(has_a_kind: pl.Expr) -> pl.Expr:
    normal, title, edited = pl.col("normal"), pl.col("title"), pl.col("edits") != ""
    types, wanted = pl.col("types"), pl.col("wanted")
    # The plate 'omp 861' is neither the year nor an album of that name, and a 747 is no year.
    is_no_name = pl.when(wanted == TYPE["aircraft"]).then(types & wanted == 0).otherwise(edited)
    only_a_number = normal.str.contains(r"^\d[\d ]*(?:s|st|nd|rd|th)?$") & is_no_name
    in_full = (normal == pl.col("name")) & normal.str.contains("[a-z]")  # 'AD 79'
    a_year = title.str.contains(_ARTICLE_ON_A_NUMBER) & (
        edited | ~(in_full | normal.str.contains(r"^\D+$"))
    )
    # A flower is never an album. Without a kind to go by, the ranker weighs it instead.
    barred = (types & NEVER_BY_DEFAULT != 0) & (types & wanted == 0) & (wanted != 0) & has_a_kind
    return ~(pl.col("is_page") | only_a_number | a_year | barred)


def _closest(found: pl.DataFrame, siblings: Set[str]) -> pl.DataFrame:
    """One row for each entity of a mention, which counts the names that it was found by."""
    edits, synonym, kind = pl.col("edits"), pl.col("synonym"), pl.col("kind")
    free = edits.str.count_matches(_FREE_EDITS)
    distance = edits.str.count_matches(r"\w+") - free + 2 * (synonym < 0)
    is_hit = kind >= TITLE_HIT
    own = edits.str.contains(r"trimmed|scientific|cut_trim|range_of_model") | (
        (kind <= NameKind.QUALIFIED_TITLE)
        & (synonym >= 0)
        & (distance <= 1)
        & ~edits.str.contains("cut|implied|with_gloss|with_its")
    )
    in_part = is_hit & ~pl.col("name").str.contains(pl.col("normal"), literal=True)
    closeness = (is_hit, in_part, distance, kind, synonym.abs())
    found = found.sort("parsed", "doc", *closeness, edits, "normal", "common")
    closest = found.group_by("parsed", "doc", maintain_order=True).agg(
        pl.all().first(),
        synonyms=synonym.filter(~is_hit & (synonym >= 0)).n_unique(),
        has_first_synonym=(~is_hit & (synonym == 0)).any(),
        wordnet_names=pl.col("normal").filter(~is_hit & (synonym < 0)).n_unique(),
        is_own=own.any(),
    )
    # 'hockey' is not Field hockey in a list that also has 'field hockey'.
    is_a_siblings = pl.Series([name in siblings for name in closest["name"]], dtype=pl.Boolean)
    return closest.filter(pl.col("is_own") | ~is_a_siblings | (pl.col("qualifier") != ""))
