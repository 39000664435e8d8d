"""What the ranker knows of an entity. It reads what fields say, never whether they are filled."""

import functools
import math
import re

from oven.linking.kb.store import Entity, KnowledgeBase
from oven.linking.lexicon import entity_types as sorts
from oven.linking.lexicon.english import english
from oven.linking.lexicon.wordnet import dictionary
from oven.linking.ranker.texts import about, entity_text, type_names
from oven.linking.search.lead_names import definition
from oven.linking.search.names import NameKind
from oven.schemas.text import normalize, split_qualifier

_PROPER = re.compile(r"\b(?:1[5-9]|20)\d\d\b| [A-Z][a-z]|^[A-Z][a-z]+(?:an|ish|ese|ch|ss|ic|i) ")
_PERSONAL = re.compile(r"(?:Douglas|Curtiss) \D*$")  # first names too
_GENERIC = re.compile(r"(?i)(?:an? )?(?:type|kind|form|genre|style|class|variety|any|person) ")
_POINTS_ELSEWHERE = re.compile(r"disambiguation page|may (?:also )?refer to")
_NOT_AN_ENTITY = re.compile(r"^Lists? of |\(disambiguation\)$|^(?:Category|Template):")


class Profile:
    def __init__(self, kb: KnowledgeBase, number: int) -> None:
        self._kb, self._number = kb, number
        self.entity = entity = kb.entity(number)
        language = english()
        self.name, qualifier = split_qualifier(entity.title)
        types, described = type_names(kb, entity), about(entity)
        self.name_words = normalize(self.name).split()
        self.is_capitalised = self.name[1:] != self.name[1:].lower()
        self.title_words = frozenset(map(language.stem, self.name_words))
        self.qualifier_words = _content_words(qualifier)
        self.about_words = _content_words(described).union(*map(_content_words, types))
        self.sorts = _sorts(
            kb, entity, qualifier, entity.description or definition(described), types
        )
        self.is_page = bool(  # a disambiguation page or a list
            _NOT_AN_ENTITY.search(entity.title)
            or sorts.NOT_ENTITY_CLASSES.intersection(entity.instance_of)
            or _POINTS_ELSEWHERE.search(described)
        )
        # From 0 to 1 on a log scale, whether popularity counts languages or page views.
        self.fame = math.log1p(entity.popularity or 0) / math.log1p(kb.highest_popularity or 1)
        self.text = entity_text(entity.title, types, described)

    def written(self, kind: NameKind, normal: str) -> str:
        """The name that has this normal form, as the knowledge base writes it."""
        if kind <= NameKind.QUALIFIED_TITLE:
            return self.entity.title if kind == NameKind.TITLE else self.name
        return self._other_names.get(normal.replace(" ", ""), normal)

    @functools.cached_property
    def has_an_older_twin(self) -> bool:
        """Wikidata's labels repeat, and the oldest bearer is mostly the general one."""
        bearers = self._kb.names.find(normalize(self.entity.title))
        older = (n for n, kind in bearers if kind == NameKind.TITLE and n < self._number)
        return any(self._kb.title(number) == self.entity.title for number in older)

    @functools.cached_property
    def _other_names(self) -> dict[str, str]:
        entity = self.entity
        names = sorted((*entity.redirects, *entity.aliases))
        return {normalize(name).replace(" ", ""): name for name in names}  # lower case wins


@functools.lru_cache(1 << 14)  # types and qualifiers repeat
def _content_words(text: str) -> frozenset[str]:
    return frozenset(english().content_words(normalize(text)))


def _sorts(
    kb: KnowledgeBase, entity: Entity, qualifier: str, defined: str, types: list[str]
) -> sorts.Sorts:
    # 'Documentary film' is a subclass of film and no film itself, so only instances count here.
    classes = (kb.number_of(qid) for qid in entity.instance_of)
    phrases = [qualifier, *entity.types, *(kb.title(n) for n in classes if n is not None)]
    if _PROPER.search(defined) and not _GENERIC.match(defined):
        phrases.append(defined)
    found = {sorts.named_sort(phrase) for phrase in phrases if phrase}
    found |= {sorts.CLASS_SORT.get(qid) for qid in (*entity.instance_of, *entity.ancestors)}
    if re.search(r", [A-Z]", entity.title):
        found.add("place")
    if entity.taxon_name or english().is_scientific_name(entity.title):
        found.add("organism")
    known = frozenset(sort for sort in found if sort)
    if known & sorts.NEVER_BY_DEFAULT:
        return known & sorts.NAMED  # a film about a horse is no animal
    said = _content_words(qualifier).union(*map(_content_words, (*types, defined)))
    common = sorts.common_sorts([*said, *(["taxon"] * ("organism" in known))])
    return known - {"organism"} | common or _sorts_by_title(entity.title)


def _sorts_by_title(title: str) -> sorts.Sorts:
    """'European robin' is a bird, whatever its fields say. One word may be anybody's name."""
    if sorts.AIRCRAFT_MAKER.match(normalize(title)) and not _PERSONAL.match(title):
        return frozenset(["aircraft"])
    senses = dictionary().senses(normalize(title)) if " " in title else []
    return senses[0].sorts if len(senses) == 1 and title[1:].islower() else frozenset()
