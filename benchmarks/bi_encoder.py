"""Does training help the encoder to tell a rare entity from its popular namesake?

Each held-out name gives two queries, one for its popular bearer and one for a rare bearer. The
candidates are the name's bearers, and the highest cosine wins.
"""

import random
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oven.cli.printing import print_table
from oven.linking.ranker.encoder import Encoder, find_encoder
from oven.linking.training.examples import make_example
from oven.linking.training.namesakes import Bearer, Namesakes, find_namesakes, names_of
from oven.linking.training.settings import DEFAULT_BASE, Settings
from oven.pipeline import build_kb
from oven.schemas.text import normalize

SEED = 0
TEST_NAMES = 1000
MIN_POPULARITY = 3  # of 74 Wikipedias
POPULAR, RARE = 0, 1  # their places among a test name's bearers


class Outcome(NamedTuple):
    """A row for each name, with a column for its popular query and one for its rare query."""

    right: NDArray[np.float64]
    cosines: NDArray[np.float64]  # with the right entity


def popularity(bearer: Bearer) -> float:
    return bearer.entity.popularity or 0


def name_keys(group: Namesakes) -> set[str]:
    names = (name for bearer in group.bearers for name in names_of(bearer.entity))
    return {normalize(name).replace(" ", "") for name in names}


def split(groups: Sequence[Namesakes], size: int) -> tuple[list[Namesakes], list[Namesakes]]:
    """Training and test groups. No name of a test entity is borne in any other group."""
    chance = random.Random(SEED)
    test: list[Namesakes] = []
    held_out: set[str] = set()
    for group in groups:
        # All candidates have types, or a filled field would give the answer away.
        typed = sorted((b for b in group.bearers if b.types), key=popularity, reverse=True)
        if len(test) == size or len(typed) < 2:
            continue
        popular, *rare = typed
        if popularity(popular) < max(MIN_POPULARITY, 2 * popularity(rare[0])):
            continue
        chosen = Namesakes(group.name, [popular, *chance.sample(rare, len(rare))])
        if held_out.isdisjoint(name_keys(chosen)):
            test.append(chosen)
            held_out |= name_keys(chosen)
    return [group for group in groups if held_out.isdisjoint(name_keys(group))], test


def with_wrong_types(groups: Sequence[Namesakes]) -> list[Namesakes]:
    """Half of the typed entities take the types of another, with which they share none."""
    chance = random.Random(SEED)
    types = {b.entity.qid: b.types for group in groups for b in group.bearers if b.types}
    donors = list(types.values())
    for qid in chance.sample(list(types), len(types) // 2):
        true = set(types[qid])
        while true.intersection(types[qid]):
            types[qid] = chance.choice(donors)
    return [
        Namesakes(name, [Bearer(b.entity, types.get(b.entity.qid, [])) for b in bearers])
        for name, bearers in groups
    ]


def train(groups: Sequence[Namesakes], settings: Settings | None, folder: Path) -> Encoder:
    """Without settings the base is exported as it is, so that all rows take the same path."""
    import torch

    from oven.linking.training.fitting import fit
    from oven.linking.training.model import TrainableEncoder

    torch.set_num_threads(1)
    model = TrainableEncoder(DEFAULT_BASE)
    if settings:
        fit(model, groups, settings)
    model.export(str(folder))
    return Encoder(find_encoder(str(folder)))


def measure(encoder: Encoder, test: Sequence[Namesakes]) -> Outcome:
    right, cosines = np.zeros((2, len(test), 2))
    for row, (name, bearers) in enumerate(test):
        examples = [make_example(name, bearer, ask_start=row % 2 == 0) for bearer in bearers]
        for asked in (POPULAR, RARE):
            scores = [encoder.similarity(examples[asked].query, e.entity) for e in examples]
            cosines[row, asked] = scores[asked]
            if scores[asked] == max(scores):
                right[row, asked] = 1 / scores.count(scores[asked])  # a tie is a guess
    return Outcome(right, cosines)


def interval(values: NDArray[np.float64], sign: str = "") -> str:
    """The mean in percent, with half the width of its 95% normal interval."""
    margin = 1.96 * values.std(ddof=1) / np.sqrt(len(values))
    return f"{100 * values.mean():{sign}.1f} ± {100 * margin:.1f}"


def by_popularity(right: NDArray[np.float64], sign: str = "") -> list[str]:
    return [interval(right[:, RARE], sign), interval(right[:, POPULAR], sign)]


def run(args: Namespace, folder: Path) -> None:
    kb = build_kb(args.data / "kb" / "entities.parquet", folder / "kb")
    training, test = split(list(find_namesakes(kb, SEED)), TEST_NAMES)
    print(f"{len(training):,} training names; {len(test):,} rare and {len(test):,} popular queries")
    encoders = {
        "untrained": train(training, None, folder),
        "no type term": train(training, Settings(type_weight=0), folder),
        "type term": train(training, Settings(), folder),
        "type term, wrong types": train(with_wrong_types(training), Settings(), folder),
    }
    outcomes = {label: measure(encoder, test) for label, encoder in encoders.items()}
    for label in ("untrained", "type term, wrong types"):
        outcomes[f"{label}; wrong at test"] = measure(encoders[label], with_wrong_types(test))
    report(test, outcomes)


def report(test: Sequence[Namesakes], outcomes: dict[str, Outcome]) -> None:
    guesses = np.array([[1 / len(bearers)] * 2 for _, bearers in test])
    most_popular = np.array([max(bearers, key=popularity) is bearers[0] for _, bearers in test])
    rows = [
        ["chance", *by_popularity(guesses), ""],
        ["popularity alone", *by_popularity(np.c_[most_popular, ~most_popular] * 1.0), ""],
    ]
    for label, (right, cosines) in outcomes.items():
        start = outcomes["untrained; wrong at test" if "at test" in label else "untrained"]
        rows.append([label, *by_popularity(right), f"{abs(cosines - start.cosines).mean():.3f}"])
    print_table(["top-1, %", "rare", "popular", "cosine drift"], rows)
    pairs = [
        ("no type term", "untrained"),
        ("type term", "untrained"),
        ("type term", "no type term"),
        ("type term, wrong types", "type term"),
        ("type term, wrong types; wrong at test", "untrained; wrong at test"),
    ]
    print_table(
        ["paired difference", "against", "rare", "popular"],
        [[a, b, *by_popularity(outcomes[a].right - outcomes[b].right, "+")] for a, b in pairs],
    )
