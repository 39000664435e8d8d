"""The page's routes, and the guards that keep other sites from reading or writing."""

import secrets
import threading
from collections.abc import Mapping
from typing import Any

import flask
import msgspec

from oven.linking import KnowledgeBase
from oven.review.page import entities
from oven.review.page.human import HumanReview, RowChoice
from oven.review.page.links import LinkChoice, LinkReview
from oven.review.page.moving import Move
from oven.review.page.photos import Photos
from oven.review.page.saving import ChangedMeanwhile
from oven.schemas.errors import InputError

_MAX_REQUEST_BYTES = 1 << 16
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # the address holds the token
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(
    token: str,
    port: int,
    about: Mapping[str, Any],
    kb: KnowledgeBase,
    links: LinkReview,
    human: HumanReview,
    photos: Photos,
) -> flask.Flask:
    """Every route lies under /TOKEN/. A cookie would also be sent to other local ports."""
    app = flask.Flask(__name__, static_url_path=f"/{token}/static")
    app.config["MAX_CONTENT_LENGTH"] = _MAX_REQUEST_BYTES
    _guard(app, token, port)
    request, one_at_a_time = flask.request, threading.Lock()

    @app.get(f"/{token}/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get(f"/{token}/about")
    def show_about() -> flask.Response:
        return _json(about)

    @app.get(f"/{token}/<any(links, human):view>")
    def show(view: str) -> flask.Response:
        move = msgspec.convert(request.args.to_dict(), Move, strict=False)
        with one_at_a_time:
            return _json(links.show(move) if view == "links" else human.show(move))

    @app.post(f"/{token}/<any(links, human):view>")
    def decide(view: str) -> flask.Response:
        body = request.get_data()
        with one_at_a_time:
            if view == "links":
                return _json({"decision": links.decide(msgspec.json.decode(body, type=LinkChoice))})
            return _json({"decision": human.decide(msgspec.json.decode(body, type=RowChoice))})

    @app.get(f"/{token}/search")
    def search() -> flask.Response:
        with one_at_a_time:
            return _json(entities.search(kb, request.args.get("text", "")))

    @app.get(f"/{token}/photos/<name>")
    def photo(name: str) -> flask.Response:
        data = photos.jpeg(name)
        if data is None:
            return _json({"error": "The build has no such photo."}, 404)
        return flask.Response(data, mimetype="image/jpeg")

    def refuse(error: Exception) -> flask.Response:
        status = 409 if isinstance(error, ChangedMeanwhile) else 400
        return _json({"error": str(error)}, status)

    for fault in (InputError, OSError, msgspec.DecodeError, UnicodeDecodeError):
        app.register_error_handler(fault, refuse)
    return app


def _guard(app: flask.Flask, token: str, port: int) -> None:
    suffix = "" if port == 80 else f":{port}"
    hosts = (f"127.0.0.1{suffix}", f"localhost{suffix}")

    @app.before_request
    def refuse_strangers() -> flask.Response | None:
        request = flask.request
        host, origin = request.headers.get("Host"), request.headers.get("Origin")
        is_own_page = origin == f"http://{host}" or (origin is None and request.method == "GET")
        given = request.path[1:].partition("/")[0]
        if host in hosts and is_own_page and secrets.compare_digest(given.encode(), token.encode()):
            return None
        return _json({"error": "Open the address that `oven review` printed."}, 403)

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response


def _json(value: object, status: int = 200) -> flask.Response:
    return flask.Response(msgspec.json.encode(value), status, mimetype="application/json")
