import dataclasses
import gzip
import hashlib
import io
import random
import re
import shutil
import tarfile
import time
import tomllib
import zipfile
from types import SimpleNamespace

import filelock
import pytest
from loopback import reply, serving

from oven.cli.main import main
from oven.pipeline import build
from oven.sources import fetched_config
from oven.sources.formats.genome_photos import GENOME_IMAGE_DATA
from oven.sources.knowledge_bases import KNOWLEDGE_BASES
from oven.sources.registry import DATASETS, SOURCES
from oven.sources.samples import entities_csv, write_sample
from oven.storage import downloads, http
from oven.storage.downloads import DownloadFailed, Remote

BODY = random.Random(0).randbytes(10_000)
OTHER_BODY = BODY[::-1]
SHA256 = hashlib.sha256(BODY).hexdigest()


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(downloads, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    monkeypatch.setattr(http.Retry, "get_backoff_time", lambda self: 0)


def send(request, body=BODY, tag='"1"', drop_after=None, heed_if_range=True):
    """Answers as a server that supports ranges does."""
    headers = {"ETag": tag} if tag else {}
    asked = re.fullmatch(r"bytes=(\d+)-", request.headers.get("Range", ""))
    if not asked or (heed_if_range and request.headers.get("If-Range", tag) != tag):
        return reply(request, body, 200, headers, drop_after)
    start = int(asked[1])
    if start >= len(body):
        return reply(request, b"", 416, {"Content-Range": f"bytes */{len(body)}"})
    headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
    return reply(request, body[start:], 206, headers, drop_after)


def get(path, *answers, ranges=None, on_progress=lambda *_: None, **facts):
    """Downloads from a server that gives `answers` in turn, and then repeats the last."""
    ranges = [] if ranges is None else ranges

    def answer(request):
        ranges.append(request.headers.get("Range"))
        answers[min(len(ranges), len(answers)) - 1](request)

    with serving(answer) as address, http.open_session() as session:
        if "md5_url" in facts:
            facts["md5_url"] = address + facts["md5_url"]
        return downloads.download(session, Remote(f"{address}/f", **facts), path, on_progress)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_dropped_connections_resume_for_as_long_as_they_gain(tmp_path):
    ranges, seen = [], []
    get(
        tmp_path / "f",
        lambda r: send(r, drop_after=1000),
        ranges=ranges,
        on_progress=lambda *progress: seen.append(progress),
    )
    assert (tmp_path / "f").read_bytes() == BODY
    assert ranges == [None, *(f"bytes={start}-" for start in range(1000, 10_000, 1000))]
    assert seen == [(done, 10_000) for done in range(1000, 10_001, 1000)]
    assert names_in(tmp_path) == ["f"]


def test_a_stalled_download_gives_up_and_the_next_run_resumes(tmp_path):
    ranges = []
    answers = lambda r: send(r, drop_after=300), lambda r: send(r, drop_after=0)
    with pytest.raises(DownloadFailed, match="keeps dropping, at 300 bytes"):
        get(tmp_path / "f", *answers, ranges=ranges)
    assert len(ranges) == 1 + http.ATTEMPTS
    assert not (tmp_path / "f").exists()
    get(tmp_path / "f", send, ranges=(ranges := []))
    assert ranges == ["bytes=300-"]
    assert (tmp_path / "f").read_bytes() == BODY


def test_a_server_that_ignores_range_is_read_from_the_start(tmp_path):
    get(tmp_path / "f", lambda r: send(r, drop_after=300), lambda r: reply(r, BODY))
    assert (tmp_path / "f").read_bytes() == BODY


def test_a_server_that_ignores_range_and_always_drops_is_given_up(tmp_path):
    with pytest.raises(DownloadFailed, match="keeps dropping"):
        get(tmp_path / "f", lambda r: reply(r, BODY, drop_after=300), sha256=SHA256)
    assert not (tmp_path / "f").exists()


@pytest.mark.parametrize(
    ("old", "new", "heeded"), [('"1"', '"2"', True), ('"1"', '"2"', False), ("", "", False)]
)
def test_two_versions_of_a_file_are_never_joined(tmp_path, old, new, heeded):
    get(
        tmp_path / "f",
        lambda r: send(r, BODY, old, drop_after=300),
        lambda r: send(r, OTHER_BODY, new, heed_if_range=heeded),
    )
    assert (tmp_path / "f").read_bytes() == OTHER_BODY


def test_a_run_stopped_at_the_last_byte_downloads_nothing_more(tmp_path):
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        get(tmp_path / "f", send, on_progress=interrupt)
    assert not (tmp_path / "f").exists()
    get(tmp_path / "f", send, ranges=(ranges := []), sha256=SHA256)
    assert ranges == ["bytes=10000-"]
    assert (tmp_path / "f").read_bytes() == BODY


def test_429_is_retried_a_bounded_number_of_times(tmp_path):
    def busy(request):
        reply(request, b"<html>", 429, {"Retry-After": 0})

    with pytest.raises(DownloadFailed, match="answers HTTP 429"):
        get(tmp_path / "f", busy, ranges=(ranges := []))
    assert len(ranges) == http.ATTEMPTS
    get(tmp_path / "f", busy, busy, send)
    assert (tmp_path / "f").read_bytes() == BODY


@pytest.mark.parametrize(
    ("body", "facts", "message"),
    [
        (OTHER_BODY, {"sha256": SHA256}, "its sha256 is"),
        (BODY, {"size": 5}, "offers 10,000 bytes, not 5"),
        (b"\n<!DOCTYPE html>Log in", {"only_warn": True}, "web page"),
        (b"", {}, "empty"),
    ],
    ids=["sum", "size", "page", "empty"],
)
def test_a_wrong_file_never_takes_the_name(tmp_path, body, facts, message):
    with pytest.raises(DownloadFailed, match=message):
        get(tmp_path / "f", lambda r: send(r, body), **facts)
    assert not (tmp_path / "f").exists()
    get(tmp_path / "f", send, sha256=SHA256)
    assert names_in(tmp_path) == ["f"]


def test_a_cut_off_zip_is_refused_without_a_checksum(tmp_path):
    with pytest.raises(DownloadFailed, match="not a whole zip"):
        get(tmp_path / "f.zip", lambda r: send(r, packed("f.zip", {"a": BODY})[:-30]))
    assert names_in(tmp_path) == ["f.zip.rejected"]


def test_a_second_hand_checksum_only_warns(tmp_path):
    warning = get(tmp_path / "f", lambda r: send(r, OTHER_BODY), sha256=SHA256, only_warn=True)
    assert SHA256 in warning
    assert (tmp_path / "f").read_bytes() == OTHER_BODY


def test_a_published_md5_is_checked(tmp_path):
    def sums(request):
        reply(request, f"{hashlib.md5(BODY).hexdigest()}  train/f\n".encode())

    with pytest.raises(DownloadFailed, match="its md5 is"):
        get(tmp_path / "f", sums, lambda r: send(r, OTHER_BODY), md5_url="/md5")
    assert get(tmp_path / "f", sums, send, md5_url="/md5") is None


@pytest.mark.parametrize("name", ["f.json", "f.json.gz"])
def test_the_server_chooses_neither_the_name_nor_the_compression(tmp_path, name):
    squeezed = gzip.compress(BODY)
    headers = {"Content-Encoding": "gzip", "Content-Disposition": "attachment; filename=other"}
    get(tmp_path / name, lambda r: reply(r, squeezed, headers=headers))
    assert names_in(tmp_path) == [name]
    assert (tmp_path / name).read_bytes() == (squeezed if name.endswith(".gz") else BODY)


# What each official archive holds, as a pattern on the paths in a sample.
MEMBERS = {
    "imagenet21k_resized.tar.gz": "imagenet21k_resized/",
    "train_val2017.zip": r"\w+2017.json",
    "train_val_images.tar.gz": "train_val_images/",
    "car_devkit.tgz": "devkit/",
    "cars_train.tgz": "cars_train/",
    "cars_test.tgz": "cars_test/",
    "Partitions.zip": "Partitions/",
    "SUN397.tar.gz": "SUN397/",
    "food-101.tar.gz": "food-101/",
    "sports-classification.zip": "",
    "fgvc-aircraft-2013b-annotations.tar.gz": r".*\.txt",
    "fgvc-aircraft-2013b.tar.gz": "",
    "102flowers.tgz": "jpg/",
    "images_000.tar": "train/[0-7]/",
    "images_001.tar": "train/[89a-f]/",
    "v2_Questions_Train_mscoco.zip": "v2_Open.*train",
    "v2_Questions_Val_mscoco.zip": "v2_Open.*val",
    "v2_Annotations_Train_mscoco.zip": "v2_mscoco_train",
    "v2_Annotations_Val_mscoco.zip": "v2_mscoco_val",
    "train2014.zip": "train2014/",
    "val2014.zip": "val2014/",
    "dataset_v7w_telling.zip": "dataset_v7w",
    "visual7w_images.zip": "images/",
    "images.zip": "VG_100K/",
    "images2.zip": "VG_100K_2/",
    "train_val_images.zip": "train_images/",
}


def packed(name, members):
    data = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(data, "w") as archive:
            for member, content in members.items():
                archive.writestr(member, content)
    else:
        with tarfile.open(fileobj=data, mode="w" if name.endswith(".tar") else "w:gz") as archive:
            for member, content in members.items():
                info = tarfile.TarInfo(member)
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
    return data.getvalue()


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """Sample bytes for the published files, by path, packed as their publishers pack them."""
    root, samples = tmp_path_factory.mktemp("samples"), {}
    for name in SOURCES:
        write_sample(name, root / name)
        paths = sorted(path for path in (root / name).rglob("*") if path.is_file())
        samples[name] = {p.relative_to(root / name).as_posix(): p.read_bytes() for p in paths}
    samples["coco"] = samples["vqa_v2"] | samples["okvqa"]
    lists = [samples[name]["image_data.json"] for name in ("visual7w", "visual_genome")]
    samples["visual_genome"]["image_data.json"] = lists[0][:-1] + b"," + lists[1][1:]
    titles = (line.split(",")[:2] for line in entities_csv().splitlines()[1:] if '"' not in line)
    rows = (f'{{"wikidata_id": "{qid}", "wikipedia_title": "{title}"}}\n' for qid, title in titles)
    contents = {file.path: BODY for kb in KNOWLEDGE_BASES.values() for file in kb.files}
    contents["wiki6m/Wiki6M_ver_1_0.jsonl.gz"] = gzip.compress("".join(rows).encode())
    for file in {file for entry in DATASETS.values() for file in entry.files}:
        folder, *_, name = file.path.split("/")
        if name in samples[folder]:
            contents[file.path] = samples[folder][name]
        elif name in MEMBERS or name.endswith(".json.zip"):
            pattern = MEMBERS.get(name, name.removesuffix(".zip"))
            members = {p: data for p, data in samples[folder].items() if re.match(pattern, p)}
            contents[file.path] = packed(name, members)
        else:
            assert re.fullmatch(r"images_\d{3}\.tar", name), "only GLDv2 is cut down"
    return contents


@pytest.fixture
def mirror(published, monkeypatch):
    """Points every download at a loopback server."""
    state = SimpleNamespace(files=dict(published), asked=[], silent=False, agents={}, busy=False)

    def answer(request):
        path = request.path[1:]
        state.asked.append(path)
        state.agents[path] = request.headers["User-Agent"]
        if state.busy:
            reply(request, status=429)
        elif path in state.files and not state.silent:
            send(request, state.files[path])
        elif not state.silent:
            reply(request, status=404)

    def moved(file):
        data = published[file.path]
        remote = Remote(f"{address}/{file.path}", len(data), hashlib.sha256(data).hexdigest())
        return dataclasses.replace(file, remote=remote)

    with serving(answer) as address:
        for entries in (DATASETS, KNOWLEDGE_BASES):
            for name, entry in entries.items():
                files = tuple(moved(file) for file in entry.files if file.path in published)
                monkeypatch.setitem(entries, name, dataclasses.replace(entry, files=files))
        monkeypatch.setattr(fetched_config, "GENOME_IMAGE_DATA", moved(GENOME_IMAGE_DATA))
        yield state


def fetch(out, *args):
    return main(["fetch", *args, "--out", str(out)])


def config_in(out, name="config.toml"):
    return tomllib.loads((out / name).read_text())


def built(out):
    with (out / "config.toml").open("a") as config:
        config.write('\n[linking]\nencoder = "none"\n')
    return build(out / "config.toml", out.parent / "build", workers=1).manifest.sources


@pytest.mark.slow
def test_from_nothing_to_a_build_of_all_sources(mirror, published, tmp_path, capsys):
    out, by_hand = tmp_path / "data", {"imagenet21k", "cars196", "sun397", "sports100"}
    assert fetch(out) == 0
    assert set(config_in(out)["sources"]) == set(SOURCES) - by_hand
    assert len(mirror.asked) == len(set(mirror.asked))
    assert "coco/val2014.zip" in mirror.asked

    mirror.asked.clear()
    for path in re.findall(rf"Save as {re.escape(str(out))}/(.+)", capsys.readouterr().err):
        (out / path).write_bytes(published[path])
    assert fetch(out) == 0
    assert mirror.asked == []
    sources = built(out)
    assert set(sources) == set(SOURCES)
    for source in sources.values():
        assert source.read and "missing_image" not in source.reasons
    assert sum(source.written for source in sources.values()) > 100


def test_annotations_only_gets_no_photos_and_builds(mirror, tmp_path, capsys):
    out = tmp_path / "data"
    assert fetch(out, "--annotations-only") == 0
    files = (file for entry in DATASETS.values() for file in entry.files)
    assert not {file.path for file in files if file.holds != "annotations"} & set(mirror.asked)
    assert "labels come only with its photos" in capsys.readouterr().err
    assert config_in(out)["images"] == "skip"
    assert set(built(out)) == set(SOURCES) - {"imagenet21k", "sun397", "sports100", "food101"}


def test_failures_are_all_reported_and_stop_nothing_else(mirror, published, tmp_path, capsys):
    del mirror.files["coco/val2014.zip"]
    mirror.files["flowers102/setid.mat"] = published["flowers102/setid.mat"][::-1]
    assert fetch(tmp_path, "okvqa", "flowers102", "textvqa") == 1
    errors = capsys.readouterr().err
    assert re.search("Failed: coco/val2014.zip: .* HTTP 404", errors)
    assert "Failed: flowers102/setid.mat: its sha256" in errors
    assert list(config_in(tmp_path)["sources"]) == ["textvqa"]

    mirror.files, mirror.asked = published, []
    assert fetch(tmp_path, "okvqa", "flowers102") == 0
    assert mirror.asked == ["flowers102/setid.mat", "coco/val2014.zip"]
    assert list(config_in(tmp_path)["sources"]) == ["flowers102", "okvqa", "textvqa"]


def test_a_silent_host_is_not_tried_for_every_file(mirror, tmp_path, capsys):
    mirror.silent = True
    assert fetch(tmp_path, "okvqa") == 1
    assert len(mirror.asked) == 2 * http.ATTEMPTS
    assert capsys.readouterr().err.count("Failed:") == 7
    assert not (tmp_path / "config.toml").exists()


def test_a_host_that_keeps_throttling_is_left_alone(mirror, tmp_path, capsys):
    mirror.busy = True
    assert fetch(tmp_path, "okvqa") == 1
    assert len(mirror.asked) == http.ATTEMPTS
    assert capsys.readouterr().err.count("asks us to wait") == 6


def test_dumps_send_the_contact_which_goes_nowhere_else(mirror, tmp_path, capsys):
    assert fetch(tmp_path, "wikidata", "--contact", "me") == 2
    assert "--contact is 'me'" in capsys.readouterr().err and not mirror.asked
    assert fetch(tmp_path, "wikipedia", "wikidata", "textvqa", "--contact", "me@example.org") == 0
    named = [path for path, agent in mirror.agents.items() if "(me@example.org)" in agent]
    assert named == [path for path in mirror.asked if path.startswith("wiki")] and len(named) == 4
    assert fetch(tmp_path / "again", "wikipedia") == 0
    assert "Give --contact" in capsys.readouterr().err


def test_copies_in_other_packagings_are_taken_up(mirror, published, tmp_path, capsys):
    assert fetch(tmp_path, "sports100", "cars196") == 1
    assert "Log in to Kaggle" in capsys.readouterr().err
    (tmp_path / "sports100/archive.zip").write_bytes(
        published["sports100/sports-classification.zip"]
    )
    write_sample("cars196", tmp_path / "cars196/kaggle")
    write_sample("food101", tmp_path / "food101")
    mirror.asked.clear()
    assert fetch(tmp_path, "sports100", "cars196", "food101") == 0
    assert mirror.asked == []
    assert list(config_in(tmp_path)["sources"]) == ["cars196", "food101", "sports100"]


def test_a_file_of_the_wrong_size_is_pointed_out_and_left(mirror, tmp_path, capsys):
    (tmp_path / "food101").mkdir()
    (tmp_path / "food101/food-101.tar.gz").write_bytes(b"cut")
    fetch(tmp_path, "food101")
    assert "food-101.tar.gz: it has 3 bytes" in capsys.readouterr().err
    assert (tmp_path / "food101/food-101.tar.gz").read_bytes() == b"cut"


def test_an_edited_config_is_kept(mirror, tmp_path):
    fetch(tmp_path, "textvqa")
    edited = (tmp_path / "config.toml").read_text().replace("reference", "embed")
    (tmp_path / "config.toml").write_text(edited)
    assert fetch(tmp_path, "food101") == 0
    assert (tmp_path / "config.toml").read_text() == edited
    assert list(config_in(tmp_path, "config.2.toml")["sources"]) == ["food101", "textvqa"]


def test_dumps_come_with_their_build_command_and_stay_chosen(mirror, tmp_path, capsys):
    assert fetch(tmp_path, "wikipedia") == 0
    dumps = [f"wikipedia/enwiki-latest-{t}.sql.gz" for t in ("page", "page_props", "redirect")]
    assert mirror.asked == dumps
    inputs = " ".join(str(tmp_path / dump) for dump in dumps)
    assert f"oven kb build {inputs} --out {tmp_path}/kb\n" in capsys.readouterr().out
    assert fetch(tmp_path, "textvqa") == 0
    assert config_in(tmp_path)["kb"] == "kb"
    assert not (tmp_path / "wiki6m").exists()


def test_what_cannot_work_is_refused_before_any_request(mirror, tmp_path, capsys, monkeypatch):
    assert fetch(tmp_path, "food") == 2
    assert "Did you mean 'food101'" in capsys.readouterr().err
    with filelock.FileLock(tmp_path / ".fetch.lock"):
        assert fetch(tmp_path, "food101") == 2
    assert "Another `oven fetch`" in capsys.readouterr().err
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=1000))
    assert fetch(tmp_path, "food101") == 2
    assert "has 1.0 kB free" in capsys.readouterr().err
    assert mirror.asked == []


def test_sources_lists_everything_that_can_be_fetched(capsys):
    assert main(["sources"]) == 0
    rows = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line}
    assert {*SOURCES, "wiki6m", "wiki6m-titles", "wikipedia", "wikidata"} <= set(rows)
    assert re.match(r"imagenet21k +entity +280.0 GB .* yes +ImageNet", rows["imagenet21k"])
    assert re.match(r"okvqa +query +not stated .* no +CC BY 4.0", rows["okvqa"])


def test_recorded_sums_match_the_real_files(real_data):
    checked = 0
    for name in ("imagenet21k", "cars196", "flowers102"):
        for file in DATASETS[name].files:
            for copy in (real_data / "sources" / name).rglob(file.path.split("/")[-1]):
                data = copy.read_bytes()
                assert len(data) == file.remote.size
                assert hashlib.sha256(data).hexdigest() == file.remote.sha256
                checked += 1
    assert checked == 6
