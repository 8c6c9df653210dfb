"""A server on this machine, for the real download clients to talk to."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


@contextmanager
def serving(files, headers=lambda body: {}, status=lambda path: None):
    """`files` maps paths to bytes. The server has a `url`, and lists the paths `fetched`.

    If `status` gives a number for a path, the request fails with that status.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.path = self.path.partition("?")[0]
            body = files.get(self.path, b"")
            self.send_response(status(self.path) or (200 if self.path in files else 404))
            for name, value in {"Content-Length": str(len(body)), **headers(body)}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            server.fetched.append(self.path)
            self.do_HEAD()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.fetched = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
