"""Precision and recall of the linker on the frozen rows, which no rule or weight was chosen on."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from benchmarks.fit_linker import PRIORS, class_lists, unfrozen_cases
from benchmarks.gold import FROZEN_FILES, Example, View, precision_and_recall, views
from oven.cli.printing import print_table
from oven.linking import Linker, LinkingSettings, Mention, open_kb
from oven.linking.ranker.fit import fit

THRESHOLDS = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9)
PARTS = {  # by their features
    "Types": "^(type_|is_a_(work|place)|is_an_idea|head_|.*unconfirmed).*$",
    "Context words": "^(about_|qualifier_(in|un)|title_in_context|label_in_about).*$",
    "Popularity and age": "^(popularity|younger_).*$",
    "Question cues": "^asks_.*$",
}


def frozen_links(view: View, linker: Linker) -> tuple[list[Example], pl.DataFrame]:
    siblings, examples, links = class_lists(view.examples), [], []
    for name in siblings:
        rows = [e for e in view.examples if e.is_frozen and e.class_list == name]
        examples += rows
        links.append(linker.link_frame([e.mention for e in rows], siblings[name]))
    return examples, pl.concat(links)


def scores(examples: Sequence[Example], links: pl.DataFrame) -> list[str]:
    cells = []
    for file in FROZEN_FILES:
        pairs = [p for p in zip(examples, links["entity_id"], strict=True) if p[0].file == file]
        figures = precision_and_recall(*zip(*pairs, strict=True)) if pairs else None
        cells.append("{:.1f} / {:.1f}".format(*figures) if figures else "")
    return cells


def run(args: Namespace, folder: Path) -> None:
    known = views(args.data, folder)

    def line(name: str, view: str, weights=None, **settings) -> tuple[str, ...]:
        linker = Linker(known[view].kb, LinkingSettings(**settings), weights)
        return (name, view, *scores(*frozen_links(known[view], linker)))

    counts = [
        sum(e.is_frozen and e.file == file for e in known["wide"].examples) for file in FROZEN_FILES
    ]
    print(f"Links: precision / recall. On wide.parquet the frozen rows number {counts}")
    lines = [line("Defaults", view) for view in known]
    lines += [line(f"min_confidence {t}", "full", min_confidence=t) for t in THRESHOLDS]
    for encoder in filter(None, ("Xenova/all-MiniLM-L6-v2", args.encoder)):
        lines += [line(f"With {encoder}", view, encoder=encoder) for view in ("full", "wide")]
    groups = unfrozen_cases(known)
    for part, pattern in PARTS.items():
        without = [
            g._replace(doubts=g.doubts.drop(pattern), features=g.features.drop(pattern))
            for g in groups
        ]
        kept = {name for g in without for name in (*g.doubts.columns, *g.features.columns)}
        weights = fit(without, {name: PRIORS[name] for name in PRIORS.keys() & kept})
        lines += [line(f"Without: {part}", view, weights) for view in ("full", "wide")]
    print_table(["Linker", "Knowledge base", *FROZEN_FILES], lines)

    examples, links = frozen_links(
        known["full"], Linker(known["full"].kb, LinkingSettings(min_confidence=0))
    )
    right = [link in e.right for e, link in zip(examples, links["entity_id"], strict=True)]
    bins = links.with_columns(right=pl.Series(right)).filter(pl.col("confidence") >= THRESHOLDS[0])
    bins = bins.group_by(
        pl.max_horizontal(t * (pl.col("confidence") >= t) for t in THRESHOLDS).alias("confidence")
    )
    print()
    print_table(
        ["Confidence from", "Rows", "Right, %"],
        bins.agg(pl.len(), pl.mean("right").mul(100).round()).sort("confidence").rows(),
    )
    print(f"\nOVEN's validation answers that are taken for no entity: {_refused(args.data):.1%}")


def _refused(data: Path) -> float:
    """Each has an entity in the release, though some are such as Noon and Bending."""
    rows = pl.read_ndjson(data / "oven/oven_query_val.jsonl").select("entity_text", "question")
    linker = Linker(open_kb(data / "kb/wide.parquet"), LinkingSettings())
    links = linker.link_frame([Mention(text, question=question) for text, question in rows.rows()])
    unsure = ["no_match", "low_confidence", "only_broader"]
    return (~links["reason"].is_in(unsure)).sum() / len(links)
