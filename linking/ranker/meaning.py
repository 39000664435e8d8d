"""The encoder's features, for the few candidates whose words leave a doubt."""

import numpy as np
import polars as pl

from oven.linking.mentions.parsed import Parsed
from oven.linking.ranker.encoder import Encoder
from oven.linking.ranker.model import Choices, Weights, rank
from oven.linking.ranker.texts import entity_text, query_text

# Outside these confidences the encoder seldom changes the outcome.
_IN_DOUBT, _CANDIDATES = (0.05, 0.9), 3


def with_meaning(choices: Choices, weights: Weights, encoder: Encoder) -> Choices:
    """Adds how much better each entity's text suits the mention than the bare name does."""
    # No question has a say in which candidates are read, so an answer always has the same ones.
    unasked = choices.candidates.select("parsed", "family").unique()
    doubts = unasked.with_columns(is_a_label=1.0).select("is_a_label")
    best = rank(choices._replace(mentions=unasked, doubts=doubts), weights, _CANDIDATES)
    rows = best.filter(pl.col("confidence").is_between(*_IN_DOUBT))["row"]
    parsed = dict(zip(choices.mentions["parsed"], choices.parsed, strict=True))
    gains = np.zeros(choices.candidates.height)
    texts = choices.candidates[rows].select("parsed", "title", "kinds", "definition")
    for row, (number, title, kinds, definition) in zip(rows, texts.iter_rows(), strict=True):
        one = parsed[number]
        assert isinstance(one, Parsed)
        if about := one.context if one.family == "gloss" or not one.sense else one.sense.gloss:
            query, entity = query_text(one.name, about), entity_text(title, kinds, definition)
            gains[row] = encoder.similarity(query, entity) - encoder.similarity(query, one.name)
    gained = {"meaning_gain": 4 * gains.clip(min=0), "meaning_loss": -4 * gains.clip(max=0)}
    return choices._replace(features=choices.features.with_columns(**gained))
