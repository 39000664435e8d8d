"""The one normal form in which labels, answers, questions and titles are compared."""

import re
import unicodedata
from collections.abc import Sequence

import polars as pl

_APOSTROPHES = "'’‘ʼʻ`´"
_UNDECOMPOSED = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "æ": "ae", "œ": "oe", "ı": "i"}
_ARTICLE = re.compile(r"^(?:an?|the) ")
_WRITTEN_ARTICLE = re.compile(r"(?i)^\W*(?:an?|the)[\s_]+(?=\w)")
QUALIFIER = r"(.*\S)\s\(([^()]*)\)"
_QUALIFIED = re.compile(QUALIFIER)


class _Folding(dict[int, str]):
    def __missing__(self, code: int) -> str:
        char = chr(code)
        parts = "" if char in _APOSTROPHES else unicodedata.normalize("NFKD", char).casefold()
        self[code] = "".join(
            _UNDECOMPOSED.get(part, part) if part.isalnum() else " "
            for part in parts
            if not unicodedata.category(part).startswith(("M", "Cf"))
        )
        return self[code]


_FOLD = _Folding()
_FOLD_ASCII = bytes(ord(_FOLD[code] or " ") for code in range(128)).ljust(256)


def normalize(text: str) -> str:
    """Lower-case words without accents or apostrophes, joined by single spaces."""
    if text.isascii():  # the same table on bytes, three times as fast
        return b" ".join(text.encode().translate(_FOLD_ASCII, b"'`").split()).decode()
    return " ".join(text.translate(_FOLD).split())


def title_key(title: pl.Expr) -> pl.Expr:
    """Equal for two titles that a reader takes for one. 'C' and 'C++' stay apart."""
    return title.str.normalize("NFC").str.to_lowercase()


def question_key(question: pl.Expr) -> pl.Expr:
    """Equal for two questions that differ only in case, punctuation or spacing."""
    return question.str.to_lowercase().str.replace_all(r"[\s.,?!'’\"]+", "")


def without_article(normal: str) -> str:
    return _ARTICLE.sub("", normal)


def bare_name(text: str) -> str:
    """The normal form without a leading article, which must be a word: 'An-12' has none."""
    return normalize(_WRITTEN_ARTICLE.sub("", text))


def split_qualifier(title: str) -> tuple[str, str]:
    """'Crane (bird)' gives ('Crane', 'bird')."""
    match = title.endswith(")") and _QUALIFIED.fullmatch(title)
    return (match[1], match[2]) if match else (title, "")


def giveaways(answer: str, entity_text: str) -> list[str]:
    """The phrases that a question must not hold: the answer, its synonyms and its title."""
    names = {answer, *answer.split(","), split_qualifier(entity_text)[0]}
    phrases = {without_article(normalize(name)) for name in names} - {""}
    return [f" {phrase}{plural} " for phrase in phrases for plural in ("", "s", "es")]


def holds_any(question: str, phrases: list[str]) -> bool:
    return any(map(f" {normalize(question)} ".__contains__, phrases))


def first_few(names: Sequence[str], shown: int = 3) -> str:
    """For a message that must stay short, however many there are."""
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more
