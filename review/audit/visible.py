"""Can a query row's entity be seen in its photo?

The question and the kind of entity give the odds that it cannot, and the photo then moves them.
"""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit, logit

from oven.linking import KnowledgeBase
from oven.linking.lexicon import wordnet
from oven.linking.lexicon.lists import word_lists
from oven.linking.mentions.questions import REASON_OF_CUE, cues
from oven.linking.ranker.profiles import profiles
from oven.linking.search.names import normalize_all
from oven.review.audit.flags import evaluation_queries, flags
from oven.review.audit.subject import Subject
from oven.schemas.audit import Check
from oven.schemas.reasons import Reason
from oven.vision.embedding import Embedder
from oven.vision.vectors import Vectors

Floats = NDArray[np.float32]

# The shares of real rows whose entity cannot be seen.
_USUALLY, _BEYOND_THE_PHOTO, _OF_CHEMICALS = 0.07, 0.28, 0.8
# The fit that speaks for neither side, and the log odds that each unit less adds.
# `python -m benchmarks visible` fits and prints them.
_NEUTRAL_FIT, _SLOPE = 1.96, 1.16

_SUBSTANCE, _CHEMICALS = 27, {"compound", "element", "fuel", "gas", "nutrient"}  # in WordNet
_SAID_OF_CHEMICALS = re.compile(r"\b(?:chemical (?:compound|element)|nutrient|vitamin)\b")
_BATCH = 4096


def check_visible(subject: Subject) -> pl.DataFrame:
    rows = evaluation_queries(subject.build)
    if not rows.height:
        return flags(Check.VISIBLE, rows, [], [])
    photos = subject.photos("photos of questions", rows)
    judged = judge(subject.kb, rows, photo_fits(subject.embedder, photos, rows["entity_text"]))
    return flags(Check.VISIBLE, rows, judged["doubt"], judged["reason"])


def photo_fits(embedder: Embedder, photos: Vectors, titles: pl.Series) -> Floats:
    """How far each title's cosine with its photo lies above those of everyday things.

    The unit is their standard deviation, so it depends neither on the other rows nor on the
    model's scale. What all captions share is taken away first.
    """
    nouns = sorted(noun for some in word_lists("photo_senses", "senses").values() for noun in some)
    everyday = embedder.texts("everyday things", "a photo of " + pl.Series(nouns))
    background = everyday.take(np.arange(len(nouns)))
    captions = embedder.texts("entities", "a photo of " + titles)
    centre = background.mean(0)
    background, fits = _unit(background - centre), []
    for places in np.split(np.arange(len(titles)), range(_BATCH, len(titles), _BATCH)):
        seen = photos.take(places)
        own, others = (seen * _unit(captions.take(places) - centre)).sum(1), seen @ background.T
        fits.append((own - others.mean(1)) / others.std(1))
    return np.concatenate(fits)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def judge(kb: KnowledgeBase, rows: pl.DataFrame, fits: Floats) -> pl.DataFrame:
    """Each row's `doubt` and `reason`."""
    questions = normalize_all(rows["question"])
    asked = cues(questions)
    beyond = [cue for cue, reason in REASON_OF_CUE.items() if reason == Reason.OUTSIDE_KNOWLEDGE]
    asks_beyond = asked.select(pl.any_horizontal(beyond)).to_series()
    prior = np.where(asks_beyond, _BEYOND_THE_PHOTO, _USUALLY)
    doubts = expit(logit(prior) + _SLOPE * (_NEUTRAL_FIT - fits))

    # A banana fits "potassium" well, so no photo speaks for a chemical. A material can be seen.
    asks_material = asked["asks_material"] | questions.str.contains(r"\b(?:metal|fabric)s?\b")
    is_chemical = rows["entity_id"].is_in(_chemicals(kb, rows["entity_id"])) & ~asks_material
    doubts = np.where(is_chemical, np.maximum(doubts, _OF_CHEMICALS), doubts)
    reasons = map(_reason, rows["entity_text"], fits, asks_beyond, is_chemical)
    return pl.DataFrame({"doubt": doubts, "reason": list(reasons)})


def _chemicals(kb: KnowledgeBase, entity_ids: pl.Series) -> list[str]:
    numbers = pl.Series([kb.number_of(int(id_[1:])) for id_ in entity_ids.unique()], dtype=pl.Int64)
    known = profiles(kb, numbers.drop_nulls()).select("qid", "name", "qualifier", "about")
    return [f"Q{qid}" for qid, *said in known.iter_rows() if _is_chemical(*said)]


def _is_chemical(name: str, qualifier: str, about: str) -> bool:
    """WordNet comes first, since a knowledge base calls water and salt compounds too."""
    if not qualifier and (sense := wordnet.usual_in_photos(name)):
        lineage = set(sense.lineage)
        return sense.file == _SUBSTANCE and bool(lineage & _CHEMICALS) and "water" not in lineage
    return bool(_SAID_OF_CHEMICALS.search(" ".join(about.split()[:5])))


def _reason(title: str, fit: float, asks_beyond: bool, is_chemical: bool) -> str:
    if is_chemical:
        return f"{title} is a chemical or a nutrient, which a photo does not show."
    how = "well" if fit >= _NEUTRAL_FIT else "weakly" if fit > 0 else "worse than most things"
    beyond = ", and the question asks for outside knowledge" * asks_beyond
    return f"The photo fits {title} {how} ({fit:+.1f} standard deviations){beyond}."
