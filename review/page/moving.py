"""Moving through a list of things to decide."""

from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


class Move(msgspec.Struct, frozen=True):
    at: int = -1
    to: Literal["here", "next", "previous", "undecided"] = "undecided"
    source: str = ""
    show: Literal["all", "linked", "abstained", "decided", "sample"] = "all"


def arrive(move: Move, listed: Mask, decided: Mask) -> tuple[int | None, dict[str, Any]]:
    """Where a move ends, or None when nothing is left, and the counts to show there."""
    if move.show == "decided":
        listed = listed & decided
    seeks_work = move.to == "undecided" and move.show != "decided"
    stops = np.flatnonzero(listed & ~decided if seeks_work else listed)
    if move.to == "here" and 0 <= move.at < len(listed):
        at = move.at
    elif not len(stops):
        at = None
    elif move.to == "previous":
        at = int(stops[stops.searchsorted(move.at) - 1])
    else:  # past the end it comes round to what was skipped
        at = int(stops[stops.searchsorted(move.at, "right") % len(stops)])
    return at, {
        "total": int(listed.sum()),
        "decided": int((listed & decided).sum()),
        "position": None if at is None else int(listed[: at + 1].sum()),
    }
