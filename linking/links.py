"""What the linker says of a mention."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from oven.schemas.output import LINK_SCHEMA


class RunnerUp(NamedTuple):
    entity_id: str
    entity_text: str
    confidence: float


class Link(NamedTuple):
    """Either an entity and the method that found it, or the reason for abstaining."""

    entity_id: str | None = None
    entity_text: str | None = None
    confidence: float = 0.0
    method: str | None = None
    reason: str | None = None
    runners_up: tuple[RunnerUp, ...] = ()


def links_frame(links: Sequence[Link]) -> pl.DataFrame:
    schema = pl.DataFrame(LINK_SCHEMA.empty_table()).select(Link._fields).schema
    rows = [(*link[:-1], [option._asdict() for option in link.runners_up]) for link in links]
    return pl.DataFrame(rows, schema, orient="row")
