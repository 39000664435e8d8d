"""Parsing a class label: its synonyms, and the structure that labels of its kind have."""

import re

from oven.linking.lexicon import english, wordnet
from oven.linking.lexicon.entity_types import LIVING, NAMED, TYPE, common_types, fit, types_of_kind
from oven.linking.lexicon.lists import WORDS
from oven.linking.lexicon.wordnet import Sense
from oven.linking.mentions import vehicles
from oven.linking.mentions.numbers import is_class_number
from oven.linking.mentions.parsed import (
    Form,
    Parsed,
    heads,
    literal_forms,
    with_company_words,
    with_variants,
)
from oven.linking.mentions.senses import with_label_sense
from oven.schemas.reasons import Reason
from oven.schemas.records import Mention
from oven.schemas.text import normalize, split_qualifier

_MAX_SYNONYMS, _MAX_WORDS, _SAME_ROOT = 12, 6, 7
_VIEWPOINT = re.compile(r" (?:indoor|outdoor|exterior|interior)\b.*|^(?:wo)?mens | (?:wo)?men$")
_SYNONYM = re.compile(r"(?:\([^()]*\)|[^,])+")
# 'Bengal' of the kind cat is Bengal cat, but 'fish' of the kind food is no Fish food.
_NEVER_IN_A_TITLE = {"", "food", "scene", "sport", "animal", "organism"}
_RANK = re.compile(r" (?:subsp|ssp|var|f)\.(?= )|×")


def synonyms(label: Mention) -> list[str]:
    """The comma of 'Mallard (male, female)' parts none."""
    text = label.text.replace("_", " ").strip()
    if normalize(label.kind) == "landmark" or "," not in text:
        return [text]
    return [name.strip() for name in _SYNONYM.findall(text)] or [text]


def parse_label(mention: Mention) -> Parsed | Reason:
    text, kind = mention.text.replace("_", " ").strip(), normalize(mention.kind)
    if normalize(text) in WORDS["placeholder"] and not mention.context and kind != "landmark":
        return Reason.NO_ANSWER
    names = synonyms(mention)
    names = [name for name in names if normalize(name) and not is_class_number(name, kind)]
    if not (names := names[:_MAX_SYNONYMS]):
        return Reason.NUMBER if normalize(text) else Reason.NO_ANSWER
    name, qualifier = split_qualifier(names[0])
    context = normalize(f"{kind} {qualifier} {mention.context}")
    wanted = types_of_kind(kind) if kind else common_types(english.content_words(context))
    proper = kind in ("car", "aircraft") or bool(wanted & NAMED)
    forms = []
    for number, synonym in enumerate(names):
        if _is_taxon(synonym, wanted if kind else 0) or synonym == mention.taxon_name:
            forms += _taxon_forms(synonym, number)
        else:
            forms += literal_forms(synonym, number, False if proper else None)
    family = "name" if proper else "gloss" if mention.context and not kind else "label"
    parsed = Parsed(family, name, (), wanted, context, may_be_misspelt=not proper)  # type: ignore[arg-type]
    if len(names) > 1 and not mention.context:  # 'Paris, Texas' and 'Bear, polar' are one name
        forms.append(Form(normalize(text), "with_comma", 0, False))
        forms += [Form(normalize(f"{names[1]} {names[0]}"), "with_comma")] * (len(names) == 2)
    if len(names) == 1 and "scientific" in forms[0].edits:
        # One letter tells two species apart.
        parsed = parsed._replace(wanted=wanted or LIVING, broader=(name.split()[0],))
        return parsed._replace(forms=tuple(forms), may_be_misspelt=False)
    if kind in ("car", "aircraft"):
        forms, make = (vehicles.car if kind == "car" else vehicles.aircraft)(names, forms)
        parsed = parsed._replace(broader=(make,) if make else ())
    elif kind == "landmark":  # 'St Peter, Claydon' is one of many, so the place must confirm it
        short, *places = re.split(r",| \(", text)
        forms += [Form(normalize(short), "cut_place", 0, False)] * bool(places)
        parsed = parsed._replace(context=normalize(" ".join(places)) or context)
    elif wanted == TYPE["organisation"]:
        forms += with_company_words(normalize(name))
    else:
        plain = _VIEWPOINT.sub("", normalize(name))
        forms += [Form(plain, "trimmed")] * (plain != normalize(names[0]))
        forms += _phrase_forms(plain.split(), wanted) if family == "label" else []
        forms += [Form(f"{plain} {kind}", "with_kind")] * (kind not in _NEVER_IN_A_TITLE)
        parsed = parsed._replace(broader=heads(plain))
    parsed = with_label_sense(parsed._replace(forms=tuple(forms)))
    return parsed._replace(forms=tuple(with_variants(parsed.forms)))


def _is_taxon(name: str, wanted: int) -> bool:
    plain = " ".join(_RANK.sub("", name).split())
    if wanted and not wanted & ~LIVING and re.fullmatch(r"[A-Z][a-z]+(?: [a-z-]+){1,3}", plain):
        words = normalize(plain).split()  # both words of 'Sedum album' are English ones too
        return not english.is_known(words[-1]) or bool(wordnet.offsets(f"genus {words[0]}"))
    return english.is_scientific_name(plain)


def _taxon_forms(name: str, synonym: int) -> list[Form]:
    """A subspecies without an entity takes its species, which is what the questions ask for."""
    genus, *epithets = normalize(_RANK.sub("", name)).split()
    names = (normalize(name), " ".join([genus, *epithets]), " ".join([genus, "x", *epithets]))
    forms = [Form(normal, "scientific", synonym) for normal in dict.fromkeys(names)]
    if len(epithets) > 1 and "-" not in name:
        # 'Canis lupus familiaris' is no wolf, but 'Canis familiaris'.
        species = epithets[-1] if epithets[-1] in WORDS["domestic"] else epithets[0]
        forms.append(Form(f"{genus} {species}", "scientific trimmed", synonym))
    return forms


def _phrase_forms(words: list[str], wanted: int) -> list[Form]:
    """'Pita bread' is Pita, since its definition says the rest. 'Beet salad' is not Salad."""
    forms = [Form(f"{' '.join(words)} as food", "as_food")] * (wanted == TYPE["food"])
    if not 1 < len(words) <= _MAX_WORDS:
        return forms
    if wanted & TYPE["building"]:  # lists of scenes have 'stadium baseball'
        forms.append(Form(" ".join([words[-1], *words[:-1]]), "reordered"))
    for sense in _fitting(words[-1], wanted)[:1]:  # 'wine shop' is 'wine store'
        others = [name for name in sense.names[:_MAX_WORDS] if name.islower() and name != words[-1]]
        forms += [Form(" ".join([*words[:-1], name]), "other_head") for name in others]
    if wordnet.senses(" ".join(words)):
        return forms  # a corn poppy is no corn
    for place in range(1, len(words)):
        front, back = " ".join(words[:place]), " ".join(words[place:])
        if edit := _edit_for_front(front, back, wanted):
            forms.append(Form(front, edit + " long_part" * (place > 1)))
        if _implies(back, front, wanted):
            forms.append(Form(back, "implied"))
        elif " " in back and not wanted & LIVING:  # another epithet makes another species
            forms.append(Form(back, "cut_left"))
    return forms


def _fitting(noun: str, wanted: int) -> list[Sense]:
    return [s for s in wordnet.senses(noun) if s.is_visible and fit(wanted, s.types) >= 0][:2]


def _implies(part: str, rest: str, wanted: int) -> bool:
    """Words are compared by their start, so that 'electrical' meets 'electricity'."""
    needed = {english.stem(word)[:_SAME_ROOT] for word in rest.split()}
    things = (s for s in _fitting(part, wanted) if s.file != wordnet.LOCATION)  # Pisa is no tower
    said = ((*sense.words, *sense.lineage) for sense in things)
    return any(needed <= {word[:_SAME_ROOT] for word in words} for words in said)


def _edit_for_front(front: str, back: str, wanted: int) -> str | None:
    def may_be(noun: str) -> bool:
        return any(fit(wanted, sense.types) > 0 for sense in wordnet.senses(noun)[:1])

    if wanted and not may_be(back):
        if _implies(front, back, wanted):
            return "implied"
        # Lists of scenes put the noun first, as in 'desert sand'.
        return (
            "cut_qualifier"
            if wanted & TYPE["building"] and may_be(front)
            else "cut_right" * (not wanted & LIVING)
        )
    # Miso is for soup and is none, so a mention in the definition is not enough here.
    if any(english.stem(back) in sense.lineage for sense in _fitting(front, wanted)):
        return "implied"
    # WordNet lacks many dishes, whose labels still end with what they are.
    if not wordnet.senses(front) and (" " in front or not english.is_known(front)):
        return "cut_class" if common_types([english.stem(back)]) else "cut_right"
    return "cut_right" if may_be(front) else None
