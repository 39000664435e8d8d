"""`oven link`."""

import sys
from argparse import ArgumentParser, Namespace

from oven.cli import options
from oven.cli.printing import print_table, print_unmatched


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "table", metavar="FILE", help="with id, text, and context, question or kind"
    )
    options.add_kb(parser)
    parser.add_argument("--out", metavar="FILE.tsv", help="default: print")
    parser.add_argument("--explain", action="store_true", help="print how each candidate scored")
    options.add_workers(parser)
    settings = parser.add_argument_group("settings, as under [linking] in a config")
    settings.add_argument("--encoder", metavar="MODEL", help="a model name, a folder, or none")
    settings.add_argument("--min-confidence", type=float, metavar="P")
    for table in ("overrides", "synonyms", "conceptnet", "blocklist"):
        settings.add_argument(f"--{table}", metavar="FILE")
    settings.add_argument("--allow-broader", action="store_const", const=True)
    settings.add_argument(
        "--no-default-blocklist", dest="default_blocklist", action="store_const", const=False
    )
    parser.set_defaults(class_links=None)  # they belong to a build's sources


def run(args: Namespace) -> None:
    from oven.linking import link
    from oven.schemas.config import LinkingSettings, validated, worker_count

    given, workers = options.given(args, *LinkingSettings.model_fields), worker_count(args.workers)
    settings = validated(LinkingSettings, given, "the options")
    links, explanations, unmatched = link(
        args.table, args.kb, settings, out=args.out, explained=args.explain, workers=workers
    )
    if args.explain:
        print("\n\n".join(explanations))
    elif not args.out and links.height:
        print_table(links.columns, links.fill_null("").rows())
    print_unmatched(unmatched)
    print(f"Linked {links['entity_id'].count():,} of {links.height:,} rows.", file=sys.stderr)
