"""`oven review`."""

import contextlib
import sys
from argparse import Namespace


def review(args: Namespace) -> None:
    import oven.review

    names = ("overrides", "human_review", "kb", "roots", "sample", "seed", "port")
    with oven.review.review(args.build, **{name: getattr(args, name) for name in names}) as page:
        print(f"Decisions on links go to      {page.places.overrides}")
        print(f"Decisions on test rows go to  {page.places.human_review}")
        if page.places.config_lines:
            print("\nFor the next build to use them, add to its config:\n")
            print(page.places.config_lines)
        for warning in page.warnings:
            print(f"oven: {warning}", file=sys.stderr)
        print(f"\nOpen {page.url}\nEach decision is saved at once. Stop with Ctrl-C.", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            page.wait()
