"""One file is one photo, two files are two, and photos that a name ties together share a side."""

import random
import shutil

import polars as pl
import pytest
from helpers import checksums, write_config
from own_inputs import BIRDS, built, configure, table, write

from oven.pipeline import build
from oven.pipeline.photos.photo_names import (
    may_say_something,
    official_key,
    original_name,
    possible_key,
)
from oven.pipeline.runner.shuffle import gather
from oven.pipeline.stages import screen
from oven.storage.photos.same_files import files_named

pytestmark = pytest.mark.slow  # most of them run whole builds

MODES = ["skip", "reference"]
HASH = "0123456789abcdef" * 2


def listing(photos, split=None, label="Mallard"):
    return "image,label,split\n" + "".join(f"{p},{label},{split or ''}\n" for p in photos)


def asking(photos, split, answer="pizza"):
    rows = "".join(f"{photo},{answer},What is in front?,{split}\n" for photo in photos)
    return f"image,answer,question,split\n{rows}"


def groups(result):
    """The names of each group's photos."""
    found = result.photos().group_by("group").agg(pl.col("image_uri").sort())
    return sorted(names for names in found["image_uri"].to_list() if len(names) > 1)


def test_a_path_names_its_file_however_it_is_spelled(tmp_path):
    write(tmp_path, dict.fromkeys(["p/1.jpg", "p/2.jpg", "p/2.png", "p/a.jpg", "p/A.jpg"], ""))
    (tmp_path / "link").symlink_to("p")
    (tmp_path / "p/other.jpg").symlink_to("1.jpg")
    expected = {
        **{path: ["p/1.jpg"] for path in ("p/1", "./p/1.JPG", "link/1.jpg", "x/../p/1", "p/other")},
        **{path: ["Gone/3.jpg"] for path in ("gone/3", "Gone/3.jpg", "gone/3.jpg")},
        "p/2": ["p/2.jpg", "p/2.png"],
        **{path: [path] for path in ("p/1.png", "p/a.jpg", "p/A.jpg", "gone/4")},
    }
    root = f"{tmp_path.resolve()}/"
    found = files_named(pl.Series([root + path for path in expected]))
    found = found.select(pl.col("path", "file").str.strip_prefix(root)).sort("file")
    assert dict(found.group_by("path").agg("file").rows()) == expected


@pytest.mark.parametrize("images", MODES)
def test_one_file_has_one_id_in_two_sources_wherever_they_lie(tmp_path, images):
    spellings = ["p/0", "./p/1.jpg", "p\\2.JPG", "p/../p/3.jpg", "link/4.jpg", "alias/five.jpg"]
    first, photos = tmp_path / "first", [f"{n}.jpg" for n in range(12)]
    write(first, {"b.csv": asking(spellings, "test", "Mallard"), "a.csv": listing(photos)})
    write(first / "p", dict.fromkeys(photos))
    (first / "link").symlink_to("p")
    (first / "alias").mkdir()
    (first / "alias/five.jpg").symlink_to("../p/5.jpg")
    second = shutil.copytree(first, tmp_path / "test/second", symlinks=True)
    sources, top = table("a", 'image_root = "p"') + table("b"), f'images = "{images}"'
    rows = built(first, sources, top=top).rows()
    asked = rows.filter(source="b")["image_id"]
    shared = rows.filter(pl.col("image_id").is_in(asked.implode()), source="a").sort("source_id")
    assert shared["source_id"].to_list() == sorted(photos[:6])
    assert "entity_train" not in shared["data_split"]
    if images == "skip":
        assert built(second, sources, top=top).rows().equals(rows)


def test_a_link_that_changes_is_seen_without_photos_being_opened(tmp_path):
    photos = [f"p/{n}.jpg" for n in range(6)]
    write(tmp_path, {"mine.csv": listing([*photos, "q/0.jpg"]), "r/0.jpg": ""})
    write(tmp_path, dict.fromkeys(photos, ""))
    (tmp_path / "q").symlink_to("r")
    assert built(tmp_path, table()).rows()["image_id"].n_unique() == 7
    (tmp_path / "q").unlink()
    (tmp_path / "q").symlink_to("p")
    assert built(tmp_path, table()).rows()["image_id"].n_unique() == 6


@pytest.mark.parametrize(
    ("images", "root", "spelling"),
    [
        ("reference", "food101/food-101/images", "pizza/{}"),
        ("skip", ".", "food101/food-101/images/pizza/{}.jpg"),
        ("skip", "okvqa", "../food101/food-101/images/pizza/{}"),
        ("skip", "repacked", "pizza/{}.jpg"),
    ],
)
def test_a_built_in_sources_file_is_its_photo(inputs, images, root, spelling):
    if root == "repacked":
        (inputs / "food101/food-101/images").rename(inputs / "food101/photos")
        (inputs / root).symlink_to("food101/photos")
    held = [25, 29]  # Food-101's test photos
    write(inputs, {"mine.csv": asking(map(spelling.format, held), "train")})
    more = f'images = "{images}"\n[splits]\nunseen_fraction = 0.0'
    config = write_config(inputs, ["food101"], more, linking=table(more=f'image_root = "{root}"'))
    rows = build(config, inputs / "out", workers=1).rows()
    theirs = rows.filter(pl.col("source_id").is_in([f"pizza/{n}" for n in held]))
    mine = rows.filter(source="mine")
    assert mine.height == 2 and set(mine["image_id"]) == set(theirs["image_id"])
    assert "query_train" not in mine["data_split"]


def test_copies_of_official_photos_are_one_with_them_only_where_that_is_certain(inputs):
    real = sorted((inputs / "okvqa/val2014").iterdir())[:4]
    ids = [int(path.stem[-12:]) for path in real]
    copies = [f"val2017/{ids[0]:012}.jpg", f"c/{real[1].name}"]
    others = [f"train2017/{ids[2]:06}.jpg", f"c/{real[3].name}", "copy/pizza/25.jpg"]
    write(inputs, {"mine.csv": asking(copies + others, "train"), **dict.fromkeys(copies + others)})
    for path, copy in zip(real, copies, strict=False):
        shutil.copy(path, inputs / copy)
    more = 'images = "skip"\n[splits]\nunseen_fraction = 0.0'
    config = write_config(inputs, ["food101", "okvqa"], more, linking=table())
    rows = build(config, inputs / "out", workers=1).rows()
    mine, theirs = rows.filter(source="mine"), rows.filter(pl.col("source") != "mine")
    assert mine.height == 5 and "query_train" not in mine["data_split"]
    assert set(mine.join(theirs, on="image_id")["image_uri"]) == set(copies)


def test_two_files_are_two_photos(tmp_path):
    names = [f"{split}2017/{3:0{width}}.jpg" for split in ("train", "val") for width in (6, 12)]
    photos = [*names, "p/a.jpg", "p/A.jpg", "p/7.png"]
    write(tmp_path, {"mine.csv": listing([*photos, "p/7.jpg"]), **dict.fromkeys(photos)})
    result = built(tmp_path, table(), top="max_missing_images = 0.5")
    assert sorted(result.rows().unique("image_id")["image_uri"]) == sorted(photos)
    assert result.rejected().select("source_id", "reason").rows() == [("p/7.jpg", "missing_image")]
    assert groups(result) == []


@pytest.mark.parametrize(
    ("path", "official", "possible"),
    [
        ("/a/COCO_val2014_000000000042.jpg", "coco:42", "coco:42"),
        ("/a/train2017/000000000009.JPG", "coco:9", "coco:9"),
        ("/a/train2017/000009.jpg", None, "coco:9"),
        ("/a/train2017/000000000009.png", None, "coco:9"),
        ("/a/000000000009.jpg", None, "coco:9"),
        ("/a/VG_100K_2/12.jpg", "vg:12", "vg:12"),
        ("/a/v7w_12", "vg:12", "vg:12"),
        ("/a/images/000009.jpg", None, None),
    ],
)
def test_official_names(path, official, possible):
    bare = pl.lit(path.lower().removesuffix(".jpg").removesuffix(".png"))
    assert pl.select(a=official_key(pl.lit(path)), b=possible_key(bare)).row(0) == (
        official,
        possible,
    )


@pytest.mark.parametrize(
    "name",
    [
        f"owl_7_jpg.rf.{HASH}",
        f"owl_7_png.rf.{HASH}_jpg.rf.{HASH}",
        "birds_original_owl_7.jpg_0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f",
        *("owl_7_aug", "owl_7_aug_12", "owl_7-augmented3", "owl_7_fliplr", "owl_7_rot90_hflip"),
        *("owl_7_270deg", "owl_7 - copy (2)", "aug_owl_7", "aug_3_owl_7", "flipped_owl_7"),
        *("owl_7 (copy)", "owl_7(copy 2)", "owl_7 (3rd copy)", "owl_7 - kopie"),
    ],
)
def test_a_copys_name_gives_its_originals(name):
    assert pl.select(original_name(pl.lit(name))).item() == "owl_7"
    assert pl.select(may_say_something(pl.lit(name))).item()


@pytest.mark.parametrize("name", ["owl_7", "owl (2)", "augusta_1", "a_parrot_9", "copycat", "flip"])
def test_other_names_are_no_copies(name):
    assert pl.select(original_name(pl.lit(name))).item() == name


def test_augmented_copies_share_a_side_but_not_an_id(tmp_path):
    family = [f"train/Osprey/my-1_jpg.rf.{HASH[n:]}.jpg" for n in range(3)]
    family += ["test/Osprey/my 1.jpg"]
    flips = ["train/Mallard/duck.jpg", "train/Mallard/duck_flip_1.jpg"]
    others = [f"train/Mallard/my-1_jpg.rf.{HASH}.jpg", "train/Osprey/2.jpg"]
    others += [f"train/Mallard/side_mirror_{n}.jpg" for n in range(3)]
    write(tmp_path / "b", dict.fromkeys(family + flips + others, ""))
    result = built(tmp_path, '[sources.b]\ntype = "folder"\npath = "b"')
    assert groups(result) == [sorted(family), flips]
    rows = result.rows().filter(pl.col("image_uri").is_in(family))
    assert rows["image_id"].n_unique() == 4 and "entity_train" not in rows["data_split"]


def test_dates_are_no_copies_and_hard_links_are(tmp_path):
    apart = ["2023_aug_01.jpg", "2023_aug_22.jpg"]
    tied = [["2015.jpg", "2015_aug_12.jpg"], ["2023_aug_15.jpg", "2023_aug_15_flip.jpg"]]
    tied += [["a.jpg", "p/b.jpg"]]
    photos = apart + [photo for family in tied for photo in family]
    write(tmp_path, {"mine.csv": listing(photos), **dict.fromkeys(photos, "")})
    (tmp_path / "a.jpg").unlink()
    (tmp_path / "a.jpg").hardlink_to(tmp_path / "p/b.jpg")
    assert groups(built(tmp_path, table())) == tied


def write_tangled_tables(folder, seed):
    """Three tables over one folder, with few enough names that every kind of tie comes up."""
    chance = random.Random(seed)

    def path():
        stem = chance.choice(["{}", "{}", "{}", "{}", "Owl {}", "owl_{}_flip", "v7w_{}"])
        return f"{chance.choice('pq')}/{stem.format(chance.randrange(1, 120))}"

    write(folder, dict.fromkeys(["p/0.jpg", "q/0.jpg"]))
    (folder / "link").symlink_to("p")
    for photo in sorted({f"{path()}.{chance.choice(['jpg', 'jpg', 'png'])}" for _ in range(150)}):
        there, how = sorted(folder.glob("[pq]/*")), chance.random()
        if there and how < 0.1:
            (folder / photo).symlink_to(chance.choice(there))
        elif there and how < 0.2:
            (folder / photo).hardlink_to(chance.choice(there).resolve())
        else:
            write(folder, {photo: None})
    for name in "abc":
        lines = ["image,label,split,photo_key"]
        for _ in range(60):
            image = path().replace("p/", chance.choice(["p/", "p/", "link/"]))
            image += chance.choice([".jpg", ".jpg", ".jpg", ".JPG", ".png", ""])
            key = f"vg:{chance.randrange(1, 40)}" * (chance.random() < 0.2)
            lines.append(f"{image},{chance.choice(BIRDS)},{chance.choice(['', '', 'test'])},{key}")
        write(folder, {f"{name}.csv": "\n".join(lines)})


@pytest.mark.parametrize(("images", "seed"), [("skip", 0), ("skip", 1), ("reference", 2)])
def test_screening_misses_no_tie(tmp_path, monkeypatch, images, seed):
    write_tangled_tables(tmp_path, seed)
    top = f'images = "{images}"\nmax_missing_images = 1'
    config = configure(tmp_path, table("a") + table("b") + table("c"), top)
    monkeypatch.setattr(screen, "ROWS_IN_A_BUCKET", 50)
    screened = build(config, tmp_path / "screened", workers=1)
    assert screened.photos()["keys"].list.len().max() > 3

    def every_mark(plan):
        senders = [screen._folder(plan, part) for part in plan.parts]
        return pl.concat(gather(senders, "marks", bucket)["mark"] for bucket in range(4))

    monkeypatch.setattr(screen, "shared_marks", every_mark)
    assert checksums(build(config, tmp_path / "whole", workers=1).path) == checksums(screened.path)
