"""Parsing an answer together with its question.

An answer is an entity when it names one thing that the question asks to recognise in the picture.
The question chooses the answer's sense. After that it has no say in which entity is meant.
"""

import re
from typing import NamedTuple

from oven.linking.lexicon import english, wordnet
from oven.linking.lexicon.entity_types import ANIMALS, LIVING, NAMED, TYPE, fit
from oven.linking.lexicon.lists import WORDS
from oven.linking.lexicon.wordnet import Sense
from oven.linking.mentions.parsed import (
    Form,
    Parsed,
    heads,
    literal_forms,
    with_company_words,
    with_variants,
)
from oven.linking.mentions.senses import answer_sense, with_sense
from oven.schemas.reasons import Reason
from oven.schemas.text import normalize

_MAX_WORDS = 7
_OPENING = re.compile(
    r"^(?:(?:it|this|that|there|he|she|they)(?: is| are| was|s|re) (?:taken )?|"
    r"(?:(?:out|in)(?:side|doors)|out|parked) (?=[io]n )|"
    r"(?:made )?(?:out )?of )?"
    r"(?P<place>(?:on top of|inside of|inside|in|on|at|atop|onto|into|to) )?"
    r"(?P<article>(?:an?|the|some|his|her|their|its|this|that|these|those|another|several|many) )*"
    r"(?:(?:\w+ )?(?:pair|piece|slice|bunch|group|herd|flock|stack|pile|set|row|lot)s? of )?"
    r"(?P<playing>playing )?"
)
_TRAILING = re.compile(
    r" (?:in|on|at|with|near|by|from|that|who|behind|next|under|above|to the|of the) .*"
)
_RELATIVE = re.compile(
    r"(right |just |directly )?(next to|near|nearby|besides?|behind|above|below|under|underneath|"
    r"beneath|(in )?between|in front|in back|over|across|along|alongside|around|against|by|"
    r"close to|towards?|outside|past|from|with|off|out|(down|up|through|within|beyond) (the|an?)|"
    r"((to|on|at) )?(the )?(far )?(left|right|side)( hand)?( side)? of) "
)
_DOING = re.compile(r"\b(?:doing|activity|going on)\b")
_NOTHING = re.compile(
    r"none|nothing|nobody|no ?one|no \w+.*|not\b.*|unknown|unsure|unclear|unanswerable|n a|nowhere|"
    r"never|(i )?(cant|cannot|dont|can not)\b.*|there (is|are) no.*|empty|both|all|neither|"
    r"(every|some)(one|thing|where|body)|others?|it|them|him|her|me|you"
)
# The reason that is given when one of these traits weighs most for "no entity".
REASON_OF_TRAIT = {
    "is_a_list": Reason.SEVERAL_THINGS,
    "is_a_colour": Reason.COLOUR,
    "is_a_number": Reason.NUMBER,
    "acts": Reason.ACTION,
    "ends_acting": Reason.ACTION,
    **dict.fromkeys(
        ("is_anybody", "is_no_noun", "is_a_sentence", "is_abstract"), Reason.DESCRIPTION
    ),
}


class _Phrase(NamedTuple):
    name: str  # the noun phrase at the heart of the answer
    whole: str  # with what follows it
    traits: str


def parse_answer(
    text: str, question: str, asked: str, wanted: int, for_a_kind: bool
) -> tuple[Parsed | Reason, str]:
    """The parsed answer and its traits. `question` is in normal form, and asks about `asked`."""
    phrase = _phrase(text, wanted == TYPE["aircraft"] or asked == "model")
    if isinstance(phrase, Reason):
        return phrase, ""
    if wanted & NAMED:
        return _proper_name(phrase.name, phrase.whole, asked, wanted), f"{phrase.traits} is_named"
    name, words = phrase.name, english.content_words(question)
    listed = _listed(name)
    who, doing = question.startswith("who"), bool(_DOING.search(question))
    expected = wanted or (TYPE["occupation"] | ANIMALS) * who | TYPE["sport"] * doing
    sense = answer_sense(listed, asked, expected, set(words) - set(listed.split()))
    # 'bat', beside 'baseball', is a baseball bat.
    compounds = tuple(
        compound
        for word in words
        if sense
        and not _is_gerund(word)
        and wordnet.offsets(compound := f"{word} {english.stem(name)}")
    )
    types = sense.types if sense else 0
    as_asked = bool(sense and (asked in sense.lineage or fit(wanted, types) > 0))
    traits = {
        "is_as_asked": as_asked,
        "is_done": doing and types & TYPE["sport"],
        # WordNet does not know that snowboarding is a sport.
        "is_the_sport": sense and sense.file == wordnet.ACT and wanted & TYPE["sport"],
        "is_somebody": types & TYPE["occupation"],
        "is_who": who and types & (TYPE["occupation"] | LIVING),
        "is_not_as_asked": sense and asked and not as_asked,
        "is_in_the_question": english.stem(name.rpartition(" ")[2]) in words,
    }
    # 'pizza', for 'what kind of truck', names no truck.
    only_modifies = for_a_kind and asked and sense and not as_asked and types != TYPE["material"]
    parsed = _common_noun(
        name,
        phrase.whole,
        sense,
        "" if as_asked else asked,
        0 if sense else wanted,
        compounds,
        "only_modifies" + " another_type" * (fit(wanted, types) < 0) if only_modifies else "",
    )
    return parsed, " ".join([phrase.traits, *(trait for trait in traits if traits[trait])])


@english.remembered
def _phrase(text: str, may_be_a_model: bool) -> _Phrase | Reason:
    answer = normalize(text.replace("&", " and ").replace(",", " and "))
    opening = _OPENING.match(answer)
    assert opening  # all its parts are optional
    if reason := _closed_class(answer[max(opening.start("place"), 0) :], may_be_a_model):
        return reason
    is_designation = re.match(r"(?i)\s*(an?|at|in|on)[-&]", text)  # A-10, AT&T
    whole = answer if is_designation else answer[opening.end() :] or answer
    words = _TRAILING.sub("", whole).split()
    if len(words) > 1 and _is_number(words[0]) and english.singulars(words[-1]):
        words = words[1:]  # 'two cats', but not 'one direction'
    name, head = " ".join(words), words[-1]
    if len(words) > _MAX_WORDS:
        return Reason.DESCRIPTION
    if reason := _closed_class(name, may_be_a_model):
        return reason
    unlisted, senses = not wordnet.senses(name), wordnet.senses(_listed(name))
    traits = {
        "is_an_answer": True,
        "is_a_list": unlisted and _is_a_list(words),
        "is_a_sentence": re.search(r" (?:is|are|was|were|has|have) ", whole),
        "is_a_colour": name in WORDS["colour"],
        "is_a_number": _is_number(head),
        "is_anybody": english.stem(head) in WORDS["anybody"]
        and (len(words) == 1 or "player" not in head),
        "is_no_noun": english.is_known(head) and not english.is_noun(head),
        "is_seldom_a_noun": wordnet.share_of_uses_as_noun(head) < 0.4,
        "is_no_word": not english.is_known(head),
        "is_short": len(name) < 3,
        "is_abstract": senses and not any(sense.is_visible for sense in senses),
        "is_mostly_abstract": senses and not senses[0].is_visible,
        "acts": unlisted and len(words) > 1 and _is_gerund(words[0]),
        "ends_acting": _is_gerund(head),
        "is_played": opening["playing"],
        "has_more": not whole.endswith(name),
        "has_a_preposition": opening["place"],
        "has_an_article": opening["article"],
    }
    return _Phrase(name, whole, " ".join(trait for trait in traits if traits[trait]))


def _closed_class(answer: str, may_be_a_model: bool) -> Reason | None:
    """Why an answer names no entity, whatever its question."""
    words = set(answer.split())
    if not words or _NOTHING.fullmatch(answer):
        return Reason.NO_ANSWER
    if answer.partition(" ")[0] in ("yes", "no"):
        return Reason.YES_NO
    if words & WORDS["colour"] and words <= WORDS["colour"] | WORDS["shade"] and " " in answer:
        return Reason.COLOUR  # one word, such as 'orange', may be a thing
    counted = set(filter(_is_number, words))
    if counted and {english.stem(word) for word in words - counted} <= WORDS["unit"]:
        return None if may_be_a_model and answer.isdecimal() else Reason.NUMBER
    if words <= WORDS["position"] or _RELATIVE.match(answer):
        return Reason.POSITION
    return Reason.TIME if words <= WORDS["time"] else None


def _is_number(word: str) -> bool:
    return word in WORDS["number"] or bool(re.fullmatch(r"\d+(s|st|nd|rd|th|[ap]m)?", word))


def _is_gerund(word: str) -> bool:
    return word.endswith("ing") and bool(english.verbs(word))


def _is_a_modifier(word: str) -> bool:
    """A participle may make another thing of the noun, as in 'stuffed animal'."""
    only_describes = word in english.lemmas("adj") and not english.is_noun(word)
    listed = word in WORDS["modifier"] or word in WORDS["colour"]
    return listed or (only_describes and not word.endswith("ed"))


def _is_a_list(words: list[str]) -> bool:
    """'metal and wood' is one, and 'black and white shirt' is not."""
    place = words.index("and", 1) if "and" in words[1:] else 0
    return bool(place) and (not _is_a_modifier(words[place - 1]) or len(words) < place + 3)


@english.remembered
def _listed(name: str) -> str:
    """The longest end of a phrase that WordNet lists."""
    return next(filter(wordnet.senses, (name, *heads(name))), name)


def _written_forms(name: str, whole: str, asked: str, common: bool) -> list[Form]:
    forms = literal_forms(name.replace(" ", "-", 1), common=common)  # it has no article left
    if not whole.endswith(name):
        forms.append(Form(whole, "whole_answer", 0, common))
    if asked:  # 'passenger', for 'what type of train', is 'passenger train'
        forms.append(Form(f"{name} {asked}", "with_asked_noun", 0, common))
    return forms


@english.remembered
def _proper_name(name: str, whole: str, asked: str, wanted: int) -> Parsed:
    forms = _written_forms(name, whole, asked, common=False)
    if wanted & TYPE["organisation"]:
        forms += with_company_words(name)
    # A brand one letter away is another brand.
    return Parsed("answer", name, tuple(forms), wanted, may_be_misspelt=False)


@english.remembered
def _common_noun(
    name: str,
    whole: str,
    sense: Sense | None,
    asked: str,
    wanted: int,
    compounds: tuple[str, ...],
    doubts: str,
) -> Parsed:
    forms, words, listed = _written_forms(name, whole, asked, True), name.split(), _listed(name)
    if sense and sense.types == TYPE["food"]:
        forms.append(Form(f"{name} as food", "as_food"))
    forms += [Form(compound, "with_context_word") for compound in compounds]
    # A soccer ball is a thing of its own, and Ball only broader.
    cuts = range(1, len(words) - listed.count(" ")) if not _is_a_list(words) else range(0)
    plain = all(map(_is_a_modifier, words[: len(cuts)]))
    for start in cuts:
        edit = "cut_modifier" if all(map(_is_a_modifier, words[:start])) else "cut_left"
        forms.append(Form(" ".join(words[start:]), edit))
    parsed = Parsed("answer", name, tuple(forms), wanted, broader=heads(listed))
    if sense:
        named = with_sense(parsed, listed, [sense])
        parsed = named._replace(wanted=sense.types, forms=named.forms if plain else parsed.forms)
    forms = list(with_variants(parsed.forms))
    if doubts:
        forms = [f if "asked" in f.edits else f.edited(f.normal, doubts) for f in forms]
    return parsed._replace(forms=tuple(forms))
