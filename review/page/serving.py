"""Starting and stopping the review page."""

import secrets
import socket
import threading
from typing import Self

import flask
import polars as pl
from werkzeug.serving import WSGIRequestHandler, make_server

from oven.dataset import open_build
from oven.dataset.photos import Roots
from oven.linking import open_kb
from oven.review.knowledge import was_built_with
from oven.review.page.app import create_app
from oven.review.page.human import HumanReview, flagged_rows, sample_rows
from oven.review.page.links import LinkReview
from oven.review.page.overrides_file import OverridesFile
from oven.review.page.photos import Photos
from oven.review.page.places import Places, find_places
from oven.schemas.config import UserPath
from oven.schemas.errors import InputError
from oven.storage import files

_LOOPBACK = "127.0.0.1"
_STOP_WITHIN_SECONDS = 0.05


class _Quiet(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """A line for every key press would bury the address, and repeat its token."""


class ReviewPage:
    """A page that is served at `url`, in the background, until it is closed."""

    def __init__(
        self,
        app: flask.Flask,
        listener: socket.socket,
        token: str,
        places: Places,
        warnings: list[str],
    ) -> None:
        self._server = make_server(
            _LOOPBACK, 0, app, threaded=True, request_handler=_Quiet, fd=listener.fileno()
        )
        self.url = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/{token}/"
        self.places, self.warnings = places, warnings
        self._thread = threading.Thread(
            target=self._server.serve_forever, args=(_STOP_WITHIN_SECONDS,), daemon=True
        )
        self._thread.start()

    def wait(self) -> None:
        while self._thread.is_alive():  # with Polars loaded, Ctrl-C cannot end an untimed wait
            self._thread.join(_STOP_WITHIN_SECONDS)

    def close(self) -> None:
        self._server.shutdown()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def review(
    build: UserPath,
    *,
    overrides: UserPath | None = None,
    human_review: UserPath | None = None,
    kb: UserPath | None = None,
    roots: Roots = None,
    sample: int = 200,
    seed: int = 0,
    port: int = 0,
) -> ReviewPage:
    """Serve the review page of `build` on this machine alone, at `port` or else at a free one.

    Decisions go to the files `overrides` and `human_review`. They and the knowledge base `kb` are
    by default those that the build used. `seed` draws a `sample` of so many test rows, and at most
    as many flagged ones come before it. `roots` is as for `open_build`.
    """
    if sample < 1:
        raise InputError(f"--sample is {sample}. Choose 1 or more.")
    opened = open_build(build, roots)
    places = find_places(opened, kb, overrides, human_review)
    with _listen(port) as listener:
        knowledge, warnings = open_kb(places.kb), list(places.warnings)
        if not was_built_with(opened, knowledge):
            warnings.append(f"{places.kb} is not the knowledge base that the build used.")
        knowledge.search(knowledge.title(0)[:80])  # the first search loads compiled code
        flagged = flagged_rows(opened, sample)
        rows = pl.concat([flagged, sample_rows(opened, sample, seed)], how="diagonal")
        photos = Photos(opened, rows)
        human = HumanReview(rows, knowledge, places.human_review)
        table = OverridesFile(places.overrides, knowledge)
        links = LinkReview(opened.links(), opened.verdicts(), knowledge, table, photos)
        about = {
            "build": files.name_of(opened.path),
            "sources": links.sources,
            "has_photos": photos.available,
            "has_flags": flagged.height > 0,
            "files": {"links": places.overrides, "human": places.human_review},
            "config_lines": places.config_lines,
            "warnings": warnings,
        }
        token = secrets.token_hex(16)
        app = create_app(token, listener.getsockname()[1], about, knowledge, links, human, photos)
        return ReviewPage(app, listener, token, places, warnings)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"--port {port} cannot be used: {error}. Choose another.") from None
