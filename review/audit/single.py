"""Does a question that points to one thing have only one to point to?"""

import polars as pl

from oven.dataset.photo_keys import photo_keys
from oven.review.audit.flags import FLAG_FROM, evaluation_queries, flags
from oven.review.audit.pointing import LABELS_OF_NOUN, pointed_noun
from oven.review.audit.subject import Subject
from oven.schemas.audit import Check
from oven.vision.detector import DEFAULT_DETECTOR, Detector
from oven.vision.like_size import LikeSizeCounter


def check_single(subject: Subject, detector: str = DEFAULT_DETECTOR) -> pl.DataFrame:
    """Entity-track rows are left out: a label is of the whole photo, however many it shows."""
    rows = evaluation_queries(subject.build)
    rows = rows.with_columns(noun=pl.Series(map(pointed_noun, rows["question"]), dtype=pl.String))
    rows = rows.filter(pl.col("noun") != "")
    doubts, reasons = [], []
    if rows.height:  # or else the detector is not even downloaded
        keys, read = photo_keys(subject.build, rows), subject.reader(rows)
        found = Detector(detector).detect(keys, read, subject.progress)
        counter = LikeSizeCounter.trained()
        for place, noun in enumerate(rows["noun"]):
            count, several = counter.count(found.at(place), LABELS_OF_NOUN[noun])
            doubts.append(several)
            reasons.append(f"The question points to one {noun}, and {_seen(count, several)}.")
    return flags(Check.SINGLE, rows, doubts, reasons).with_columns(model=pl.lit(detector))


def _seen(count: float, several: float) -> str:
    if several >= FLAG_FROM:
        return f"the photo shows about {max(round(count), 2)} of like size"
    return "one stands out" if count >= 0.5 else "the detector finds none"
