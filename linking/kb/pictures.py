"""Entities' pictures: a folder of files named by QID, and fetching one from `image_url`."""

import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import requests
from numpy.typing import NDArray
from PIL import Image
from rich.console import Console
from rich.progress import track

from oven.linking.kb.build import open_kb
from oven.linking.kb.store import KnowledgeBase
from oven.schemas.config import UserPath, resolve_path
from oven.schemas.errors import InputError, OvenError
from oven.storage import files
from oven.storage.downloads import DownloadFailed, Remote, Throttled, Unreachable, download
from oven.storage.guard import guard_output
from oven.storage.http import open_session
from oven.storage.inputs import read_bytes
from oven.storage.photos import pictures
from oven.storage.tsv import write_tsv

WIDTH = 330  # Wikimedia serves only a few widths, and this is the first with room for a 224 crop
FAILURES = "failures.tsv"
_FAILURE_COLUMNS = ("entity_id", "url", "why")
_MAX_SIDE, _MAX_BYTES = 2 * WIDTH, 1 << 25
_MAX_SILENCES = 3  # in a row, from one host
_PICTURE = re.compile(r"(?:.*/)?Q(\d+)\.(?:jpe?g|png|gif|webp|bmp|tiff?)", re.IGNORECASE)
_UPLOADED = re.compile(
    r"(?:https?:)?//\w+\.wikimedia\.org/wikipedia/(\w+)/(?:thumb/)?\w/\w\w/([^/?#]+)"
)


class Fetched(NamedTuple):
    new: int
    present: int  # before this run
    failures: pl.DataFrame  # entity_id, url and why


def find_pictures(folder: str, qids: NDArray[np.uint32]) -> dict[int, str]:
    """For each place in `qids` whose entity has a picture, its file. They may lie at any depth."""
    if not files.is_folder(folder):
        raise InputError(f"{folder} is not a folder. Get pictures with `oven fetch pictures`.")
    paths = _by_qid(folder)
    places = np.flatnonzero(np.isin(qids, list(paths))).tolist()
    if not places:
        raise InputError(f"{folder} has no picture of a candidate. Name each like Q42.jpg.")
    return {place: paths[int(qids[place])] for place in places}


def _by_qid(folder: str) -> dict[int, str]:
    paths: dict[int, str] = {}
    for name in files.names_under(folder):
        if found := _PICTURE.fullmatch(name):
            path = f"{folder}/{name}"
            if (first := paths.setdefault(int(found[1]), path)) != path:
                raise InputError(f"Q{found[1]} has two pictures, {first} and {path}. Keep one.")
    return paths


def open_picture(path: str) -> Image.Image:
    try:
        return pictures.decode(read_bytes(path))
    except pictures.BadPhoto as error:
        raise InputError(f"{path}: {error}. Replace or delete it.") from None


def thumbnail_url(url: str) -> str:
    """The wiki forwards to its thumbnail, whose own address may change. Others' URLs stay."""
    if found := _UPLOADED.match(url):
        site = "commons.wikimedia" if found[1] == "commons" else f"{found[1]}.wikipedia"
        url = f"https://{site}.org/wiki/Special:FilePath/{found[2]}"
    return f"{url.partition('?')[0]}?width={WIDTH}" if "/Special:FilePath/" in url else url


def fetch_pictures(
    kb: UserPath | KnowledgeBase,
    out: UserPath,
    contact: str,
    progress: bool = False,
) -> Fetched:
    """Get the picture of each entity that has an `image_url` and no file yet, one at a time."""
    session = open_session(contact)
    guard_output(out, {"the knowledge base": kb})
    folder, opened = resolve_path(out), open_kb(kb)
    if files.is_remote(folder) or files.is_file(folder):
        raise InputError(f"{folder}: pictures go in a local folder. Choose another --out.")
    listed = pl.DataFrame(
        {name: opened.columns[name] for name in ("qid", "image_url")}
    ).drop_nulls()
    if listed.is_empty():
        raise InputError(
            "No entity of the knowledge base has an image_url. Build it from the full Wiki6M "
            "file, from dumps, or from a table with that column."
        )
    absent = dict(listed.filter(~pl.col("qid").is_in(list(_by_qid(folder)))).rows())
    failures = {qid: why for qid, why in _earlier_failures(folder).items() if qid in absent}
    # These go last, and in the opposite order, or a few bad ones could stop every run.
    wanted = [*(qid for qid in absent if qid not in failures), *reversed(failures)]
    new, silences = 0, Counter[str]()
    try:
        for qid in track(wanted, "Fetching", console=Console(stderr=True), disable=not progress):
            address = thumbnail_url(absent[qid])
            host = address.partition("//")[2].partition("/")[0]
            failures.pop(qid, None)
            try:
                if silences[host] >= _MAX_SILENCES:
                    raise Unreachable(f"not tried, since {host} does not answer")
                _fetch(session, address, Path(folder, f"{qid % 1000:03}", f"Q{qid}.jpg"))
                new, silences[host] = new + 1, 0
            except (DownloadFailed, pictures.BadPhoto) as error:
                failures[qid] = str(error)
                silences[host] = silences[host] + 1 if isinstance(error, Unreachable) else 0
                if isinstance(error, Throttled):
                    raise OvenError(
                        f"Stopped after {new:,} of {len(wanted):,} pictures, because {error}. "
                        "Run the same command later to go on."
                    ) from None
    finally:
        rows = [(f"Q{qid}", absent[qid], why) for qid, why in failures.items()]
        failed = pl.DataFrame(rows, dict.fromkeys(_FAILURE_COLUMNS, pl.String), orient="row")
        write_tsv(f"{folder}/{FAILURES}", failed)
    return Fetched(new, listed.height - len(absent), failed)


def _earlier_failures(folder: str) -> dict[int, str]:
    path = Path(folder, FAILURES)
    text = path.read_text("utf-8", "replace") if path.is_file() else ""
    return {int(qid): why for qid, why in re.findall(r"(?m)^Q(\d+)\t.*\t(.*)$", text)}


def _fetch(session: requests.Session, url: str, path: Path) -> None:
    def limit(done: int, total: int | None) -> None:
        if max(done, total or 0) > _MAX_BYTES:
            raise DownloadFailed(f"it is larger than {_MAX_BYTES >> 20} MiB")

    with tempfile.TemporaryDirectory() as scratch:
        download(session, Remote(url), original := Path(scratch, "picture"), limit)
        data = original.read_bytes()
    pictures.decode(data)  # `as_jpeg` would pass a small JPEG that is cut off
    files.write_bytes(str(path), pictures.as_jpeg(data, max_side=_MAX_SIDE))
