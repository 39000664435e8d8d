"""Classes of one source that have one entity, and that a build therefore cannot tell apart."""

import polars as pl


def shared_entities(links: pl.DataFrame) -> pl.DataFrame:
    """`source`, `entity_id`, `entity_text` and `classes`, the largest group of a source first."""
    return (
        links.filter(pl.col("entity_id").is_not_null(), question="")
        .group_by("source", "entity_id", "entity_text")
        .agg(classes=pl.col("answer").unique().sort())
        .filter(pl.col("classes").list.len() > 1)
        .sort("source", -pl.col("classes").list.len().cast(int), "entity_text", "entity_id")
    )
