"""Dealing the rows out to the shards, which are ranges of `data_id`."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl

from oven.pipeline.ordering import in_order
from oven.pipeline.plan import Plan, PlannedPart
from oven.pipeline.runner.checkpoints import Summary, Task, summary_of
from oven.pipeline.runner.shuffle import range_of
from oven.pipeline.splits.codes import IS_KEPT, KEPT, REASONS
from oven.pipeline.stages import find_photos, group_photos, hash_photos, link, read, screen, survey
from oven.pipeline.stages.group_photos import FINAL
from oven.schemas import output
from oven.storage.parquet import read_frame, write_output
from oven.storage.pieces import write_pieces

ROWS_IN_A_SHARD = {"skip": 250_000, "reference": 250_000, "embed": 4000}
WRITTEN = ""  # in place of a reason
_PHOTOS_IN_A_PIECE = 250_000
_IN_A_SHARD = (
    "id", "published", "split", "question", "entity_id", "entity_text", "source", "source_id",
    "answer", "image_uri", "link_method", "link_confidence",
)  # fmt: skip
_REASON_NAMES = pl.Series([reason and reason.value for reason in REASONS], dtype=pl.String)
_STEMS = ["_".join(name.split("_")[:2]) for name in output.DATA_SPLITS]
_IS_SEEN = ~pl.Series(output.DATA_SPLITS).str.ends_with("unseen")


class Layout(NamedTuple):
    stems: list[str]  # one a shard, such as entity_train
    photo_pieces: int


def layout(plan: Plan) -> Layout:
    sizes = dict.fromkeys(_STEMS, 0)
    for name, counts in FINAL.counts(plan).items():
        sizes[_STEMS[output.DATA_SPLITS.index(name)]] += counts["rows"]
    limit = ROWS_IN_A_SHARD[plan.config.images]
    stems = [stem for stem, size in sizes.items() for _ in range(math.ceil(size / limit))]
    photos = sum(sizes.values()) + group_photos.hashed_count(plan) + 1
    return Layout(stems, math.ceil(photos / _PHOTOS_IN_A_PIECE))


def folders(plan: Plan) -> list[str]:
    return [f"{plan.scratch}/partition/{n}" for n in range(len(survey.shares(plan).bundles))]


def tasks(plan: Plan) -> list[Task]:
    shards = layout(plan)
    return [Task(folder, partition, (n, shards)) for n, folder in enumerate(folders(plan))]


def by_source(plan: Plan) -> dict[str, Counter[str]]:
    """How many records each source has under each reason, and under `WRITTEN`."""
    totals: dict[str, Counter[str]] = {name: Counter() for name in plan.sources}
    for folder in folders(plan):
        for source, counts in summary_of(folder)["counts"].items():
            totals[source].update(counts)
    return totals


def partition(plan: Plan, folder: str, bundle: int, shards: Layout) -> Summary:
    """Write a bundle's rejected rows, and its other rows in one piece for each shard."""
    verdicts, parts, tables = FINAL.verdicts(plan, bundle), plan.parts, []
    outputs, counts = {}, defaultdict[str, Counter[str]](Counter)
    for position in survey.shares(plan).bundles[bundle]:
        part = parts[position]
        kept, rejected = _kept_and_rejected(plan, part, verdicts.filter(part=position))
        total = len(plan.sources[part.source].parts)
        name = f"rejected/{part.source}-{part.number:05}-of-{total:05}.parquet"
        outputs[name] = write_output(f"{plan.staged}/{name}", [rejected], output.REJECTED_SCHEMA)
        counts[part.source].update(dict(rejected["reason"].value_counts().rows()))
        counts[part.source][WRITTEN] += kept.height
        tables.append(screen.with_keys(plan, part, kept))
    kept = pl.concat(tables)
    rows = kept.select(_IN_A_SHARD)
    if plan.config.images == "embed":  # which checks that each photo is still the one hashed
        hashes = hash_photos.results_for(plan, rows.select("source", uri="image_uri"))
        hashes = hashes.select("source", "hash", image_uri="uri").unique(["source", "image_uri"])
        rows = rows.join(hashes, on=["source", "image_uri"], how="left")
    write_pieces(f"{folder}/rows", rows, _shards(rows, shards.stems), len(shards.stems))
    photos = kept.select(
        "published", "image", "group", "held_out", "photo_key", "keys", "source", "image_uri",
        label=pl.when("is_finest").then("entity"),
        label_is_seen=_IS_SEEN.gather(kept["split"]),
    )  # fmt: skip
    pieces = shards.photo_pieces
    write_pieces(f"{folder}/photos", photos, range_of(kept["published"], pieces), pieces)
    return {"outputs": outputs, "counts": counts}


def _kept_and_rejected(
    plan: Plan, part: PlannedPart, verdicts: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    links = link.links_of(
        plan, part.source, "mention", "entity_id", "entity_text", "method", "confidence",
        "questions", "refusal",
    )  # fmt: skip
    mentions = read_frame(f"{read.folder_of(plan, part)}/mentions.parquet", ["mention", "answer"])
    mentions = mentions.join(links, on="mention", how="left")
    places = mentions.with_row_index("place").select("mention", "place", "answer", "refusal")
    rows = (
        find_photos.located_rows(plan, part, "source_id", "id", "mention", "photo_key", "image")
        .rename({"image": "image_uri"})
        .with_columns(source=pl.lit(part.source))
        .join(places, on="mention", maintain_order="left")
    )
    codes = np.full(rows.height, KEPT, np.uint8)
    codes[verdicts["row"].to_numpy()] = verdicts["reason"].to_numpy()
    reason = pl.coalesce("problem", "refusal", _REASON_NAMES.gather(codes))
    rejected = rows.select("source", "source_id", "answer", reason=reason).drop_nulls("reason")
    verdicts = verdicts.filter(IS_KEPT).drop("id", "mention", "place", "question")
    kept = _with_text(rows[verdicts["row"]].hstack(verdicts), mentions)
    return kept, in_order(rejected, "source_id", "answer", "reason")


def _with_text(kept: pl.DataFrame, mentions: pl.DataFrame) -> pl.DataFrame:
    choices = mentions["questions"].list.len().fill_null(0)
    first = (choices.cum_sum() - choices).gather(kept["place"])
    linked = mentions.select(
        "entity_id", "entity_text", link_method="method", link_confidence="confidence"
    )
    drawn = mentions["questions"].explode().drop_nulls().gather(first + kept["wording"])
    asked = kept.with_columns(question=pl.col("pinned_question").fill_null(drawn))
    return asked.hstack(linked[kept["place"]])


def _shards(kept: pl.DataFrame, stems: list[str]) -> np.ndarray:
    starts = np.array([stems.index(stem) if stem in stems else 0 for stem in _STEMS])
    totals = np.array([stems.count(stem) for stem in _STEMS], np.uint64)
    which = kept["split"].to_numpy()
    return np.asarray(starts[which] + range_of(kept["id"], totals[which]))
