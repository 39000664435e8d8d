"""Precision and recall of the linker, cross-validated: no row is linked by weights fitted to it."""

import contextlib
import dataclasses
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

from benchmarks import fit_linker
from benchmarks.gold import FOLDS, Example, precision_and_recall, read_examples
from oven.cli.printing import print_table
from oven.linking import Linker, LinkingSettings
from oven.linking.links import Link
from oven.linking.ranker import features
from oven.linking.ranker.encoder import Encoder, find_encoder

THRESHOLDS = (0.3, 0.5, 0.65, 0.7, 0.8, 0.9, 0.95)
DEFAULT = LinkingSettings().min_confidence
TYPE_FEATURES = ("type_", "is_a", "sense_", "name_unconfirmed")
CONTEXT_FEATURES = ("about_", "qualifier_", "title_in_context")


def cross_validate(
    examples: Sequence[Example], linkers: dict[str, Linker]
) -> dict[str, list[Link]]:
    """Each view's links, made without a threshold so that any can be applied afterwards."""
    cases = fit_linker.make_cases(examples, linkers)
    links = {view: [Link()] * len(examples) for view in linkers}
    for fold in range(FOLDS):
        weights = fit_linker.fit([case for case in cases if case.example.fold != fold])
        for view, linker in linkers.items():
            linker.weights = weights
            for row, example in enumerate(examples):
                if example.fold == fold:
                    links[view][row] = linker.outcome(example.mention).link
    return links


def best_guess(link: Link, threshold: float) -> str | None:
    if link.entity_id or link.confidence < threshold:
        return link.entity_id if link.confidence >= threshold else None
    return link.runners_up[link.reason == "only_broader"].entity_id


def scores(examples: Sequence[Example], links: Sequence[Link], threshold: float) -> list[str]:
    cells = []
    for file in dict.fromkeys(example.file for example in examples):
        rows = [row for row, example in enumerate(examples) if example.file == file]
        guesses = [best_guess(links[row], threshold) for row in rows]
        cells.append(
            "{:.1f} / {:.1f}".format(*precision_and_recall([examples[r] for r in rows], guesses))
        )
    return cells


def without_features(*prefixes: str) -> contextlib.AbstractContextManager:
    describe = features.describe
    return mock.patch.object(
        features,
        "describe",
        lambda *args: {k: v for k, v in describe(*args).items() if not k.startswith(prefixes)},
    )


@contextlib.contextmanager
def literal_names_only(linker: Linker):
    def by_name(reading):
        written = [form for form in reading.forms if set(form.edits) <= {"scientific"}]
        return find(dataclasses.replace(reading, forms=written, cuts=[]))

    find = linker.finder.by_name
    with (
        mock.patch("oven.linking.ranker.candidates.with_variants", lambda form: [form]),
        mock.patch.multiple(linker.finder, by_name=by_name, more=lambda _, found: found),
    ):
        yield


def run(args: Namespace, folder: Path) -> None:
    examples, linkers = read_examples(args.data), fit_linker.make_linkers(args.data, folder)
    files = list(dict.fromkeys(example.file for example in examples))
    links = cross_validate(examples, linkers)
    print("Links: precision / recall, five-fold cross-validated")
    print_table(
        ["Knowledge base", *files], [(v, *scores(examples, links[v], DEFAULT)) for v in links]
    )
    print()
    curve = [(str(t), *scores(examples, links["full"], t)) for t in THRESHOLDS]
    print_table(["min_confidence", *files], curve)

    print()
    bins = []
    for low, high in zip(THRESHOLDS, (*THRESHOLDS[1:], 1.001), strict=True):
        pairs = [
            p for p in zip(examples, links["full"], strict=True) if low <= p[1].confidence < high
        ]
        right = sum(best_guess(link, low) in example.right for example, link in pairs)
        bins.append((f"{low} to {min(high, 1)}", len(pairs), f"{100 * right / len(pairs):.0f}%"))
    print_table(["Confidence", "Rows", "Right"], bins)

    print()
    full = linkers["full"]
    variants = {
        "everything": contextlib.nullcontext(),
        "literal names only": literal_names_only(full),
        "no dictionary": mock.patch("oven.linking.linker.with_sense", lambda reading, _: reading),
        "no types": without_features(*TYPE_FEATURES),
        "no popularity or QID age": without_features("popularity", "late_qid"),
        "no encoder": mock.patch("oven.linking.linker._needs_encoder", lambda *_: False),
        "no encoder or context words": without_features(*CONTEXT_FEATURES),
    }
    if args.encoder:
        variants[f"encoder {args.encoder}"] = mock.patch.object(
            full, "encoder", Encoder(find_encoder(LinkingSettings(encoder=args.encoder).encoder))
        )
    rows = []
    for name, change in variants.items():
        silent = variants["no encoder"] if "or context" in name else contextlib.nullcontext()
        with change, silent:
            refitted = cross_validate(examples, {"full": full})["full"]
        rows.append((name, *scores(examples, refitted, DEFAULT)))
    with mock.patch("oven.linking.linker.lead_terms", lambda *_: {}):
        unexpanded = cross_validate(examples, linkers)["leads"]
    rows.append(("leads, not expanded by TF-IDF", *scores(examples, unexpanded, DEFAULT)))
    print_table(["Refitted with", *files], rows)
