"""What `evaluate` returns, and its JSON."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from oven.evaluation.scores import STATUSES, Figure, TrackScores


class Slice(NamedTuple):
    """The scores of the rows that have one `value` in the respect `by`."""

    by: str  # source, kind, popularity, wording, visible or single
    value: str
    track: str
    scores: TrackScores


@dataclass(frozen=True)
class SplitScores:
    """The scores of val, test or the human set."""

    tracks: dict[str, TrackScores]  # those with predictions: entity and query, or human
    final: Figure | None  # only when both tracks have a score
    unpredicted: dict[str, int]  # the rows of each track that has no prediction at all
    missing: int  # rows of the scored tracks whose prediction is absent or empty, and so wrong
    missing_against: int | None  # the same for the second model
    slices: list[Slice]

    def to_json(self) -> dict[str, Any]:
        """The community scorer's keys, which are null where nothing was scored, then ours."""
        found: dict[str, Any] = {}
        for track in dict.fromkeys(("query", "entity", *self.tracks)):
            scores = self.tracks.get(track)
            found[f"{track}_result"] = scores and {s: _value(getattr(scores, s)) for s in STATUSES}
            found[f"{track}_score"] = scores and _value(scores.score)
        return {**found, "final_score": _value(self.final), **_plain(vars(self))}


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` returns."""

    splits: dict[str, SplitScores]  # of val, test and human, those that were scored
    left_out: int  # predictions for splits that were not asked for
    notes: list[str]  # why a slice is absent
    unanswered: dict[str, int] = field(default_factory=dict)  # rows of each file without answers
    unscorable: int = 0  # predictions for those rows
    key: str | None = None  # the file of the key, if the ids were blind

    @property
    def headline(self) -> str:
        """The split that the top level of the JSON describes."""
        return next(split for split in ("test", "val", "human") if split in self.splits)

    def to_json(self) -> dict[str, Any]:
        splits = {split: scores.to_json() for split, scores in self.splits.items()}
        top = {k: v for k, v in splits[self.headline].items() if k.endswith(("_result", "_score"))}
        rest = {"splits": splits, "left_out": self.left_out, "notes": self.notes}
        unscored = {"unanswered": self.unanswered, "unscorable": self.unscorable}
        return {"split": self.headline, **top, **rest, **unscored, "blind": self.key is not None}


def _value(figure: Figure | None) -> float | None:
    return figure.value if figure else None


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
