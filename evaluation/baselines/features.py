"""Frozen features for both sides: a photo with its question, and a picture with its name."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from oven.evaluation.baselines.task import Places, Task
from oven.linking.kb.pictures import open_picture
from oven.schemas.hashing import hash_texts
from oven.storage import files
from oven.vision.embedding import Embedder
from oven.vision.pretrained import DEVICE
from oven.vision.progress import Progress

_PICTURES_TO_SAMPLE = 4096
_PROMPT = "a photo of "


class Pair(NamedTuple):
    picture: Tensor
    text: Tensor


Side = Callable[[Places], Pair]  # the features of some rows, or of some candidates


class Features:
    def __init__(self, task: Task, progress: Progress) -> None:
        self._task, self._embedder = task, Embedder(task.settings.encoder, progress)

    def of_rows(self, rows: pl.DataFrame) -> Side:
        def photo(place: int) -> Image.Image:
            return self._task.photo(rows.row(place, named=True))

        photos = self._embedder.pictures("photos", rows["photo"].to_numpy(), photo)
        questions = self._embedder.texts("questions", rows["question"])
        return lambda places: Pair(_tensor(photos.take(places)), _tensor(questions.take(places)))

    def of_candidates(self, photos: Tensor) -> Side:
        """`photos` are a sample of the rows', to scale the names that stand in for pictures."""
        task = self._task
        names = self._embedder.texts("names", _PROMPT + task.names(np.arange(len(task.qids))))

        def name_of(places: Places) -> Tensor:
            return _tensor(names.take(places))

        if not task.pictures:
            return lambda places: Pair(torch.zeros_like(name := name_of(places)), name)
        places, paths = np.array(list(task.pictures)), list(task.pictures.values())
        keys = hash_texts(pl.Series([f"{path} {files.stamp(path)}" for path in paths]))
        pictures = self._embedder.pictures(
            "entity pictures", keys, lambda n: open_picture(paths[n])
        )
        slots = np.full(len(task.qids), -1)
        slots[places] = np.arange(len(paths))
        first = places[:_PICTURES_TO_SAMPLE]
        as_picture = stand_in(photos, Pair(_tensor(pictures.take(slots[first])), name_of(first)))

        def take(places: Places) -> Pair:
            name, own = name_of(places), slots[places]
            shown = as_picture(name)
            if len(having := np.flatnonzero(own >= 0)):
                shown[having] = _tensor(pictures.take(own[having]))
            return Pair(shown, name)

        return take


def stand_in(photos: Tensor, entities: Pair) -> Callable[[Tensor], Tensor]:
    """Turns a name into a picture, whose cosines with photos have the mean and spread of real ones.

    A constant instead would lose to any entity whose picture is merely of the right kind.
    """
    of_pictures, of_names = (spread(photos, vectors) for vectors in entities)
    scale = of_pictures / of_names if of_names else 0
    mean_picture, mean_name = (vectors.mean(0) for vectors in entities)
    return lambda names: mean_picture + scale * (names - mean_name)


def spread(rows: Tensor, entities: Tensor) -> Tensor:
    """The standard deviation of a cosine over entities, averaged over rows."""
    return (rows @ entities.T).std(1, correction=0).mean()


def _tensor(vectors: NDArray[np.float32]) -> Tensor:
    return torch.from_numpy(vectors).to(DEVICE)
