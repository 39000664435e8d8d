# ruff: noqa: E402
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

from oven.vision import int8, int8_kernel, progress
from oven.vision.dual_encoder import DualEncoder
from oven.vision.embedding import Embedder
from oven.vision.pretrained import DEVICE
from oven.vision.progress import Progress

needs_int8 = pytest.mark.skipif(
    DEVICE.type != "cpu" or not int8.AVAILABLE, reason="int8 is for a CPU with AVX2"
)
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


@needs_int8
@given(st.integers(0, 999), st.integers(1, 4), st.sampled_from([0, 0.2, 1, 5]))
def test_no_input_overflows_the_kernels_short_sums(seed, runs, tails):
    random = np.random.default_rng(seed)
    weights = random.normal(size=(32, 32 * runs))
    weights = np.float32(np.sign(weights) * np.abs(weights) ** tails)
    weights[:2] = np.abs(weights[:2]) * [[1], [-1]]
    whole = np.rint(weights / int8_kernel.weight_steps(weights)[:, None]).astype(np.int8)
    worst = [255 * (whole > 0), 255 * (whole < 0), random.integers(0, 256, whole.shape)]
    inputs = np.concatenate(worst).astype(np.uint8)
    sums = int8_kernel.multiply(inputs, int8_kernel.pack(whole))
    assert np.array_equal(sums, (inputs.astype(int) - 128) @ whole.T)


@needs_int8
@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 70), st.integers(1, 70))
def test_a_rounded_layer_is_near_and_the_same_with_either_product(seed, count, depth, width):
    torch.manual_seed(seed)
    layer, tokens = torch.nn.Linear(depth, width), torch.randn(3, count, depth)
    tokens[1], tokens[2] = 1000 * tokens[1].abs(), 0
    outputs = []
    for has_vnni in (False, True):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(int8, "_HAS_VNNI", has_vnni)
            outputs.append(int8.Int8Linear(layer)(tokens))
    assert torch.equal(*outputs)
    allowed = 0.03 * tokens.norm(dim=-1, keepdim=True) * layer.weight.norm(dim=1)
    assert ((outputs[0] - layer(tokens)).abs() <= allowed).all()


@needs_int8
def test_int8_vectors_are_near_the_exact_ones_and_are_cached_apart(models, monkeypatch):
    rounded = DualEncoder(str(models / "Siglip"))
    monkeypatch.setattr(int8, "AVAILABLE", False)
    exact = DualEncoder(str(models / "Siglip"))
    assert rounded.key.endswith("int8") and exact.key.endswith("float32")
    errors = (vectors(rounded) - vectors(exact)).norm(dim=-1)
    assert errors.min() > 0 and errors.max() < 0.05
    assert errors.max() < (vectors(exact) - vectors(exact).roll(1, 0)).norm(dim=-1).min() / 5


@pytest.mark.skipif(DEVICE.type != "cpu", reason="hide the GPU to run this")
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
