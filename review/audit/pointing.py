"""Which one thing a question points to, among the things that the detector knows."""

import re

from oven.linking.lexicon import english
from oven.linking.lexicon.lists import WORDS
from oven.schemas.text import normalize


def _names(text: str) -> list[str]:
    return [name.replace("_", " ") for name in text.split()]


# COCO's classes. Skis and scissors are left out, since one pair has a plural name.
_ANIMALS = _names("bear bird cat cow dog elephant giraffe horse sheep zebra")
_VEHICLES = _names("airplane bicycle boat bus car motorcycle train truck")
_OTHERS = _names(
    """apple backpack banana baseball_bat baseball_glove bed bench book bottle bowl broccoli cake
    carrot chair clock couch cup donut fire_hydrant fork frisbee handbag hot_dog keyboard kite knife
    laptop microwave mouse orange oven parking_meter person pizza refrigerator remote sandwich sink
    skateboard snowboard spoon stop_sign suitcase surfboard teddy_bear tennis_racket tie toaster
    toilet toothbrush traffic_light tv umbrella vase wine_glass"""
)
LABELS_OF_NOUN: dict[str, list[str]] = {
    **{name: [name] for name in (*_ANIMALS, *_VEHICLES, *_OTHERS)},
    **{name: ["airplane"] for name in _names("aeroplane aircraft jet plane")},
    **{name: ["cell phone"] for name in _names("cell_phone cellphone phone")},
    "animal": _ANIMALS,
    "vehicle": _VEHICLES,
    "bike": ["bicycle", "motorcycle"],
    "fruit": ["apple", "banana", "orange"],
    "doughnut": ["donut"],
    "fridge": ["refrigerator"],
    "hydrant": ["fire hydrant"],
    "kitten": ["cat"],
    "motorbike": ["motorcycle"],
    "puppy": ["dog"],
    "racket": ["tennis racket"],
    "ship": ["boat"],
    "sofa": ["couch"],
    "television": ["tv"],
}

_NOUN = "|".join(sorted(LABELS_OF_NOUN, key=len, reverse=True))
_IN_THE_PHOTO = re.compile(r" (?:in|on) (?:the|this) (?:picture|photo|photograph|image)\b| here\b")
_ASKED_FOR = re.compile(
    rf"\b(?:what|which|of|model|brand) ({_NOUN})(?: breed| species| model)? "
    r"(?:is (?:this|that|it)|(?:is )?(?:shown|pictured|depicted|seen))$"
)
_POINTED_TO = re.compile(rf"(\w*) ?\b(?:this|that|the) ({_NOUN})\b(?= ?(\w*) ?(\w*))")
_AUXILIARIES = _names("can could did do does is might should was will would")
# After a noun, these say which one is meant: 'the dog on the left'.
_NARROWING = _names("at behind beside by closest in near nearest next on that to under who with")


def pointed_noun(question: str) -> str:
    """'dog', in 'what breed is the dog?'. Nothing for 'these dogs' or 'the brown dog'."""
    text = _IN_THE_PHOTO.sub("", normalize(question))
    if asked := _ASKED_FOR.search(re.sub(" is$", " is shown", text)):
        return asked[1]
    for before, noun, after, more in _POINTED_TO.findall(text):
        if before in ("are", "were") or (after in _NARROWING and more):
            continue
        # 'This train station' is no train, and 'of the man holding a bat' narrows too.
        goes_on = after.endswith("ing") or (english.is_noun(after) and after not in WORDS["stop"])
        is_verb = before in _AUXILIARIES and (before not in ("is", "was") or english.verbs(after))
        if is_verb or not goes_on:
            return str(noun)
    return ""
