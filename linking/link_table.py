"""`oven link`: linking the rows of a user's table."""

import contextlib
import functools
import itertools
import multiprocessing
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import polars as pl

from oven.linking.kb.build import open_kb
from oven.linking.kb.store import KnowledgeBase
from oven.linking.linker import MENTIONS_IN_A_BATCH, Linker
from oven.linking.links import Link, links_of
from oven.linking.mentions.class_list import ALONE, ClassList, class_list
from oven.linking.overrides import read_overrides
from oven.linking.ranker.encoder import find_encoder
from oven.linking.ranker.explaining import verdict, workings
from oven.linking.search.names import IDENTIFIERS
from oven.schemas.config import LinkingSettings, UserPath, resolve_path
from oven.schemas.errors import InputError
from oven.schemas.hashing import fingerprint
from oven.schemas.records import Mention
from oven.storage import files
from oven.storage.guard import guard_output
from oven.storage.inputs import input_stamp
from oven.storage.tables import read_table
from oven.storage.tsv import write_tsv

_OPTIONAL = ["context", "question", "kind", "source", *IDENTIFIERS]
_WORTH_A_PROCESS = 25_000  # mentions


class LinkedTable(NamedTuple):
    """What `link` returns."""

    links: pl.DataFrame  # id, entity_id, entity_text, confidence, method, reason
    explanations: list[str]  # one a row, if asked for
    unmatched_overrides: list[str]


def link(
    table: UserPath,
    kb: UserPath | KnowledgeBase,
    settings: LinkingSettings | None = None,
    *,
    out: UserPath | None = None,
    explained: bool = False,
    workers: int = 1,
) -> LinkedTable:
    """Link each row of `table` to an entity of the knowledge base `kb`, on `workers` processes.

    The table has `id`, `text`, and optionally `context`, `question` and `kind`. `settings` are
    those under [linking] in a config. The links are also written to the TSV file `out`, if it is
    given. With `explained`, the result tells how each candidate scored.
    """
    settings = settings or LinkingSettings()
    keys = ("encoder", "overrides", "synonyms", "blocklist", "conceptnet")
    inputs = {f"the {key}": getattr(settings, key) for key in keys}
    guard_output(out, {"the knowledge base": kb, "the table": table, **inputs})
    rows = read_table(resolve_path(table), ["id", "text"], _OPTIONAL)
    found = link_rows(rows, open_kb(kb), settings, explained, workers, f"{table}", True)
    found.links.insert_column(0, rows["id"].cast(pl.String).fill_null(""))
    if out is not None:
        write_tsv(out, found.links)
    return found


def link_rows(
    rows: pl.DataFrame,
    kb: KnowledgeBase,
    settings: LinkingSettings,
    explained: bool = False,
    workers: int = 1,
    table: str = "the table",
    with_siblings: bool = False,
) -> LinkedTable:
    """As `link`, for rows in memory. The links come in their order, without `id`.

    `with_siblings` takes the labels of each source for a whole class list.
    """
    if "text" not in rows:
        raise InputError(f"{table} needs a column `text`, but has {', '.join(rows.columns)}.")
    texts = (
        (pl.col(name) if name in rows else pl.lit(None)).cast(pl.String).fill_null("").alias(name)
        for name in ("text", *_OPTIONAL)
    )
    # An `entity_id` column is not read: the table may be an earlier result, or hold the gold.
    rows = rows.select(*texts, given_id=pl.lit(""), answer=pl.lit(""))
    overrides = read_overrides(settings.overrides, kb)
    mentions = [Mention(*row) for row in rows.select(Mention._fields).iter_rows()]
    for mention in dict.fromkeys(itertools.compress(mentions, rows["source"] == "")):
        if rivals := overrides.rivals(mention):
            raise InputError(
                f"{settings.overrides}: {rivals[0]} and {rivals[1]} disagree. "
                f"Add a `source` column to {table}."
            )
    lists = _class_lists(rows, mentions) if with_siblings else {}
    keys = list(zip(rows["source"] if lists else [""] * len(mentions), mentions, strict=True))
    numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
    chunks = [
        (chunk, lists.get(source, ALONE))
        for source, own in itertools.groupby(numbers, lambda key: key[0])
        for chunk in _chunks([mention for _, mention in own])
    ]
    linked = _link_all(chunks, kb, settings, explained, workers)
    linked = linked[pl.Series([numbers[key] for key in keys], dtype=pl.UInt32)]
    links, used = overrides.apply(rows.hstack(linked))
    explanations = [
        verdict(mention, found) + lines * (found.method != "override")
        for mention, found, lines in (
            zip(mentions, links_of(links), links["workings"], strict=True) if explained else ()
        )
    ]
    unmatched = [str(row) for row in overrides.rows if row.key not in used]
    return LinkedTable(links.select(Link._fields[:-1]), explanations, unmatched)


def _class_lists(rows: pl.DataFrame, mentions: list[Mention]) -> dict[str, ClassList]:
    groups = rows.with_row_index().filter(question="").group_by("source").agg("index")
    return {source: class_list(mentions[n] for n in own) for source, own in groups.iter_rows()}


def _chunks(mentions: list[Mention]) -> list[list[Mention]]:
    """They are sorted, so equal texts share a worker and its look-ups."""
    starts = range(0, len(mentions), MENTIONS_IN_A_BATCH)
    return [mentions[start : start + MENTIONS_IN_A_BATCH] for start in starts]


def _link_all(
    chunks: list[tuple[list[Mention], ClassList]],
    kb: KnowledgeBase,
    settings: LinkingSettings,
    explained: bool,
    workers: int,
) -> pl.DataFrame:
    paths = (settings.blocklist, settings.synonyms, settings.conceptnet)
    stamps = [input_stamp(path) for path in paths if path]
    if settings.encoder != "none":
        encoder = find_encoder(settings.encoder)  # downloaded once, not by every worker
        stamps += [encoder.fingerprint] if files.is_folder(settings.encoder) else []
    key = fingerprint(kb.info.fingerprint, stamps)
    run = functools.partial(_link_chunk, kb.folder, settings, key, explained)
    workers = min(workers, sum(len(mentions) for mentions, _ in chunks) // _WORTH_A_PROCESS)
    if workers < 2:
        return pl.concat(run(*chunk) for chunk in chunks or [([], ALONE)])
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        others = set(multiprocessing.active_children())
        try:
            with _holding_interrupts():
                futures = [pool.submit(run, *chunk) for chunk in chunks]
            return pl.concat(future.result() for future in futures)
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


@contextlib.contextmanager
def _holding_interrupts() -> Iterator[None]:
    """Processes that start here never get a Ctrl-C, for which each would print a traceback.

    Ours waits until they have started, since a start that is cut short prints one too.
    """
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        signal.signal(signal.SIGINT, handler)
        if pressed:
            signal.raise_signal(signal.SIGINT)


def _link_chunk(
    kb: str,
    settings: LinkingSettings,
    key: str,
    explained: bool,
    mentions: list[Mention],
    siblings: ClassList,
) -> pl.DataFrame:
    linker = shared_linker(kb, settings, key)
    links, lines = linker.link_frame(mentions, siblings), [""] * len(mentions)
    if explained and mentions:
        choices = linker.choices(list(map(siblings.completed, mentions)), siblings)
        lines = workings(choices, linker.weights)
    return links.with_columns(workings=pl.Series(lines, dtype=pl.String))


@functools.lru_cache(maxsize=1)
def shared_linker(kb: str, settings: LinkingSettings, inputs_fingerprint: str) -> Linker:
    """A process's one linker, which it keeps until the settings or their files change."""
    return Linker(KnowledgeBase(kb), settings)


def link_mentions(
    mentions: Sequence[Mention], kb: KnowledgeBase, settings: LinkingSettings, workers: int = 1
) -> dict[Mention, Link]:
    """The link of each distinct mention on its own, without overrides."""
    distinct = sorted(set(mentions))
    chunks = [(chunk, ALONE) for chunk in _chunks(distinct)]
    links = links_of(_link_all(chunks, kb, settings, False, workers))
    return dict(zip(distinct, links, strict=True))
