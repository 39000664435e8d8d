"""`oven kb fetch`, against a server on loopback."""

import csv
import functools
import io
import json
import time

import pytest
from helpers import checksums, oven, write_config
from loopback import reply, serving
from wikimedia import Wikimedia

from oven.linking import open_kb
from oven.linking.kb.api import wanted, wikidata, wikipedia
from oven.linking.kb.api.client import Api
from oven.linking.kb.api.gathering import gather
from oven.linking.kb.api.wanted import Wanted, wanted_names
from oven.pipeline import build
from oven.schemas.config import LinkingSettings
from oven.schemas.errors import InputError, OvenError
from oven.schemas.records import Mention
from oven.sources.samples import entities_csv
from oven.storage import http
from oven.storage.http import ATTEMPTS

CONTACT = "ada@example.org"
PIZZA = 177


def error(code, **headers):
    body = json.dumps({"error": {"code": code, "info": "Some words."}}).encode()
    return lambda request, _: reply(request, body, headers=headers)


def status(code, **headers):
    return lambda request, _: reply(request, b"<html>No</html>", code, headers)


FAULTS = {
    "closed at once": lambda request, body: None,
    "cut off": functools.partial(reply, drop_after=10),
    "cut off with a fitting length": lambda request, body: reply(request, body[:10]),
    "not the gzip it claims": functools.partial(reply, headers={"Content-Encoding": "gzip"}),
    "503": status(503),
}
REFUSALS = {
    "429": status(429),
    "503": status(503, **{"Retry-After": 5}),
    "maxlag": error("maxlag", **{"Retry-After": 5}),
}


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OVEN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(http, "PACE_SECONDS", 0)


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr(time, "sleep", seconds.append)
    return seconds


@pytest.fixture
def wiki():
    """With the demo's entities."""
    wiki = Wikimedia()
    for row in csv.DictReader(io.StringIO(entities_csv())):
        aliases = list(filter(None, row["aliases"].split("|")))
        wiki.add(int(row["qid"][1:]), row["title"], row["title"], aliases, row["description"])
    with serving(wiki) as wiki.url:
        yield wiki


@pytest.fixture
def api(wiki):
    return Api(wiki.url, CONTACT)


def fetch(url, config, out, contact=CONTACT):
    apis = ["--wikidata-api", f"{url}/data", "--wikipedia-api", f"{url}/pedia"]
    return oven("kb", "fetch", config, "--out", out, "--contact", contact, *apis)


def gathered(api, names=None, named=()):
    result = gather(names or Wanted(), set(named), api, api, lambda work, _: work)
    return {row["qid"]: row for row in result.entities.to_dicts()}, result


def names_of(*mentions, **settings):
    return wanted_names(mentions, LinkingSettings(**settings))


@pytest.mark.slow
def test_the_fetched_knowledge_base_links_as_the_whole_one_does(wiki, inputs, demo_build, tmp_path):
    config = inputs / "config.toml"
    config.write_text(config.read_text().replace("entities.csv", "kb"))
    assert fetch(wiki.url, config, inputs / "kb") == 0
    assert {(params["maxlag"], params["format"]) for params in wiki.asked} == {("5", "json")}
    (agent,) = wiki.agents
    assert agent.startswith("oven-pipeline/") and f"({CONTACT})" in agent
    recorded = [given["name"].rpartition("/")[2] for given in open_kb(inputs / "kb").info.inputs]
    assert recorded == ["data", "pedia"]

    wiki.asked.clear()
    columns = ["source", "answer", "question", "entity_id"]
    links, expected = (
        set(built.links().drop_nulls("entity_id").select(columns).rows())
        for built in (build(config, tmp_path / "out", workers=1), demo_build)
    )
    assert links == expected and len({source for source, *_ in links}) == 14
    assert not wiki.asked


def test_a_class_with_a_class_link_is_asked_for_by_its_titles_alone(wiki, inputs, tmp_path, capsys):
    assert fetch(wiki.url, write_config(inputs, ["fgvc_aircraft"]), tmp_path / "kb") == 0
    assert "for 9 labels" in capsys.readouterr().out
    assert not any("search" in json.dumps(params) for params in wiki.asked)
    assert set(open_kb(tmp_path / "kb").columns["title"].to_pylist()) == {
        *("Boeing 737 Next Generation", "Boeing 747-400", "Boeing 737", "Boeing 747", "Boeing"),
        *("Airbus A380", "Airbus", "Fokker 100", "Fokker", "Tupolev Tu-154", "Tupolev"),
    }


def test_an_interrupted_run_and_a_rerun_repeat_no_request(wiki, inputs, tmp_path, capsys):
    config = write_config(inputs, ["food101"], linking="class_links = false")
    wiki.faults = [reply] * 5 + [error("internal_api_error")]
    assert fetch(wiki.url, config, tmp_path / "a") == 1
    assert "internal_api_error: Some words." in capsys.readouterr().err
    assert not (tmp_path / "a").exists()
    assert fetch(wiki.url, config, tmp_path / "a") == 0
    assert wiki.asked.pop(5) == wiki.asked[5]  # the error was not kept
    assert len({json.dumps(params) for params in wiki.asked}) == len(wiki.asked)

    wiki.asked.clear()
    assert fetch(wiki.url, config, tmp_path / "b") == 0
    assert not wiki.asked and "in 0 requests" in capsys.readouterr().out
    assert checksums(tmp_path / "a") == checksums(tmp_path / "b")


def test_newer_replies_change_the_fingerprint(wiki, inputs, tmp_path, monkeypatch):
    config = write_config(inputs, ["food101"])
    fetch(wiki.url, config, tmp_path / "a")
    wiki.add(PIZZA, "pizza", "Pizza", description="flat bread")
    monkeypatch.setenv("OVEN_CACHE", str(tmp_path / "other cache"))
    fetch(wiki.url, config, tmp_path / "b")
    assert open_kb(tmp_path / "a").info.fingerprint != open_kb(tmp_path / "b").info.fingerprint


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried(wiki, api, waits, fault):
    wiki.faults = [FAULTS[fault]] * 2
    assert PIZZA in wikidata.search(api, "pizza")
    assert len(wiki.asked) == 3 and sum(waits) > 0


@pytest.mark.parametrize("fault", FAULTS)
def test_retries_end_and_the_failure_is_not_cached(wiki, api, waits, fault):
    wiki.faults = [FAULTS[fault]] * ATTEMPTS
    with pytest.raises(OvenError, match=f"failed {ATTEMPTS} times.*same command"):
        wikidata.search(api, "pizza")
    assert len(wiki.asked) == ATTEMPTS
    assert PIZZA in wikidata.search(api, "pizza")


@pytest.mark.parametrize("refusal", REFUSALS)
def test_many_minutes_of_lag_are_waited_out_aloud(wiki, api, waits, refusal, capsys):
    wiki.faults = [REFUSALS[refusal]] * 25
    assert PIZZA in wikidata.search(api, "pizza")
    assert waits == [5, 10, 20, 40] + [60] * 21
    said = capsys.readouterr().err.splitlines()
    assert len(said) == 25 and refusal in said[0] and said[-1].endswith("Waiting 60 s.")


@pytest.mark.parametrize(("asked", "waited"), [(5, 3555), (1000, 3000), (7200, 0)])
def test_waiting_ends_within_an_hour_and_is_never_cut_short(wiki, api, waits, asked, waited):
    wiki.faults = [error("maxlag", **{"Retry-After": asked})] * 100
    with pytest.raises(OvenError, match="maxlag.*same command"):
        wikidata.search(api, "pizza")
    assert sum(waits) == waited and all(wait >= asked for wait in waits)


def test_retry_after_may_be_a_date(wiki, api, waits, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 0)
    wiki.faults = [error("maxlag", **{"Retry-After": "Thu, 01 Jan 1970 00:02:00 GMT"})]
    wikidata.search(api, "pizza")
    assert waits == [120]


@pytest.mark.parametrize(
    ("fault", "seconds"),
    [
        (status(429, **{"Retry-After": "soon"}), 5),
        (status(429, **{"Retry-After": 17}), 17),
        (error("maxlag", **{"Retry-After": 23}), 23),
        (error("maxlag", **{"Retry-After": 1}), 5),
        (error("maxlag", **{"Retry-After": "soon"}), 5),
    ],
)
def test_it_waits_as_long_as_it_is_told(wiki, api, waits, fault, seconds):
    wiki.faults = [fault]
    wikidata.search(api, "pizza")
    assert sum(waits) == seconds


def test_requests_are_paced_and_cached_replies_are_not(wiki, waits, monkeypatch):
    monkeypatch.setattr(http, "PACE_SECONDS", 1000)
    api = Api(wiki.url, CONTACT)
    for name in ("pizza", "taco", "pizza", "taco"):
        wikidata.search(api, name)
    assert len(list(filter(None, waits))) == 1


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (status(403), "HTTP 403"),
        (error("no-such-entity"), "no-such-entity: Some words"),
        (lambda request, _: reply(request, b'{"success": 1}'), "wrong shape"),
    ],
)
def test_a_refusal_is_a_clear_error_at_once(wiki, api, fault, message):
    wiki.faults = [fault]
    with pytest.raises(OvenError, match=message):
        wikidata.search(api, "pizza")
    assert len(wiki.asked) == 1
    assert PIZZA in wikidata.search(api, "pizza")


def test_a_damaged_reply_in_the_cache_is_asked_for_again(wiki, api, tmp_path):
    wikidata.search(api, "pizza")
    (kept,) = (tmp_path / "cache").rglob("reply.z")
    kept.write_bytes(kept.read_bytes()[:20])
    assert PIZZA in wikidata.search(api, "pizza") and len(wiki.asked) == 2


def test_a_continuation_without_end_is_an_error(wiki, api):
    wiki.faults = [lambda request, _: reply(request, b'{"query": {}, "continue": {"a": 1}}')] * 2
    with pytest.raises(OvenError, match="without end"):
        wikipedia.articles(api, ["Pizza"])


def test_ids_and_titles_go_in_batches_that_the_server_accepts(wiki, api):
    qids = range(9_000_000, 9_000_120)
    for qid in qids:
        wiki.add(qid, "thing", f"{'語' * 80 * (qid % 2)}Thing {qid}")
    assert set(gathered(api, named=qids)[0]) == set(qids)
    assert [len(ids.split("|")) for ids in wiki.values("ids")] == [50, 50, 20]


def test_an_entity_has_its_types_ancestors_lead_and_redirects(wiki, api):
    names = [f"Pie {number}" for number in range(7)]
    wiki.add(PIZZA, "pizza", "Pizza", (), "dish", [*names, "Crust#Baking"], P31=[900])
    wiki.merged["Q900"] = "Q901"
    for qid in range(901, 910):
        wiki.add(qid, f"class {qid}", f"Class {qid}", P279=[qid + 1])
    entities, _ = gathered(api, Wanted(titles={"Pie 3"}))
    assert list(entities) == [PIZZA]
    pizza = entities[PIZZA]
    assert (pizza["redirects"], pizza["lead"]) == (names, "Pizza is a dish.")
    assert (pizza["types"], pizza["instance_of"]) == (["class 901"], [901])
    assert pizza["ancestors"] == [902, 903, 904]
    assert wiki.values("rdcontinue") == ["3", "6"]


def test_disambiguation_pages_and_items_without_an_article_are_left_out(wiki, api):
    wiki.add(1, "pizza", "Pizza (disambiguation)", P31=[4167410])
    wiki.add(2, "pizza", "Pizza (surname)")  # only Wikipedia knows what this page is
    wiki.pages["Pizza (surname)"]["pageprops"]["disambiguation"] = ""
    wiki.add(3, "pizza")
    entities, _ = gathered(api, names_of(Mention("pizza")))
    assert {row["title"] for row in entities.values()} == {"Pizza", "Pizza Pizza"}
    with pytest.raises(InputError, match="No label"):
        gathered(api, named=[1, 2, 3])


@pytest.mark.parametrize("by_heir", [False, True])
def test_merged_qids_are_followed_and_missing_ones_named(wiki, api, by_heir):
    wiki.merged = {"Q5": "Q177", "Q6": "Q177", "Q7": "Q81"}
    wiki.keys_merged_items_by_heir = by_heir
    entities, result = gathered(api, named=[5, 6, 7, 8, 81])
    assert {qid: row["merged_qids"] for qid, row in entities.items()} == {81: [7], 177: [5, 6]}
    assert (result.merged, result.unusable) == ({5: 177, 6: 177, 7: 81}, [8])


def test_overrides_and_pinned_links_bring_their_entities(wiki, inputs, demo_build, capsys):
    (inputs / "fixes.csv").write_text("label,qid\na,Q243\nb,drop\nc,Q5\nd,Q8\n")
    wiki.add(9_000_000, "Italian pie", "Italian pie")
    del wiki.items["Q177"], wiki.pages["Pizza"]
    wiki.merged = {"Q5": "Q81", "Q177": "Q9000000"}
    config = write_config(
        inputs, ["food101"], f"pin.links = '{demo_build.path}'", linking='overrides = "fixes.csv"'
    )
    assert fetch(wiki.url, config, inputs / "kb") == 0
    kb = open_kb(inputs / "kb")
    merged = [kb.entity(kb.number_of(qid)).merged_qids for qid in (243, 81, 9_000_000)]
    assert merged == [[], [5], [PIZZA]]
    said = capsys.readouterr().err
    assert "Q5 was merged into Q81" in said and "Q8 is left out" in said


def test_labels_stay_text(wiki, api):
    labels = ["pizza|Judo", "Zebra#taco", "\x1fKoala\x1fKite", 'x OR -intitle:"y*"&action=edit']
    labels += ["long " * 99, "Sushi"]
    assert [row["title"] for row in gathered(api, Wanted(titles=set(labels)))[0].values()] == [
        "Sushi"
    ]
    gathered(api, names_of(*map(Mention, labels)))
    assert max(map(len, wiki.values("search"))) <= 255 and "edit" not in wiki.values("action")
    assert all(text.replace(" ", "").isalnum() for text in wiki.values("srsearch"))
    assert all(text.islower() for text in wiki.values("srsearch"))
    assert "pizza|judo" in wiki.values("search")
    assert not {"#", "\x1f"} & set("".join(wiki.values("titles")))


def test_it_asks_for_the_names_that_the_linker_would_try(tmp_path):
    (tmp_path / "synonyms.csv").write_text("text,synonym\nfrisbee,flying disc\n")
    names = names_of(
        Mention("Audi R8 Coupe 2012", "car"),
        Mention("/s/stadium/baseball", "scene"),
        Mention("tench, Tinca tinca", context="freshwater fish"),
        Mention("two zebras", question="What animals are these?"),
        Mention("fish and chips", question="What is on the plate?"),
        Mention("a frisbee", question="What is he holding?"),
        synonyms=tmp_path / "synonyms.csv",
    )
    assert names.searches >= {"audi r8", "tinca tinca"}
    assert names.titles >= {"Baseball stadium", "Zebra", "Fish and chips", "Audi R8", "Flying disc"}


def test_it_asks_nothing_for_what_is_no_entity():
    answers = [("yes", "Is it raining?"), ("3", "How many?"), ("red", "What color is the bus?")]
    mentions = [Mention(text, question=question) for text, question in answers]
    assert names_of(*mentions, Mention("?"), Mention("bimbo")) == Wanted()


def test_too_many_labels_are_refused_without_reading_them_all():
    mentions = (Mention(f"thing {number}") for number in range(10**9))
    with pytest.raises(InputError, match=f"more than {wanted.MAX_LABELS:,}.*oven kb build"):
        wanted_names(mentions, LinkingSettings())


@pytest.mark.parametrize("contact", ["", "me", "me@", "a@example.org\nX: y", "é@example.org"])
def test_a_contact_that_reaches_nobody_is_refused(wiki, demo_config, tmp_path, capsys, contact):
    assert fetch(wiki.url, demo_config, tmp_path / "kb", contact) == 2
    assert "--contact" in capsys.readouterr().err and not wiki.asked


def test_a_foreign_folder_is_refused_before_any_request(wiki, inputs):
    assert fetch(wiki.url, inputs / "config.toml", inputs / "food101") == 2
    assert not wiki.asked


@pytest.fixture
def replaying():
    """Makes an API that gives these replies in turn."""
    bodies = []
    with serving(lambda request: reply(request, bodies.pop(0))) as url:
        yield lambda *replies: bodies.extend(replies) or Api(url, CONTACT)


def test_wikidatas_recorded_replies(real_data, replaying, waits):
    folder = real_data / "formats"
    names = ("error-maxlag-full", "wbsearchentities-abc", "wbgetentities-Q6-Q42-P31", "error")
    api = replaying(
        (folder / "wikidata/entitydata_Q16231742_redirected.json").read_bytes(),
        *((folder / f"api/wdtk_{name}.json").read_bytes() for name in names),
    )
    items = wikidata.Items(api)
    items.get([16231742])
    assert items.heirs == {16231742: 3571994}
    assert len(wikidata.search(api, "abc")) == 7 and sum(waits) == 5
    items.get([6, 42])
    assert set(items.rows) == {3571994, 42} and items.rows[42].title == "Douglas Adams"
    with pytest.raises(OvenError, match="Invalid id: Q0"):
        items.get([0])


def test_wikipedias_recorded_replies(real_data, replaying):
    def recorded(name):
        lines = (real_data / "formats/api" / name).read_text().splitlines()
        return [json.dumps(json.loads(line)["response"]).encode() for line in lines]

    api = replaying(*recorded("recorded_exchanges_2017.jsonl")[:5])
    found = [wikipedia.qids_of(api, [f"Title {number}"]) for number in range(5)]
    assert found == [{42}, {42, 131696}, set(), {875382}, {875382, 264685}]
    replies = recorded("enwiki_query_info_search.jsonl")
    api = replaying(*replies[3:5], replies[9])
    assert wikipedia.articles(api, ["Bush"]) == {}
    assert list(wikipedia.articles(api, ["Chess"])) == ["Chess"]
    assert wikipedia.search(api, "chess set")[:2] == ["Chess set", "Staunton chess set"]
