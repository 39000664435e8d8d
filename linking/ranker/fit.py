"""Fitting the ranker's weights to labelled mentions, by maximum likelihood.

Each family of mention has its own weights, which are pulled towards those of the others.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import optimize, sparse, special

from oven.linking.ranker.model import FAMILIES, Choices, Weights

Floats = NDArray[np.float64]
_SHRINK, _PULL, _SHARPNESS = 0.15, 1.0, 4


class Cases(NamedTuple):
    """Labelled mentions that have candidates. A mention's candidates lie together."""

    mentions: pl.DataFrame  # `mention`, `family`, `weight`, and whether it `is_an_entity`
    doubts: pl.DataFrame
    candidates: pl.DataFrame  # `mention`, `family`, `qid`, and whether it `is_right`
    features: pl.DataFrame


def cases(choices: Choices, labels: pl.DataFrame) -> Cases:
    """`labels` has each mention's `right` QIDs, its `weight`, and whether it `is_an_entity`."""
    mentions = choices.mentions.hstack(labels).with_row_index("mention")
    candidates = choices.candidates.select("parsed", "qid").with_row_index("row")
    pairs = mentions.join(candidates, on="parsed").sort("mention", "qid")
    pairs = pairs.with_columns(is_right=pl.col("right").list.contains(pl.col("qid")))
    kept = pairs["mention"].unique().sort()
    return Cases(mentions[kept], choices.doubts[kept], pairs, choices.features[pairs["row"]])


def fit(
    groups: Sequence[Cases], priors: dict[str, tuple[float, float | None, float | None]]
) -> Weights:
    """`priors` has what a weight is taken to be until the data says otherwise, and its bounds."""
    names = sorted(
        {n for g in groups for n in (*g.doubts.columns, *g.features.columns)} | set(priors)
    )
    doubts = sparse.vstack([_matrix(g.doubts, g.mentions["family"], names) for g in groups]).tocsr()
    features = sparse.vstack(
        [_matrix(g.features, g.candidates["family"], names) for g in groups]
    ).tocsr()
    mentions = pl.concat(group.mentions for group in groups)
    weight, is_entity = mentions["weight"].to_numpy(), mentions["is_an_entity"].to_numpy()
    right = pl.concat(group.candidates["is_right"] for group in groups).to_numpy()
    sizes = (
        pl.concat(g.candidates["mention"].rle().struct["len"] for g in groups)
        .to_numpy()
        .astype(int)
    )
    starts = sizes.cumsum() - sizes
    is_absent = np.add.reduceat(right, starts) == 0
    known = [priors.get(name, (0.0, None, None)) for name in names for _ in FAMILIES]
    prior = np.array([value for value, *_ in known])
    occurs = (abs(features).sum(axis=0) + abs(doubts).sum(axis=0) > 0).reshape(len(names), -1)
    occurs[~occurs.any(axis=1)] = True

    def means(flat: Floats) -> Floats:
        """Each feature's mean weight in the families where it occurs."""
        return np.asarray(flat.reshape(occurs.shape).mean(axis=1, where=occurs, keepdims=True))

    def objective(flat: Floats) -> tuple[float, Floats]:
        odds, doubt = np.exp((features @ flat).clip(-50, 50)), special.expit(doubts @ flat)
        total = 1 + np.add.reduceat(odds, starts)
        # Only one can be chosen, so of several right candidates the best counts, all but alone.
        sharp = (odds * right) ** _SHARPNESS
        summed = is_absent + np.add.reduceat(sharp, starts) + 1e-300
        wanted = summed ** (1 / _SHARPNESS)
        # What is no entity is rightly left unlinked in either way.
        by_ranking = (1 - doubt) * wanted / total
        chance = by_ranking + doubt * ~is_entity + 1e-300
        share = weight * by_ranking / chance
        slope = odds * np.repeat(share / total, sizes) - sharp * np.repeat(share / summed, sizes)
        doubt_slope = share * doubt - (weight - share) * (1 - doubt)
        apart, moved = (occurs * (flat.reshape(occurs.shape) - means(flat))).ravel(), flat - prior
        loss = _SHRINK * moved @ moved + _PULL * apart @ apart - weight @ np.log(chance)
        return loss, slope @ features + doubt_slope @ doubts + 2 * (_SHRINK * moved + _PULL * apart)

    bounds = [limits for _, *limits in known]
    best = optimize.minimize(objective, prior, jac=True, bounds=bounds, tol=1e-7).x
    table = np.where(occurs, best.reshape(occurs.shape), means(best)).round(2) + 0
    return {
        name: row.tolist() if np.ptp(row) else row[:1].tolist()
        for name, row in zip(names, table, strict=True)
        if row.any()
    }


def _matrix(features: pl.DataFrame, family: pl.Series, names: list[str]) -> sparse.csr_array:
    """A column for each feature in each family."""
    cells = sparse.coo_array(features.cast(pl.Float64).to_numpy())
    places = np.array([names.index(name) for name in features.columns])
    columns = places[cells.col] * len(FAMILIES) + family.to_numpy()[cells.row]
    return sparse.csr_array(
        (cells.data, (cells.row, columns)), (cells.shape[0], len(names) * len(FAMILIES))
    )
