"""From the linker's beliefs and the photos' fit to a confidence in each candidate.

It is a conditional logit, in which "none of these" scores 0.
"""

from collections.abc import Mapping

import polars as pl

# `python -m benchmarks audit` fits and prints these.
WEIGHTS = {
    "candidate": 1.71,
    "belief": 0.61,
    "shift_by_sense": 0.43,
    "worse_than_label": 0.17,
    "poor_fit": 0.34,
    "searched": -1.32,
}
_POOR, _WORST = -5, -12  # gaps; a wider one says no more
_USUAL_FIT = 10
_LEAST_BELIEF, _MOST_BELIEF = 0.01, 0.99


def features(candidates: pl.DataFrame) -> pl.DataFrame:
    # Captions of one kind all fit a photo somewhat, so only the differences between them count.
    fit, label_fit = pl.col("fit"), pl.col("label_fit")
    belief, in_sense = _log_odds(pl.col("belief")), _log_odds(pl.col("belief_in_sense"))
    # WordNet may lack the sense that is meant.
    trust = (1 - (pl.col("sense_fit") - label_fit) / _POOR).clip(0, 1).fill_null(0)
    return candidates.select(
        candidate=pl.repeat(1, pl.len()),
        belief=belief,
        shift_by_sense=trust * (in_sense - belief),
        worse_than_label=(fit - label_fit).clip(_WORST, 0),
        poor_fit=(fit - _USUAL_FIT).clip(_WORST, 0),
        searched="is_searched",
    ).cast(pl.Float64)


def _log_odds(belief: pl.Expr) -> pl.Expr:
    belief = belief.fill_null(0).clip(_LEAST_BELIEF, _MOST_BELIEF)
    return (belief / (1 - belief)).log()


def confidences(candidates: pl.DataFrame, weights: Mapping[str, float] = WEIGHTS) -> pl.Series:
    score = pl.sum_horizontal(pl.col(name) * weight for name, weight in weights.items())
    table = features(candidates).select(candidates["class"], odds=score.exp())
    return table.select(pl.col("odds") / (1 + pl.col("odds").sum().over("class"))).to_series()
