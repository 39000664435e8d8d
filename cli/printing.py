"""Plain tables, which read the same on a terminal and in a log."""

import json
import shlex
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oven.dataset import Build


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    numeric = [isinstance(value, int | float) for value in rows[0]]
    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(row, widths, numeric, strict=True)
        )
        print("  ".join(padded).rstrip())


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"
    return "".join(char if char.isprintable() else " " for char in str(value))


def print_summary(build: "Build", with_notes: bool = True) -> None:
    manifest = build.manifest
    print()
    splits = [(name, split.rows, split.entities) for name, split in manifest.splits.items()]
    print_table(["Split", "Rows", "Entities"], splits)
    print()
    sources = [
        (
            name,
            source.read,
            source.written,
            source.rejected,
            ", ".join(f"{why} {count:,}" for why, count in list(source.reasons.items())[:3]),
        )
        for name, source in manifest.sources.items()
    ]
    print_table(["Source", "Read", "Written", "Rejected", "Commonest reasons"], sources)
    if manifest.notes and with_notes:
        print("\nNotes on the inputs:", *map(_cell, manifest.notes), sep="\n  ")
    if manifest.human:
        from oven.dataset.human import error_rates

        print(f"\n{error_rates(manifest.human)}")
    if manifest.unchecked_links:
        _print_unchecked(build)
    if "audit" in manifest.linking_inputs and manifest.settings["images"] != "skip":
        print(
            "\nThe audit compared the photos of an earlier build, whose rows and sides may differ. "
            f"Before you publish, run\n  oven audit {shlex.quote(build.path)} --checks scene\n"
            "and build again if it finds more pairs."
        )
    print(f"\n{sum(source.written for source in manifest.sources.values()):,} rows in {build.path}")
    print_unmatched(manifest.unmatched_overrides)


def _print_unchecked(build: "Build") -> None:
    print(
        f"\nClass links that rest on the linker's word alone: {build.manifest.unchecked_links:,}."
    )
    if build.manifest.settings["images"] != "skip":
        verdicts = f"{build.path}.audit.parquet"
        print(
            "To check them against their photos, run\n"
            f"  oven audit {shlex.quote(build.path)} --out {shlex.quote(verdicts)}\n"
            "and build again with this line at the top of the config:\n"
            f"  audit = {json.dumps(verdicts, ensure_ascii=False)}"
        )


def print_unmatched(overrides: Sequence[str]) -> None:
    for override in overrides:
        print(f"oven: this override matches nothing: {_cell(override)}", file=sys.stderr)
