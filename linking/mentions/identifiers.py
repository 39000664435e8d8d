"""Labels that are identifiers, or that wrap a name in a code, a lineage or an author."""

import re
import urllib.parse

from oven.linking.lexicon import english, wordnet
from oven.schemas.records import Mention

_WORDNET_ID = re.compile(r"(?i)n(\d{8})(?:[-_ :]+(\D.*))?|(\d{8})-n")
_QID = re.compile(r"(?i)(?:wd:|https?://www\.wikidata\.org/(?:wiki|entity)/)?(Q\d+)")
_CATEGORY = re.compile(r"(?:https?://commons\.wikimedia\.org/wiki/)?Category:(.+)")
_CODE = re.compile(r"^(?:\d+\.\s*|0\d+[-_ ]+|/?[a-z]/)(?=[^\W\d_]{2})")  # 067.Name, /b/bakery
_LINEAGE = re.compile(
    r"(?:\d+ )?(?:[A-Z][a-z]+ )?(?:Animalia|Metazoa|Plantae|Viridiplantae|Fungi|Chromista|Protozoa|"
    r"Bacteria) (?:[A-Z][a-z]+ )*?(?P<name>[A-Z][a-z]+(?: [a-z×][a-z-]*){0,3})"
)
_AUTHOR = re.compile(
    r"(?P<name>[A-Z][a-z]+(?: ×)? [a-z-]{3,}(?: (?:subsp|ssp|var|f)\.)?(?: [a-z-]{4,})?) "
    r"(?P<author>\(?(?:(?:de|van|von) )?[A-ZÀ-Þ].*)"
)


def is_surely_a_qid(label: str) -> bool:
    """Q5 and Q400 are also a car and an aircraft."""
    return len(label) > 4 and bool(_QID.fullmatch(label))


def with_identifiers(mention: Mention, among_qids: bool = False) -> Mention:
    """The label with what identifies it in the fields for that, and its plain name as the text."""
    text = mention.text.strip()
    if (qid := _QID.fullmatch(text)) and (among_qids or is_surely_a_qid(text)):
        return mention._replace(given_id=mention.given_id or qid[1].upper())
    if category := _CATEGORY.fullmatch(text):
        text = urllib.parse.unquote(category[1]).replace("_", " ")
        return mention._replace(text=text, commons_category=mention.commons_category or text)
    if wnid := _WORDNET_ID.fullmatch(text):
        mention = mention._replace(wordnet30_id=mention.wordnet30_id or f"{wnid[1] or wnid[3]}-n")
        text = wnid[2] or text
    offset = mention.wordnet30_id.strip("n-")
    if offset and not mention.context and wordnet.has_synset(offset):
        # Few knowledge bases have the ids, but WordNet says what each means.
        synset = wordnet.synset(offset)
        return mention._replace(text=", ".join(synset.names), context=synset.gloss)
    text = _CODE.sub("", text)
    if name := _scientific_name(text):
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
