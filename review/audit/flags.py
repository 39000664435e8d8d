"""What the two checks of single rows share."""

from collections.abc import Iterable

import polars as pl

from oven.dataset import Build
from oven.schemas.audit import Check, Verdict

FLAG_FROM = 0.5


def evaluation_queries(build: Build) -> pl.DataFrame:
    return pl.concat(build.rows("query", side) for side in ("val", "test"))


def flags(
    check: Check, rows: pl.DataFrame, doubts: Iterable[float], reasons: Iterable[str]
) -> pl.DataFrame:
    """A row's doubt is the probability that it has the fault."""
    doubt = pl.col("doubt")
    return rows.with_columns(doubt=pl.Series(doubts, dtype=pl.Float64)).select(
        "source",
        "data_id",
        "image_id",
        linked_id="entity_id",
        check=pl.lit(check.value),
        verdict=pl.when(doubt >= FLAG_FROM)
        .then(pl.lit(Verdict.FLAG.value))
        .otherwise(pl.lit(Verdict.PASS.value)),
        confidence=pl.max_horizontal(doubt, 1 - doubt),
        reason=pl.Series(reasons, dtype=pl.String),
    )
