"""What users stored with a released version still opens."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from conftest import ROOT
from helpers import edit_json, oven

from oven.dataset import diff, export, open_build, verify
from oven.evaluation import evaluate
from oven.linking import Linker, LinkingSettings, Mention, open_kb, search
from oven.linking.ranker.encoder import Encoder, find_encoder
from oven.pipeline import build
from oven.storage import files


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(ROOT / "tests/released/version-1", tmp_path / "v1"))


def test_a_build_is_verified_by_the_promises_of_its_own_version(stored):
    assert verify(stored / "dataset").ok
    assert open_build(stored / "dataset").relatives().is_empty()
    assert open_build(stored / "dataset").class_photos().is_empty()
    assert open_build(stored / "dataset").verdicts().is_empty()
    pairs = {"entity_id": ["Q2553379"], "broader_id": ["Q6387"]}
    pl.DataFrame(pairs).write_parquet(stored / "dataset/relatives.parquet")
    edit_json(stored / "dataset/manifest.json", lambda manifest: manifest.update(format_version=2))
    assert [fault.check for fault in verify(stored / "dataset").faults] == ["accounts", "unseen"]


def test_a_build_opens_its_photos_and_exports(stored):
    built = open_build(stored / "dataset", roots=stored)
    assert {built.open_photo(row).size for row in built.rows().to_dicts()} == {(40, 40)}
    export(built.path, stored / "again")
    for path in (stored / "official").glob("*.jsonl"):
        assert path.read_bytes() == (stored / "again" / path.name).read_bytes()


def test_predictions_on_its_exports_score(stored):
    asked = pl.read_ndjson(stored / "blind/entity_test.jsonl").select("data_id")
    answers = pl.read_ndjson(stored / "official/oven_entity_test.jsonl")
    predictions = asked.join(answers, on="data_id").select("data_id", pred_entity_id="entity_id")
    for gold in ("dataset", "official"):
        scores = evaluate(stored / gold, predictions).to_json()["splits"]["test"]
        assert scores["entity_score"] == 100


@pytest.mark.parametrize("name", ["official", "blind"])
def test_an_export_is_replaced_by_a_new_one(stored, name):
    roots = ["--roots", stored]
    assert oven("export", stored / "dataset", "--out", stored / name, "--format", name, *roots) == 0


def test_a_knowledge_base_an_encoder_and_a_baselines_predictions_open(stored):
    assert open_kb(stored / "kb").search("barn owl")[0].entity_id == "Q25317"
    encoder = Encoder(find_encoder(str(stored / "encoder")))
    assert encoder.encode("crane") @ encoder.encode("crane") == pytest.approx(1, abs=1e-4)
    scored = evaluate(stored / "dataset", stored / "baseline/predictions.jsonl").to_json()
    assert scored["splits"]["test"]["missing"] == 0


@pytest.mark.parametrize("remote", [False, True])
def test_a_knowledge_base_is_indexed_again_once_and_links_as_a_new_one(stored, remote, monkeypatch):
    before = {path: path.read_bytes() for path in (stored / "kb").iterdir()}
    folder = f"memory://{stored.parent.name}/kb" if remote else stored / "kb"
    for path in before if remote else ():
        files.copy(str(path), f"{folder}/{path.name}")
    old, new = open_kb(folder), open_kb(stored / "entities.csv")
    assert (old.info.format_version, new.info.format_version) == (1, 2)
    texts = ["wild duck", "Anas platyrhynchos", "barn owl", "737", "a dish", "bird"]
    assert search(old, texts).equals(search(new, texts))
    settings = LinkingSettings(encoder="none")
    mentions = list(map(Mention, texts))
    assert Linker(old, settings).link(mentions) == Linker(new, settings).link(mentions)
    monkeypatch.setattr("oven.linking.kb.store.write_indexes", None)
    assert open_kb(folder).search("barn owl")[0].entity_id == "Q25317"
    assert {path: path.read_bytes() for path in (stored / "kb").iterdir()} == before


def test_pinning_keeps_every_row_that_breaks_no_promise(stored):
    config = stored / "config.toml"
    pin = '[pin]\nsplits = "dataset"\nlinks = "dataset"\n'
    config.write_text(config.read_text().replace("seed = ", "seed = 1") + pin)
    built = build(config, stored / "new", workers=1)
    changes = diff(stored / "dataset", built.path).rows
    assert sorted(changes.select("answer", "why").rows()) == [
        ("Barn owl", "now several_answers"),
        *[("Boeing 737", "now relative_in_train")] * 3,
        ("Pizza", "now several_answers"),
    ]
    assert built.human_rows()["question"].to_list() == ["who swims here?"]
    assert set(built.rows().filter(answer="wild duck")["entity_text"]) == {"Mallard"}
