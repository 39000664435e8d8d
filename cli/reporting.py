"""`oven report`."""

import argparse
import sys


def report(args: argparse.Namespace) -> None:
    from oven.review.report import report as write_report

    result = write_report(args.build, args.out, args.roots)
    for problem in result.photo_problems:
        print(f"oven: a photo is left out: {problem}", file=sys.stderr)
    print(f"Wrote {result.path}")
