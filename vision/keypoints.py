"""Corners of a picture at several scales, each described by the edges around it, as in SIFT."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

Floats = NDArray[np.float32]

_AREA = 288**2  # pixels, to which every picture is scaled
_LONGEST_SIDE = 1024
_SCALES = 2 ** (np.arange(7) / 3)
_CORNERS = 250  # at the finest scale
_FAINTEST = 1.0  # squared grey levels a pixel
_CELL, _CELLS, _DIRECTIONS = 4, 4, 8  # pixels and cells on a side, and bins in each cell
_PATCH = _CELL * _CELLS
_STRONGEST = 0.2  # of a descriptor's length, so that one edge does not decide a match


class Keypoints(NamedTuple):
    greys: NDArray[np.uint8]
    places: NDArray[np.complex64]  # x + iy in `greys`
    scales: Floats
    descriptors: Floats  # of length 1


def find_keypoints(picture: Image.Image) -> Keypoints:
    zoom = min((_AREA / picture.width / picture.height) ** 0.5, _LONGEST_SIDE / max(picture.size))
    greys = _resized(picture.convert("L"), zoom)
    places, scales, descriptors = [], [], []
    for scale in _SCALES:
        level = _resized(greys, 1 / scale)
        down, across = (
            ndimage.gaussian_filter(np.asarray(level, np.float32), 0.8, order)
            for order in ((1, 0), (0, 1))
        )
        y, x = _corners(down, across, int(_CORNERS / scale))
        wide, high = np.divide(greys.size, level.size)
        places.append((x + 0.5) * wide - 0.5 + 1j * ((y + 0.5) * high - 0.5))
        scales.append(np.full(len(x), scale))
        descriptors.append(_describe(down, across, y, x))
    return Keypoints(
        np.asarray(greys),
        np.concatenate(places, dtype=np.complex64),
        np.concatenate(scales, dtype=np.float32),
        np.concatenate(descriptors, dtype=np.float32),
    )


def _resized(picture: Image.Image, zoom: float) -> Image.Image:
    width, height = (max(1, round(side * zoom)) for side in picture.size)
    return picture.resize((width, height), Image.Resampling.BICUBIC)


def _corners(down: Floats, across: Floats, count: int) -> tuple[NDArray[np.intp], ...]:
    """Where the gradient is strong in every direction (Shi and Tomasi)."""
    yy, xx, xy = (
        ndimage.gaussian_filter(product, 1.5, truncate=2.5)
        for product in (down * down, across * across, down * across)
    )
    strength = (xx + yy) / 2 - np.sqrt(((xx - yy) / 2) ** 2 + xy**2)
    is_peak = (strength == ndimage.maximum_filter(strength, 5)) & (strength > _FAINTEST)
    margin = _PATCH // 2
    y, x = np.nonzero(is_peak[margin:-margin, margin:-margin])
    best = np.argsort(-strength[y + margin, x + margin], kind="stable")[:count]
    return y[best] + margin, x[best] + margin


def _describe(down: Floats, across: Floats, y: NDArray[np.intp], x: NDArray[np.intp]) -> Floats:
    """Upright, as photos of one scene are."""
    if not len(y):
        return np.empty((0, _CELLS**2 * _DIRECTIONS), np.float32)
    angles = np.arange(_DIRECTIONS, dtype=np.float32) * np.float32(2 * np.pi / _DIRECTIONS)
    directions = np.stack([np.sin(angles), np.cos(angles)], 1)
    windows = sliding_window_view(np.stack([down, across]), (_PATCH, _PATCH), (1, 2))
    gradients = windows[:, y - _PATCH // 2, x - _PATCH // 2].reshape(2, -1)
    # A gradient counts for the directions within 45 degrees of it, and for the nearest cells.
    votes = directions @ gradients - np.sqrt((gradients**2).sum(0) / 2)
    apart = (np.arange(_PATCH)[:, None] + 0.5) / _CELL - (np.arange(_CELLS) + 0.5)
    shares = (1 - np.abs(apart)).clip(0).astype(np.float32)
    cells = votes.clip(0).reshape(_DIRECTIONS, len(y), -1) @ np.kron(shares, shares)
    return _unit(_unit(cells.transpose(1, 0, 2).reshape(len(y), -1)).clip(max=_STRONGEST))


def _unit(rows: Floats) -> Floats:
    unit: Floats = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return unit
