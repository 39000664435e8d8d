"""What a misspelt word may have been."""

import functools
import string

from rapidfuzz import process
from rapidfuzz.distance import OSA

from oven.linking.bm25 import Bm25Index
from oven.linking.english import english

_MIN_LENGTH, _MAX_LENGTH, _TWO_SLIPS_FROM = 5, 24, 6
_MAX_CORRECTIONS = 60


def corrections(word: str, index: Bm25Index) -> list[tuple[str, int]]:
    """Words of titles one slip away, and English nouns up to two, each with its distance."""
    if (
        not _MIN_LENGTH <= len(word) <= _MAX_LENGTH
        or not word.isalpha()
        or english().is_known(word)
    ):
        return []
    slips = sorted(_one_slip_from(word))
    found = {slip: 1 for slip, idf in zip(slips, index.idf(slips), strict=True) if idf}
    limit = 2 if len(word) >= _TWO_SLIPS_FROM else 1
    nouns = _nouns_by_initial().get(word[0], [])
    near = process.extract(word, nouns, scorer=OSA.distance, score_cutoff=limit, limit=None)
    found |= {noun: int(distance) for noun, distance, _ in near}
    return sorted(found.items(), key=lambda pair: pair[::-1])[:_MAX_CORRECTIONS]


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
    for noun in sorted(english().words["noun"]):
        if noun.isalpha():
            nouns.setdefault(noun[0], []).append(noun)
    return nouns
