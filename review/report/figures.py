"""The report's numbers, from one pass over the shards."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from oven.dataset import Build
from oven.schemas import output
from oven.schemas.hashing import draw, hash_texts, parse_ids

BINS = 20
EXAMPLES_PER_SOURCE = 6
_ROWS = pl.col("rows").sum()


class Side(NamedTuple):
    rows: int
    entity_rows: int
    query_rows: int
    photos: int
    questions: int
    seen_entities: int
    seen_rows: int
    unseen_entities: int
    unseen_rows: int


class Rate(NamedTuple):
    """A share, with its 95% Wilson interval."""

    found: int
    among: int
    low: float
    high: float


@dataclass(frozen=True)
class Figures:
    """Only `sides` counts the human set, whose rows are copies of test rows."""

    sides: dict[str, Side]
    entities: pl.DataFrame  # entity_id, entity_text, unseen, rows; most rows first
    kinds: pl.DataFrame  # kind, entities, rows
    methods: list[tuple[str, int]]
    rows_by_confidence: list[int]
    linked_by_confidence: list[int]  # mentions
    declined_by_confidence: list[int]  # mentions whose best candidate was not taken
    examples: pl.DataFrame


def measure(build: Build) -> Figures:
    sides, counts, examples = {}, [], []
    for side in output.SIDES:
        if names := build.shards(side=side):
            sides[side], counted, drawn = _read_side(build, names)
            counts.append(counted)
            examples.append(drawn)
    if names := build.human_shards():
        sides["human"] = _read_side(build, names)[0]
    rows = pl.concat(counts)
    links = build.read(
        output.LINKS, ["source", "answer", "question", "kind", "entity_id", "confidence"]
    )
    mentions = links.select("entity_id", "confidence", bin=_bin("confidence"), rows=1)
    is_linked = pl.col("entity_id").is_not_null()
    return Figures(
        sides,
        rows.group_by("entity_id")
        .agg(pl.col("entity_text").min(), pl.col("unseen").any(), _ROWS)
        .sort(-pl.col("rows"), "entity_id"),
        _kinds(rows, links),
        rows.group_by("link_method").agg(_ROWS).sort(-pl.col("rows"), "link_method").rows(),
        _histogram(rows),
        _histogram(mentions.filter(is_linked)),
        _histogram(mentions.filter(~is_linked, pl.col("confidence") > 0)),
        _luckiest(pl.concat(examples)),
    )


def rate(found: int, among: int) -> Rate | None:
    if not among:
        return None
    z = 1.96
    spread = z * math.sqrt(found * (among - found) / among + z * z / 4)
    low, high = ((found + z * z / 2 + step) / (among + z * z) for step in (-spread, spread))
    return Rate(found, among, max(low, 0.0), min(high, 1.0))


def _read_side(build: Build, names: Iterable[str]) -> tuple[Side, pl.DataFrame, pl.DataFrame]:
    """A side's totals, its rows counted by label, and its candidates for the examples."""
    counted, photos, questions, drawn = [], [], [], []
    for name in names:
        shard = build.read(name, output.ROW_SCHEMA.names)
        label = ("data_split", "source", "answer", "entity_id", "entity_text", "link_method")
        groups = shard.group_by(*label, bin=_bin("link_confidence"))
        counted.append(groups.agg(rows=pl.len().cast(pl.Int64)))
        photos.append(pl.Series(parse_ids(shard["image_id"])))
        questions.append(pl.Series(hash_texts(shard["question"].unique())))
        luck = draw(parse_ids(shard["data_id"]), build.manifest.settings["seed"], "report")
        drawn.append(_luckiest(shard.with_columns(luck=luck)))
    split = pl.col("data_split")
    counts = pl.concat(counted).with_columns(
        unseen=split.str.ends_with("_unseen"), is_query=split.str.starts_with("query")
    )
    seen, unseen = counts.filter(unseen=False), counts.filter(unseen=True)
    side = Side(
        rows=_total(counts),
        entity_rows=_total(counts.filter(split.str.starts_with("entity"))),
        query_rows=_total(counts.filter("is_query")),
        photos=pl.concat(photos).n_unique(),
        questions=pl.concat(questions).n_unique(),
        seen_entities=seen["entity_id"].n_unique(),
        seen_rows=_total(seen),
        unseen_entities=unseen["entity_id"].n_unique(),
        unseen_rows=_total(unseen),
    )
    return side, counts, pl.concat(drawn)


def _total(counts: pl.DataFrame) -> int:
    return int(counts["rows"].sum())


def _luckiest(rows: pl.DataFrame) -> pl.DataFrame:
    """For each source, the rows with the lowest draws, no two of one entity."""
    luck = pl.col("luck")
    best = rows.filter(luck == luck.min().over("source", "entity_id"))
    return best.filter(luck.rank("ordinal").over("source") <= EXAMPLES_PER_SOURCE).sort("luck")


def _kinds(rows: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """A label's kind is the one that its source gave to the linker."""
    key = ["source", "answer", "entity_id"]
    labels = links.filter(pl.col("question") == "", pl.col("kind") != "")
    rows = rows.join(labels.group_by(key).agg(pl.col("kind").min()), on=key, how="left")
    kind = pl.when("is_query").then(pl.lit("(query track)")).otherwise("kind")
    return (
        rows.group_by(kind=kind.fill_null("(no kind given)"))
        .agg(pl.col("entity_id").n_unique().cast(pl.Int64).alias("entities"), _ROWS)
        .sort(-pl.col("entities"), "kind")
    )


def _bin(column: str) -> pl.Expr:
    # The nudge keeps a confidence that is on an edge in the bin above it.
    return (pl.col(column) * BINS + 1e-9).floor().clip(0, BINS - 1).cast(pl.UInt8)


def _histogram(counts: pl.DataFrame) -> list[int]:
    found = dict(counts.group_by("bin").agg(_ROWS).rows())
    return [found.get(number, 0) for number in range(BINS)]
