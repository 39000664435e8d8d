"""What a baseline is given: a build's rows, and the entities to choose from."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image

from oven.dataset import Build
from oven.dataset.photo_keys import photo_keys
from oven.evaluation.baselines.results import CandidateSet
from oven.evaluation.baselines.settings import Settings
from oven.linking import KnowledgeBase
from oven.linking.kb.pictures import find_pictures
from oven.linking.kb.subsets import drawing_order
from oven.schemas.errors import InputError
from oven.schemas.qids import qid_number

Places = NDArray[np.int64]  # in the candidate set

_COLUMNS = ["data_id", "image_id", "question", "entity_id", "data_split", "source", "image_uri"]


class Task:
    """The build's entities are the first `own` candidates, and every larger set begins alike."""

    def __init__(self, build: Build, kb: KnowledgeBase, settings: Settings) -> None:
        self.build, self.kb, self.settings = build, kb, settings
        held_out = [*build.shards(side="val"), *build.shards(side="test"), *build.human_shards()]
        if not held_out:
            raise InputError(f"{build.path} has no val or test rows to score.")
        if settings.trains and not (build.shards(side="train") and build.shards(side="val")):
            raise InputError(
                f"{settings.name} needs train and val rows, but {build.path} lacks one."
            )
        own = build.entity_ids().to_frame().select(qid_number(pl.first())).to_series()
        size = settings.candidates or len(kb)
        self.numbers = drawing_order(kb, own, size, settings.seed)  # in the knowledge base
        self.qids, self.own = kb.qids[self.numbers], len(own)
        smaller = [self.own, *(10**power for power in range(3, 8))] if settings.growing else []
        self.sizes = [*sorted({n for n in smaller if self.own <= n < size}), size]
        self.pictures = find_pictures(settings.pictures, self.qids) if settings.pictures else {}
        self.scored = self._rows(held_out)

    @functools.cached_property
    def train(self) -> pl.DataFrame:
        return self._rows(self.build.shards(side="train"))

    def _rows(self, shards: list[str]) -> pl.DataFrame:
        """With `answer`, the place of the right entity, and `photo`, a key for its pixels."""
        rows = pl.concat(self.build.read(name, _COLUMNS) for name in shards)
        places = np.arange(self.own)
        rows = rows.with_columns(
            answer=qid_number(pl.col("entity_id")).replace_strict(self.qids[places], places),
            photo=photo_keys(self.build, rows),
        )
        # Absent photos show before a model loads, and the opener's indexes fill on one thread.
        for row in rows.unique("source", keep="first").iter_rows(named=True):
            self.photo(row)
        return rows

    def photo(self, row: Mapping[str, Any]) -> Image.Image:
        return self.build.open_photo(row)

    def names(self, places: Places) -> pl.Series:
        return pl.Series(self.kb.columns["title"].take(self.numbers[places]))

    def entity_ids(self, places: Places) -> pl.Series:
        return "Q" + pl.Series(self.qids[places]).cast(pl.String)

    def describe(self, size: int) -> CandidateSet:
        return CandidateSet(
            entities=size,
            of_the_build=self.own,
            in_the_kb=len(self.kb),
            with_pictures=sum(place < size for place in self.pictures),
            seed=self.settings.seed,
            kb_fingerprint=self.kb.info.fingerprint,
        )
