"""Writing the output. Rows go to a shard by the range of their id, and are sorted in it."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
import pyarrow as pa

from oven.pipeline.plan import Plan, PlannedPart
from oven.pipeline.splits import KEPT, REASONS
from oven.pipeline.stages import link, locate, read, split
from oven.pipeline.tasks import Receipt, Task, receipt
from oven.schemas import output
from oven.schemas.errors import InputError
from oven.schemas.hashing import DATA_ID_PREFIX, GROUP_PREFIX, IMAGE_ID_PREFIX, format_ids
from oven.storage.inputs import sha256
from oven.storage.parquet import read_frame, write_output
from oven.storage.pieces import read_piece, write_pieces

ROWS_IN_A_SHARD = 250_000
_ROWS_IN_A_GROUP = 50_000
_REASON_NAMES = pl.Series([reason and reason.value for reason in REASONS], dtype=pl.String)
_FILE_STEMS = ["_".join(name.split("_")[:2]) for name in output.DATA_SPLITS]


def shard_names(plan: Plan) -> list[str]:
    sizes = dict.fromkeys(_FILE_STEMS, 0)
    for name, counts in receipt(split.folder_of(plan)).items():
        sizes[_FILE_STEMS[output.DATA_SPLITS.index(name)]] += counts["rows"]
    totals = {stem: math.ceil(size / ROWS_IN_A_SHARD) for stem, size in sizes.items()}
    return [f"{s}-{i:05}-of-{total:05}" for s, total in totals.items() for i in range(total)]


def sorted_folder(plan: Plan, part: PlannedPart) -> str:
    return f"{plan.scratch}/sort/{part.source}-{part.number}"


def sort_tasks(plan: Plan) -> list[Task]:
    parts = sorted(plan.parts, key=lambda part: -receipt(read.folder_of(plan, part))["records"])
    return [Task(sorted_folder(plan, part), sort_part, (part,)) for part in parts]


def sort_part(plan: Plan, folder: str, part: PlannedPart) -> Receipt:
    """Write a part's rejected rows, and its other rows in one piece for each shard."""
    rows = locate.located_rows(plan, part, "source_id", "id", "mention", "photo_key", "image")
    mentions = read_frame(f"{read.folder_of(plan, part)}/mentions.parquet", ["mention", "answer"])
    links = link.links_of(
        plan, part.source, "mention", "entity_id", "entity_text", "method", "confidence",
        "questions", "refusal",
    )  # fmt: skip
    mentions = mentions.join(links, on="mention", how="left")
    rows = rows.rename({"image": "image_uri"}).with_columns(source=pl.lit(part.source))
    rows = rows.join(
        mentions.with_row_index("place").select("mention", "place", "answer", "refusal"),
        on="mention",
        maintain_order="left",
    )
    verdicts = split.verdicts_of(plan, part)
    codes = np.full(rows.height, KEPT, np.uint8)
    codes[verdicts["row"].to_numpy()] = verdicts["reason"].to_numpy()
    rejected = rows.select(
        "source", "source_id", "answer",
        reason=pl.coalesce("problem", "refusal", _REASON_NAMES.gather(codes)),
    ).drop_nulls("reason")  # fmt: skip
    name = f"rejected/{part.source}-{part.number:05}-of-{len(plan.sources[part.source].parts):05}"
    in_order = rejected.sort("source_id", "answer", "reason")
    written = _write(plan, f"{name}.parquet", [in_order], output.REJECTED_SCHEMA)

    verdicts = verdicts.filter(pl.col("reason") == KEPT)
    kept = rows[verdicts["row"]].hstack(verdicts)
    shards = shard_names(plan)
    write_pieces(f"{folder}/rows", *_output_rows(kept, mentions, shards), len(shards))
    photos = kept.select(
        "image", "group", "held_out", "photo_key", "source", "image_uri",
        label=pl.when("is_finest").then("entity"),
        label_is_seen=~pl.Series(output.DATA_SPLITS).str.ends_with("unseen").gather(kept["split"]),
    )  # fmt: skip
    write_pieces(f"{folder}/photos", photos, _range(kept["image"], len(shards)), len(shards))
    reasons = dict(rejected["reason"].value_counts().rows())
    return {**written, "written": kept.height, "reasons": reasons}


def _output_rows(
    kept: pl.DataFrame, mentions: pl.DataFrame, shards: list[str]
) -> tuple[pl.DataFrame, np.ndarray]:
    """The rows with their text, and the number of each one's shard."""
    choices = mentions["questions"].list.len().fill_null(0)
    first = (choices.cum_sum() - choices).gather(kept["place"])
    linked = mentions.select(
        "entity_id", "entity_text", link_method="method", link_confidence="confidence"
    )
    rows = kept.select(
        "id", "image", "source", "source_id", "answer", "image_uri", "split",
        question=mentions["questions"].explode().drop_nulls().gather(first + kept["wording"]),
    ).hstack(linked[kept["place"]])  # fmt: skip
    stems = [name.partition("-")[0] for name in shards]
    starts = np.array([stems.index(stem) if stem in stems else 0 for stem in _FILE_STEMS])
    totals = np.array([stems.count(stem) for stem in _FILE_STEMS], np.uint64)
    which = kept["split"].to_numpy()
    return rows, starts[which] + _range(kept["id"], totals[which])


def _range(hashes: pl.Series, count: int | np.ndarray) -> np.ndarray:
    """Which of `count` equal ranges each hash falls in."""
    return np.asarray(((hashes.to_numpy() >> 32) * count) >> 32, np.int64)


def tasks(plan: Plan) -> list[Task]:
    shards = shard_names(plan)
    if not shards:
        reasons = Counter[str]()
        for part in plan.parts:
            reasons.update(receipt(sorted_folder(plan, part))["reasons"])
        listed = ", ".join(f"{reason} ({count:,})" for reason, count in reasons.most_common(5))
        raise InputError(f"Every record was rejected: {listed}. Check `kb` and the sources.")
    folder = f"{plan.scratch}/write"
    return [
        Task(f"{folder}/photos", write_photos, (len(shards),)),
        *(Task(f"{folder}/{name}", write_shard, (name, n)) for n, name in enumerate(shards)),
        Task(f"{folder}/links", write_links),
    ]


def _gather(plan: Plan, kind: str, number: int) -> pl.DataFrame:
    return pl.concat(read_piece(f"{sorted_folder(plan, p)}/{kind}", number) for p in plan.parts)


def write_shard(plan: Plan, folder: str, name: str, number: int) -> Receipt:
    rows = _gather(plan, "rows", number).sort("id")
    rows = rows.with_columns(
        data_id=format_ids(DATA_ID_PREFIX, rows["id"].to_numpy()),
        image_id=format_ids(IMAGE_ID_PREFIX, rows["image"].to_numpy()),
        data_split=pl.Series(output.DATA_SPLITS).gather(rows["split"]),
    )
    return _write(plan, f"data/{name}.parquet", [rows], output.ROW_SCHEMA)


def write_photos(plan: Plan, folder: str, pieces: int) -> Receipt:
    keys = split.joined_keys(plan).sort("key").group_by("image").agg(keys="key")

    def ranges() -> Iterator[pl.DataFrame]:
        for number in range(pieces):
            photos = (
                _gather(plan, "photos", number)
                .sort("image", "label_is_seen", "label", "source", "image_uri", nulls_last=True)
                .filter(pl.col("image").is_first_distinct())
                .join(keys, on="image", how="left", maintain_order="left")
            )
            yield photos.with_columns(
                image_id=format_ids(IMAGE_ID_PREFIX, photos["image"].to_numpy()),
                keys=pl.col("keys").fill_null(pl.concat_list("photo_key")),
                perceptual_hash=pl.lit(None, pl.String),
                group=format_ids(GROUP_PREFIX, photos["group"].to_numpy()),
                label_entity_id="Q" + pl.col("label").cast(pl.String),
            )

    return _write(plan, output.PHOTOS, ranges(), output.PHOTO_SCHEMA)


def write_links(plan: Plan, folder: str) -> Receipt:
    tables = (link.links_of(plan, source).sort(read.MENTION_COLUMNS) for source in plan.sources)
    return _write(plan, output.LINKS, tables, output.LINK_SCHEMA)


def _write(plan: Plan, name: str, frames: Iterable[pl.DataFrame], schema: pa.Schema) -> Receipt:
    groups = (group for frame in frames for group in frame.iter_slices(_ROWS_IN_A_GROUP))
    write_output(f"{plan.staged}/{name}", groups, schema)
    return {"outputs": {name: sha256(f"{plan.staged}/{name}")}}
