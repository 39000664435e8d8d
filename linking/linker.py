"""Maps a label or an answer to an entity, or abstains."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oven.linking.answers import non_entity_reason
from oven.linking.english import english
from oven.linking.kb import KnowledgeBase
from oven.linking.names import NameKind
from oven.schemas.config import LinkingSettings
from oven.schemas.reasons import Reason
from oven.schemas.records import Mention
from oven.schemas.text import normalize, without_article

_NAME_SCORES = {
    NameKind.TITLE: 1.0,
    NameKind.REDIRECT: 0.9,
    NameKind.QUALIFIED_TITLE: 0.8,
    NameKind.ALIAS: 0.8,
}
_LEMMA_DISCOUNT = 0.9
_RUNNERS_UP = 3


class RunnerUp(NamedTuple):
    entity_id: str
    entity_text: str
    confidence: float


class Link(NamedTuple):
    entity_id: str | None = None
    entity_text: str | None = None
    confidence: float = 0.0
    method: str | None = None
    reason: str | None = None
    runners_up: tuple[RunnerUp, ...] = ()


class Linker:
    def __init__(self, kb: KnowledgeBase, settings: LinkingSettings) -> None:
        self._kb = kb
        self._settings = settings

    def link(self, mentions: Sequence[Mention]) -> list[Link]:
        return [self._link(mention) for mention in mentions]

    def _link(self, mention: Mention) -> Link:
        if mention.question and (reason := non_entity_reason(mention.text, mention.question)):
            return Link(reason=reason.value)
        best: dict[int, tuple[float, str]] = {}
        for number, score, method in list(self._by_name(mention)) or self._by_search(mention):
            best[number] = max(best.get(number, (0.0, "")), (score, method))
        if not best:
            return Link(reason=Reason.NO_MATCH.value)
        # Namesakes share the confidence, in favour of the better name and the better known.
        entities = {number: self._kb.entity(number) for number in sorted(best)}
        odds = {n: best[n][0] ** 8 * (1 + (e.popularity or 0)) for n, e in entities.items()}
        ranked = sorted(odds, key=lambda number: -odds[number])
        total = sum(odds.values())
        options = [
            RunnerUp(
                entities[n].entity_id, entities[n].title, round(best[n][0] * odds[n] / total, 3)
            )
            for n in ranked[: _RUNNERS_UP + 1]
        ]
        if options[0].confidence < self._settings.min_confidence:
            return Link(reason=Reason.LOW_CONFIDENCE.value, runners_up=tuple(options[:_RUNNERS_UP]))
        return Link(*options[0], best[ranked[0]][1], None, tuple(options[1:]))

    def _by_name(self, mention: Mention) -> Iterator[tuple[int, float, str]]:
        for literal in _forms(mention):
            head, _, last = literal.rpartition(" ")
            lemmas = [f"{head} {singular}".strip() for singular in english().singulars(last)]
            for form in (literal, *lemmas):
                for number, kind in self._kb.names.find(form):
                    score = _NAME_SCORES[NameKind(kind)]
                    if form == literal:
                        yield number, score, "title" if kind <= 1 else "alias"
                    else:
                        yield number, score * _LEMMA_DISCOUNT, "lemma"

    def _by_search(self, mention: Mention) -> Iterator[tuple[int, float, str]]:
        """BM25 hits, trusted only when the title is most of the label and adds no word."""
        words = set(normalize(mention.text).split())
        for number in self._kb.bm25.top(sorted(words), 5)[0]:
            title = set(normalize(self._kb.title(number)).split())
            overlap = len(title & words) / len(title | words)
            yield number, overlap if title <= words and len(title) > 1 else overlap / 2, "bm25"


def _forms(mention: Mention) -> list[str]:
    text = mention.text
    if mention.kind == "scene":
        text = text.split("/")[2] if text.startswith("/") else text
    synonyms = [] if mention.question or mention.kind == "landmark" else text.split(",")
    return list(dict.fromkeys(without_article(normalize(name)) for name in (text, *synonyms)))
