"""What the linker takes from a label's siblings, and from the identifiers in labels."""

import polars as pl
import pytest

from oven.linking import Linker, LinkingSettings, Mention, link
from oven.pipeline import build_kb

ENTITIES = """\
qid;title;aliases;description;popularity;taxon_name;commons_category;wordnet30_id;lead
Q10;Field hockey;hockey;team sport played with sticks
Q11;Ice hockey;;team sport played on ice
Q12;Crane (bird);;family of long-necked wading birds
Q13;Crane (machine);;machine for lifting heavy objects
Q14;Tench;;species of fish;;;;01440764-n
Q15;Goldfish;;freshwater fish
Q16;Mallard;;species of duck;;Anas platyrhynchos
Q17;Anna's hummingbird;;species of bird
Q18;Lake Ossiach;;lake in Austria;;;Ossiacher See
Q19;Gaur;;species of mammal
Q20;Oenothera lindheimeri;;;;;;;Oenothera lindheimeri, commonly known as beeblossom, is a plant.
Q21;Audi Q5;Q5;car model
Q5;Human;;species of mammal
Q22;Soda water;;carbonated drink
Q23;Pepsi;;brand of soft drink
Q24;Couch;sofa;piece of furniture for seating
Q25;Macaroni;;type of pasta
Q26;Wild boar;Sus scrofa;species of mammal
Q27;Pig;Sus domesticus;domesticated mammal
Q28;Juvenile
Q29;Polar bear
Q30;Bear
Q31;Bengal
Q32;Bengal cat
Q33;Golf
Q34;Volkswagen Golf
Q35;Ammophila (wasp)
Q36;Ammophila (plant)
Q37;Aquarium
Q38;Other
Q39;T-shirt
Q40;7 Up;;soft drink
Q144;Dog;;;;;;02084071-n
Q146;Cat
Q12345;Heron;;family of birds
"""
BIRDS = ["heron", "egret", "stork", "ibis", "pelican", "flamingo"]


def kb_of(folder, entities):
    (folder / "entities.csv").write_text(entities)
    return build_kb(folder / "entities.csv", folder / "kb")


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    return kb_of(tmp_path_factory.mktemp("kb"), ENTITIES)


@pytest.fixture
def titles(kb, tmp_path):
    def of(*labels, **columns):
        table = pl.DataFrame({"text": labels, **columns}).with_row_index("id")
        table.write_parquet(tmp_path / "labels.parquet")
        return link(tmp_path / "labels.parquet", kb).links["entity_text"].to_list()

    return of


def test_siblings_tell_the_kind(titles):
    assert titles("crane") == [None]
    assert titles("crane", *BIRDS)[0] == "Crane (bird)"


def test_a_class_leaves_a_sibling_the_entity_that_it_names(titles):
    assert titles("hockey", kind=["sport"]) == ["Field hockey"]
    assert titles("hockey", "field hockey", kind=["sport"] * 2) == ["Ice hockey", "Field hockey"]


def test_only_the_labels_of_one_source_are_siblings(titles):
    assert titles("crane", *BIRDS, source=["a"] + ["b"] * len(BIRDS))[0] is None


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("n01440764", "Tench"),
        ("01440764-n", "Tench"),
        ("n01443537", "Goldfish"),  # by WordNet's names, since the entity lacks the id
        ("n01443537-goldfish", "Goldfish"),
        ("n99999999", None),
        ("Q12345", "Heron"),
        ("https://www.wikidata.org/wiki/Q12345", "Heron"),
        ("Category:Ossiacher_See", "Lake Ossiach"),
        ("03111_Animalia_Chordata_Aves_Anseriformes_Anatidae_Anas_platyrhynchos", "Mallard"),
        ("Animalia;Chordata;Aves;Anseriformes;Anatidae;Anas platyrhynchos", "Mallard"),
        ("Anas platyrhynchos Linnaeus, 1758", "Mallard"),
        ("Oenothera lindheimeri (Engelm. & A.Gray) W.L.Wagner & Hoch", "Oenothera lindheimeri"),
        ("067.Anna_Hummingbird", "Anna's hummingbird"),
        ("232.t-shirt", "T-shirt"),
        ("dog.n.01", "Dog"),
        ("dog.n.99", None),
        ("Plantae;Poales;Poaceae;Ammophila", "Ammophila (plant)"),
        ("Sus scrofa domesticus", "Pig"),
        ("Mallard (male, juvenile)", "Mallard"),
        ("Bear, polar", "Polar bear"),
        ("aquarium_fish", None),
        ("Other", None),
        ("beeblossom", "Oenothera lindheimeri"),
    ],
)
def test_labels_as_people_have_them(titles, label, expected):
    assert titles(label) == [expected]


def test_a_short_qid_is_one_only_among_qids(titles):
    assert titles("Q5", kind=["car"]) != ["Human"]
    assert titles("Q5", "Q12345") == ["Human", "Heron"]
    assert titles("Q144", "Q146") == ["Dog", "Cat"]


def test_numbers_are_codes_where_they_count_the_classes(titles):
    assert titles("0_cat", "1) dog") == ["Cat", "Dog"]
    assert titles("7 Up", "pepsi") == ["7 Up", "Pepsi"]


def test_the_kind_beats_a_bare_title(titles):
    assert titles("Bengal", "Golf", kind=["cat", "car"]) == ["Bengal cat", "Volkswagen Golf"]
    assert titles("Golf", kind=["sport"]) == ["Golf"]


def test_an_override_finds_the_wordnet_id_in_a_label(kb, tmp_path):
    (tmp_path / "labels.csv").write_text("id,text\n1,n02107908-Appenzeller\n")
    (tmp_path / "fix.csv").write_text("label,entity_id\nn02107908,Q144\n")
    links = link(tmp_path / "labels.csv", kb, LinkingSettings(overrides=tmp_path / "fix.csv")).links
    assert links["entity_text"].to_list() == ["Dog"]


def test_a_name_is_not_respelt_into_another_thing(titles):
    assert titles("gaura", "macarons", kind=["flower", "food"]) == [None, None]


def test_an_answer_in_one_sense_has_one_entity(titles):
    questions = ["What is the cat on?", "What furniture is this?", "Where is he sitting?"]
    assert titles(*["sofa"] * 3, question=questions) == ["Couch"] * 3


def test_no_single_word_of_a_question_refuses_its_answer(titles):
    assert titles("pepsi", question=["What brand of diet soda is this?"]) == ["Pepsi"]


def test_a_unique_match_needs_no_popularity_and_no_low_qid(tmp_path):
    rows = ["Q7,Gazebo,50", "Q7,Gazebo,", "Q123456789,Gazebo,"]
    kbs = (kb_of(tmp_path, f"qid,title,popularity\nQ1,Pizza,9\n{row}\n") for row in rows)
    links = [Linker(kb, LinkingSettings()).link([Mention("gazebo")])[0] for kb in kbs]
    assert {one.entity_text for one in links} == {"Gazebo"}
    assert len({one.confidence for one in links}) == 1
