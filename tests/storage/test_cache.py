"""The machine's cache: damage is noticed, and what is stale goes."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from oven.linking import open_kb
from oven.pipeline import build_kb
from oven.schemas.errors import InputError
from oven.sources.samples import entities_csv
from oven.storage import cache, cache_entries
from oven.storage.cache import cached_folder
from oven.vision.vectors import cached_vectors

DAMAGE = {
    "zeroed tail": lambda data: data[: len(data) // 2].ljust(len(data), b"\0"),
    "one bit": lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
    "emptied": lambda data: b"",
    "longer": lambda data: data + b"x",
}
# Takes the entry that it is given, says so, and keeps it until its input ends.
HOLDER = """
import sys
from oven.storage.cache import cached_folder
print(cached_folder("kind", sys.argv[1], lambda folder: None, sys.argv[2]), flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("OVEN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def table(tmp_path):
    (tmp_path / "kb.csv").write_text(entities_csv(), "utf-8")
    return tmp_path / "kb.csv"


def new_run():
    """As if this process had ended, and another had started."""
    for lease in cache_entries._leases.values():
        lease._alive.release()
    cache_entries._leases.clear()


def entry(key, origin=""):
    return Path(cached_folder("kind", key, lambda to: Path(to, "file").write_text(key), origin))


def age(root, days):
    then = time.time() - days * 86_400
    for path in root.rglob("*"):
        os.utime(path, (then, then))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_any_file_of_a_cached_knowledge_base_is_mended(table, damage):
    folder = Path(open_kb(table).folder)
    whole = contents(folder)
    for name, data in whole.items():
        (folder / name).write_bytes(DAMAGE[damage](data))
        assert open_kb(table).search("barn owl")[0].entity_text == "Barn owl"
        assert contents(folder) == whole


def test_a_lost_file_or_a_damaged_seal_is_mended():
    (entry("a") / "file").unlink()
    assert (entry("a") / "file").read_text() == "a"
    (entry("a") / "file").write_text("b")
    next(entry("b").parent.glob("a.*seal")).write_bytes(b"\xff\0")
    assert (entry("a") / "file").read_text() == "a"


def test_a_damaged_built_folder_is_refused(table, tmp_path):
    build_kb(table, out := tmp_path / "kb")
    for name, data in contents(out).items():
        (out / name).write_bytes(DAMAGE["zeroed tail"](data))
        with pytest.raises(InputError, match=f"{name} (is damaged|does not describe)"):
            open_kb(out)
        (out / name).write_bytes(data)


def test_a_folder_without_sums_still_opens(table, tmp_path):
    build_kb(table, out := tmp_path / "kb")
    info = json.loads((out / "kb.json").read_text())
    del info["sums"]
    (out / "kb.json").write_text(json.dumps(info))
    assert open_kb(out).search("barn owl")[0].entity_text == "Barn owl"
    for name in ("name_docs.npy", "entities.arrow"):
        whole = (out / name).read_bytes()
        (out / name).write_bytes(whole[:-300] + bytes(300))
        with pytest.raises(InputError, match=f"{name} is damaged"):
            open_kb(out)
        (out / name).write_bytes(whole)
    (out / "entities.arrow").write_bytes(whole[:-8] + bytes(8))
    with pytest.raises(InputError, match="is damaged"):
        open_kb(out)


def test_a_large_file_is_read_again_only_after_a_change_a_restart_or_a_day(tmp_path, monkeypatch):
    path, reads, content_sum = tmp_path / "large", [], cache.content_sum
    path.write_bytes(b"a" * 100)
    expected, stamp = content_sum(str(path), 100), path.stat()
    monkeypatch.setattr(cache, "_REMEMBER_SUM_ABOVE", 50)
    monkeypatch.setattr(cache, "content_sum", lambda *a: reads.append(a[0]) or content_sum(*a))

    def check(now, uptime):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: now)
            patch.setattr(time, "monotonic", lambda: uptime)
            return cache.has_sum(str(path), 100, expected), reads.count(str(path))

    assert check(1000, 500) == check(1300, 800) == (True, 1)
    assert check(1400, 10) == (True, 2)
    assert check(91_400, 90_010) == (True, 3)
    path.write_bytes(b"a" * 99 + b"b")
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert check(91_400, 90_010) == (False, 4)


def test_damaged_vectors_are_computed_again():
    def vectors(*keys):
        keys = np.array(keys, np.uint64)
        return cached_vectors("store", keys, lambda new: [np.tile(keys[new, None], 4)])

    vectors(1)
    path = Path(vectors(1, 2).path)
    path.write_bytes(DAMAGE["zeroed tail"](path.read_bytes()))
    assert vectors(2).take(np.array([0])).tolist() == [[2] * 4]


def test_edits_leave_one_knowledge_base(table, root):
    sizes = []
    for number in range(3):
        table.write_text(f"qid,title\nQ1,Thing {number}\n")
        new_run()
        open_kb(table)
        sizes.append(len(list(root.rglob("*"))))
    assert len(list(root.rglob("kb.json"))) == 1 and len(set(sizes)) == 1


def test_an_entry_goes_a_month_after_its_last_use(root):
    used, unused = entry("used", "one"), entry("unused", "other")
    for key in ("used", "new"):
        assert unused.exists()
        age(root, 20 if key == "used" else 0)
        new_run()
        entry(key)
    os.utime(f"{unused}{cache_entries.SEAL}", (0, time.time() - 31 * 86_400))
    new_run()
    entry("new")
    assert used.exists() and not list(root.glob("kind/unused*"))
    assert len(list(root.glob("kind/*latest"))) == 1


def test_an_entry_stays_until_the_process_that_uses_it_is_killed(root):
    command = [sys.executable, "-c", HOLDER, "old", "table"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        held = Path(holder.stdout.readline().decode().strip())
        entry("new", "table")
        age(root, 99)
        new_run()
        entry("new", "table")
        assert held.is_dir()
        holder.kill()
    new_run()
    entry("new", "table")
    assert not held.exists()


def test_threads_that_start_together_all_keep_their_entries(root):
    with ThreadPoolExecutor(8) as pool:
        folders = list(pool.map(lambda key: entry(key, "table"), "abcdefgh"))
    assert all(folder.is_dir() for folder in folders)


def test_what_is_not_ours_is_never_removed(root):
    theirs = [root / name for name in ("notes.txt", f"kind/{'a' * 32}/file", "kind/b.lock")]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    with pytest.raises(ZeroDivisionError):
        cached_folder("kind", "failed", lambda folder: 1 / 0)
    age(root, 99)
    new_run()
    entry("new")
    assert all(path.exists() for path in theirs) and not list(root.glob("kind/failed*"))
