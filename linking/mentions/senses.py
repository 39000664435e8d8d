"""Choosing which dictionary sense of a mention's name is meant."""

import dataclasses
import math

from oven.linking.lexicon import entity_types as sorts
from oven.linking.lexicon.english import english
from oven.linking.lexicon.wordnet import Sense, dictionary
from oven.linking.mentions.parsed import Form, Reading, literal_forms
from oven.linking.mentions.phrases import as_food
from oven.linking.ranker.encoder import Encoder
from oven.linking.ranker.texts import query_text
from oven.linking.search.spelling import listed_phrase

_MIN_GLOSS_OVERLAP = 0.3
_MAX_OTHER_NAMES, _MAX_SENSES = 8, 3
_RARELY_AN_ANIMAL, _MOSTLY_AN_ANIMAL, _WORTH_OF_USE = 2, 16, 0.04


def with_sense(reading: Reading, encoder: Encoder | None = None) -> Reading:
    """The reading, with the sense that its gloss, kind or question picks out, if any."""
    if reading.regime in ("name", "named_answer") or not (form := _listed_form(reading)):
        return reading
    senses = dictionary().senses(form.normal)
    fitting = _fitting(senses, reading)
    traits = dict(reading.traits)
    if reading.regime == "answer" and not senses[0].is_visible:
        traits["mostly_abstract" if fitting else "only_abstract"] = 1.0
    if not fitting:
        return dataclasses.replace(reading, traits=traits)
    if reading.regime == "answer":
        fitting = _animal_or_artifact(fitting, reading, encoder)
    sense = fitting[0]
    if reading.asked:
        traits[
            "sense_is_as_asked" if reading.asked in sense.ancestors else "sense_is_not_as_asked"
        ] = 1.0
    sure = reading.regime == "gloss" or len(fitting) == 1
    known = {own.normal for own in reading.forms}
    others = [
        other
        for meant in fitting[: _MAX_SENSES if reading.regime == "label" else 1]
        for other in _other_names(meant, form, sure, meant is sense, reading)
        if other.normal not in known
    ]
    glossed = reading.regime == "label" and reading.query and len(reading.context) < 3
    return dataclasses.replace(
        reading,
        sense=sense,
        rival_senses=[other for other in senses if other not in (fitting[:1] if sure else fitting)],
        other_names=others,
        wanted=sense.sorts if reading.regime == "gloss" else reading.wanted,
        query=query_text(reading.name, after=sense.gloss) if glossed and sure else reading.query,
        traits=traits,
    )


def _listed_form(reading: Reading) -> Form | None:
    """The first form that the dictionary has, or else has but for a slip."""
    plain = [f for f in reading.forms if set(f.edits) <= {"trimmed", "reordered"} and not f.synonym]
    cuts = [cut for cut in reading.cuts if cut.edits[0] in ("trimmed", "cut_modifier", "implied")]
    for form in (*plain, *cuts):
        if dictionary().senses(form.normal):
            return form
    if plain and reading.regime == "label" and reading.may_be_misspelt:
        name = listed_phrase(plain[0].normal)
        return plain[0].edited(name, "respelt") if name else None
    return None


def _other_names(sense: Sense, form: Form, sure: bool, first: bool, reading: Reading) -> list[Form]:
    edits = ("dictionary", *["unsure_sense"] * (not sure), *["later_sense"] * (not first))
    forms = [Form(name.lower(), -1, (*edits, "taxon_of_sense"), False) for name in sense.taxon]
    for name in sense.names[:_MAX_OTHER_NAMES]:
        normal = literal_forms(name)[0].normal
        meanings = dictionary().senses(normal)
        if normal in form.normal.split() and not _always_like(sense, meanings):
            continue  # a baseball diamond is called a diamond, but that word means other things
        marks = {
            "scientific": english().is_scientific_name(name),
            "has_no_other_meaning": len(meanings) == 1,
            "has_a_commoner_meaning": meanings[:1] != [sense],
        }
        forms.append(Form(normal, -1, (*edits, *(mark for mark in marks if marks[mark]))))
        if reading.wanted == {"food"}:
            forms += [f._replace(synonym=-1, edits=(*edits, *f.edits)) for f in as_food(normal)]
    return [other for other in forms if other.normal != form.normal or "respelt" in form.edits]


def _always_like(sense: Sense, meanings: list[Sense]) -> bool:
    return meanings == [sense] or all(other.sorts & sense.sorts for other in meanings)


def _fitting(senses: list[Sense], reading: Reading) -> list[Sense]:
    """The senses that may be meant, likeliest first."""
    own = set(english().content_words(reading.name.lower()))
    context = reading.context.keys() - own

    def shared(sense: Sense) -> int:
        return len(sense.words & context)

    if reading.regime == "gloss":
        best = max(senses, key=shared)
        return [best] * (shared(best) >= max(_MIN_GLOSS_OVERLAP * len(context), 1))
    visible = [sense for sense in senses if sense.is_visible]
    fitting = [sense for sense in senses if reading.asked in sense.ancestors] or [
        sense for sense in visible if sorts.fit(reading.wanted, sense.sorts) > 0
    ]
    if reading.regime == "label" and reading.wanted:  # a scene may be any thing that is not alive
        near = [sense for sense in visible if sense.sorts <= {"device", "furniture"}]
        return fitting or near * ("building" in reading.wanted)
    return sorted(fitting or visible, key=lambda sense: -shared(sense))


def _animal_or_artifact(
    senses: list[Sense], reading: Reading, encoder: Encoder | None
) -> list[Sense]:
    """A bat, a mouse and a crane are animals first in the dictionary, but seldom in photos."""
    first, word = senses[0], english().stem(reading.name)
    artifacts = [sense for sense in senses if sense.is_artifact]
    if not artifacts or not first.sorts & sorts.ANIMALS or reading.wanted & sorts.LIVING:
        return senses
    uses = dictionary().uses
    if uses(word, first) >= _MOSTLY_AN_ANIMAL:
        return senses
    if encoder is None:
        return senses if uses(word, first) > _RARELY_AN_ANIMAL else artifacts + senses
    question = reading.query.partition(" [")[0]
    suits = [encoder.similarity(question, sense.gloss) for sense in (first, *artifacts)]
    suits[0] += _WORTH_OF_USE * math.log1p(uses(word, first))
    best = (first, *artifacts)[suits.index(max(suits))]
    return [best, *(sense for sense in senses if sense is not best)]
