"""The table of verdicts that `oven audit` writes and a later build reads."""

from enum import StrEnum

import pyarrow as pa

FORMAT_VERSION = 1
METHOD = "audit"  # the `link_method` of a link that a verdict made


class Check(StrEnum):
    LINK = "link"  # of a class, which `source`, `answer` and `context` name
    VISIBLE = "visible"  # of the row `data_id`, with its `image_id` and `linked_id`
    SINGLE = "single"  # likewise
    SCENE = "scene"  # of the photos `image_id` and `other_image_id`


class Verdict(StrEnum):
    # LINK. The first four decide the class's link, and the others change nothing.
    CONFIRM = "confirm"
    REPLACE = "replace"
    ADD = "add"  # where the linker abstained
    DROP = "drop"
    DOUBT = "doubt"  # of a shipped link, or of one that is not doubtful enough to drop
    UNDECIDED = "undecided"  # where the linker abstained, and the photos do not settle it
    # VISIBLE and SINGLE
    FLAG = "flag"
    PASS = "pass"
    # SCENE
    GROUP = "group"


ROW_CHECKS = (Check.VISIBLE, Check.SINGLE)
GIVING_A_LINK = (Verdict.CONFIRM, Verdict.REPLACE, Verdict.ADD)
DOUBTING_A_LINK = (Verdict.REPLACE, Verdict.DROP, Verdict.DOUBT)


def _text(*names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, pa.string()) for name in names]


VERDICT_SCHEMA = pa.schema(
    [
        *_text("check", "verdict"),
        ("confidence", pa.float64()),  # that the verdict is right
        *_text("reason", "source", "answer", "context", "data_id", "image_id", "other_image_id"),
        *_text("linked_id"),  # the entity that was audited, if there was one
        *_text("entity_id", "entity_text"),  # the one that the photos speak for
        *_text("model"),
        ("format_version", pa.int8()),  # a column, since tools that filter a table lose metadata
    ]
)
