"""What to ask the services for: the names that the linker would try."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from oven.linking.blocklist import Blocklist
from oven.linking.kb.api.wikipedia import MAX_NAME_BYTES
from oven.linking.mentions.answers import read_answer
from oven.linking.mentions.labels import read_label
from oven.linking.mentions.parsed import Reading, with_variants
from oven.linking.mentions.senses import with_sense
from oven.linking.ranker.expansion import lookup_key, read_synonyms, synonyms_for
from oven.schemas.config import LinkingSettings
from oven.schemas.errors import InputError
from oven.schemas.records import Mention
from oven.schemas.text import normalize

MAX_LABELS = 1000
_SEARCHES_FOR_A_MENTION = 4
_SEARCHED_EDITS = {"trimmed", "scientific", "cut_modifier", "cut_trim", "cut_place"}


@dataclass
class Wanted:
    labels: set[str] = field(default_factory=set)
    searches: set[str] = field(default_factory=set)  # each costs a request to both services
    titles: set[str] = field(default_factory=set)  # these go 50 to a request, so guesses are cheap


def refuse_too_many(count: int, what: str) -> None:
    if count > MAX_LABELS:
        raise InputError(
            f"The config has more than {MAX_LABELS:,} {what}, which is too many to ask the APIs "
            "for. Build from Wikipedia's or Wikidata's dumps with `oven kb build`."
        )


def wanted_names(mentions: Iterable[Mention], settings: LinkingSettings) -> Wanted:
    """Stops at the first label past the limit, so `mentions` may be long and lazy."""
    blocklist = Blocklist.of(settings)
    synonyms = read_synonyms(settings.synonyms) if settings.synonyms else {}
    wanted = Wanted()
    for mention in mentions:
        if mention.given_id or blocklist.blocks(mention) or not (readings := _add(wanted, mention)):
            continue
        wanted.labels.add(lookup_key(mention.text))
        refuse_too_many(len(wanted.labels), "distinct labels")
        for term in {t for r in readings for t in synonyms_for(mention.text, r, synonyms)}:
            _add(wanted, mention._replace(text=term.text))
    return wanted


def _add(wanted: Wanted, mention: Mention) -> list[Reading]:
    """The linker asks if 'fish and chips' is one name. That is not known yet, so both are read."""
    if not normalize(mention.text):
        return []
    read = read_answer if mention.question else read_label
    in_parts, whole = read(mention, lambda _: False), read(mention, lambda _: True)
    readings = [reading for reading in (in_parts, whole) if isinstance(reading, Reading)]
    if isinstance(in_parts, Reading):
        wanted.searches.update(_searches(mention, in_parts))
    if readings:
        wanted.titles.update(_written_names(mention))
    for reading in readings:
        wanted.titles.update(_titles(with_sense(reading)))
    return readings


def _written_names(mention: Mention) -> list[str]:
    names = (mention.text, mention.taxon_name, mention.commons_category)
    return [" ".join(name.replace("_", " ").split()) for name in names if name]


def _searches(mention: Mention, reading: Reading) -> list[str]:
    forms = (f.normal for f in (*reading.forms, *reading.cuts) if set(f.edits) <= _SEARCHED_EDITS)
    # Wikidata's search needs the punctuation, so of two ways to write a name the first is kept.
    names: dict[str, str] = {}
    for name in (reading.name, mention.taxon_name, *forms):
        if normalize(name) and len(name.encode()) <= MAX_NAME_BYTES:
            names.setdefault(normalize(name), " ".join(name.lower().split()))
    return list(names.values())[:_SEARCHES_FOR_A_MENTION]


def _titles(reading: Reading) -> Iterator[str]:
    """Wikipedia minds case after the first letter, and most titles have one of two patterns."""
    forms = (*reading.forms, *reading.cuts, *reading.other_names)
    variants = (variant.normal for form in forms for variant in with_variants(form))
    for name in (reading.name, *variants, *reading.broader):
        yield name[:1].upper() + name[1:]
        yield name.title()
