"""Reading what an earlier build, or OVEN's release, fixes for this one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from oven.dataset.build import Build, is_build, open_build
from oven.dataset.official import official_files, read_image_map, read_official
from oven.dataset.verifying import open_intact
from oven.linking import KnowledgeBase
from oven.linking.links import Link
from oven.pipeline.splits.pins import merged_homes
from oven.schemas import output
from oven.schemas.config import PinSettings
from oven.schemas.errors import InputError
from oven.schemas.hashing import fingerprint, parse_ids
from oven.schemas.output import LINK_KEY, SIDES, TRAIN
from oven.schemas.reasons import Reason
from oven.storage import files
from oven.storage.inputs import input_checksum
from oven.storage.parquet import read_row_groups

ROWS = pl.Schema(
    {
        "id": pl.UInt64,
        "image": pl.UInt64,
        "entity": pl.UInt32,
        "side": pl.UInt8,
        "question": pl.String,
    }
)
_HOMES = pl.Schema({"entity": pl.UInt32, "home": pl.UInt8})
_SIDE_NUMBER = pl.col("side").replace_strict(SIDES, range(3), return_dtype=pl.UInt8)
_ENTITY = pl.col("entity_id").str.slice(1).cast(pl.UInt32)


@dataclass(frozen=True)
class Pins:
    """`pin.splits`: a build, or the release's files, or nothing. It is read piece by piece."""

    build: Build | None = None
    annotations: Sequence[str] = ()
    image_map: str | None = None

    @property
    def shards(self) -> list[str]:
        return self.build.shards() if self.build else []

    @property
    def size(self) -> int:
        return sum(s.written for s in self.build.manifest.sources.values()) if self.build else 0

    def rows(self, shards: Sequence[str]) -> pl.DataFrame:
        """In the columns of `ROWS`."""
        assert self.build
        rows = pl.concat(self.build.read(name, output.ROW_SCHEMA.names[:6]) for name in shards)
        return rows.with_columns(side=pl.col("data_split").str.extract("_(train|val|test)")).select(
            id=parse_ids(rows["data_id"]),
            image=parse_ids(rows["image_id"]),
            entity=_ENTITY,
            side=_SIDE_NUMBER,
            question="question",
        )

    def _photos(self, *columns: str) -> Iterator[pl.DataFrame]:
        if self.build:
            yield from read_row_groups(f"{self.build.path}/{output.PHOTOS}", columns)

    def key_pairs(self) -> Iterator[pl.DataFrame]:
        for photos in self._photos("keys"):
            several = photos.filter(pl.col("keys").list.len() > 1)
            yield several.select(key="keys", same_as=pl.col("keys").list.first()).explode("key")

    def hashes(self) -> Iterator[pl.DataFrame]:
        for photos in map(pl.DataFrame.drop_nulls, self._photos("image_id", "perceptual_hash")):
            hashed = pl.col("perceptual_hash").str.decode("hex")
            yield photos.select(image=parse_ids(photos["image_id"]), hash=hashed)

    def homes(self, of_rows: Sequence[pl.DataFrame]) -> pl.DataFrame:
        """TRAIN for a SEEN `entity`, and an UNSEEN one's side. `of_rows` has a build's sides."""
        home = pl.when("unseen").then(_SIDE_NUMBER).otherwise(TRAIN).cast(pl.UInt8)
        official = read_official(self.annotations).select(entity=_ENTITY, home=home).drop_nulls()
        return merged_homes(pl.concat([_HOMES.to_frame(), official, *of_rows]))

    def official_paths(self) -> pl.Series | None:
        """Of the release's val and test photos."""
        if self.image_map is None:
            return None
        rows = read_official(self.annotations).filter(pl.col("side") != "train")
        evaluated = rows.select("image_id").unique()
        mapped = evaluated.join(read_image_map(self.image_map), on="image_id", how="left")
        if len(missing := mapped.filter(pl.col("path").is_null())["image_id"]):
            raise InputError(
                f"{self.image_map} lacks {len(missing):,} val and test photos, such as "
                f"{min(missing)}, so they could reach train. Download it again."
            )
        return mapped["path"]


def open_pins(paths: Sequence[str]) -> Pins:
    if pins_a_build(paths):
        return Pins(open_build(paths[0]))
    return Pins(None, *official_files(paths)) if paths else Pins()


def official_keys(paths: pl.Series) -> pl.Series:
    """Photos that sources share are known by their keys, even if the map's source is not built."""
    coco = paths.filter(paths.str.contains(r"(?:/|2014_)\d{12}\.jpg$"))
    found = {
        "coco": coco.str.extract(r"(?:/|2014_)0*([1-9]\d{0,6})\.jpg$"),
        "vg": paths.str.extract(r"(?:v7w_|VG_100K(?:_2)?/)(\d+)\.jpg$"),
    }
    return pl.concat(f"{kind}:" + numbers.drop_nulls() for kind, numbers in found.items())


def check_pins(settings: PinSettings) -> dict[str, str]:
    """A checksum for each thing that is pinned to, by a name that does not tell where it lies."""
    checksums = {}
    if settings.links:
        checksums["links"] = open_intact(settings.links, "pinned to").manifest.outputs[output.LINKS]
    if pins_a_build(settings.splits):
        checksums["splits"] = fingerprint(
            open_intact(settings.splits[0], "pinned to").manifest.outputs
        )
    elif settings.splits:
        annotations, image_map = official_files(settings.splits)
        checksums |= {files.name_of(path): input_checksum(path) for path in annotations}
        checksums |= {output.IMAGE_MAP: input_checksum(image_map)} if image_map else {}
    return checksums


def pins_a_build(paths: Sequence[str]) -> bool:
    return len(paths) == 1 and is_build(paths[0])


def current_homes(homes: pl.DataFrame, relinked: pl.DataFrame, kb_folder: str) -> pl.DataFrame:
    """The pinned homes under today's QIDs. `relinked` has pinned rows' `entity`, and theirs `now`.

    A QID was merged if the knowledge base says so, or if it is gone and its rows link elsewhere.
    An entity that is new takes the home of those whose rows it took over.
    """
    kb = KnowledgeBase(kb_folder)
    renamed = homes.with_columns(entity=kb.current_qids(homes["entity"]))
    moves = relinked.join(homes, on="entity")
    gone = ~np.isin(moves["entity"].to_numpy(), kb.qids)
    inherits = pl.lit(pl.Series(gone)) | ~pl.col("now").is_in(renamed["entity"].implode())
    return merged_homes(
        pl.concat([renamed, moves.filter(inherits).select(entity="now", home="home")])
    )


def pinned_links(path: str, source: str, kb: KnowledgeBase) -> pl.DataFrame:
    """A source's earlier links and drops, unless their entity is gone without an heir."""
    links = open_build(path).links().filter(source=source)
    kept = links.drop_nulls("entity_id")
    qids = kb.current_qids(kept.select(_ENTITY).to_series())
    numbers = [kb.number_of(qid) for qid in qids]
    titles = [None if number is None else kb.title(number) for number in numbers]
    kept = kept.with_columns(
        entity_id="Q" + qids.cast(pl.String), entity_text=pl.Series(titles, dtype=pl.String)
    )
    dropped = links.filter(pl.col("reason").is_in([Reason.DROPPED, Reason.DOUBTED_BY_AUDIT]))
    both = pl.concat([kept.drop_nulls("entity_text"), dropped])
    return both.select(*LINK_KEY[1:], *Link._fields).unique(LINK_KEY[1:], keep="none")
