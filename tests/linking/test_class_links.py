"""The links that ship with the fixed class lists."""

import itertools
import unicodedata

import polars as pl
import pytest
from helpers import checksums, oven, records, write_config

from oven.linking import LinkingSettings, Mention, link, open_kb
from oven.linking.blocklist import Blocklist
from oven.linking.class_links import (
    Articles,
    apply_class_links,
    read_class_links,
    resolve_class_links,
)
from oven.linking.links import Link, links_frame
from oven.pipeline import build, check, load_config, preview
from oven.sources.registry import SOURCES

CLASSES = {
    "cars196": 196,
    "sun397": 397,
    "food101": 101,
    "sports100": 100,
    "fgvc_aircraft": 130,
    "flowers102": 102,
}
ENTITIES = """\
qid,title,redirects,aliases,description,lead,instance_of,popularity
Q1,Ice hockey,,,,,,
Q2,Grilled cheese,Grilled cheese sandwich|Toastie,Cheese toast,,,,
Q3,Sandwich,Club sandwich,,,,,
Q4,Clubhouse sandwich,,,,,,
Q5,Diner,,,,,Q11424,90
Q6,Diner,,,,,,
Q7,Pantry,,,,,Q482994,
Q8,Dock,,,Wikimedia disambiguation page,,,
Q9,Yard,,,,Yard may refer to:,,
Q10,Berth,,,,,Q4167410,
Q11,Echinops,,,genus of mammals,,,
Q12,Echinops,,,genus of plants,,,
Q13,Van,,,,,,1
Q14,Van,,,,,,7
Q15,Flight Deck,,,,,,
Q16,boeing 747,,,,,,
Q17,Cre\u0300me_bru\u0302le\u0301e,,,,,,
Q18,Crane (bird),,,,,,
Q19,Bus,,,,,,
Q20,Bus,,,,,,1000000
Q21,Gaillardia,,,,Gaillardia is a genus. Its common name may refer to blankets.,,
Q22,Cockpit,,,chain of garages,,,
"""


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    path = tmp_path_factory.mktemp("kb") / "entities.csv"
    path.write_text(ENTITIES, "utf-8")
    return open_kb(path)


def table(source):
    return read_class_links(SOURCES[source].class_links, LinkingSettings())


def resolved(kb, titles, broader="", **settings):
    row = Articles(*(text.split("|") if text else [] for text in (titles, broader)))
    return resolve_class_links({"a": row}, kb, LinkingSettings(**settings))["a"]


def outcomes(links):
    return {
        answer: (reason or entity_id, method)
        for answer, entity_id, reason, method in links[
            "answer", "entity_id", "reason", "method"
        ].rows()
    }


def test_the_tables_are_whole_and_well_formed():
    assert {name for name, adapter in SOURCES.items() if adapter.class_links} == set(CLASSES)
    blocklist = Blocklist.of(LinkingSettings())
    for source, count in CLASSES.items():
        _, *lines = SOURCES[source].class_links.read_text("utf-8").splitlines()
        assert len(lines) == len(table(source)) == count
        for line, row in zip(lines, table(source).values(), strict=True):
            assert row.titles or "No article" in line
            assert not set(row.titles) & set(row.broader)
            for title in (*row.titles, *row.broader):
                assert title == unicodedata.normalize("NFC", title.strip()) and title[0].isupper()
                assert not blocklist.blocks(Mention(title, "landmark"))


def test_an_article_has_the_same_titles_wherever_it_stands():
    """Or two classes of one thing could get two entities."""
    lists = {tuple(row.titles) for source in CLASSES for row in table(source).values()}
    titles = list(itertools.chain(*lists))
    assert {title for title in titles if titles.count(title) > 1} == set()


@pytest.mark.parametrize("source", CLASSES)
def test_every_real_class_has_a_row(real_data, source):
    found = records(source, load_config(real_data / "all14.toml").sources[source].path)
    assert set(found.filter(pl.col("problem").is_null())["answer"]) == set(table(source))


@pytest.mark.parametrize(
    ("titles", "expected"),
    [
        ("Ice hockey", "Q1"),
        ("Hockey on ice|Ice hockey", "Q1"),
        ("Ice hockey|Sandwich", "Q1"),
        ("Grilled cheese sandwich", "Q2"),  # a redirect
        ("Club sandwich|Clubhouse sandwich", "Q4"),  # any title comes before a redirect
        ("Boeing 747", "Q16"),
        ("Crème brûlée", "Q17"),
        ("Diner", "Q6"),  # not the film, however popular
        ("Dock|Ice hockey", "Q1"),
        ("Gaillardia", "Q21"),
        ("", "no_article"),
        ("Cockpit", "article_not_in_kb"),
        ("Cheese toast", "article_not_in_kb"),  # an alias
        ("Crane", "article_not_in_kb"),
        ("Icehockey", "article_not_in_kb"),
        ("Flight deck", "article_not_in_kb"),
        ("Pantry", "article_not_in_kb"),  # only an album
        ("Dock|Yard|Berth", "article_not_in_kb"),  # disambiguation pages
        ("Echinops", "ambiguous_title"),
    ],
)
def test_titles_are_looked_up_exactly(kb, titles, expected):
    found = resolved(kb, titles)
    assert (found.entity_id or found.reason, found.method) == (expected, "class_link")
    assert found.confidence == (1 if found.entity_id else 0)


def test_a_twin_is_linked_by_its_share_of_popularity(kb):
    assert resolved(kb, "Van") == ("Q14", "Van", 0.8, "class_link", None, (("Q13", "Van", 0.2),))
    assert resolved(kb, "Bus")[:3] == ("Q20", "Bus", 0.99)
    assert resolved(kb, "Van", min_confidence=0.9).reason == "ambiguous_title"
    assert resolved(kb, "Echinops", min_confidence=0).reason == "ambiguous_title"


def test_the_linker_may_choose_only_among_twins(kb):
    by_class = {"twins": resolved(kb, "Echinops"), "absent": resolved(kb, "Pie", "Sandwich")}
    chosen, other = Link("Q12", "Echinops", 0.7, "title"), Link("Q3", "Sandwich", 0.9, "bm25")
    rows = pl.DataFrame({"answer": ["twins", "twins", "absent", "unlisted"], "given_id": [""] * 4})
    links = apply_class_links(rows.hstack(links_frame([chosen, other, other, other])), by_class)
    assert links["entity_id", "confidence", "reason"].rows() == [
        ("Q12", 0.7, None),
        (None, 0, "ambiguous_title"),
        (None, 0, "article_not_in_kb"),
        ("Q3", 0.9, None),
    ]


def test_a_broader_article_is_taken_only_if_allowed(kb):
    refused = resolved(kb, "", "Toast|Sandwich")
    assert (refused.reason, refused.runners_up) == ("no_article", (("Q3", "Sandwich", 1),))
    for titles, broader, expected in [
        ("", "Toast|Sandwich", ("Q3", "broader")),
        ("Hoagie", "Toastie|Sandwich", ("Q2", "broader")),
        ("Grilled cheese", "Sandwich", ("Q2", "class_link")),
        ("Hoagie", "Echinops", (None, "class_link")),
    ]:
        found = resolved(kb, titles, broader, allow_broader=True)
        assert (found.entity_id, found.method) == expected


@pytest.fixture
def menu(inputs):
    """Food-101 under another name, with a class that its table lacks."""
    names = "pizza sushi paella hot_dog beet_salad macarons tacos pineapple".split()
    meta = inputs / "food101/food-101/meta"
    (meta / "classes.txt").write_text("".join(f"{name}\n" for name in names))
    for split in ("train", "test"):
        lines = (f"{name}/{split}{number}\n" for name in names for number in range(4))
        (meta / f"{split}.txt").write_text("".join(lines))
    with open(inputs / "entities.csv", "a") as file:
        file.write("Q20019,Macaroni,macaron,pasta dish\n")

    def config(linking="", top=""):
        source = '[sources.menu]\ntype = "food101"\npath = "food101"'
        return write_config(inputs, [], f'images = "skip"\n{top}', linking=f"{linking}\n{source}")

    return config


def test_a_preview_and_a_check_use_them_but_oven_link_does_not(menu, inputs):
    assert dict(preview(menu(), "menu", 32)["answer", "note"].rows()) == {
        **dict.fromkeys(("pizza", "sushi", "paella", "hot_dog", "tacos"), "class_link"),
        "beet_salad": "no_article",
        "macarons": "article_not_in_kb",
        "pineapple": "title",
    }
    assert check(menu()).notes == [
        "menu: Wikipedia has no article on 1 class (`no_article`): beet_salad.",
        "menu: The knowledge base lacks the article of 1 class (`article_not_in_kb`): macarons.",
    ]
    (inputs / "o.csv").write_text("label,entity_id\nbeet salad,drop\nmacarons,Q20019\n")
    assert check(menu('overrides = "o.csv"')).notes == []
    assert check(menu("class_links = false")).notes == []
    assert "class_link" not in preview(menu("class_links = false"), "menu", 32)["note"]

    (inputs / "t.csv").write_text("id,text,kind,source\n1,pizza,food,food101\n")
    found = link(inputs / "t.csv", inputs / "entities.csv", LinkingSettings(encoder="none"))
    assert found.links["method"].to_list() == ["title"]


def test_a_blocklist_holds_for_the_class_and_for_its_title(menu, inputs, kb):
    (inputs / "blocked.txt").write_text("pizza\nice hockey\n")
    assert preview(menu('blocklist = "blocked.txt"'), "menu", 1)["note"].item() == "blocked"
    assert resolved(kb, "Ice hockey", blocklist=inputs / "blocked.txt").reason == "blocked"


@pytest.mark.slow
def test_overrides_and_pins_come_first(menu, inputs, capsys):
    (inputs / "o.csv").write_text("label,entity_id\npaella,Q177\nsushi,drop\n")
    first = build(menu('overrides = "o.csv"\nclass_links = false'), inputs / "a", workers=1)
    assert "class_link" not in first.links()["method"]
    assert "model-labelled" not in (inputs / "a/README.md").read_text()

    (inputs / "o.csv").write_text("label,entity_id\ntacos,Q177\nbeet salad,Q81\n")
    second = build(menu('overrides = "o.csv"'), inputs / "b", workers=1)
    assert outcomes(second.links()) == {
        "pizza": ("Q177", "class_link"),
        "sushi": ("Q46383", "class_link"),
        "paella": ("Q212121", "class_link"),
        "hot_dog": ("Q181055", "class_link"),
        "beet_salad": ("Q81", "override"),
        "macarons": ("article_not_in_kb", "class_link"),
        "tacos": ("Q177", "override"),
        "pineapple": ("Q1493", "title"),
    }
    assert second.manifest.sources["menu"].reasons["article_not_in_kb"] == 8
    assert second.shared_entities().rows() == [("menu", "Q177", "Pizza", ["pizza", "tacos"])]
    assert second.manifest.notes == [
        "menu: 2 classes share an entity with another: 2 are Pizza. "
        "`Build.shared_entities` lists them.",
        "menu: The knowledge base lacks the article of 1 class (`article_not_in_kb`): macarons.",
    ]
    assert "model-labelled" in (inputs / "b/README.md").read_text()

    assert oven("build", menu(top='[pin]\nlinks = "a"'), "--out", inputs / "c", "--workers", 1) == 0
    assert "(`no_article`): beet_salad." in capsys.readouterr().out
    pinned = outcomes(pl.read_parquet(inputs / "c/links.parquet"))
    assert [pinned[name] for name in ("paella", "sushi", "pizza", "beet_salad")] == [
        ("Q177", "override"),
        ("dropped", "override"),
        ("Q177", "title"),
        ("no_article", "class_link"),
    ]


@pytest.mark.slow
def test_a_changed_table_is_not_hidden_by_checkpoints(menu, inputs, monkeypatch):
    before = checksums(build(menu(), inputs / "out", workers=1).path)
    shipped, edited = SOURCES["food101"].class_links, inputs / "edited.tsv"
    edited.write_text(shipped.read_text("utf-8").replace("\tMacaron", "\tCarrot"), "utf-8")
    monkeypatch.setattr(SOURCES["food101"], "class_links", edited)
    assert outcomes(build(menu(), inputs / "out", workers=1).links())["macarons"][0] == "Q81"
    monkeypatch.setattr(SOURCES["food101"], "class_links", shipped)
    off = build(menu("class_links = false"), inputs / "out", workers=1)
    assert "class_link" not in off.links()["method"]
    assert checksums(build(menu(), inputs / "out", workers=1).path) == before
