"""Finding the entities that a mention may name."""

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from oven.linking.kb.store import KnowledgeBase
from oven.linking.lexicon import entity_types as sorts
from oven.linking.lexicon.english import english
from oven.linking.lexicon.wordnet import dictionary
from oven.linking.mentions.numbers import shares_only_a_number
from oven.linking.mentions.parsed import Form, Reading, with_variants
from oven.linking.ranker.profiles import Profile
from oven.linking.search.names import NameKind
from oven.linking.search.spelling import corrections
from oven.schemas.text import normalize, split_qualifier

_MAX_NAMESAKES = 40
_SEARCH_HITS, _HITS_AMONG_MAKERS = 8, 100
_MAX_CONTEXT_WORDS = 16
_CACHE_SIZE = 1 << 16


class Candidate(NamedTuple):
    number: int
    profile: Profile
    form: Form  # the closest name that found it
    kind: NameKind | None  # None for a BM25 hit, which only shares words with the form
    names: frozenset[tuple[int, str]] = frozenset()  # the synonyms, and dictionary names, it bears

    @property
    def distance(self) -> tuple[bool, int, int, int]:
        edits = len(set(self.form.edits) - {"scientific", "has_no_other_meaning"})
        edits += 2 * (self.form.synonym < 0)
        return self.kind is None, edits, self.kind or 0, self.form.synonym


Candidates = dict[int, Candidate]


class Finder:
    def __init__(self, kb: KnowledgeBase) -> None:
        self._kb = kb
        cached = functools.lru_cache(_CACHE_SIZE)
        self.profile = cached(functools.partial(Profile, kb))
        self._named = cached(self._find_named)
        self._hits = cached(self._search)
        self._corrections = cached(functools.partial(corrections, index=kb.bm25))

    def is_name(self, normal: str) -> bool:
        """Whether something other than a film, a song or the like has this name."""
        profiles = (self.profile(number) for number, _ in self._named(normal))
        return any(not profile.sorts & sorts.NEVER_BY_DEFAULT for profile in profiles)

    def by_name(self, reading: Reading) -> Candidates:
        """Bearers of the mention's names or, failing a likely one, of the first cut with one."""
        found: Candidates = {}
        self._add(found, reading, (v for form in reading.forms for v in with_variants(form)))
        for cut in reading.cuts:
            if any(_is_likely(candidate, reading) for candidate in found.values()):
                break
            self._add(found, reading, with_variants(cut))
        return _most_particular(found, reading)

    def more(self, reading: Reading, found: Candidates) -> Candidates:
        """Adds the dictionary's names, compounds with the context, respellings and BM25 hits."""
        found = dict(found)
        plain = [f for f in reading.forms if set(f.edits) <= {"trimmed", "scientific"}][:3]
        weights = reading.lead_terms | reading.context
        words = sorted(weights, key=lambda word: -weights[word])
        # A question's words are about other things: a book on a coffee table is no new compound.
        orders = 1 if reading.regime == "answer" else 2
        for form in plain:
            stem = " ".join([*form.normal.split()[:-1], english().stem(form.normal.split(" ")[-1])])
            compounds = (
                form.edited(
                    name, "with_context_word" if word in reading.context else "with_lead_word"
                )
                for word in words[:_MAX_CONTEXT_WORDS]
                for name in (f"{word} {stem}", f"{stem} {word}")[:orders]
            )
            self._add(found, reading, compounds)
        if reading.may_be_misspelt and not any(not c.form.edits for c in found.values()):
            for form in (*plain, *reading.cuts[-1:]):
                self._add(found, reading, self._respelt(form, reading))
        self._add(found, reading, (v for form in reading.other_names for v in with_variants(form)))
        if reading.may_lack_its_maker and any(_is_sure(c, reading) for c in found.values()):
            return found  # 'Boeing 737 MAX' is no rival of 'Boeing 737'
        for form in (*plain, *(cut for cut in reading.cuts[:4] if cut.edits == ("trimmed",))):
            for number in self._hits(form.normal, _SEARCH_HITS):
                self._offer(found, reading, number, form, None)
            if reading.may_lack_its_maker:
                for number in self._hits(form.normal, _HITS_AMONG_MAKERS):
                    if sorts.fit(reading.wanted, self.profile(number).sorts) > 0:
                        self._offer(found, reading, number, form, None)
        return _most_particular(found, reading)

    def _has_fitting_bearer(self, normal: str, reading: Reading) -> bool:
        profiles = (self.profile(number) for number, _ in self._named(normal))
        fitting = any(sorts.fit(reading.wanted, profile.sorts) > 0 for profile in profiles)
        return fitting and reading.regime == "label" and not reading.wanted & sorts.LIVING

    def _respelt(self, form: Form, reading: Reading) -> Iterator[Form]:
        words = form.normal.split()
        for place, word in enumerate(words[:6]):
            for correction, slips in self._corrections(word):
                rare = len(words) == 1 and not english().is_known(correction)
                if rare and not self._has_fitting_bearer(correction, reading):
                    continue  # one rare name is often a slip away from another
                name = " ".join([*words[:place], correction, *words[place + 1 :]])
                yield from with_variants(
                    form.edited(name, "respelt" if slips == 1 else "respelt_twice")
                )

    def _search(self, normal: str, top: int) -> list[int]:
        """BM25's best titles, if they hold all of the name's words, or most of a long one's."""
        words = set(normal.split())
        needed = len(words) if len(words) < 3 else len(words) - 1
        numbers, _ = self._kb.bm25.top(normal.split(), top)
        titles = (split_qualifier(self._kb.title(number))[0] for number in numbers)
        shared = (len(words.intersection(normalize(title).split())) for title in titles)
        return [number for number, count in zip(numbers, shared, strict=True) if count >= needed]

    def _find_named(self, normal: str) -> list[tuple[int, NameKind]]:
        """Of very many namesakes, the best known and then the oldest."""
        bearers = self._kb.names.find(normal)
        if len(bearers) > _MAX_NAMESAKES:
            bearers.sort(key=lambda b: (b[1] != NameKind.TITLE, -self._kb.popularity(b[0]), b))
        return [(number, NameKind(kind)) for number, kind in bearers[:_MAX_NAMESAKES]]

    def _add(self, found: Candidates, reading: Reading, forms: Iterable[Form]) -> None:
        for form in forms:
            for number, kind in self._named(form.normal):
                self._offer(found, reading, number, form, kind)

    def _offer(
        self, found: Candidates, reading: Reading, number: int, form: Form, kind: NameKind | None
    ) -> None:
        profile = self.profile(number)
        if not _is_possible(profile, reading) or shares_only_a_number(profile, form, reading):
            return
        # The dictionary spaces its names as it means them: 'home base' is not Homebase.
        spaced = form.synonym < 0 and " " in form.normal
        if spaced and kind is not None and " " not in normalize(profile.written(kind, form.normal)):
            return
        name = (form.synonym, form.normal if form.synonym < 0 else "")
        new = Candidate(number, profile, form, kind, frozenset([] if kind is None else [name]))
        if old := found.get(number):
            closest = old if old.distance <= new.distance else new
            new = closest._replace(names=old.names | new.names)
        found[number] = new


def _most_particular(found: Candidates, reading: Reading) -> Candidates:
    """'Tennis' is no kind of court, so where Tennis court exists, that alone was meant.

    Likewise Chicken as food, for a label of the kind 'food'.
    """
    if reading.regime == "label":
        edit = "as_food"
    elif {"asks_for_a_kind", "sense_is_not_as_asked"} <= reading.traits.keys():
        edit = "with_asked_noun"
    else:
        return found
    compounds = {
        number: candidate
        for number, candidate in found.items()
        if edit in candidate.form.edits
        and candidate.form.synonym >= 0
        and candidate.kind == NameKind.TITLE
        and _is_likely(candidate, reading)
    }
    return compounds or found


def _is_possible(profile: Profile, reading: Reading) -> bool:
    fit = sorts.fit(reading.wanted, profile.sorts)
    if profile.is_page or (reading.must_fit and fit < 1):
        return False
    if reading.regime == "answer" and fit < 1:
        if reading.sense and reading.sense.is_artifact and _is_the_animal(profile, reading):
            return False
        if fit < 0 and "asks_for_a_kind" in reading.traits and profile.sorts <= {"food", "sport"}:
            return False  # 'ice cream' says what a truck is for, and is no truck
        # Plates are not made of China, and Turkey is not on them.
        edible = reading.sense and reading.sense.sorts & (sorts.LIVING | {"food"})
        if (
            "place" in profile.sorts
            and "asks_where" not in reading.traits
            and (edible or "material" in reading.wanted)
        ):
            return False
    if reading.regime == "name" and fit < 0 and profile.sorts <= sorts.LIVING:
        return False  # the maker Robin is no bird
    # A flower is never an album. Without a kind to go by, the ranker weighs it instead.
    barred = profile.sorts & sorts.NEVER_BY_DEFAULT and not profile.sorts & reading.wanted
    return not (barred and reading.wanted and reading.regime in ("label", "name"))


def _is_the_animal(profile: Profile, reading: Reading) -> bool:
    """Whether it is the animal after which the artifact is named, even if no field says so."""
    first = dictionary().senses(reading.name)[:1]
    plain = profile.entity.title.lower() == english().stem(reading.name)
    unknown = plain and not profile.sorts and any(sense.sorts & sorts.ANIMALS for sense in first)
    return unknown or bool(profile.sorts & sorts.ANIMALS)


def _is_sure(candidate: Candidate, reading: Reading) -> bool:
    fits = sorts.fit(reading.wanted, candidate.profile.sorts) > 0
    return fits and candidate.kind == NameKind.TITLE


def _is_likely(candidate: Candidate, reading: Reading) -> bool:
    profile = candidate.profile
    proper = candidate.kind == NameKind.TITLE and profile.is_capitalised
    if "car" in reading.wanted and candidate.kind == NameKind.QUALIFIED_TITLE:
        return False  # one generation of the model, and perhaps not the one meant
    if profile.sorts & sorts.NAMED:
        return bool(profile.sorts & reading.wanted)
    return not (proper and candidate.form.common) and "other_head" not in candidate.form.edits
