"""The arithmetic: accuracies, their harmonic means, and intervals from resampling entities."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oven.schemas.hashing import draw, hash_numbers

STATUSES = ("seen", "unseen")
RESAMPLES = 1000
MIN_ENTITIES = 5  # for an interval
_FOR_ZERO = 1e-12  # as in the community's scorer
_ENTITIES_AT_ONCE = 128  # their weights stay in the processor's cache

Floats = NDArray[np.float64]
Interval = tuple[float, float]


class Difference(NamedTuple):
    """The second model's figure, and by how much the first beats it."""

    against: float
    difference: float
    interval: Interval | None
    p_value: float | None


class Figure(NamedTuple):
    """A percentage, rounded to two decimals, with its 95% interval."""

    value: float
    interval: Interval | None
    rows: int
    entities: int
    comparison: Difference | None


class TrackScores(NamedTuple):
    """Each is None where there are no rows for it."""

    seen: Figure | None
    unseen: Figure | None
    score: Figure | None


class _Estimate(NamedTuple):
    values: Floats  # by model
    resampled: Floats | None  # by model and resample
    rows: int
    qids: NDArray[np.uint32]


def score_tracks(
    tallies: pl.DataFrame, models: Sequence[str], seed: int
) -> tuple[dict[str, TrackScores], Figure | None]:
    """Each track's scores, and the final one if both tracks have a score.

    `tallies` has `track`, `status`, `qid`, `rows`, and a count of right rows for each model.
    """
    accuracies = _accuracies(tallies, models, seed)
    tracks, scores = {}, []
    for track in sorted({track for track, _ in accuracies}):
        seen, unseen = (accuracies.get((track, status)) for status in STATUSES)
        score = _harmonic_mean(seen, unseen)
        tracks[track] = TrackScores(_figure(seen), _figure(unseen), _figure(score))
        scores.append(score)
    return tracks, _figure(_harmonic_mean(*scores)) if len(scores) == 2 else None


def _accuracies(
    tallies: pl.DataFrame, models: Sequence[str], seed: int
) -> Mapping[tuple[str, str], _Estimate]:
    cells = tallies.partition_by("track", "status", as_dict=True)
    qids = np.unique(tallies["qid"].to_numpy())
    counts = np.zeros((len(cells), 1 + len(models), len(qids)))
    for number, cell in enumerate(cells.values()):
        counts[number][:, qids.searchsorted(cell["qid"].to_numpy())] = (
            cell.select("rows", *models).to_numpy().T
        )
    resampled = _resampled_sums(counts, qids, seed)
    estimates = {}
    for ((track, status), cell), own, sums in zip(cells.items(), counts, resampled, strict=True):
        rows, *right = map(int, own.sum(axis=1))
        # Rounded before any mean is taken, and in this order, as the community's scorer does.
        values = np.array([round(count / rows * 100, 2) for count in right])
        with np.errstate(invalid="ignore"):  # a resample may have no rows
            shares = sums[1:] / sums[0] * 100 if cell.height >= MIN_ENTITIES else None
        estimates[track, status] = _Estimate(values, shares, rows, cell["qid"].to_numpy())
    return estimates


def _resampled_sums(counts: Floats, qids: NDArray[np.uint32], seed: int) -> Floats:
    """The Poisson bootstrap: each entity counts a random number of times, once on average.

    That number depends on the seed, the resample and the QID alone, so an entity moves as one in
    both tracks and for both models. The sums are of whole numbers, and so exact in any order.
    """
    flat = counts.reshape(-1, len(qids))
    sums = np.zeros((len(flat), RESAMPLES))
    streams = draw(qids, seed, "bootstrap")[:, None]
    steps = np.arange(RESAMPLES // 4)[None].repeat(_ENTITIES_AT_ONCE, axis=0)
    for start in range(0, len(qids), _ENTITIES_AT_ONCE):
        block = slice(start, start + _ENTITIES_AT_ONCE)
        hashes = hash_numbers(steps[: len(streams[block])], streams[block])
        four_draws_each = hashes.astype("<u8", copy=False).view("<u2")
        weights = _poisson_quantiles().take(four_draws_each)
        sums += np.einsum("ce,er->cr", flat[:, block], weights)  # `@` would wake BLAS's threads
    return sums.reshape(*counts.shape[:-1], RESAMPLES)


@functools.cache
def _poisson_quantiles() -> Floats:
    cumulative = np.cumsum([math.exp(-1) / math.factorial(k) for k in range(12)])
    return cumulative.searchsorted((np.arange(1 << 16) + 0.5) / (1 << 16)).astype(np.float64)


def _harmonic_mean(first: _Estimate | None, second: _Estimate | None) -> _Estimate | None:
    if first is None or second is None:
        return None

    def mean(a: Floats, b: Floats) -> Floats:
        return 2 / (1 / np.where(a == 0, _FOR_ZERO, a) + 1 / np.where(b == 0, _FOR_ZERO, b))

    resampled = None
    if first.resampled is not None and second.resampled is not None:
        resampled = mean(first.resampled, second.resampled)
    qids = np.union1d(first.qids, second.qids)
    return _Estimate(mean(first.values, second.values), resampled, first.rows + second.rows, qids)


def _figure(estimate: _Estimate | None) -> Figure | None:
    if estimate is None:
        return None
    value, *others = (round(value, 2) for value in estimate.values.tolist())
    resampled, interval, comparison = estimate.resampled, None, None
    if resampled is not None:
        resampled = resampled[:, ~np.isnan(resampled[0])]
        interval = _interval(resampled[0])
    if others:
        comparison = Difference(others[0], round(value - others[0], 2), None, None)
        if resampled is not None:
            gaps = np.round(resampled[0] - resampled[1], 9)  # the stand-in for zero makes no gap
            tail = (min((gaps <= 0).sum(), (gaps >= 0).sum()) + 1) / (len(gaps) + 1)
            p_value = round(min(1.0, 2 * float(tail)), 3)
            comparison = comparison._replace(interval=_interval(gaps), p_value=p_value)
    return Figure(value, interval, estimate.rows, len(estimate.qids), comparison)


def _interval(resampled: Floats) -> Interval:
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    return round(low, 2) + 0.0, round(high, 2) + 0.0  # never -0.0
