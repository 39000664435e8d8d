"""Maps labels and answers to entities, or abstains. It works on batches of arrays."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import polars as pl

from oven.linking.blocklist import Blocklist
from oven.linking.kb.store import KnowledgeBase
from oven.linking.links import RUNNERS_UP, SCHEMA, Link, links_frame, links_of, replaced
from oven.linking.mentions.class_list import ALONE, ClassList
from oven.linking.mentions.parsed import Parsed
from oven.linking.ranker.candidates import Finder
from oven.linking.ranker.choosing import choices_of, decide
from oven.linking.ranker.encoder import Encoder, find_encoder
from oven.linking.ranker.expansion import Expansion, Term
from oven.linking.ranker.meaning import with_meaning
from oven.linking.ranker.model import Choices, Weights, default_weights
from oven.linking.search.names import IDENTIFIERS
from oven.schemas.config import LinkingSettings
from oven.schemas.reasons import Reason
from oven.schemas.records import MAX_TEXT_LENGTH, Mention

MENTIONS_IN_A_BATCH = 10_000
_IN_DOUBT = [Reason.NO_MATCH.value, Reason.LOW_CONFIDENCE.value]


class Linker:
    """Links mentions to the entities of `kb`, as `settings` say. It applies no overrides.

    A link depends on the mention, its class list, the knowledge base and the settings, and never
    on which other mentions are in its batch.
    """

    def __init__(
        self, kb: KnowledgeBase, settings: LinkingSettings, weights: Weights | None = None
    ) -> None:
        self.kb = kb
        self.weights = default_weights() if weights is None else weights
        self._settings = settings
        self._finder = Finder(kb)
        self._encoder = (
            None if settings.encoder == "none" else Encoder(find_encoder(settings.encoder))
        )
        self._expansion = Expansion(settings)
        self.blocklist = Blocklist.of(settings)

    def link(self, mentions: Sequence[Mention]) -> list[Link]:
        return links_of(self.link_frame(mentions))

    def link_frame(self, mentions: Sequence[Mention], siblings: ClassList = ALONE) -> pl.DataFrame:
        """A row with the fields of a `Link` for each mention."""
        starts = range(0, len(mentions), MENTIONS_IN_A_BATCH)
        batches = (self._link(mentions[n : n + MENTIONS_IN_A_BATCH], siblings) for n in starts)
        return pl.concat([SCHEMA.to_frame(), *batches])

    def choices(self, mentions: Sequence[Mention], siblings: ClassList = ALONE) -> Choices:
        """The candidates and features of mentions that `siblings.completed` has seen."""
        choices = choices_of(mentions, self._finder, siblings.names)
        return with_meaning(choices, self.weights, self._encoder) if self._encoder else choices

    def _link(self, written: Sequence[Mention], siblings: ClassList) -> pl.DataFrame:
        mentions = list(map(siblings.completed, written))
        settled = {n: link for n, mention in enumerate(mentions) if (link := self._settle(mention))}
        rest = [n for n in range(len(mentions)) if n not in settled]
        ranked = self._by_name([mentions[n] for n in rest], siblings) if rest else SCHEMA.to_frame()
        links = pl.concat([links_frame(list(settled.values())), ranked])[
            np.argsort([*settled, *rest])
        ]
        titles = links["entity_text"].drop_nulls().unique()
        blocked = [title for title in titles if self.blocklist.blocks_title(title)]
        places = links["entity_text"].is_in(blocked).arg_true()
        return replaced(
            links, places, links_frame([Link(reason=Reason.BLOCKED.value)] * len(places))
        )

    def _settle(self, mention: Mention) -> Link | None:
        """The link of a mention whose words need no weighing."""
        if max(map(len, mention)) > MAX_TEXT_LENGTH:
            return Link(reason=Reason.TOO_LONG.value)
        if self.blocklist.blocks(mention):
            return Link(reason=Reason.BLOCKED.value)
        if mention.given_id:  # its source has said what it means, so its label is not tried
            qid = re.fullmatch(r"Q([1-9][0-9]{0,8})", mention.given_id)
            number = self.kb.number_or_heir(int(qid[1])) if qid else None
            return (
                Link(reason=Reason.UNKNOWN_ENTITY.value)
                if number is None
                else self._sure(number, "given")
            )
        for identifier in IDENTIFIERS:
            value = getattr(mention, identifier)
            numbers = self.kb.names.find_identifier(identifier, value) if value else []
            if len(numbers) == 1:  # a homonym in two kingdoms is left to the names and types
                return self._sure(numbers[0], identifier)
        return None

    def _sure(self, number: int, method: str) -> Link:
        return Link(f"Q{self.kb.qids[number]}", self.kb.title(number), 1.0, method)

    def _by_name(self, mentions: Sequence[Mention], siblings: ClassList) -> pl.DataFrame:
        """By the mention's own words, and failing that by other names and by broader ones."""
        choices = self.choices(mentions, siblings)
        links = decide(choices, self.weights, self._settings.min_confidence)

        def terms(of: Callable[[Mention, Parsed], Iterable[Term]]) -> list[tuple[int, Term]]:
            doubtful = ((n, choices.parsed[n]) for n in links["reason"].is_in(_IN_DOUBT).arg_true())
            return [
                (n, t)
                for n, one in doubtful
                if isinstance(one, Parsed)
                for t in of(mentions[n], one)
            ]

        if self._expansion.has_terms and (others := terms(self._expansion.terms)):
            links = replaced(links, *self._first_links(others, siblings))
        if not (others := terms(_broader)):
            return links
        places, found = self._first_links(others, ALONE)
        if not self._settings.allow_broader:  # it is only named
            option = pl.struct("entity_id", "entity_text", "confidence")
            options = pl.concat_list(option, pl.lit(links["runners_up"].gather(places)))
            found = found.select(
                runners_up=options.list.head(RUNNERS_UP), reason=pl.lit(Reason.ONLY_BROADER.value)
            )
        return replaced(links, places, found)

    def _first_links(
        self, terms: list[tuple[int, Term]], siblings: ClassList
    ) -> tuple[pl.Series, pl.DataFrame]:
        """The places of the mentions that one of their terms links, and the first such link."""
        least = self._settings.min_confidence
        choices = self.choices([term.mention for _, term in terms], siblings)
        weight = pl.Series([term.weight for _, term in terms])
        found = decide(choices, self.weights, least).with_columns(
            confidence=(pl.col("confidence") * weight).round(3),
            method=pl.Series([term.method for _, term in terms]),
            place=pl.Series([place for place, _ in terms]),
        )
        found = found.drop_nulls("entity_id").filter(pl.col("confidence") >= least)
        found = found.unique("place", keep="first", maintain_order=True)
        return found["place"], found.drop("place")


def _broader(mention: Mention, parsed: Parsed) -> list[Term]:
    """The genus, the make or the head noun."""
    kind = "manufacturer" if mention.kind in ("car", "aircraft") else mention.kind
    general = (Mention(name, kind, mention.context, mention.question) for name in parsed.broader)
    return [Term(one, 1.0, "broader") for one in general]
