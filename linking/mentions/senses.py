"""Choosing which WordNet sense of a name is meant. That gives its type and its other names."""

import math
from collections.abc import Set

from oven.linking.lexicon import english, wordnet
from oven.linking.lexicon.entity_types import TYPE, fit, types_named
from oven.linking.lexicon.wordnet import Sense
from oven.linking.mentions.parsed import FROM_WORDNET, Form, Parsed
from oven.linking.search.spelling import listed_phrase
from oven.schemas.text import bare_name

_MIN_GLOSS_OVERLAP = 0.3
_MAX_OTHER_NAMES, _MAX_SENSES, _MAX_GLOSS_WORDS = 8, 3, 10
_WHOLE = {"", "trimmed", "reordered", "implied"}


def with_label_sense(parsed: Parsed) -> Parsed:
    """With the sense that the label's gloss or kind picks out, if there is one."""
    if parsed.family == "name":
        return parsed
    plain = [form.normal for form in parsed.forms if form.edits in _WHOLE and not form.synonym]
    name = next(filter(wordnet.senses, plain), None)
    if not name and plain and parsed.family == "label" and (name := listed_phrase(plain[0])):
        parsed = parsed._replace(forms=(*parsed.forms, Form(name, "respelt")))
    if not name:
        return parsed
    senses = wordnet.senses(name)
    context = set(english.content_words(parsed.context)) - set(english.content_words(name))
    if parsed.family == "gloss":
        best = max(senses, key=lambda sense: len(sense.words & context))
        agrees = len(best.words & context) >= max(_MIN_GLOSS_OVERLAP * len(context), 1)
        return with_sense(parsed._replace(wanted=best.types), name, [best]) if agrees else parsed
    fitting = [sense for sense in senses if sense.is_visible]
    if parsed.wanted:  # a scene may also be any thing that is not alive
        others = types_named("device furniture") * (parsed.wanted == TYPE["building"])
        near = [sense for sense in fitting if others and not sense.types & ~others]
        fitting = [sense for sense in fitting if fit(parsed.wanted, sense.types) > 0] or near
    usual = wordnet.usual_in_photos(name)
    fitting.sort(key=lambda sense: (sense is not usual, -len(sense.words & context)))
    return with_sense(parsed, name, fitting[: _MAX_SENSES if parsed.wanted else 1])


def answer_sense(name: str, asked: str, wanted: int, context: Set[str]) -> Sense | None:
    """The sense that suits what is asked for, the question's other words, and a photo."""

    def suits(numbered: tuple[int, Sense]) -> float:
        place, sense = numbered
        return (
            8 * (asked in sense.lineage[1:])
            + 4 * sense.is_visible
            + 2 * fit(wanted, sense.types)
            + len(sense.words & context)
            + 2 * (sense is usual)
            - 0.3 * math.log1p(place)
        )

    usual, senses = wordnet.usual_in_photos(name), wordnet.senses(name)
    return max(enumerate(senses), key=suits)[1] if senses else None


def with_sense(parsed: Parsed, name: str, fitting: list[Sense]) -> Parsed:
    """`fitting` has the senses of `name` that may be meant, the likeliest first."""
    if not fitting:
        return parsed
    known, forms = {form.normal for form in parsed.forms}, []
    for sense in fitting:
        edits = (
            "wordnet"
            + " unsure_sense" * (len(fitting) > 1)
            + " later_sense" * (sense is not fitting[0])
        )
        forms += [
            Form(normal, f"{edits} {marks}".strip(), FROM_WORDNET, common)
            for normal, marks, common in _other_names(sense)
            if normal not in known and (normal not in name.split()[1:] or "only" in marks)
        ]
    if " " not in name:  # 'bowler' is a bowler hat, and 'monitor' a computer monitor
        forms += _compounds(english.stem(name), fitting[0])
    rivals = tuple(sense for sense in wordnet.senses(name) if sense is not fitting[0])
    return parsed._replace(forms=(*parsed.forms, *forms), sense=fitting[0], rival_senses=rivals)


def _compounds(word: str, sense: Sense) -> list[Form]:
    words = dict.fromkeys(english.content_words(sense.text)[:_MAX_GLOSS_WORDS])
    return [
        *(Form(f"{word} {head}", "with_its_class") for head in sense.lineage[:_MAX_OTHER_NAMES]),
        *(Form(f"{other} {word}", "with_gloss_word") for other in words),
    ]


@english.remembered
def _other_names(sense: Sense) -> list[tuple[str, str, bool]]:
    found = [(name.lower(), "taxon_of_sense", False) for name in sense.taxon]
    for name in sense.names[:_MAX_OTHER_NAMES]:
        meanings = wordnet.offsets(normal := bare_name(name))
        marks = {
            "scientific": english.is_scientific_name(name),
            "only_meaning": len(meanings) == 1,
            "rarer_meaning": meanings[:1] != [sense.offset],
        }
        found.append((normal, " ".join(mark for mark in marks if marks[mark]), True))
    return found
