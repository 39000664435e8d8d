"""A user's table beside the built-in GLDv2 adapter, on the same rows and labels."""

import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import corpus
from benchmarks.measure import run_command
from oven.cli.printing import print_table
from oven.pipeline import build_kb
from oven.schemas.hashing import draw, format_ids

ROWS, LABELS = 5_000_000, 20_000
_CONFIG = 'kb = "kb"\nimages = "skip"\n'


def write_inputs(args: Namespace, folder: Path) -> dict[str, Path]:
    titles = corpus.titles(args.data, 200_000).unique(maintain_order=True)
    entities = titles.to_frame("title").with_row_index("qid", 1)
    entities.with_columns(qid=pl.format("Q{}", "qid")).write_parquet(folder / "entities.parquet")
    build_kb(folder / "entities.parquet", folder / "kb")
    names = titles.filter(titles.str.contains(r"^\w[\w,]*( \w+)+$")).head(LABELS)
    label = (np.random.default_rng(0).random(ROWS) ** 2 * LABELS).astype(int)
    ids = format_ids("", draw(np.arange(ROWS), 0, "photo"))
    rows = pl.DataFrame({"id": ids, "landmark_id": label, "label": names.gather(label)})
    (folder / "gldv2").mkdir()
    rows.select("id", "landmark_id").write_csv(folder / "gldv2/train.csv")
    category = "http://commons.wikimedia.org/wiki/Category:" + names.str.replace_all(" ", "_")
    category.to_frame("category").with_row_index("landmark_id").write_csv(
        folder / "gldv2/train_label_to_category.csv"
    )
    table = rows.select("label", image="photos/" + pl.col("id") + ".jpg")
    table.write_csv(folder / "table.csv")
    table.write_ndjson(folder / "table.jsonl")
    own = '[sources.own]\ntype = "table"\nkind = "landmark"\npath = "{}"'
    sources = {name: own.format(name) for name in ("table.csv", "table.jsonl")}
    configs = {}
    for name, source in {"gldv2": '[sources.gldv2]\npath = "gldv2"', **sources}.items():
        configs[name] = folder / f"{name}.toml"
        configs[name].write_text(_CONFIG + source)
    return configs


def run(args: Namespace, folder: Path) -> None:
    oven = Path(sys.executable).with_name("oven")
    times = {
        name: run_command(oven, "build", config, "--out", f"{config}.out", "--workers", 2)
        for name, config in write_inputs(args, folder).items()
    }
    print(f"Sources: {ROWS:,} rows with {LABELS:,} labels, built by two workers")
    print_table(
        ["Source", "Time", "Of GLDv2's", "Peak memory"],
        [
            (name, f"{seconds:.1f} s", f"{seconds / times['gldv2'][0]:.2f}x", f"{memory:.1f} GiB")
            for name, (seconds, memory) in times.items()
        ],
    )
