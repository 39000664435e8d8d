"""`oven audit`."""

import json
from argparse import ArgumentParser, Namespace

from oven.cli import options
from oven.cli.printing import print_table

_CHANGES_SHOWN = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("build", metavar="DIR")
    parser.add_argument("--out", metavar="FILE.parquet", help="default: DIR.audit.parquet")
    parser.add_argument("--model", metavar="NAME", help="a CLIP or SigLIP model, or its folder")
    parser.add_argument(
        "--checks", nargs="+", choices=("link", "visible", "single", "scene"), help="default: all"
    )
    parser.add_argument("--kb", help="default: the one that the build used")
    options.add_roots(parser)


def run(args: Namespace) -> None:
    from oven.review import audit

    given = options.given(args, "out", "model", "checks", "kb", "roots")
    result = audit(args.build, progress=True, **given)
    if counts := result.counts().rows():
        print_table(["Check", "Verdict", "Count"], counts)
    else:
        print("The build has nothing that these checks apply to.")
    if changes := result.changes().rows():
        print()
        print_table(
            ["Source", "Class", "Verdict", "Confidence", "Reason"], changes[:_CHANGES_SHOWN]
        )
        if more := changes[_CHANGES_SHOWN:]:
            print(f"and {len(more):,} more")
    print(f"\nWrote {result.path}. For the next build to apply it, add at the top of its config:\n")
    print(f"audit = {json.dumps(result.path, ensure_ascii=False)}")
