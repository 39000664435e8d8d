"""What a question asks for."""

import itertools
import re

import polars as pl

from oven.linking.lexicon import english
from oven.linking.lexicon.entity_types import NEVER_BY_DEFAULT, TYPE, types_named, types_of_kind
from oven.linking.lexicon.lists import WORDS, data_file
from oven.schemas.reasons import Reason

_CUES = {
    f"asks_{name}": (Reason(reason), pattern.replace("\n", ""))
    for reason in data_file("question_cues").sections()
    for name, pattern in data_file("question_cues")[reason].items()
}
REASON_OF_CUE = {cue: reason for cue, (reason, _) in _CUES.items()}
_BEFORE_THE_NOUN = (
    re.compile(r"\b(?:kind|type|sort|breed|species|style|variety|name)s? of (?:th\w+ |an? )?(.*)"),
    re.compile(r"(?:^name the|\b(?:what|which)) (.*)"),
)
_TOO_LOOSE_TO_ASK_FOR = types_named("name person device occupation idea")


def cues(questions: pl.Series) -> pl.DataFrame:
    """Whether each question, in normal form, has each cue."""
    found = (pl.first().str.contains(pattern).alias(cue) for cue, (_, pattern) in _CUES.items())
    return questions.to_frame().select(found)


def asked_noun(question: str) -> str:
    """'dog', in 'what kind of dog is this'. 'What is the dog holding' has none."""
    for pattern in _BEFORE_THE_NOUN:
        if match := pattern.search(question):
            phrase = itertools.takewhile(_may_be_in_a_noun_phrase, match[1].split())
            nouns = [english.stem(word) for word in phrase if english.is_noun(word)]
            if nouns := [noun for noun in nouns if noun not in WORDS["vague"]]:
                return nouns[-1]
    return ""


@english.remembered
def _may_be_in_a_noun_phrase(word: str) -> bool:
    return word not in WORDS["stop"] and (english.is_noun(word) or not english.verbs(word))


def wanted_types(asked: str, for_a_brand: bool, for_a_material: bool, for_a_kind: bool) -> int:
    if for_a_brand:
        return TYPE["organisation"]
    wanted = types_of_kind(asked) & ~_TOO_LOOSE_TO_ASK_FOR if asked else 0
    if for_a_kind:
        wanted &= ~NEVER_BY_DEFAULT  # a style of painting is no painting
    return wanted | TYPE["material"] * for_a_material
