"""The ranker: a nested logit over a mention's candidates and the choice "no entity".

One sum of weighted features says how likely an answer is to name no entity at all. If it names one,
its candidates compete by their own sums, against 0 for an entity that is not among them.
Each family of mention has its own weights, in weights.json.
"""

import functools
import json
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oven.linking.mentions.parsed import Family, Parsed
from oven.schemas.reasons import Reason

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
FAMILIES: tuple[Family, ...] = get_args(Family)
Weights = dict[str, list[float]]  # by feature: one for all, or one for each of FAMILIES


class Choices(NamedTuple):
    """All that the ranker weighs for a batch of mentions."""

    parsed: list[Parsed | Reason]  # each mention
    mentions: pl.DataFrame  # the number of each as `parsed`, its `family`, or else its `reason`
    doubts: pl.DataFrame  # for each mention, the features of "no entity"
    candidates: pl.DataFrame  # of the parsed mentions: `parsed`, `family`, `doc` and their forms
    features: pl.DataFrame  # for each candidate


@functools.cache
def default_weights() -> Weights:
    return dict(json.loads(WEIGHTS_FILE.read_text("utf-8")))


def terms(
    features: pl.DataFrame, family: pl.Series, weights: Weights
) -> dict[str, NDArray[np.float64]]:
    """What each feature adds to each row's score, in an order that no batch changes."""
    families = family.to_numpy()
    return {
        name: features[name].to_numpy() * np.resize(weight, len(FAMILIES))[families]
        for name, weight in weights.items()
        if name in features
    }


def scores(features: pl.DataFrame, family: pl.Series, weights: Weights) -> NDArray[np.float64]:
    """Rounded, because the last digit of a logarithm differs between processors."""
    return sum(terms(features, family, weights).values(), np.zeros(len(family))).round(6)


def chance_of_an_entity(
    doubts: pl.DataFrame, family: pl.Series, weights: Weights
) -> NDArray[np.float64]:
    return np.asarray(1 / (1 + np.exp(scores(doubts, family, weights))))


def rank(choices: Choices, weights: Weights, top: int) -> pl.DataFrame:
    """The `top` candidates of each `mention`, best first, with the `confidence` in each.

    `row` is the candidate's place in `choices`.
    """
    candidates = choices.candidates.select("parsed", "doc").with_row_index("row")
    score = pl.Series(scores(choices.features, choices.candidates["family"], weights))
    ranked = candidates.with_columns(score=score).sort("parsed", -pl.col("score"), "doc")
    ranked = ranked.with_columns(odds=pl.col("score").exp()).with_columns(
        total=pl.col("odds").sum().over("parsed"), place=pl.int_range(pl.len()).over("parsed")
    )
    chance = pl.Series(chance_of_an_entity(choices.doubts, choices.mentions["family"], weights))
    mentions = choices.mentions.select("parsed", chance=chance).with_row_index("mention")
    best = mentions.join(ranked.filter(pl.col("place") < top), on="parsed").sort("mention", "place")
    confidence = (pl.col("odds") / (1 + pl.col("total")) * pl.col("chance")).round(3)
    return best.select("mention", "place", "row", "doc", "score", confidence=confidence)
