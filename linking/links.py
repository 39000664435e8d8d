"""What the linker says of a mention."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from oven.linking.search.names import IDENTIFIERS
from oven.schemas.output import LINK_SCHEMA
from oven.schemas.reasons import Reason

RUNNERS_UP = 3  # that a link keeps
# Of a mention with its link: a QID or an identifier says what it means, whatever its words are.
IS_IDENTIFIED = (
    (pl.col("given_id") != "")
    | pl.col("method").is_in(["given", *IDENTIFIERS]).fill_null(False)
    | pl.col("reason").eq_missing(Reason.UNKNOWN_ENTITY.value)
)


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


SCHEMA = pl.DataFrame(LINK_SCHEMA.empty_table()).select(Link._fields).schema


def links_frame(links: Sequence[Link]) -> pl.DataFrame:
    rows = [(*link[:-1], [option._asdict() for option in link.runners_up]) for link in links]
    return pl.DataFrame(rows, SCHEMA, orient="row")


def links_of(frame: pl.DataFrame) -> list[Link]:
    rows = frame.select(Link._fields).iter_rows()
    return [Link._make((*row, tuple(RunnerUp(**one) for one in others))) for *row, others in rows]


def replaced(
    links: pl.DataFrame, places: Sequence[int] | pl.Series, others: pl.DataFrame
) -> pl.DataFrame:
    """`links`, with the columns of `others` in these rows."""
    others = others.with_columns(place=pl.Series(places, dtype=pl.get_index_type()))
    return (
        links.with_row_index("place").update(others, on="place", include_nulls=True).drop("place")
    )
