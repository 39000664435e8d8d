"""Coarse sorts of thing, by which a label's kind is compared with an entity's types."""

import functools
import re
from collections.abc import Iterable

from oven.linking.lexicon.english import english, word_set
from oven.schemas.text import normalize

Sorts = frozenset[str]

# Sorts of single things with proper names. An entity is one only if the word heads its type.
_NAMED = {
    "work": """film movie album song single ep soundtrack novel novella book poem play opera ballet
        musical serial miniseries sitcom episode show programme program manga anime comic comics
        franchise magazine newspaper journal podcast painting videogame software app website
        documentary story symphony composition""",
    "person": """human actor actress politician singer songwriter musician rapper writer poet author
        novelist director producer screenwriter footballer cricketer player athlete wrestler
        cyclist painter artist composer journalist philosopher historian scientist physicist
        mathematician engineer emperor king queen saint president businessman comedian officer""",
    "name": "surname name forename nickname",
    "character": "character deity god goddess superhero mythology constellation asteroid crater",
    "band": "band duo trio",
    "organisation": """company business enterprise corporation brand manufacturer maker automaker
        marque chain retailer airline operator bank label publisher agency organization
        organisation conglomerate subsidiary brewery network channel party developer firm
        provider logo sponsor""",
    "team": "team club",
    "place": """city town village municipality commune comune settlement county district province
        state country region parish borough neighborhood neighbourhood community hamlet capital
        township continent island river mountain lake glacier peninsula bay reservoir peak
        department prefecture""",
    "event": "battle war award prize festival election ceremony tournament championship",
}
# Sorts that any word of a type may show.
_COMMON = {
    "bird": "bird fowl waterfowl passerine songbird duck parrot owl",
    "mammal": "mammal dog cat horse cattle rodent primate breed marsupial carnivore whale",
    "fish": "fish shark",
    "reptile": "reptile snake lizard turtle",
    "amphibian": "amphibian frog toad salamander",
    "insect": "insect moth butterfly beetle dragonfly damselfly",
    "arachnid": "arachnid spider",
    "mollusc": "mollusc mollusk gastropod snail bivalve",
    "animal": "animal crustacean arthropod invertebrate pet",
    "plant": "plant flower tree shrub herb grass orchid fern vine cultivar botany conifer",
    "fungus": "fungus fungi mushroom lichen",
    "organism": "species genus taxon subspecies organism subfamily",
    "food": """food dish dessert cake bread pastry soup salad sauce sandwich cheese meat fruit
        vegetable snack candy confection confectionery drink beverage cocktail wine beer soda
        pasta pie sausage condiment topping cuisine meal spice nut""",
    "sport": "sport athletics gymnastics racing skiing martial",
    "car": "car automobile automotive suv truck van minivan sedan pickup motorcycle",
    "aircraft": "aircraft airliner airplane aeroplane plane jet helicopter bomber biplane",
    "building": """building room structure architecture facility shop store venue stadium house
        church temple castle bridge museum park garden landform establishment area station
        monument tower hall place site location landscape biome watercourse thoroughfare way""",
    "clothing": "clothing garment footwear headgear headwear hat shoe shirt outfit",
    "furniture": "furniture",
    "device": """tool device machine appliance equipment container utensil weapon
        implement instrument hardware tableware ball toy vessel boat ship""",
    "occupation": "occupation profession person someone position worker job",
    "anatomy": "anatomy anatomical organ",
    "material": "material fabric textile metal alloy fiber fibre",
    "colour": "color colour",
    "idea": """mathematics mathematical geometry physics philosophy linguistics grammar law finance
        economics programming heraldry heraldic unit currency language genre theorem""",
}
_NAMED_SORT = {word: sort for sort, words in _NAMED.items() for word in words.split()}
_COMMON_SORT = {word: sort for sort, words in _COMMON.items() for word in words.split()}

NAMED: Sorts = frozenset(_NAMED)
# No photo in these datasets is labelled with one of these, unless its kind asks for it.
NEVER_BY_DEFAULT: Sorts = word_set("work person name character band event")
ANIMALS = word_set("bird mammal fish reptile amphibian insect arachnid mollusc animal")
LIVING: Sorts = ANIMALS | {"plant", "fungus", "organism"}
_KINDS: dict[str, Sorts] = {
    "scene": word_set("building"),
    "landmark": word_set("building place"),
    "organism": LIVING,
    "animal": ANIMALS,
}

# Wikidata's commonest classes, for knowledge bases that have no row for the class itself.
_CLASSES = {
    "person": [5],
    "work": [11424, 482994, 208569, 134556, 7366, 5398426, 15416, 7889, 7725634, 47461344, 571],
    "name": [101352, 202444, 12308941, 11879590, 3409032],
    "character": [95074, 15632617, 15773347],
    "band": [215380, 5741069],
    "organisation": [4830453, 6881511, 783794, 431289],
    "place": [515, 532, 3957, 486972],
    "organism": [16521],
    "car": [3231690, 59773381],
    "aircraft": [15056993, 15056995],
    "food": [2095, 746549, 19861951],
    "sport": [349, 31629],
}
CLASS_SORT = {qid: sort for sort, qids in _CLASSES.items() for qid in qids}
NOT_ENTITY_CLASSES = frozenset({4167410, 13406463, 4167836})  # disambiguations, lists, categories

# An aircraft's title is its maker and then its name, which tells its sort where no field does.
AIRCRAFT_MAKER = re.compile(
    r"(?:aerospatiale|agusta(?:westland)?|airbus|antonov|atr|avro|bac|bae(?: systems)?|beechcraft|"
    r"boeing|bombardier|british aerospace|canadair|cessna|convair|curtiss|dassault|dornier|"
    r"de havilland(?: canada)?|douglas|embraer|eurocopter|eurofighter|fairchild(?: republic)?|"
    r"focke wulf|fokker|general dynamics|gloster|grumman|gulfstream|handley page|heinkel|"
    r"hawker(?: siddeley)?|ilyushin|junkers|learjet|lockheed(?: martin)?|mcdonnell(?: douglas)?|"
    r"messerschmitt|mikoyan(?: gurevich)?|north american(?= [a-z]{1,2} \d)|northrop(?: grumman)?|"
    r"panavia|pilatus|sikorsky|sopwith|sud aviation|sukhoi|supermarine|tupolev|vickers|vought|"
    r"yakovlev) "
)
_AFTER_HEAD = re.compile(
    r" (?:of|in|by|from|for|that|which|who|with|on|at|to|used|based|located|directed|written|"
    r"produced|developed|created|founded|owned|operated|headquartered|released|starring)\b.*"
)
# Cars and aircraft come in series too.
_SERIAL = re.compile(r"(?<!model )(?<!car )(?<!aircraft )\bseries$")
_COMPOUNDS = {
    "video game": "videogame",
    "musical group": "band",
    "rock group": "band",
    "literary work": "book",
    "written work": "book",
    "musical work": "song",
}


@functools.lru_cache(1 << 14)
def named_sort(phrase: str) -> str | None:
    """The named sort that heads a phrase such as 'American rock band from Ohio'."""
    clause = _AFTER_HEAD.sub("", normalize(re.split(r"[,;(]", phrase, maxsplit=1)[0]))
    clause = _SERIAL.sub("serial", clause)
    for compound, word in _COMPOUNDS.items():
        clause = clause.replace(compound, word)
    head = clause.rpartition(" ")[2]
    return _NAMED_SORT.get(head) or _NAMED_SORT.get(english().stem(head))


def common_sorts(words: Iterable[str]) -> Sorts:
    sorts = {_COMMON_SORT[word] for word in words if word in _COMMON_SORT}
    for general, members in (("organism", LIVING), ("animal", ANIMALS)):
        if sorts & (members - {general}):
            sorts.discard(general)
    return frozenset(sorts)


@functools.lru_cache(1 << 14)
def sorts_of_kind(kind: str) -> Sorts:
    """The sorts that a kind, or the noun that a question asks about, stands for."""
    words = english().content_words(normalize(kind)) or normalize(kind).split()
    if len(words) == 1 and words[0] in _KINDS:
        return _KINDS[words[0]]
    named = named_sort(kind)
    return frozenset([named]) if named else common_sorts(words)


@functools.cache
def fit(wanted: Sorts, has: Sorts) -> int:
    """1 if an entity's sorts fit the wanted ones, -1 if they clash, and 0 if nothing is known."""
    if not wanted or not has:
        return 0
    if wanted & has:
        return 1
    for general, members in (("organism", LIVING), ("animal", ANIMALS)):
        if (general in has and wanted & members) or (general in wanted and has & members):
            return 1
    if "building" in wanted and has & {"device", "furniture"}:
        return 0  # a scene may be a tent or a pulpit
    edible = LIVING | {"food"}
    return 0 if "food" in wanted | has and wanted & edible and has & edible else -1
