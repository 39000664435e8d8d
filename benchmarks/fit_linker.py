"""Fits the linker's weights: `python -m benchmarks.fit_linker [DATA]` rewrites weights.json.

The ranker is a softmax over a mention's candidates, and the confidence a logistic regression on
the winner. Each regime has its own weights, pulled towards those of the others.
"""

import json
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
from scipy import optimize, sparse, special

from benchmarks.gold import Example, build_views, read_examples
from oven.linking.lexicon.english import word_set
from oven.linking.linker import Linker, shortlist
from oven.linking.mentions.parsed import Features, Reading, Regime
from oven.linking.ranker import features
from oven.linking.ranker.candidates import Candidate
from oven.linking.ranker.model import WEIGHTS_FILE, Weights, rank
from oven.schemas.config import LinkingSettings

REGIMES = get_args(Regime)
VIEW_WEIGHTS = {"full": 1.0, "titles": 0.15, "leads": 0.15}
# The gold leaves out unsure labels and has an entity for every glossed one, but many real
# labels have none. So each row also counts,
# at this weight, with its right entities taken out of the candidates.
ABSENT_WEIGHT = {"gloss": 0.1, "label": 0.2, "name": 0.15, "answer": 0.0, "named_answer": 0.0}
FILE_WEIGHTS = {"imagenet21k": 0.5, "objects": 2.0, "more_answers": 0.7}
SHRINK, PULL = 0.05, 0.5
# What a weight is taken to be until the data says otherwise. Others start at zero.
PRIOR = {
    "type_fits": 2.0,
    "is_a_work_or_person": -3.0,
    "proper_title": -2.0,
    "with_article": -2.0,
    "accented": -2.0,
    "search_hit": -2.0,
    "with_asked_noun": 1.5,
    "with_lead_word": -2.0,
    "cut_place": -2.0,
    "with_company_word": -1.0,
    "only_modifies": -3.0,
    "name_unconfirmed": -1.0,
    "as_food": 2.0,
    "title_adds_maker_or_nickname": 4.0,
    "alias_unconfirmed": -2.0,
    "without_make": -2.0,
    "one_word_unconfirmed": -2.0,
    "cut_qualifier": -2.0,
    "other_head": -1.0,
}

# Signs that are known beforehand, so that no accident of the gold can turn them round.
NEVER_NEGATIVE = word_set(
    """about_in_context about_in_expansion about_in_sense about_what_was_asked asks_what_is_there
    first_synonym meaning_gain more_dictionary_names more_synonyms popularity qualifier_in_context
    scientific sense_fits sense_is_as_asked similarity title title_holds_designation
    title_in_context title_in_label type_fits has_no_other_meaning title_adds_maker_or_nickname"""
)
NEVER_POSITIVE = word_set(
    """about_an_abstract_sense about_in_rival_sense about_something_else accented acronym
    ambiguous_name answer_has_more answer_may_act asks_about_others asks_what_is_usual
    asks_what_would cut_left cut_place cut_right cut_trim doubt extra_title_words
    is_a_place_or_company is_a_work_or_person is_an_idea label_words_missing late_qid loose_alias
    meaning_loss minor_sense missed_synonyms mostly_abstract name_unconfirmed only_abstract plural
    popularity_of_alias proper_alias proper_title qualifier_unexplained reordered respaced respelt
    respelt_twice rivals search_hit sense_clashes type_clashes unsure_sense with_article
    with_lead_word
    has_a_commoner_meaning later_sense one_word_unconfirmed younger_twin"""
)


class Case(NamedTuple):
    example: Example
    reading: Reading
    described: list[tuple[Candidate, Features]]
    weight: float
    linker: Linker

    def is_right(self, candidate: Candidate) -> bool:
        return candidate.profile.entity.entity_id in self.example.right


def make_cases(examples: Sequence[Example], linkers: dict[str, Linker]) -> list[Case]:
    cases = []
    for view, linker in linkers.items():
        for example in examples:
            reading = linker.read(example.mention)
            if isinstance(reading, Reading):
                found = linker.finder.more(reading, linker.finder.by_name(reading)).values()
                described = [(c, features.describe(c, reading)) for c in found]
                weight = VIEW_WEIGHTS[view] * FILE_WEIGHTS.get(example.file, 1.0)
                cases.append(Case(example, reading, described, weight, linker))
    return cases


def fit(cases: Sequence[Case]) -> Weights:
    weights: Weights = {}
    absent = [
        case._replace(
            described=[pair for pair in case.described if not case.is_right(pair[0])],
            weight=case.weight * ABSENT_WEIGHT[case.reading.regime],
        )
        for case in cases
        if case.example.right and ABSENT_WEIGHT[case.reading.regime]
    ]
    for model in ("words", "meaning"):
        if model == "meaning":
            cases, absent = (list(_with_meaning(group, weights)) for group in (cases, absent))
        weights[f"rank_{model}"] = _fit_ranker(cases)
        weights[f"trust_{model}"] = {regime: {} for regime in REGIMES}
        weights[f"trust_{model}"] = _fit_trust([*cases, *absent], weights, model)
    return weights


def _with_meaning(cases: Iterable[Case], weights: Weights) -> Iterable[Case]:
    for case in cases:
        if case.reading.query and case.described:
            ranking = rank(case.described, case.reading, weights, "words")
            if ranking.confidence >= 0.02:
                yield case._replace(
                    described=[
                        (c, known | features.meaning(c, case.reading, case.linker.encoder))
                        for c, known, *_ in shortlist(ranking)
                    ]
                )


def _fit_ranker(cases: Sequence[Case]) -> dict[str, Features]:
    cases = [case for case in cases if any(case.is_right(c) for c, _ in case.described)]
    rows = [(case.reading.regime, known) for case in cases for _, known in case.described]
    right = np.array([case.is_right(c) for case in cases for c, _ in case.described])
    sizes = np.array([len(case.described) for case in cases])
    starts, weight = np.cumsum(sizes) - sizes, np.array([case.weight for case in cases])

    def loss(scores):
        odds = np.exp(scores - np.repeat(np.maximum.reduceat(scores, starts), sizes)) + 1e-300
        total, wanted = np.add.reduceat(odds, starts), np.add.reduceat(odds * right, starts)
        slope = odds * (
            np.repeat(weight / total, sizes) - right * np.repeat(weight / wanted, sizes)
        )
        return weight @ np.log(total / wanted), slope

    return _minimize(rows, loss)


def _fit_trust(cases: Sequence[Case], weights: Weights, model: str) -> dict[str, Features]:
    rankings = [(c, rank(c.described, c.reading, weights, model)) for c in cases if c.described]
    rows = [(case.reading.regime, ranking.evidence) for case, ranking in rankings]
    right = np.array([case.is_right(ranking.options[0].candidate) for case, ranking in rankings])
    weight = np.array([case.weight for case, _ in rankings])

    def loss(scores):
        value = weight @ (np.logaddexp(0, scores) - right * scores)
        return value, weight * (special.expit(scores) - right)

    return _minimize(rows, loss)


def _minimize(rows: list[tuple[str, Features]], loss: Callable) -> dict[str, Features]:
    names = sorted({name for _, known in rows for name in known})
    column = {pair: n for n, pair in enumerate((r, name) for r in REGIMES for name in names)}
    columns = [column[regime, name] for regime, known in rows for name in known]
    values = [value for _, known in rows for value in known.values()]
    ends = np.cumsum([0, *(len(known) for _, known in rows)])
    matrix = sparse.csr_array((values, columns, ends), shape=(len(rows), len(column)))
    prior = np.array([PRIOR.get(name, 0.0) for _, name in column])
    transposed = matrix.T.tocsr()

    def objective(flat):
        value, slope = loss(matrix @ flat)
        table = flat.reshape(len(REGIMES), -1)
        apart = (table - table.mean(axis=0)).ravel()
        moved = flat - prior
        penalty = SHRINK * moved @ moved + PULL * apart @ apart
        return value + penalty, transposed @ slope + 2 * SHRINK * moved + 2 * PULL * apart

    bounds = [
        (
            0 if name in NEVER_NEGATIVE else None,
            0 if name in NEVER_POSITIVE else None,
        )
        for _, name in column
    ]
    best = optimize.minimize(objective, prior, jac=True, bounds=bounds).x.round(2)
    return {
        regime: {name: float(w) for name in names if (w := best[column[regime, name]])}
        for regime in REGIMES
    }


def make_linkers(data: Path, folder: Path) -> dict[str, Linker]:
    """One linker for each view. They share an encoder, and so what it has already encoded."""
    views = build_views(data, folder)
    linkers = {view: Linker(kb, LinkingSettings(), {"": {}}) for view, kb in views.items()}
    for linker in linkers.values():
        linker.encoder = linkers["full"].encoder
    return linkers


if __name__ == "__main__":
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data")
    with tempfile.TemporaryDirectory() as folder:
        fitted = fit(make_cases(read_examples(data), make_linkers(data, Path(folder))))
    WEIGHTS_FILE.resolve().write_text(json.dumps(fitted, indent=1) + "\n")
