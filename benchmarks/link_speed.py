"""`oven link` with default settings and two workers, on every distinct mention of a real build."""

import sys
from argparse import Namespace
from pathlib import Path

import polars as pl

from benchmarks.measure import run_command
from oven.cli.printing import print_table


def run(args: Namespace, folder: Path) -> None:
    if not args.data.is_dir():
        print(f"Linking: skipped, since {args.data} is absent")
        return
    oven, kb = Path(sys.executable).with_name("oven"), args.data / "kb/entities.parquet"
    whole = run_command(oven, "build", args.data / "all14.toml", "--out", folder / "all14")
    links = pl.read_parquet(folder / "all14/links.parquet")
    mentions = links.select("text", "kind", "context", "question").unique()
    mentions.with_row_index("id").write_parquet(folder / "mentions.parquet")
    command = (oven, "link", folder / "mentions.parquet", "--kb", kb, "--out", folder / "links.tsv")
    rows = [
        (name, f"{seconds:.1f} s", round(mentions.height / seconds), f"{memory:.1f} GiB")
        for name, (seconds, memory) in {
            "oven link": run_command(*command, "--workers", 2),
            "oven link --encoder none": run_command(*command, "--workers", 2, "--encoder", "none"),
            "oven build all14.toml, from nothing": whole,
        }.items()
    ]
    print(f"Linking: {mentions.height:,} distinct mentions, start-up included")
    print_table(["Command", "Time", "Mentions/s", "Peak memory"], rows)
