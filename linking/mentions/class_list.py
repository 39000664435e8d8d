"""What the other classes of a dataset say about a label."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from oven.linking.lexicon import wordnet
from oven.linking.lexicon.entity_types import ANIMALS, LIVING, TYPE, union
from oven.linking.mentions.identifiers import UNKNOWN_STYLE, Style, style_of, with_identifiers
from oven.linking.mentions.labels import synonyms
from oven.linking.mentions.parsed import heads
from oven.schemas.hashing import hash_text
from oven.schemas.records import MAX_TEXT_LENGTH, Mention
from oven.schemas.text import normalize

_SAMPLE, _MIN_VOTES, _MIN_SHARE = 300, 4, 0.85
# Narrower kinds come first.
_KINDS = {
    **{name: TYPE[name] for name in ("bird", "mammal", "fish", "insect", "reptile")},
    **{name: TYPE[name] for name in ("food", "plant", "fungus", "sport", "car", "aircraft")},
    "animal": ANIMALS,
    "organism": LIVING,
    "scene": TYPE["building"],
}


class ClassList(NamedTuple):
    names: frozenset[str] = frozenset()  # each class's first name, in normal form
    kind: str = ""  # of those that state none
    style: Style = UNKNOWN_STYLE

    def completed(self, mention: Mention) -> Mention:
        """A label with its identifiers, and with its siblings' kind if nothing tells its own."""
        if mention.question or len(mention.text) > MAX_TEXT_LENGTH:
            return mention
        mention = with_identifiers(mention, self.style)
        return mention if mention.kind or mention.context else mention._replace(kind=self.kind)


ALONE = ClassList()


def class_list(mentions: Iterable[Mention]) -> ClassList:
    """Of the labels among a source's mentions."""
    labels = {
        mention
        for mention in mentions
        if not mention.question and len(mention.text) <= MAX_TEXT_LENGTH
    }
    style = style_of({label.text.strip() for label in labels})
    names = {label: _first_name(label, style) for label in labels}
    unknown = {names[label] for label in labels if not label.kind and not label.context}
    kind = _common_kind(sorted(unknown, key=hash_text)[:_SAMPLE])
    return ClassList(frozenset(names.values()), kind, style)


def _first_name(label: Mention, style: Style) -> str:
    return normalize(synonyms(with_identifiers(label, style))[0])


def _common_kind(names: list[str]) -> str:
    """The kind that nearly all names may have, of those that WordNet knows."""
    votes, known = Counter[str](), 0
    for name in names:
        name = " ".join(word for word in name.split() if not word.isdecimal())
        if senses := next(filter(None, map(wordnet.senses, (name, *heads(name)))), None):
            types, known = union(sense.types for sense in senses), known + 1
            votes.update(kind for kind, wanted in _KINDS.items() if wanted & types)
    needed = max(_MIN_VOTES, _MIN_SHARE * known, len(names) / 2)
    return next((kind for kind in _KINDS if votes[kind] >= needed), "")
