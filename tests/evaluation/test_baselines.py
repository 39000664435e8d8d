"""These need PyTorch, and run with `make test-baselines`. No model is downloaded."""

import itertools
import json
import math
import os
import re
import shutil

import numpy as np
import polars as pl
import pytest
from helpers import oven, write_config
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")

from tiny_models import write_models

from oven.dataset import verify
from oven.evaluation import evaluate
from oven.evaluation.baselines import NAMES, Check, run_baseline, searching, training
from oven.evaluation.baselines.features import Features, Pair, stand_in
from oven.evaluation.baselines.models import FourWay, Fusion, Model, spreads
from oven.evaluation.baselines.ngrams import END, Dictionary, VisualNgrams
from oven.evaluation.baselines.settings import checked_settings
from oven.evaluation.baselines.task import Task
from oven.linking import open_kb, subset_kb
from oven.pipeline import build
from oven.schemas.errors import InputError
from oven.vision.answerer import Answerer
from oven.vision.dual_encoder import DualEncoder
from oven.vision.pretrained import DEVICE
from oven.vision.progress import Progress
from oven.vision.vectors import cached_vectors

pytestmark = pytest.mark.skipif(DEVICE.type != "cpu", reason="hide the GPU to run these")


def side(pictures, texts):
    both = [torch.as_tensor(np.float32(values)) for values in (pictures, texts)]
    return lambda places: Pair(*(values[places] for values in both))


def best(model, features, rows, count):
    qids = np.arange(count, dtype=np.uint32)
    return searching.best_candidates(model, features, rows, qids, [count], Progress())[0]


def test_the_four_way_score_of_a_worked_example():
    row = side([[1, 0]], [[0.6, 0.8]])([0])
    entities = side([[0.8, 0.6], [0, 1]], [[0, 1], [1, 0]])
    # Photo and picture, photo and name, question and picture, question and name:
    # 0.8, 0, 0.96, 0.8 for the first entity, and 0, 1, 0.8, 0.6 for the second.
    measured = spreads(row, entities([0, 1]))
    assert measured.tolist() == pytest.approx([0.4, 0.5, 0.08, 0.1])
    model = FourWay(entities, measured)
    scores = model.scores(model.queries(row), model.entities([0, 1]))
    assert scores.tolist() == [pytest.approx([2 + 0 + 12 / 4 + 8 / 4, 0 + 2 + 10 / 4 + 6 / 4])]
    model.weights.data = torch.tensor([1.0, 2, 3, 4])
    scores = model.scores(model.queries(row), model.entities([0, 1]))
    assert scores.tolist() == [pytest.approx([2 + 0 + 36 + 32, 0 + 4 + 30 + 24])]


def test_without_pictures_only_names_count():
    row, entities = side([[1, 0]], [[0, 1]])([0]), side([[0, 0], [0, 0]], [[0, 1], [1, 0]])
    model = FourWay(entities, spreads(row, entities([0, 1])))
    assert model.scores(model.queries(row), model.entities([0, 1])).tolist() == [[0.5, 2]]
    assert list(model.used_weights().values()) == [0, 1, 0, 0.25]


def test_a_name_stands_in_for_a_missing_picture_on_its_scale():
    """All photos and pictures lie in one cone and all names in another, as with CLIP."""
    random = np.random.default_rng(0)
    things, cones = torch.tensor(np.float32(unit(random, 50, 64))), torch.eye(64)[:2]
    photos, names = cones[0] + 0.8 * things, cones[1] + 0.1 * things
    shown = stand_in(photos, Pair(photos[:10], names[:10]))(names)
    assert torch.allclose(shown, photos, atol=1e-4)
    model = FourWay(side(shown, names), spreads(Pair(photos, 0 * photos), Pair(shown, names)))
    assert (best(model, side(photos, 0 * photos), np.arange(50), 50) == np.arange(50)).mean() > 0.95


def ngram_model(seen, candidates, odds=(), **options):
    """Every n-gram's exp(logit) is 1, but for those in `odds`."""
    dictionary = Dictionary(seen)
    names = lambda places: [candidates[place] for place in places]  # noqa: E731
    model = VisualNgrams(names, dictionary, torch.zeros(1), **options)
    for ngram, value in dict(odds).items():
        model.ngrams.bias.data[dictionary.numbers[tuple(ngram.split())]] = math.log(value)
    return model


# Words: red 4, car 2, and bus, end and unknown 1 each, of 9. After "red": car 3, bus 1, of 4.
SEEN, ODDS = ["Red car", "Red bus"], {"red": 4, "car": 2, "red car": 3}
RED, CAR, ONCE = 4 / 9, 2 / 9, 1 / 9
END_AFTER_ONE = 0.2 * 1 + 0.8 * ONCE
RED_CAR = [RED, 0.2 * 3 / 4 + 0.8 * CAR, 0.2 * 1 + 0.8 * END_AFTER_ONE]


@pytest.mark.parametrize(
    ("name", "probabilities"),
    [
        ("Red car", RED_CAR),
        ("red", [RED, 0.8 * ONCE]),  # a known context that the word never followed
        ("Bus car", [ONCE, 0.8 * CAR, END_AFTER_ONE]),  # "bus car" is no context, but "car" is
        ("Blue car", [ONCE, CAR, END_AFTER_ONE]),
        ("Red car red", [*RED_CAR[:2], 0.8 * 0.8 * RED, 0.8 * ONCE]),
    ],
)
def test_jelinek_mercer_probabilities_of_a_worked_example(name, probabilities):
    model = ngram_model(SEEN, [name], ODDS)
    score = model.scores(torch.zeros(1, 1), model.entities([0])).item()
    assert score == pytest.approx(np.log(probabilities).mean(), rel=1e-5)


def test_both_losses_of_the_worked_example():
    row = side([[0]], [[0]])([0])
    smoothed = ngram_model(SEEN, ["Red car"], ODDS).loss(row, [0])
    assert smoothed.item() == pytest.approx(-np.log(RED_CAR).sum())
    # Of a total of 17: red, car, end, red car, car end, red car end.
    naive = ngram_model(SEEN, ["Red car"], ODDS, naive=True).loss(row, [0])
    assert naive.item() == pytest.approx(-np.log(np.array([4, 2, 1, 3, 1, 1]) / 17).sum())


PHRASES = st.lists(st.sampled_from("abc"), max_size=7).map(" ".join)


@given(st.lists(PHRASES, min_size=1, max_size=5), PHRASES, st.integers(0, 99))
def test_the_next_words_probabilities_sum_to_one(seen, before, seed):
    dictionary, model = Dictionary(seen), ngram_model(seen, [])
    assert max(map(len, dictionary.numbers)) == min(5, 1 + max(len(n.split()) for n in seen))
    model.ngrams.bias.data.normal_(0, 3, generator=torch.Generator().manual_seed(seed))
    observed = model.observed(torch.zeros(1, 1))[:, 0].tolist()
    words = [ngram[0] for ngram in dictionary.numbers if len(ngram) == 1]
    context = dictionary.windows(before)[-1][:-1]
    terms = (term for word in words for term in dictionary.terms((*context, word)))
    assert END in words and sum(observed[n] * w for n, w in terms) == pytest.approx(1, abs=1e-5)


class Products(Model):
    def __init__(self, vectors):
        super().__init__()
        self.entities = lambda places: vectors[places]
        self.queries = lambda rows: rows.picture


@given(st.integers(0, 999), st.sets(st.integers(1, 40), min_size=1))
def test_search_in_blocks_is_exact_and_a_tie_goes_to_the_lowest_qid(seed, sizes):
    random, sizes = np.random.default_rng(seed), sorted(sizes)
    rows, vectors = random.integers(-1, 2, (11, 2)), random.integers(-1, 2, (40, 2))
    qids, model = np.uint32(random.permutation(40)), Products(torch.tensor(np.float32(vectors)))
    with pytest.MonkeyPatch.context() as patch:
        for name, size in {
            "ROWS_IN_A_PASS": 5,
            "ROWS_IN_A_BLOCK": 2,
            "CANDIDATES_IN_A_BLOCK": 7,
        }.items():
            patch.setattr(searching, name, size)
        features = side(rows, rows)
        found = searching.best_candidates(model, features, np.arange(11), qids, sizes, Progress())
    assert found.tolist() == [
        [(row @ vectors.T * 100 - qids)[:n].argmax() for row in rows] for n in sizes
    ]


def fit(model, features, answers, unseen, count, steps=200):
    """Train on the first half's SEEN rows, and check on the second half."""
    first, second = np.split(np.arange(len(answers)), 2)
    first = first[~unseen[answers[first]]]
    status = np.where(unseen[answers[second]], "entity_val_unseen", "entity_val_seen")
    val = pl.DataFrame({"answer": answers[second], "data_split": status})

    def validate(step):
        return training.check(step, val, best(model, features, second, count))

    rows = lambda places: features(first[places])  # noqa: E731
    curve = training.train(model, rows, answers[first], validate, steps, 0, Progress())
    assert validate(Check.best(curve).step) == Check.best(curve)  # the best weights were kept
    return curve


def unit(random, *shape):
    values = random.normal(size=shape)
    return values / np.linalg.norm(values, axis=-1, keepdims=True)


def test_clip2clip_learns_which_similarity_tells():
    random = np.random.default_rng(0)
    pictures, names, answers = unit(random, 40, 16), unit(random, 40, 16), np.arange(800) % 40
    rows = side(unit(random, 800, 16), pictures[answers] + 0.3 * unit(random, 800, 16))
    entities = side(pictures, names)
    model = FourWay(entities, spreads(rows(np.arange(800)), entities(np.arange(40))))
    curve = fit(model, rows, answers, np.arange(40) >= 20, 40)
    assert curve[0].harmonic_mean < 25 and Check.best(curve).harmonic_mean > 95
    weights = model.used_weights()
    assert max(weights, key=weights.get) == "question_picture"


def test_fusion_learns_to_let_the_question_choose():
    """The photo shows two entities, one in each half of its vector."""
    random = np.random.default_rng(0)
    halves, asked = unit(random, 4, 8), random.integers(0, 2, 1024)
    names = np.block([[halves, 0 * halves], [0 * halves, halves]])
    shown = random.integers(0, 4, (1024, 2))
    photos = np.hstack([halves[shown[:, 0]], halves[shown[:, 1]]]) / math.sqrt(2)
    answers = 4 * asked + shown[np.arange(1024), asked]
    torch.manual_seed(0)
    model = Fusion(side(0 * names, names), 16)
    model.learning_rate *= 10
    curve = fit(model, side(photos, unit(random, 2, 16)[asked]), answers, np.zeros(8, bool), 8)
    assert curve[0].seen < 65 and Check.best(curve).seen > 95


@pytest.mark.parametrize("naive", [False, True])
def test_ngrams_learn_to_name_unseen_pairs_of_seen_words(naive):
    random = np.random.default_rng(0)
    colours, things = "red blue green gold grey".split(), "car bus boat bike van".split()
    names = [f"{colour} {thing}" for colour, thing in itertools.product(colours, things)]
    answers, unseen = np.arange(1000) % 25, np.arange(25) % 6 == 0
    looks = unit(random, 2, 5, 32)
    photos = (looks[0, answers // 5] + looks[1, answers % 5] + 0.3 * unit(random, 1000, 32)) / 1.5
    dictionary = Dictionary(name for name, held in zip(names, unseen, strict=True) if not held)
    mean = torch.tensor(np.float32(photos.mean(0)))
    model = VisualNgrams(lambda places: [names[p] for p in places], dictionary, mean, naive)
    curve = fit(model, side(photos, photos), answers, unseen, 25)
    assert curve[0].accuracy < 10
    assert Check.best(curve).seen > 95 and Check.best(curve).unseen > 75


def test_training_stops_once_the_harmonic_mean_has_fallen_for_long():
    vectors = unit(np.random.default_rng(0), 4, 8)
    model, weights = FourWay(side(vectors, vectors), torch.ones(4)), {}

    def validate(step):
        weights[step] = model.weights.tolist()
        return Check(step, step, 0, 50 - abs(step - 3), step)

    curve = training.train(model, side(vectors, vectors), np.arange(4), validate, 40, 0, Progress())
    assert curve[-1].step == 13 and model.weights.tolist() == weights[3] != weights[13]


def test_the_validation_figure_is_the_scorers(demo_build):
    rows = demo_build.rows(side="val").with_columns(answer=0)
    guesses = np.arange(rows.height) % 2
    guessed = pl.when(pl.Series(guesses == 0)).then("entity_id")
    final = evaluate(demo_build, rows.select("data_id", pred_entity_id=guessed)).splits["val"].final
    assert (
        10 < final.value == pytest.approx(training.check(0, rows, guesses).harmonic_mean, abs=0.02)
    )


@given(st.lists(st.lists(st.integers(0, 20), min_size=1), max_size=4), st.integers(0, 7))
def test_a_vector_is_computed_once_even_after_a_torn_write(runs, torn):
    store, computed = os.urandom(8).hex(), []
    for keys in map(np.uint64, runs):

        def compute(new, keys=keys):
            computed.extend(keys[new])
            return (np.float32([[key, -1]]) for key in keys[new])

        vectors = cached_vectors(store, keys, compute)
        assert vectors.take(np.arange(len(keys))).tolist() == [[key, -1] for key in keys]
        for name in ("keys", "values"):
            with open(f"{os.path.dirname(vectors.path)}/{name}", "ab") as file:
                file.write(b"x" * torn)
    assert sorted(computed) == sorted({key for keys in runs for key in keys})


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return write_models(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="module")
def kb(demo_config, tmp_path_factory):
    path = tmp_path_factory.mktemp("kb") / "entities.csv"
    real = pl.read_csv(demo_config.parent / "entities.csv", infer_schema=False)
    made = [{"qid": f"Q{10**9 + n}", "title": f"Thing {n}"} for n in range(1200)]
    pl.concat([real, pl.DataFrame(made)], how="diagonal").write_csv(path)
    return path


@pytest.mark.parametrize("name", NAMES)
def test_each_baseline_from_the_command(name, demo_build, kb, models, tmp_path, capsys):
    own = {"clip": [], "generate": ["--linker-encoder", "none"]}.get(name, ["--steps", 6])
    model = models / ("Blip" if name == "generate" else "CLIP")
    command = ["baseline", name, demo_build.path, "--kb", kb, "--encoder", model, *own]
    command += ["--candidates", 1100, "--growing", "--out", tmp_path / "out"]
    assert oven(*command, "--json") == 0
    result, written = json.loads(capsys.readouterr().out), tmp_path / "out/predictions.jsonl"
    assert result == json.loads((tmp_path / "out/result.json").read_text())
    assert result["splits"] == evaluate(demo_build, written).to_json()["splits"]
    assert [scores["missing"] for scores in result["splits"].values()] == [0, 0]
    sizes = [one["candidates"]["entities"] for one in (*result["smaller_sets"], result)]
    assert sizes == [len(demo_build.entity_ids()), 1000, 1100]
    drawn = subset_kb(kb, demo_build.entity_ids(), 1100, tmp_path / "drawn")
    assert set(pl.read_ndjson(written)["pred_entity_id"]) <= {f"Q{qid}" for qid in drawn.qids}
    assert (tmp_path / "out/training.png").exists() == ("--steps" in own)

    before = written.read_bytes()
    with pytest.MonkeyPatch.context() as patch:  # all comes from the cache now
        for kind in (Answerer, DualEncoder):
            patch.delattr(kind, "model")
        assert oven(*command) == 0
    printed = capsys.readouterr().out
    assert "Candidates: 1,100 of" in printed and "UNSEEN" in printed and "Growing" in printed
    assert written.read_bytes() == before and verify(demo_build.path).ok


def test_pictures_are_used_however_they_are_named(demo_build, kb, models, tmp_path):
    """Each entity's picture is one of its test photos, so the two must have the same features."""
    shown = demo_build.rows("entity", "test").unique("entity_id", keep="first").sort("data_id")
    (tmp_path / "pictures/more").mkdir(parents=True)
    for number, row in enumerate(shown.iter_rows(named=True)):
        name = ("{}.png", "more/{}.PNG")[number % 2].format(row["entity_id"].lower())
        demo_build.open_photo(row).save(tmp_path / "pictures" / name)

    options = {"encoder": models / "CLIP", "pictures": tmp_path / "pictures"}
    options["candidates"] = len(demo_build.entity_ids())
    result = run_baseline("clip", demo_build, kb, out=tmp_path / "out", **options)
    assert result.candidates.with_pictures == shown.height and all(result.weights.values())

    task = Task(demo_build, open_kb(kb), checked_settings("clip", options))
    rows, features = task.scored.join(shown, on="data_id", how="semi"), Features(task, Progress())
    photos = features.of_rows(rows)(np.arange(rows.height)).picture
    pictures = features.of_candidates(photos)(rows["answer"].to_numpy()).picture
    assert torch.allclose(pictures, photos, atol=2e-3)
    assert not torch.allclose(pictures.roll(1, 0), photos, atol=2e-3)

    next((tmp_path / "pictures").glob("*.png")).write_text("not a picture")
    with pytest.raises(InputError, match=r"\.png: undecodable"):
        run_baseline("clip", demo_build, kb, out=tmp_path / "out", **options)


def test_an_answer_does_not_depend_on_its_batch(demo_build, models):
    answerer, rows = Answerer(str(models / "Blip")), demo_build.rows(side="val").head(12)
    asked = [(demo_build.open_photo(row), row["question"]) for row in rows.iter_rows(named=True)]
    together = answerer.answers(asked)
    assert len(set(together)) > 1 and together == [answerer.answers([one])[0] for one in asked]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("clip", {"candidates": 3}, "Choose one from"),
        ("clip", {"encoder": "Blip"}, "is a blip model"),
        ("generate", {"encoder": "CLIP"}, "no chat template"),
        ("clip", {"encoder": "absent"}, "has no config.json"),
        ("clip", {"pictures": "CLIP"}, "has no picture of a candidate"),
        ("clip", {"out": "CLIP"}, "not ours"),
    ],
)
def test_bad_options_are_named(name, options, message, demo_build, kb, models, tmp_path):
    options = {k: models / v if isinstance(v, str) else v for k, v in options.items()}
    with pytest.raises(InputError, match=re.escape(message)):
        run_baseline(name, demo_build, kb, **{"out": tmp_path / "out", **options})


def test_absent_photos_and_output_inside_the_build(inputs, kb):
    built = build(write_config(inputs, ["food101"], 'images = "skip"'), inputs / "out", workers=1)
    with pytest.raises(InputError, match="inside the build"):
        run_baseline("clip", built, kb, out=inputs / "out/clip")
    shutil.rmtree(inputs / "food101")
    with pytest.raises(InputError, match="Say where the photos are"):
        run_baseline("clip", built, kb)
