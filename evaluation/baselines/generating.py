"""The baseline that writes an answer, which is then resolved among the candidates."""

import functools
import tempfile

import numpy as np
import polars as pl

from oven.evaluation.baselines.results import Guesses
from oven.evaluation.baselines.task import Task
from oven.evaluation.resolving import resolve
from oven.linking import subset_kb
from oven.schemas.hashing import fingerprint
from oven.storage.cache import cached_folder
from oven.storage.parquet import read_frame, write_frame
from oven.vision.answerer import Answerer
from oven.vision.pretrained import DEVICE
from oven.vision.progress import Progress

_BATCH = 16 if DEVICE.type == "cpu" else 64


def predict(task: Task, progress: Progress) -> Guesses:
    answers = task.scored.select("data_id", "question", prediction=_answers(task, progress))
    own, tables = task.entity_ids(np.arange(task.own)), []
    for size in progress.over("Resolving the answers", task.sizes):
        with tempfile.TemporaryDirectory() as folder:
            kb = task.kb
            if size < len(kb):
                kb = subset_kb(kb, own, size, f"{folder}/kb", task.settings.seed)
            tables.append(resolve(answers, kb, encoder=task.settings.linker_encoder))
    return Guesses(tables)


def _answers(task: Task, progress: Progress) -> pl.Series:
    """Each batch is kept in the cache, so a second run, or one that was killed, goes on."""
    answerer, rows, found = Answerer(task.settings.encoder), task.scored, []

    def fill(batch: pl.DataFrame, folder: str) -> None:
        asked = [(task.photo(row), row["question"]) for row in batch.iter_rows(named=True)]
        write_frame(f"{folder}/answers.parquet", pl.DataFrame({"text": answerer.answers(asked)}))

    title = f"Answering {rows.height:,} questions on {DEVICE}"
    for places in progress.batches(title, np.arange(rows.height), _BATCH):
        key = fingerprint(answerer.key, rows[places].select("photo", "question").rows())
        folder = cached_folder("answers", key, functools.partial(fill, rows[places]))
        found.append(read_frame(f"{folder}/answers.parquet")["text"])
    return pl.concat(found)
