import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oven.linking.search.lead_names import names_in_leads

# A title, a lead, and its names. Those that come later than the subject begin with +.
CASES = [
    (
        "Mallard",
        "The mallard or wild duck (Anas platyrhynchos) is a duck.",
        "wild duck|Anas platyrhynchos",
    ),
    ("Sandpit", "A sandpit, also known as a sandbox, is a container.", "sandbox"),
    ("Tam", "A tam (also called a tammy, tam cap, or toorie) is a hat.", "tammy|tam cap|toorie"),
    ("Light-emitting diode", "A light-emitting diode (LED) is a lamp.", "LED"),
    ("Chad", "Chad, officially the Republic of Chad, is a country.", "Republic of Chad"),
    ("Wave interference", "In physics, interference is an effect.", "interference"),
    (
        "Aus albus",
        "Aus albus, the bog star, St. Anne's wort or lily of Crete, is a species of herb.",
        "bog star|St. Anne's wort|lily of Crete",
    ),
    ("Aus albus", "Aus albus (bog star, fen star) is a species of herb.", "bog star|fen star"),
    ("Aus albus", "Aus albus (syn. Bus albus) is a species of herb.", "Bus albus"),
    ("Aus albus", "Aus albus—commonly called bog star—is a herb.", "bog star"),
    (
        "Aus albus",
        "Aus albus, the spotted, grey or common fen rat, is a species of rat.",
        "spotted fen rat|grey fen rat|common fen rat",
    ),
    (
        "Aus albus",
        "Aus albus is a species in the family Aidae known by the common names fen stars and bog.",
        "+fen stars|+bog",
    ),
    (
        "Aus albus",
        "Aus albus is a herb. Common names include bog star (in Wales), black and white wort and "
        '"fenwort", although these are shared with Bus, Cus and Dus.',
        "+bog star|+black and white wort|+fenwort",
    ),
    (
        "Aus albus",
        "Aus albus is a moth. It lives in Peru and is also called the fen moth in Chile and Peru.",
        "+fen moth",
    ),
    ("Aus albus", "Aus albus is a moth. A. albus is known as the fen moth.", "+fen moth"),
    ("Aus", "Aus is a genus of moths. Its members are known as fen moths.", "+fen moths"),
    ("Aidae", "The Aidae, members of which are known as auks, are a family.", "auks"),
    (
        "Aus",
        "Aus is a genus of ferns. Its only species is Aus albus, commonly known as the fen fern.",
        "+Aus albus|+fen fern",
    ),
    # Names of other things.
    ("Aus albus", "Aus albus is a species in the family Aidae, known as the cone snails.", ""),
    ("Aus albus", "Aus albus is a species of herb. Members of the genus are called worts.", ""),
    ("Aus albus", "Aus albus is a species of moth that feeds on Bus, known as bog star.", ""),
    ("Aus albus", "Aus albus is a species of tree. Its fruit is known as the fen apple.", ""),
    ("Aus albus", "Aus albus is a species of tree. It has fruits that are called haws.", ""),
    ("Aus albus", "Aus albus (Walker, 1854) is a species of moth.", ""),
    ("Aus albus", "Aus albus is a species. The common name is derived from Greek.", ""),
    ("Aus", "Aus is a genus of ferns. The common name refers to its leaves.", ""),
    ("Tennis", "Tennis is a sport played on a surface called a court.", ""),
    ("Paris, Texas", "Paris, Texas, is a city.", "Paris"),
    ("Ann Lee", "Ann Lee (born 4 May 1950 in York) is a poet. She is known as a wit.", ""),
    ("Farming in Ghana", "Farming is the main trade of Ghana.", ""),
    ("Road to the Sea", "Road to the Sea is a film.", ""),
    ("Crane (bird)", "The crane is a bird.", ""),
    # A lead that was cut short may end inside a name.
    ("Aus albus", "Aus albus is a herb. Common names include bog star and fen b", "+bog star"),
    ("Verbless", "No verb here", ""),
    ("Empty", "", ""),
    ("Absent", None, ""),
]


def found(articles):
    titles, leads = (pl.Series([a[n] for a in articles], dtype=pl.String) for n in (0, 1))
    names = [[] for _ in articles]
    for row, name, later in names_in_leads(titles, leads).iter_rows():
        names[row].append("+" * later + name)
    return names


def test_a_lead_gives_the_names_of_its_subject_and_no_others():
    given_names = ["|".join(names) for names in found(CASES)]
    assert list(zip(CASES, given_names, strict=True)) == [(case, case[2]) for case in CASES]


WORDS = st.sampled_from(
    "Aus|albus|is|a|species|,|or|and|the|spotted|grey|(|)|.|known as|It|Common names include|é|\x01"
    .split("|")
)  # fmt: skip


@pytest.mark.slow
@settings(max_examples=15)
@given(st.lists(st.lists(WORDS, max_size=20).map(" ".join), max_size=40), st.randoms())
def test_a_leads_names_do_not_depend_on_its_neighbours(leads, chance):
    articles = [("Aus albus", f"Aus albus, {lead} is a species. {lead}") for lead in leads]
    order = chance.sample(range(len(articles)), len(articles))
    names = found(articles)
    assert found([articles[n] for n in order]) == [names[n] for n in order]
