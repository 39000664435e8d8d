import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")

from tiny_models import write_models

from oven.vision import int8, progress
from oven.vision.dual_encoder import DualEncoder
from oven.vision.embedding import Embedder
from oven.vision.pretrained import DEVICE
from oven.vision.progress import Progress

on_a_cpu = pytest.mark.skipif(DEVICE.type != "cpu", reason="hide the GPU to run this")
TEXTS = ["a", "what is this bird", "a photo of a red bus", "bus " * 99]
PICTURES = [
    Image.fromarray(np.random.default_rng(n).integers(0, 256, (4, 5, 3), np.uint8))
    for n in range(4)
]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return write_models(tmp_path_factory.mktemp("models"))


def vectors(encoder, part=slice(None)):
    pixels = [encoder.pixels(picture) for picture in PICTURES[part]]
    return torch.stack([encoder.pictures(pixels), encoder.texts(TEXTS[part])], 1)


def test_no_input_overflows_the_product():
    layer = torch.nn.Linear(64, 2)
    layer.weight.data = torch.tensor([[1.0], [-1.0]]).repeat(1, 64)
    tokens = torch.ones(1, 64)
    assert torch.allclose(int8.Int8Linear(layer)(tokens), layer(tokens), rtol=1e-3)


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 70), st.integers(1, 70))
def test_a_rounded_layer_is_near(seed, count, depth, width):
    torch.manual_seed(seed)
    layer, tokens = torch.nn.Linear(depth, width), torch.randn(3, count, depth)
    tokens[1], tokens[2] = 1000 * tokens[1].abs(), 0
    allowed = 0.03 * tokens.norm(dim=-1, keepdim=True) * layer.weight.norm(dim=1)
    assert ((int8.Int8Linear(layer)(tokens) - layer(tokens)).abs() <= allowed).all()


@on_a_cpu
def test_int8_vectors_are_near_the_exact_ones_and_are_cached_apart(models):
    rounded = DualEncoder(str(models / "Siglip"))
    exact = DualEncoder(str(models / "Siglip"))
    exact.precision = "float32"
    assert rounded.key.endswith("int8")
    errors = (vectors(rounded) - vectors(exact)).norm(dim=-1)
    assert errors.min() > 0 and errors.max() < 0.05
    assert errors.max() < (vectors(exact) - vectors(exact).roll(1, 0)).norm(dim=-1).min() / 5


@on_a_cpu
@pytest.mark.parametrize("name", ["Siglip", "CLIP"])
def test_a_vector_does_not_depend_on_its_batch(models, name):
    encoder, threads = DualEncoder(str(models / name)), torch.get_num_threads()
    alone = torch.cat([vectors(encoder, slice(n, n + 1)) for n in range(len(TEXTS))])
    assert (vectors(encoder) - alone).abs().max() <= (0 if encoder.precision == "int8" else 1e-5)
    assert torch.get_num_threads() == threads


def test_the_embedder_stores_the_encoders_vectors(models):
    name, places = str(models / "Siglip"), np.arange(len(TEXTS))
    embedder = Embedder(name, Progress())
    pictures = embedder.pictures("photos", np.uint64(places), PICTURES.__getitem__).take(places)
    texts = embedder.texts("names", pl.Series(TEXTS)).take(places)
    assert np.allclose(np.stack([pictures, texts], 1), vectors(DualEncoder(name)).cpu(), atol=1e-3)


def test_a_log_gets_the_time_left_ever_more_seldom(monkeypatch, capsys):
    clock = itertools.chain([0], itertools.count(0, 5))  # an item takes five seconds
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    assert list(Progress(True).over("Embedding", range(10))) == list(range(10))
    assert capsys.readouterr().err.splitlines() == [
        "Embedding",
        "  20% done, about 0:00:40 left",
        "  40% done, about 0:00:30 left",
        "  80% done, about 0:00:10 left",
    ]
