"""What to ask the services for: the names that the linker would try."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import polars as pl

from oven.linking.blocklist import Blocklist
from oven.linking.kb.api.wikipedia import MAX_NAME_BYTES
from oven.linking.mentions.batch import parse
from oven.linking.mentions.identifiers import with_identifiers
from oven.linking.mentions.parsed import Parsed
from oven.linking.ranker.expansion import Expansion, lookup_key
from oven.linking.ranker.model import FAMILIES, chance_of_an_entity, default_weights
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
    blocklist, wanted = Blocklist.of(settings), Wanted()
    expansion = Expansion(settings.model_copy(update={"conceptnet": None}))
    meant = (mention if mention.question else with_identifiers(mention) for mention in mentions)
    usable = (
        mention for mention in meant if not mention.given_id and not blocklist.blocks(mention)
    )
    while batch := list(itertools.islice(usable, MAX_LABELS + 1)):
        added = _add(wanted, batch, settings.min_confidence)
        wanted.labels.update(lookup_key(mention.text) for mention, _ in added)
        refuse_too_many(len(wanted.labels), "distinct labels")
        _add(wanted, [term.mention for pair in added for term in expansion.terms(*pair)], 0)
    return wanted


def _add(wanted: Wanted, mentions: list[Mention], least: float) -> list[tuple[Mention, Parsed]]:
    """Those that may be linked, with a confidence of `least` or more."""
    batch, family = (
        parse(mentions),
        pl.Series([FAMILIES.index("answer")] * len(mentions), dtype=pl.UInt8),
    )
    likely = chance_of_an_entity(batch.doubts, family, default_weights()) >= least
    pairs = itertools.compress(zip(mentions, batch.parsed, strict=True), likely)
    added = [(mention, parsed) for mention, parsed in pairs if isinstance(parsed, Parsed)]
    for mention, parsed in added:
        wanted.searches.update(_searches(mention, parsed))
        wanted.titles.update(_written_names(mention), _titles(parsed))
    return added


def _written_names(mention: Mention) -> list[str]:
    names = (mention.text, mention.taxon_name, mention.commons_category)
    return [" ".join(name.replace("_", " ").split()) for name in names if name]


def _searches(mention: Mention, parsed: Parsed) -> list[str]:
    forms = (f.normal for f in parsed.forms if set(f.edits.split()) <= _SEARCHED_EDITS)
    # Wikidata's search needs the punctuation, so of two ways to write a name the first is kept.
    names: dict[str, str] = {}
    for name in (parsed.name, mention.taxon_name, *forms):
        if normalize(name) and len(name.encode()) <= MAX_NAME_BYTES:
            names.setdefault(normalize(name), " ".join(name.lower().split()))
    return list(names.values())[:_SEARCHES_FOR_A_MENTION]


def _titles(parsed: Parsed) -> Iterator[str]:
    """Wikipedia minds case after the first letter, and most titles have one of two patterns."""
    for name in (parsed.name, *(form.normal for form in parsed.forms), *parsed.broader):
        yield name[:1].upper() + name[1:]
        yield name.title()
