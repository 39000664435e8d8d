"""Sharing out the rows, and the few facts about photos that every later task needs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from oven.dataset.verdicts import SCENE_COLUMNS, scene_pairs
from oven.pipeline import pins
from oven.pipeline.photos.identity import Ties, find_ties, is_own, joined_groups
from oven.pipeline.plan import Plan, PlannedPart
from oven.pipeline.runner.checkpoints import Summary, Task, summary_of
from oven.pipeline.stages import read, screen
from oven.schemas.hashing import hash_texts
from oven.storage.parquet import compact, read_frame, write_frame
from oven.storage.pieces import write_pieces

ROWS_IN_A_BUNDLE = 1_000_000
ROWS_IN_A_BUCKET = 2_000_000
_INDEX_BITS = 32


@dataclass(frozen=True)
class Shares:
    """A bundle is a run of parts that one task handles. A bucket is a range of some key's hash.

    A row's `place` is its bundle's number, and then its own number within the bundle.
    """

    bundles: list[list[int]]  # of positions in `plan.parts`
    pinned_bundles: list[list[str]]  # of the pinned build's shards
    buckets: int

    def send_back(self, path: str, rows: pl.DataFrame) -> None:
        """Deal rows to the bundles that they came from."""
        bundle = (rows["place"].to_numpy() >> _INDEX_BITS).astype(np.int64)
        write_pieces(path, rows, bundle, len(self.bundles))


def first_place(bundle: int) -> int:
    return bundle << _INDEX_BITS


def _folder(plan: Plan) -> str:
    return f"{plan.scratch}/survey"


def tasks(plan: Plan) -> list[Task]:
    return [Task(_folder(plan), survey)]


def shares(plan: Plan) -> Shares:
    return Shares(**summary_of(_folder(plan))["shares"])


def official_counts(plan: Plan) -> dict[str, int]:
    """By source, how many of the release's val and test photos it has."""
    return dict(summary_of(_folder(plan))["official"])


def absent_scene_photos(plan: Plan) -> int:
    return int(summary_of(_folder(plan))["absent_scene_photos"])


def keys(plan: Plan) -> pl.DataFrame:
    """`screen.joined_keys` of all but the photos whose keys one of the users' parts knows alone."""
    return read_frame(f"{_folder(plan)}/keys")


def images_in(plan: Plan, part: PlannedPart, photos: pl.Series) -> pl.Series:
    """The `image` of each of a part's photos."""
    joined = read_frame(f"{_folder(plan)}/keys", ["photo", "image"])
    own = screen.keys_of(plan, part, "photo", "image").join(joined, on="photo", how="anti")
    return images_of(photos, pl.concat([joined, own]))


def families(plan: Plan) -> pl.DataFrame:
    """`image` and `group`, of photos that their names or the audit keep on one side."""
    return read_frame(f"{_folder(plan)}/families")


def official_images(plan: Plan) -> pl.Series:
    return read_frame(f"{_folder(plan)}/official")["image"]


def images_of(photos: pl.Series, joined: pl.DataFrame) -> pl.Series:
    return photos.replace(joined["photo"], joined["image"]).alias("image")


def survey(plan: Plan, folder: str) -> Summary:
    pinned, shared = pins.open_pins(plan.config.pin.splits), screen.shared_marks(plan)
    ties = find_ties(plan, screen.suspects(plan, shared))
    pairs = pl.concat([*_pairs_to_join(plan, ties, shared), *pinned.key_pairs()])
    joined = screen.joined_keys(pairs.unique()).drop("smallest")
    official, counts = _official_photos(plan, pinned.official_paths(), joined)

    def every_image() -> Iterator[pl.Series]:
        yield official
        yield from (pinned.rows([shard])["image"] for shard in pinned.shards)
        for part in plan.parts:
            yield images_of(read.rows_of(plan, part, "photo")["photo"], joined)

    write_frame(f"{folder}/keys", joined)
    scenes = _scenes(plan, joined)
    write_frame(f"{folder}/families", joined_groups(ties.families(joined, every_image()), scenes))
    write_frame(f"{folder}/official", official.to_frame())
    return {
        "shares": vars(_share_out(plan, pinned)),
        "official": counts,
        "absent_scene_photos": _count_absent(plan, pl.concat(scenes.get_columns()).unique()),
    }


def _scenes(plan: Plan, joined: pl.DataFrame) -> pl.DataFrame:
    """Pairs of `image` and `group`. An id is a key's hash, so it outlasts a smaller key."""
    if not plan.verdicts:
        return pl.DataFrame(schema={"image": pl.UInt64, "group": pl.UInt64})
    pairs = scene_pairs(read_frame(plan.verdicts, SCENE_COLUMNS))
    return pl.DataFrame(
        {"image": images_of(pairs["image"], joined), "group": images_of(pairs["other"], joined)}
    )


def _count_absent(plan: Plan, images: pl.Series) -> int:
    for part in plan.parts if len(images) else ():
        present = images_in(plan, part, read.rows_of(plan, part, "photo")["photo"])
        images = images.filter(~images.is_in(present.implode()))
    return len(images)


def _pairs_to_join(plan: Plan, ties: Ties, shared: pl.Series) -> Iterator[pl.DataFrame]:
    """All but those that matter to no other part. A pin may name any photo, so it needs all."""
    local, others = [], []
    for part in plan.parts:
        if is_own(plan, part) and not plan.config.pin.splits:
            local.append(part)
        else:
            others.append(read.pairs_of(plan, part))
    yield from (ties.same, *others)
    if local:
        named = (pl.Series(hash_texts(end)) for end in pl.concat([*ties, *others]))
        is_met = pl.col("photo").is_in(pl.concat([shared, *named]).implode()).any().over("image")
        for part in local:
            met = screen.keys_of(plan, part, "key", "smallest", "photo", "image").filter(is_met)
            yield compact(met.select("key", same_as="smallest"))


def _share_out(plan: Plan, pinned: pins.Pins) -> Shares:
    sizes = [summary_of(read.folder_of(plan, part))["records"] for part in plan.parts]
    bundles: list[list[int]] = []
    room = 0
    for position, size in enumerate(sizes):
        if size > room or not bundles:
            bundles.append([])
            room = ROWS_IN_A_BUNDLE
        bundles[-1].append(position)
        room -= size
    count = min(math.ceil(pinned.size / ROWS_IN_A_BUNDLE), len(pinned.shards))
    buckets = math.ceil((sum(sizes) + pinned.size) / ROWS_IN_A_BUCKET)
    return Shares(bundles, [pinned.shards[n::count] for n in range(count)], buckets)


def _official_photos(
    plan: Plan, paths: pl.Series | None, joined: pl.DataFrame
) -> tuple[pl.Series, dict[str, int]]:
    """The release's val and test photos, and how many of them each source has."""
    if paths is None:
        return pl.Series("image", dtype=pl.UInt64), {}
    found = [pl.Series("photo", hash_texts(pins.official_keys(paths)))]
    for source in plan.sources.values():
        name_of = source.adapter.photos.name_of
        listed = pl.DataFrame({"path": paths}).select(name_of(pl.col("path")))
        is_listed = name_of("/" + pl.col("image")).is_in(listed["path"].drop_nulls().implode())
        parts = (read.rows_of(plan, part, "image", "photo") for part in source.parts)
        found += [rows.filter(is_listed)["photo"] for rows in parts]
    images, counts = images_of(pl.concat(found), joined), {}
    for name, source in plan.sources.items():
        by_part = (images_of(read.rows_of(plan, p, "photo")["photo"], joined) for p in source.parts)
        shared = (own.filter(own.is_in(images.implode())) for own in by_part)
        counts[name] = pl.concat(shared).n_unique()
    return images, counts
