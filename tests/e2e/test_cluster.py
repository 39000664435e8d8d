"""The same bytes from object storage and from a Dask cluster, both on loopback."""

import contextlib
import hashlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import checksums, pack, write_config, write_encoder
from object_store import free_port, is_listening, object_store, running, wait_for
from verdict_tables import of_class, save

from oven.pipeline import build
from oven.pipeline.build import checked_plan, load_config
from oven.pipeline.runner.checkpoints import run_task
from oven.pipeline.runner.progress import Steps
from oven.pipeline.stages import order, read
from oven.sources import reading

OVEN = Path(sys.executable).with_name("oven")
SOURCES = ["food101", "gldv2", "okvqa", "visual_genome"]
ADAPTER = """\
from oven.sources import Record, RecordSource

class Dishes(RecordSource):
    def records(self, path):
        for line in self.read_text(f"{path}/list.txt").split():
            yield Record(line, "pizza")
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with object_store(tmp_path_factory.mktemp("s3")) as found:
        yield found


@pytest.fixture(scope="module")
def job(store, demo_config, tmp_path_factory):
    """A config whose sources lie in the store, and the checksums of the same build on disk."""
    folder = tmp_path_factory.mktemp("job")
    for name in SOURCES:
        shutil.copytree(demo_config.parent / name, folder / name)
    shutil.copy(demo_config.parent / "entities.csv", folder)
    pack(folder / "food101/food-101.tar.gz", folder / "food101", "food-101")
    pack(folder / "gldv2/images_000.tar", folder / "gldv2", "train")
    pack(folder / "okvqa/train2014.zip", folder / "okvqa", "train2014")
    (folder / "own").mkdir()
    shutil.copy(next((demo_config.parent / "sun397").rglob("*.jpg")), folder / "own/a.jpg")
    (folder / "own/list.txt").write_text("a.jpg")
    (folder / "dishes.py").write_text(ADAPTER)
    write_encoder(folder / "encoder")
    audit = save(folder, of_class("pizza", "confirm", None, "Q177", source="own"))  # it stays local
    text = write_config(folder, SOURCES, f'images = "embed"\n{audit}').read_text()
    text = text.replace('"none"', '"./encoder"') + '[sources.own]\ntype = "dishes.py"\npath = "own"'
    (folder / "local.toml").write_text(text)
    expected = checksums(build(folder / "local.toml", folder / "out", workers=1).path)
    for name in (*SOURCES, "own"):
        store.system.put(str(folder / name), f"bucket/in/{name}", recursive=True)
        shutil.rmtree(folder / name)
    store.system.put(str(folder / "entities.csv"), "bucket/in/entities.csv")
    remote = re.sub(r'(path|kb) = "', r'\1 = "s3://bucket/in/', text)
    (folder / "remote.toml").write_text(remote)
    return folder / "remote.toml", expected


def start(store, *args):
    command = [OVEN, *map(str, args)]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, env=store.environment, stdout=pipe, stderr=pipe, text=True)


def run(store, *args):
    process = start(store, *args)
    errors = process.communicate(timeout=300)[1]
    return process.returncode, errors


def stored(store, prefix):
    paths = (path for path in store.system.find(prefix) if not path.endswith("run.json"))
    return {
        path.removeprefix(f"{prefix}/"): hashlib.sha256(store.system.cat_file(path)).hexdigest()
        for path in paths
    }


def test_a_build_in_object_storage(store, job):
    config, expected = job
    command = ("build", config, "--out", "s3://bucket/one", "--workers", 1)
    code, errors = run(store, *command)
    assert code == 0, errors
    assert stored(store, "bucket/one") == expected
    assert not store.system.find("bucket/one.work/scratch")

    other = config.with_name("other.toml")
    other.write_text("seed = 1\n" + config.read_text())
    code, errors = run(store, "build", other, "--out", "s3://bucket/one")
    assert code == 2 and "holds another build" in errors
    code, errors = run(store, "build", config, "--out", "s3://bucket/one.work/read")
    assert code == 2 and "holds other files" in errors
    code, errors = run(store, "build", config, "--out", "s3://absent/out")
    assert code == 2 and "s3://absent cannot be opened" in errors


def test_dask_gives_the_same_bytes_though_a_worker_is_killed(store, job, tmp_path):
    config, expected = job
    address = f"127.0.0.1:{(port := free_port())}"
    alone = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with contextlib.ExitStack() as stack:
        scheduler = ("-m", "distributed.cli.dask_scheduler", "--port", str(port), *alone)
        stack.enter_context(running(*scheduler, log=tmp_path / "scheduler.log", cwd=tmp_path))
        wait_for(lambda: is_listening(port))
        workers = {}
        for name in ("a", "b"):
            (home := tmp_path / name).mkdir()
            worker = ("-m", "distributed.cli.dask_worker", address, "--nthreads", "1", "--no-nanny")
            own = store.environment | {"OVEN_CACHE": str(home), "HF_HOME": str(home)}
            workers[name] = stack.enter_context(
                running(*worker, *alone, log=home / "log", cwd=home, env=own)
            )
        for name in workers:
            wait_for(lambda name=name: "Registered" in (tmp_path / name / "log").read_text())
        options = ("--runner", "DaskRunner", "--dask_client_address", address)
        launcher = start(store, "build", config, "--out", "s3://bucket/two", *options)
        stack.callback(launcher.kill)

        def has_linked(name):
            return len(list((tmp_path / name).glob("mirrors/*/"))) >= 2

        def is_late():
            return "/partition/" in store.log.read_text().partition("/two.work")[2]

        wait_for(lambda: is_late() or launcher.poll() is not None, 240)
        assert launcher.poll() is None, launcher.communicate()
        assert has_linked("a") and has_linked("b")
        workers["a"].kill()
        errors = launcher.communicate(timeout=300)[1]
    assert launcher.returncode == 0, errors
    assert stored(store, "bucket/two") == expected
    for name in ("bm25_places.npy", "model.onnx"):  # once for each of the two machines
        assert len(re.findall(rf"GET /bucket/two\.work/\S+/{name} ", store.log.read_text())) == 2


def test_a_task_that_runs_twice_writes_the_same_files(inputs):
    config = load_config(write_config(inputs, SOURCES, 'images = "embed"'))
    plan = checked_plan(config, f"{inputs}/work", f"{inputs}/work/scratch", Steps(False))
    tasks = []
    for stage in order.every(plan):
        if stage.name == "manifest":
            break
        for task in stage.tasks(plan):
            run_task(plan, task)
            tasks.append(task)
    before = checksums(plan.scratch)
    for task in tasks:  # as a straggler would, long after its twin
        task.run(plan, task.folder, *task.args)
    after = checksums(plan.scratch)
    final = [name for name in before if name.startswith(("output/", "write/"))]
    assert len(final) > 10 and all(before[name] == after[name] for name in final)


def test_a_part_that_is_read_twice_has_its_rows_in_the_same_places(inputs, monkeypatch):
    """Or a late twin of the task would pair rows with the photos and verdicts of others."""
    config = load_config(write_config(inputs, ["fgvc_aircraft", "okvqa"]))
    plan = checked_plan(config, f"{inputs}/work", f"{inputs}/work/scratch", Steps(False))
    as_read = reading.read_part
    monkeypatch.setattr(reading, "read_part", lambda *args: as_read(*args).reverse())
    for part in plan.parts:
        first = read.rows_of(plan, part)
        read.read_part(plan, read.folder_of(plan, part), part)
        assert first.height > 1 and read.rows_of(plan, part).equals(first)
