"""Reading a class label: its synonyms, and the structure that labels of its kind have."""

import re
from collections.abc import Callable

from oven.linking.lexicon import entity_types as sorts
from oven.linking.lexicon.english import english
from oven.linking.lexicon.wordnet import dictionary
from oven.linking.mentions import phrases, vehicles
from oven.linking.mentions.numbers import is_class_number
from oven.linking.mentions.parsed import Form, Reading, context_of, literal_forms
from oven.linking.ranker.texts import query_text
from oven.schemas.reasons import Reason
from oven.schemas.records import Mention
from oven.schemas.text import normalize, split_qualifier

_MAX_SYNONYMS = 12
_SCENE_PATH = re.compile(r"/?[a-z]/([\w-]+)(?:/([\w-]+))?")
_VIEWPOINT = re.compile(r"(?i) (?:indoor|outdoor|exterior)\b.*")
_CONTESTANTS = re.compile(r"(?i)^(?:wo)?men'?s | (?:wo)?men$")
_RANK = re.compile(r" (?:subsp|ssp|var|f)\.(?= )")


def read_label(mention: Mention, is_name: Callable[[str], bool]) -> Reading | Reason:
    """`is_name` tells whether the knowledge base has a name, such as one that holds a comma."""
    text, kind = mention.text.strip(), normalize(mention.kind)
    path = _SCENE_PATH.fullmatch(text)
    if path:
        text = " ".join(filter(None, path.groups()))
    text = text.replace("_", " ")
    whole = (
        kind == "landmark" or "," not in text or (not mention.context and is_name(normalize(text)))
    )
    names = [text] if whole else [n.strip() for n in text.split(",") if n.strip()][:_MAX_SYNONYMS]
    names = [name for name in names or [text] if not is_class_number(name, kind)]
    if not names:
        return Reason.NUMBER
    name, qualifier = split_qualifier(names[0])
    setting = " ".join(filter(None, (kind, qualifier, mention.context)))
    reading = Reading(
        regime="gloss" if mention.context and not kind else "label",
        name=name,
        forms=[form for n, name in enumerate(names) for form in literal_forms(name, n)],
        query=query_text(", ".join([name, *names[1:3]]), after=setting) if setting else "",
        context=context_of(setting),
        wanted=sorts.sorts_of_kind(kind),
        traits={"synonyms": min(len(names) - 1, 3) / 3},
    )
    if not kind:
        reading.wanted = sorts.common_sorts(reading.context)
    if kind in _READERS or reading.wanted & sorts.NAMED:
        reading.regime = "name"
        reading.forms = [f for n, name in enumerate(names) for f in literal_forms(name, n, False)]
    scientific = [n for n, name in enumerate(names) if _is_taxon(name, reading.wanted, kind)]
    reading.forms = [
        form.edited(form.normal, "scientific") if form.synonym in scientific else form
        for form in reading.forms
    ]
    if scientific == [0] and len(names) == 1:
        _read_taxon(reading, names[0])
    elif path:
        _read_scene_path(reading, *(normalize(step or "") for step in path.groups()))
    else:
        _READERS.get(kind, _read_phrase)(reading, names)
    return reading


def _is_taxon(name: str, wanted: sorts.Sorts, kind: str) -> bool:
    plain = " ".join(_RANK.sub("", name).replace("×", " ").split())
    if kind and kind != "flower" and wanted and wanted <= sorts.LIVING:
        words = normalize(plain).split()
        # Both words of 'Sedum album' are English ones too.
        return bool(re.fullmatch(r"[A-Z][a-z]+(?: [a-z-]+){1,3}", plain)) and (
            not all(map(english().is_known, words))
            or bool(dictionary().senses(f"genus {words[0]}"))
        )
    return english().is_scientific_name(plain)


def _read_taxon(reading: Reading, text: str) -> None:
    """A subspecies without an entity takes its species, which is what the questions ask for."""
    genus, *epithets = _RANK.sub("", text).replace("×", " ").split()
    names = [f"{genus} {' '.join(epithets)}", f"{genus} x {' '.join(epithets)}"]
    reading.forms += [Form(normalize(name), 0, ("scientific",)) for name in names]
    if len(epithets) > 1:
        reading.cuts = [Form(normalize(f"{genus} {epithets[0]}"), 0, ("scientific", "trimmed"))]
    reading.wanted = reading.wanted or sorts.LIVING
    reading.broader = [genus]
    reading.may_be_misspelt = False  # one letter tells two species apart


def _read_scene_path(reading: Reading, main: str, detail: str) -> None:
    """'/s/stadium/baseball' is a baseball stadium, and failing that a stadium."""
    reading.wanted = reading.wanted or sorts.sorts_of_kind("scene")
    if _VIEWPOINT.match(f" {detail}") or detail == "interior":
        reading.forms, reading.name, detail = [Form(main)], main, ""
    if not detail:
        _read_phrase(reading, [main])
    else:
        reading.forms.append(Form(f"{detail} {main}"))
        reading.cuts = [Form(detail, 0, ("trimmed",))] * (" " in detail and " " not in main)
        reading.cuts.append(Form(main, 0, ("trimmed",)))
    reading.broader = _heads(main)


def _read_phrase(reading: Reading, names: list[str]) -> None:
    """'lobster roll sandwich' may be 'lobster roll', and 'beet salad' is some salad."""
    for number, name in enumerate(names):
        plain = _CONTESTANTS.sub("", _VIEWPOINT.sub("", split_qualifier(name)[0]))
        if plain != name:
            reading.forms += [f.edited(f.normal, "trimmed") for f in literal_forms(plain, number)]
    words = normalize(_VIEWPOINT.sub("", reading.name)).split()
    if words[1:][-1:] == ["interior"] and not phrases.is_a_vehicle(" ".join(words[:-1])):
        words.pop()  # but a car's interior is no car
        reading.forms.append(Form(" ".join(words), 0, ("trimmed",)))
    if reading.regime == "label" and len(words) > 1:
        reading.forms.append(Form(" ".join([words[-1], *words[:-1]]), 0, ("reordered",)))
        reading.forms += phrases.with_other_heads(words, reading.wanted)
        reading.cuts += phrases.parts_of(words, reading.wanted)
    if reading.wanted == {"food"} and words:
        reading.forms += phrases.as_food(" ".join(words))
    reading.broader = _heads(" ".join(words))


def _read_landmark(reading: Reading, names: list[str]) -> None:
    """'St Peter, Claydon' is one of many, so its name alone needs the place to be confirmed."""
    name, *places = re.split(r",| \(", names[0])
    if places:
        reading.cuts = [Form(normalize(name), 0, ("cut_place",), common=False)]
        reading.context = context_of(*places) | dict.fromkeys(reading.context, 0.3)
    reading.may_be_misspelt = False


def _heads(normal: str) -> list[str]:
    words = normal.split()
    return [" ".join(words[start:]) for start in range(1, len(words))]


_READERS = {
    "car": vehicles.read_car,
    "aircraft": vehicles.read_aircraft,
    "landmark": _read_landmark,
}
