"""Laying one picture over another by their keypoints, and measuring how well they then agree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from oven.vision.keypoints import Floats, Keypoints

Points = NDArray[np.complex64]

_PROPOSALS = 24  # the best matches, each pair of which proposes a placement
_TOLERANCE = 4  # pixels, in the wider view
_SPOT = 12  # pixels: matches this near each other count once
_FEWEST_SPOTS = 8  # fewer are chance, and not worth comparing pixels for
_SCALE_ERROR = np.log(1.5)
_REFITS = 3


class Overlap(NamedTuple):
    spots: int = 0  # distinct places whose keypoints agree with one placement
    area: float = 0  # the share of the wider view that the closer one shows too
    correlation: float = 0  # of the detail there


def overlap(one: Keypoints, other: Keypoints) -> Overlap:
    if not len(one.places) or not len(other.places):
        return Overlap()
    mine, theirs = _matches(one, other)
    zooms = other.scales[theirs] / one.scales[mine]
    agree = _consensus(one.places[mine], other.places[theirs], zooms)
    if agree.sum() < _FEWEST_SPOTS:
        return Overlap()
    if np.log(zooms[agree]).mean() > 0:  # so that `one` is the closer view
        one, other, mine, theirs = other, one, theirs, mine
    # An affine map, since datasets squash their photos into squares.
    close, wide = one.places[mine], other.places[theirs]
    terms = np.stack([wide.real, wide.imag, np.ones(len(wide))], 1)
    zoom = np.exp(np.abs(np.log(zooms[agree]).mean()))
    for _ in range(_REFITS):
        placement = np.linalg.lstsq(terms[agree], close[agree])[0]
        agree = np.abs(terms @ placement - close) < _TOLERANCE * zoom
    spots = len(np.unique(np.round(close[agree] / _SPOT)))
    if spots < _FEWEST_SPOTS:
        return Overlap()
    return Overlap(spots, *_compare(one.greys, other.greys, placement, zoom))


def _matches(one: Keypoints, other: Keypoints) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Keypoints that are each other's nearest, the most alike first."""
    alike = one.descriptors @ other.descriptors.T
    nearest = alike.argmax(1)
    (mine,) = np.nonzero(alike[np.arange(len(nearest)), nearest] == alike.max(0)[nearest])
    mine = mine[np.argsort(-alike[mine, nearest[mine]], kind="stable")]
    return mine, nearest[mine]


def _consensus(starts: Points, ends: Points, zooms: Floats) -> NDArray[np.bool_]:
    """The most matches that one shift, zoom and slight turn explains."""
    first, second = np.triu_indices(min(_PROPOSALS, len(starts)), 1)
    distinct = (starts[first] != starts[second]) & (ends[first] != ends[second])
    first, second = first[distinct, None], second[distinct, None]
    if not len(first):
        return np.zeros(len(starts), bool)
    factor = (ends[first] - ends[second]) / (starts[first] - starts[second])
    misses = np.abs(ends[first] + factor * (starts - starts[first]) - ends)
    agree = misses < _TOLERANCE * np.maximum(1, np.abs(factor))
    agree &= np.abs(np.log(factor) - np.log(zooms)) < _SCALE_ERROR
    best: NDArray[np.bool_] = agree[agree.sum(1).argmax()]
    return best


def _compare(
    close: NDArray[np.uint8], wide: NDArray[np.uint8], placement: Points, zoom: float
) -> tuple[float, float]:
    y, x = np.indices(wide.shape)
    places = placement[0] * x + placement[1] * y + placement[2]
    smooth = ndimage.gaussian_filter(close, 0.5 * np.sqrt(zoom**2 - 1), output=np.float32)
    laid = ndimage.map_coordinates(smooth, [places.imag, places.real], order=1, cval=np.nan)
    inside = ~np.isnan(laid)
    if not inside.any():
        return 0, 0
    ours, theirs = (_detail(np.where(inside, greys, 0), inside) for greys in (laid, wide))
    correlation = ours @ theirs / max(float(np.linalg.norm(ours) * np.linalg.norm(theirs)), 1e-9)
    return float(inside.mean()), float(correlation)


def _detail(greys: Floats, inside: NDArray[np.bool_]) -> Floats:
    """Each pixel against its surroundings, capped so that a logo weighs no more than its area."""

    def blurred(sigma: float) -> Floats:
        total, weight = (
            ndimage.gaussian_filter(values, sigma, truncate=2.5, output=np.float32)[inside]
            for values in (greys, inside)
        )
        return np.asarray(total / weight)

    return np.tanh((blurred(1) - blurred(4)) / 4)
