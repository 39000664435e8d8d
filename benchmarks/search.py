"""Top 10 by BM25 on one thread, from query text to document numbers.

Every engine gets the same tokens and fields, and is compared with ours called in the same way: once
for each query, or once for all. Over several fields, tantivy adds up a weighted BM25 for each.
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
from oven.linking.kb.inputs import read_entities
from oven.linking.search.bm25 import Bm25Index
from oven.linking.search.bm25_writing import write_fielded_index, write_index
from oven.linking.search.indexes import FIELDS, fields_of
from oven.linking.search.names import names_of, normalize_all
from oven.schemas.text import normalize

Search = Callable[[list[str]], object]
TOP = 10
EACH, ALL = "one for each query", "one for all queries"


def ours(documents: pl.DataFrame, folder: Path) -> dict[str, Search]:
    if documents.width == 1:
        write_index(str(folder), documents["title"])
    else:
        batches = documents.iter_slices(1 << 16)
        write_fielded_index(str(folder), "bm25", batches, list(FIELDS.values()))
    index = Bm25Index(str(folder))
    return {
        EACH: lambda queries: [index.top(normalize(query).split(), TOP) for query in queries],
        ALL: lambda queries: index.top_of_each([normalize(q).split() for q in queries], TOP),
    }


def with_tantivy(documents: pl.DataFrame, folder: Path) -> dict[str, Search]:
    builder, fields = tantivy.SchemaBuilder(), documents.columns
    for field in fields:
        builder.add_text_field(field, tokenizer_name="whitespace", index_option="freq")
    schema = builder.build()
    index = tantivy.Index(schema)
    writer = index.writer(4_000_000_000, 1)  # few segments, which search fastest
    for document in documents.iter_rows(named=True):
        writer.add_document(tantivy.Document(**document))
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    searcher = index.searcher()

    def parsed(text: str) -> tantivy.Query:
        if len(fields) == 1:
            return index.parse_query(normalize(text), fields)
        # One flat union lets tantivy skip blocks, which the parser's nested unions would not.
        terms = (
            tantivy.Query.boost_query(
                tantivy.Query.term_query(schema, field, token, "freq"), FIELDS[field].weight
            )
            for token in normalize(text).split()
            for field in fields
        )
        return tantivy.Query.boolean_query([(tantivy.Occur.Should, term) for term in terms])

    # Without a count of all matches, tantivy may skip blocks.
    return {EACH: lambda qs: [searcher.search(parsed(q), TOP, count=False).hits for q in qs]}


def with_bm25s(documents: pl.DataFrame, folder: Path) -> dict[str, Search]:
    engine = bm25s.BM25(method="robertson", backend="numba")
    engine.index([title.split() for title in documents["title"]], show_progress=False)

    def search(queries: list[str]) -> object:
        tokens = ([t for t in normalize(q).split() if t in engine.vocab_dict] for q in queries)
        return engine.retrieve([t for t in tokens if t], k=TOP, n_threads=1, show_progress=False)

    return {ALL: search}


def compare(heading: str, documents: pl.DataFrame, queries: list[str], folder: Path) -> None:
    engines = {"oven": ours, "tantivy": with_tantivy}
    if documents.width == 1:  # it has no fields
        engines["bm25s"] = with_bm25s
    ours(documents.head(100), folder)  # compiles, once for each install
    measured, lines = {}, []
    for name, make in engines.items():
        searches, indexing = timed(lambda make=make: make(documents, folder))
        asked = queries[:500] if name == "bm25s" else queries
        for calls in list(searches):
            search = searches.pop(calls)
            search(asked[:2])
            rate = len(asked) / min(timed(lambda s=search, q=asked: s(q))[1] for _ in range(3))
            del search
            our_rate, our_indexing = measured.setdefault(calls, (rate, indexing))
            queried = f"{rate:,.1f}", f"{our_rate / rate:,.1f}x"
            indexed = f"{indexing:.1f} s", f"{indexing / our_indexing:.1f}x"
            lines.append((name, calls, *queried, *indexed))
    print(f"Search: {len(documents):,} {heading}")
    print_table(["Engine", "Calls", "Queries/s", "Ours is", "Indexing", "Ours is"], lines)
    opening = timed(lambda: Bm25Index(str(folder)).top(["golden", "gate"], TOP))[1]
    print(f"Opening the index and answering one query: {opening:.3f} s\n", flush=True)


def run(args: Namespace, folder: Path) -> None:
    queries = corpus.queries(args.data, 5000)
    origin = "real queries" if args.data.is_dir() else "drawn queries"
    titles = normalize_all(corpus.titles(args.data, args.titles)).to_frame("title")
    compare(f"titles, {origin}", titles, queries, folder)
    if args.data.is_dir():
        wide = read_entities(str(args.data / "kb/wide.parquet")).head(args.titles)
        compare("entities of wide.parquet", fields_of(wide, names_of(wide)), queries, folder)
    articles = pl.concat(corpus.articles(args.data, args.titles))
    compare(f"titles with drawn leads, {origin}", articles, queries, folder)
