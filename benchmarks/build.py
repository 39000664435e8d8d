"""A build from annotations, beside a row-at-a-time Beam pipeline. Both get two workers."""

import json
import sys
from argparse import Namespace
from pathlib import Path

import polars as pl

from benchmarks import corpus
from benchmarks.measure import run_command
from oven.cli.printing import print_table
from oven.linking import build_kb
from oven.sources.samples import Label, write_sample

# Each source's share of the records, and its photos for each label.
MIX = {
    "gldv2": (0.5, 100),
    "food101": (0.35, 1000),
    "visual_genome": (0.1, 40),
    "vqa_v2": (0.05, 40),
}


def write_inputs(args: Namespace, folder: Path) -> Path:
    titles = corpus.titles(args.data, 500_000).unique(maintain_order=True)
    titles.to_frame("title").with_row_index("qid", 1).with_columns(
        qid="Q" + pl.col("qid").cast(pl.String)
    ).write_parquet(folder / "entities.parquet")
    build_kb(folder / "entities.parquet", folder / "kb")
    names = iter(titles.filter(titles.str.contains(r"^\w+( \w+)+$")))
    config = 'kb = "kb"\nimages = "skip"\n[linking]\nencoder = "none"\n'
    for source, (share, photos_each) in MIX.items():
        count = max(1, int(args.rows * share / photos_each))
        labels = [Label(next(names), "What is this?") for _ in range(count)]
        if source == "food101":
            labels = [Label(label.name.replace(" ", "_")) for label in labels]
        write_sample(source, folder / source, labels, photos_each, draw=False)
        config += f'[sources.{source}]\npath = "{source}"\n'
    (folder / "config.toml").write_text(config)
    return folder / "config.toml"


def run(args: Namespace, folder: Path) -> None:
    config = write_inputs(args, folder)
    oven = Path(sys.executable).with_name("oven")
    ours = run_command(oven, "build", config, "--out", folder / "ours", "--workers", 2)
    theirs = run_command(sys.executable, "-m", "benchmarks.row_pipeline", folder, folder / "rows")
    sources = json.loads((folder / "ours/manifest.json").read_text())["sources"].values()
    rows = [
        (
            name,
            pl.scan_parquet(folder / out / "data/*.parquet").select(pl.len()).collect().item(),
            *t,
        )
        for name, out, t in [("oven build", "ours", ours), ("row-at-a-time Beam", "rows", theirs)]
    ]
    print(f"Build: {sum(source['read'] for source in sources):,} records of {', '.join(MIX)}")
    print_table(
        ["Pipeline", "Rows written", "Time", "Ours is", "Peak memory"],
        [
            (n, count, f"{s:.1f} s", f"{s / ours[0]:.1f}x", f"{m:.1f} GiB")
            for n, count, s, m in rows
        ],
    )
