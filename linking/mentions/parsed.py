"""A mention as the linker understands it: the names to look for, and what it should name."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from oven.linking.lexicon.english import english
from oven.linking.lexicon.entity_types import Sorts
from oven.linking.lexicon.wordnet import Sense
from oven.schemas.text import bare_name, normalize

Features = dict[str, float]
# A label with a gloss, a common noun of some kind, a proper name, an answer, or an answer that
# should be a proper name.
Regime = Literal["gloss", "label", "name", "answer", "named_answer"]


class Form(NamedTuple):
    """One name to look for."""

    normal: str
    synonym: int = 0  # which of the label's synonyms it comes from; -1 for the dictionary's
    edits: tuple[str, ...] = ()  # how it differs from what was written; each is a feature
    common: bool = True  # written as a common noun

    def edited(self, normal: str, edit: str) -> "Form":
        return self._replace(normal=normal, edits=(*self.edits, edit))


@dataclass
class Reading:
    regime: Regime
    name: str
    forms: list[Form]
    query: str  # for the encoder; empty when there is nothing but the name
    context: dict[str, float]  # words around the mention, with their weights
    wanted: Sorts
    cuts: list[Form] = field(default_factory=list)  # shorter names, tried in turn if forms fail
    broader: list[str] = field(default_factory=list)  # names of more general things
    traits: Features = field(default_factory=dict)
    lead_terms: dict[str, float] = field(default_factory=dict)  # from query expansion
    asked: str = ""  # the noun that a question asks about
    sense: Sense | None = None
    rival_senses: list[Sense] = field(default_factory=list)
    other_names: list[Form] = field(default_factory=list)  # of the sense
    may_be_misspelt: bool = True
    may_lack_its_maker: bool = False  # as 'Rafale' does
    must_fit: bool = False  # only an entity known to be of a wanted sort will do

    @functools.cached_property
    def words(self) -> frozenset[str]:
        return frozenset(english().stem(w) for form in self.forms for w in form.normal.split())

    @functools.cached_property
    def synonyms(self) -> int:
        return 1 + max(form.synonym for form in self.forms)


def literal_forms(name: str, synonym: int = 0, common: bool | None = None) -> list[Form]:
    normal = normalize(name.replace("&", " and "))
    bare = bare_name(name.replace("&", "-and-"))
    if common is None:
        common = not re.search(r"[A-Z\d]", name[1:])
    forms = [Form(bare, synonym, (), common)]
    if "&" in name:
        forms.append(Form(normalize(name), synonym, (), common))
    if bare != normal:
        forms.append(Form(normal, synonym, ("with_article",) * common, common))
    elif not common:
        forms.append(Form(f"the {normal}", synonym, ("with_article",), common))
    return forms


def with_variants(form: Form) -> Iterator[Form]:
    """The form first, then its other number and spellings, which only add candidates."""
    yield form
    words, language = form.normal.split(), english()
    if not words:
        return
    *front, last = words
    singulars = language.singulars(last)
    for singular in singulars:
        yield form.edited(" ".join([*front, singular]), "singular")
    if not singulars and language.is_noun(last):
        yield form.edited(form.normal + ("es" if last.endswith(("s", "x", "h")) else "s"), "plural")
    respelt = " ".join(language.other_spelling.get(word, word) for word in words)
    if respelt != form.normal:
        yield form.edited(respelt, "variant")
    if front and last.endswith("ing"):  # 'pole dancing' is 'Pole dance'
        for verb in language.verbs(last):
            yield form.edited(" ".join([*front, verb]), "variant")
    if front and (stems := [language.stem(word) for word in front]) != front:
        yield form.edited(" ".join([*stems, last]), "variant")  # "butchers shop"


def context_of(*texts: str) -> dict[str, float]:
    return dict.fromkeys(english().content_words(normalize(" ".join(texts))), 1.0)
