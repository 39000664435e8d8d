"""Choosing an entity for each free-text answer. A choice depends on no other answer."""

from collections.abc import Sequence
from typing import NamedTuple

from oven.linking.kb.store import KnowledgeBase
from oven.linking.lexicon.lists import WORDS
from oven.linking.link_table import link_mentions
from oven.linking.links import Link
from oven.linking.search.names import NameKind
from oven.schemas.config import LinkingSettings
from oven.schemas.errors import InputError
from oven.schemas.records import Mention
from oven.schemas.text import normalize

_SURE = LinkingSettings().min_confidence  # where a build would keep the link
_A_GUESS = 0.2
_MAX_TITLE_WORDS = 8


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
    settled = {t for t, found in titled.items() if len(found) == 1 and _spells_out(kb, t, found)}
    mentions = [Mention(text, question=question) for text, question in answers]
    links = link_mentions([m for m in mentions if m.text not in settled], kb, settings, workers)
    # A build refuses '747' or 'orange' as the answer to some questions. As a label, each is a name.
    refused = [m for m, link in links.items() if m.question and not link.entity_id]
    labels = link_mentions([Mention(m.text) for m in refused], kb, settings, workers)
    links |= {mention: labels[Mention(mention.text)] for mention in refused}
    return [_choose(kb, m.text, titled[m.text], links.get(m, Link())) for m in mentions]


def _titled(kb: KnowledgeBase, text: str) -> list[int]:
    """The entities with this title, as written or else in any case. The best known come first."""
    same = [n for n in _bearers(kb, normalize(text)) if kb.title(n).casefold() == text.casefold()]
    return [number for number in same if _is_written_as(text, kb.title(number))] or same


def _is_written_as(text: str, title: str) -> bool:
    """As in Wikipedia, the case of the first letter says nothing, and that of the others does."""
    return text[1:] == title[1:]


def _spells_out(kb: KnowledgeBase, text: str, titled: list[int]) -> bool:
    """A model that writes 'Boeing 737' means that title. One that writes 'apple' may not."""
    return bool(titled) and " " in text and _is_written_as(text, kb.title(titled[0]))


def _choose(kb: KnowledgeBase, text: str, titled: list[int], link: Link) -> Choice:
    linked = kb.number_of(int(link.entity_id[1:])) if link.entity_id else None
    if titled and linked not in titled:
        if linked is None or link.confidence < _SURE or _spells_out(kb, text, titled):
            return Choice(titled[0], "title")
    elif not titled and (linked is None or link.confidence < _A_GUESS):
        within = _longest_title_within(kb, text)
        if within is not None:
            return Choice(within, "phrase")
    if linked is not None:
        return Choice(linked, "linker")
    hits, _ = kb.bm25.top(normalize(text).split(), 1)
    return Choice(hits[0], "bm25") if hits else _NO_MATCH


def _longest_title_within(kb: KnowledgeBase, text: str) -> int | None:
    """For sentences. Of equally long titles the last wins, since a phrase ends with its head."""
    words, stop_words = normalize(text).split(), WORDS["stop"]
    for length in range(min(len(words), _MAX_TITLE_WORDS), 0, -1):
        for start in range(len(words) - length, -1, -1):
            phrase = words[start : start + length]
            bounded = phrase[0] not in stop_words and phrase[-1] not in stop_words
            if bounded and (bearers := _bearers(kb, " ".join(phrase))):
                return bearers[0]
    return None


def _bearers(kb: KnowledgeBase, normal: str) -> list[int]:
    """The entities whose title has this normal form, the best known first."""
    numbers = (number for number, kind in kb.names.find(normal) if kind == NameKind.TITLE)
    return sorted(numbers, key=lambda number: (-kb.popularity(number), number))
