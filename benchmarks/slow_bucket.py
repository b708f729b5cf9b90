"""Serve a folder on loopback as a bucket of Cloud Storage, at about the pace of the real thing.

    python -m benchmarks.slow_bucket FOLDER

It prints its address. `/sent` gives the bytes of shards that it has sent since it was last asked.
It shares the cores with what is measured, so it checks no checksum and no precondition. The
servers in tests/storage do that.
"""

import contextlib
import fcntl
import json
import os
import re
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

SECONDS_A_REQUEST, BYTES_A_SECOND = 0.04, 100e6
_STEP = 1 << 20
_UNFINISHED = ".upload-"
_sent: list[int] = []


def _paced(start: int, stop: int) -> Iterator[tuple[int, int]]:
    """The offset and size of each step of a transfer, once the connection would have carried it."""
    began = time.perf_counter()
    for at in range(start, stop, _STEP):
        count = min(_STEP, stop - at)
        time.sleep(max(began + (at + count - start) / BYTES_A_SECOND - time.perf_counter(), 0))
        yield at, count


def _path(name: str) -> Path:
    return Path(sys.argv[1], name)


def _described(name: str) -> dict[str, str]:
    status = _path(name).stat()
    return {"name": name, "size": str(status.st_size), "generation": str(status.st_mtime_ns)}


def _listing(prefix: str, delimiter: str) -> dict[str, list]:
    paths = _path(prefix.rpartition("/")[0]).rglob("*")
    names = (str(path.relative_to(_path(""))) for path in paths if path.is_file())
    items, folders = [], set()
    for name in sorted(n for n in names if n.startswith(prefix) and not n.startswith(_UNFINISHED)):
        if delimiter and (end := name.find(delimiter, len(prefix))) >= 0:
            folders.add(name[: end + 1])
        else:
            items.append(_described(name))
    return {"items": items, "prefixes": sorted(folders)}


def _published(upload: Path, name: str) -> dict[str, str]:
    _path(name).parent.mkdir(parents=True, exist_ok=True)
    upload.replace(_path(name))
    return _described(name)


def _uncache(path: Path) -> None:
    """A job does not read its shards, and new pages for them would cost its cores dearly."""
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def _asked(self) -> tuple[str, dict[str, str]]:
        """The object's name and the query, after the wait that every request has."""
        time.sleep(SECONDS_A_REQUEST)
        url = urlsplit(self.path)
        return unquote(url.path.partition("/o/")[2]), dict(parse_qsl(url.query))

    def _begin(self, status: int, size: int, **headers: str) -> None:
        self.send_response_only(status)
        for name, value in {"content_length": str(size), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def _answer(self, value: object) -> None:
        body = json.dumps(value).encode()
        self._begin(200, len(body), content_type="application/json")
        self.wfile.write(body)

    def _download(self, path: Path) -> None:
        start, stop = 0, (size := path.stat().st_size)
        if asked := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("range", "")):
            start, stop = int(asked[1]), min(int(asked[2]) + 1, size)
            _sent.append(stop - start)
            self._begin(206, stop - start, content_range=f"bytes {start}-{stop - 1}/{size}")
        else:
            self._begin(200, size)
        with path.open("rb") as file:
            for at, count in _paced(start, stop):
                self.connection.sendfile(file, at, count)

    def _receive(self, path: Path, size: int) -> None:
        """Add the request's body to a file. The kernel moves it there, through a pipe."""
        source, sink = os.pipe()
        fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, _STEP)
        with open(source), open(sink, "w"), path.open("r+b", buffering=0) as file:
            file.seek(0, os.SEEK_END)
            buffered = file.write(self.rfile.read1(min(size, _STEP)))
            for _, left in _paced(buffered, size):
                while left:
                    if not (piped := os.splice(self.connection.fileno(), sink, left)):
                        raise ConnectionError("the upload was cut short")
                    left -= piped
                    while piped:
                        piped -= os.splice(source, file.fileno(), piped)

    def do_GET(self) -> None:
        if self.path == "/sent":
            total, _sent[:] = sum(_sent), []
            self._begin(200, 0, x_sent=str(total))
            return
        name, query = self._asked()
        if urlsplit(self.path).path.endswith("/o"):
            self._answer(_listing(query.get("prefix", ""), query.get("delimiter", "")))
        elif not name:
            self._answer({"location": "US-CENTRAL1", "locationType": "region"})
        elif not _path(name).is_file():
            self._begin(404, 0)
        elif query.get("alt") == "media":
            self._download(_path(name))
        else:
            self._answer(_described(name))

    def do_POST(self) -> None:
        """A whole small object, or the start of a large one."""
        _, query = self._asked()
        size = int(self.headers["content-length"])
        body = b"".join(self.rfile.read(count) for _, count in _paced(0, size))
        upload = _path(f"{_UNFINISHED}{uuid.uuid4().hex}")
        if query["uploadType"] == "resumable":
            upload.touch()
            name = json.loads(body)["name"].encode().hex()
            address = f"http://{self.headers['host']}/?upload_id={upload.name}&name={name}"
            self._begin(200, 0, location=address)
            return
        parts = body.split(body[: body.index(b"\r\n")])[1:3]
        about, content = (part.partition(b"\r\n\r\n")[2][:-2] for part in parts)
        upload.write_bytes(content)
        self._answer(json.loads(about) | _published(upload, json.loads(about)["name"]))

    def do_PUT(self) -> None:
        """A chunk of a large object."""
        _, query = self._asked()
        upload = _path(query["upload_id"])
        self._receive(upload, int(self.headers["content-length"]))
        name = bytes.fromhex(query["name"]).decode()
        if ".tfrecord" in name:
            _uncache(upload)
        if self.headers["content-range"].endswith("/*"):
            self._begin(308, 0, range=f"bytes=0-{upload.stat().st_size - 1}")
            return
        checksum = self.headers["x-goog-hash"].removeprefix("crc32c=")
        self._answer({"crc32c": checksum, **_published(upload, name)})

    def do_DELETE(self) -> None:
        name, query = self._asked()
        _path(name or query["upload_id"]).unlink(missing_ok=True)
        self._begin(204, 0)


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
