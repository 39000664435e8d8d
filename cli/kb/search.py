"""`oven kb search`."""

import sys
from argparse import ArgumentParser, Namespace

from oven.cli import options
from oven.cli.printing import print_table


def add_arguments(parser: ArgumentParser) -> None:
    options.add_kb(parser)
    asked = parser.add_mutually_exclusive_group(required=True)
    asked.add_argument("text", nargs="?", metavar="TEXT")
    asked.add_argument("--queries", metavar="FILE", help="one query a line")
    parser.add_argument("--out", metavar="FILE.tsv", help="default: print")
    parser.add_argument("--top", type=int, default=10, metavar="K", help="default: 10")


def run(args: Namespace) -> None:
    from oven.linking.kb.lookup import read_queries, search
    from oven.storage.guard import guard_output
    from oven.storage.tsv import write_tsv

    guard_output(args.out, {"the knowledge base": args.kb, "the queries": args.queries})
    hits = search(args.kb, read_queries(args.queries) if args.queries else [args.text], args.top)
    if args.out:
        write_tsv(args.out, hits)
    elif hits.is_empty():
        print("No entity has any of those words.", file=sys.stderr)
    else:
        shown = hits if args.queries else hits.drop("query")
        print_table(shown.columns, shown.rows())
