"""The one HTTP client. Only `oven fetch` and `oven kb fetch` use it."""

from importlib.metadata import version

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

ATTEMPTS = 6
TIMEOUT_SECONDS = 60


def open_session(contact: str = "") -> requests.Session:
    """Retries refused connections, 429 and 5xx with backoff, and honours Retry-After."""
    retry = Retry(ATTEMPTS - 1, backoff_factor=1, status_forcelist=(429, 500, 502, 503, 504))
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    operator = f" ({contact})" if contact else ""
    session.headers["User-Agent"] = (
        f"oven-pipeline/{version('oven-pipeline')}{operator} {session.headers['User-Agent']!s}"
    )
    return session
