"""The evidence for and against a candidate, as named numbers. Those that are zero are left out."""

import functools
import math
from collections.abc import Set

from oven.linking.lexicon import entity_types as sorts
from oven.linking.lexicon.english import english
from oven.linking.lexicon.wordnet import dictionary
from oven.linking.mentions.parsed import Features, Reading
from oven.linking.ranker.candidates import Candidate
from oven.linking.ranker.encoder import Encoder
from oven.linking.ranker.profiles import Profile
from oven.linking.search.names import NameKind
from oven.schemas.text import normalize

# A redirect is Wikipedia's choice of what a name mostly means, so it is more than an alias.
_NAME_FEATURES: dict[NameKind, Features] = {
    NameKind.TITLE: {"title": 1.0},
    NameKind.QUALIFIED_TITLE: {"qualified_title": 1.0},
    NameKind.REDIRECT: {"title": 0.5, "alias": 0.5},
    NameKind.ALIAS: {"alias": 1.0},
    NameKind.LEAD: {"alias": 1.0},
    NameKind.LATER_IN_LEAD: {"alias": 1.0},
}


def describe(candidate: Candidate, reading: Reading) -> Features:
    """All features that need no encoder."""
    profile, form, kind = candidate.profile, candidate.form, candidate.kind
    features = dict.fromkeys(form.edits, 1.0)
    if kind is None:
        features |= _shared_words(candidate, reading)
    else:
        features |= _name_match(profile, kind, form.normal, form.common)
        features |= _synonym_match(candidate, reading)
    # Wikidata numbered the best-known things first, which helps where popularity is unknown.
    features["late_qid"] = min(max(math.log10(profile.entity.qid) - 5, -1), 3) / 3
    features |= _fit(profile, reading)
    features["alias_unconfirmed"] = reading.may_lack_its_maker * min(
        features.get("alias", 0), features["name_unconfirmed"]
    )
    return {name: value for name, value in features.items() if value}


@functools.lru_cache(1 << 16)
def _name_match(profile: Profile, kind: NameKind, normal: str, common: bool) -> Features:
    written = profile.written(kind, normal)
    is_alias = kind >= NameKind.ALIAS
    senses, own = (dictionary().senses(name) for name in (normal, " ".join(profile.name_words)))
    features = {
        **_NAME_FEATURES[kind],
        "popularity": profile.fame,
        "younger_twin": profile.has_an_older_twin,
        # A word of many meanings says little.
        "ambiguous_name": math.log(max(len(senses), 1)),
        # Well-known things collect loose aliases: 'seat' is one of Chair's.
        "loose_alias": is_alias and bool(senses and own) and not any(s in senses for s in own),
        "popularity_of_alias": profile.fame * is_alias,
        "several_words": " " in normal,
        "respaced": normalize(written) != normal,
        "rare_word": not all(map(english().is_known, normal.split())),
        # 'Tiger Lily' is somebody; the flower would be 'Tiger lily'.
        "proper_title": common and not is_alias and written[1:] != written[1:].lower(),
        "proper_alias": common and is_alias and not written[:1].islower(),
        "proper_title_of_alias": common and is_alias and profile.is_capitalised,
        "accented": not written.isascii(),
        "acronym": common and written.isupper(),
    }
    return {name: value for name, value in features.items() if value}


def _synonym_match(candidate: Candidate, reading: Reading) -> Features:
    synonyms = {synonym for synonym, _ in candidate.names if synonym >= 0}
    rarer = dictionary().senses(candidate.form.normal)[1:]
    features = {
        "first_synonym": 0 in synonyms and reading.synonyms > 1,
        "more_synonyms": math.log(max(len(synonyms), 1)),
        "missed_synonyms": 1 - len(synonyms) / reading.synonyms,
        "more_dictionary_names": math.log(len(candidate.names) - max(len(synonyms) - 1, 0)),
        # A plain title is the name's commonest meaning, which this one is not.
        "minor_sense": candidate.kind == NameKind.TITLE and reading.sense in rarer,
    }
    return features if reading.name.isascii() else features | {"accented": 0.0}


def _shared_words(candidate: Candidate, reading: Reading) -> Features:
    wanted, profile, stem = candidate.form.normal.split(), candidate.profile, english().stem
    label, words = set(map(stem, wanted)), profile.title_words
    inside, title = label <= words, " ".join(profile.name_words)
    return {
        "search_hit": 1.0,
        "label_words_missing": len(label - words) / len(label),
        "extra_title_words": min(len(words - label - reading.context.keys()), 3) / 3,
        "title_holds_label": inside,
        "title_ends_with_label": inside and stem(profile.name_words[-1]) == stem(wanted[-1]),
        "title_holds_designation": inside and any(map(str.isdigit, candidate.form.normal)),
        "title_adds_maker_or_nickname": reading.may_lack_its_maker
        and any(_is_the_aircraft(title, form.normal) for form in (*reading.forms, *reading.cuts)),
        "title_has_label_whole": f" {candidate.form.normal} " in f" {title} ",
        "same_words": label == words,
        "proper_title": candidate.form.common and profile.is_capitalised,
    }


def _is_the_aircraft(title: str, name: str) -> bool:
    """'Lockheed C-130 Hercules' is 'C-130' and 'Lockheed C-130', but is not 'Lockheed'."""
    maker, named_maker = (sorts.AIRCRAFT_MAKER.match(f"{text} ") for text in (title, name))
    if not maker or (named_maker and not title.startswith(named_maker[0])):
        return False
    model = name[named_maker.end() :] if named_maker else name
    return bool(model) and f"{title[maker.end() :]} ".startswith(f"{model} ")


def _fit(profile: Profile, reading: Reading) -> Features:
    """How the entity's types and words suit the kind, the context and the dictionary sense."""
    fit, context, sense = sorts.fit(reading.wanted, profile.sorts), reading.context, reading.sense
    unwanted = profile.sorts & sorts.NAMED if fit < 1 else frozenset()
    sense_fit = sorts.fit(sense.sorts, profile.sorts) if sense else 0
    sense_words = sense.words if sense else frozenset()
    title, qualifier = profile.title_words - reading.words, profile.qualifier_words
    about = profile.about_words - reading.words
    said = about | (qualifier - reading.words)
    known = said | title
    in_sense, in_rival, in_abstract = len(known & sense_words), 0, 0
    for rival in reading.rival_senses if known else ():
        shared = len(known & rival.words)
        in_rival = max(in_rival, shared)
        in_abstract = in_abstract if rival.is_visible else max(in_abstract, shared)
    unexplained = fit < 1 and not in_sense and said.isdisjoint(context)
    # 'Ice cream', for 'what kind of truck', names no truck.
    as_asked = fit > 0 or reading.asked in profile.about_words | profile.title_words | qualifier
    as_asked |= bool(
        sense and (reading.asked in sense.ancestors | sense.words or "material" in sense.sorts)
    )
    return {
        "only_modifies": bool(reading.asked and (sense or said))
        and "asks_for_a_kind" in reading.traits
        and not as_asked,
        "type_fits": fit > 0,
        "type_clashes": fit < 0,
        "is_a_work_or_person": bool(unwanted & sorts.NEVER_BY_DEFAULT),
        "is_a_place_or_company": bool(unwanted - sorts.NEVER_BY_DEFAULT),
        "is_an_idea": fit < 1 and bool(profile.sorts & {"idea", "colour"}),
        "name_unconfirmed": fit < 1
        and (reading.regime == "name" or bool(reading.wanted & sorts.NAMED)),
        "one_word_unconfirmed": fit < 1
        and reading.regime == "name"
        and len(profile.name_words) < 2,
        "sense_fits": sense_fit > 0,
        "sense_clashes": sense_fit < 0,
        "title_in_label": 1 - len(title) / max(len(profile.title_words), 1),
        "title_in_context": _overlap(title, context),
        "qualifier_in_context": _overlap(qualifier, context),
        "about_in_context": _overlap(about, context),
        "about_in_expansion": _overlap(title | qualifier, reading.lead_terms),
        "about_what_was_asked": reading.asked in known,
        "about_in_sense": math.log1p(in_sense),
        "about_in_rival_sense": math.log1p(max(in_rival - in_sense, 0)),
        "about_an_abstract_sense": in_abstract > in_sense,
        "about_something_else": bool(said and context) and unexplained,
        "qualifier_unexplained": bool(qualifier)
        and max(fit, sense_fit) < 1
        and qualifier.isdisjoint(context)
        and qualifier.isdisjoint(sense_words),
    }


def _overlap(words: Set[str], weighted: dict[str, float]) -> float:
    shared = weighted and weighted.keys() & words
    return math.log1p(math.fsum(map(weighted.__getitem__, shared))) if shared else 0.0


def meaning(candidate: Candidate, reading: Reading, encoder: Encoder) -> Features:
    """How much better the entity's text suits the mention than the bare name does.

    An entity with no more than that name gains nothing, and an unrelated description loses.
    """
    similarity = encoder.similarity(reading.query, candidate.profile.text)
    gain = similarity - encoder.similarity(reading.query, reading.name.capitalize())
    return {
        "similarity": 4 * (similarity - 0.5),
        "meaning_gain": 4 * max(gain, 0.0),
        "meaning_loss": 4 * max(-gain, 0.0),
    }
