import itertools
import json
import math
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from oven.linking.ranker.encoder import Encoder, find_encoder
from oven.linking.training import DEFAULT_BASE, train_encoder
from oven.linking.training.examples import Example, batches, find_examples
from oven.linking.training.settings import Settings
from oven.linking.training.trainer import training_examples
from oven.pipeline import build_kb
from oven.schemas.errors import InputError

ENTITIES = [
    ("Q1", "Crane (bird)", [], "tall wader with long legs", ["animal"]),
    ("Q2", "Crane (machine)", [], "tower that lifts heavy loads", ["tool"]),
    ("Q4", "Mouse", [], "small furry rodent", ["animal"]),
    ("Q5", "Computer mouse", ["mouse"], "hand held pointing device", ["tool"]),
    ("Q7", "Otter", [], "playful river mammal", ["animal"]),
]
TEXTS = ["tower that lifts heavy loads [crane]", "mouse", "small furry rodent " * 40]


def make_kb(folder, entities):
    columns = ["qid", "title", "aliases", "description", "types"]
    pl.DataFrame(entities, columns, orient="row").write_parquet(folder / "entities.parquet")
    return build_kb(folder / "entities.parquet", folder / "kb")


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    return make_kb(tmp_path_factory.mktemp("namesakes"), ENTITIES)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def base(torch, tmp_path_factory):
    """A checkpoint of three narrow layers with seeded weights."""
    from transformers import BertConfig, BertModel

    folder = tmp_path_factory.mktemp("base")
    words = ["[UNK]", *sorted(set(re.findall("[a-z]+", str(ENTITIES).lower())))]
    config = BertConfig(
        vocab_size=len(words),
        max_position_embeddings=64,
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=3,
        num_attention_heads=2,
    )
    vocabulary = {word: number for number, word in enumerate(words)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    torch.manual_seed(0)
    BertModel(config).save_pretrained(folder)
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def fitted(base, kb, **changes):
    from oven.linking.training.fitting import fit
    from oven.linking.training.model import TrainableEncoder

    settings = Settings(**{"steps": 5, **changes})
    model = TrainableEncoder(str(base))
    fit(model, training_examples(kb, settings), settings)
    return model


def test_each_described_bearer_of_a_shared_name_meets_a_namesake(kb):
    examples = {example.qid: example for example in find_examples(kb, 0)}
    assert {qid: e.rival_qid for qid, e in examples.items()} == {1: 2, 2: 1, 4: 5, 5: 4}
    assert examples[1][:4] == (
        "crane",
        "[crane] tall wader with long legs",
        "Crane (bird): animal",
        "Crane (machine): tool",
    )


@pytest.mark.parametrize(
    ("rivals_lead", "texts"),
    [
        (None, ("[bat] flying mammal", "Bat", "Bat (club)")),
        (
            "A bat is a wooden club.",
            ("[bat] It hunts moths in the dark", "Bat: flying mammal", "Bat (club): wooden club"),
        ),
    ],
)
def test_both_namesakes_have_a_definition_or_neither_has(tmp_path, rivals_lead, texts):
    leads = ["A bat is a flying mammal. It hunts moths in the dark.", rivals_lead]
    rows = {"qid": ["Q1", "Q2"], "title": ["Bat", "Bat (club)"], "lead": leads}
    pl.DataFrame(rows).write_parquet(tmp_path / "leads.parquet")
    examples = find_examples(build_kb(tmp_path / "leads.parquet", tmp_path / "kb"), 0)
    assert [(e.query, e.entity, e.rival) for e in examples if e.qid == 1] == [texts]


def test_batches_pass_through_all_examples_and_follow_the_seed(kb):
    examples = list(find_examples(kb, 0))
    first, again, other = (list(itertools.islice(batches(examples, 2, s), 20)) for s in (0, 0, 1))
    assert first == again != other
    assert sorted(first[0] + first[1]) == sorted(examples)


@pytest.mark.parametrize(
    "entities", [ENTITIES[1:3], [(*row[:3], None, row[4]) for row in ENTITIES]]
)
def test_a_knowledge_base_without_described_namesakes_is_refused(tmp_path, entities):
    with pytest.raises(InputError, match="nothing to train on"):
        training_examples(make_kb(tmp_path, entities), Settings())


@pytest.mark.parametrize(
    ("name", "value"),
    [("steps", 0), ("seed", -1), *(("type_weight", bad) for bad in (-0.1, 1, math.nan))],
)
def test_a_bad_setting_is_named(kb, tmp_path, name, value):
    with pytest.raises(InputError, match=f"{name} is {value}"):
        train_encoder(kb, tmp_path / "out", **{name: value})


def test_without_torch_the_package_imports_and_training_names_the_extra(tmp_path):
    code = (
        "import sys; sys.modules['torch'] = None\n"
        "from oven.linking.training import train_encoder; train_encoder('kb', 'out')"
    )
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "InputError: Training needs torch" in run.stderr
    assert "pip install '.[train]'" in run.stderr
    assert not list(tmp_path.iterdir())


def pair_loss(cosine, rivals):
    """Minus the log of the pair's softmax share, at a temperature of 0.5."""
    return -math.log(math.exp(2 * cosine) / sum(math.exp(2 * c) for c in (cosine, *rivals)))


def loss_of(vectors, types, **changes):
    """Example n is of entity n, and its rival is entity n + 1."""
    from oven.linking.training.loss import training_loss

    batch = [Example("", "", "", "", qid, qid + 1, bits) for qid, bits in enumerate(types)]
    return training_loss(batch, vectors, Settings(temperature=0.5, **changes))


def contrast_of(vectors, types, type_weight):
    with_it, without = (
        loss_of(vectors, types, type_weight=type_weight, contrast_weight=weight).item()
        for weight in (1, 0)
    )
    return with_it - without


def test_the_gain_term_matches_a_worked_example(torch):
    vectors = torch.tensor([[[0.6, 0.8]], [[1, 0]], [[0.8, 0.6]], [[0, 1]]])
    # The entity gains 0.2 on the name and the rival loses 0.6, in units of 0.1.
    expected = (math.log1p(math.exp(-2)) + math.log1p(math.exp(-6))) / 2
    loss = loss_of(vectors, [0], contrast_weight=0, gain_unit=0.1)
    assert loss.item() == pytest.approx(expected, 1e-5)


def test_the_entity_term_matches_a_worked_example(torch):
    queries, entities, rivals = [[1, 0], [0, 1]], [[0.8, 0.6], [-1, 0]], [[0, 1], [0.6, 0.8]]
    # The first query's rival is the second query's entity, and so no rival to that query.
    pairs = [(0.8, [-1, 0, 0.6]), (0, [0.6, 0.8])]
    contrast = contrast_of(torch.tensor([queries, queries, entities, rivals]), [0, 0], 0.25)
    assert contrast == pytest.approx(0.75 * np.mean([pair_loss(*pair) for pair in pairs]), 1e-5)


def test_the_type_term_matches_a_worked_example(torch):
    bird, pet, tool = 1, 2, 4
    vectors = torch.tensor([[[1, 0], [0.6, 0.8], [0, 1], [-1, 0], [0.8, 0.6]]] * 4)
    half, none = (contrast_of(vectors, [bird, bird | pet, bird, tool, 0], w) for w in (0.5, 0))
    # Each bird has two partners and the tool as its one rival. The untyped query plays no part.
    pairs = [(0.6, [-1]), (0, [-1]), (0.6, [-0.6]), (0.8, [-0.6]), (0, [0]), (0.8, [0])]
    assert 2 * half - none == pytest.approx(np.mean([pair_loss(*p) for p in pairs]), abs=1e-5)


@pytest.mark.parametrize("types", [[1, 1], [0, 0]])
def test_a_batch_of_one_type_or_none_has_finite_gradients(torch, types):
    vectors = torch.eye(2).repeat(4, 1, 1).requires_grad_()
    loss_of(vectors, types).backward()
    assert vectors.grad.isfinite().all()


def test_training_puts_the_name_between_entity_and_rival_and_moves_only_the_top(base, kb):
    from oven.linking.training.model import TrainableEncoder

    examples = list(find_examples(kb, 0))
    before, after = TrainableEncoder(str(base)), fitted(base, kb, steps=100, learning_rate=0.01)

    def in_order(model):
        name, query, entity, rival = (model.encode([e[n] for e in examples]) for n in range(4))
        right, bare, wrong = ((query * other).sum(1) for other in (entity, name, rival))
        return int(((right > bare) & (bare > wrong)).sum())

    assert in_order(before) < in_order(after) == len(examples)
    old, new = before.bert.state_dict(), after.bert.state_dict()
    moved = {tuple(name.split(".")[1:3]) for name in old if not old[name].equal(new[name])}
    assert moved == {("layer", "1"), ("layer", "2")}


def test_the_seed_and_the_type_weight_decide_the_model(base, kb):
    first, again, *others = (
        fitted(base, kb, **changes).encode(TEXTS)
        for changes in ({}, {}, {"seed": 1}, {"type_weight": 0})
    )
    assert first.equal(again)
    assert not any(first.equal(other) for other in others)


def test_the_written_encoder_agrees_with_the_trained_model(base, kb, tmp_path):
    out = tmp_path / "out"
    shutil.copytree(Path(__file__).parents[1] / "released/version-1/encoder", out)
    train_encoder(kb.folder, out, base=base, steps=5)  # a released encoder is replaced
    encoder = Encoder(find_encoder(str(out)))
    expected = fitted(base, kb).encode(TEXTS).detach().numpy()
    np.testing.assert_allclose([encoder.encode(text) for text in TEXTS], expected, atol=2e-6)
    info = json.loads((out / "training.json").read_text())
    assert (info["format_version"], info["base"], info["entities"]) == (1, base.name, 4)
    assert (info["kb_fingerprint"], info["settings"]["steps"]) == (kb.info.fingerprint, 5)
    assert b"modeling_bert.py" not in (out / "model.onnx").read_bytes()


def test_a_failed_export_leaves_no_output(base, kb, tmp_path, monkeypatch):
    def fail(self, folder):
        open(f"{folder}/model.onnx", "w").close()
        raise OSError("no space left")

    monkeypatch.setattr("oven.linking.training.model.TrainableEncoder.export", fail)
    with pytest.raises(OSError, match="no space left"):
        train_encoder(kb, tmp_path / "out", base=base, steps=1)
    assert {path.name for path in tmp_path.iterdir()} <= {".out.lock"}


def test_a_folder_of_other_files_is_left_alone(base, kb, tmp_path):
    (tmp_path / "notes.txt").touch()
    for out, message in [(tmp_path, "not ours"), (base, "the base model itself")]:
        with pytest.raises(InputError, match=message):
            train_encoder(kb, out, base=base, steps=1)
    assert (tmp_path / "notes.txt").exists() and (base / "model.safetensors").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.safetensors", None, "has no model.safetensors"),
        ("model.safetensors", "junk", "cannot be loaded"),
        ("config.json", '{"model_type": "mpnet"}', "does not describe a BERT model"),
        ("config.json", '{"model_type": "bert", "num_hidden_layers": 1}', "lacks weights"),
        ("config.json", "junk", "cannot be loaded"),
        ("tokenizer.json", "junk", "cannot be loaded"),
    ],
)
def test_a_bad_base_is_refused(base, kb, tmp_path, name, content, message):
    broken = shutil.copytree(base, tmp_path / "base")
    (broken / name).unlink()
    if content:
        (broken / name).write_text(content)
    with pytest.raises(InputError, match=message):
        train_encoder(kb, tmp_path / "out", base=broken)


def test_the_untrained_export_agrees_with_the_published_one(torch, tmp_path):
    from oven.linking.training.model import TrainableEncoder

    try:
        ours = TrainableEncoder(DEFAULT_BASE)
        published = Encoder(find_encoder("Xenova/all-MiniLM-L6-v2"))
    except InputError as error:
        if "cannot be downloaded" not in str(error):
            raise
        pytest.skip("the models cannot be downloaded")
    ours.export(str(tmp_path))
    exported = Encoder(find_encoder(str(tmp_path)))
    expected = [published.encode(text) for text in TEXTS]
    np.testing.assert_allclose([exported.encode(text) for text in TEXTS], expected, atol=1e-5)
