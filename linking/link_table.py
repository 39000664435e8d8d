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
from oven.linking.linker import Linker, Outcome
from oven.linking.links import Link, links_frame
from oven.linking.overrides import read_overrides
from oven.linking.ranker.encoder import find_encoder
from oven.linking.ranker.explaining import explain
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
_MENTIONS_IN_A_CHUNK = 1000
_WORTH_A_PROCESS = 2000  # mentions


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
    found = link_rows(rows, open_kb(kb), settings, explained, workers, f"{table}")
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
) -> LinkedTable:
    """As `link`, for rows in memory. The links come in their order, without `id`."""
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
    distinct = sorted(set(mentions))  # so that equal texts share a worker and its look-ups
    linked = dict(zip(distinct, _link_all(distinct, kb, settings, explained, workers), strict=True))
    links, used = overrides.apply(rows.hstack(links_frame([linked[m][0] for m in mentions])))
    links = links.select(Link._fields[:-1])
    final = (Link(*row) for row in links.iter_rows())
    explanations = [
        explain(mention, Outcome(found), {}) if found.method == "override" else linked[mention][1]
        for mention, found in (zip(mentions, final, strict=True) if explained else ())
    ]
    unmatched = [str(row) for row in overrides.rows if row.key not in used]
    return LinkedTable(links, explanations, unmatched)


def _link_all(
    mentions: list[Mention],
    kb: KnowledgeBase,
    settings: LinkingSettings,
    explained: bool,
    workers: int,
) -> list[tuple[Link, str]]:
    workers = min(workers, len(mentions) // _WORTH_A_PROCESS)
    if workers < 2:
        paths = (settings.blocklist, settings.synonyms, settings.conceptnet)
        stamps = [input_stamp(path) for path in paths if path]
        if files.is_folder(settings.encoder):
            stamps.append(find_encoder(settings.encoder).fingerprint)
        linker = shared_linker(kb.folder, settings, fingerprint(kb.info.fingerprint, stamps))
        return _link_with(linker, mentions, explained)
    if settings.encoder != "none":
        find_encoder(settings.encoder)  # downloaded once, not by every worker
    starts = range(0, len(mentions), _MENTIONS_IN_A_CHUNK)
    chunks = [mentions[start : start + _MENTIONS_IN_A_CHUNK] for start in starts]
    run = functools.partial(_link_chunk, kb.folder, settings, explained)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        others = set(multiprocessing.active_children())
        try:
            with _holding_interrupts():
                futures = [pool.submit(run, chunk) for chunk in chunks]
            return [result for future in futures for result in future.result()]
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
    kb: str, settings: LinkingSettings, explained: bool, mentions: list[Mention]
) -> list[tuple[Link, str]]:
    return _link_with(shared_linker(kb, settings), mentions, explained)


@functools.lru_cache(maxsize=1)
def shared_linker(kb: str, settings: LinkingSettings, inputs_fingerprint: str = "") -> Linker:
    """A process's one linker, which it keeps until the settings or their files change."""
    return Linker(KnowledgeBase(kb), settings)


def _link_with(
    linker: Linker, mentions: Sequence[Mention], explained: bool
) -> list[tuple[Link, str]]:
    outcomes = zip(mentions, linker.outcomes(mentions), strict=True)
    return [(o.link, explain(m, o, linker.weights) if explained else "") for m, o in outcomes]


def link_mentions(
    mentions: Sequence[Mention], kb: KnowledgeBase, settings: LinkingSettings, workers: int = 1
) -> dict[Mention, Link]:
    """The link of each distinct mention, without overrides."""
    distinct = sorted(set(mentions))
    linked = _link_all(distinct, kb, settings, False, workers) if distinct else []
    return {mention: found for mention, (found, _) in zip(distinct, linked, strict=True)}
