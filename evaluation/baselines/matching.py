"""The four baselines that score candidates from frozen features."""

import numpy as np
import polars as pl
import torch

from oven.evaluation.baselines import training
from oven.evaluation.baselines.features import Features, Side
from oven.evaluation.baselines.models import FourWay, Fusion, Model, spreads
from oven.evaluation.baselines.ngrams import Dictionary, VisualNgrams
from oven.evaluation.baselines.results import Check, Guesses
from oven.evaluation.baselines.searching import best_candidates
from oven.evaluation.baselines.task import Places, Task
from oven.vision.pretrained import DEVICE
from oven.vision.progress import Progress

_SAMPLE = 2048  # for a mean or a spread
_VALIDATION_ROWS_IN_A_PART, _VALIDATION_CANDIDATES = 5000, 50_000


def predict(task: Task, progress: Progress) -> Guesses:
    features, curve = Features(task, progress), []
    scored = features.of_rows(task.scored)
    train = features.of_rows(task.train) if task.settings.trains else None
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(task.settings.seed)
        model = _model(task, features, scored, train).to(DEVICE)
    if train:
        curve = _train(task, model, train, scored, progress)
    rows = np.arange(task.scored.height)
    best = best_candidates(model, scored, rows, task.qids, task.sizes, progress)
    tables = [
        task.scored.select(
            "data_id", pred_entity_id=task.entity_ids(places), pred_entity_text=task.names(places)
        )
        for places in best
    ]
    return Guesses(tables, curve, model.used_weights() if isinstance(model, FourWay) else None)


def _model(task: Task, features: Features, scored: Side, train: Side | None) -> Model:
    settings = task.settings
    sample = train(_sample(task.train.height)) if train else scored(_sample(task.scored.height))
    if settings.name == "visual-ngrams":
        return VisualNgrams(
            lambda places: task.names(places).to_list(),
            Dictionary(task.names(task.train["answer"].unique().to_numpy())),
            sample.picture.mean(0),
            naive=settings.ngram_loss == "naive",
        )
    candidates = features.of_candidates(sample.picture)
    if settings.name == "clip-fusion":
        return Fusion(candidates, sample.text.shape[1])
    return FourWay(candidates, spreads(sample, candidates(_sample(task.own))))


def _sample(count: int) -> Places:
    return np.linspace(0, count - 1, min(count, _SAMPLE)).astype(np.int64)


def _train(task: Task, model: Model, train: Side, scored: Side, progress: Progress) -> list[Check]:
    val = task.scored.with_row_index().filter(
        pl.col("data_split").str.contains("_val_"),
        pl.int_range(pl.len()).over("data_split") < _VALIDATION_ROWS_IN_A_PART,
    )
    rows = val["index"].cast(pl.Int64).to_numpy()
    size = min(len(task.qids), max(task.own, _VALIDATION_CANDIDATES))

    def validate(step: int) -> Check:
        (guesses,) = best_candidates(model, scored, rows, task.qids, [size], Progress())
        return training.check(step, val, guesses)

    steps = task.settings.steps or training.default_steps(task.train.height)
    answers = task.train["answer"].to_numpy()
    return training.train(model, train, answers, validate, steps, task.settings.seed, progress)
