"""Telling numbers from names. Wikipedia has an article on nearly every number, mostly as a year."""

import re

from oven.linking.lexicon.entity_types import TYPE, types_of_kind
from oven.linking.lexicon.lists import WORDS
from oven.schemas.text import normalize

ADVICE = (
    "A label that is only a class number names no entity. Put each class's name or QID in the "
    "source, or list the numbers with their QIDs in `linking.overrides`."
)
_NUMBERED = re.compile(r"(\D*?) ?\d[\d ]*")
_JOINED = re.compile(r"\d+(?:[-/]\d+)+")  # 9/11, 707-320
_AIRCRAFT_MODEL = re.compile(r"[1-9]\d{2,3}")
_LOCOMOTIVES = re.compile(r"\b(?:locomotive|train)s?\b")


def is_class_number(label: str, kind: str) -> bool:
    """Whether it only numbers a class, as '3', '007', '1.0', 'class_3' and 'plant 3' do."""
    numbered = _NUMBERED.fullmatch(normalize(label))
    if not numbered or _JOINED.fullmatch(label):
        return False
    words = set(numbered[1].split())
    if types_of_kind(kind) & TYPE["aircraft"] and _AIRCRAFT_MODEL.fullmatch(label):
        return False
    if words == {"class"} and label[5:6] == " " and _LOCOMOTIVES.search(kind):
        return False  # 'Class 37' is their real name
    is_short_for_class = bool(re.fullmatch(r"c_?\d+", label))  # but C-5 and C4 are names
    return is_short_for_class or words <= WORDS["class"] | set(kind.split())
