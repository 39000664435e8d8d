"""Maps a label or an answer to an entity, or abstains. Cheap steps come first."""

import dataclasses
import gc
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from oven.linking.blocklist import Blocklist
from oven.linking.kb.store import KnowledgeBase
from oven.linking.links import Link, RunnerUp
from oven.linking.mentions.answers import KNOWLEDGE_CUES, read_answer
from oven.linking.mentions.labels import read_label
from oven.linking.mentions.parsed import Reading, context_of
from oven.linking.mentions.senses import with_sense
from oven.linking.ranker import features
from oven.linking.ranker.candidates import Finder
from oven.linking.ranker.encoder import Encoder, find_encoder
from oven.linking.ranker.expansion import ConceptNet, Term, lead_terms, read_synonyms, synonyms_for
from oven.linking.ranker.model import Ranking, Scored, Weights, default_weights, rank
from oven.linking.search.names import IDENTIFIERS, NameKind
from oven.schemas.config import LinkingSettings
from oven.schemas.reasons import Reason
from oven.schemas.records import MAX_TEXT_LENGTH, Mention
from oven.schemas.text import normalize

# Outside these confidences the encoder seldom changes the outcome, so it is not asked.
_OPEN_TO_THE_ENCODER = {"gloss": (0.1, 0.95), "label": (0.2, 0.9)}
# Names and answers are too many for that. It is asked only to settle a close race.
_OPEN_RACE, _CLOSE_SHARE = (0.4, 0.75), 0.75
_CANDIDATES_TO_ENCODE, _MIN_SHARE_TO_ENCODE = 4, 0.03
_GOOD_MATCH = {"gloss": 0.99, "label": 0.97, "name": 0.9, "answer": 0.95, "named_answer": 0.9}
_RUNNERS_UP = 3
_CONCEPTNET_TRUST = 0.9  # its synonyms are of words, whatever their sense


class Outcome(NamedTuple):
    link: Link
    reading: Reading | None = None
    ranking: Ranking | None = None


class Linker:
    """Links mentions to the entities of `kb`, as `settings` say. It applies no overrides.

    A link depends on the mention, the knowledge base and the settings, and on nothing else.
    """

    def __init__(
        self, kb: KnowledgeBase, settings: LinkingSettings, weights: Weights | None = None
    ) -> None:
        self.kb = kb
        self.finder = Finder(kb)
        self.weights = weights or default_weights()
        self.encoder = (
            None if settings.encoder == "none" else Encoder(find_encoder(settings.encoder))
        )
        self._settings = settings
        self._synonyms = read_synonyms(settings.synonyms) if settings.synonyms else {}
        self._conceptnet = ConceptNet(settings.conceptnet) if settings.conceptnet else None
        self._blocklist = Blocklist.of(settings)

    def link(self, mentions: Sequence[Mention]) -> list[Link]:
        return [outcome.link for outcome in self.outcomes(mentions)]

    def outcomes(self, mentions: Sequence[Mention]) -> Iterator[Outcome]:
        # Linking makes no cycles, and collecting would walk the large caches again and again.
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield from map(self.outcome, mentions)
        finally:
            if collecting:
                gc.enable()

    def outcome(self, mention: Mention) -> Outcome:
        """The link, with the reading and the ranking behind it."""
        if max(map(len, mention)) > MAX_TEXT_LENGTH:
            return _refusal(Reason.TOO_LONG)
        if self._blocklist.blocks(mention):
            return _refusal(Reason.BLOCKED)
        if mention.given_id:
            return self._as_given(mention.given_id)
        if link := self._by_identifier(mention):
            return Outcome(link)
        reading = self.read(mention)
        if isinstance(reading, Reason):
            return _refusal(reading)
        outcome = self._decide(reading, self.rank(reading))
        if not outcome.link.entity_id:
            outcome = self._expand(mention, outcome) or self._broaden(mention, outcome) or outcome
        return self._unless_blocked(outcome)

    def _unless_blocked(self, outcome: Outcome) -> Outcome:
        title = outcome.link.entity_text
        blocked = title and self._blocklist.blocks(Mention(title, "landmark"))
        return _refusal(Reason.BLOCKED) if blocked else outcome

    def _as_given(self, entity_id: str) -> Outcome:
        """The label is not tried instead, since its source has said what it means."""
        qid = re.fullmatch(r"Q([1-9][0-9]{0,8})", entity_id)
        number = self.kb.number_or_heir(int(qid[1])) if qid else None
        if number is None:
            return _refusal(Reason.UNKNOWN_ENTITY)
        link = Link(f"Q{self.kb.qids[number]}", self.kb.title(number), 1.0, "given")
        return self._unless_blocked(Outcome(link))

    def read(self, mention: Mention) -> Reading | Reason:
        if not normalize(mention.text):
            return Reason.NO_ANSWER
        read = read_answer if mention.question else read_label
        reading = read(mention, self.finder.is_name)
        return reading if isinstance(reading, Reason) else with_sense(reading, self.encoder)

    def _by_identifier(self, mention: Mention) -> Link | None:
        for identifier in IDENTIFIERS:
            value = getattr(mention, identifier)
            numbers = self.kb.names.find_identifier(identifier, value) if value else []
            if len(numbers) == 1:  # a homonym in two kingdoms is left to the names and types
                entity = self.kb.entity(numbers[0])
                return Link(entity.entity_id, entity.title, 1.0, identifier)
        return None

    def rank(self, reading: Reading, use_encoder: bool = True) -> Ranking:
        found = self.finder.by_name(reading)
        described = {c: features.describe(c, reading) for c in found.values()}
        ranking = rank(list(described.items()), reading, self.weights, "words")
        if ranking.confidence < _GOOD_MATCH[reading.regime]:
            more = self.finder.more(reading, found)
            if more != found:
                pairs = [
                    (c, described.get(c) or features.describe(c, reading)) for c in more.values()
                ]
                ranking = rank(pairs, reading, self.weights, "words")
        if self.encoder and use_encoder and _needs_encoder(reading, ranking):
            pairs = [
                (candidate, known | features.meaning(candidate, reading, self.encoder))
                for candidate, known, *_ in shortlist(ranking)
            ]
            return rank(pairs, reading, self.weights, "meaning")
        return ranking

    def _decide(
        self, reading: Reading, ranking: Ranking, method: str = "", weight: float = 1.0
    ) -> Outcome:
        if not ranking.options:
            reason = Reason.ACTION if reading.must_fit else Reason.NO_MATCH
            return Outcome(Link(reason=reason.value), reading, ranking)
        best = ranking.options[0]
        confidence = ranking.confidence * weight
        # The others divide what is left by their shares.
        options = [
            RunnerUp(
                option.candidate.profile.entity.entity_id,
                option.candidate.profile.entity.title,
                round(
                    confidence
                    if option is best
                    else min(confidence / best.share, 1 - confidence) * option.share,
                    3,
                ),
            )
            for option in ranking.options[: _RUNNERS_UP + 1]
        ]
        if options[0].confidence >= self._settings.min_confidence:
            link = Link(*options[0], method or _method(ranking), None, tuple(options[1:]))
        else:
            knowledge = any(cue in reading.traits for cue in KNOWLEDGE_CUES)
            reason = Reason.OUTSIDE_KNOWLEDGE if knowledge else Reason.LOW_CONFIDENCE
            link = Link(
                None, None, options[0].confidence, None, reason.value, tuple(options[:_RUNNERS_UP])
            )
        return Outcome(link, reading, ranking)

    def _expand(self, mention: Mention, failed: Outcome) -> Outcome | None:
        """The user's synonyms, then the matching article's lead, then ConceptNet."""
        reading, ranking = failed.reading, failed.ranking
        assert reading and ranking
        own = synonyms_for(mention.text, reading, self._synonyms)
        if found := self._by_other_names(mention, own, "synonym"):
            return found
        lead = ranking.options[0].candidate.profile.entity.lead if ranking.options else None
        if lead and (terms := lead_terms(lead, self.kb.bm25)):
            expanded = dataclasses.replace(reading, lead_terms=terms)
            if (found := self._decide(expanded, self.rank(expanded), "lead")).link.entity_id:
                return found
        related = self._conceptnet.terms(reading.name) if self._conceptnet else []
        if words := {w: t.weight for t in reversed(related) for w in context_of(t.text)}:
            expanded = dataclasses.replace(reading, context=words | reading.context)
            if (found := self._decide(expanded, self.rank(expanded), "conceptnet")).link.entity_id:
                return found
        same = (t._replace(weight=t.weight * _CONCEPTNET_TRUST) for t in related if t.same)
        return self._by_other_names(mention, same, "conceptnet")

    def _by_other_names(
        self, mention: Mention, terms: Iterable[Term], method: str
    ) -> Outcome | None:
        readings = ((self.read(mention._replace(text=term.text)), term.weight) for term in terms)
        outcomes = [
            self._decide(reading, self.rank(reading, method != "broader"), method, weight)
            for reading, weight in readings
            if isinstance(reading, Reading)
        ]
        linked = [outcome for outcome in outcomes if outcome.link.entity_id]
        return max(linked, key=lambda outcome: outcome.link.confidence, default=None)

    def _broaden(self, mention: Mention, failed: Outcome) -> Outcome | None:
        """The genus, the make or the head noun. Unless the settings allow it, it is only named."""
        assert failed.reading
        kind = "manufacturer" if mention.kind in ("car", "aircraft") else mention.kind
        for name in failed.reading.broader:
            general = mention._replace(kind=kind)
            if found := self._by_other_names(general, [Term(name, 1.0, True)], "broader"):
                if self._settings.allow_broader:
                    return found
                entity_id, title, confidence = found.link[:3]
                options = (
                    RunnerUp(entity_id or "", title or "", confidence),
                    *failed.link.runners_up,
                )
                link = failed.link._replace(
                    reason=Reason.ONLY_BROADER.value, runners_up=options[:_RUNNERS_UP]
                )
                return failed._replace(link=link)
        return None


def _needs_encoder(reading: Reading, ranking: Ranking) -> bool:
    low, high = _OPEN_TO_THE_ENCODER.get(reading.regime, _OPEN_RACE)
    if not reading.query or not low <= ranking.confidence <= high:
        return False
    said_little = reading.regime == "label" and not reading.may_be_misspelt  # a scientific name
    patient = reading.regime in _OPEN_TO_THE_ENCODER and not said_little
    return patient or ranking.options[0].share < _CLOSE_SHARE


def shortlist(ranking: Ranking) -> list[Scored]:
    """The candidates that are worth the encoder's time."""
    leaders = ranking.options[:_CANDIDATES_TO_ENCODE]
    return leaders[:1] + [option for option in leaders[1:] if option.share >= _MIN_SHARE_TO_ENCODE]


def _refusal(reason: Reason) -> Outcome:
    return Outcome(Link(reason=reason.value))


def _method(ranking: Ranking) -> str:
    best = ranking.options[0].candidate
    if best.kind is None:
        return "bm25"
    if any(edit.startswith("respelt") for edit in best.form.edits):
        return "spelling"
    return (
        "title"
        if best.kind == NameKind.QUALIFIED_TITLE
        else best.kind.name.lower().replace("lead", "alias")
    )
