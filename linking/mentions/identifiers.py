"""Labels that are identifiers, or that wrap a name in a code, a lineage or an author."""

import re
import urllib.parse
from collections.abc import Set
from typing import NamedTuple

from oven.linking.lexicon import english, wordnet
from oven.linking.lexicon.entity_types import MAKERS
from oven.schemas.records import Mention

_WORDNET_ID = re.compile(r"(?i)n(\d{8})(?:[-_ :]+(\D.*))?|(\d{8})-n")
_QID = re.compile(r"(?i)(?:wd:|https?://www\.wikidata\.org/(?:wiki|entity)/)?(Q\d+)")
_SURELY_A_QID = 5  # characters
_CATEGORY = re.compile(r"(?:https?://commons\.wikimedia\.org/wiki/)?Category:(.+)")
_CODE = re.compile(r"^(?:\d+\.\s*|0\d+[-_ ]+|/?[a-z]/)(?=[^\W\d_][^\d_ ])")  # 067.Name, /b/bakery
_NUMBER = re.compile(r"^(\d{1,9})[-_ .):]+(?=[^\W\d_])")
_SYNSET_NAME = re.compile(r"(\S+)\.n\.(\d\d)")  # dog.n.01
_KIND_OF_TAXON = {
    "Animalia": "animal", "Metazoa": "animal", "Plantae": "plant", "Viridiplantae": "plant",
    "Fungi": "fungus", "Aves": "bird", "Mammalia": "mammal", "Insecta": "insect",
}  # fmt: skip
_TAXON = re.compile(f"({'|'.join(_KIND_OF_TAXON)})(?![a-z])")
_LINEAGE = re.compile(
    r"(?:\d+ )?(?:[A-Z][a-z]+ )?(?:Animalia|Metazoa|Plantae|Viridiplantae|Fungi|Chromista|Protozoa|"
    r"Bacteria) (?:[A-Z][a-z]+ )*?(?P<name>[A-Z][a-z]+(?: [a-z×][a-z-]*){0,3})"
)
_AUTHOR = re.compile(
    r"(?P<name>[A-Z][a-z]+(?: [×x])? [a-z-]{3,}(?: (?:subsp|ssp|var|f)\.)?(?: [a-z-]{4,})?) "
    r"(?P<author>\(?(?:(?:de|van|von) )?[A-ZÀ-Þ].*)"
)


class Style(NamedTuple):
    """How a class list writes its labels, which no one of them can show."""

    has_qids: bool = False  # Q5 and Q400 are also a car and an aircraft
    is_numbered: bool = False  # the 7 of '7 Up' is part of its name


UNKNOWN_STYLE = Style()


def style_of(labels: Set[str]) -> Style:
    lengths = [len(label) for label in labels if _QID.fullmatch(label)]
    numbers = {match[1] for label in labels if (match := _NUMBER.match(label))}
    longest = max(lengths, default=0)
    has_qids = longest >= _SURELY_A_QID or (len(lengths) == len(labels) and longest > 3)
    return Style(has_qids, len(numbers) == len(labels) > 1 and min(map(int, numbers)) <= 1)


def with_identifiers(mention: Mention, style: Style = UNKNOWN_STYLE) -> Mention:
    """The label with what identifies it in the fields for that, and its plain name as the text."""
    text, among_qids = mention.text.strip(), style.has_qids and mention.kind not in MAKERS
    if (qid := _QID.fullmatch(text)) and (among_qids or len(text) >= _SURELY_A_QID):
        return mention._replace(given_id=mention.given_id or qid[1].upper())
    if category := _CATEGORY.fullmatch(text):
        text = urllib.parse.unquote(category[1]).replace("_", " ")
        return mention._replace(text=text, commons_category=mention.commons_category or text)
    if wnid := _WORDNET_ID.fullmatch(text):
        mention = mention._replace(wordnet30_id=mention.wordnet30_id or f"{wnid[1] or wnid[3]}-n")
        text = wnid[2] or text
    elif named := _SYNSET_NAME.fullmatch(text):
        offset = wordnet.numbered_sense(named[1].replace("_", " "), int(named[2]))
        mention = mention._replace(wordnet30_id=mention.wordnet30_id or (offset and f"{offset}-n"))
    offset = mention.wordnet30_id.strip("n-")
    if offset and not mention.context and wordnet.has_synset(offset):
        # Few knowledge bases have the ids, but WordNet says what each means.
        synset = wordnet.synset(offset)
        return mention._replace(text=", ".join(synset.names), context=synset.gloss)
    text = (_NUMBER if style.is_numbered else _CODE).sub("", text)
    if name := _scientific_name(text):
        # A plant and an animal may have one name.
        kinds = [_KIND_OF_TAXON[taxon] for taxon in _TAXON.findall(text.removesuffix(name))]
        mention = mention._replace(kind=mention.kind or "".join(kinds[-1:]))
        return mention._replace(text=name, taxon_name=mention.taxon_name or name)
    return mention if text == mention.text else mention._replace(text=text)


def _scientific_name(text: str) -> str | None:
    text = text.replace("_", " ")
    if lineage := _LINEAGE.fullmatch(" ".join(re.split(r"[\s;>|/,:-]+(?=[A-Z])", text))):
        return lineage["name"]
    if cited := _AUTHOR.fullmatch(text):
        is_latin = not english.is_known(cited["name"].split()[-1])
        if re.search(r"\.|\b1[789]\d\d\b|\b20\d\d\)", cited["author"]) or is_latin:
            text = cited["name"]
            return text if is_latin or wordnet.offsets(f"genus{text.split()[0].lower()}") else None
    return text if english.is_scientific_name(text) else None
