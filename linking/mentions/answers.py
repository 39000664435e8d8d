"""Reading an answer together with its question."""

import functools
import itertools
import re
from collections.abc import Callable
from typing import NamedTuple

from oven.linking.lexicon import entity_types as sorts
from oven.linking.lexicon.english import english, word_set
from oven.linking.lexicon.wordnet import dictionary
from oven.linking.mentions import non_entities
from oven.linking.mentions.parsed import Features, Form, Reading, context_of, literal_forms
from oven.linking.ranker.texts import query_text
from oven.schemas.reasons import Reason
from oven.schemas.records import Mention
from oven.schemas.text import normalize

_MAX_WORDS = 7
_OPENING = re.compile(
    r"^(?:(?:it|this|that|there|he|she|they)(?: is| are| was|s|re) |(?:made )?(?:out )?of )?"
    r"(?:(?:on top of|inside of|inside|in|on|at|atop|onto|into|to) )?"
    r"(?:(?:an?|the|some|his|her|their|its|this|that|these|those|another|several|many) )*"
    r"(?:(?:\d+ )?(?:pair|piece|slice|bunch|group|herd|flock|stack|pile|set|row|lot)s? of )?"
)
_TRAILING = re.compile(r" (?:in|on|at|with|near|by|from|that|who|behind|next|under) .*")
_FINITE_VERB = re.compile(r" (?:is|are|was|were|has|have) ")
_MODIFIERS = non_entities.COLOURS | word_set(
    """and big large small little tall short long old young new dark light bright tiny huge wooden
    metal plastic leather glass brick stone paper concrete wood striped open empty round square
    grassy sandy snowy rocky green fresh sliced chopped"""
)
_MODIFIERS_OF_THE_LIVING = word_set("baby adult male female")  # a baby shower is no shower
_KIND_OF = re.compile(r"\b(?:kind|type|sort|breed|species|style|variety|name)s? of (.*)")
_WHICH = re.compile(r"(?:^name the|\b(?:what|which)) (.*)")
_DETERMINERS = word_set("the this these that those a an")
_VAGUE = word_set("kind type sort breed species style variety name item object thing picture photo")
_TOO_LOOSE_TO_ASK_FOR = word_set("name person device occupation idea")
_BRAND = re.compile(
    r"\b(brands?|company|companies|manufacture[rs]?|who makes|(the|what) make|maker|logo|"
    r"airlines?|brewery|sponsor\w*|advertis\w+)\b|^who made\b|"
    r"\b(what|which|name of (the|this)) (store|bank|restaurant)\b"
)
_COMPANY_WORDS = ("inc", "corporation", "company", "group", "airlines", "airways", "motors")
_CUES = {
    "asks_what_would": r"\b(would|could|should|might|can (?!be seen|you (see|guess|tell|name))|"
    r"must|need|needs|needed|if|probably)\b",
    "asks_what_is_usual": r"\b(typically|usually|commonly|often|normally|generally|traditionally|"
    r"popular|famous|best|greatest|originally|found|find|comes? from|grown)\b",
    "asks_about_others": r"\b(do|does|did) (you|these|this|those|they|people|we|the|it|that)\b"
    r"(?!.*\b(call|see|have|show|hold|wear|belong|play|think)\b)|\b(other|another|similar|else)\b",
    "asks_about_use": r"\b(use|uses|used (to|for|in)|makes?|creates?|helps?)\b"
    r"(?! (this|the|of|is)\b)",
    "asks_for_a_region": r"\b(country|countries|state|continent|region|nation|world|island)\b",
    "asks_for_a_kind": r"\b(kinds?|types?|breed|species|sort|style)\b",
    "asks_for_a_name": r"\b(called|name|names|call)\b",
    "asks_what_is_there": r"\b(shown|pictured|seen|depicted|wearing|holding|riding|eating|"
    r"made (out )?(of|from))\b|^(what|whats|where|who) (is |are )?(on|in|under|behind|the)\b",
    "asks_a_choice": r"\bor\b",
    "asks_who": r"^who\b",
    "asks_where": r"^where\b",
    "asks_at_length": r"^(\w+ ){11}",
    "asks_briefly": r"^(\w+ ){0,6}\w+$",
}
_CUE_RULES = {cue: re.compile(pattern).search for cue, pattern in _CUES.items()}
KNOWLEDGE_CUES = ("asks_what_would", "asks_what_is_usual", "asks_about_others")


class _Question(NamedTuple):
    normal: str
    reason: Reason | None
    wanted: sorts.Sorts
    nouns: list[str]  # what it asks about: 'dog', in 'what kind of dog is this'
    cues: Features


@functools.lru_cache(1 << 16)
def _read_question(question: str) -> _Question:
    normal, language = normalize(question), english()
    nouns = _asked_nouns(normal)
    wanted = frozenset().union(*map(sorts.sorts_of_kind, nouns)) - _TOO_LOOSE_TO_ASK_FOR
    if re.search(r"\b(kind|type|sort|style)s? of\b", normal):
        wanted -= sorts.NEVER_BY_DEFAULT  # a style of painting is no painting
    if _BRAND.search(normal):
        products = sorts.common_sorts(language.content_words(normal)) & {"food", "car"}
        wanted = products | {"organisation"}  # a brand may be described as its product
    elif re.search(r"\bmade (out )?(of|from)\b", normal):
        wanted |= {"material"}
    cues = {cue: 1.0 for cue, asks in _CUE_RULES.items() if asks(normal)}
    return _Question(normal, non_entities.reason_in_question(normal), wanted, nouns, cues)


def _asked_nouns(question: str) -> list[str]:
    """The head of the noun phrase after 'kind of' or 'what'. 'What is the dog holding' has none."""
    for pattern in (_KIND_OF, _WHICH):
        match = pattern.search(question)
        words = itertools.dropwhile(_DETERMINERS.__contains__, match[1].split() if match else ())
        phrase = itertools.takewhile(_may_be_in_a_noun_phrase, words)
        nouns = [english().stem(word) for word in phrase if _is_plain_noun(word)]
        if nouns := [noun for noun in nouns if noun not in _VAGUE]:
            return nouns[-1:]
    return []


def _may_be_in_a_noun_phrase(word: str) -> bool:
    language = english()
    verb = (
        language.verbs(word) and not language.singulars(word) and word not in language.words["noun"]
    )
    return word not in language.stop_words and not verb


def _is_plain_noun(word: str) -> bool:
    language = english()
    return word not in language.stop_words and language.is_noun(word)


def _is_a_list(words: list[str]) -> bool:
    """'metal and wood' is one, and 'black and white shirt' is not."""
    if "and" not in words[1:]:
        return False
    place = words.index("and", 1)
    return words[place - 1] not in _MODIFIERS or len(words) < place + 3


def _is_gerund(word: str) -> bool:
    return word.endswith("ing") and bool(english().verbs(word))


def _only_describes(word: str) -> bool:
    """A participle may make another thing of the noun, as in 'stuffed animal'."""
    return word in english().words["adj"] and not (english().is_noun(word) or word.endswith("ed"))


def read_answer(mention: Mention, is_name: Callable[[str], bool]) -> Reading | Reason:
    """The answer's reading, or the reason why it names no entity."""
    question, language = _read_question(mention.question), english()
    answer = normalize(mention.text.replace("&", " and ").replace(",", " and "))
    if reason := non_entities.reason_in_answer(answer, question.normal) or question.reason:
        return reason
    is_designation = re.match(r"(?i)\s*(an?|at|in|on)[-&]", mention.text)  # A-10, AT&T
    phrase = answer if is_designation else _OPENING.sub("", answer, count=1) or answer
    whole_name = " " in phrase and is_name(phrase)
    if not whole_name:
        if _FINITE_VERB.search(phrase) or len(phrase.split()) > _MAX_WORDS:
            return Reason.DESCRIPTION
        phrase = _TRAILING.sub("", phrase)
        words = phrase.split()
        if _is_a_list(words):
            return Reason.SEVERAL_THINGS
    words = phrase.split()
    counted = len(words) > 1 and language.is_number(words[0])
    if counted and language.singulars(words[-1]):  # 'two cats', but not 'one direction'
        words = words[1:]
    acting = bool(re.search(r"\b(doing|happening|action|going on)\b", question.normal))
    if words[0] in ("playing", "play") and len(words) > 1:
        words, acting = words[1:], True
    elif len(words) > 1 and _is_gerund(words[0]) and not whole_name and not question.wanted:
        return Reason.ACTION
    if reason := non_entities.reason_in_answer(" ".join(words), question.normal):
        return reason
    if reason := non_entities.reason_in_phrase(words, question.normal):
        return reason
    return _reading(mention, question, words, acting, trailing=not answer.endswith(phrase))


def _reading(
    mention: Mention, question: _Question, words: list[str], acting: bool, trailing: bool
) -> Reading:
    name, language = " ".join(words), english()
    proper = bool(question.wanted & sorts.NAMED)
    forms = literal_forms(name.replace(" ", "-", 1), common=not proper)  # it has no article left
    # 'passenger', for 'what type of train', is 'passenger train'.
    forms += [
        Form(f"{name} {noun}", 0, ("with_asked_noun",), not proper) for noun in question.nouns
    ]
    if "organisation" in question.wanted:
        forms += [
            Form(f"{name} {word}", 0, ("with_company_word",), False) for word in _COMPANY_WORDS
        ]
    cuts = []
    whole = proper or " name of " in f" {question.normal} "
    for start in range(1, 0 if whole else len(words)):
        if dictionary().senses(" ".join(words[start - 1 :])):
            break  # a soccer ball is a thing of its own, and Ball only broader
        alive = any(sense.sorts & sorts.LIVING for sense in dictionary().senses(words[-1])[:1])
        modifiers = _MODIFIERS | _MODIFIERS_OF_THE_LIVING if alive else _MODIFIERS
        plain = all(word in modifiers or _only_describes(word) for word in words[:start])
        cuts.append(Form(" ".join(words[start:]), 0, ("cut_modifier" if plain else "cut_left",)))
    head = words[-1]
    traits = {
        **question.cues,
        "answer_has_more": float(trailing),
        "answer_may_describe": float(len(words) == 1 and head in language.words["adj"]),
        "answer_may_act": float(_is_gerund(head)),
        "answer_is_no_word": float(not proper and not language.is_known(head)),
        "answer_is_short": float(len(name) < 3),
    }
    return Reading(
        regime="named_answer" if proper else "answer",
        asked=next(iter(question.nouns), ""),
        name=name,
        forms=forms,
        query=query_text(name, before=mention.question),
        context=context_of(mention.question, mention.context),
        wanted=frozenset({"sport"})
        if acting
        else question.wanted or sorts.sorts_of_kind(mention.kind),
        cuts=cuts,
        broader=[" ".join(words[start:]) for start in range(len(cuts) + 1, len(words))]
        * (not proper),
        traits={trait: value for trait, value in traits.items() if value},
        may_be_misspelt=not proper,  # a brand one letter away is another brand
        must_fit=acting,
    )
