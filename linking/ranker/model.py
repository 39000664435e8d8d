"""Two linear models. One ranks the candidates, and the other says how likely the first is right.

Their weights are in weights.json, which `python -m benchmarks.fit_linker` writes.
"""

import functools
import json
import math
from pathlib import Path
from typing import NamedTuple

from oven.linking.mentions.parsed import Features, Reading
from oven.linking.ranker.candidates import Candidate

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
# By model, then regime, then feature.
Weights = dict[str, dict[str, Features]]

# Popularity tells namesakes apart. It is no evidence that the winner is what was meant.
_ONLY_FOR_RANKING = {"popularity", "popularity_of_alias"}


class Scored(NamedTuple):
    candidate: Candidate
    features: Features
    score: float
    share: float  # of the probability that the ranking deals out


class Ranking(NamedTuple):
    options: list[Scored]  # best first
    evidence: Features
    confidence: float
    model: str


@functools.cache
def default_weights() -> Weights:
    return dict(json.loads(WEIGHTS_FILE.read_text("utf-8")))


def contributions(features: Features, weights: Features) -> Features:
    return {name: value * weights[name] for name, value in features.items() if name in weights}


def rank(
    described: list[tuple[Candidate, Features]], reading: Reading, weights: Weights, model: str
) -> Ranking:
    """`model` is 'words', or 'meaning' when the features include the encoder's."""
    if not described:
        return Ranking([], {}, 0.0, model)
    ranker = weights[f"rank_{model}"][reading.regime]
    scores = [math.fsum(contributions(features, ranker).values()) for _, features in described]
    best = max(scores)
    odds = [math.exp(score - best) for score in scores]
    total = math.fsum(odds)
    options = sorted(
        (
            Scored(*pair, score, own / total)
            for pair, score, own in zip(described, scores, odds, strict=True)
        ),
        key=lambda option: (-option.score, option.candidate.number),
    )
    found = evidence(options[0].features, options[0].share, reading.traits)
    logit = math.fsum(contributions(found, weights[f"trust_{model}"][reading.regime]).values())
    return Ranking(options, found, 1 / (1 + math.exp(-logit)), model)


def evidence(features: Features, share: float, traits: Features) -> Features:
    own = {name: value for name, value in features.items() if name not in _ONLY_FOR_RANKING}
    return {"base": 1.0, "rivals": -math.log(share), "doubt": math.sqrt(1 - share), **own, **traits}
