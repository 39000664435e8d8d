"""Reading the names of cars and aircraft, which hold more than the model."""

import re

from oven.linking.mentions.parsed import Form, Reading
from oven.schemas.text import normalize

_YEAR = re.compile(r"\b(?:19|20)\d\d$|^(?:19|20)\d\d\b")
_BODY_STYLE = re.compile(
    r"(?i) (?:(?:crew|regular|extended|quad|club|double|super) ?cab|(?:cargo|passenger) "
    r"van|sedan|saloon|coupe|convertible|conv\.|hatchback|wagon|estate|suv|van|minivan)(?!\w)"
)
_TWO_WORD_MAKES = re.compile(
    r"(?i)(?:alfa romeo|am general|aston martin|de tomaso|great wall|land rover|mercedes benz|"
    r"rolls royce) "
)
# What a range is named after: the 3 of '320i', and the F of 'F-150'.
_RANGE_OF_MODEL = re.compile(r"\d(?=\d\d\D*$|$)|[A-Z]{1,3}(?=-?\d|$)")
_AIRCRAFT_SERIES = re.compile(
    r"(?<=\d)(?:-\d{2,4}[A-Z]*|[A-Z]\d?(?:/[A-Z])?)$|(?<=\d{3})-\d$|"
    r"(?<=[a-z]{3}) (?:Mk\.? ?\w+|[A-Z]{1,3}\.?\d{1,2}[A-Z]?)$"
)


def read_car(reading: Reading, names: list[str]) -> None:
    """The year and the body style say nothing about the model, and the trim little."""
    model = _BODY_STYLE.sub("", _YEAR.sub("", names[0])).strip()
    words = model.split()
    length = 2 if _TWO_WORD_MAKES.match(model) else 1
    make, rest = " ".join(words[:length]), words[length:]
    if rest:
        reading.forms.append(_proper(model, "trimmed"))
    reading.cuts = [
        _proper(" ".join([make, *rest[:end]]), "cut_trim") for end in range(len(rest) - 1, 0, -1)
    ]
    if len(rest) > 1 and all(word.isalpha() for word in rest):
        reading.cuts.insert(0, _proper(" ".join(rest), "without_make"))  # a make within a make
    ranges = [match[0] for word in rest[:2] if (match := _RANGE_OF_MODEL.match(word))]
    reading.cuts += [
        _proper(f"{make} {name} {word}", "range_of_model")
        for name in ranges[:1]
        for word in ("series", "class")
    ]
    reading.name, reading.broader = model or reading.name, [make]
    reading.may_be_misspelt = False


def read_aircraft(reading: Reading, names: list[str]) -> None:
    """'707-320' is a series of the 707. Names come finest first, so later ones are cuts."""
    later = [form for form in reading.forms if form.synonym > 1]
    reading.forms = [form for form in reading.forms if form.synonym <= 1]
    for name in names[:2]:
        if (model := _AIRCRAFT_SERIES.sub("", name)) != name:
            reading.cuts.append(_proper(model, "trimmed"))
    reading.cuts += [form._replace(synonym=0, edits=("trimmed",)) for form in later]
    reading.may_be_misspelt = False
    reading.may_lack_its_maker = True


def _proper(name: str, edit: str) -> Form:
    return Form(normalize(name), 0, (edit,), common=False)
