import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest
from helpers import checksums, edit_json, oven, write_config
from hypothesis import given, settings
from hypothesis import strategies as st

from oven.dataset import verify, verifying
from oven.pipeline import build
from oven.pipeline.stages import partition, survey
from oven.schemas.errors import CheckFailed, InputError
from oven.schemas.output import DATA_SPLITS, ROW_SCHEMA
from oven.sources import SOURCES
from oven.storage.publishing import OutputFolder

pytestmark = pytest.mark.slow  # most of them run whole builds


def statuses(built):
    rows = built.rows()
    return dict(zip(rows["entity_id"], rows["data_split"].str.ends_with("unseen"), strict=True))


def test_the_demo_fills_every_split_from_every_source(demo_build):
    rows = demo_build.rows()
    assert rows.columns == ROW_SCHEMA.names
    assert set(rows["data_split"]) == set(DATA_SPLITS) and len(DATA_SPLITS) == 10
    assert set(rows["source"]) == set(SOURCES)
    links = dict(rows.select("answer", "entity_id").rows())
    assert links["pizza"] == "Q177" and links["/b/bakery/shop"] == "Q274393"
    assert links["747-400"] == "Q906937" and links["Hotdogs."] == "Q181055"
    assert set(demo_build.rejected().filter(answer="yes")["reason"]) == {"yes_no"}
    assert demo_build.links().filter(answer="pizza")["records"].to_list() == [8]


def test_two_workers_elsewhere_write_the_same_bytes_quietly(demo_build, inputs, tmp_path):
    top, *sources = (inputs / "config.toml").read_text().split("[sources.")
    (inputs / "config.toml").write_text("[sources.".join([top, *reversed(sources)]))
    (tmp_path / "pipeline.py").write_text("raise SystemExit('shadowed')")
    (tmp_path / "polars.py").write_text("raise SystemExit('shadowed')")
    command = [Path(sys.executable).with_name("oven"), "build", inputs / "config.toml"]
    done = subprocess.run(
        [*command, "--out", "a b/out", "--workers", "2"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert checksums(tmp_path / "a b/out") == checksums(demo_build.path)
    progress = re.compile(r".* s|[\w ]+: [\d,]+/[\d,]+")  # a slow stage also counts its tasks
    assert [line for line in done.stderr.splitlines() if not progress.fullmatch(line)] == []
    assert "query_test_unseen" in done.stdout and "yes_no 8" in done.stdout
    assert json.loads((tmp_path / "a b/out/run.json").read_text())["workers"] == 2


@settings(max_examples=6)
@given(
    st.sets(st.sampled_from(sorted(SOURCES)), min_size=1), st.sampled_from(["skip", "reference"])
)
def test_any_subset_keeps_the_promises_and_every_status(
    demo_config, demo_build, tmp_path, names, mode
):
    config = write_config(demo_config.parent, names, f'images = "{mode}"', "subset.toml")
    built = build(config, tmp_path / "out", workers=1)
    assert verify(built.path).ok and set(built.manifest.sources) == names
    whole = statuses(demo_build)
    assert all(whole.get(entity, unseen) == unseen for entity, unseen in statuses(built).items())


def test_many_shards_hold_the_same_rows_in_order(demo_config, demo_build, tmp_path, monkeypatch):
    monkeypatch.setitem(partition.ROWS_IN_A_SHARD, "reference", 30)
    monkeypatch.setattr(partition, "_PHOTOS_IN_A_PIECE", 100)
    built = build(demo_config, tmp_path / "out", workers=1)
    assert len(built.shards()) > 15
    assert built.rows().equals(demo_build.rows()) and built.photos().equals(demo_build.photos())
    assert built.rows("entity", "test")["data_id"].is_sorted()


def test_the_number_of_buckets_changes_no_byte(demo_build, inputs, monkeypatch):
    pinned = inputs / "pinned.toml"
    text = (inputs / "config.toml").read_text()
    pinned.write_text(text.replace("seed = 0", f'seed = 3\npin.splits = "{demo_build.path}"'))
    expected = checksums(build(pinned, inputs / "one", work=inputs / "work", workers=1).path)
    monkeypatch.setattr(survey, "ROWS_IN_A_BUNDLE", 200)
    monkeypatch.setattr(survey, "ROWS_IN_A_BUCKET", 250)
    monkeypatch.setattr(sys.modules["oven.pipeline.build"], "_SMALL_BYTES", 0)
    for config, before in [
        (pinned, expected),
        (inputs / "config.toml", checksums(demo_build.path)),
    ]:
        built = build(config, inputs / "many", work=inputs / "work", workers=1)
        assert checksums(built.path) == before


def test_datasets_and_duckdb_read_the_output(demo_build, tmp_path):
    import datasets

    for track in ("entity", "query"):
        loaded = datasets.load_dataset(demo_build.path, track, cache_dir=tmp_path)
        assert loaded.num_rows == {
            s: demo_build.rows(track, s).height for s in ("train", "val", "test")
        }
    query = f"select data_split, count(*) from '{demo_build.path}/data/*.parquet' group by 1"
    assert dict(duckdb.sql(query).fetchall()) == {
        name: split.rows for name, split in demo_build.manifest.splits.items()
    }


def test_a_rejected_record_still_holds_its_photo_out(inputs):
    def refuse_to_answer(file):
        for annotation in file["annotations"]:
            annotation["answers"] = []

    edit_json(inputs / "vqa_v2/v2_mscoco_train2014_annotations.json", refuse_to_answer)
    config = write_config(inputs, ["visual_genome", "vqa_v2"])
    config.write_text(config.read_text() + 'held_out = ["train"]\n[splits]\nunseen_fraction = 0.0')
    built = build(config, inputs / "out", workers=1)
    rows = built.rows().filter(source="visual_genome")
    shared = rows.filter(pl.col("source_id").cast(int) % 4 == 0)
    assert shared.height and "query_train" not in shared["data_split"]


def test_absent_photos(inputs):
    (inputs / "food101/food-101/images/pizza/25.jpg").unlink()
    with pytest.raises(InputError, match=r"1 of 48 photos .* such as food-101/images/pizza/25"):
        build(write_config(inputs, ["food101"]), inputs / "out", workers=1)
    config = write_config(inputs, ["food101"], "max_missing_images = 0.1")
    rejected = build(config, inputs / "out", workers=1).rejected()
    assert rejected.rows() == [("food101", "pizza/25", "pizza", "missing_image")]


def test_every_fault_is_listed_at_once(inputs, capsys):
    config = write_config(inputs, ["food", "cars196", "gldv2"])
    config.write_text(config.read_text() + 'held_out = ["test"]')
    shutil.rmtree(inputs / "cars196")
    assert oven("build", config, "--out", inputs / "out") == 2
    message = capsys.readouterr().err
    assert all(words in message for words in ("'food101'?", "cars196 does not", "no split 'test'"))


@pytest.mark.parametrize("extra", [["--wokers", "2"], ["--runner", "Nope"], ["--workers", "0"]])
def test_a_mistyped_option_is_an_error(demo_config, tmp_path, extra):
    assert oven("build", demo_config, "--out", tmp_path / "out", *extra) == 2


def test_a_knowledge_base_that_links_nothing_is_an_error(inputs):
    (inputs / "entities.csv").write_text("qid,title\nQ1,Universe\n")
    with pytest.raises(InputError, match="Every record was rejected: article_not_in_kb"):
        build(write_config(inputs, ["food101"]), inputs / "out", workers=1)


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_a_folder_that_is_not_ours_is_left_alone(demo_config, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("{}")
    assert oven("build", demo_config, "--out", tmp_path / "out") == 2
    assert [path.name for path in tmp_path.rglob("*")] == ["out", name]


def test_a_rebuild_replaces_the_output_whole_or_not_at_all(inputs, monkeypatch):
    out = inputs / "out"
    build(write_config(inputs, ["food101", "okvqa"]), out, workers=1)
    before, config = checksums(out), write_config(inputs, ["sports100"])

    (out / "data/predictions.jsonl").touch()
    with pytest.raises(InputError, match="predictions.jsonl is not part of"):
        build(config, out, workers=1)
    (out / "data/predictions.jsonl").unlink()
    with (
        OutputFolder(str(out), lambda _: [*before, "run.json"]),
        pytest.raises(InputError, match="Another build"),
    ):
        build(config, out, workers=1)
    with monkeypatch.context() as patch, pytest.raises(CheckFailed, match="a leak"):
        leak = verifying.Fault("unseen", "a leak")
        patch.setattr(verifying.promises, "account_faults", lambda *_: [leak])
        build(config, out, workers=1)
    assert checksums(out) == before

    assert set(build(config, out, workers=1).rows()["source"]) == {"sports100"}
    assert not list(out.glob("data/query*")) and not list(inputs.glob(".out.p*"))
