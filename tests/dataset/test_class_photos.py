import io
import shutil
import zipfile

import numpy as np
import polars as pl
import pytest
from helpers import checksums, pack
from own_inputs import built, configure, table, write
from PIL import Image

from oven.dataset import open_build, verify
from oven.dataset.photo_keys import photo_keys
from oven.pipeline import build
from oven.pipeline.stages import survey
from oven.schemas.errors import InputError
from oven.sources.samples.sample import draw_picture

pytestmark = pytest.mark.slow

FOLDERS = '[sources.mine]\ntype = "folder"\npath = "mine"\n'
SIZES = {"Mallard": 9, "Osprey": 2, "zzyzx": 7}  # the last is in no knowledge base


def write_classes(folder):
    names = (f"mine/{name}/{n}.jpg" for name, size in SIZES.items() for n in range(size))
    write(folder, dict.fromkeys(names))


def sizes(made):
    return dict(made.class_photos()["answer"].value_counts().rows())


@pytest.mark.parametrize(
    ("mode", "archive"),
    [("reference", None), ("reference", "a.tar.gz"), ("embed", "a.tar.gz")]
    + [
        pytest.param(*case, marks=pytest.mark.slow)
        for case in [("embed", None), ("reference", "a.zip")]
    ],
)
def test_class_photos_open_after_the_data_has_moved(tmp_path, mode, archive):
    write_classes(tmp_path)
    if archive:
        pack(tmp_path / archive, tmp_path / "mine", *SIZES)
    sources = FOLDERS.replace('path = "mine"', f'path = "{archive or "mine"}"')
    made = built(tmp_path, sources, top=f'images = "{mode}"')
    photos = made.class_photos()
    assert sizes(made) == {"Mallard": 4, "Osprey": 2, "zzyzx": 4} and verify(made)
    assert photos.join(made.rows(), on=["image_id", "image_uri", "answer"]).height == 6
    assert made.photos().height == 11  # those of the unlinked class take no part in the splits

    (tmp_path / "moved").mkdir()
    shutil.move(tmp_path / (archive or "mine"), tmp_path / "moved")
    moved = open_build(made.path, roots=tmp_path / "moved")
    for row in photos.iter_rows(named=True):
        name = "/".join(["mine", *row["image_uri"].split("/")[-2:]])
        assert np.array_equal(moved.open_photo(row), Image.open(io.BytesIO(draw_picture(name, ""))))


def test_keys_outlast_a_build_but_not_a_changed_photo(tmp_path, monkeypatch):
    write_classes(tmp_path)
    first = built(tmp_path, FOLDERS, top="")
    photos = first.class_photos()
    keys = photo_keys(first, photos)
    assert len(set(keys)) == 10
    assert set(photo_keys(first, first.rows().filter(answer="Osprey"))) < set(keys)

    monkeypatch.setattr(survey, "ROWS_IN_A_BUNDLE", 1)
    assert checksums(build(tmp_path / "config.toml", tmp_path / "b", workers=1)) == checksums(first)

    changed = photos.row(-1, named=True)
    (tmp_path / "mine" / changed["image_uri"]).write_bytes(draw_picture("another", ""))
    with pytest.raises(InputError, match="is not the picture"):
        first.open_photo(changed)
    second = built(tmp_path, FOLDERS, top="seed = 1")
    assert (photo_keys(second, second.class_photos()) == keys).tolist() == [True] * 9 + [False]


def test_a_broken_photo_gives_way_to_another(tmp_path):
    write_classes(tmp_path)
    write(tmp_path, {f"mine/qqq/{n}.jpg": "<html>" for n in range(30)})
    cut, damaged, *_ = built(tmp_path, FOLDERS, top="").class_photos()["image_uri"].tail(4)
    (tmp_path / "mine" / cut).write_bytes(b"\xff\xd8")
    whole = (tmp_path / "mine" / damaged).read_bytes()
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as file:
        for path in (tmp_path / "mine").rglob("*.jpg"):
            file.write(path, path.relative_to(tmp_path / "mine"))
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes().replace(whole, whole[::-1]))
    made = built(tmp_path, FOLDERS.replace('path = "mine"', 'path = "a.zip"'), top="")
    assert sizes(made) == {"Mallard": 4, "Osprey": 2, "zzyzx": 4}
    assert all(map(made.open_photo, made.class_photos().iter_rows(named=True)))


@pytest.mark.parametrize("mode", ["reference", "embed", "skip"])
def test_questions_given_qids_and_blocked_labels_have_none(tmp_path, mode):
    rows = ["0.jpg,duck,Q1,", "1.jpg,Pizza,,", "2.jpg,Train,,What is this vehicle?"]
    write(tmp_path, dict.fromkeys(["0.jpg", "1.jpg", "2.jpg"]) | {"blocked.txt": "pizza"})
    write(tmp_path, {"mine.csv": "\n".join(["image,label,entity_id,question", *rows])})
    config = configure(tmp_path, table(), f'images = "{mode}"')
    config.write_text(config.read_text().replace("[splits]", 'blocklist = "blocked.txt"\n[splits]'))
    made = build(config, tmp_path / "out", workers=1)
    assert made.rows().height == 2 and made.class_photos().is_empty()
    assert made.class_photos().schema["image_uri"] == pl.String


def test_a_pinned_class_photo_keeps_its_id(tmp_path):
    write(tmp_path, {"b.jpg": None, "mine.csv": "image,label\nb.jpg,Mallard"})
    first = build(configure(tmp_path, table(), ""), tmp_path / "v1", workers=1)
    write(tmp_path, {"mine.csv": "image,label,photo_key\nb.jpg,Mallard,coco:1"})
    write(tmp_path, {"more.csv": "image,label\nb.jpg,Mallard"})
    sources = table() + table("more")
    free = built(tmp_path, sources, top="").class_photos()["image_id"]
    pinned = built(tmp_path, sources, top='[pin]\nsplits = "v1"').class_photos()["image_id"]
    assert set(pinned) == set(first.rows()["image_id"]) != set(free)
