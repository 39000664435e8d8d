"""Does training help the encoder to tell namesakes apart, and does that help the linker?

It trains on wide.parquet. Links are scored on the rows that are not frozen, because the trainer's
settings are chosen by this benchmark; `link_quality --encoder` scores the frozen ones.
"""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchmarks.fit_linker import class_lists
from benchmarks.gold import View, precision_and_recall, views
from oven.cli.printing import print_table
from oven.linking import KnowledgeBase, Linker, LinkingSettings
from oven.linking.ranker.encoder import Encoder, find_encoder
from oven.linking.training import train_encoder
from oven.linking.training.examples import Example, find_examples
from oven.linking.training.settings import Settings
from oven.linking.training.trainer import training_examples

UNTRAINED = "Xenova/all-MiniLM-L6-v2"
HELD_OUT = 1000  # examples of each kind
FILES = {
    "synsets": ["synsets"],
    "classes": ["objects", "class_labels", "early_classes", "classes", "landmarks"],
    "answers": ["vqa_answers", "early_answers", "answers"],
    "species": ["species"],
    "ImageNet": ["imagenet21k"],
}


def interval(values: NDArray[np.float64], sign: str = "") -> str:
    """The mean in percent, with half the width of its 95% normal interval."""
    margin = 1.96 * values.std(ddof=1) / np.sqrt(len(values))
    return f"{100 * values.mean():{sign}.1f} ± {100 * margin:.1f}"


def held_out(kb: KnowledgeBase) -> dict[str, list[Example]]:
    """Examples that have no name and no entity in common with those of training."""
    settings = Settings()
    seen = {key for e in training_examples(kb, settings) for key in (e.name, e.qid, e.rival_qid)}
    unseen = [
        e for e in find_examples(kb, settings.seed) if seen.isdisjoint((e.name, e.qid, e.rival_qid))
    ]
    return {
        "definitions": [e for e in unseen if ": " in e.entity][:HELD_OUT],
        "titles": [e for e in unseen if ": " not in e.entity][:HELD_OUT],
    }


def wins(encoder: Encoder, examples: Sequence[Example]) -> NDArray[np.float64]:
    """1 where the query is nearer to its entity than to the rival, and a half for a tie."""
    leads = [
        encoder.similarity(e.query, e.entity) - encoder.similarity(e.query, e.rival)
        for e in examples
    ]
    return (np.sign(leads) + 1) / 2


def report_namesakes(kb: KnowledgeBase, encoders: dict[str, str]) -> None:
    tests, rows, untrained = held_out(kb), [], {}
    for label, name in encoders.items():
        encoder, cells = Encoder(find_encoder(name)), []
        for kind, examples in tests.items():
            won = wins(encoder, examples)
            cells += [interval(won), interval(won - untrained.setdefault(kind, won), "+")]
        rows.append([label, *cells])
    heads = (head for kind, test in tests.items() for head in (f"{len(test)} {kind}", "gain"))
    print_table(["Namesakes, % right", *heads], rows)


def report_links(view: View, encoders: dict[str, str]) -> None:
    siblings = class_lists(view.examples)
    lists = {
        n: [e for e in view.examples if e.class_list == n and not e.is_frozen] for n in siblings
    }
    examples = [example for name in siblings for example in lists[name]]
    parts = {part: [e.file in files for e in examples] for part, files in FILES.items()}
    parts = {part: np.flatnonzero(rows) for part, rows in parts.items() if any(rows)}
    # In wide.parquet many of ImageNet's answers are bare twins of the right article.
    judged = [n for n, example in enumerate(examples) if example.file != "imagenet21k"]
    rows, without = [], None
    for label, name in {"no encoder": "none", **encoders}.items():
        linker = Linker(view.kb, LinkingSettings(encoder=name))
        frames = (linker.link_frame([e.mention for e in lists[n]], siblings[n]) for n in siblings)
        links = pl.concat(frames)["entity_id"].to_list()
        figures = (
            precision_and_recall([examples[n] for n in part], [links[n] for n in part])
            for part in parts.values()
        )
        right = np.array([links[n] in examples[n].right for n in judged], int)
        wrong = np.array([links[n] not in {None, *examples[n].broader} for n in judged]) & (
            right == 0
        )
        outcomes = np.array([right, wrong])
        without = outcomes if without is None else without
        # The margin of a paired count comes from the rows that changed.
        changes = (f"{d.sum():+} ± {1.96 * np.sqrt(abs(d).sum()):.0f}" for d in outcomes - without)
        rows.append([label, *("{:.1f} / {:.1f}".format(*pair) for pair in figures), *changes])
    heads = (f"{len(part)} {name}" for name, part in parts.items())
    print_table(["Links", *heads, *map("{} {}".format, without.sum(1), ("right", "wrong"))], rows)


def run(args: Namespace, folder: Path) -> None:
    wide = views(args.data, folder)["wide"]
    kb, encoders = wide.kb, {"untrained": UNTRAINED}
    for label, options in {"trained": {}, "no type term": {"type_weight": 0}}.items():
        encoders[label] = str(folder / label)
        train_encoder(kb, encoders[label], **options)
    report_namesakes(kb, encoders)
    report_links(wide, encoders)
