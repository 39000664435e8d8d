"""`oven kb build` on a generated Wikidata dump, beside a plain gzip and json.loads loop."""

import bz2
import gzip
import itertools
import json
import shutil
import sys
from argparse import Namespace
from pathlib import Path

from isal import igzip

from benchmarks.measure import run_command

TEXT_BYTES = 4 * 10**9
ITEMS_IN_A_MEMBER = 1200
ONE_ENGLISH_IN, ONE_CLASS_IN = 12, 25


def template(item: dict, english: bool, is_class: bool) -> bytes:
    """A real item, with @@ for its number."""
    item = item | {"id": "Q@@", "claims": dict(item["claims"])}
    item["sitelinks"] = {"enwiki": {"site": "enwiki", "title": "Item @@", "badges": []}} | {
        site: link for site, link in item["sitelinks"].items() if site != "enwiki"
    }
    if not english:
        item["sitelinks"] = {}
    item["claims"].pop("P279", None)
    if is_class:
        item["claims"]["P279"] = item["claims"].get("P31", [])
    return json.dumps(item, separators=(",", ":")).encode()


def write_members(data: Path, path: Path) -> int:
    """Gzip members of whole lines, without the brackets. Items with an article are the larger."""
    samples = data / "formats/wikidata"
    texts = (
        gzip.decompress((samples / "latest-all_2017_head50.json.gz").read_bytes()),
        bz2.decompress((samples / "twenty_entities.json.bz2").read_bytes()),
    )
    large, small = (
        [json.loads(line.rstrip(b",")) for line in text.splitlines() if len(line) > 2]
        for text in texts
    )
    templates = []
    for number in range(ITEMS_IN_A_MEMBER):
        english = number % ONE_ENGLISH_IN == 0
        pool = large if english else small
        templates.append(template(pool[number % len(pool)], english, number % ONE_CLASS_IN == 1))
    numbers, written = itertools.count(1), 0
    with path.open("wb") as file:
        while written < TEXT_BYTES:
            text = b"".join(t.replace(b"@@", b"%d" % next(numbers)) + b",\n" for t in templates)
            file.write(igzip.compress(text, 3))
            written += len(text)
    return written


def write_dump(members: Path, path: Path, repeats: int) -> None:
    with path.open("wb") as dump:
        dump.write(gzip.compress(b"[\n"))
        for _ in range(repeats):
            with members.open("rb") as file:
                shutil.copyfileobj(file, dump)
        dump.write(gzip.compress(b'{"type":"property","id":"P1"}\n]\n'))


def plain_loop(path: str) -> list[tuple[str, str]]:
    """Does less than we do: it keeps only QIDs and titles, and builds no index."""
    with gzip.open(path) as file:
        items = (json.loads(line.rstrip(b",\n")) for line in file if len(line) > 2)
        return [
            (item["id"], item["sitelinks"]["enwiki"]["title"])
            for item in items
            if "enwiki" in item.get("sitelinks", ())
        ]


def run(args: Namespace, folder: Path) -> None:
    from oven.cli.printing import print_table  # the baseline's process must not pay for it

    if not args.data.is_dir():
        print(f"Dumps: skipped, since {args.data} is absent")
        return
    size, dump = write_members(args.data, folder / "members"), folder / "all.json.gz"
    ours = (Path(sys.executable).with_name("oven"), "kb", "build", dump, "--out", folder / "kb")
    rows, plain_rate = [], None
    for name, repeats, command in [
        ("gzip and json.loads", 1, (sys.executable, "-m", "benchmarks.dumps", dump)),
        ("oven kb build --workers 1", 1, (*ours, "--workers", 1)),
        ("oven kb build --workers 2", 1, (*ours, "--workers", 2)),
        ("oven kb build --workers 1", 10, (*ours, "--workers", 1)),
    ]:
        write_dump(folder / "members", dump, repeats)
        seconds, memory = run_command(*command)
        rate = size * repeats / seconds
        plain_rate = plain_rate or rate
        cells = (f"{rate / 1e6:,.0f}", f"{rate / plain_rate:.1f}x", f"{memory:.2f} GiB")
        rows.append((name, f"{size * repeats / 1e9:.1f} GB", f"{seconds:.1f} s", *cells))
    print("Dumps: a gzipped Wikidata dump, start-up and indexing included")
    print_table(["Command", "Text", "Time", "MB/s", "Ratio", "Peak memory"], rows)


if __name__ == "__main__":
    plain_loop(sys.argv[1])
