"""The audit's two flags, on fakes and a tiny model. Only the test on real data downloads."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from PIL import Image

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from oven.linking import open_kb
from oven.review.audit import single
from oven.review.audit.pointing import pointed_noun
from oven.review.audit.subject import Subject
from oven.review.audit.visible import check_visible
from oven.schemas.audit import VERDICT_SCHEMA
from oven.schemas.errors import InputError
from oven.schemas.hashing import hash_text
from oven.schemas.output import CLASS_PHOTO_SCHEMA, ROW_SCHEMA
from oven.vision.detector import Detector, Proposals
from oven.vision.progress import Progress

LEFT, RIGHT, SPECK = [0, 0, 0.4, 0.5], [0.5, 0, 0.9, 0.45], [0.9, 0.9, 1, 1]


def subject_of(rows, kb=None, embedder=None):
    """Its photos are their names, and its rows are all in the query track's test side."""
    empty = pl.DataFrame(ROW_SCHEMA.empty_table())
    rows = pl.DataFrame(
        rows,
        dict.fromkeys(("image_id", "question", "entity_id", "entity_text"), pl.String),
        orient="row",
    )
    rows = pl.concat([empty, rows], how="diagonal")
    rows = rows.with_columns(data_id=pl.int_range(pl.len()).cast(pl.String), source=pl.lit("own"))
    build = SimpleNamespace(
        rows=lambda *part: rows if part == ("query", "test") else empty,
        read=lambda name, columns: pl.DataFrame(schema=dict.fromkeys(columns, pl.String)),
        manifest=SimpleNamespace(outputs={}, settings={"max_image_side": None}),
        open_photo=lambda row: row["image_id"],
        class_photos=lambda: pl.DataFrame(CLASS_PHOTO_SCHEMA.empty_table()),
    )
    return Subject(build, kb, embedder, Progress())


@pytest.mark.parametrize(
    ("question", "noun"),
    [
        ("What is this bird?", "bird"),
        ("What kind of dog is this?", "dog"),
        ("What breed is the dog?", "dog"),
        ("What dog breed is pictured here?", "dog"),
        ("What type of plane is in the photo?", "plane"),
        ("Who made this teddy bear?", "teddy bear"),
        ("What is the cat sitting on?", "cat"),
        ("What does this animal drink?", "animal"),
        ("What are these birds?", ""),
        ("What are the sheep eating?", ""),
        ("What breed is the brown dog?", ""),
        ("What breed is the dog on the left?", ""),
        ("What kind of bird is on the roof?", ""),
        ("What is this train station called?", ""),
        ("What is this flower?", ""),
        ("", ""),
    ],
)
def test_the_thing_that_a_question_points_to(question, noun):
    assert pointed_noun(question) == noun


def test_only_several_things_of_like_size_are_flagged(monkeypatch):
    photos = {
        "two birds": [(LEFT, "bird"), (RIGHT, "bird")],
        "one bird boxed twice": [(LEFT, "bird"), (LEFT, "bird")],
        "a bird and a far one": [(LEFT, "bird"), (SPECK, "bird")],
        "a bird and a cat": [(LEFT, "bird"), (RIGHT, "cat")],
        "a bus": [(LEFT, "bus")],
    }

    def detect(keys, read, progress):
        def at(place):
            boxes, labels = zip(*photos[read(place)], strict=True)
            return Proposals(np.float32(boxes), np.float32([0.99] * len(boxes)), np.array(labels))

        return SimpleNamespace(at=at)

    monkeypatch.setattr(single, "Detector", lambda name: SimpleNamespace(detect=detect))
    rows = [(photo, "What is this bird?", "Q1", "Crow") for photo in photos]
    rows += [("a bird and a cat", "What animal is this?", "Q2", "Cat")]
    rows += [("never opened", "What are these birds?", "Q1", "Crow")]
    found = single.check_single(subject_of(rows))
    assert found["verdict"].to_list() == ["flag", "pass", "pass", "pass", "pass", "flag"]
    assert found["linked_id"].to_list() == [*["Q1"] * 5, "Q2"]
    assert "one bird, and the photo shows about 2 of like size" in found["reason"][0]
    assert "finds none" in found["reason"][4]
    assert found["confidence"].is_between(0.5, 1).all()
    assert set(found.columns) <= set(VERDICT_SCHEMA.names)


def test_with_nothing_to_check_no_model_is_needed(monkeypatch):
    monkeypatch.delattr(single, "Detector")
    unpointed = single.check_single(subject_of([("photo", "Where is this?", "Q1", "Rome")]))
    for found in (unpointed, check_visible(subject_of([]))):
        assert found.is_empty()
        assert found.schema["confidence"] == pl.Float64


class WordEmbedder:
    """A text or a photo is the sum of a random vector for each word. A minus reverses one."""

    def texts(self, what, texts):
        def of_word(word):
            vector = np.random.default_rng(hash_text(word.lower().strip("-"))).normal(size=256)
            return -vector if word.startswith("-") else vector

        vectors = np.float32([sum(map(of_word, text.split())) for text in texts])
        return SimpleNamespace(take=vectors.__getitem__)

    def pictures(self, what, keys, read):
        return self.texts(what, map(read, range(len(keys))))


def test_what_is_not_in_the_photo_and_chemicals_are_flagged(tmp_path):
    (tmp_path / "kb.csv").write_text(
        "qid,title,description\n"
        "Q1,Mango,fruit\nQ2,Potassium,\nQ3,Copper,\nQ4,Water,chemical compound\n"
        "Q5,Xylocarpin,chemical compound\n"
    )
    rows = {
        ("mango", "What fruit is this?", "Q1", "Mango"): "pass",
        ("mango", "What fruit is this?", "Q9", "Mango"): "pass",  # not in the knowledge base
        ("-mango", "What would you eat here?", "Q1", "Mango"): "flag",
        ("potassium", "What is this fruit rich in?", "Q2", "Potassium"): "flag",
        ("xylocarpin", "What is this fruit rich in?", "Q5", "Xylocarpin"): "flag",
        ("copper", "What is the pot made of?", "Q3", "Copper"): "pass",
        ("water", "What is in the glass?", "Q4", "Water"): "pass",
    }
    kb = open_kb(tmp_path / "kb.csv")
    found = check_visible(subject_of(list(rows), kb, WordEmbedder()))
    assert found["verdict"].to_list() == list(rows.values())
    assert "outside knowledge" in found["reason"][2]
    assert "Potassium is a chemical" in found["reason"][3]
    assert set(found.columns) <= set(VERDICT_SCHEMA.names)
    alone = check_visible(subject_of(list(rows)[2:3], kb, WordEmbedder()))
    assert alone["confidence"][0] == pytest.approx(found["confidence"][2])


@pytest.fixture(scope="module")
def tiny_detector(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector")
    torch.manual_seed(0)
    backbone = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[8] * 4, depths=[1] * 4, out_features=["stage4"]
    )
    sizes = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 5}
    config = transformers.DetrConfig(
        backbone_config=backbone, id2label={0: "cat", 1: "dog"}, **sizes
    )
    transformers.DetrForObjectDetection(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        '{"image_processor_type": "DetrImageProcessor"}'
    )
    return str(folder)


def test_an_interrupted_detector_resumes_and_sees_each_photo_once(tiny_detector):
    keys, seen = np.uint64([7, 8, 7, 9]), []

    def read(place):
        seen.append(place)
        if len(seen) == 2:
            raise KeyboardInterrupt
        return Image.new("RGB", (40, 30), (60 * place, 0, 0))

    with pytest.raises(KeyboardInterrupt):
        Detector(tiny_detector).detect(keys, read, Progress())
    found = Detector(tiny_detector).detect(keys, read, Progress())
    assert seen == [0, 1, 1, 3]
    boxes, scores, labels = found.at(2)
    assert boxes.shape == (5, 4) and (boxes[:, 2:] > boxes[:, :2]).all()
    assert ((scores > 0) & (scores < 1)).all() and set(labels) <= {"cat", "dog"}
    assert (boxes == found.at(0).boxes).all()


def test_another_kind_of_model_is_refused(tmp_path):
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    transformers.ResNetModel(config).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="Name a DETR model"):
        Detector(str(tmp_path)).detect(
            np.uint64([1]), lambda _: Image.new("RGB", (9, 9)), Progress()
        )


def test_detr_finds_a_zebra_without_timm(real_data):
    photo = Image.open(real_data / "counting/photos/whole/000000000034.jpg")
    found = Detector(single.DEFAULT_DETECTOR).detect(np.uint64([34]), lambda _: photo, Progress())
    boxes, scores, labels = found.at(0)
    drawn = pl.read_parquet(real_data / "counting/boxes.parquet").filter(coco_id=34)
    assert labels[scores > 0.9].tolist() == ["zebra"]
    assert boxes[scores.argmax()] == pytest.approx(drawn["x0", "y0", "x1", "y1"].row(0), abs=0.03)
