"""`oven export`."""

import argparse

from oven.cli.printing import print_table


def export(args: argparse.Namespace) -> None:
    import oven.dataset

    result = oven.dataset.export(args.build, args.out, args.format, args.without, args.roots)
    print_table(["Part", "Rows"], list(result.rows.items()))
    if result.dropped:
        print()
        print_table(["Dropped", "Rows"], list(result.dropped.items()))
    if result.shared_photos:
        print(
            f"\n{result.shared_photos:,} photos are also in a source that was left out. "
            "They stay, as the files of the sources that were kept."
        )
    print(f"\n{sum(result.rows.values()):,} rows in {result.path}")
