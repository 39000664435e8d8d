"""A 256-bit perceptual hash: which of a small grey copy's lowest frequencies are above the median.

The first 64 bits hold the very lowest ones, and are what the search for look-alikes indexes.
"""

import hashlib

import numpy as np
from PIL import Image, ImageOps

from oven.storage import pictures

HASH_BYTES = 32
_SIDE, _FREQUENCIES, _COARSE = 32, 16, 8
_DRAFT_SIDE = 40
_UNIT = 1 << 12
# In integers, so that every processor gives the same bits.
_DCT = np.rint(
    _UNIT * np.cos(np.pi * np.outer(np.arange(1, _FREQUENCIES + 1), np.arange(_SIDE) + 0.5) / _SIDE)
).astype(np.int64)
_IS_COARSE = np.outer(*[np.arange(_FREQUENCIES) < _COARSE] * 2)
_BLANK_RANGE = 12  # grey levels
_MIN_DETAIL = 1.0 * _UNIT**2 * _SIDE / 2  # the median coefficient, in grey levels


def perceptual_hash(data: bytes) -> bytes | None:
    """None for a blank picture. Raises BadPhoto for one that cannot be decoded."""
    with pictures.opened(data) as picture:
        # A JPEG can be decoded at an eighth of its size, which still reads and checks all of it.
        scaled = picture.draft("L", (_DRAFT_SIDE, _DRAFT_SIDE))
        small = pictures.flattened(picture, "L").resize(
            (_SIDE, _SIDE), Image.Resampling.BILINEAR, scaled[1] if scaled else None
        )
        if not pictures.is_upright(picture):
            small.info["exif"] = picture.getexif().tobytes()
            small = ImageOps.exif_transpose(small)
    pixels = np.asarray(small)
    if np.ptp(pixels) < _BLANK_RANGE:
        return None
    spectrum = _DCT @ pixels @ _DCT.T
    coarse, fine = spectrum[_IS_COARSE], spectrum[~_IS_COARSE]
    if _median(np.abs(coarse)) < _MIN_DETAIL:
        # The bits of a bare sky or a gradient would be noise, or match every other one. Such a
        # picture matches only its exact copies.
        return hashlib.blake2b(pixels.tobytes(), digest_size=HASH_BYTES).digest()
    return np.packbits(np.concatenate([coarse > _median(coarse), fine > _median(fine)])).tobytes()


def _median(values: np.ndarray) -> int:
    return int(np.sort(values)[len(values) // 2 - 1])
