"""English nouns and their senses, from Princeton WordNet 3.0."""

import functools
import re
from collections import Counter
from typing import NamedTuple

from oven.linking.lexicon import english
from oven.linking.lexicon.english import remembered, wordnet_lines
from oven.linking.lexicon.entity_types import LIVING, TYPE, common_types, types_named
from oven.linking.lexicon.lists import word_lists
from oven.schemas.text import normalize

# WordNet's lexicographer files of things that a photo can show, by number.
_TOPS, ACT, _ANIMAL, _ARTIFACT, LOCATION, _PLANT = 3, 4, 5, 6, 15, 20
_FILE_TYPES = {
    8: "anatomy", 13: "food", LOCATION: "building", 17: "building", 18: "occupation",
    _PLANT: "plant", 27: "material",
}  # fmt: skip
_TYPES_IN_FILE = {
    _ANIMAL: LIVING & ~types_named("organism plant"),
    _ARTIFACT: ~(LIVING | types_named("idea sport")),
    _TOPS: ~0,
}
_GROUP = re.compile(r"(?:any|one) (?:of )?|.*\b(?:genus|genera|family|various|several|numerous)\b")
_NOT_IN_A_KEY = str.maketrans("", "", "_-.'/")


class Synset(NamedTuple):
    file: int
    names: list[str]
    gloss: str
    parents: list[str]
    groups: list[str]  # that it is a member of


class Sense:
    def __init__(self, offset: str) -> None:
        own = synset(offset)
        self.offset, self.file, self.names, self.gloss = offset, own.file, own.names, own.gloss
        self.lineage = _lineage(offset)
        self.types = self._types()
        self.is_visible = own.file in _FILE_TYPES or bool(self.types & ~types_named("idea colour"))
        self.is_visible |= own.file == _ARTIFACT or offset in _usual_offsets()
        self.is_group = bool(self.types & LIVING and _GROUP.match(own.gloss))

    @functools.cached_property
    def text(self) -> str:
        """The gloss, and the names of the sense and of its parents."""
        parents = (name for parent in synset(self.offset).parents for name in synset(parent).names)
        return normalize(" ".join([self.gloss, *self.names, *parents]))

    @functools.cached_property
    def words(self) -> frozenset[str]:
        return frozenset(english.content_words(self.text))

    @functools.cached_property
    def taxon(self) -> list[str]:
        """The genus or family that a name such as 'snapdragon' stands for."""
        if not self.types & LIVING or any(map(english.is_scientific_name, self.names)):
            return []
        groups = (name for group in synset(self.offset).groups for name in synset(group).names)
        return [n.split()[1] for n in groups if n.startswith(("genus ", "family ", "order "))][:1]

    def _types(self) -> int:
        """That of its file, or else the one that its nearest ancestor's name shows."""
        if self.file in _FILE_TYPES:
            fungal = self.file == _PLANT and "fungus" in self.lineage
            return TYPE["fungus" if fungal else _FILE_TYPES[self.file]]
        possible = _TYPES_IN_FILE.get(self.file, TYPE["sport"])
        shown = (types for name in self.lineage if (types := common_types([name]) & possible))
        return next(shown, TYPE["animal"] * (self.file == _ANIMAL))


sense_at = functools.cache(Sense)


@functools.cache
def _index() -> dict[str, str]:
    """The synsets' offsets by each name, which is keyed without its spaces."""
    index: dict[str, str] = {}
    for line in wordnet_lines("index.noun"):
        name, _, count, rest = line.rstrip().split(" ", 3)
        key = name.translate(_NOT_IN_A_KEY)
        index[key] = index.get(key, "") + rest[-9 * int(count) :]
    return index


@functools.cache
def _data() -> dict[str, str]:
    return {line[:8]: line for line in wordnet_lines("data.noun")}


def has_synset(offset: str) -> bool:
    return offset in _data()


@functools.cache
def _usual_in_photos() -> dict[str, str]:
    lists = word_lists("photo_senses", "senses").items()
    return {word: offsets(word)[int(number) - 1] for number, words in lists for word in words}


@functools.cache
def _usual_offsets() -> frozenset[str]:
    return frozenset(_usual_in_photos().values())


@remembered
def usual_in_photos(normal: str) -> Sense | None:
    """What a noun mostly means where it names something in a photo."""
    front, space, last = normal.rpartition(" ")
    for name in (normal, front + space + english.stem(last)):
        if name in _usual_in_photos():
            return sense_at(_usual_in_photos()[name])
    return next((sense for sense in senses(normal) if sense.is_visible), None)


def offsets(normal: str) -> list[str]:
    """The synsets that have exactly this name."""
    return _index().get(normal.replace(" ", ""), "").split()


def numbered_sense(name: str, number: int) -> str:
    """The offset of the synset that NLTK calls 'dog.n.01', or nothing."""
    own = [o for o in offsets(normalize(name)) if name in map(str.lower, synset(o).names)]
    return own[number - 1] if 0 < number <= len(own) else ""


@remembered
def senses(normal: str) -> list[Sense]:
    """The senses of a noun or of its singular, commonest first."""
    front, _, last = normal.rpartition(" ")
    names = (normal, *(front + singular for singular in english.singulars(last)))
    return [sense_at(offset) for offset in dict.fromkeys(o for n in names for o in offsets(n))]


@functools.cache
def synset(offset: str) -> Synset:
    head, _, gloss = _data()[offset].partition("|")
    fields = head.split()
    end = 4 + 2 * int(fields[3], 16)
    pointers = list(zip(fields[end + 1 :: 4], fields[end + 2 :: 4], strict=False))
    return Synset(
        int(fields[1]),
        [name.replace("_", " ") for name in fields[4:end:2]],
        gloss.partition('; "')[0].strip(),
        [target for symbol, target in pointers if symbol in ("@", "@i")],
        [target for symbol, target in pointers if symbol == "#m"],
    )


@functools.cache
def _lineage(offset: str) -> tuple[str, ...]:
    """The last word of the names of a sense and of its ancestors, nearest first."""
    own = synset(offset)
    heads = (name.rpartition(" ")[2].lower() for name in own.names[:3])
    return tuple(dict.fromkeys([*heads, *(word for p in own.parents for word in _lineage(p))]))


@functools.cache
def _counts() -> Counter[str]:
    counts: Counter[str] = Counter()
    for key, _, count in map(str.split, wordnet_lines("cntlist.rev")):
        word, _, sense = key.partition("%")
        counts[f"{word} {sense[0]}"] += int(count)
    return counts


def share_of_uses_as_noun(word: str) -> float:
    as_noun = _counts()[f"{english.stem(word)} 1"] + english.is_noun(word)
    others = sum(_counts()[f"{word} {part}"] for part in "2345")
    return as_noun / (as_noun + others) if others else 1.0
