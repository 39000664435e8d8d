"""Reading a label of several words, part of which may only restate or qualify the rest."""

from collections.abc import Iterator

from oven.linking.lexicon import entity_types as sorts
from oven.linking.lexicon.english import english
from oven.linking.lexicon.wordnet import Sense, dictionary
from oven.linking.mentions.parsed import Form

_MAX_WORDS = 6
_MAX_HEAD_NAMES = 6
_SAME_ROOT = 7


def parts_of(words: list[str], wanted: sorts.Sorts) -> list[Form]:
    """Shorter names for the same thing, likeliest first.

    'Pita bread' is Pita and 'canal towpath' is Towpath, since the definitions say the rest.
    'Beet salad' is neither Beet nor Salad.
    """
    if len(words) > _MAX_WORDS or dictionary().senses(" ".join(words)):
        return []  # a corn poppy is no corn
    implied, others = list[Form](), list[Form]()
    for place in range(len(words) - 1, 0, -1):
        front, back = " ".join(words[:place]), " ".join(words[place:])
        if edit := _edit_for_front(front, back, wanted):
            (implied if edit == "implied" else others).append(Form(front, 0, (edit,)))
        if _implies(back, front, wanted):
            implied.append(Form(back, 0, ("implied",)))
    if len(words) > 2:
        others.insert(1, Form(" ".join(words[1:]), 0, ("cut_left",)))
    return sorted(implied, key=lambda form: -form.normal.count(" ")) + others


def with_other_heads(words: list[str], wanted: sorts.Sorts) -> Iterator[Form]:
    """'Wine shop' is 'wine store', and 'nuclear power plant' is 'nuclear power station'."""
    for place in range(max(len(words) - 2, 1), len(words)):
        head = " ".join(words[place:])
        for sense in _fitting(head, wanted)[:1]:
            for name in sense.names[:_MAX_HEAD_NAMES]:
                if name.islower() and name != head:
                    yield Form(" ".join([*words[:place], name]), 0, ("other_head",))


def as_food(name: str) -> list[Form]:
    """Wikipedia keeps 'Chicken as food' apart from the bird."""
    names = dict.fromkeys([name, english().stem(name), f"{name}s"])
    return [Form(f"{name} as food", 0, ("as_food",)) for name in names]


def is_a_vehicle(noun: str) -> bool:
    return any("vehicle" in sense.ancestors for sense in dictionary().senses(noun)[:1])


def _fitting(noun: str, wanted: sorts.Sorts) -> list[Sense]:
    senses = dictionary().senses(noun)
    return [s for s in senses if s.is_visible and sorts.fit(wanted, s.sorts) >= 0]


def _implies(part: str, rest: str, wanted: sorts.Sorts) -> bool:
    """Words are compared by their start, so that 'electrical' meets 'electricity'."""
    needed = {english().stem(word)[:_SAME_ROOT] for word in rest.split()}
    return any(
        needed <= {word[:_SAME_ROOT] for word in sense.words | sense.ancestors}
        for sense in _fitting(part, wanted)[:2]
    )


def _edit_for_front(front: str, back: str, wanted: sorts.Sorts) -> str | None:
    if not _may_be(back, wanted):
        if _implies(front, back, wanted):
            return "implied"
        # Lists of scenes put the noun first, as in 'desert sand'.
        return "cut_qualifier" if "building" in wanted and _may_be(front, wanted) else "cut_right"
    # Miso is for soup and is none, so a mention in the definition is not enough here.
    senses = _fitting(front, wanted)[:2]
    if any(english().stem(back) in sense.ancestors for sense in senses):
        return "implied"
    # The dictionary lacks many dishes, whose labels still end with what they are.
    if not dictionary().senses(front) and (" " in front or not english().is_known(front)):
        return "cut_class" if sorts.common_sorts([english().stem(back)]) else "cut_right"
    return "cut_right" if _may_be(front, wanted) else None


def _may_be(noun: str, wanted: sorts.Sorts) -> bool:
    return any(sorts.fit(wanted, sense.sorts) > 0 for sense in dictionary().senses(noun)[:1])
