"""Answers that can never name an entity."""

import re

from oven.linking.english import english
from oven.schemas.reasons import Reason
from oven.schemas.text import normalize

_COLOURS = frozenset(
    [
        "beige",
        "black",
        "blond",
        "blonde",
        "blue",
        "brown",
        "gray",
        "green",
        "grey",
        "maroon",
        "pink",
        "purple",
        "red",
        "tan",
        "teal",
        "white",
        "yellow",
    ]
)
_COLOUR_GLUE = frozenset(["and", "dark", "light", "bright", "pale"])


def non_entity_reason(answer: str, question: str) -> Reason | None:
    words, asked = normalize(answer).split(), normalize(question)
    if not words:
        return Reason.NO_ANSWER
    if words in (["yes"], ["no"]):
        return Reason.YES_NO
    if re.search(r"\bhow (many|much)\b", asked) or all(map(english().is_number, words)):
        return Reason.NUMBER
    if re.search(r"\b(what|which)( is the| are the)? colou?rs?\b", asked) or (
        set(words) - _COLOUR_GLUE <= _COLOURS and set(words) & _COLOURS
    ):
        return Reason.COLOUR
    return None
