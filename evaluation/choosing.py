"""Choosing an entity for each free-text answer. A choice depends on no other answer."""

from collections.abc import Sequence
from typing import NamedTuple

from oven.linking.kb import KnowledgeBase
from oven.linking.linking_tables import link_mentions
from oven.linking.links import Link
from oven.linking.names import NameKind
from oven.schemas.config import LinkingSettings
from oven.schemas.errors import InputError
from oven.schemas.records import Mention
from oven.schemas.text import normalize

_SURE = LinkingSettings().min_confidence  # where a build would keep the link


class Choice(NamedTuple):
    number: int  # in the knowledge base
    method: str


# Nothing matches, so all entities tie, and a tie goes to the lowest QID.
_NO_MATCH = Choice(0, "no_match")


def by_word_pieces(texts: Sequence[str], kb: KnowledgeBase, tokenizer: str | None) -> list[Choice]:
    from oven.evaluation.word_pieces import TOKENIZER, WordPieceIndex

    if tokenizer == "none":
        raise InputError("The official method needs a tokenizer. Leave out `--encoder none`.")
    index = WordPieceIndex(kb, tokenizer or TOKENIZER)
    hits = {text: index.top(text)[0] for text in set(texts)}
    return [Choice(hits[text][0], "official") if hits[text] else _NO_MATCH for text in texts]


def by_linker(
    answers: Sequence[tuple[str, str]], kb: KnowledgeBase, settings: LinkingSettings, workers: int
) -> list[Choice]:
    """`answers` holds each text with its question, which may be empty."""
    titled = {text: _titled(kb, text) for text in {text for text, _ in answers}}
    settled = {text for text, numbers in titled.items() if len(numbers) == 1 and " " in text}
    mentions = [Mention(text, question=question) for text, question in answers]
    links = link_mentions([m for m in mentions if m.text not in settled], kb, settings, workers)
    # A build refuses '747' or 'orange' as the answer to some questions. As a label, each is a name.
    refused = [m for m, link in links.items() if m.question and not link.entity_id]
    labels = link_mentions([Mention(m.text) for m in refused], kb, settings, workers)
    links |= {mention: labels[Mention(mention.text)] for mention in refused}
    return [_choose(kb, m.text, titled[m.text], links.get(m, Link())) for m in mentions]


def _titled(kb: KnowledgeBase, text: str) -> list[int]:
    """The entities whose title is this text in any case: the best known first."""
    bearers = (number for number, kind in kb.names.find(normalize(text)) if kind == NameKind.TITLE)
    same = [number for number in bearers if kb.title(number).casefold() == text.casefold()]
    if not text.islower():  # its capitals tell 'Red Panda' from 'Red panda'
        same = [number for number in same if kb.title(number) == text] or same
    return sorted(same, key=lambda number: (-kb.popularity(number), number))


def _choose(kb: KnowledgeBase, text: str, titled: list[int], link: Link) -> Choice:
    """A model that writes a title means it, unless that is one word, such as 'apple' for a brand."""
    linked = kb.number_of(int(link.entity_id[1:])) if link.entity_id else None
    if linked is not None and (
        not titled or linked in titled or (" " not in text and link.confidence >= _SURE)
    ):
        return Choice(linked, "linker")
    if titled:
        return Choice(titled[0], "title")
    hits, _ = kb.bm25.top(normalize(text).split(), 1)
    return Choice(hits[0], "bm25") if hits else _NO_MATCH
