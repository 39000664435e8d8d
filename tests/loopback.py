"""A real HTTP server on loopback, whose replies a test writes."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextlib.contextmanager
def serving(answer):
    """Yields the server's address. `answer(request)` handles each GET, usually with `reply`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer(self)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def reply(request, body=b"", status=200, headers=None, drop_after=None):
    """`drop_after` closes the connection after that many bytes of the body."""
    request.send_response(status)
    for name, value in {"Content-Length": len(body), **(headers or {})}.items():
        request.send_header(name, str(value))
    request.end_headers()
    request.wfile.write(body[:drop_after])
