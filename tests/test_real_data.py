"""Builds from the real annotations, where they are at hand."""

import polars as pl
import pytest
from helpers import records

from oven.dataset import verify
from oven.linking import open_kb
from oven.pipeline import build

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
