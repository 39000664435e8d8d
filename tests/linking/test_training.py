import itertools
import json
import math
import re
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from oven.linking.ranker.encoder import Encoder, find_encoder
from oven.linking.training import DEFAULT_BASE, train_encoder
from oven.linking.training.examples import Example, batches, make_example
from oven.linking.training.namesakes import find_namesakes
from oven.linking.training.settings import Settings
from oven.linking.training.trainer import training_groups
from oven.pipeline import build_kb
from oven.schemas.errors import InputError

ENTITIES = [
    ("Q1", "Crane (bird)", [], "tall wader with long legs", ["animal"]),
    ("Q2", "Crane (machine)", [], "tower that lifts heavy loads", ["tool"]),
    ("Q3", "Crane", [], None, []),
    ("Q4", "Mouse", ["mice"], "small furry rodent", ["animal"]),
    ("Q5", "Computer mouse", ["mouse", "mice"], "hand held pointing device", ["tool"]),
    ("Q6", "Mouse (film)", [], "film", []),
    ("Q7", "Otter", [], "playful river mammal", ["animal"]),
]
TEXTS = ["tower that lifts heavy loads [crane]", "mouse", "small furry rodent " * 40]
FAST = {"steps": 40, "learning_rate": 0.01}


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
    from safetensors.torch import save_file

    from oven.linking.training.bert import Bert, BertConfig

    folder = tmp_path_factory.mktemp("base")
    words = ["[UNK]", *sorted(set(re.findall("[a-z]+", str(ENTITIES).lower())))]
    config = BertConfig(
        model_type="bert",
        vocab_size=len(words),
        type_vocab_size=2,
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
    save_file(Bert(config).state_dict(), folder / "model.safetensors")
    (folder / "config.json").write_text(config.model_dump_json())
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def fitted(base, kb, **changes):
    from oven.linking.training.fitting import fit
    from oven.linking.training.model import TrainableEncoder

    settings = Settings(**{"steps": 5, **changes})
    model = TrainableEncoder(str(base))
    fit(model, training_groups(kb, settings), settings)
    return model


def test_namesakes_are_described_entities_that_share_any_name(kb):
    found = [[bearer.entity.qid for bearer in group.bearers] for group in find_namesakes(kb, 0)]
    assert sorted(found) == [[1, 2], [4, 5]]


def test_a_lead_serves_where_there_is_no_description(tmp_path):
    rows = {"qid": ["Q1", "Q2"], "title": ["Bat", "Bat (club)"], "lead": ["It flies.", "It hits."]}
    pl.DataFrame(rows).write_parquet(tmp_path / "leads.parquet")
    [group] = find_namesakes(build_kb(tmp_path / "leads.parquet", tmp_path / "kb"), 0)
    assert (group.name, len(group.bearers)) == ("Bat", 2)


def test_query_and_entity_get_different_halves_of_the_description(kb):
    bird = next(group for group in find_namesakes(kb, 0) if group.name == "Crane").bearers[0]
    assert [make_example("Crane", bird, ask_start=start)[:2] for start in (True, False)] == [
        ("tall wader [Crane]", "Crane (bird): animal; with long legs"),
        ("[Crane] with long legs", "Crane (bird): animal; tall wader"),
    ]


def test_batches_keep_namesakes_together_and_follow_the_seed(kb):
    groups = list(find_namesakes(kb, 0))
    first, again, other = (list(itertools.islice(batches(groups, 2, s), 20)) for s in (0, 0, 1))
    assert first == again != other
    assert {frozenset(e.qid for e in batch) for batch in first} == {
        frozenset({1, 2}),
        frozenset({4, 5}),
    }


def test_a_knowledge_base_without_namesakes_is_refused(tmp_path):
    with pytest.raises(InputError, match="nothing to train on"):
        training_groups(make_kb(tmp_path, ENTITIES[1:4]), Settings())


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


def test_the_entity_term_matches_a_worked_example(torch):
    from oven.linking.training.loss import type_aware_loss

    batch = [Example("", "", qid, frozenset()) for qid in (1, 2)]
    queries, entities = torch.tensor([[[1, 0], [0, 1]], [[0.8, 0.6], [-1, 0]]])
    anchors = [(0.8, [0, -1]), (0, [0, 0.6]), (0.8, [0.6, -0.8]), (0, [-1, -0.8])]
    loss = type_aware_loss(batch, queries, entities, type_weight=0.25, temperature=0.5)
    assert loss.item() == pytest.approx(0.75 * np.mean([pair_loss(*a) for a in anchors]), 1e-5)


def test_the_type_term_matches_a_worked_example(torch):
    from oven.linking.training.loss import type_aware_loss

    types = [{"bird"}, {"bird", "pet"}, {"bird"}, {"tool"}, set()]
    batch = [Example("", "", qid, frozenset(names)) for qid, names in enumerate(types)]
    queries = torch.tensor([[1, 0], [0.6, 0.8], [0, 1], [-1, 0], [0.8, 0.6]])
    # Each bird has two partners and the tool as its one rival. The untyped query plays no part.
    pairs = [(0.6, [-1]), (0, [-1]), (0.6, [-0.6]), (0.8, [-0.6]), (0, [0]), (0.8, [0])]
    loss = type_aware_loss(batch, queries, -queries, type_weight=1, temperature=0.5)
    assert loss.item() == pytest.approx(np.mean([pair_loss(*pair) for pair in pairs]), 1e-5)


def test_a_batch_of_one_type_has_finite_gradients(torch):
    from oven.linking.training.loss import type_aware_loss

    batch = [Example("", "", qid, frozenset({"human"})) for qid in (1, 2)]
    queries = torch.eye(2, requires_grad=True)
    type_aware_loss(batch, queries, torch.eye(2), type_weight=0.1, temperature=0.05).backward()
    assert queries.grad.isfinite().all()


def test_training_brings_queries_to_their_entities_and_moves_only_the_top(torch, base, kb):
    from oven.linking.training.model import TrainableEncoder

    examples = [make_example(n, b, ask_start=True) for n, bs in find_namesakes(kb, 0) for b in bs]
    before, after = TrainableEncoder(str(base)), fitted(base, kb, **FAST, drift_weight=0)

    def hits(model):
        queries, entities = (model.encode([e[side] for e in examples]) for side in (0, 1))
        return int(((queries @ entities.T).argmax(1) == torch.arange(len(examples))).sum())

    assert hits(before) < hits(after) == len(examples)
    old, new = before.bert.state_dict(), after.bert.state_dict()
    moved = {tuple(name.split(".")[1:3]) for name in old if not old[name].equal(new[name])}
    assert moved == {("layer", "1"), ("layer", "2")}


def test_the_drift_penalty_keeps_cosines_near_those_of_the_base(base, kb):
    from oven.linking.training.model import TrainableEncoder

    batch = next(batches(list(find_namesakes(kb, 0)), 4, 0))
    models = TrainableEncoder(str(base)), fitted(base, kb, **FAST)
    before, held, free = (
        model.encode([e.query for e in batch]) @ model.encode([e.entity for e in batch]).T
        for model in (*models, fitted(base, kb, **FAST, drift_weight=0))
    )
    assert (held - before).abs().mean() < (free - before).abs().mean() / 2


def test_the_seed_and_the_type_weight_decide_the_model(base, kb):
    first, again, *others = (
        fitted(base, kb, **changes).encode(TEXTS)
        for changes in ({}, {}, {"seed": 1}, {"type_weight": 0})
    )
    assert first.equal(again)
    assert not any(first.equal(other) for other in others)


def test_the_written_encoder_agrees_with_the_trained_model(base, kb, tmp_path):
    out = tmp_path / "out"
    train_encoder(kb, out, base=base, steps=1)
    train_encoder(kb.folder, out, base=base, steps=5)  # an earlier output is replaced
    encoder = Encoder(find_encoder(str(out)))
    expected = fitted(base, kb).encode(TEXTS).detach().numpy()
    np.testing.assert_allclose([encoder.encode(text) for text in TEXTS], expected, atol=2e-6)
    info = json.loads((out / "training.json").read_text())
    assert (info["format_version"], info["base"], info["entities"]) == (1, base.name, 4)
    assert (info["kb_fingerprint"], info["settings"]["steps"]) == (kb.info.fingerprint, 5)
    assert b"bert.py" not in (out / "model.onnx").read_bytes()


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
    ],
)
def test_a_bad_base_is_refused(base, kb, tmp_path, name, content, message):
    broken = shutil.copytree(base, tmp_path / "base")
    (broken / name).unlink()
    if content:
        (broken / name).write_text(content)
    with pytest.raises(InputError, match=message):
        train_encoder(kb, tmp_path / "out", base=broken)


def test_our_bert_agrees_with_the_published_onnx_model(torch):
    from oven.linking.training.model import TrainableEncoder

    try:
        ours = TrainableEncoder(DEFAULT_BASE)
        published = Encoder(find_encoder("Xenova/all-MiniLM-L6-v2"))
    except InputError as error:
        if "cannot be downloaded" not in str(error):
            raise
        pytest.skip("the models cannot be downloaded")
    expected = [published.encode(text) for text in TEXTS]
    np.testing.assert_allclose(ours.encode(TEXTS).detach().numpy(), expected, atol=1e-5)
