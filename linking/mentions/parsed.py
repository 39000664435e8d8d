"""A mention as the linker understands it: the names to look for, and what it should name."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from oven.linking.lexicon import english
from oven.linking.lexicon.lists import WORDS
from oven.linking.lexicon.wordnet import Sense
from oven.schemas.text import bare_name, normalize

# A label with a gloss, a common noun, a proper name, or an answer to a question.
Family = Literal["gloss", "label", "name", "answer"]
FROM_WORDNET = -1
_IS_FIXED = re.compile("scientific|with_").search


class Form(NamedTuple):
    """One name to look for."""

    normal: str
    edits: str = ""  # how it differs from what was written: each word is a feature
    synonym: int = 0  # which of the label's synonyms it comes from, or FROM_WORDNET
    common: bool = True  # written as a common noun

    def edited(self, normal: str, edit: str) -> "Form":
        return Form(normal, f"{self.edits} {edit}".lstrip(), self.synonym, self.common)


class Parsed(NamedTuple):
    """Mentions that are parsed alike have the same candidates, in the same order."""

    family: Family
    name: str
    forms: tuple[Form, ...]
    wanted: int = 0  # types
    context: str = ""  # the words around a label, in normal form
    sense: Sense | None = None
    rival_senses: tuple[Sense, ...] = ()
    broader: tuple[str, ...] = ()  # names of more general things
    may_be_misspelt: bool = True


def literal_forms(name: str, synonym: int = 0, common: bool | None = None) -> list[Form]:
    normal = normalize(name.replace("&", " and "))
    bare = bare_name(name.replace("&", "-and-"))
    if common is None:
        common = not re.search(r"[A-Z\d]", name[1:])
    forms = [Form(bare, "", synonym, common)]
    if "&" in name:
        forms.append(Form(normalize(name), "", synonym, common))
    if bare != normal:
        forms.append(Form(normal, "with_article" * common, synonym, common))
    elif not common:
        forms.append(Form(f"the {normal}", "with_article", synonym, common))
    return forms


def with_company_words(name: str) -> list[Form]:
    """'apple' is surely Apple Inc., but 'monarch' only may be Monarch Airlines."""
    words = ((word, kind) for kind in ("company", "trade") for word in sorted(WORDS[kind]))
    return [Form(f"{name} {word}", f"with_{kind}_word", 0, False) for word, kind in words]


def with_variants(forms: Iterable[Form]) -> Iterator[Form]:
    """Each form, and then its other number and spellings."""
    for form in forms:
        if form.normal:
            yield form
            for normal, edit in _variants(form.normal) if not _IS_FIXED(form.edits) else ():
                yield form.edited(normal, edit)


@english.remembered
def _variants(normal: str) -> list[tuple[str, str]]:
    *front, last = words = normal.split()
    found = [([*front, singular], "singular") for singular in english.singulars(last)]
    if not found and english.is_noun(last):
        found.append(([*front, last + ("es" if last.endswith(("s", "x", "h")) else "s")], "plural"))
    found.append((list(map(english.other_spelling, words)), "variant"))
    if front:
        found.append(([*map(english.stem, front), last], "variant"))  # 'butchers shop'
        if last.endswith("ing"):  # 'pole dancing' is 'Pole dance'
            found += [([*front, verb], "variant") for verb in english.verbs(last)]
        for place in range(min(len(front), 2)):  # 'Anna hummingbird'
            found.append(([*words[:place], f"{words[place]}s", *words[place + 1 :]], "possessive"))
    return [(" ".join(other), edit) for other, edit in found if other != words]


def heads(normal: str) -> tuple[str, ...]:
    """'red bean soup' is some 'bean soup', and some 'soup'."""
    words = normal.split()[-5:]
    return tuple(" ".join(words[start:]) for start in range(1, len(words)))
