"""Telling entities from other answers.

An answer is an entity when it names one thing that the question asks to recognise in the picture.
"""

import re

from oven.linking.lexicon.english import english, word_set
from oven.schemas.reasons import Reason

COLOURS = word_set(
    """aqua beige black blond blonde blue bronze brown brunette burgundy cream gold golden gray
    green grey khaki lavender magenta maroon multicolored navy orange pink purple red silver tan
    teal turquoise violet white yellow"""
)
_SHADES = word_set("and bright dark light pale neon off color colored colour in is its mostly")
_ALSO_THINGS = word_set("bronze cream gold khaki lavender navy orange silver violet")
_ASKS_FOR_A_THING = re.compile(
    r"\b(fruit|food|metal|material|made|flower|plant|juice|flavou?r|citrus|eat\w*|holding|branch|"
    r"military|medal|dairy|topping)s?\b"
)
_UNITS = word_set(
    """about am approximately around cent century cm day degree dollar feet foot ft g gallon gb hour
    inch kg km lb lbs m meter mile minute ml month mph oclock of old or ounce oz percent pm pound
    second to ton week year years dozen half few many several lot lots"""
)
_NOTHING = re.compile(
    r"(none|nothing|nobody|no ?one|no \w+.*|not\b.*|unknown|unsure|unclear|unanswerable|n a|"
    r"nowhere|never|(i )?(cant|cannot|dont|can not)\b.*|there (is|are) no.*|empty|both|all|neither|"
    r"every(one|thing|where|body)|some(one|thing|where|body)|other|others|it|them|him|her|me|you)"
)
_TIMES = word_set(
    """afternoon autumn dawn day daylight daytime dusk evening fall midday midnight morning night
    nighttime noon now soon spring springtime summer summertime time today tonight winter
    wintertime monday tuesday wednesday thursday friday saturday sunday january february march
    april may june july august september october november december early late mid during at in
    the breakfast lunch dinner"""
)
_PLACES_IN_A_PICTURE = word_set(
    """left right top bottom middle center centre front back side corner background foreground up
    down upper lower inside outside indoors outdoors indoor outdoor north south east west forward
    backward ahead away straight distance edge far near hand on in at to the of picture photo
    image frame here there above below behind rear end"""
)
_RELATIVE = re.compile(
    r"(right |just |directly )?(next to|near|nearby|beside|besides|behind|above|below|under|"
    r"underneath|beneath|between|in between|in front|in back|over|across|along|alongside|around|"
    r"against|by|close to|toward|towards|outside|past|from|with|off|out|"
    r"(down|up|through|throughout|within|beyond|before|after|during|amid|among|for) (the|an?)|"
    r"((to|on|at) )?(the )?(far )?(left|right|side)( hand)?( side)? of) "
)
_SHAPES = word_set(
    """circle circular round square rectangle rectangular oval triangle triangular octagon hexagon
    cylinder sphere stripe stripes striped dots spots"""
)
# Nouns that name no thing in a picture.
_ABSTRACT = word_set(
    """advertising age art beauty business comfort danger decoration design direction display
    energy entertainment exercise family female freedom friend friends friendship fun happiness
    health heat height home hunger information joy leisure life love luck male nature noise peace
    pleasure power privacy protection recreation relaxation rest safety security shade size sleep
    speed sport sports stability storage style support taste temperature transport transportation
    travel use vacation warmth weather weight work"""
)
# These say who somebody is no more than a colour says what something is.
_ANYBODY = word_set(
    """adult baby boy child gentleman girl guy human kid lady man men people person player teenager
    toddler woman women"""
)
_PICTURE_ITSELF = word_set("camera photo photograph picture photographer image scene")

_WHAT = r"\b(what|which|whats)( is| are)?( the| his| her)?"
_QUESTIONS = {
    Reason.NUMBER: (
        r"\bhow (many|much|old|long|far|tall|high|fast|heavy|often|deep)\b",
        _WHAT + r"( \w+)? (numbers?|price|score)\b",
    ),
    Reason.COLOUR: (_WHAT + r"( \w+)? colou?rs?\b(?! (animal|bird|flower))",),
    Reason.TIME: (
        r"^when (is|are|was|were|will|did|does|do|has|in|during|can|may|might|\w+ould)\b",
        r"\b(what|which) (time|year|season|decade|century|era|month|day|date|period|holiday)\b",
        r"\b(what is|what was|whats) the (time|year|month|date)\b",
    ),
    Reason.EXPLANATION: (
        r"^why\b|\bwhy (is|are|do|does|would|did|might)\b|^what (causes|caused|happen)",
        r"\b(purpose|reason|function|goal|benefit|mean|means|meaning|indicates?)\b",
        r"^what (is|are|would|was|were|could|might|can)\b(?!.* (name|word|term)).* for$",
        r"^how (do|does|did|would|can|could|should|might|will)\b",
    ),
    Reason.WRITTEN_TEXT: (
        r"\b(say|says|said|spell|spells|spelled|read|reads|letters?|initials|acronym|slogan)\b",
        r"\b(words?|phrase|sentence|message|text)\b(?! (for|describes)\b)",
        r"\b(address|code|url|website|mention\w*|listed|author|wrote|title)\b",
        r"\b(what|whats)( name)?( is| was| are)?( the name)? (written|printed|typed)\b",
        r"\b(first|last|whose|whos|\w+ers|persons|mans) name\b",
        r"\bname of (the|this) (movie|book|song)\b",
    ),
    Reason.POSITION: (
        r"\b(what|which) (direction|way|side|hand|foot) (is|are|of|do|does|did|was|has|holds)\b",
    ),
    Reason.DESCRIPTION: (
        _WHAT + r"( \w+){0,2} (shapes?|size|status|temperature|weather|condition|language)\b",
        _WHAT + r"( \w+){0,2} (emotion|mood|expression|relationship)\b",
        _WHAT + r"( \w+){0,2} (gender|sex|race|nationality|ethnicity)\b",
        r"^how\b(?!.* (made|travel\w*|transported|getting))",
    ),
    Reason.OUTSIDE_KNOWLEDGE: (
        r"\b(invent\w*|originat\w*|origin|founded|founder|discovered|named after|manufactured$)\b",
        r"\b(native|ancestor|descend\w*|lifespan|predators?|in the wild|related to)\b",
        r"\b(vitamins?|nutrients?|favou?rite food|diet|source of)\b",
        r"\b(rhymes?|opposite|synonym|(known|famous) for|associated with|buy|purchase|should)\b",
        r"\b(do|does) (these|this|those|they|it|\w+s)\b.* (eat|consume|live|drink)$",
        r"\b(what|which) (body part|part of (the|your) body|fuel|powers|energy)\b",
        r"^(what|which|who)( is| was)?( the| an?)?( most)? (famous|well known|other|else)\b"
        r"(?! (landmark|building|tower|clock|bridge|statue|monument|street)s?\b)",
        r"^(whose|whos)\b(?! \w+ing\b)|^who (is|was) the \w+est\b|\b(talking|thinking) about\b",
        r"^who (\w+ )?(took|taking|captured|shot|photographed|owns|would|will)\b",
        r"^where\b.*\b(going|headed|heading|travell?ing|keep|live|go)\b",
        r"\b(what|which)( \w+){0,2} (movie|film|song|saying|idiom|disease|industry|religion)s?\b",
        r"\b(what|which)( \w+){0,2} (singer|actor|actress|president|celebrity|poet|culture)s?\b",
    ),
    Reason.ACTION: (r"^what\b.*\b(to do|(did|will|would|does|do|can) .* do)( \w+){0,3}$",),
}
_QUESTION_RULES = {reason: re.compile("|".join(p)).search for reason, p in _QUESTIONS.items()}


def reason_in_question(question: str) -> Reason | None:
    """Why no answer to this question, in normal form, is an entity."""
    return next((reason for reason, asks in _QUESTION_RULES.items() if asks(question)), None)


def reason_in_answer(answer: str, question: str) -> Reason | None:
    """Why this whole answer, in normal form, is no entity."""
    words, language = set(answer.split()), english()
    if not words or _NOTHING.fullmatch(answer):
        return Reason.NO_ANSWER
    if answer.partition(" ")[0] in ("yes", "no"):
        return Reason.YES_NO
    if words & COLOURS and words <= COLOURS | _SHADES:
        thing = answer in _ALSO_THINGS and _ASKS_FOR_A_THING.search(question)
        return None if thing else Reason.COLOUR
    counted = {w for w in words if re.fullmatch(r"\d+(s|th|[ap]m)?", w) or language.is_number(w)}
    if counted and all(w in _UNITS or language.stem(w) in _UNITS for w in words - counted):
        is_a_model = words == counted and re.search(r"\b(model|plane|aircraft|jet)\b", question)
        return None if is_a_model else Reason.NUMBER
    if words <= _PLACES_IN_A_PICTURE and answer != "hand":
        return Reason.POSITION
    if words <= _TIMES:
        return Reason.TIME
    if _RELATIVE.match(answer):
        return Reason.POSITION
    return None


def reason_in_phrase(words: list[str], question: str) -> Reason | None:
    """Why the noun phrase at the heart of an answer names no entity."""
    if english().stem(words[-1]) in _ANYBODY and not (
        len(words) > 1 and words[-1].startswith("play")
    ):
        return Reason.DESCRIPTION
    if len(words) == 1:
        word, language = words[0], english()
        if word in _SHAPES or word in _ABSTRACT:
            return Reason.DESCRIPTION
        if word in _PICTURE_ITSELF and re.search(r"\b(took|taking|looking|facing)\b", question):
            return Reason.OUTSIDE_KNOWLEDGE
        named = re.search(r"\b(brand|company|team|make|logo|airline|name)\b", question)
        if language.is_known(word) and not language.is_noun(word) and not named:
            describes = word in language.words["adj"] or word in language.words["adv"]
            return Reason.DESCRIPTION if describes else Reason.ACTION
    return None
