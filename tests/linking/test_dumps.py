"""Knowledge bases from Wikidata's JSON dump and Wikipedia's SQL dumps."""

import bz2
import gzip
import itertools
import json
import random

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oven.cli.main import main
from oven.linking import open_kb, subset_kb
from oven.linking.kb.dumps import wikidata_dump
from oven.linking.kb.dumps.sql import SqlDump
from oven.linking.kb.dumps.wikidata_items import read_item
from oven.pipeline import kb as pipeline_kb
from oven.pipeline.kb import build_kb
from oven.schemas.errors import InputError
from oven.storage.compressed import read_range


def statement(value, rank="normal"):
    if isinstance(value, int):
        value = {"entity-type": "item", "numeric-id": value, "id": f"Q{value}"}
    return {"mainsnak": {"datavalue": {"value": value}} if value else {}, "rank": rank}


def item(qid, label, title=None, language="en", badges=(), **claims):
    sitelinks = {"dewiki": {"title": label}, "enwiki": {"title": title, "badges": badges}}
    return {
        "type": "item",
        "id": f"Q{qid}",
        "labels": {language: {"value": label}},
        "descriptions": [],
        "aliases": [],
        "claims": {
            name: [v if isinstance(v, dict) else statement(v) for v in values]
            for name, values in claims.items()
        }
        or [],
        "sitelinks": sitelinks if title else [],
    }


ITEMS = [
    item(
        1,
        "dog",
        "Dog",
        P31=[20, statement(21, "deprecated"), None],
        P18=["Old.jpg", statement("Good dog?.jpg", "preferred")],
        P225=["Canis familiaris"],
        P373=["Dogs"],
        P8814=["02086723-n"],
        P2888=["http://wordnet-rdf.princeton.edu/wn30/02084071-n", "http://example.org/dog"],
    ),
    item(2, "Ada King", "Ada Lovelace", "mul"),
    item(3, "Mercury", "Mercury", P31=[4167410]),
    item(4, "Category:Dogs", "Category:Dogs"),
    item(5, "Clyde Barrow", "Clyde Barrow", badges=["Q70893996"]),
    item(6, "a paper"),
    {"type": "property", "id": "P279", "labels": {"en": {"value": "subclass of"}}},
    item(20, "pet", P279=[22]),
    item(22, "tame animal", P279=[23]),
    item(23, "animal", "Animal", P279=[22]),
]


def dump_text(items=ITEMS):
    return ("[\n" + ",\n".join(map(json.dumps, items)) + "\n]\n").encode()


def stored(text, suffix, cuts=()):
    """The text as one gzip member or bzip2 stream for each stretch between the cuts."""
    compress = {"": bytes, ".gz": gzip.compress, ".bz2": lambda part: bz2.compress(part, 1)}[suffix]
    places = [0, *sorted({cut % len(text) for cut in cuts} - {0}), len(text)]
    return b"".join(compress(text[a:b]) for a, b in itertools.pairwise(places))


def read_in_ranges(path, step, folder):
    starts = range(0, path.stat().st_size, step)
    folders = [f"{folder}/{start}" for start in starts]
    summaries = [
        wikidata_dump.read_items(str(path), start, min(start + step, starts.stop), into)
        for start, into in zip(starts, folders, strict=True)
    ]
    items, stops_short = wikidata_dump.join_ranges(str(path), folders)
    return sorted(items.collect()["qid"]), stops_short or any(r["cut_off"] for r in summaries)


def entity(kb, qid):
    return kb.entity(kb.number_of(qid))


def sql_text(table, columns, rows, between=",", database="enwiki"):
    def written(value):
        if not isinstance(value, str):
            return "NULL" if value is None else str(value)
        return "'" + value.translate({92: r"\\", 39: r"\'", 34: r"\"", 10: r"\n", 13: r"\r"}) + "'"

    declared = "".join(f"  `{column}` blob,\n" for column in columns)
    values = between.join(f"({','.join(map(written, row))})" for row in rows)
    return (
        f"-- Host: db    Database: {database}\nCREATE TABLE `{table}` (\n{declared}"
        f"  PRIMARY KEY (`{columns[0]}`)\n) ENGINE=InnoDB;\n"
        f"INSERT INTO `{table}` VALUES{between[1:] or ' '}{values};\n-- Dump completed\n"
    ).encode()


@pytest.fixture
def wikipedia(tmp_path):
    tables = {
        "page": (
            ["page_id", "page_namespace", "page_title", "page_counter", "page_is_redirect"],
            [
                (1, 0, "Dog", 1, 0),
                (2, 0, "Man's_best_friend", 0, 1),
                (3, 0, "Dog_tail", 0, 1),
                (4, 0, "Mercury", 0, 0),
                (5, 1, "Dog", 0, 0),
                (6, 0, "Hund", 0, 1),
                (7, 0, "NULL", 0, 0),
            ],
        ),
        "page_props": (
            ["pp_page", "pp_propname", "pp_value", "pp_sortkey"],
            [
                *((page, "wikibase_item", f"Q{page}", None) for page in (1, 3, 5, 7)),
                (4, "wikibase_item", "Q40", None),
                (4, "disambiguation", "", None),
                (1, "page_image_free", "Lead_dog.jpg", -1.5),
            ],
        ),
        "redirect": (
            ["rd_from", "rd_namespace", "rd_title", "rd_interwiki", "rd_fragment"],
            [(2, 0, "Dog", None, None), (3, 0, "Dog", "", "Tail"), (6, 0, "Dog", "de", "")],
        ),
    }
    for table, (columns, rows) in tables.items():
        (tmp_path / f"{table}.sql.gz").write_bytes(gzip.compress(sql_text(table, columns, rows)))
    return [tmp_path / f"{table}.sql.gz" for table in tables]


def test_wikidata_items_become_entities(tmp_path):
    (path := tmp_path / "all.json.gz").write_bytes(stored(dump_text(), ".gz", [2, 700]))
    kb = build_kb(path, tmp_path / "kb [1]")
    assert list(kb.qids) == [1, 2, 23]
    assert entity(kb, 1)._asdict() == {
        **{name: [] for name in ("redirects", "subclass_of", "merged_qids")},
        **dict.fromkeys(["description", "lead"]),
        "qid": 1,
        "title": "Dog",
        "aliases": ["dog"],
        "types": ["pet"],
        "instance_of": [20],
        "ancestors": [22, 23],
        "popularity": 2,
        "image_url": "https://en.wikipedia.org/wiki/Special:FilePath/Good_dog%3F.jpg",
        "taxon_name": "Canis familiaris",
        "commons_category": "Dogs",
        "wordnet30_id": ["02084071-n"],
        "wordnet31_id": ["02086723-n"],
    }
    assert entity(kb, 2).aliases == ["Ada King"]
    assert [given["name"] for given in kb.info.inputs] == ["all.json.gz"]


@settings(max_examples=40)
@given(
    st.sampled_from(["", ".gz", ".bz2"]),
    st.lists(st.integers(0, 10_000), max_size=6),
    st.integers(150, 3000),
)
def test_any_ranges_give_every_item_once(tmp_path_factory, suffix, cuts, step):
    folder = tmp_path_factory.mktemp("ranges")
    (path := folder / f"all.json{suffix}").write_bytes(stored(dump_text(), suffix, cuts))
    assert read_in_ranges(path, step, folder) == ([1, 2, 3, 20, 22, 23], False)


@settings(max_examples=60)
@given(st.sampled_from(["", ".gz", ".bz2"]), st.integers(0, 10_000), st.integers(300, 3000))
def test_any_cut_is_noticed(tmp_path_factory, suffix, place, step):
    folder, whole = tmp_path_factory.mktemp("cut"), stored(dump_text(), suffix, [2, 900, 1500])
    (path := folder / f"all.json{suffix}").write_bytes(whole[: 20 + place % (len(whole) - 21)])
    assert read_in_ranges(path, step, folder)[1]


@pytest.mark.parametrize("suffix", [".gz", ".bz2"])
def test_blocks_and_members_are_shared_out_and_damage_is_an_error(tmp_path, suffix):
    text = random.Random(0).randbytes(300_000).hex().encode()
    whole = stored(text, suffix, [200_000, 400_000] if suffix == ".gz" else [])
    path, starts = tmp_path / f"text{suffix}", range(0, len(whole), 50_000)

    def read(data):
        path.write_bytes(data)
        return [b"".join(read_range(str(path), s, min(s + 50_000, len(data)))) for s in starts]

    parts = read(whole)
    assert b"".join(parts) == text
    assert sum(map(bool, parts)) >= 3
    second_member = len(stored(text[:200_000], suffix))
    for place in (1000, second_member, len(whole) // 2):
        with pytest.raises(InputError, match="damaged"):
            read(whole[:place] + b"\xff\x00\xff" + whole[place + 3 :])


def test_a_chance_gzip_header_is_not_taken_for_a_member(tmp_path):
    # Its extra field skips most of the trial, and what follows inflates to a few letters.
    lure = b"\x1f\x8b\x08\x04" + bytes(6) + (65_500).to_bytes(2, "little") + bytes(65_500)
    lure += b"\x00\xff\x00\x00\xff" + b"letters" * 10
    (path := tmp_path / "text.gz").write_bytes(b"filler" + lure)
    assert list(read_range(str(path), 1, 100)) == []


@pytest.mark.parametrize(
    ("title", "is_article"),
    [("Book: A Novel", True), ("Small talk: A Guide", True), ("Template talk:Dog", False)],
)
def test_only_real_namespaces_are_no_articles(title, is_article):
    row = read_item(json.dumps(item(1, title, title, P31=["not an item"])).encode())
    assert (row.title == title, row.instance_of) == (is_article, [])


@pytest.mark.parametrize("suffix", [".gz", ".bz2"])
def test_a_cut_entity_data_file_is_an_error(tmp_path, suffix):
    text = json.dumps({"entities": {entry["id"]: entry for entry in ITEMS}}).encode()
    (path := tmp_path / f"items.json{suffix}").write_bytes(whole := stored(text, suffix, [2]))
    assert list(build_kb(path, tmp_path / "kb").qids) == [1, 2, 23]
    path.write_bytes(whole[:-30])
    with pytest.raises(InputError, match="truncated"):
        build_kb(path, tmp_path / "kb")


def test_a_truncated_dump_needs_allow_partial_and_is_not_read_twice(tmp_path, monkeypatch, capsys):
    (path := tmp_path / "all.json").write_bytes(dump_text()[:-40])
    command = ["kb", "build", str(path), "--out", str(tmp_path / "kb"), "--workers", "1"]
    monkeypatch.setattr(pipeline_kb, "RANGE_BYTES", 500)
    assert main(command) == 2
    assert "all.json is truncated" in capsys.readouterr().err
    assert not (tmp_path / "kb").exists()

    starts, read_items = [], wikidata_dump.read_items
    next((tmp_path / ".kb.partial").glob("*/500/checkpoint.json")).unlink()
    monkeypatch.setattr(
        wikidata_dump, "read_items", lambda *args: starts.append(args[1]) or read_items(*args)
    )
    assert main([*command, "--allow-partial"]) == 0
    assert starts == [500]
    kb = open_kb(tmp_path / "kb")
    assert (list(kb.qids), kb.info.inputs[0]["cut_off"]) == ([1, 2], "yes")


def test_sql_dumps_give_titles_redirects_and_pictures(wikipedia, tmp_path):
    kb = build_kb(wikipedia, tmp_path / "kb", workers=2)
    assert [(e.qid, e.title, e.redirects) for e in map(kb.entity, range(len(kb)))] == [
        (1, "Dog", ["Man's best friend"]),
        (7, "NULL", []),
    ]
    assert entity(kb, 1).image_url.endswith("/Lead_dog.jpg")


def test_inputs_merge_by_qid_and_lose_disambiguation_pages(wikipedia, tmp_path):
    (table := tmp_path / "old.csv").write_text("qid,title\nQ1,Domestic dog\nQ3,Mercury\nQ40,Hg\n")
    (dump := tmp_path / "all.json").write_bytes(dump_text())
    kb = build_kb([table, *wikipedia, dump], tmp_path / "kb", workers=1)
    dog = entity(kb, 1)
    assert list(kb.qids) == [1, 2, 7, 23]
    assert (dog.title, dog.redirects, dog.types) == ("Domestic dog", ["Man's best friend"], ["pet"])


def test_without_page_props_redirects_join_by_title(wikipedia, tmp_path):
    page, _, redirect = wikipedia
    with pytest.raises(InputError, match="page_props"):
        build_kb([page, redirect], tmp_path / "kb")
    (table := tmp_path / "old.csv").write_text("qid,title\nQ144,Dog\n")
    kb = build_kb([table, page, redirect], tmp_path / "kb", workers=1)
    assert entity(kb, 144).redirects == ["Man's best friend"]


def test_wrong_sets_of_dumps_are_refused(wikipedia, tmp_path):
    (other := tmp_path / "other.sql").write_bytes(
        gzip.decompress(wikipedia[2].read_bytes()).replace(b"enwiki", b"dewiki")
    )
    for paths, message in [
        (wikipedia[1:], "`page` dump"),
        ([*wikipedia, other], "both hold"),
        ([*wikipedia[:2], other], "dewiki and enwiki"),
    ]:
        with pytest.raises(InputError, match=message):
            build_kb(paths, tmp_path / "kb")
    with pytest.raises(InputError, match="oven kb build"):
        open_kb(wikipedia[0])


TEXTS = st.lists(st.text("a é'\"\\,();\n_", max_size=8), min_size=1, max_size=5)


@given(TEXTS, st.sampled_from([",", ",\n", ",\n  "]), st.data())
def test_sql_strings_come_back_and_a_cut_is_noticed(tmp_path_factory, texts, between, data):
    path = tmp_path_factory.mktemp("sql") / "t.sql"
    whole = sql_text("t", ["id", "text"], list(enumerate(texts)), between)

    def read(text):
        path.write_bytes(text)
        dump = SqlDump(str(path))
        return pl.concat(dump.batches(["text"]))["text"].to_list(), dump.cut_off

    assert read(whole) == (texts, False)
    place = data.draw(st.integers(whole.index(b"INSERT") + 1, whole.index(b";\n-- Dump")))
    found, cut_off = read(whole[:place])
    assert cut_off
    assert found == texts[: len(found)]


def test_a_row_with_other_columns_is_an_error(tmp_path):
    (path := tmp_path / "t.sql").write_bytes(sql_text("t", ["a", "b"], [(1, 2), (3,), (4, 5)]))
    with pytest.raises(InputError, match="lacks the 2 columns"):
        list(SqlDump(str(path)).batches(["a"]))


def test_subsets_keep_what_is_asked_and_nest(tmp_path):
    (table := tmp_path / "all.csv").write_text(
        "qid,title\n" + "".join(f"Q{n},Title {n}\n" for n in range(1, 200))
    )
    small, large, reseeded = (
        set(subset_kb(table, ["Q7", "Q150"], size, tmp_path / "kb", seed).qids)
        for size, seed in [(10, 0), (50, 0), (10, 1)]
    )
    assert {7, 150} < small < large
    assert (len(small), len(large), reseeded == small) == (10, 50, False)
    for keep, size, message in [
        (["Q7", "Q8"], 1, "from 2"),
        ("Q999", 5, "Q999"),
        (["x"], 5, "not a QID"),
    ]:
        with pytest.raises(InputError, match=message):
            subset_kb(table, keep, size, tmp_path / "kb")


def test_show_prints_an_entity(tmp_path, capsys):
    (table := tmp_path / "all.csv").write_text("qid,title,merged_qids\nQ144,Dog,Q9\n")
    assert main(["kb", "show", "q9", "--kb", str(table)]) == 0
    assert capsys.readouterr().out.split() == ["qid", "Q144", "title", "Dog", "merged_qids", "Q9"]
    assert main(["kb", "show", "Q1", "--kb", str(table)]) == 2


def test_the_real_samples_build(real_data, tmp_path):
    formats = real_data / "formats"
    wikidata = sorted((formats / "wikidata").iterdir())
    kb = build_kb(wikidata, tmp_path / "kb", allow_partial=True, workers=1)
    assert kb.search("Douglas Adams")[0].entity_id == "Q42"
    assert [i["name"] for i in kb.info.inputs if "cut_off" in i] == [wikidata[2].name]
    kb = build_kb(sorted(formats.glob("sql/rmwiki*")), tmp_path / "kb", workers=1)
    assert entity(kb, 72).title == "Turitg"
    for name, rows in {"ngwiki*page": 444, "ngwiki*red": 21, "en*page": 10, "en*red": 19}.items():
        dump = SqlDump(str(next(formats.glob(f"sql/{name}*"))))
        assert sum(map(len, dump.batches(dump.header.columns))) == rows
        assert not dump.cut_off
