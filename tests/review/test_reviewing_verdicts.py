import json
from pathlib import Path

import pytest
from own_inputs import built, table, write
from reviewing import SCRIPT, press, target, visit
from verdict_tables import of_class, of_row, save

from oven.dataset.human import read_decisions
from oven.review import report, review
from oven.review.page.human import flagged_rows, sample_rows

pytestmark = pytest.mark.slow

SIZES = {"Mallard": 60, "Osprey": 4, "Pizza": 3, "zzyzx": 5}


@pytest.fixture
def audited(tmp_path):
    """Its second sampled row is flagged, and so is one that a sample of three lacks."""
    photos = {f"{label}{n}.jpg": label for label, size in SIZES.items() for n in range(size)}
    lines = ["image,label", *map(",".join, photos.items())]
    write(tmp_path, dict.fromkeys(photos) | {"mine.csv": "\n".join(lines)})
    first = built(tmp_path, table(), top="")
    rows = sample_rows(first, 100, 0).filter(answer="Mallard").to_dicts()
    top = save(
        tmp_path,
        of_class("Osprey", "doubt", "Q3", "Q2", entity_text="Barn owl", reason=SCRIPT),
        of_class("Pizza", "drop", "Q4", reason="The photos show no food."),
        of_class("Mallard", "doubt", "Q5"),  # of a link that it no longer has
        of_row(rows[4], confidence=0.95, reason=SCRIPT),
        of_row(rows[4], "single", reason="Three birds are of like size."),
        of_row(rows[1]),
        of_row(rows[0], verdict="pass"),
        of_row(rows[2], linked_id="Q5"),
        of_row(first.rows(side="train").row(0, named=True)),
    )
    return built(tmp_path, table(), top=top)


def test_doubted_classes_come_first_with_their_verdict(tab, audited):
    with review(audited) as page:
        visit(tab, page)
        assert tab.inner_text("#label") == "Osprey"
        said = f"The audit doubts the link (90% sure). {SCRIPT} Its best candidate is Barn owl."
        assert tab.inner_text("#audit") == said
        press(tab, "2")
        assert tab.inner_text("#label") == "Pizza"
        assert "show no food" in tab.inner_text("#audit")
        widths = "all => Promise.all(all.map(img => img.decode().then(() => img.naturalWidth)))"
        assert tab.eval_on_selector_all("#photos img", widths) == [160] * 3  # though it has no rows
        press(tab, "1")
        assert tab.inner_text("#label") == "Mallard" and tab.evaluate("window.hacked") is None
        assert "changed since the audit" in tab.inner_text("#audit")
    chosen = [target(page.places.overrides, label, "mine") for label in ("Osprey", "Pizza")]
    assert chosen == ["Q2", "Q4"]


def test_flagged_rows_come_first_and_stay_out_of_the_rates(tab, audited, tmp_path):
    sample = sample_rows(audited, 3, 0)["data_id"].to_list()
    flagged = flagged_rows(audited, 3)["data_id"].to_list()
    assert len(flagged) == 2 and flagged[0] not in sample and flagged[1] in sample
    with review(audited, sample=3) as page:
        path = page.places.human_review
        visit(tab, page)
        press(tab, "t")
        assert flagged[0] in tab.inner_text("#facts") and "1 of 5" in tab.inner_text("#counts")
        assert SCRIPT in tab.inner_text("#audit") and "Three birds" in tab.inner_text("#audit")
        press(tab, "f")
        assert sample[0] in tab.inner_text("#facts") and "1 of 3" in tab.inner_text("#counts")
        press(tab, "f", "h", "e")
        tab.fill("#question", "who swims here?")
        press(tab, "Enter")
        assert [(d.data_id, d.flagged) for d in read_decisions(path).values()] == [
            (data_id, True) for data_id in flagged
        ]
        for data_id in sample:  # the flagged one too, and without its flag
            assert data_id in tab.inner_text("#facts") and not tab.inner_text("#audit")
            press(tab, "y")
        assert tab.inner_text("#counts") == "5 decided"
        press(tab, "ArrowRight", "ArrowRight", "y")  # deciding it again leaves it in the sample
    lines = [json.loads(line) for line in Path(path).read_text().splitlines()]
    versions = [(line["format_version"], line.get("flagged")) for line in lines]
    assert versions == [(2, True), *[(1, None)] * 3]

    made = built(tmp_path, table(), top=f'audit = "audit.parquet"\nhuman_review = "{path}"')
    counts = {name: count for name, count in made.manifest.human if count}
    assert counts == {"reviewed": 3, "rewritten": 1, "flagged": 1, "flagged_faulty": 1}
    assert "not visible: 0 of 3 (0.0%)" in (tmp_path / "out/README.md").read_text()
    assert "count in neither rate: 1," in Path(report(made).path).read_text()
