import gzip
import json
import random
import re

import polars as pl
import pytest
from helpers import checksums, oven, write_config, write_encoder
from hypothesis import given
from hypothesis import strategies as st

from oven.linking import Linker, LinkingSettings, Mention, link
from oven.linking.ranker.encoder import find_encoder
from oven.linking.ranker.expansion import ConceptNet
from oven.pipeline import build, build_kb
from oven.schemas.errors import InputError
from oven.schemas.reasons import Reason

ENTITIES = """\
qid;title;aliases;description;types;popularity;taxon_name;commons_category;wordnet30_id;wordnet31_id
Q10;Pizza;;Italian dish;food;20
Q11;Pizza Pizza;;Canadian restaurant chain;;2
Q12;Glass;;transparent material;;25
Q13;Glasses;;lenses worn to correct sight;;20
Q14;Taco;;Mexican dish;food;5
Q15;Hot dog;;sausage in a bun;food;9
Q16;Crane (bird);;family of long-necked wading birds;;10
Q17;Crane (machine);;machine for lifting heavy objects;;12
Q18;Petunia (album);;1999 album by a singer;album;90
Q19;Petunia;;genus of plants;;3
Q20;Barrel racing;;rodeo sport;sport;2
Q21;Acura TL;;car model;;3
Q22;Acura;;Japanese car brand;automobile manufacturer;8
Q23;Bakery;;shop that sells bread;;6
Q24;Boeing 707;;jet airliner;;9
Q25;Antonov An-12;;Soviet transport aircraft;;3
Q26;Eastern copperhead;Agkistrodon contortrix;species of snake;;4
Q27;Agkistrodon;;genus of snakes;;3
Q28;Crème brûlée;;custard dessert;food;7
Q29;Mallard;;species of duck;;20;Anas platyrhynchos
Q30;Lake Ossiach;;lake in Austria;;2;;Ossiacher See
Q31;Domestic dog;;;;50;;;02084071-n;02086723-n
Q32;Apple;;fruit of the apple tree;food;40
Q33;Apple Inc.;Apple;American technology company;business;40
Q34;Countertop;;horizontal work surface in a kitchen;;3
Q35;Car;;wheeled motor vehicle;;45
Q36;Orange (fruit);;citrus fruit;food;30
Q37;Fish and chips;;British dish;food;9
Q38;Filling station;;facility that sells fuel;;7
Q39;Mercury;;Wikimedia disambiguation page;;30
Q40;Baseball stadium;;venue for baseball;;2
Q41;Stadium;;sports venue;;20
Q42;Raccoon;coon;species of mammal;;20
Q43;Down the Street;;;;
Q44;Street;;public road in a town;;15
Q45;Salad;;dish of mixed vegetables;food;15
Q46;Azalea (film);;2001 film;film;50
Q47;Bat;;order of flying mammals;;40
Q48;Baseball bat;;club used in baseball;;5
Q49;China;;country in Asia;country;60
Q50;Tennis;;racket sport;sport;60
Q51;Tennis court;;venue where tennis is played;;5
Q52;Sedum;;genus of plants;;5
Q53;Diamond;;;;60
Q54;Homebase;;;;5
Q55;Pita
Q56;Towpath
Q57;Miso
Q58;Chicken;;domesticated bird;;50
Q59;Chicken as food
Q60;Lockheed P-3 Orion
Q61;Avro Vulcan
Q63;Mercedes-Benz R-Class
Q64;Harbour master
Q65;Lilium candidum;;species of plant
Q66;Shower
Q68;Graffiti (album);;2009 album;album;9
Q69;Cabbage
Q70;0
Q71;1
Q72;3;three|number 3
Q73;007
Q74;861
Q75;AD 707;707
Q76;7 Up;;lemon-lime soft drink
Q77;Class 3
Q78;2015 (mixtape)
Q79;September 11 attacks;9/11
Q80;Foot
Q81;Snowboarding
Q82;Smoke
Q83;.photo
"""


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kb")
    (folder / "entities.csv").write_text(ENTITIES)
    return build_kb(folder / "entities.csv", folder / "kb")


def linker(kb, **settings):
    return Linker(kb, LinkingSettings(**settings))


def result(kb, mention, **settings):
    (found,) = linker(kb, **settings).link([mention])
    assert (found.entity_id is None) != (found.reason is None)
    return found.entity_text or found.reason


@pytest.mark.parametrize(
    ("text", "kind", "context", "expected"),
    [
        ("pizza", "", "", "Pizza"),
        ("glasses", "", "", "Glasses"),
        ("tacos", "food", "", "Taco"),
        ("hotdogs", "food", "", "Hot dog"),
        ("creme_brulee", "food", "", "Crème brûlée"),
        ("barell racing", "sport", "", "Barrel racing"),
        ("crane", "", "large long-necked wading bird of marshes and plains", "Crane (bird)"),
        ("crane", "", "lifts and moves heavy objects", "Crane (machine)"),
        ("frankfurter, hotdog, wiener", "", "a sausage served in a bun", "Hot dog"),
        ("petunia", "flower", "", "Petunia"),
        ("azalea", "flower", "", "no_match"),
        ("mercury", "", "", "no_match"),
        ("Acura TL Sedan 2012", "car", "", "Acura TL"),
        ("Acura ZDX Hatchback 2012", "car", "", "only_broader"),
        ("/b/bakery/shop", "scene", "", "Bakery"),
        ("/s/stadium/baseball", "scene", "", "Baseball stadium"),
        ("gas station", "scene", "", "Filling station"),
        ("Boeing 707-320, 707-320", "aircraft", "", "Boeing 707"),
        ("707-320", "aircraft", "", "Boeing 707"),
        ("An-12", "aircraft", "", "Antonov An-12"),
        ("Agkistrodon contortrix laticinctus", "reptile", "", "Eastern copperhead"),
        ("Agkistrodon piscivorus", "reptile", "", "only_broader"),
        ("Sedum album", "plant", "", "only_broader"),
        ("beet salad", "food", "", "only_broader"),
        ("pita bread", "food", "", "Pita"),
        ("canal towpath", "scene", "", "Towpath"),
        ("/c/canal_towpath/outdoor", "scene", "", "Towpath"),
        ("miso soup", "food", "", "low_confidence"),
        ("cabbage rolls", "food", "", "low_confidence"),
        ("chicken", "food", "", "Chicken as food"),
        ("chicken", "bird", "", "Chicken"),
        ("Lockheed P-3C, P-3C, Lockheed P-3", "aircraft", "", "Lockheed P-3 Orion"),
        ("Vulcan", "aircraft", "", "Avro Vulcan"),
        ("Mercedes-Benz R 350 Wagon 2010", "car", "", "Mercedes-Benz R-Class"),
        ("harbor master", "", "", "Harbour master"),
        ("madona lily", "flower", "", "Lilium candidum"),
        ("xyzzy", "", "", "no_match"),
        ("?!", "", "", "no_answer"),
        ("a" * 3000, "", "", "too_long"),
    ],
)
def test_labels(kb, text, kind, context, expected):
    assert result(kb, Mention(text, kind, context)) == expected


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("What is parked outside?", "A white car.", "Car"),
        ("Where are the flowers?", "On the countertop.", "Countertop"),
        ("What fruit is this?", "orange", "Orange (fruit)"),
        ("What fruit is this?", "apple", "Apple"),
        ("What brand is the laptop?", "apple", "Apple Inc."),
        ("What is on the plate?", "fish and chips", "Fish and chips"),
        ("What is on the plate?", "pizza and tacos", "several_things"),
        ("What is the desk made of?", "Metal, wood.", "several_things"),
        ("What kind of truck is this?", "pizza", "low_confidence"),
        ("What kind of court is this?", "tennis", "Tennis court"),
        ("What kind of sport is this?", "tennis", "Tennis"),
        ("Where was this taken?", "A baseball diamond.", "only_broader"),
        ("Where is the batter?", "At home plate.", "low_confidence"),
        ("Who took this photo?", "A photographer.", "outside_knowledge"),
        ("What is the baseball player holding?", "bat", "Baseball bat"),
        ("What animal is this?", "bat", "Bat"),
        ("What are the plates made of?", "china", "low_confidence"),
        ("What is the occasion?", "baby shower", "low_confidence"),
        ("What style of painting is on the truck?", "graffiti", "low_confidence"),
        ("What sport is he doing?", "snowboarding", "Snowboarding"),
        ("What food is on the lettuce?", "chicken", "Chicken as food"),
        ("What is she wearing?", "Glasses.", "Glasses"),
        ("What is behind the planes?", "smoke", "Smoke"),
        ("What is hanging on the wall?", "Photos.", "no_match"),
        ("Is it raining?", "Yes.", "yes_no"),
        ("What is the score?", "two", "number"),
        ("What is the cat like?", "black and white", "colour"),
        ("What color is the van?", "orange", "colour"),
        ("When was this taken?", "At noon.", "time"),
        ("Where is the lamp?", "Next to the car.", "position"),
        ("Where is the lamp?", "On the left.", "position"),
        ("What is he doing?", "Eating pizza.", "action"),
        ("Why is she smiling?", "pizza", "explanation"),
        ("What does the sign say?", "bakery", "written_text"),
        ("Where can you buy this?", "bakery", "outside_knowledge"),
        ("Who is standing?", "A tall man.", "description"),
        ("Who is there?", "Nobody.", "no_answer"),
    ],
)
def test_answers(kb, question, answer, expected):
    assert result(kb, Mention(answer, question=question)) == expected


@pytest.mark.parametrize("kind", ["", "plant", "aircraft", "car", "landmark"])
def test_a_class_number_is_no_entity(kb, kind):
    labels = "0|3|007|1.0|-1|#3|３|0 3|0,1|[3]|class_3|Class 3|class3|LABEL_0|class_id_1|No. 3|c0"
    texts = [*labels.split("|"), f"{kind} 3"]
    found = linker(kb).link([Mention(text, kind) for text in texts])
    assert [text for text, one in zip(texts, found, strict=True) if one.reason != "number"] == []


@pytest.mark.parametrize(
    ("mention", "expected"),
    [
        (Mention("7 Up"), "7 Up"),
        (Mention("9/11"), "September 11 attacks"),
        (Mention("Boeing 707"), "Boeing 707"),
        (Mention("707", "aircraft"), "Boeing 707"),
        (Mention("707", question="What type of plane is this?"), "Boeing 707"),
        (Mention("Class 3", "locomotive"), "Class 3"),
        (Mention("AD 707"), "AD 707"),
        (Mention("three"), "3"),
        (Mention("3, mallard", "bird"), "Mallard"),
        (Mention("3", given_id="Q29"), "Mallard"),
        (Mention("3", taxon_name="Anas platyrhynchos"), "Mallard"),
        (Mention("861", "aircraft"), None),
        (Mention("omp 861"), None),
        (Mention("86-1"), None),
        (Mention("omp 861", question="What is the license plate of the car?"), None),
        (Mention("xk 2015", question="What is on the bus?"), None),
        (Mention("861", question="What model is this?"), None),
        (Mention("Number 3.", question="Who is up to bat?"), None),
        (Mention("20 feet", question="What is the wing span of the plane?"), None),
    ],
)
def test_digits_are_linked_only_as_part_of_a_name(kb, mention, expected):
    (found,) = linker(kb, allow_broader=True, min_confidence=0.3).link([mention])
    assert found.entity_text == expected


def test_an_override_names_a_class_number(kb, tmp_path):
    (tmp_path / "labels.csv").write_text("id,text\na,0\nb,1\n")
    (tmp_path / "names.csv").write_text("label,entity_id\n0,Q29\n")
    settings = LinkingSettings(overrides=str(tmp_path / "names.csv"))
    links = link(tmp_path / "labels.csv", kb, settings).links
    assert links.select("entity_text", "reason").rows() == [("Mallard", None), (None, "number")]


def test_the_measured_encoder_is_asked_for_at_one_commit(monkeypatch):
    asked = []
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda *_, revision=None: asked.append(revision)
    )
    find_encoder("Xenova/all-MiniLM-L6-v2")
    assert len(asked) == 2 and all(re.fullmatch("[0-9a-f]{40}", str(one)) for one in asked)


def test_a_phrase_is_not_the_work_of_that_name(kb):
    assert result(kb, Mention("Down the street.", question="Where are they walking?")) == "position"


@pytest.mark.parametrize(
    ("identifier", "expected"),
    [
        ({"taxon_name": "Anas platyrhynchos"}, "Mallard"),
        ({"commons_category": "Ossiacher_See"}, "Lake Ossiach"),
        ({"wordnet30_id": "02084071-n"}, "Domestic dog"),
        ({"wordnet30_id": "02086723-n"}, "Pizza"),  # the same digits in WordNet 3.1 mean nothing
    ],
)
def test_identifiers_come_before_strings(kb, identifier, expected):
    assert result(kb, Mention("pizza", **identifier)) == expected


def test_a_broader_link_is_marked_and_must_be_asked_for(kb):
    mention = Mention("Agkistrodon piscivorus", "reptile")
    (found,) = linker(kb, allow_broader=True).link([mention])
    assert (found.entity_text, found.method) == ("Agkistrodon", "broader")


def test_the_threshold(kb):
    mention = Mention("crane")
    assert result(kb, mention) == "low_confidence"
    assert result(kb, mention, min_confidence=0.0).startswith("Crane")


def test_an_unrelated_description_does_not_help_a_namesake(tmp_path):
    shares = []
    for filled in ("", "Canadian accounting firm,business,Other name"):
        (tmp_path / "kb.csv").write_text(
            f"qid,title,description,types,aliases\nQ1,Gazebo\nQ2,Gazebo,{filled}\n"
        )
        own = linker(build_kb(tmp_path / "kb.csv", tmp_path / "kb"), min_confidence=1)
        (found,) = own.link([Mention("gazebo", "scene")])
        shares += [option.confidence for option in found.runners_up if option.entity_id == "Q2"]
    assert shares[1] < shares[0]


def test_the_blocklist(kb, tmp_path):
    assert result(kb, Mention("slut, slattern", "", "a dirty untidy woman")) == "blocked"
    assert result(kb, Mention("coon", "", "(ethnic slur) offensive name for a person")) == "blocked"
    assert result(kb, Mention("stripper", "", "a performer who undresses to music")) == "blocked"
    assert result(kb, Mention("raccoon, coon", "", "a nocturnal mammal")) == "Raccoon"
    assert result(kb, Mention("Rio Negro", question="What river is this?")) != "blocked"
    assert result(kb, Mention("slut"), default_blocklist=False) == "no_match"
    (tmp_path / "words.txt").write_bytes(b"\xef\xbb\xbf# mine\r\n\r\n Taco \r\n")
    assert result(kb, Mention("tacos", "food"), blocklist=tmp_path / "words.txt") == "blocked"


def test_synonyms_apply_only_when_the_literal_label_fails(kb, tmp_path):
    (tmp_path / "s.csv").write_text(
        "Label;Synonym;Weight\nza;pizza;\ntacos;pizza;1\nzo;pizza;0,2\n"
    )
    links = linker(kb, synonyms=tmp_path / "s.csv").link(
        [Mention(t, "food") for t in ("za", "tacos", "zo")]
    )
    assert [(found.entity_text, found.method) for found in links] == [
        ("Pizza", "synonym"),
        ("Taco", "title"),
        (None, None),
    ]


def test_conceptnet(kb, tmp_path):
    edges = [
        ("Synonym", "za/n", "pizza", 2),
        ("Synonym", "taco", "za", 1),
        ("RelatedTo", "zo", "pizza", 9),
    ]
    lines = [
        f"/a/x\t/r/{r}\t/c/en/{a}\t/c/en/{b}\t{json.dumps({'weight': w})}" for r, a, b, w in edges
    ]
    lines.append('/a/x\t/r/Synonym\t/c/fr/za\t/c/en/car\t{"weight": 9.0}')
    path = tmp_path / "assertions.csv.gz"
    path.write_bytes(gzip.compress("\n".join(lines).encode()))
    assert ConceptNet(str(path)).terms("Za") == [("pizza", 1.0, True), ("taco", 0.125, True)]
    found, related = linker(kb, conceptnet=path).link(
        [Mention("za", "food"), Mention("zo", "food")]
    )
    assert (found.entity_text, found.method, related.entity_id) == ("Pizza", "conceptnet", None)
    (tmp_path / "s.csv").write_text("text,synonym\nza,taco\n")
    assert result(kb, Mention("za", "food"), conceptnet=path, synonyms=tmp_path / "s.csv") == "Taco"


def test_titles_and_leads_are_enough(tmp_path):
    articles = [
        ("Q1", "Mallard", "The mallard (Anas platyrhynchos) is a dabbling duck."),
        ("Q2", "Sole", "Sole is a 2019 Italian drama film directed by a newcomer."),
        ("Q3", "Sole (fish)", "Sole is a flatfish that is eaten as food."),
    ]
    names = ["wikidata_id", "wikipedia_title", "wikipedia_summary"]
    pl.DataFrame(articles, names, orient="row").write_ndjson(tmp_path / "wiki.jsonl")
    kb = build_kb(tmp_path / "wiki.jsonl", tmp_path / "kb")
    assert result(kb, Mention("Anas platyrhynchos", "bird")) == "Mallard"
    assert result(kb, Mention("sole", "food")) == "Sole (fish)"


WORDS = "a the and of on is 2012 two car pizza crane sedan acura , ( ) / & × é _ - ing playing"
TEXTS = st.lists(st.sampled_from(WORDS.split()), max_size=6).map(" ".join) | st.text(max_size=8)
KINDS = st.sampled_from(["", "car", "aircraft", "scene", "landmark", "bird", "manufacturer", "?"])
MENTIONS = st.builds(Mention, TEXTS, KINDS, TEXTS, st.sampled_from(["", "What is it?"]) | TEXTS)


@pytest.mark.slow
@given(st.lists(MENTIONS, max_size=12))
def test_any_text_gets_a_link_or_a_reason_whatever_its_batch(kb, mentions):
    links = linker(kb).link(mentions)
    assert links == [linker(kb).link([mention])[0] for mention in mentions]
    for found in links:
        assert 0 <= found.confidence <= 1
        assert found.reason in set(Reason) if found.entity_id is None else found.confidence >= 0.6


@pytest.fixture(scope="module")
def tiny_encoder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"))


def test_an_encoder_from_a_folder_decides_what_words_cannot(kb, tiny_encoder):
    mention = Mention("crane", context="like a heron")
    without, with_it = (
        result(kb, mention, min_confidence=0, encoder=name) for name in ("none", tiny_encoder)
    )
    assert (without, with_it) == ("Crane (machine)", "Crane (bird)")


def test_an_encoder_that_cannot_load_is_an_error(kb, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="needs model.onnx"):
        linker(kb, encoder=tmp_path / "absent")
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("{")
    with pytest.raises(InputError, match="cannot be loaded"):
        linker(kb, encoder=tmp_path)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: 1 // 0)
    with pytest.raises(InputError, match='cannot be downloaded.*"none"'):
        linker(kb, encoder="nobody/no-such-model")


def test_the_command(kb, tmp_path, capsys):
    (tmp_path / "in.csv").write_text(
        "ID;Text;Kind\n007;tacos;food\n-8;nan;\n=9;pizza;\n10;crane;\n"
    )
    (tmp_path / "o.csv").write_text("source,answer,qid\n,Pizza,DROP\n,a crane,q17\n,soup,Q10\n")
    options = ["--kb", kb.folder, "--overrides", tmp_path / "o.csv"]
    assert (
        oven("link", tmp_path / "in.csv", *options, "--out", tmp_path / "l.tsv", "--explain") == 0
    )
    rows = [line.split("\t") for line in (tmp_path / "l.tsv").read_text().splitlines()]
    assert [row[:3] + row[4:] for row in rows] == [
        ["id", "entity_id", "entity_text", "method", "reason"],
        ["007", "Q14", "Taco", "title", ""],
        ["-8", "", "", "", "no_match"],
        ["'=9", "", "", "override", "dropped"],
        ["10", "Q17", "Crane (machine)", "override", ""],
    ]
    printed = capsys.readouterr()
    assert "Q14 Taco, found as 'taco'" in printed.out and "type_fits +" in printed.out
    assert "matches nothing: line 4: 'soup'" in printed.err
    assert oven("link", tmp_path / "in.csv", *options, "--min-confidence", 7) == 2


@pytest.mark.slow
def test_workers_do_not_change_links(kb, tmp_path, monkeypatch, tiny_encoder):
    monkeypatch.setattr("oven.linking.link_table._WORTH_A_PROCESS", 1)
    monkeypatch.setattr("oven.linking.link_table.MENTIONS_IN_A_BATCH", 7)
    texts = random.Random(0).choices(["crane", "tacos", "pizza", "petunia"], k=40)
    table = pl.DataFrame({"text": texts, "context": [f"heron {n}" for n in range(40)]})
    table.with_row_index("id").write_csv(tmp_path / "in.csv")
    settings = LinkingSettings(encoder=tiny_encoder)
    one, two = (link(tmp_path / "in.csv", kb, settings, workers=n).links for n in (1, 2))
    assert one.equals(two) and one["entity_id"].count() > 10


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("pizza,Q999", "line 2: Q999 is not in the knowledge base"),
        ("pizza,Pizza", "line 2: entity_id is 'Pizza'"),
        ("pizza,", "line 2: entity_id is empty"),
        (",Q10", "line 2: the label has no word"),
        ("pizza,Q10\nPizza.,drop", "lines 2 and 3"),
    ],
)
def test_bad_overrides(kb, tmp_path, rows, message):
    (tmp_path / "in.csv").write_text("id,text\n1,pizza\n")
    (tmp_path / "o.csv").write_text(f"label,entity_id\n{rows}\n")
    with pytest.raises(InputError, match=message):
        link(tmp_path / "in.csv", kb, LinkingSettings(overrides=tmp_path / "o.csv"))


@pytest.mark.slow
def test_overrides_in_a_build(inputs, monkeypatch):
    sources = ["food101", "imagenet21k", "visual_genome"]
    before = checksums(build(write_config(inputs, sources), inputs / "out", workers=1).path)
    (inputs / "o.tsv").write_text(
        "source\tlabel\tentity_id\n\tpizza\tQ81\nfood101\tpizza\tQ503\nfood101\tApple pie\tdrop\n"
        "\tn02951358\tQ726\n\tgreen\tQ1493\nvqa_v2\tsushi\tQ81\n"
    )
    monkeypatch.setattr(Linker, "link_frame", lambda *_: pytest.fail("linked again"))
    config = write_config(inputs, sources, linking='overrides = "o.tsv"')
    built = build(config, inputs / "out", workers=1)
    changed = built.rows().filter(link_method="override")
    assert set(changed.select("source", "answer", "entity_id", "link_confidence").rows()) == {
        ("food101", "pizza", "Q503", 1.0),
        ("visual_genome", "Pizza.", "Q81", 1.0),
        ("visual_genome", "Green.", "Q1493", 1.0),
        ("imagenet21k", "canoe", "Q726", 1.0),
    }
    assert built.rejected().filter(answer="apple_pie")["reason"].to_list() == ["dropped"] * 8
    assert built.manifest.unmatched_overrides == ["line 7: 'sushi' of vqa_v2"]
    assert checksums(build(write_config(inputs, sources), inputs / "out", workers=1).path) == before


def test_an_override_hits_only_its_own_label(kb, tmp_path):
    (tmp_path / "in.csv").write_text("id,text\n1,10\n2,w\n3,C\n4,a-10\n5,A & W\n-a,c++\n")
    (tmp_path / "o.csv").write_text("label,qid\nA-10,Q24\na&w,Q24\nC++,Q24\n")
    options = ["--kb", kb.folder, "--overrides", tmp_path / "o.csv"]
    assert oven("link", tmp_path / "in.csv", *options, "--out", tmp_path / "l.tsv") == 0
    links = pl.read_csv(tmp_path / "l.tsv", separator="\t").filter(method="override")
    assert links["id"].to_list() == ["4", "5", "-a"]
    assert oven("link", tmp_path / "in.csv", *options, "--out", tmp_path / "in.csv") == 2
    (tmp_path / "o.csv").write_text("source,label,qid\na,w,Q24\nb,w,Q25\n")
    assert oven("link", tmp_path / "in.csv", *options) == 2


def test_an_override_may_name_a_merged_qid_and_a_wordnet_id(tmp_path):
    (tmp_path / "kb.csv").write_text("qid,title,merged_qids\nQ144,Dog,Q9\n")
    (tmp_path / "fix.csv").write_text("label,entity_id\nn02084071,Q9\n")
    (tmp_path / "in.csv").write_text("id,text,wordnet30_id\n1,pup,n02084071\n2,pup,02084071-n\n")
    settings = LinkingSettings(overrides=str(tmp_path / "fix.csv"))
    links = link(tmp_path / "in.csv", tmp_path / "kb.csv", settings).links
    assert links.select("entity_id", "method").rows() == [("Q144", "override")] * 2
