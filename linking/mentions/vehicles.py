"""Parsing the names of cars and aircraft, which hold more than the model."""

import re

from oven.linking.lexicon.entity_types import MAKERS
from oven.linking.mentions.parsed import Form
from oven.schemas.text import normalize

_YEAR = re.compile(r"\b(?:19|20)\d\d$|^(?:19|20)\d\d\b")
_BODY_STYLE = re.compile(
    r"(?i) (?:(?:crew|regular|extended|quad|club|double|super) ?cab|(?:cargo|passenger) "
    r"van|sedan|saloon|coupe|convertible|conv\.|hatchback|wagon|estate|suv|van|minivan)(?!\w)"
)
# What a range is named after: the 3 of '320i', and the F of 'F-150'.
_RANGE_OF_MODEL = re.compile(r"\d(?=\d\d\D*$|$)|[A-Z]{1,3}(?=-?\d|$)")
_AIRCRAFT_SERIES = re.compile(
    r"(?<=\d)(?:-\d{2,4}[A-Z]*|[A-Z]\d?(?:/[A-Z])?)$|(?<=\d{3})-\d$|"
    r"(?<=[a-z]{3}) (?:Mk\.? ?\w+|[A-Z]{1,3}\.?\d{1,2}[A-Z]?)$"
)


def car(names: list[str], forms: list[Form]) -> tuple[list[Form], str]:
    """More forms, and the make. The year and the body style say nothing about the model."""
    words = _BODY_STYLE.sub("", _YEAR.sub("", names[0])).split()
    length = 2 if len(words) > 1 and normalize(" ".join(words[:2])) in MAKERS["car"] else 1
    make, rest = " ".join(words[:length]), words[length:]
    more = [_proper(" ".join(words), "trimmed")] * bool(rest)
    for end in range(1, len(rest)):
        more.append(_proper(" ".join([make, *rest[:end]]), "cut_trim" + " long_part" * (end > 1)))
    if len(rest) > 1 and all(word.isalpha() for word in rest):
        more.append(_proper(" ".join(rest), "without_make"))  # a make within a make
    for name in [match[0] for word in rest[:2] if (match := _RANGE_OF_MODEL.match(word))][:1]:
        more += [_proper(f"{make} {name} {word}", "range_of_model") for word in ("series", "class")]
    if len(words) <= 2 and normalize(make) not in MAKERS["car"]:  # 'Golf' is the Volkswagen
        more += [_proper(" ".join([maker, *words]), "with_make") for maker in MAKERS["car"]]
    return forms + more, make


def aircraft(names: list[str], forms: list[Form]) -> tuple[list[Form], str]:
    """'707-320' is a series of the 707. Names come finest first, so later ones are trimmed."""
    models = [_AIRCRAFT_SERIES.sub("", name) for name in names[:2]]
    forms = [f._replace(synonym=0, edits="trimmed") if f.synonym > 1 else f for f in forms]
    return forms + [_proper(model, "trimmed") for model in models if model not in names], ""


def _proper(name: str, edit: str) -> Form:
    return Form(normalize(name), edit, common=False)
