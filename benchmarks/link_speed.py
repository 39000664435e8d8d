"""Linking every distinct mention of a real build to wide.parquet, beside a bare search of it."""

import sys
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import polars as pl

from benchmarks.measure import run_command
from benchmarks.search import EACH, with_tantivy
from oven.cli.printing import print_table
from oven.linking import Linker, LinkingSettings, Mention, open_kb
from oven.linking.search.names import normalize_all

ENCODER = "Xenova/all-MiniLM-L6-v2"


def _processor_seconds(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return time.process_time() - start


def run(args: Namespace, folder: Path) -> None:
    if not args.data.is_dir():
        print(f"Linking: skipped, since {args.data} is absent")
        return
    oven, wide = Path(sys.executable).with_name("oven"), args.data / "kb/wide.parquet"
    whole = run_command(oven, "build", args.data / "all14.toml", "--out", folder / "all14")
    links = pl.read_parquet(folder / "all14/links.parquet")
    table = links.select("text", "kind", "context", "question").unique().sort(pl.all())
    table.with_row_index("id").write_parquet(folder / "mentions.parquet")
    print(f"Linking: {len(table):,} distinct mentions")

    mentions, linker = (
        [Mention(*row) for row in table.rows()],
        Linker(open_kb(wide), LinkingSettings()),
    )
    linker.link([Mention("dog", context="a pet"), Mention("a blorp", question="What is it?")])
    titles = normalize_all(pl.read_parquet(wide)["title"]).to_frame("title")
    search, texts = with_tantivy(titles, folder)[EACH], table["text"].to_list()
    ours = _processor_seconds(lambda: linker.link_frame(mentions))  # once, as it remembers words
    theirs = _processor_seconds(lambda: search(texts))
    rows = [
        ("Linker.link_frame", round(len(table) / ours), f"{theirs / ours:.2f}"),
        ("tantivy, top 10 titles", round(len(table) / theirs), ""),
    ]
    print_table(["Loaded, by processor time", "Mentions/s", "Of tantivy's rate"], rows)

    command = (oven, "link", folder / "mentions.parquet", "--kb", wide, "--out", folder / "l.tsv")
    runs = {
        "oven link": run_command(*command, "--workers", 2),
        f"oven link --encoder {ENCODER}": run_command(
            *command, "--workers", 2, "--encoder", ENCODER
        ),
        "oven build all14.toml, from nothing": whole,
    }
    print_table(
        ["Command, with start-up", "Time", "Mentions/s", "Peak memory"],
        [
            (n, f"{s:.1f} s", round(len(table) / s), f"{gib:.1f} GiB")
            for n, (s, gib) in runs.items()
        ],
    )
