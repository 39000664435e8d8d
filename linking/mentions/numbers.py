"""Telling numbers from names. Wikipedia has an article on nearly every number, mostly as a year."""

import re

from oven.linking.lexicon import entity_types as sorts
from oven.linking.lexicon.english import word_set
from oven.linking.mentions.parsed import Form, Reading
from oven.linking.ranker.profiles import Profile
from oven.schemas.text import normalize

ADVICE = (
    "A label that is only a class number names no entity. Put each class's name or QID in the "
    "source, or list the numbers with their QIDs in `linking.overrides`."
)
_WORDS_FOR_A_CLASS = word_set(
    """cat category class classid cls cluster folder group id idx index label lbl no nr num number
    species target"""
)
_NUMBERED = re.compile(r"(\D*?) ?\d[\d ]*")
_JOINED = re.compile(r"\d+(?:[-/]\d+)+")  # 9/11, 707-320
_AIRCRAFT_MODEL = re.compile(r"[1-9]\d{2,3}")
_LOCOMOTIVES = re.compile(r"\b(?:locomotive|train)s?\b")
_NUMBER = re.compile(r"\d[\d ]*(?:s|st|nd|rd|th)?")
_ARTICLE_ON_A_NUMBER = re.compile(r"(?:AD )?\d+(?: AD| BC| \((?:number|year)\))?")


def is_class_number(label: str, kind: str) -> bool:
    """Whether it only numbers a class, as '3', '007', '1.0', 'class_3' and 'plant 3' do."""
    numbered = _NUMBERED.fullmatch(normalize(label))
    if not numbered or _JOINED.fullmatch(label):
        return False
    words = set(numbered[1].split())
    if "aircraft" in sorts.sorts_of_kind(kind) and _AIRCRAFT_MODEL.fullmatch(label):
        return False
    if words == {"class"} and label[5:6] == " " and _LOCOMOTIVES.search(kind):
        return False  # 'Class 37' is their real name
    is_short_for_class = bool(re.fullmatch(r"c_?\d+", label))  # but C-5 and C4 are names
    return is_short_for_class or words <= _WORDS_FOR_A_CLASS | set(kind.split())


def shares_only_a_number(profile: Profile, form: Form, reading: Reading) -> bool:
    """The plate 'omp 861' is neither the year nor an album of that name, and a 747 is no year."""
    if _NUMBER.fullmatch(form.normal):
        if "aircraft" in reading.wanted:
            return sorts.fit(reading.wanted, profile.sorts) < 1
        if form.edits:
            return True
    title = profile.entity.title
    if not _ARTICLE_ON_A_NUMBER.fullmatch(title):
        return False
    in_full = form.normal == normalize(title) and not title.isdecimal()  # 'AD 79'
    return bool(form.edits) or not (in_full or form.normal.replace(" ", "").isalpha())
