"""Serve a folder on loopback as Cloud Storage's downloads, at about the pace of the real thing.

    python -m benchmarks.slow_bucket FOLDER

It prints its address. `/sent` gives the bytes of shards that it has sent since it was last asked.
"""

import contextlib
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

SECONDS_A_REQUEST, BYTES_A_SECOND = 0.04, 100e6
_STEP = 1 << 20
_sent: list[int] = []


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def _begin(self, status: int, size: int, **headers: str) -> None:
        self.send_response_only(status)
        for name, value in {"content_length": str(size), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def do_GET(self) -> None:
        if self.path == "/sent":
            total, _sent[:] = sum(_sent), []
            self._begin(200, 0, x_sent=str(total))
            return
        time.sleep(SECONDS_A_REQUEST)
        path = Path(sys.argv[1], unquote(urlsplit(self.path).path.partition("/o/")[2]))
        if not path.is_file():
            self._begin(404, 0)
            return
        start, stop = 0, (size := path.stat().st_size)
        if asked := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("range", "")):
            start, stop = int(asked[1]), min(int(asked[2]) + 1, size)
            _sent.append(stop - start)
            self._begin(206, stop - start, content_range=f"bytes {start}-{stop - 1}/{size}")
        else:
            self._begin(200, size)
        began = time.perf_counter()
        with path.open("rb") as file:
            for at in range(start, stop, _STEP):
                count = min(_STEP, stop - at)
                time.sleep(
                    max(began + (at + count - start) / BYTES_A_SECOND - time.perf_counter(), 0)
                )
                self.connection.sendfile(file, at, count)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextlib.contextmanager
def serving(folder: Path) -> Iterator[str]:
    """In a process of its own, on the same cores."""
    command = [sys.executable, "-m", "benchmarks.slow_bucket", str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


if __name__ == "__main__":
    server = _Server(("127.0.0.1", 0), _Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
