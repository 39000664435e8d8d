import gzip
import json
import shutil
import subprocess
import sys

import polars as pl
import pytest
from helpers import adapter, checksums, oven, pack, write_config

from oven.pipeline import build, check
from oven.pipeline.build import load_config
from oven.pipeline.preflight import linker, sources
from oven.pipeline.preflight.estimates import SourceSize, estimate
from oven.schemas.errors import InputError
from oven.sources import reading
from oven.sources.datasets import gldv2
from oven.sources.registry import DATASETS, missing_files
from oven.storage import archives

pytestmark = pytest.mark.slow  # most of them run whole builds

SKIP = 'images = "skip"'


@pytest.fixture
def all_is_large(monkeypatch):
    for name in ("_LARGE_TABLE_BYTES", "_LARGE_PIN_BYTES"):
        monkeypatch.setattr(linker, name, 1)
    for name in ("_SMALL_SOURCE_BYTES", "_LARGE_TAR_BYTES", "_PHOTOS_TO_LIST_LARGE"):
        monkeypatch.setattr(sources, name, 1)


def with_kb(config, name):
    config.write_text(config.read_text().replace("entities.csv", name))
    return config


def test_a_check_counts_what_a_build_reads_and_leaves_nothing(inputs, demo_config, demo_build):
    before = sorted(inputs.parent.rglob("*"))
    report = check(inputs / demo_config.name, inputs.parent / "new" / "out")
    assert report.ok and sorted(inputs.parent.rglob("*")) == before
    assert report.records == {n: s.read for n, s in demo_build.manifest.sources.items()}
    assert "food101: 48 records. The official count is 101,000." in report.notes
    assert all(facts.counts for facts in DATASETS.values())


@pytest.mark.parametrize("large", [False, True])
def test_a_knowledge_base_of_titles_alone_gets_one_note(inputs, large, request, tmp_path):
    if large:
        request.getfixturevalue("all_is_large")
    config = write_config(inputs, ["food101"], SKIP)
    assert not [note for note in check(config).notes if "no leads" in note]
    pl.read_csv(inputs / "entities.csv").select("qid", "title").write_csv(inputs / "titles.csv")
    with_kb(config, "titles.csv")
    for notes in (check(config).notes, build(config, tmp_path / "out", workers=1).manifest.notes):
        (note,) = (note for note in notes if "no leads" in note)
        assert "60%" in note and "oven fetch wiki6m" in note


def test_the_command_prints_estimates_without_importing_beam(demo_config):
    code = (
        "import sys; from oven.cli.main import main; "
        "sys.exit(main(sys.argv[1:]) or 'apache_beam' in sys.modules)"
    )
    run = [sys.executable, "-c", code, "check", demo_config]
    printed = subprocess.run(run, check=True, capture_output=True, text=True).stdout
    assert all(word in printed for word in ("Rough estimates", "Disk", "Memory", "No faults"))


def test_check_and_build_list_the_same_faults_all_at_once(inputs, capsys):
    (inputs / "overrides.csv").write_text("label,entity_id\npizza,tasty\n")
    (inputs / "food101/food-101/images/pizza/25.jpg").unlink()
    for name in ("setid.mat", "cat_to_name.json"):
        next((inputs / "flowers102").rglob(name)).unlink()
    shutil.rmtree(inputs / "gldv2")
    tables = ("overrides", "synonyms", "blocklist", "conceptnet")
    config = write_config(
        inputs,
        ["food101", "flowers102", "gldv2"],
        '[pin]\nlinks = "old-links"\nsplits = "oven_val.jsonl"',
        linking="\n".join(f'{name} = "{name}.csv"' for name in tables),
    )
    text = with_kb(config, "no-kb.csv").read_text().replace('"none"', '"./my-encoder"')
    config.write_text(text + 'held_out = ["test"]\nimage_root = "no-photos"')
    expected = [
        "1 of 48 photos", "setid.mat", "also lacks cat_to_name.json", "no split 'test'",
        "gldv2 does not exist", "no-photos is no folder", "no-kb.csv", "'tasty'", "synonyms.csv",
        "blocklist.csv", "conceptnet.csv", "my-encoder", "old-links", "oven_val.jsonl",
    ]  # fmt: skip
    assert oven("check", config) == 2
    printed = capsys.readouterr().out
    assert [words for words in expected if words not in printed] == []
    with pytest.raises(InputError) as raised:
        build(config, inputs / "out")
    assert str(raised.value) == "\n".join(check(config).faults)


@pytest.mark.parametrize("name", [name for name in DATASETS if DATASETS[name].required])
def test_the_required_files_are_those_that_adapters_need(demo_config, tmp_path, name):
    folder = shutil.copytree(demo_config.parent / name, tmp_path / name)
    source = adapter(name, folder)
    assert missing_files(name, source.tree()) == []
    for entry in DATASETS[name].required:
        paths = [path for file in entry.split("|") for path in folder.rglob(file)]
        for path in paths:
            path.rename(f"{path}.away")
        if paths:  # or else it lies in an archive
            with pytest.raises(InputError, match="found no"):
                source.parts()
        for path in paths:
            shutil.move(f"{path}.away", path)


def test_a_damaged_encoder_is_a_fault(inputs):
    (inputs / "model").mkdir()
    for name in ("model.onnx", "tokenizer.json"):
        (inputs / "model" / name).write_text("cut off")
    config = write_config(inputs, ["food101"])
    config.write_text(config.read_text().replace('"none"', '"./model"'))
    (fault,) = check(config).faults
    assert "cannot be loaded" in fault


@pytest.mark.parametrize("name", ["kb.parquet", "kb.csv", "kb.jsonl.gz"])
def test_a_large_knowledge_base_gets_a_look_at_its_head(inputs, all_is_large, name):
    def faults(bad_row):
        rows = [
            {"wikidata_id": "bad" if n == bad_row else f"Q{n}", "wikipedia_title": "a\nb\nc"}
            for n in range(1, 5000)
        ]
        if name.endswith(".gz"):
            (inputs / name).write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
        else:
            getattr(pl.DataFrame(rows), f"write_{name[3:]}")(inputs / name)
        return check(with_kb(write_config(inputs, ["food101"], SKIP), name)).faults

    assert faults(bad_row=3)[0].startswith(f"{inputs / name}, line ")
    assert faults(bad_row=4000) == []
    with pytest.raises(InputError, match="qid is 'bad'"):
        build(inputs / "test.toml", inputs / "out")


def test_a_large_source_is_sampled_and_says_so(inputs, all_is_large, monkeypatch):
    monkeypatch.setattr(gldv2, "_PART_BYTES", 200)
    config = write_config(inputs, ["gldv2"], SKIP)
    report = check(config)
    assert report.ok and report.records == {} and "estimated from a sample" in report.notes[0]
    monkeypatch.setattr(sources, "_SAMPLE_BYTES", 1)
    assert "not counted, because it is too large" in check(config).notes[0]


def test_a_large_tar_is_left_for_the_build(inputs, all_is_large, monkeypatch):
    pack(inputs / "food101/food-101.tar.gz", inputs / "food101", "food-101")
    config = write_config(inputs, ["food101"])
    with monkeypatch.context() as patch:
        patch.setattr("oven.storage.tree._SMALL_TAR", 1)
        patch.setattr(archives, "catalog", lambda path: pytest.fail(f"{path} was read"))
        report = check(config)
    assert report.ok and "food-101.tar.gz is too large to open now" in report.notes[0]
    assert build(config, inputs / "out", workers=1).manifest.sources["food101"].read == 48


def test_postponing_large_inputs_changes_no_byte(demo_build, demo_config, all_is_large, tmp_path):
    built = build(demo_config, tmp_path / "out", workers=1)
    assert checksums(built.path) == checksums(demo_build.path)


def test_a_build_reads_each_part_once(inputs, monkeypatch):
    reads, read_part = [], reading.read_part
    monkeypatch.setattr(reading, "read_part", lambda *a: reads.append(a[1].name) or read_part(*a))
    for _ in range(2):
        build(write_config(inputs, ["food101"]), inputs / "out", workers=1)
    assert len(reads) == len(set(reads)) == 2


def test_estimates_match_the_measured_build_and_count_embedded_photos(inputs):
    sizes = [SourceSize(18_960_000, 0, 1_000_000, 100_000)]
    skipped, embedded = (
        estimate(sizes, load_config(write_config(inputs, ["gldv2"], top)), workers=2)
        for top in (SKIP, 'images = "embed"')
    )
    assert skipped.seconds == pytest.approx(131, rel=0.05)
    assert skipped.memory_bytes == pytest.approx(4.5 * 2**30, rel=0.05)
    assert embedded.disk_bytes - skipped.disk_bytes == pytest.approx(1e11, rel=0.01)


def test_whole_real_sources_match_their_official_counts(real_data):
    config = load_config(real_data / "all14.toml")
    names = ("cars196", "fgvc_aircraft", "flowers102", "food101", "okvqa", "sports100")
    report = check(config.model_copy(update={"sources": {n: config.sources[n] for n in names}}))
    assert [note for note in report.notes if "article" not in note and "title" not in note] == []
    assert report.ok and len(report.records) == len(names)


def test_an_output_folder_that_a_build_would_refuse_is_a_fault(demo_config, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    assert ["not ours" in fault for fault in check(demo_config, tmp_path).faults] == [True]
