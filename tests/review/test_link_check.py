"""The audit of class links, with a stand-in for the model: each thing has a colour."""

from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from PIL import Image

from oven.dataset.verdicts import write_verdicts
from oven.linking import open_kb
from oven.pipeline import build
from oven.review.audit.links import check_links
from oven.review.audit.subject import Subject
from oven.vision.progress import Progress

pytestmark = pytest.mark.slow

KB = """\
qid,title,aliases,description
Q1,Field hockey,hockey,team sport played on grass
Q2,Ice hockey,,team sport played on ice
Q3,Mallard,,species of duck
Q4,Gaur,gaura,wild bovine
Q5,Crane (bird),,family of wading birds
Q6,Crane (machine),,machine for lifting
Q7,Osprey,,bird of prey
"""
# A caption shows the thing of the first of these words that it holds.
THINGS = ["ice", "field", "mallard", "bovine", "gaura", "wading", "lifting", "osprey"]
PHOTOS = {"hockey": "ice", "mallard": "mallard", "gaura": "gaura", "crane": "wading"}
PHOTOS |= {"osprey": "osprey", "zzyzx": "osprey"}


class Vectors(NamedTuple):
    array: np.ndarray

    def take(self, places):
        return self.array[places]


class ByColour:
    def texts(self, what, texts):
        vectors = np.zeros((len(texts), len(THINGS)))
        for vector, text in zip(vectors, texts, strict=True):
            shown = [number for number, thing in enumerate(THINGS) if thing in text][:1]
            vector[shown or slice(None)] = 0.15 if shown else 0.1
        return Vectors(vectors)

    def pictures(self, what, keys, read):
        reds = [np.asarray(read(place))[..., 0].mean() for place in range(len(keys))]
        return Vectors(np.eye(len(THINGS))[[round(red / 30) for red in reds]])


@pytest.fixture
def built(tmp_path):
    noise = np.random.default_rng(0)
    for label, thing in PHOTOS.items():
        (tmp_path / "mine" / label).mkdir(parents=True)
        for number in range(3):
            pixels = noise.integers(0, 256, (32, 32, 3), np.uint8)
            pixels[..., 0] = 30 * THINGS.index(thing)
            Image.fromarray(pixels).save(tmp_path / "mine" / label / f"{number}.png")
    (tmp_path / "kb.csv").write_text(KB)
    (tmp_path / "fix.csv").write_text("label,entity_id\nosprey,Q3\n")

    def run(top=""):
        (tmp_path / "config.toml").write_text(
            f'kb = "kb.csv"\n{top}\n[linking]\noverrides = "fix.csv"\n'
            '[splits]\nunseen_fraction = 0\n[sources.mine]\ntype = "folder"\npath = "mine"\n'
        )
        return build(tmp_path / "config.toml", tmp_path / "out", workers=1)

    return run


def audited(made, folder):
    return check_links(Subject(made, open_kb(folder / "kb.csv"), ByColour(), Progress()))


def test_photos_mend_links_and_a_second_audit_agrees(built, tmp_path):
    first = built()
    verdicts = audited(first, tmp_path)
    assert verdicts.select("answer", "verdict", "linked_id", "entity_id").rows() == [
        ("crane", "add", None, "Q5"),
        ("gaura", "drop", "Q4", "Q4"),
        ("hockey", "replace", "Q1", "Q2"),
        ("mallard", "confirm", "Q3", "Q3"),
    ]
    assert "Gaur fits the photos far worse than the label." in verdicts["reason"]

    write_verdicts(str(tmp_path / "audit.parquet"), verdicts)
    second = built('audit = "audit.parquet"')
    assert dict(second.links().select("answer", "entity_id").rows()) == {
        "crane": "Q5",
        "gaura": None,
        "hockey": "Q2",
        "mallard": "Q3",
        "osprey": "Q3",
        "zzyzx": None,  # the override stands, whatever the photos show
    }
    assert audited(second, tmp_path).equals(verdicts)


def test_a_label_with_two_kinds_gets_no_verdict_and_takes_none(built, tmp_path):
    verdicts = audited(built(), tmp_path)
    write_verdicts(tmp_path / "audit.parquet", verdicts)
    rows = [f"mine/crane/{n}.png,crane,{kind}" for n, kind in enumerate(["bird", "machine"])]
    (tmp_path / "mine.csv").write_text("\n".join(["image,label,kind", *rows]))
    (tmp_path / "config.toml").write_text(
        'kb = "kb.csv"\naudit = "audit.parquet"\n[splits]\nunseen_fraction = 1\n'
        '[sources.mine]\ntype = "table"\npath = "mine.csv"\n'
    )
    made = build(tmp_path / "config.toml", tmp_path / "out", workers=1)
    assert dict(made.links().select("kind", "entity_id").rows()) == {"bird": "Q5", "machine": "Q6"}
    assert audited(made, tmp_path).is_empty()


def test_a_shipped_link_is_doubted_and_not_changed(built, tmp_path, monkeypatch):
    made = built()
    links = made.links().with_columns(pl.col("method").replace("alias", "class_link"))
    monkeypatch.setattr(type(made), "links", lambda _: links)
    verdicts = dict(audited(made, tmp_path).select("answer", "verdict").rows())
    assert (verdicts["gaura"], verdicts["hockey"]) == ("doubt", "doubt")
