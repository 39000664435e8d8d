"""Where the records went, from the manifest's counts."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from oven.schemas.output import SourceSummary
from oven.schemas.reasons import Reason

STEPS: dict[str, dict[Reason, str]] = {
    "Unusable record": {
        Reason.MALFORMED: "lacks a field, or has one of the wrong type",
        Reason.NOT_A_PHOTO: "names some other file",
        Reason.UNKNOWN_CLASS: "its class is not in the class list",
        Reason.CLASS_NOT_LISTED: "its class is not in the classes setting",
        Reason.UNKNOWN_PHOTO: "its photo is not in the source's list",
        Reason.NO_ANSWER: "has no answer",
        Reason.NO_AGREEMENT: "too few votes for one answer",
        Reason.TOO_LONG: "its text is too long",
    },
    "No usable photo": {
        Reason.MISSING_IMAGE: "the photo was not found",
        Reason.UNDECODABLE_IMAGE: "the photo cannot be decoded",
        Reason.IMAGE_TOO_LARGE: "the photo has too many pixels",
    },
    "Answer is no entity": {
        Reason.YES_NO: "yes or no",
        Reason.NUMBER: "a number",
        Reason.COLOUR: "a colour",
        Reason.TIME: "a time",
        Reason.POSITION: "a position",
        Reason.ACTION: "an action",
        Reason.EXPLANATION: "an explanation",
        Reason.DESCRIPTION: "a description",
        Reason.SEVERAL_THINGS: "several things",
        Reason.WRITTEN_TEXT: "text read from the photo",
        Reason.OUTSIDE_KNOWLEDGE: "something that the photo does not show",
    },
    "Not linked": {
        Reason.DROPPED: "dropped by an override",
        Reason.DOUBTED_BY_AUDIT: "its class's photos speak against its link",
        Reason.BLOCKED: "on the blocklist",
        Reason.UNKNOWN_ENTITY: "its QID is not in the knowledge base",
        Reason.NO_ARTICLE: "Wikipedia has no article on its class",
        Reason.ARTICLE_NOT_IN_KB: "its class's article is not in the knowledge base",
        Reason.AMBIGUOUS_TITLE: "several entities have its class's title",
        Reason.NO_MATCH: "no candidate",
        Reason.LOW_CONFIDENCE: "no sure candidate",
        Reason.ONLY_BROADER: "only a more general candidate",
    },
    "Split rules and caps": {
        Reason.ANSWER_IN_QUESTION: "the question holds its answer",
        Reason.CONFLICTING_ID: "shares its id with another record",
        Reason.DUPLICATE: "repeats a photo, question and entity",
        Reason.SEVERAL_ANSWERS: "its question has another answer on this photo",
        Reason.PIN_CONFLICT: "its pinned side would break a promise",
        Reason.UNSEEN_IN_TRAIN: "UNSEEN, on a train photo",
        Reason.UNSEEN_SIDE_CONFLICT: "UNSEEN, on a photo of the other side",
        Reason.RELATIVE_IN_TRAIN: "UNSEEN, but train shows it under another label",
        Reason.OVER_CAP: "over its entity's cap",
        Reason.SEEN_WITHOUT_TRAIN: "SEEN, but its entity has no train row",
    },
}


class Step(NamedTuple):
    name: str
    colour: int
    lost: int
    left: int  # after this step
    reasons: list[tuple[str, str, int]]  # name, meaning and records, commonest first


def flow(sources: Iterable[SourceSummary]) -> list[Step]:
    """The steps that lost records. A reason that this version does not know goes under Other."""
    counts, left = Counter[str](), 0
    for source in sources:
        counts.update(source.reasons)
        left += source.read
    meanings = {name: {str(r): text for r, text in step.items()} for name, step in STEPS.items()}
    meanings["Other"] = dict.fromkeys(sorted(set(counts).difference(*meanings.values())), "")
    steps = []
    for colour, (name, step) in enumerate(meanings.items()):
        reasons = [(why, step[why], count) for why, count in counts.most_common() if why in step]
        if lost := sum(count for *_, count in reasons):
            left -= lost
            steps.append(Step(name, colour, lost, left, reasons))
    return steps
