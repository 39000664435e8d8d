"""Crops and other shots of one scene that lie on different sides, which no hash finds.

Embeddings name the few photos worth a look. They cannot decide, as two photos of one class are
often nearer than a photo and its crop, so keypoints and then pixels must agree.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from oven.dataset import Build
from oven.review.audit.subject import Subject
from oven.schemas.audit import VERDICT_SCHEMA, Check, Verdict
from oven.schemas.output import SIDES
from oven.vision.alignment import Overlap, overlap
from oven.vision.keypoints import Keypoints, find_keypoints
from oven.vision.progress import Progress
from oven.vision.vectors import Places, Vectors

CANDIDATES = 20  # for each held-out photo
LARGEST_SCENE = 10  # photos
_BLOCK = 256  # held-out photos whose cosines are in memory at once
_KEYPOINTS_KEPT = 1024  # photos, of about 0.5 MB each
_COLUMNS = ["check", "verdict", "confidence", "reason", "source", "image_id", "other_image_id"]


class Kind(NamedTuple):
    name: str
    least: Overlap
    confidence: float  # (right + 1) / (found + 2) among the real pairs that were looked at


CROP = Kind("a crop or a copy", Overlap(spots=8, area=0.05, correlation=0.8), 0.91)
SHOT = Kind("another shot of one scene", Overlap(spots=24, area=0.2, correlation=0.15), 0.83)


class Match(NamedTuple):
    place: int
    other: int
    kind: Kind
    found: Overlap


def check_scenes(subject: Subject) -> pl.DataFrame:
    """The build's own groups are each on one side, so none of them is listed."""
    photos = _photos_to_compare(subject.build)
    empty = pl.DataFrame(VERDICT_SCHEMA.empty_table()).select(_COLUMNS)
    if photos.is_empty():
        return empty
    vectors = subject.photos("photos", photos)
    matches = find_scenes(photos, vectors, subject.reader(photos), subject.progress)
    table = pl.DataFrame([_verdict(photos, match) for match in matches], empty.schema, orient="row")
    return table.unique(["image_id", "other_image_id"], keep="first", maintain_order=True)


def _photos_to_compare(build: Build) -> pl.DataFrame:
    """A row for each photo of each entity that is on several sides."""
    columns = ["entity_id", "image_id", "data_id", "source", "image_uri"]
    photos = pl.concat(
        build.read(name, columns).with_columns(side=pl.lit(side, pl.Int8))
        for side, side_name in enumerate(SIDES)
        for name in build.shards(side=side_name)
    )
    return (
        photos.filter(pl.col("side").n_unique().over("entity_id") > 1)
        .sort("entity_id", "image_id", "data_id")
        .unique(["entity_id", "image_id"], keep="first", maintain_order=True)
    )


def find_scenes(
    photos: pl.DataFrame, vectors: Vectors, read: Callable[[int], Image.Image], progress: Progress
) -> list[Match]:
    """Compares each photo with the nearest of its `entity_id` that have a lower `side`."""

    @functools.lru_cache(_KEYPOINTS_KEPT)
    def keypoints(place: int) -> Keypoints:
        return find_keypoints(read(place))

    held_out, nearest = _nearest(photos, vectors)
    title = f"Laying {len(held_out):,} held-out photos over the nearest of their entities"
    matches = []
    for number in progress.over(title, range(len(held_out))):
        place = held_out[number]
        for other in nearest[number].tolist():
            found = overlap(keypoints(place), keypoints(other))
            if kind := _kind_of(found):
                matches.append(Match(place, other, kind, found))
    return _without_common_views(matches, photos.height)


def _without_common_views(matches: list[Match], count: int) -> list[Match]:
    """What many photos show is the entity itself, such as a facade, and would join its class."""
    ends = np.array([(match.place, match.other) for match in matches], int).reshape(-1, 2)
    _, groups = connected_components(coo_array((np.ones(len(ends)), ends.T), (count, count)))
    sizes = np.bincount(groups)[groups]
    return [match for match in matches if match.kind is CROP or sizes[match.place] <= LARGEST_SCENE]


def _kind_of(found: Overlap) -> Kind | None:
    return next((kind for kind in (CROP, SHOT) if np.greater_equal(found, kind.least).all()), None)


def _nearest(photos: pl.DataFrame, vectors: Vectors) -> tuple[list[int], list[Places]]:
    held_out: list[int] = []
    nearest: list[Places] = []
    sides = photos["side"].to_numpy()
    entities = photos.with_row_index().group_by("entity_id", maintain_order=True).agg("index")
    for members in entities["index"]:
        places = members.to_numpy().astype(np.int64)
        for side in np.unique(sides[places])[1:]:
            asked, earlier = places[sides[places] == side], places[sides[places] < side]
            known = vectors.take(earlier)
            for start in range(0, len(asked), _BLOCK):
                cosines = vectors.take(asked[start : start + _BLOCK]) @ known.T
                nearest.extend(earlier[np.argsort(-cosines, kind="stable")[:, :CANDIDATES]])
            held_out.extend(asked.tolist())
    return held_out, nearest


def _verdict(photos: pl.DataFrame, match: Match) -> tuple[object, ...]:
    one, other = (photos.row(place, named=True) for place in (match.place, match.other))
    reason = (
        f"This {SIDES[one['side']]} photo and a {SIDES[other['side']]} photo: {match.kind.name}. "
        f"They match at {match.found.spots} spots, and their detail correlates at "
        f"{match.found.correlation:.2f}."
    )
    ids = one["source"], one["image_id"], other["image_id"]
    return Check.SCENE.value, Verdict.GROUP.value, match.kind.confidence, reason, *ids
