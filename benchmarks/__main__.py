"""`make bench`: our speed beside what a user would pick instead, as ratios from one run."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

SUITES = ("search", "build", "scale", "table_source", "scoring", "link_speed", "photos", "dumps")
# These run only when named, and all but the first need PyTorch.
SLOW_SUITES = ("link_quality", "bi_encoder", "embedding", "scenes", "audit", "counting", "visible")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES + SLOW_SUITES))
    parser.add_argument("--encoder", help="one more encoder for link_quality to compare")
    parser.add_argument("--titles", type=int, default=6_063_945, help="titles to search")
    parser.add_argument("--scale", type=float, default=1.0, help="of the rows in build and scale")
    parser.add_argument("--inputs", type=Path, help="keep and reuse the generated inputs here")
    parser.add_argument("--hashes", type=int, default=5_000_000, help="hashes to group")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="real data")
    args = parser.parse_args()
    for suite in args.suites or SUITES:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["OVEN_CACHE"] = f"{folder}/cache"
            importlib.import_module(f"benchmarks.{suite}").run(args, Path(folder))
            print(flush=True)


if __name__ == "__main__":
    main()
