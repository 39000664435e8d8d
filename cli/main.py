"""The entry point: it parses the arguments, runs a command, and reports what went wrong."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence

from oven.cli import options
from oven.cli.interrupts import Interrupts
from oven.schemas.errors import OvenError

_COMMANDS = {
    "demo": "build a small dataset from generated inputs",
    "sources": "list the sources, or add your own",
    "fetch": "download sources, and write a config",
    "check": "list all that is wrong with the inputs",
    "build": "build the dataset that a config describes",
    "verify": "check a build's files and promises",
    "diff": "compare two builds, or a build and OVEN's official files",
    "kb": "build, inspect or train on a knowledge base",
    "link": "link a table of labels or answers to entities",
    "evaluate": "score predictions against the gold",
    "resolve": "turn a model's free text into entities",
    "export": "write a build in another format",
    "report": "describe a build in one HTML page",
    "audit": "check links, rows and splits against the photos",
    "review": "check links and test rows by eye",
    "baseline": "run and score a reference model",
}


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # slower to import than all the rest

        print(f"oven {version('oven-pipeline')}")
        parser.exit()


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="oven", description="Build and check OVEN-style datasets.", allow_abbrev=False
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    options.add_commands(parser, "oven.cli", _COMMANDS)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    interrupts = Interrupts()
    if argv is None:  # so the process is ours to end
        interrupts.watch()
    try:
        return _run(argv)
    except BaseException as error:
        if interrupts.happened or isinstance(error, KeyboardInterrupt):
            return interrupts.report()
        if isinstance(error, BrokenPipeError):  # as in `oven ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        if not isinstance(error, OvenError | OSError):
            raise
        print(f"oven: {error}", file=sys.stderr)
        return error.exit_code if isinstance(error, OvenError) else 1


def _run(argv: Sequence[str] | None) -> int:
    parser = _make_parser()
    args, rest = parser.parse_known_args(argv)
    if rest and "beam_args" not in args:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    args.beam_args = rest
    gc.set_threshold(200_000, 50, 100)  # imports and caches make many objects and few cycles
    if getattr(args, "verbose", False):
        import logging  # which `oven --help` need not wait for

        logging.basicConfig(level=logging.INFO)
    return int(args.command.run(args) or 0)
