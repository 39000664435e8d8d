import csv
import json
import shutil
import signal
import socket
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import polars as pl
import pytest
import requests
from helpers import checksums, oven, write_config, write_workbook
from hypothesis import given, settings
from hypothesis import strategies as st
from reviewing import SCRIPT, press, target, visit

from oven.dataset.human import read_decisions
from oven.linking import Mention, open_kb
from oven.linking.overrides import MentionKey, exact_text, read_overrides
from oven.pipeline import build
from oven.review import review
from oven.review.page.human import sample_rows
from oven.review.page.links import link_queue
from oven.review.page.overrides_file import OverridesFile
from oven.review.page.saving import ChangedMeanwhile
from oven.schemas.audit import VERDICT_SCHEMA
from oven.schemas.errors import InputError

KEY = MentionKey("birds", "crane", "", "")


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    path = tmp_path_factory.mktemp("kb") / "entities.csv"
    path.write_text("qid,title\nQ1,Crane (bird)\nQ2,Crane (machine)\nQ3,=Heron\n")
    return open_kb(path)


@pytest.fixture
def copy(demo_build, tmp_path):
    return Path(shutil.copytree(demo_build.path, tmp_path / "out"))


@pytest.fixture
def served(copy):
    with review(copy, sample=6) as page:
        yield page


def call(page, path, body=None, **headers):
    with requests.Session() as session:
        session.trust_env = False
        if body is None:
            return session.get(page.url + path, headers=headers)
        origin = {"Origin": f"http://{urlsplit(page.url).netloc}"}
        return session.post(page.url + path, json=body, headers=origin | headers)


def test_an_exact_row_hits_one_mention_and_comes_before_all_others(tmp_path, kb):
    path = tmp_path / "o.csv"
    OverridesFile(str(path), kb).save(KEY, "Q1", "", None)
    assert target(path, "crane") == "Q1"
    for other in ({"context": "lifts"}, {"question": "What?"}, {"source": "the_birds"}):
        assert target(path, "crane", **other) is None
    assert target(path, "A crane.") is None
    assert not read_overrides(str(path), None).matching(Mention("crane"), "/c/crane", "birds")
    path.write_text(path.read_text() + "birds,crane,,,Q2\nbirds,n01,,,Q3\n")
    assert target(path, "crane", wordnet30_id="01-n") == "Q1"
    assert target(path, "A crane.") == "Q2"


@pytest.mark.parametrize(
    ("row", "fault"), [("a,x,Q1,maybe", "line 2: exact is 'maybe'"), (",x,Q1,yes", "source is")]
)
def test_a_bad_exact_row_is_named(tmp_path, row, fault):
    (tmp_path / "o.csv").write_text(f"source,label,entity_id,exact\n{row}\n")
    with pytest.raises(InputError, match=fault):
        read_overrides(str(tmp_path / "o.csv"), None)


TEXT = st.text("ab=+-@'\",;|\t\r\n\0 ?e\u0301\u2028\ufeff", max_size=6)


@settings(max_examples=60)
@given(TEXT.filter(exact_text), TEXT, TEXT, st.sampled_from(",\t;|"))
def test_any_text_is_saved_inert_and_found_again(
    tmp_path_factory, kb, answer, question, context, separator
):
    path = tmp_path_factory.mktemp("table") / "o.csv"
    path.write_text(separator.join(["label", "entity_text", "qid"]) + "\n")
    file = OverridesFile(str(path), kb)
    key = MentionKey("birds", *map(exact_text, (answer, question, context)))
    file.save(key, "Q3", "=Heron", None)
    assert target(path, answer, question=question, context=context) == "Q3"
    with path.open(newline="", encoding="utf-8") as text:
        _, row = csv.reader(text, delimiter=separator)
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row)
    file.save(key, None, "", "Q3")
    assert not file.current().rows


def test_the_users_table_keeps_its_form_and_edits_made_meanwhile(tmp_path, kb):
    real, path = tmp_path / "real.csv", tmp_path / "o.csv"
    top, rows = "\ufeffMy fixes\r\nNote;QID;Answer", '\r\n"two\r\nlines";Q2;digger\r\n;drop;stuff'
    real.write_bytes((top + rows).encode())
    real.chmod(0o640)
    path.symlink_to(real)
    file = OverridesFile(str(path), kb)
    assert real.read_bytes().decode() == top + rows
    real.write_bytes((top + rows + "\r\nlate;Q3;heron").encode())
    file.save(KEY, "Q1", "Crane (bird)", None)
    kept = f"{top};source;question;context;exact{rows}\r\nlate;Q3;heron\r\n"
    assert real.read_bytes().decode() == kept + ";Q1;crane;birds;;;yes\r\n"
    real.write_bytes((kept + '"a\r\nnote";Q2;crane;birds;;;yes\r\n').encode())
    with pytest.raises(ChangedMeanwhile):
        file.save(KEY, "drop", "", "Q1")
    file.save(KEY, "drop", "", "Q2")
    assert real.read_bytes().decode() == kept + '"a\r\nnote";drop;crane;birds;;;yes\r\n'
    file.save(KEY, None, "", "drop")
    assert real.read_bytes().decode() == kept
    assert path.is_symlink() and real.stat().st_mode & 0o777 == 0o640


def test_a_table_that_new_columns_would_change_is_refused(tmp_path, kb):
    text = "label,qid\na1,Q1\nlabel,qid\nb,Q2\n"
    (tmp_path / "o.csv").write_text(text)
    with pytest.raises(InputError, match="Give it one header"):
        OverridesFile(str(tmp_path / "o.csv"), kb)
    assert (tmp_path / "o.csv").read_text() == text


def test_links_come_by_records_times_doubt():
    option = [{"entity_id": "Q1", "entity_text": "x", "confidence": 0.3}]
    rows = [
        ("sure", 1000, "Q1", 0.99, "title", []),
        ("doubted", 100, "Q1", 0.7, "title", []),
        ("abstained", 50, None, 0.3, None, option),
        ("doubted", 100, "Q2", 0.7, "title", []),
        ("yes", 9000, None, 0.0, None, []),
        ("dropped", 1, None, 0.0, "override", []),
    ]
    names = ["answer", "records", "entity_id", "confidence", "method", "runners_up"]
    links = pl.DataFrame(rows, names, orient="row")
    links = links.with_columns(source=pl.lit("s"), question=pl.lit(""), context=pl.lit(""))
    assert link_queue(links, pl.DataFrame(VERDICT_SCHEMA.empty_table())).select(
        "answer", "records", "alike"
    ).rows() == [
        ("doubted", 200, 1),
        ("abstained", 50, 0),
        ("sure", 1000, 0),
        ("dropped", 1, 0),
    ]


def test_the_sample_is_seeded_balanced_and_grows_at_its_end(demo_build):
    sample = sample_rows(demo_build, 10, 0)
    statuses = [split.split("_", 1)[1] for split in sample["data_split"]]
    assert statuses == ["test_seen", "test_unseen"] * 5
    assert not sample.equals(sample_rows(demo_build, 10, 1))
    everything = sample_rows(demo_build, 10**6, 0)
    assert everything.head(10).equals(sample)
    assert everything.sort("data_id").equals(demo_build.rows(side="test").sort("data_id"))


def test_only_the_page_itself_may_read_or_write(served):
    address = urlsplit(served.url)
    choice = {"at": 0, "decision": "drop", "was": None}
    assert address.hostname == "127.0.0.1"
    for headers in ({"Host": f"other.test:{address.port}"}, {"Origin": "http://other.test"}):
        assert call(served, "links", **headers).status_code == 403
        assert call(served, "links", choice, **headers).status_code == 403
    assert call(served, "links", choice, Origin=None).status_code == 403
    for path in ("../", "../links", f"../{'0' * 32}/links", "../é/static/page.js"):
        assert call(served, path).status_code == 403
    for bad in ({"at": -1}, {"at": "x"}, {"decision": "Q999999999"}, {"decision": "=1"}):
        assert call(served, "links", choice | bad).status_code == 400
    assert not read_overrides(served.places.overrides, None).rows
    assert call(served, "links", choice).json() == {"decision": "drop"}
    assert call(served, "links", choice).status_code == 409
    policy = call(served, "").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy


def test_photos_are_served_by_id_alone(served, demo_build):
    row = sample_rows(demo_build, 1, 0).row(0, named=True)
    assert call(served, f"photos/{row['data_id']}").content.startswith(b"\xff\xd8")
    for name in (row["image_uri"], "oven_0000000000000000", "..%2Fmanifest.json"):
        assert call(served, f"photos/{name}").status_code == 404


def test_a_link_shows_the_photos_of_its_own_rows(served, demo_build):
    rows = demo_build.rows()
    for source in ("food101", "okvqa"):
        link = call(served, f"links?show=linked&source={source}").json()["item"]
        own = rows.filter(source=source, answer=link["answer"])
        own = own.filter(question=link["question"]) if link["question"] else own
        assert len(link["photos"]) == min(own.height, 6) > 0
        assert set(link["photos"]) <= set(own["data_id"])


def test_files_go_beside_the_build_and_the_config_lines_name_them(served, copy, demo_build):
    assert tomllib.loads(served.places.config_lines) == {
        "human_review": f"{copy}.human.jsonl",
        "linking": {"overrides": f"{copy}.overrides.csv"},
    }
    assert checksums(copy) == checksums(demo_build.path)


def test_bad_options_are_refused_before_anything_is_written(copy, tmp_path, capsys):
    write_workbook(tmp_path / "o.xlsx", sheet=[["label", "qid"]])
    before = set(tmp_path.rglob("*"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, fault in (
            (["--overrides", tmp_path / "o.xlsx"], "Save the table as .csv"),
            (["--human-review", copy / "h.jsonl"], "inside the build"),
            (["--sample", 0], "1 or more"),
            (["--port", taken.getsockname()[1]], "Choose another"),
        ):
            assert oven("review", copy, *options) == 2
            assert fault in capsys.readouterr().err
    assert set(tmp_path.rglob("*")) == before
    (copy / "run.json").write_text(json.dumps({"kb": "k", "overrides": f"{tmp_path}/gone.csv"}))
    with pytest.raises(InputError, match="is gone"):
        review(copy)
    (copy / "run.json").unlink()
    with pytest.raises(InputError, match="--kb"):
        review(copy)


def test_the_command_prints_its_address_and_stops_on_ctrl_c(copy):
    code = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from oven.cli.main import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", code, "review", str(copy)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = next(line for line in process.stdout if line.startswith("Open ")).split()[1]
            assert call(SimpleNamespace(url=address), "about").json()["build"] == "out"
            process.send_signal(signal.SIGINT)
            assert process.wait(10) == 0
        finally:
            process.kill()


@pytest.mark.slow
def test_links_decided_from_the_keyboard_reach_the_next_build(tab, tmp_path):
    (tmp_path / "entities.csv").write_text(
        f"qid,title,description\nQ1,Crane (bird),{SCRIPT}\nQ2,Crane (machine),lifts\n"
        "Q3,Heron,bird\nQ4,Stork,bird\nQ5,Egret,bird\n"
    )
    labels = [(SCRIPT, "", "Q3"), ("=stork", "", "Q4"), ("heron", "", "Q3"), ("heron", "big", "Q3")]
    rows = ["image,label,context,entity_id"]
    for number, (label, context, qid) in enumerate(labels):
        rows += [f"{number}-{n}.png,{label},{context},{qid}" for n in range(9 - number)]
    rows += [f"crane-{n}.png,crane,," for n in range(12)]
    (tmp_path / "birds.csv").write_text("\n".join(rows))
    top = 'images = "skip"\n[sources.birds]\ntype = "table"\npath = "birds.csv"'
    first = build(write_config(tmp_path, [], top), tmp_path / "out", workers=1)

    with review(first) as page:
        visit(tab, page)
        assert tab.inner_text("#label") == "crane"
        assert "without photos" in tab.inner_text("#photos")
        assert page.places.overrides in tab.inner_text("#config-lines")
        assert SCRIPT in tab.inner_text("#candidates")
        second_candidate = tab.locator("#candidates a").nth(1).inner_text()
        press(tab, "2")
        assert tab.inner_text("#label") == SCRIPT
        press(tab, "d", "u")
        assert tab.inner_text("#label") == SCRIPT
        assert target(page.places.overrides, SCRIPT) is None
        press(tab, "Enter", "d", "/")
        tab.keyboard.type("egret")
        press(tab, "Enter")
        assert tab.evaluate("window.hacked") is None
    with review(first) as page:
        visit(tab, page)
        assert tab.inner_text("#counts") == "5 of 5 · 4 decided"
        assert tab.inner_text("#context") == "big"
        press(tab, "f", "f", "f")
        assert tab.inner_text("#counts") == "1 of 4 · 4 decided"

    config = write_config(tmp_path, [], top, linking=f'overrides = "{page.places.overrides}"')
    second = build(config, tmp_path / "out", workers=1)
    assert not second.manifest.unmatched_overrides
    assert set(second.links().select("answer", "context", "entity_id", "method").rows()) == {
        ("crane", "", second_candidate, "override"),
        (SCRIPT, "", "Q3", "override"),
        ("=stork", "", None, "override"),
        ("heron", "", "Q5", "override"),
        ("heron", "big", "Q3", "given"),
    }
    with review(second) as page:
        assert "overrides" not in page.places.config_lines
        assert call(page, "links").json()["decided"] == 4


def test_test_rows_are_judged_from_the_keyboard(tab, served, copy, demo_build):
    rows = sample_rows(demo_build, 6, 0).to_dicts()
    visit(tab, served)
    press(tab, "t")
    assert tab.inner_text("#label") == rows[0]["question"]
    assert tab.eval_on_selector("#photos img", "img => img.decode().then(() => img.naturalWidth)")
    press(tab, "y", "h", "y", "u", "n", "e")
    tab.keyboard.type(f"is it {rows[3]['answer']}?")
    press(tab, "Enter")
    assert "gives the answer away" in tab.inner_text("#status")
    tab.fill("#question", SCRIPT)
    press(tab, "Enter", "ArrowLeft")
    assert tab.inner_text("#label") == SCRIPT
    assert tab.evaluate("window.hacked") is None
    saved = read_decisions(served.places.human_review).values()
    assert [(d.data_id, d.link_is_right, d.is_visible, d.question) for d in saved] == [
        (rows[0]["data_id"], True, True, ""),
        (rows[1]["data_id"], True, False, ""),
        (rows[2]["data_id"], False, None, ""),
        (rows[3]["data_id"], True, True, SCRIPT),
    ]
    path = Path(served.places.human_review)
    path.write_text(path.read_text().replace(f'"{rows[1]["entity_id"]}"', '"Q999999999"'))
    with review(copy, sample=6) as again:
        shown = call(again, "human").json()
    assert shown["item"]["data_id"] == rows[1]["data_id"]  # its decision is on another entity
