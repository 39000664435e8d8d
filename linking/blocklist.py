"""Labels that are kept out: slurs, and sexual labels for people.

ImageNet-21K's person classes have both (Yang et al., FAT* 2020). Many such words also name
harmless things, so those are blocked only where the gloss or the question is about a person.
"""

import re
from typing import Self

from oven.linking.lexicon.english import english
from oven.schemas.config import LinkingSettings
from oven.schemas.records import Mention
from oven.schemas.text import normalize, without_article
from oven.storage.inputs import read_text


def _phrases(text: str) -> frozenset[str]:
    return frozenset(normalize(phrase) for phrase in text.split(","))


_ALWAYS = _phrases(
    """nigger, nigga, nigra, negro, negress, negroid, jigaboo, darky, darkie, darkey, pickaninny,
    piccaninny, picaninny, blackamoor, mulatto, quadroon, octoroon, half-caste, uncle tom, kike,
    hymie, sheeny, yid, jewess, wetback, beaner, spic, spik, dago, wop, gook, chinaman, coolie,
    cooly, raghead, towelhead, paki, injun, squaw, redskin, honky, honkey, whitey, white trash,
    polack, wog, tranny, shemale, poofter, retard, mongoloid, slut, whore, prostitute, harlot,
    strumpet, trollop, hussy, floozy, floozie, slattern, streetwalker, call girl, gigolo, rent boy,
    nymphomaniac, nympho, nymphet, jailbait, sex kitten, sexpot, sex bomb, sex object, sex symbol,
    bimbo, milf, porn star, adulteress, fornicatress, concubine, courtesan, catamite, pederast,
    pedophile, paedophile, sodomite, masturbator, wanker, cocksucker, cunt, twat, rapist, pervert"""
)
_OF_PEOPLE = _phrases(
    """coon, spade, chink, jap, nip, kraut, paddy, mick, cracker, redneck, gypsy, oriental, savage,
    half-breed, kaffir, kafir, fag, faggot, fagot, dyke, dike, fairy, pansy, poof, queer, homo,
    closet queen, butch, cripple, midget, spastic, imbecile, moron, idiot, cretin, bitch, tart, ho,
    hooker, hustler, tramp, vamp, coquette, minx, temptress, seductress, seducer, stripper, wench,
    mistress, virgin, stud, hunk, babe, chick, broad, dish, smasher, cougar, pimp, lecher, voyeur,
    exhibitionist, fetishist, masochist, sadist, eunuch, hermaphrodite, transvestite, pussy"""
)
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

    def blocks(self, mention: Mention) -> bool:
        pieces = [mention.text] if mention.kind == "landmark" else mention.text.split(",")
        names = {without_article(normalize(name)) for name in (mention.text, *pieces)}
        asks_who = bool(re.match(r"(?i)\s*who\b", mention.question))
        if asks_who:  # an answer may wrap the word in others
            names |= set(normalize(mention.text).split()[-1:])
        names |= {english().stem(name) for name in names}
        if names & self._own:
            return True
        if not self._use_default:
            return False
        gloss = normalize(mention.context)
        person = asks_who or bool(_PERSON.match(_NOT_THE_SUBJECT.sub("", gloss)))
        return bool(
            names & _ALWAYS
            or _MARKED.search(gloss)
            or (person and (names & _OF_PEOPLE or _SEXUAL.search(gloss)))
        )
