import io
import time

import numpy as np
import polars as pl
import pytest
from helpers import oven
from loopback import reply, serving
from PIL import Image

from oven.linking.kb import pictures
from oven.linking.kb.pictures import find_pictures, thumbnail_url
from oven.schemas.errors import InputError
from oven.storage.downloads import Unreachable

COMMONS = "https://commons.wikimedia.org/wiki/Special:FilePath/A_b%3F.svg?width=330"
ENGLISH = "https://en.wikipedia.org/wiki/Special:FilePath/A.jpg?width=330"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://upload.wikimedia.org/wikipedia/commons/a/ab/A_b%3F.svg", COMMONS),
        ("//upload.wikimedia.org/wikipedia/commons/thumb/a/ab/A_b%3F.svg/800px-A.svg.png", COMMONS),
        ("http://upload.wikimedia.org/wikipedia/en/1/12/A.jpg?utm=x", ENGLISH),
        ("https://en.wikipedia.org/wiki/Special:FilePath/A.jpg", ENGLISH),
        ("https://en.wikipedia.org/wiki/Special:FilePath/A.jpg?width=999", ENGLISH),
        ("https://example.org/a.jpg?size=2", "https://example.org/a.jpg?size=2"),
    ],
)
def test_wikimedia_is_asked_for_a_standard_width(url, expected):
    assert thumbnail_url(url) == expected


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """A clock that moves only by sleeping."""
    seconds = []
    monkeypatch.setattr(time, "sleep", seconds.append)
    monkeypatch.setattr(time, "monotonic", lambda: sum(seconds))
    return seconds


def command_for(host, count, folder):
    rows = (f"Q{n},Thing {n},{host}/{n}\n" for n in range(1, count + 1))
    (folder / "kb.csv").write_text("qid,title,image_url\n" + "".join(rows))
    options = ["--kb", folder / "kb.csv", "--out", folder / "out", "--contact", "me@example.org"]
    return ["fetch", "pictures", *options]


def test_requests_are_paced_and_so_are_redirects(tmp_path):
    moments = []

    def answer(request):
        moments.append(time.monotonic())
        if request.path == "/thumb":
            return reply(request, encoded((9, 9), "PNG"))
        return reply(request, status=302, headers={"Location": "/thumb"})

    with serving(answer) as host:
        assert oven(*command_for(host, 3, tmp_path)) == 0
    assert len(moments) == 6 and np.diff(moments).min() > 0.299


def test_a_run_that_stays_throttled_stops_and_the_next_goes_on(tmp_path, waits, capsys):
    asked, throttled = [], {"/2", "/3", "/4"}

    def answer(request):
        asked.append(request.path)
        if request.path in throttled:
            return reply(request, status=429, headers={"Retry-After": 90})
        return reply(request, encoded((9, 9), "PNG"))

    with serving(answer) as host:
        command = command_for(host, 4, tmp_path)
        assert oven(*command) == 1
        assert asked == ["/1", *["/2"] * 6] and waits.count(90) == 5
        said = capsys.readouterr().err
        assert "Waiting 90 s" in said and "Stopped after 1 of 4" in said

        asked.clear()
        throttled -= {"/3", "/4"}  # the one that is always refused must not hold up the rest
        assert oven(*command) == 1 and asked[:3] == ["/3", "/4", "/2"]
        throttled.clear()
        assert oven(*command) == 0
    assert len(find_pictures(str(tmp_path / "out"), np.arange(1, 5))) == 4


def encoded(size, kind):
    Image.effect_noise(size, 50).convert("RGB").save(file := io.BytesIO(), kind)
    return file.getvalue()


def test_fetching_keeps_only_whole_pictures_and_goes_on_later(tmp_path, capsys):
    bodies = {
        "/wiki/Special:FilePath/A.png?width=330": encoded((330, 200), "PNG"),
        "/large.jpg": encoded((1320, 660), "JPEG"),
        "/cut.jpg": encoded((100, 100), "JPEG")[:-999],
        "/page.jpg": b"<html>Log in</html>",
    }
    asked = []

    def answer(request):
        asked.append((request.path, request.headers["User-Agent"]))
        if request.path == "/huge.jpg":
            return reply(request, bytes(1 << 20), headers={"Content-Length": 1 << 30})
        return reply(request, bodies.get(request.path, b""), 200 if request.path in bodies else 404)

    with serving(answer) as host:
        paths = [*(path.partition("?")[0] for path in bodies), "/gone.jpg", "/huge.jpg"]
        urls = [*(host + path for path in paths), "file:///a.jpg", None]
        table = {
            "qid": [f"Q{n}" for n in range(1, 9)],
            "title": list("abcdefgh"),
            "image_url": urls,
        }
        pl.DataFrame(table).write_csv(kb := tmp_path / "kb.csv")
        command = ["fetch", "pictures", "--kb", kb, "--out", out := tmp_path / "pictures"]
        assert oven(*command) == 2 and oven(*command, "--contact", "me") == 2 and not asked
        assert oven(*command, "--contact", "me@example.org") == 1
        found = find_pictures(str(out), np.arange(1, 9))
        assert [Image.open(found[place]).size for place in found] == [(330, 200), (660, 330)]
        failures = pl.read_csv(out / "failures.tsv", separator="\t")
        assert failures["entity_id"].to_list() == ["Q3", "Q4", "Q5", "Q6", "Q7"]
        assert all("me@example.org" in agent for _, agent in asked)

        asked.clear()
        bodies["/gone.jpg"] = bodies["/large.jpg"]
        oven(*command, "--contact", "me@example.org")
    assert "/large.jpg" not in dict(asked)
    assert "Fetched 1 pictures" in (printed := capsys.readouterr().out) and "had 2" in printed


def test_two_pictures_of_one_entity_are_refused(tmp_path):
    for name in ("Q1.jpg", "q1.png"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match="Q1 has two pictures"):
        find_pictures(str(tmp_path), np.arange(2))


def test_a_silent_host_is_given_up_and_the_others_are_not(tmp_path, monkeypatch):
    tried = []

    def download(session, remote, path, on_progress):
        tried.append(remote.url)
        if "silent" in remote.url:
            raise Unreachable("no answer")
        path.write_bytes(encoded((9, 9), "PNG"))

    monkeypatch.setattr(pictures, "download", download)
    urls = [*(f"https://silent.invalid/{n}" for n in range(5)), "https://other.invalid/a"]
    table = {"qid": [f"Q{n}" for n in range(1, 7)], "title": list("abcdef"), "image_url": urls}
    pl.DataFrame(table).write_csv(kb := tmp_path / "kb.csv")
    new, _, failures = pictures.fetch_pictures(kb, tmp_path / "out", "me@example.org")
    assert (new, failures.height, tried) == (1, 5, [*urls[:3], urls[5]])
