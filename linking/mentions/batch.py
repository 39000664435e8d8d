"""Parsing many mentions, of which many are alike."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from oven.linking.mentions import questions
from oven.linking.mentions.answers import parse_answer
from oven.linking.mentions.labels import parse_label
from oven.linking.mentions.parsed import Parsed
from oven.schemas.reasons import Reason
from oven.schemas.records import Mention
from oven.schemas.text import normalize


class ParsedBatch(NamedTuple):
    parsed: list[Parsed | Reason]  # for each mention
    doubts: pl.DataFrame  # the cues of each question, and the traits of its answer


def parse(mentions: Sequence[Mention]) -> ParsedBatch:
    normals = [normalize(mention.question) for mention in mentions]
    cues = questions.cues(pl.Series(normals, dtype=pl.String))
    for_a_kind = pl.col("asks_kind") | pl.col("asks_style")
    asks = cues.select("asks_brand", "asks_material", for_a_kind).iter_rows()
    parsed, traits = [], []
    for mention, question, (brand, material, kind) in zip(mentions, normals, asks, strict=True):
        if mention.question:
            asked = questions.asked_noun(question) or normalize(mention.kind)
            wanted = questions.wanted_types(asked, brand, material, kind)
            about = f"{question} {normalize(mention.context)}" if mention.context else question
            one, shown = parse_answer(mention.text, about, asked, wanted, kind)
        else:
            one, shown = parse_label(mention), "is_a_label"
        parsed.append(one)
        traits.append(shown)
    return ParsedBatch(parsed, cues.hstack(flags(pl.Series(traits, dtype=pl.String))))


def flags(texts: pl.Series) -> pl.DataFrame:
    """A column for each word that the texts hold."""
    words = sorted({word for text in texts.unique() for word in text.split()})
    padded = " " + texts + " "
    return pl.DataFrame({word: padded.str.contains(f" {word} ", literal=True) for word in words})
