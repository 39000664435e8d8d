"""`oven fetch`."""

from __future__ import annotations

import contextlib
import os
import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from oven.cli import options
from oven.schemas.errors import InputError

if TYPE_CHECKING:
    from oven.sources.facts import File
    from oven.sources.fetching import Outcome
    from oven.storage.downloads import OnProgress


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="from `oven sources`; default: all"
    )
    parser.add_argument("--out", required=True, metavar="DIR")
    parser.add_argument("--annotations-only", action="store_true", help="leave out the photos")
    parser.add_argument("--contact", help=options.CONTACT_HELP)
    pictures = parser.add_argument_group("for `oven fetch pictures`, which gets entities' pictures")
    pictures.add_argument("--kb", help=options.KB_HELP)


def run(args: Namespace) -> int:
    from oven.sources.fetching import fetch

    if "pictures" in args.names or args.kb:
        return _fetch_pictures(args)
    outcome = fetch(
        args.names,
        args.out,
        photos=not args.annotations_only,
        contact=args.contact or "",
        watch=_watch,
    )
    _print_problems(outcome, args.out)
    _print_next_steps(outcome, args.out)
    # Some sources always need a login, so a fetch of everything may succeed without them.
    return 1 if outcome.failures or (args.names and outcome.left_out) else 0


def _fetch_pictures(args: Namespace) -> int:
    from oven.linking.kb.pictures import FAILURES, fetch_pictures

    if args.names != ["pictures"] or args.annotations_only or not (args.kb and args.contact):
        raise InputError(
            "Fetch pictures alone: oven fetch pictures --kb KB --contact YOU --out DIR"
        )
    new, present, failures = fetch_pictures(args.kb, args.out, args.contact, progress=True)
    print(f"Fetched {new:,} pictures into {args.out}, which already had {present:,}.")
    if failures.height:
        listed = os.path.join(args.out, FAILURES)
        print(f"{failures.height:,} could not be had. {listed} says why.", file=sys.stderr)
    return 1 if failures.height else 0


@contextlib.contextmanager
def _watch(file: File) -> Iterator[OnProgress]:
    """A line for each file and, on a terminal, a bar under it."""
    from rich import progress
    from rich.console import Console

    print(f"Fetching {file.path}", file=sys.stderr, flush=True)
    console = Console(stderr=True)
    with progress.Progress(
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("", total=file.remote.size)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _print_problems(outcome: Outcome, out: str) -> None:
    lines = [
        f"Warning: {os.path.join(out, file.path)}: {why}. Delete it if you do not trust it."
        for file, why in outcome.warnings.items()
    ]
    for file, why in outcome.failures.items():
        lines += [f"Failed: {file.path}: {why}.", *_what_and_where(file, out)]
    for name, missing in outcome.left_out.items():
        lines.append(f"{name} is left out of the config.")
        untried = [file for file in missing if file not in outcome.failures]
        for file in untried:
            lines += _what_and_where(file, out)
        in_photos = "Its labels come only with its photos, which --annotations-only leaves out."
        lines += dict.fromkeys(f"  {file.by_hand or in_photos}" for file in untried)
    if outcome.failures or outcome.left_out:
        lines.append(
            "Run the same command again to resume, and to take up files put there by hand."
        )
    for line in lines:
        print(line, file=sys.stderr)


def _what_and_where(file: File, out: str) -> list[str]:
    from rich.filesize import decimal

    facts = [decimal(file.size)] if file.size else []
    facts += [f"SHA-256 {file.remote.sha256}"] if file.remote.sha256 else []
    return [
        f"  Get     {file.remote.url}" + (f" ({', '.join(facts)})" if facts else ""),
        f"  Save as {os.path.join(out, file.path)}",
    ]


def _print_next_steps(outcome: Outcome, out: str) -> None:
    from oven.sources.fetching import BUILT_KB

    def quoted(*paths: str) -> str:
        return shlex.join(os.path.join(out, path) for path in paths)

    commands = []
    if outcome.kb_inputs:
        inputs, kb = quoted(*outcome.kb_inputs), quoted(BUILT_KB)
        commands.append(f"oven kb build {inputs} --out {kb}")
    if outcome.config:
        config = quoted(outcome.config.name)
        if outcome.config.name != "config.toml":
            print(f"{quoted('config.toml')} has your edits, so it is unchanged.")
        print(f"Wrote {config} with {', '.join(outcome.ready)}.")
        commands.append(f"oven build {config} --out my-oven")
    else:
        lack = "the knowledge base is missing" if outcome.ready else "no source is ready"
        print(f"No config was written, because {lack}.")
    if commands:
        print("Next:", *commands, sep="\n  ")
