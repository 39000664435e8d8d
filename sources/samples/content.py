"""The labels of the sample datasets, and a knowledge base of real titles and QIDs for them."""

from typing import NamedTuple


class Label(NamedTuple):
    name: str
    detail: str = ""  # what the format has beside the name: a gloss, a group, or the question
    code: str = ""  # a wnid, or an aircraft's family


def _plain(names: str) -> list[Label]:
    return [Label(name) for name in names.split(", ")]


def _answers(questions: dict[str, str]) -> list[Label]:
    return [Label(a, question) for question, names in questions.items() for a in names.split(", ")]


LABELS = {
    "imagenet21k": [
        Label("goldfish, Carassius auratus", "a small orange carp kept as a pet", "n01443537"),
        Label("koala, koala bear", "a marsupial that lives in gum trees", "n01882714"),
        Label("giraffe, camelopard", "a very tall African mammal", "n02439033"),
        Label("accordion, squeeze box", "a reed instrument with bellows", "n02672831"),
        Label("canoe", "a narrow boat that is paddled", "n02951358"),
        Label("teapot", "a vessel in which tea is brewed", "n04398044"),
    ],
    "inaturalist2017": [
        Label("Anas platyrhynchos", "Aves"),
        Label("Tyto alba", "Aves"),
        Label("Pandion haliaetus", "Aves"),
        Label("Vulpes vulpes", "Mammalia"),
        Label("Danaus plexippus", "Insecta"),
    ],
    "cars196": _plain(
        "Honda Accord Sedan 2012, Ford Mustang Convertible 2007, Jeep Wrangler SUV 2012, "
        "Audi R8 Coupe 2012"
    ),
    "sun397": _plain("/a/abbey, /b/bakery/shop, /l/library/indoor, /l/library/outdoor, /v/volcano"),
    "food101": _plain("apple_pie, hot_dog, paella, pizza, sushi, tacos"),
    "sports100": _plain("archery, curling, fencing, judo, water polo"),
    "fgvc_aircraft": [
        Label("737-800", "Boeing", "Boeing 737"),
        Label("747-400", "Boeing", "Boeing 747"),
        Label("A380", "Airbus", "A380"),
        Label("Fokker 100", "Fokker", "Fokker 100"),
        Label("Tu-154", "Tupolev", "Tu-154"),
    ],
    "flowers102": _plain("anthurium, bougainvillea, camellia, clematis, petunia"),
    "gldv2": _plain("Eiffel Tower, Taj Mahal, Stonehenge, Sagrada Família, Golden Gate Bridge"),
    "vqa_v2": _answers(
        {
            "What is the person holding?": "umbrella, kite, camera, scissors",
            "What animal is this?": "zebra, horse",
            "Is it raining?": "yes",
            "How many people are there?": "3",
        }
    ),
    "okvqa": _answers(
        {
            "What fruit is on the table?": "bananas, pineapple",
            "What instrument is being played?": "piano, guitar",
            "What vegetable is on the plate?": "broccoli, carrots",
        }
    ),
    "visual7w": _answers(
        {
            "What is the boy riding?": "A bicycle., A skateboard., An elephant.",
            "What is on the desk?": "A laptop., Glasses.",
        }
    ),
    "visual_genome": _answers(
        {
            "What is the woman wearing?": "A helmet., A backpack.",
            "What is on the plate?": "Pizza., Hotdogs.",
            "What color is the wall?": "Green.",
        }
    ),
    "textvqa": _answers({"what brand is shown on this?": "nokia, pepsi, rolex, adidas, lego"}),
}

_ENTITIES = """\
Q66,Boeing,,American aircraft manufacturer
Q67,Airbus,,European aircraft manufacturer
Q81,Carrot,,root vegetable
Q177,Pizza,,Italian dish of flat bread with toppings
Q179,Boeing 747,,wide-body jet airliner
Q243,Eiffel Tower,,iron tower in Paris
Q503,Banana,,long yellow fruit
Q726,Horse,,hoofed mammal that people ride
Q1418,Nokia,,Finnish telecommunications company
Q1493,Pineapple,,tropical fruit
Q3895,Adidas,,German sportswear company
Q3962,Laptop,,portable computer
Q5830,Airbus A380,A380,double-deck jet airliner
Q5843,Backpack,,bag carried on the back
Q5994,Piano,,keyboard instrument
Q6387,Boeing 737,,narrow-body jet airliner
Q6607,Guitar,,plucked string instrument
Q7075,Library,,building that holds a collection of books
Q7378,Elephant,,large mammal with a trunk
Q7707,Water polo,,team sport played in a pool
Q8072,Volcano,,mountain that erupts lava
Q8332,Red fox,Vulpes vulpes,species of mammal
Q9141,Taj Mahal,,mausoleum in Agra
Q11420,Judo,,Japanese martial art and sport
Q11442,Bicycle,bike,pedal vehicle with two wheels
Q11469,Glass,,transparent solid material
Q12100,Fencing,,sport of fighting with swords
Q15328,Camera,,device that takes photographs
Q15783,Skateboard,,short board on wheels
Q25317,Barn owl,Tyto alba,species of bird
Q25332,Osprey,Pandion haliaetus,species of bird
Q25348,Mallard,Anas platyrhynchos,species of bird
Q32789,Zebra,,striped African mammal
Q36101,Koala,,species of marsupial
Q37501,Glasses,eyeglasses,lenses worn to correct sight
Q39671,Stonehenge,,prehistoric monument in England
Q40847,Scissors,,cutting tool with two blades
Q41607,Umbrella,,folding canopy against rain
Q42861,Kite,,tethered flying toy
Q44440,Golden Gate Bridge,,suspension bridge in San Francisco
Q46383,Sushi,,Japanese dish of rice and fish
Q47719,Pepsi,,brand of soft drink
Q47722,Broccoli,,green vegetable
Q48435,Sagrada Família,,basilica in Barcelona
Q62288,Rolex,,Swiss watch brand
Q79838,Accordion,,musical instrument with bellows
Q108429,Archery,,sport of shooting with a bow
Q123141,Goldfish,Carassius auratus,species of fish
Q136851,Curling,,team sport played on ice
Q155896,Fokker,,Dutch aircraft manufacturer
Q156996,Bougainvillea,,genus of plants
Q157634,Clematis,,genus of plants
Q160742,Abbey,,building of a monastery
Q161103,Petunia,,genus of plants
Q170484,Lego,,Danish toy brand
Q171529,Canoe,,light narrow boat
Q172957,Tupolev Tu-154,,Soviet jet airliner
Q173603,Helmet,,protective headgear
Q181055,Hot dog,,dish of a sausage in a bun
Q183476,Ford Mustang,,car model
Q191655,Taco,,Mexican dish of a filled tortilla
Q194009,Tupolev,,Russian aircraft manufacturer
Q199678,Vitamin C,,nutrient found in fruit
Q212121,Paella,,Spanish rice dish
Q212398,Monarch butterfly,Danaus plexippus,species of insect
Q212815,Camellia,,genus of plants
Q239835,Anthurium,,genus of plants
Q245005,Teapot,,vessel for brewing tea
Q257298,Fokker 100,,regional jet airliner
Q274393,Bakery,,shop that bakes and sells bread
Q463632,Honda Accord,,car model
Q758775,Audi R8,,sports car model
Q862089,Giraffe,,tall African mammal
Q906937,Boeing 747-400,,variant of a wide-body jet airliner
Q1068034,Apple pie,,baked dessert filled with apples
Q1084919,Boeing 737 Next Generation,,series of narrow-body jet airliners
Q1194143,Pizza Pizza,,Canadian restaurant chain
Q1353305,Jeep Wrangler,,off-road car model
"""


def entities_csv() -> str:
    return "qid,title,aliases,description\n" + _ENTITIES
