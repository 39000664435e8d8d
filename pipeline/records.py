"""What travels between the transforms that read, link and split: a reference to many records."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
import pyarrow as pa

from oven.pipeline.plan import Plan, PlannedPart
from oven.pipeline.runner.checkpoints import summary_of
from oven.pipeline.runner.handles import Handle, load_plan
from oven.pipeline.stages import find_photos, link, read
from oven.schemas.errors import InputError
from oven.schemas.hashing import fingerprint
from oven.schemas.reasons import Reason
from oven.storage import files
from oven.storage.parquet import read_frame, write_frame

LOST_RECORDS = (
    "A step must return each of its Records once, so that no row is lost. "
    "To leave rows out, return `records.reject(where, reason)`."
)
_MENTION = ("answer", "question", "kind", "context")
_LINK = ("entity_id", "entity_text", "confidence", "method")


@dataclasses.dataclass(frozen=True)
class Records:
    """One part of a source, such as one annotation file. Its rows stay in the work folder."""

    source: str
    part: int
    count: int
    is_linked: bool
    _plan: Handle = dataclasses.field(repr=False)
    _rejections: tuple[str, ...] = ()

    def to_arrow(self) -> pa.Table:
        """A row for each record, with `source_id`, `image_uri`, `held_out`, `answer`, `question`,
        `kind`, `context`, and the `reason` for which it is rejected so far, if any.

        Once linked, it also has `entity_id`, `entity_text`, `confidence` and `method`.
        """
        plan, part = self._open()
        columns = ("source_id", "image", "held_out", "mention")
        rows = find_photos.located_rows(plan, part, *columns, rejections=self._rejections)
        mentions = read_frame(f"{read.folder_of(plan, part)}/mentions.parquet")
        mentions = mentions.select("mention", *_MENTION)
        if self.is_linked:
            links = link.links_of(plan, self.source, "mention", *_LINK, "refusal")
            mentions = mentions.join(links, on="mention", how="left")
        rows = rows.join(mentions, on="mention", how="left", maintain_order="left")
        return rows.select(
            "source_id",
            pl.col("image").alias("image_uri"),
            "held_out",
            *_MENTION,
            *_LINK * self.is_linked,
            reason=pl.coalesce("problem", *["refusal"] * self.is_linked),
        ).to_arrow(compat_level=pl.CompatLevel.oldest())

    def reject(self, where: Any, reason: str) -> "Records":
        """These records, with some rejected. Return the result from your step.

        `where` has a boolean for each row of `to_arrow`, and null counts as false. `reason` is a
        word of yours, such as `too_dark`, under which the rows are listed in `rejected/`.
        """
        if not re.fullmatch(r"[a-z][a-z0-9_]*", reason):
            raise InputError(f"The reason '{reason}' must be a lower-case word, such as too_dark.")
        if reason in set(Reason):
            raise InputError(f"The build gives the reason '{reason}' itself. Choose another word.")
        chosen = pl.Series(where) if hasattr(where, "__len__") else None
        if chosen is None or chosen.dtype not in (pl.Boolean, pl.Null) or len(chosen) != self.count:
            raise InputError(f"`where` needs a boolean for each of the {self.count:,} records.")
        if not (chosen := chosen.cast(pl.Boolean)).any():
            return self
        plan, _ = self._open()
        path = f"{plan.run}/steps/{fingerprint(reason, self.count, chosen.arg_true().to_list())}"
        write_frame(path, pl.select(reason=pl.when(chosen).then(pl.lit(reason))))
        return dataclasses.replace(self, _rejections=(*self._rejections, path))

    def _open(self) -> tuple[Plan, PlannedPart]:
        plan: Plan = load_plan(self._plan)
        return plan, plan.sources[self.source].parts[self.part]


def all_records(handle: Handle, is_linked: bool) -> Iterator[Records]:
    plan: Plan = load_plan(handle)
    for part in plan.parts:
        count = summary_of(read.folder_of(plan, part))["records"]
        earlier = tuple(read.rejections_of(plan, part) if is_linked else ())
        yield Records(part.source, part.number, count, is_linked, handle, earlier)


def accept(handle: Handle, arrived: Sequence[object], is_linked: bool) -> None:
    """Make users' rejections count, provided that their step has lost no record."""
    plan: Plan = load_plan(handle)
    records = [each for each in arrived if isinstance(each, Records)]
    expected = sorted((part.source, part.number) for part in plan.parts)
    if len(records) < len(arrived) or sorted((r.source, r.part) for r in records) != expected:
        raise InputError(LOST_RECORDS)
    if is_linked and not all(each.is_linked for each in records):
        raise InputError("Give AssignSplits the Records that LinkMentions has given.")
    for each in records:
        folder = read.rejections_folder(*each._open())
        for number, path in enumerate(each._rejections):
            if not path.startswith(folder):  # or else it was accepted before linking
                files.copy(path, f"{folder}/{number:06}")
