"""The checks that compare rows of different files, each within one bucket where it can be.

A photo's group is worked out again: the written groups are joined wherever two of them share a
key, look alike, or show one scene by the audit's verdict. These ties are few.
"""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from oven.dataset.groups import group_by_looks, join_keys, repeated
from oven.dataset.verifying.faults import Fault, tally
from oven.dataset.verifying.reading import is_pinned
from oven.dataset.verifying.task import Outcome, Task
from oven.schemas import output
from oven.schemas.hashing import DATA_ID_PREFIX, IMAGE_ID_PREFIX
from oven.schemas.text import title_key


def _sharing(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    return rows.filter(repeated(rows[column].to_numpy()))


def check_entities(task: Task) -> None:
    """This holds a row for each entity and split, however many rows the entity has."""
    entities = functools.reduce(lambda a, b: pl.concat([a, b]).unique(), task.pieces("entities"))
    side = pl.col("side")
    trained, unseen = entities.filter(side=output.TRAIN), entities.filter("unseen")
    seen = entities.filter(side != output.TRAIN, ~pl.col("unseen"))
    val, test = unseen.filter(side=output.VAL), unseen.filter(side=output.TEST)
    for check, found, what in [
        ("unseen", unseen.join(trained, "entity_id", "semi"), "UNSEEN entities in train"),
        ("unseen", val.join(test, "entity_id", "semi"), "UNSEEN entities in both val and test"),
        ("seen", seen.join(trained, "entity_id", "anti"), "SEEN entities without a train row"),
    ]:
        task.report(check, found["entity_id"], what)
    if "relatives" in task.tables:
        _check_relatives(task, trained, unseen)
    task.write("homes", unseen.select(label=pl.col("entity_id").hash(), home=side).unique())


def _check_relatives(task: Task, trained: pl.DataFrame, unseen: pl.DataFrame) -> None:
    title, is_label = title_key(pl.col("entity_text")), pl.col("data_split").str.contains("^entity")
    namesakes = unseen.with_columns(title=title).join(trained.with_columns(title=title), "title")
    namesakes = namesakes.filter(pl.col("entity_id") != pl.col("entity_id_right"))
    shown = task.read("relatives").join(trained.filter(is_label), on="entity_id", how="semi")
    broader = unseen.filter(is_label).join(shown, left_on="entity_id", right_on="broader_id")
    for found, what in [
        (namesakes, "UNSEEN entities with the title of one in train"),
        (broader, "UNSEEN entities that train photos show under another label"),
    ]:
        task.report("unseen", found["entity_id"], what)


def check_ids_and_keys(task: Task, bucket: int) -> None:
    ids = _sharing(task.read("ids", bucket), "row")["row"]
    task.report_some("accounts", ids, "repeated data_ids", DATA_ID_PREFIX)
    shared = _sharing(task.read("keys", bucket), "key")
    if not is_pinned(task):
        task.report_some("sides", shared["image"], "photos that share a key", IMAGE_ID_PREFIX)
    _tie(task, shared["group"], shared.select(pl.col("group").min().over("key")).to_series())
    if "scenes" in task.tables:
        _tie_scenes(task, bucket)


def _tie_scenes(task: Task, bucket: int) -> None:
    """The two photos may lie in two buckets, so their groups are tied through their ids."""
    pairs = task.read("scenes")
    named = pl.concat(pairs.get_columns()).implode()
    photos = task.read("photos", bucket).filter(pl.col("image").is_in(named))
    _tie(task, photos["group"], photos["image"])
    if bucket == 0:
        _tie(task, pairs["image"], pairs["other"])


def find_look_alikes(task: Task) -> None:
    photos = task.read("hashes").sort("image")
    _tie(task, photos["group"], photos["group"].gather(group_by_looks(photos["hash"])))


def _tie(task: Task, groups: pl.Series, others: pl.Series) -> None:
    task.write("ties", pl.DataFrame({"key": groups, "same_as": others}).filter(groups != others))


def check_rows_of_photos(task: Task, bucket: int) -> None:
    rows, photos = task.read("rows", bucket), task.read("photos", bucket)
    duplicates = _sharing(rows, "triple")["row"]
    task.report_some("accounts", duplicates, "duplicate rows", DATA_ID_PREFIX)
    if task.build.manifest.format_version >= 2:
        found = _sharing(rows, "asked").filter(pl.col("entity").n_unique().over("asked") > 1)["row"]
        task.report_some(
            "accounts", found, "rows whose question has another answer", DATA_ID_PREFIX
        )
    if "human" in task.tables:  # a human row keeps the promises by being a test row
        copies = rows.select("human_copy").drop_nulls()
        strays = task.read("human", bucket).join(copies, on="human_copy", how="anti")
        task.report_some("sides", strays["data_id"], "human rows that copy no test row")

    placed = rows.select("image", "side").join(photos, on="image", how="left")
    astray = placed.join(task.read("homes"), on="label").filter(pl.col("side") != pl.col("home"))
    for check, wrong, what in [
        ("sides", placed.filter(pl.col("group").is_null()), f"photos missing from {output.PHOTOS}"),
        ("unseen", astray, "photos away from the side of their UNSEEN label"),
    ]:
        task.report_some(check, wrong["image"], what, IMAGE_ID_PREFIX)

    # A held-out photo holds its group out even when it has no row, and so no side.
    members = pl.concat([placed.drop_nulls("group"), photos.filter("held_out")], how="diagonal")
    joined = join_keys(task.read("ties"))
    group = pl.col("group").replace(joined["key"], joined["smallest"])
    task.write("groups", members.select("image", "side", "held_out", group), by="group")


def check_groups(task: Task, bucket: int) -> None:
    members = task.read("groups", bucket)
    side = pl.col("side")
    divided = _sharing(members, "group").filter((side.min() != side.max()).over("group"))
    trained = members.filter(side=output.TRAIN).join(members.filter("held_out"), "group", "semi")
    for check, found, what in [
        ("sides", divided.drop_nulls("side"), "photos on two sides"),
        ("held_out", trained, "photos in train"),
    ]:
        task.report_some(check, found["image"], what, IMAGE_ID_PREFIX)


def count_found(task: Task, bucket: int) -> None:
    for (check, what), found in task.read("found", bucket).group_by("check", "what"):
        task.outcome.tallies.append(tally(check, found["value"], what))


def account_faults(manifest: output.Manifest, outcomes: Sequence[Outcome]) -> Iterator[Fault]:
    written, rejected = Counter[str | None](), Counter[str | None]()
    for outcome in outcomes:
        for source, count in outcome.written:
            written[source] += count
        for source, count in outcome.rejected:
            rejected[source] += count
    for source in {*written, *rejected, *manifest.sources}:
        summary, held = manifest.sources.get(source or ""), (written[source], rejected[source])
        if summary is None:
            yield Fault("accounts", f"{source} has rows but is not in the manifest")
        elif (summary.written, summary.rejected, summary.read) != (*held, sum(held)):
            yield Fault(
                "accounts",
                f"{source}: {summary.read:,} records read, {summary.written:,} written and "
                f"{summary.rejected:,} rejected, but the files hold {held[0]:,} and {held[1]:,}",
            )
