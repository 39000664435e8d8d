"""Labels that are kept out: slurs, and sexual labels for people.

ImageNet-21K's person classes have both (Yang et al., FAT* 2020). Many such words also name
harmless things, so those are blocked only where the gloss or the question is about a person.
"""

import re
from typing import Self

from oven.linking.lexicon.english import stem
from oven.linking.lexicon.lists import word_lists
from oven.schemas.config import LinkingSettings
from oven.schemas.records import Mention
from oven.schemas.text import normalize, without_article
from oven.storage.inputs import read_text

_BLOCKED = {name: frozenset(words) for name, words in word_lists("blocklist", "blocked").items()}
_MARKED = re.compile(
    r"\b(slur|(offensive|derogatory|disparaging|obscene|pejorative|vulgar|insulting) "
    r"(\w+ )?(terms?|names?|slang|words?|reference|epithet))\b"
)
_SEXUAL = re.compile(r"\b(sex|sexual|sexually|sexy|seductive|promiscuous|prostitutes?|erotic)\b")
_PERSON = re.compile(
    r"^(?:\w+ ){0,6}?(person|someone|somebody|man|men|woman|women|girl|boy|people|homosexual|"
    r"lesbian|prostitute|performer)\b"
)
_NOT_THE_SUBJECT = re.compile(r" (?:for|by|used|worn|of|that|which|in|on|to|with) .*")


def read_blocklist(path: str) -> frozenset[str]:
    """One word or phrase a line."""
    lines = (line for line in read_text(path).split("\n") if not line.startswith("#"))
    return frozenset(without_article(normalize(line)) for line in lines) - {""}


class Blocklist:
    def __init__(self, use_default: bool, own: frozenset[str] = frozenset()) -> None:
        self._use_default = use_default
        self._own = own

    @classmethod
    def of(cls, settings: LinkingSettings) -> Self:
        own = read_blocklist(settings.blocklist) if settings.blocklist else frozenset()
        return cls(settings.default_blocklist, own)

    def blocks_title(self, title: str) -> bool:
        """A title is one name, as a landmark's is, whatever commas it has."""
        return self.blocks(Mention(title, "landmark"))

    def blocks(self, mention: Mention) -> bool:
        pieces = [mention.text] if mention.kind == "landmark" else mention.text.split(",")
        names = {without_article(normalize(name)) for name in (mention.text, *pieces)}
        asks_who = bool(re.match(r"(?i)\s*who\b", mention.question))
        if asks_who:  # an answer may wrap the word in others
            names |= set(normalize(mention.text).split()[-1:])
        names |= {stem(name) for name in names}
        if names & self._own:
            return True
        if not self._use_default:
            return False
        gloss = normalize(mention.context)
        person = asks_who or bool(_PERSON.match(_NOT_THE_SUBJECT.sub("", gloss)))
        return bool(
            names & _BLOCKED["always"]
            or _MARKED.search(gloss)
            or (person and (names & _BLOCKED["of_people"] or _SEXUAL.search(gloss)))
        )
