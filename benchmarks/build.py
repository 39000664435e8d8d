"""Builds from the annotations of all 14 sources, against their targets. All get two workers.

"Linking aside" is a build that finds its links, and nothing else, in its work folder. Every run
starts with an empty cache, so each one lists ImageNet's tars and reads the inputs anew.
"""

import json
import os
import shutil
import sys
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchmarks import commands
from benchmarks.full_inputs import write_inputs
from benchmarks.measure import run_command

_LINE = "{:<58}{:<20}{:<16}{}"


class Run(NamedTuple):
    out: Path
    seconds: float
    gib: float

    def __str__(self) -> str:
        return f"{self.seconds:,.1f} s, {self.gib:.1f} GiB"


def run(args: Namespace, folder: Path) -> None:
    if not args.data.is_dir():
        print(f"Build: skipped, because its inputs are grown from the real data in {args.data}")
        return
    scale, kept = args.scale, args.inputs or folder

    def inputs(name: str, share: float, giant: bool = False) -> Path:
        own = kept.absolute() / (name if scale == 1 else f"{name}-{scale}")
        config = own / "config.toml"
        return config if config.exists() else write_inputs(args.data, own, scale * share, giant)

    print(
        f"Build: 14 generated sources without photos; full size is {scale:g}x the official counts"
    )
    _print("Work", "Target", "Measured", "Runs")
    config = inputs("tenth", 0.1)
    tenth = _build(config, folder / "tenth")
    _print(f"Tenth size: {_describe(tenth)}", "", "", tenth)
    tenth_aside = _build(config, folder / "tenth_aside", links_of=tenth)

    giant = _build(inputs("giant", 0.1, giant=True), folder / "giant")
    change = f"{giant.seconds / tenth.seconds:.2f}x, {giant.gib / tenth.gib:.2f}x"
    _print("One entity with a tenth of the rows: time, memory", "near 1x, 1x", change, giant)

    row_pipeline = (sys.executable, "-m", "benchmarks.row_pipeline", config)
    for how, ours, links in (
        ("linking aside", tenth_aside, [tenth.out / "links.parquet"]),
        ("with linking", tenth, []),
    ):
        out = folder / f"rows {how}"
        rows = _measure(out, *row_pipeline, out, *links)
        _refuse_lost_records(rows, ours)
        _compare(f"Row-at-a-time Beam / ours, {how}", "at least 10x", rows, ours)

    config = inputs("full", 1)
    full = _build(config, folder / "full")
    _print(f"Full size: {_describe(full)}", "", "", full)
    _print("Full size: time", "about 10 min", f"{full.seconds / 60:.1f} min", "")
    _print("Full size: peak memory over all processes", "under 6 GiB", f"{full.gib:.1f} GiB", "")
    _compare("Full size / tenth size", "at most 11x", full, tenth)
    full_aside = _build(config, folder / "full_aside", links_of=full)
    _compare("Full size / tenth size, linking aside", "at most 11x", full_aside, tenth_aside)
    out, links = folder / "script", full.out / "links.parquet"
    script = _measure(
        out, sys.executable, "-m", "benchmarks.polars_script", config.parent, links, out
    )
    _refuse_lost_records(script, full)
    _compare("Ours / Polars script, full size, linking aside", "at most 2x", full_aside, script)
    _compare("Ours / Polars script, full size", "at most 3x", full, script)
    commands.report(folder, config, full.out)


def _measure(out: Path, *command: object) -> Run:
    return Run(out, *run_command("env", f"OVEN_CACHE={out}.cache", *command))


def _build(config: Path, out: Path, links_of: Run | None = None) -> Run:
    work = Path(f"{out}.work")
    for stage in ("link", "settled") if links_of else ():
        shutil.copytree(f"{links_of.out}.work/{stage}", work / stage, copy_function=os.link)
    known = set(work.glob("link/*"))
    oven = Path(sys.executable).with_name("oven")
    built = _measure(out, oven, "build", config, "--out", out, "--work", work, "--workers", 2)
    if links_of and set(work.glob("link/*")) != known:
        raise RuntimeError("The build linked again. Did the code change between the two runs?")
    return built


def _sources(build: Run) -> dict[str, dict[str, int]]:
    return json.loads((build.out / "manifest.json").read_text())["sources"]


def _refuse_lost_records(theirs: Run, ours: Run) -> None:
    both = (pl.scan_parquet(theirs.out / f"{name}/*.parquet") for name in ("data", "rejected"))
    found = sum(table.select(pl.len()).collect().item() for table in both)
    if lost := sum(source["read"] for source in _sources(ours).values()) - found:
        raise RuntimeError(f"{theirs.out.name} lost {lost:,} records, so its time means nothing.")


def _describe(build: Run) -> str:
    read, rows = (sum(s[name] for s in _sources(build).values()) for name in ("read", "written"))
    links = pl.scan_parquet(build.out / "links.parquet").select(pl.len()).collect().item()
    return f"{read / 1e6:.2f}M records, {links / 1e6:.2f}M mentions, {rows / 1e6:.2f}M rows"


def _compare(work: str, target: str, first: Run, second: Run) -> None:
    _print(work, target, f"{first.seconds / second.seconds:.1f}x", f"{first} against {second}")


def _print(*cells: object) -> None:
    print(_LINE.format(*map(str, cells)).rstrip(), flush=True)
