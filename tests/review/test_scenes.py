"""The scene check, on drawn photos. Their colours stand in for a model's vectors."""

import os

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from own_inputs import built
from PIL import Image, ImageDraw

from oven.review.audit import scenes
from oven.review.audit.subject import Subject
from oven.vision.alignment import Overlap, overlap
from oven.vision.keypoints import find_keypoints
from oven.vision.progress import Progress
from oven.vision.vectors import cached_vectors


def scene(seed, tint=(0, 0, 0)):
    random, picture = np.random.default_rng(seed), Image.new("L", (320, 240), 60)
    for _ in range(400):
        corners = random.uniform(0, picture.size) + random.normal(0, 12, (3, 2))
        ImageDraw.Draw(picture).polygon(corners.ravel().tolist(), int(random.integers(150)))
    return Image.fromarray(np.asarray(picture)[..., None] + np.uint8(tint))


def later(picture, seed):
    """The camera has moved, and something else stands in the middle."""
    shot = picture.rotate(3, Image.Resampling.BICUBIC).crop((20, 10, 300, 230))
    shot.paste(scene(seed).crop((0, 0, 140, 220)), (70, 0))
    return shot


def laid(one, other):
    return overlap(find_keypoints(one), find_keypoints(other))


class Colours:
    def pictures(self, what, keys, read):
        def compute(new):
            means = np.float32([np.mean(read(place), (0, 1)) for place in new.tolist()])
            yield means / np.linalg.norm(means, axis=1, keepdims=True)

        return cached_vectors(os.urandom(8).hex(), keys, compute)


def found(pictures, sides, entities="Q1"):
    photos = pl.DataFrame({"side": sides, "entity_id": entities})
    vectors = Colours().pictures("", np.arange(len(sides), dtype=np.uint64), pictures.__getitem__)
    matches = scenes.find_scenes(photos, vectors, pictures.__getitem__, Progress())
    return {(match.place, match.other): match.kind for match in matches}


@settings(max_examples=8)
@given(st.integers(0, 99), st.integers(0, 160), st.integers(0, 120), st.booleans())
def test_a_half_size_crop_is_found_anywhere_on_either_side(seed, x, y, crop_is_train):
    pictures = [scene(seed), scene(seed).crop((x, y, x + 160, y + 120))]
    assert found(pictures[::-1] if crop_is_train else pictures, [0, 2]) == {(1, 0): scenes.CROP}


def test_a_squashed_crop_and_another_shot_are_found_and_another_scene_is_not():
    squashed = scene(0).crop((0, 0, 200, 180)).resize((224, 168))
    pictures = [scene(0), squashed, later(scene(0), 1), scene(2)]
    assert found(pictures, [0, 1, 1, 1]) == {(1, 0): scenes.CROP, (2, 0): scenes.SHOT}


def test_a_shared_watermark_makes_no_scene():
    pictures = [scene(0), scene(1)]
    for picture in pictures:
        ImageDraw.Draw(picture).text((10, 200), "stock photos 24", "white", font_size=28)
    assert laid(*pictures).spots >= scenes.SHOT.least.spots
    assert not found(pictures, [0, 2])


@pytest.mark.parametrize("size", [(1, 1), (15, 15), (300, 200), (9000, 2)])
def test_a_plain_picture_of_any_shape_matches_nothing(size):
    plain = Image.new("RGB", size, "grey")
    assert laid(plain, plain) == laid(plain, scene(0)) == laid(scene(0), plain) == Overlap()


def test_only_one_entitys_photos_on_different_sides_are_compared():
    pairs = found([scene(0)] * 5, [0, 0, 1, 2, 2], ["Q1", "Q1", "Q1", "Q1", "Q2"])
    assert set(pairs) == {(2, 0), (2, 1), (3, 0), (3, 1), (3, 2)}


def test_the_vectors_choose_the_candidates(monkeypatch):
    monkeypatch.setattr(scenes, "CANDIDATES", 1)
    monkeypatch.setattr(scenes, "_BLOCK", 2)
    train = [scene(n, 100 * np.eye(3)[n]) for n in range(3)]
    crops = [picture.crop((0, 0, 200, 150)) for picture in reversed(train)]
    assert set(found(train + crops, [0, 0, 0, 2, 2, 2])) == {(3, 2), (4, 1), (5, 0)}


def test_a_view_that_many_photos_share_is_no_scene(monkeypatch):
    pictures = [scene(0), scene(0).crop((0, 0, 160, 120)), later(scene(0), 1), later(scene(0), 2)]
    assert len(found(pictures, [0, 2, 2, 2])) == 3
    monkeypatch.setattr(scenes, "LARGEST_SCENE", 3)
    assert found(pictures, [0, 2, 2, 2]) == {(1, 0): scenes.CROP}


def checked(folder, pictures, **options):
    for name, picture in pictures.items():
        (folder / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        picture.save(folder / "mine" / name)
    source = '[sources.mine]\ntype = "folder"\npath = "mine"\n'
    build = built(folder, source, top='images = "reference"', **options)
    return build, scenes.check_scenes(Subject(build, None, Colours(), Progress()))


def test_a_builds_leaked_crop_is_listed_and_a_copy_that_it_grouped_is_not(tmp_path):
    pictures = {f"train/Mallard/{n}.jpg": scene(n) for n in range(4)}
    pictures |= {f"train/Osprey/{n}.jpg": scene(n) for n in range(4, 6)}
    pictures["test/Mallard/crop.jpg"] = scene(2).crop((90, 50, 250, 170))
    pictures["test/Mallard/copy.jpg"] = scene(1).resize((300, 225))
    build, table = checked(tmp_path, pictures)
    ids = dict(build.rows().select("image_uri", "image_id").iter_rows())
    assert table.drop("confidence", "reason").rows() == [
        ("scene", "group", "mine", ids["test/Mallard/crop.jpg"], ids["train/Mallard/2.jpg"])
    ]
    assert "test photo and a train photo: a crop" in table["reason"][0]


def test_a_build_with_one_side_to_each_entity_gives_an_empty_table(tmp_path):
    pictures = {"Mallard/0.jpg": scene(0), "Osprey/1.jpg": scene(1)}
    table = checked(tmp_path, pictures)[1]
    assert table.is_empty() and table.schema["confidence"] == pl.Float64
