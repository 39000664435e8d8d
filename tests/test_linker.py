import pytest

from oven.linking import open_kb
from oven.linking.linker import Linker
from oven.schemas.config import LinkingSettings
from oven.schemas.records import Mention


@pytest.mark.parametrize(
    ("text", "question", "expected"),
    [
        ("pizza", "", "Pizza"),
        ("Glasses.", "What is on the desk?", "Glasses"),
        ("tacos", "", "Taco"),
        ("Honda Accord Sedan 2012", "", "Honda Accord"),
        ("golden retriever", "", "low_confidence"),
        ("xyzzy", "", "no_match"),
        ("Yes.", "Is it a kite?", "yes_no"),
        ("two", "What is the score?", "number"),
        ("black and white", "What is the zebra like?", "colour"),
    ],
)
def test_links(demo_config, text, question, expected):
    linker = Linker(open_kb(demo_config.parent / "entities.csv"), LinkingSettings())
    (link,) = linker.link([Mention(text, question=question)])
    assert (link.entity_text or link.reason) == expected
