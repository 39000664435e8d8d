"""What a misspelt word may have been."""

import functools
import string

from rapidfuzz import process
from rapidfuzz.distance import OSA

from oven.linking.lexicon import english, wordnet
from oven.linking.search.bm25 import Bm25Index

_MIN_LENGTH, _MAX_LENGTH, _TWO_SLIPS_FROM = 5, 24, 6
_MAX_CORRECTIONS, _MAX_WORDS = 60, 4


def corrections(word: str, index: Bm25Index) -> list[tuple[str, int]]:
    """Words of titles one slip away, and English nouns up to two, each with its distance."""
    if not _may_be_misspelt(word):
        return []
    slips = sorted(_one_slip_from(word))
    found = {slip: 1 for slip, idf in zip(slips, index.idf(slips), strict=True) if idf}
    limit = 2 if len(word) >= _TWO_SLIPS_FROM else 1
    nouns = _nouns_by_initial().get(word[0], [])
    near = process.extract(word, nouns, scorer=OSA.distance, score_cutoff=limit, limit=None)
    found |= {noun: int(distance) for noun, distance, _ in near}
    return sorted(found.items(), key=lambda pair: pair[::-1])[:_MAX_CORRECTIONS]


def listed_phrase(normal: str) -> str | None:
    """WordNet's name of several words that is one slip away, as 'madona lily' is."""
    words = normal.split()
    for place, word in enumerate(words[:_MAX_WORDS] if len(words) > 1 else []):
        if _may_be_misspelt(word):
            for slip in sorted(_one_slip_from(word)):
                if wordnet.offsets(name := " ".join([*words[:place], slip, *words[place + 1 :]])):
                    return name
    return None


def _may_be_misspelt(word: str) -> bool:
    return _MIN_LENGTH <= len(word) <= _MAX_LENGTH and word.isalpha() and not english.is_known(word)


def _one_slip_from(word: str) -> set[str]:
    slips = set()
    for place in range(1, len(word) + 1):  # people seldom miss the first letter
        before, after = word[:place], word[place:]
        slips |= {before + after[1:], before + after[1:2] + after[:1] + after[2:]}
        slips |= {before + c + rest for c in string.ascii_lowercase for rest in (after, after[1:])}
    return slips - {word}


@functools.cache
def _nouns_by_initial() -> dict[str, list[str]]:
    nouns: dict[str, list[str]] = {}
    for noun in sorted(english.lemmas("noun")):
        if noun.isalpha():
            nouns.setdefault(noun[0], []).append(noun)
    return nouns
