"""Every kind of user's table gives the right values in every form."""

import pytest
from saved_tables import FORMS, save

from oven.linking import LinkingSettings, link
from oven.linking.overrides import read_overrides
from oven.linking.ranker.expansion import Term, read_synonyms
from oven.pipeline import build_kb
from oven.sources.testing import check_source

pytestmark = pytest.mark.parametrize("form", FORMS)

ENTITIES = [("qid", "title"), ("Q1", "Café, au lait"), ("Q2", "nan"), ("Q3", "None"), ("Q4", "NA")]


def test_a_source(tmp_path, form):
    rows = [
        ("image", "label", "split"),
        ("0034309", "nan", "train"),
        ("00009069e8450638", "None", "Test"),
        ("é\\a.jpg", "Café, au lait", ""),
        ("b.jpg", "NA", "valid"),
    ]
    records = check_source("table", save(tmp_path, form, rows), photos=False)
    assert records.select("source_id", "image", "answer", "split").rows() == [
        ("00009069e8450638", "00009069e8450638", "None", "test"),
        ("0034309", "0034309", "nan", "train"),
        ("b.jpg", "b.jpg", "NA", "val"),
        ("é/a.jpg", "é/a.jpg", "Café, au lait", "train"),
    ]


def test_a_knowledge_base(tmp_path, form):
    kb = build_kb(save(tmp_path, form, ENTITIES), tmp_path / "kb")
    assert [(f"Q{kb.qids[n]}", kb.title(n)) for n in range(len(kb))] == ENTITIES[1:]


def test_overrides(tmp_path, form):
    rows = [("label", "entity_id"), ("Café, au lait", "Q1"), ("nan", "Q2"), ("0034309", "drop")]
    overrides = read_overrides(str(save(tmp_path, form, rows)), None)
    assert [(row.written, row.link.entity_id or "drop") for row in overrides.rows] == rows[1:]


def test_synonyms(tmp_path, form):
    rows = [("text", "synonym"), ("None", "Café, au lait"), ("0034309", "NA")]
    assert read_synonyms(str(save(tmp_path, form, rows))) == {
        "none": [Term("Café, au lait", 1.0, True)],
        "0034309": [Term("NA", 1.0, True)],
    }


def test_labels_to_link(tmp_path, form):
    kb = build_kb(save(tmp_path, "clean.csv", ENTITIES), tmp_path / "kb")
    rows = [("id", "text"), ("0034309", "Café, au lait"), ("00009069e8450638", "nan")]
    settings = LinkingSettings(encoder="none", min_confidence=0.0)
    links = link(save(tmp_path, form, rows), kb, settings).links
    assert links.select("id", "entity_id").rows() == [("0034309", "Q1"), ("00009069e8450638", "Q2")]
