"""Builds from the real annotations, where they are at hand."""

import io
import random

import polars as pl
import pytest
from helpers import records
from PIL import Image

from oven.dataset import verify
from oven.dataset.groups import group_by_looks
from oven.dataset.perceptual_hash import perceptual_hash
from oven.linking import link, open_kb
from oven.pipeline import build
from oven.pipeline.build import load_config

RECORDS = {
    "imagenet21k": 294,
    "inaturalist2017": 9_697,
    "cars196": 16_185,
    "sun397": 96_090,
    "food101": 101_000,
    "sports100": 14_493,
    "fgvc_aircraft": 20_000,
    "flowers102": 8_189,
    "gldv2": 6_226,
    "vqa_v2": 12_246,
    "okvqa": 14_055,
    "visual7w": 15_223,
    "visual_genome": 3_393,
    "textvqa": 5_100,
}


@pytest.fixture(scope="module")
def all14(real_data, tmp_path_factory):
    return build(real_data / "all14.toml", tmp_path_factory.mktemp("all14") / "out", workers=2)


def test_every_source_is_read_whole_and_contributes(all14):
    assert {name: source.read for name, source in all14.manifest.sources.items()} == RECORDS
    assert all(source.written for source in all14.manifest.sources.values())
    assert "malformed" not in all14.rejected()["reason"]
    assert verify(all14.path).ok


def test_shared_photos_have_one_id_and_one_side(all14, real_data):
    mapping = pl.read_csv(real_data / "sources/visual_genome/vg_to_coco.csv")
    number = pl.col("image_uri").str.extract(r"(\d+)\.jpg$").cast(int)
    from_genome = number.replace_strict(mapping["image_id"], mapping["coco_id"], default=-number)
    rows = all14.rows("query").filter(pl.col("source") != "textvqa")
    photos = rows.group_by(
        pl.when(pl.col("source").str.starts_with("visual")).then(from_genome).otherwise(number)
    ).agg(
        pl.col("image_id", "source").n_unique(),
        sides=pl.col("data_split").str.split("_").list.get(1).n_unique(),
    )
    assert (photos["source"] > 1).sum() > 20
    assert set(photos["image_id"]) == set(photos["sides"]) == {1}
    assert photos.height == rows["image_id"].n_unique()


def test_the_older_sports_release(real_data):
    assert records("sports100", real_data / "sources/sports100/older_release").height == 14_572


@pytest.mark.parametrize(
    ("name", "entities"),
    [("wiki6m_full_one_record", 1), ("wiki6m_title_only_head", 2), ("wiki6m_titles_rebuilt", 8654)],
)
def test_wiki6m_files(real_data, name, entities):
    assert len(open_kb(real_data / f"oven/{name}.jsonl")) == entities


def test_the_gold_links(real_data):
    """The weights were fitted to these rows, so this guards against regressions and no more."""
    floors = {"imagenet21k": 92, "objects": 85, "class_labels": 80, "vqa_answers": 75}
    for name, least_recall in floors.items():
        path = real_data / f"gold/{name}.tsv"
        gold = pl.read_csv(path, separator="\t", quote_char=None, infer_schema=False)
        links = link(path, real_data / "kb/entities.parquet", workers=2).links["entity_id"]
        right = gold["qids"].str.split("|").list.contains(links).filter(links.is_not_null()).sum()
        assert right / links.count() > 0.92
        assert 100 * right / (gold["verdict"] == "entity").sum() >= least_recall


REPEATS = [
    *((f"shot put/{a}", f"shot put/{b}") for a, b in [(1, 1), (2, 2), (3, 3), (5, 4)]),
    ("wheelchair racing/3", "wheelchair racing/3"),
    ("balance beam/1", "balance beam/2"),
    ("trapeze/4", "trapeze/3"),
    ("horse racing/4", "horse racing/2"),  # mirrored
]


def test_the_photos_that_sports100_repeats_are_the_only_groups(real_data, tmp_path):
    config = load_config(real_data / "photos.toml")
    entity_track = {n: s for n, s in config.sources.items() if "vqa" not in n}
    built = build(config.model_copy(update={"sources": entity_track}), tmp_path / "out", workers=2)
    groups = built.photos().group_by("group").agg(pl.col("image_uri").sort())["image_uri"]
    assert sorted(groups.filter(groups.list.len() > 1).to_list()) == sorted(
        [f"test/{first}.jpg", f"valid/{second}.jpg"] for first, second in REPEATS
    )


def test_resized_and_recompressed_copies_are_found(real_data):
    chance, hashes = random.Random(0), []
    for path in sorted((real_data / "sources").rglob("*.jpg"))[::4]:
        photo, file = Image.open(path).convert("RGB"), io.BytesIO()
        size = [round(side * chance.uniform(0.4, 1.5)) for side in photo.size]
        photo.resize(size).save(file, "JPEG", quality=chance.randint(25, 90))
        hashes += [perceptual_hash(path.read_bytes()), perceptual_hash(file.getvalue())]
    groups = group_by_looks(pl.Series(hashes))
    assert (groups[::2] == groups[1::2]).mean() >= 0.98
