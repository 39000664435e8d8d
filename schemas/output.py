"""The files of a finished build."""

from typing import Any, Literal

import pyarrow as pa
from pydantic import BaseModel

from oven.schemas.photos import PhotoLayout
from oven.schemas.records import SourceTrack, Track

# 2 added relatives, class photos, verdicts and notes, and promises more: see `dataset.verifying`.
FORMAT_VERSION = 2

MANIFEST = "manifest.json"
RUN = "run.json"
CARD = "README.md"
LINKS = "links.parquet"
PHOTOS = "photos.parquet"
RELATIVES = "relatives.parquet"
CLASS_PHOTOS = "class_photos.parquet"  # in a build with photos
AUDIT = "audit.parquet"  # in a build that was given verdicts
IMAGE_MAP = "ovenid2impath.csv"  # of the release

TRACKS: tuple[Track, ...] = ("entity", "query")
SIDES = ("train", "val", "test")
TRAIN, VAL, TEST = range(3)


def data_split(track: str, side: str, unseen: bool) -> str:
    if side == "train":
        return f"{track}_train"
    return f"{track}_{side}_{'unseen' if unseen else 'seen'}"


DATA_SPLITS = tuple(
    dict.fromkeys(data_split(t, s, u) for t in TRACKS for s in SIDES for u in (False, True))
)
HUMAN_SPLITS = ("human_seen", "human_unseen")


def _text(*names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, pa.string()) for name in names]


def _with_image(schema: pa.Schema) -> pa.Schema:
    """With this metadata, `datasets` decodes the column into pictures."""
    return schema.append(
        pa.field("image", pa.struct([("bytes", pa.binary()), ("path", pa.string())]))
    ).with_metadata({"huggingface": '{"info": {"features": {"image": {"_type": "Image"}}}}'})


ROW_SCHEMA = pa.schema(
    [
        *_text("data_id", "image_id", "question", "entity_id", "entity_text", "data_split"),
        *_text("source", "source_id", "answer", "image_uri", "link_method"),
        ("link_confidence", pa.float64()),
    ]
)
EMBEDDED_ROW_SCHEMA = _with_image(ROW_SCHEMA)
CLASS_KEY = ("source", "answer", "context")
CLASS_PHOTO_SCHEMA = pa.schema(_text(*CLASS_KEY, "image_id", "image_uri", "perceptual_hash"))
EMBEDDED_CLASS_PHOTO_SCHEMA = _with_image(CLASS_PHOTO_SCHEMA)
REJECTED_SCHEMA = pa.schema(_text("source", "source_id", "answer", "reason"))
RUNNER_UP = pa.struct([*_text("entity_id", "entity_text"), ("confidence", pa.float64())])
LINK_KEY = ("source", "answer", "question", "context")  # what finds a link in another build
LINK_SCHEMA = pa.schema(
    [
        *_text("source", "answer", "text", "kind", "context", "question"),
        ("records", pa.int64()),
        *_text("entity_id", "entity_text"),
        ("confidence", pa.float64()),
        *_text("method", "reason"),
        ("runners_up", pa.list_(RUNNER_UP)),
    ]
)
RELATIVE_SCHEMA = pa.schema(_text("entity_id", "entity_text", "broader_id", "broader_text"))
PHOTO_SCHEMA = pa.schema(
    [
        *_text("image_id"),
        ("keys", pa.list_(pa.string())),
        *_text("perceptual_hash", "group"),
        ("held_out", pa.bool_()),
        *_text("label_entity_id", "source", "image_uri"),
    ]
)


class SourceSummary(BaseModel):
    track: SourceTrack
    read: int
    written: int
    rejected: int
    reasons: dict[str, int]
    held_out: list[str]
    photos: PhotoLayout
    inputs: dict[str, str]  # path under the source's root: SHA-256


class SplitSummary(BaseModel):
    rows: int
    entities: int


class HumanSummary(BaseModel):
    """What people found in the test rows that they reviewed. The first three give the rates."""

    reviewed: int  # rows of this build with a decision, in the random sample
    wrong_link: int
    not_visible: int  # of those with a right link
    answer_in_question: int  # rewritten questions that tell the answer, which are left out
    rewritten: int
    outdated: int  # decisions on rows that are gone, left the test side, or have another entity
    flagged: int = 0  # rows that were reviewed only because the audit flagged them
    flagged_faulty: int = 0  # those with a wrong link or an entity that is not visible


class Manifest(BaseModel):
    """Holds nothing that depends on where, when or by which runner the build was made."""

    format: Literal["oven-pipeline build"]
    format_version: int
    settings: dict[str, Any]
    versions: dict[str, str]
    knowledge_base: dict[str, Any]
    linking_inputs: dict[str, str]  # checksums of the encoder and of the tables, where used
    unmatched_overrides: list[str]
    unchecked_links: int | None = None  # classes that are linked on the linker's word alone
    notes: list[str] = []  # what a reader should know about the inputs
    pinned_to: dict[str, str]  # checksums of `splits`, `links`, `human_review` or official files
    official_photos: dict[str, int]  # by source, the release's val and test photos kept from train
    sources: dict[str, SourceSummary]
    splits: dict[str, SplitSummary]
    human: HumanSummary | None = None
    outputs: dict[str, str]  # path in the build: SHA-256
