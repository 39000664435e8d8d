import argparse
from pathlib import Path

from benchmarks import full_inputs

parser = argparse.ArgumentParser(prog="python -m benchmarks.full_inputs")
parser.add_argument("folder", type=Path, help="the knowledge base goes in kb/ beside it")
parser.add_argument("--scale", type=float, default=1.0, help="share of the official counts")
parser.add_argument("--giant", action="store_true", help="give one entity a tenth of all rows")
parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="real data")
args = parser.parse_args()
print(full_inputs.write_inputs(args.data, args.folder.absolute(), args.scale, args.giant))
