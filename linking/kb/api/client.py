"""Asking a MediaWiki API by its rules, and never the same thing twice."""

import hashlib
import re
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec
import requests
import tenacity

from oven.schemas.errors import InputError, OvenError
from oven.schemas.hashing import fingerprint
from oven.storage.cache import cached_folder
from oven.storage.http import ATTEMPTS, TIMEOUT_SECONDS, Busy, open_session, patiently

Params = Mapping[str, str | int]

_MAX_LAG_SECONDS = 5
_MAX_CONTINUATIONS = 200
_PASSING_ERRORS = ("maxlag", "ratelimited", "cirrussearch-too-busy-error")
_GO_ON = "Run the same command later to go on: the replies so far are kept."


class _Error(msgspec.Struct):
    code: str
    info: str = ""


class Reply(msgspec.Struct, kw_only=True):
    """What any reply may hold. A subclass adds the fields that its request asks for."""

    error: _Error | None = None
    rest: dict[str, Any] | None = msgspec.field(name="continue", default=None)


R = TypeVar("R", bound=Reply)


class _CutOff(Exception):
    """The reply is not whole."""


class Api:
    """One api.php. Requests go one after another."""

    def __init__(self, url: str, contact: str) -> None:
        if not re.fullmatch(r"https?://[^\s/?#]+(/[^\s?#]*)?", url):
            raise InputError(f"{url!r} is no API address. Write it as https://HOST/w/api.php.")
        self._url = url
        self._session = open_session(contact)
        self._replies = hashlib.sha256()
        parts = urlsplit(url)
        self.name = parts.netloc.rpartition("@")[2] + parts.path  # without a password
        self.requests_sent = 0

    @property
    def checksum(self) -> str:
        """Of all that was asked and answered so far."""
        return self._replies.hexdigest()

    def get(self, shape: type[R], params: Params) -> R:
        def fill(folder: str) -> None:
            Path(folder, "reply.z").write_bytes(zlib.compress(self._download(shape, params), 3))

        folder = cached_folder("api", fingerprint(self._url, params), fill)
        body = zlib.decompress(Path(folder, "reply.z").read_bytes())
        self._replies.update(fingerprint(params).encode() + body)
        return msgspec.json.decode(body, type=shape)

    def get_all(self, shape: type[R], params: Params) -> Iterator[R]:
        """The reply and its continuations."""
        rest: dict[str, Any] = {}
        for _ in range(_MAX_CONTINUATIONS):
            reply = self.get(shape, {**params, **rest})
            yield reply
            if not reply.rest:
                return
            rest = reply.rest
        raise OvenError(f"{self.name} continued one reply {_MAX_CONTINUATIONS} times, without end.")

    def _download(self, shape: type[Reply], params: Params) -> bytes:
        try:
            return patiently(lambda: self._attempt(shape, params))
        except Busy as error:
            raise OvenError(f"{error}. That takes more than an hour. {_GO_ON}") from None
        except (_CutOff, requests.exceptions.RetryError, requests.ConnectionError) as error:
            why = getattr(error.args[0], "reason", error)  # urllib3's, without the long URL
            raise OvenError(f"{self.name} failed {ATTEMPTS} times: {why}. {_GO_ON}") from None

    # The session retries until the headers arrive. This covers what goes wrong after them.
    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(_CutOff),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=tenacity.wait_exponential(),
        reraise=True,
    )
    def _attempt(self, shape: type[Reply], params: Params) -> bytes:
        self.requests_sent += 1
        params = {**params, "format": "json", "maxlag": _MAX_LAG_SECONDS}
        with self._session.get(self._url, params=params, timeout=TIMEOUT_SECONDS, stream=True) as r:
            return self._checked_body(r, shape)

    def _checked_body(self, response: requests.Response, shape: type[Reply]) -> bytes:
        if not response.ok:
            raise OvenError(f"{self.name} answered HTTP {response.status_code} {response.reason}.")
        try:
            body = response.content
            error = msgspec.json.decode(body, type=Reply).error
            if error is None:
                msgspec.json.decode(body, type=shape)  # so that the cache holds only usable replies
                return body
        except msgspec.ValidationError as fault:
            raise OvenError(f"{self.name} gave a reply of the wrong shape: {fault}.") from None
        except (requests.RequestException, msgspec.DecodeError):
            raise _CutOff("the reply was cut off, or is not JSON") from None
        if error.code in _PASSING_ERRORS:
            raise Busy(response, f"{error.code} ({error.info})")
        raise OvenError(f"{self.name} refused a request with {error.code}: {error.info}")
