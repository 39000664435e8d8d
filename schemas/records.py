"""What adapters emit, and what the linker reads of it."""

from typing import Literal, NamedTuple

import polars as pl

Track = Literal["entity", "query"]
SourceTrack = Track | Literal["both"]  # a record with a question is in the query track

MAX_TEXT_LENGTH = 2000
MAX_SLOTS = 8


class Mention(NamedTuple):
    """A label or an answer, with all that the linker may know about it."""

    text: str
    kind: str = ""
    context: str = ""  # a gloss, or any other words about the label
    question: str = ""  # query track only
    taxon_name: str = ""
    commons_category: str = ""
    wordnet30_id: str = ""  # an offset in WordNet 3.0, such as 02084071-n
    given_id: str = ""  # a QID that the source itself gives


RECORD_SCHEMA = pl.Schema(
    {
        "source_id": pl.String(),
        "slot": pl.UInt8(),  # which of the photo's labels this is; 0 is the finest
        "split": pl.String(),  # the source's own
        "image": pl.String(),  # the photo's path in the official layout
        "photo_key": pl.String(),  # such as coco:42
        "problem": pl.String(),  # why the adapter rejects the record, or null
        "answer": pl.String(),  # as the source gave it
        **dict.fromkeys(Mention._fields, pl.String()),
    }
)

# Two keys that name one photo.
KEY_PAIR_SCHEMA = pl.Schema({"key": pl.String(), "same_as": pl.String()})
