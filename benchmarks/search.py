"""Top 10 by BM25 on one thread, from query text to document numbers.

Every engine gets the same tokens, indexes only the titles, and is compared with ours called in the
same way: once for each query, or once for all.
"""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import bm25s
import polars as pl
import tantivy

from benchmarks import corpus
from benchmarks.measure import timed
from oven.cli.printing import print_table
from oven.linking.search.bm25 import Bm25Index, write_index
from oven.schemas.text import normalize

Search = Callable[[list[str]], object]
TOP = 10


def ours(titles: list[str], folder: Path) -> Search:
    write_index(str(folder), pl.Series(titles))
    index = Bm25Index(str(folder))
    return lambda queries: index.top_of_each([normalize(query).split() for query in queries], TOP)


def ours_one_by_one(titles: list[str], folder: Path) -> Search:
    write_index(str(folder), pl.Series(titles))
    index = Bm25Index(str(folder))
    return lambda queries: [index.top(normalize(query).split(), TOP) for query in queries]


def with_tantivy(titles: list[str], folder: Path) -> Search:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("title", tokenizer_name="whitespace", index_option="freq")
    index = tantivy.Index(builder.build())
    writer = index.writer(1_500_000_000, 1)  # one segment, which searches fastest
    for title in titles:
        writer.add_document(tantivy.Document(title=title))
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    searcher = index.searcher()
    # Without a count of all matches, tantivy may skip blocks.
    return lambda queries: [
        searcher.search(index.parse_query(normalize(query), ["title"]), TOP, count=False).hits
        for query in queries
    ]


def with_bm25s(titles: list[str], folder: Path) -> Search:
    engine = bm25s.BM25(method="robertson", backend="numba")
    engine.index([title.split() for title in titles], show_progress=False)

    def search(queries: list[str]) -> object:
        tokens = ([t for t in normalize(q).split() if t in engine.vocab_dict] for q in queries)
        return engine.retrieve([t for t in tokens if t], k=TOP, n_threads=1, show_progress=False)

    return search


def run(args: Namespace, folder: Path) -> None:
    titles = [normalize(title) for title in corpus.titles(args.data, args.titles)]
    queries = corpus.queries(args.data, 5000)
    for make in (ours, ours_one_by_one):  # compiles, once for each install
        make(titles[:100], folder)(queries[:1])
    each, batch = "one for each query", "one for all queries"
    engines = {
        ("oven", each): (ours_one_by_one, len(queries)),
        ("tantivy", each): (with_tantivy, len(queries)),
        ("oven", batch): (ours, len(queries)),
        ("bm25s", batch): (with_bm25s, 500),
    }
    measured, lines = {}, []
    for (name, calls), (make, count) in engines.items():
        search, indexing = timed(lambda make=make: make(titles, folder))
        search(queries[:2])
        rate = count / min(timed(lambda s=search, n=count: s(queries[:n]))[1] for _ in range(3))
        del search
        our_rate, our_indexing = measured.setdefault(calls, (rate, indexing))
        queried = f"{rate:,.1f}", f"{our_rate / rate:,.1f}x"
        lines.append(
            (name, calls, *queried, f"{indexing:.1f} s", f"{indexing / our_indexing:.1f}x")
        )
    print(f"Search: {len(titles):,} titles, {'real' if args.data.is_dir() else 'drawn'} queries")
    print_table(["Engine", "Calls", "Queries/s", "Ours is", "Indexing", "Ours is"], lines)
    opening = timed(lambda: Bm25Index(str(folder)).top(["golden", "gate"], TOP))[1]
    print(f"Opening the index and answering one query: {opening:.3f} s")
