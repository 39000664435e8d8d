"""Training on frozen features, which stops on the validation harmonic mean."""

import copy
import math
import statistics
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
import torch

from oven.evaluation.baselines.features import Side
from oven.evaluation.baselines.models import Model
from oven.evaluation.baselines.results import Check
from oven.evaluation.baselines.task import Places
from oven.vision.progress import Progress

_BATCH = 256
_FEWEST_STEPS, _EPOCHS = 200, 4
_CHECKS, _PATIENCE = 40, 10


def default_steps(rows: int) -> int:
    return max(_FEWEST_STEPS, _EPOCHS * rows // _BATCH)


def train(
    model: Model,
    features: Side,
    answers: Places,
    validate: Callable[[int], Check],
    steps: int,
    seed: int,
    progress: Progress,
) -> list[Check]:
    """Leaves the model as it was at its best check, which may be the one before any step."""
    optimizer = torch.optim.Adam(model.parameters(), model.learning_rate)
    batches, between = _batches(len(answers), seed), math.ceil(steps / _CHECKS)
    curve, kept = [validate(0)], copy.deepcopy(model.state_dict())
    for step in progress.over(f"Training on {len(answers):,} rows", range(1, steps + 1)):
        batch = next(batches)
        optimizer.zero_grad()
        model.loss(features(batch), answers[batch]).backward()
        optimizer.step()
        if step % between == 0 or step == steps:
            curve.append(validate(step))
            if (best := Check.best(curve)).step == step:
                kept = copy.deepcopy(model.state_dict())
            elif step - best.step >= _PATIENCE * between:
                break
    model.load_state_dict(kept)
    return curve


def _batches(count: int, seed: int) -> Iterator[Places]:
    random = np.random.default_rng(seed)
    while True:
        yield from np.array_split(random.permutation(count), math.ceil(count / _BATCH))


def check(step: int, rows: pl.DataFrame, guesses: Places) -> Check:
    """`rows` has `answer` and `data_split`. As in the scorer, each part counts alike."""
    rows = rows.select("data_split", right=100.0 * (pl.col("answer") == guesses))
    unseen, right = pl.col("data_split").str.ends_with("unseen"), pl.col("right")
    parts = rows.group_by("data_split").agg(right.mean())["right"].sort()
    means = rows.select(
        seen=right.filter(~unseen).mean(), unseen=right.filter(unseen).mean(), all=right.mean()
    )
    seen_mean, unseen_mean, accuracy = means.row(0)
    return Check(step, seen_mean, unseen_mean, statistics.harmonic_mean(parts), accuracy)
