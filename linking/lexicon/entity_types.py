"""Coarse types of thing, by which a label's kind is compared with an entity.

A set of types is a number with one bit for each, so that arrays of them are cheap to compare.
"""

import functools
import operator
from collections.abc import Iterable

from oven.linking.lexicon.english import content_words, remembered
from oven.linking.lexicon.lists import word_lists
from oven.schemas.text import normalize

_NAMED, _COMMON, _CLASSES = (word_lists("entity_types", s) for s in ("named", "common", "classes"))
MAKERS = word_lists("entity_types", "makers")
TYPE = {name: 1 << bit for bit, name in enumerate([*_NAMED, *_COMMON, "page"])}
NAMED_TYPE_OF_WORD = {word: TYPE[name] for name, words in _NAMED.items() for word in words}
COMMON_TYPE_OF_WORD = {word: TYPE[name] for name, words in _COMMON.items() for word in words}
TYPE_OF_CLASS = {int(qid): TYPE[name] for name, qids in _CLASSES.items() for qid in qids}


def union(types: Iterable[int]) -> int:
    return functools.reduce(operator.or_, types, 0)


def types_named(names: str) -> int:
    return union(TYPE[name] for name in names.split())


def type_names(types: int) -> list[str]:
    return [name for name, bit in TYPE.items() if types & bit]


NAMED = union(TYPE[name] for name in _NAMED)
# No photo in these datasets is labelled with one of these, unless its kind asks for it.
NEVER_BY_DEFAULT = types_named("work person name character band event")
ANIMALS = types_named("bird mammal fish reptile amphibian insect arachnid mollusc animal")
LIVING = ANIMALS | types_named("plant fungus organism")
_KINDS = {
    "scene": TYPE["building"],
    "landmark": types_named("building place"),
    "organism": LIVING,
    "animal": ANIMALS,
}


@remembered
def most_specific(types: int) -> int:
    """A species of bird is a bird, and no longer just any organism."""
    for general, members in ((TYPE["organism"], LIVING), (TYPE["animal"], ANIMALS)):
        if types & members & ~general:
            types &= ~general
    return types


def common_types(words: Iterable[str]) -> int:
    return most_specific(union(COMMON_TYPE_OF_WORD.get(word, 0) for word in words))


@remembered
def types_of_kind(kind: str) -> int:
    """The types that a kind, or the noun that a question asks about, stands for."""
    words = content_words(normalize(kind)) or [normalize(kind)]
    return _KINDS.get(" ".join(words)) or NAMED_TYPE_OF_WORD.get(words[-1]) or common_types(words)


@remembered
def fit(wanted: int, has: int) -> int:
    """1 if an entity's types fit the wanted ones, -1 if they clash, and 0 if nothing is known."""
    if not wanted or not has:
        return 0
    if wanted & has:
        return 1
    for general, members in ((TYPE["organism"], LIVING), (TYPE["animal"], ANIMALS)):
        if (general & has and wanted & members) or (general & wanted and has & members):
            return 1
    if wanted & TYPE["building"] and has & types_named("device furniture"):
        return 0  # a scene may be a tent or a pulpit
    edible = LIVING | TYPE["food"]
    return 0 if TYPE["food"] & (wanted | has) and wanted & edible and has & edible else -1
