"""The linked rows as a few numbers each, and what their ids say: conflicts, and pins."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from oven.pipeline import pins
from oven.pipeline.plan import Plan
from oven.pipeline.runner.checkpoints import Summary, Task
from oven.pipeline.runner.shuffle import deal, gather
from oven.pipeline.splits.codes import FREE, KEPT, code
from oven.pipeline.splits.repeats import conflicting_ids
from oven.pipeline.stages import find_photos, link, survey
from oven.pipeline.stages.pinned_questions import hash_questions, with_pinned_questions
from oven.schemas.hashing import draw
from oven.schemas.qids import qid_number
from oven.schemas.reasons import Reason
from oven.storage.parquet import read_frame, write_frame

_BY_ID = ("place", "id", "image", "entity", "question", "mention")


def _folders(plan: Plan, kind: str, count: int) -> list[str]:
    return [f"{plan.scratch}/{kind}/{number}" for number in range(count)]


def _bundles(plan: Plan) -> list[str]:
    return _folders(plan, "candidates", len(survey.shares(plan).bundles))


def _pinned_bundles(plan: Plan) -> list[str]:
    return _folders(plan, "pinned", len(survey.shares(plan).pinned_bundles))


def _id_buckets(plan: Plan) -> list[str]:
    return _folders(plan, "ids", survey.shares(plan).buckets)


def tasks(plan: Plan) -> list[Task]:
    return [
        *(Task(folder, number_rows, (n,)) for n, folder in enumerate(_bundles(plan))),
        *(Task(folder, number_pinned, (n,)) for n, folder in enumerate(_pinned_bundles(plan))),
    ]


def id_tasks(plan: Plan) -> list[Task]:
    return [Task(folder, compare_ids, (n,)) for n, folder in enumerate(_id_buckets(plan))]


def rows_of(plan: Plan, bundle: int) -> pl.DataFrame:
    """A bundle's usable rows in order. `part` and `row` say where each was read.

    `earlier` is a pinned row's `image` in the pinned build.
    """
    rows = read_frame(f"{_bundles(plan)[bundle]}/rows")
    found = gather(_id_buckets(plan), "found", bundle).rename({"question": "kept_question"})
    rows = rows.join(found, on="place", how="left", maintain_order="left")
    return rows.with_columns(
        pl.col("reason").fill_null(KEPT),
        pl.col("pinned_side").fill_null(FREE),
        question=pl.coalesce("kept_question", "question"),
    ).drop("kept_question")


def held_out_of(plan: Plan, bundle: int) -> pl.Series:
    """The images that a bundle's sources hold out, also by records that are rejected."""
    return read_frame(f"{_bundles(plan)[bundle]}/held_out")["image"]


def pinned_photos_of(plan: Plan, bundle: int) -> pl.DataFrame:
    """Each `earlier` image with its `side`, and the `image` that it is today."""
    return read_frame(f"{_pinned_bundles(plan)[bundle]}/photos")


def pinned_homes(plan: Plan) -> pl.DataFrame:
    """Each pinned `entity` under today's QID, and its `home`."""
    found = [read_frame(f"{folder}/homes") for folder in _pinned_bundles(plan)]
    homes = pins.open_pins(plan.config.pin.splits).homes(found)
    if homes.is_empty():
        return homes
    moves = pl.concat(read_frame(f"{folder}/relinked") for folder in _id_buckets(plan))
    return pins.current_homes(homes, moves.unique(), plan.linking.kb_folder)


def number_rows(plan: Plan, folder: str, bundle: int) -> Summary:
    shares = survey.shares(plan)
    tables, held_out = zip(*_usable_rows(plan, shares.bundles[bundle]), strict=True)
    rows = pl.concat(tables)
    rows = rows.with_columns(
        place=survey.first_place(bundle) + np.arange(rows.height, dtype=np.uint64)
    )
    write_frame(f"{folder}/rows", rows)
    official = [survey.official_images(plan)] * (bundle == 0)
    write_frame(f"{folder}/held_out", pl.concat([*held_out, *official]).to_frame())
    deal(f"{folder}/by_id", rows.select(_BY_ID), "id", shares.buckets)
    return {}


def _usable_rows(plan: Plan, positions: list[int]) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
    """For each part, its usable rows, and the images that it holds out."""
    parts = plan.parts
    for source in dict.fromkeys(parts[position].source for position in positions):
        links = link.links_of(
            plan, source, "mention", "entity_id", "question", "questions", "refusal"
        )
        links = links.filter(pl.col("refusal").is_null())
        questions = hash_questions(links["questions"].explode().drop_nulls())
        choices = pl.col("questions").list.len()
        links = links.select(
            "mention",
            entity=qid_number(pl.col("entity_id")),
            choices=choices,
            first=choices.cum_sum() - choices,
            is_query=pl.col("question") != "",
        )
        for position in (n for n in positions if parts[n].source == source):
            columns = ("id", "photo", "mention", "slot", "held_out")
            rows = find_photos.located_rows(plan, parts[position], *columns)
            images = survey.images_in(plan, parts[position], rows["photo"])
            rows = rows.with_row_index("row").with_columns(images)
            held_out = rows.filter("held_out")["image"]
            rows = rows.filter(pl.col("problem").is_null())
            rows = rows.join(links, on="mention", maintain_order="left")
            # Chosen by the photo, so two labels of one kind get one question and are compared.
            luck = draw(rows["image"].to_numpy() + rows["slot"].to_numpy(), plan.config.seed, "ask")
            wording = (luck % rows["choices"].to_numpy()).astype(np.uint8)
            usable = rows.select(
                "row", "id", "image", "entity", "mention", "is_query",
                part=pl.lit(position, pl.UInt32),
                wording=wording,
                question=questions[rows["first"].to_numpy() + wording],
                is_finest=(pl.col("slot") == 0) & ~pl.col("is_query"),
            )  # fmt: skip
            yield usable, held_out


def number_pinned(plan: Plan, folder: str, bundle: int) -> Summary:
    shares = survey.shares(plan)
    rows = pins.open_pins(plan.config.pin.splits).rows(shares.pinned_bundles[bundle])
    rows = rows.with_columns(survey.images_of(rows["image"], survey.keys(plan)), earlier="image")
    write_frame(f"{folder}/photos", rows.select("image", "earlier", "side").unique())
    write_frame(f"{folder}/homes", rows.select("entity", home="side").unique())
    deal(f"{folder}/by_id", rows, "id", shares.buckets)
    return {}


def compare_ids(plan: Plan, folder: str, bucket: int) -> Summary:
    """Sends back only the rows that share their id: with a pinned row, or with each other."""
    rows = gather(_bundles(plan), "by_id", bucket)
    earlier = pins.ROWS.to_frame().with_columns(earlier="image")
    if senders := _pinned_bundles(plan):
        earlier = gather(senders, "by_id", bucket)
    names = ("image", "entity", "side", "question")
    pinned = rows.join(earlier.rename({name: f"pinned_{name}" for name in names}), on="id")
    relinked = pinned.select(entity="pinned_entity", now="entity").unique()
    write_frame(f"{folder}/relinked", relinked.filter(pl.col("entity") != pl.col("now")))

    pinned = with_pinned_questions(plan, pinned)
    has_changed = pl.col("misfit") | (pl.col("image") != pl.col("pinned_image"))
    found = pinned.select(
        "place", "earlier", "pinned_side", "pinned_question", "question",
        reason=pl.when(has_changed).then(code(Reason.PIN_CONFLICT)),
    )  # fmt: skip
    unchanged = rows.filter(~pl.col("place").is_in(found.drop_nulls("reason")["place"].implode()))
    conflicts = conflicting_ids(unchanged).select("place", reason=code(Reason.CONFLICTING_ID))
    survey.shares(plan).send_back(
        f"{folder}/found", found.update(conflicts, on="place", how="full")
    )
    return {}
