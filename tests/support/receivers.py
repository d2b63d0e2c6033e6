"""Loopback servers for linemon to deliver to, and the real Prometheus programs."""

import contextlib
import json
import shutil
import socket
import subprocess
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


def eventually(found, seconds=90):
    """The first true result. The deadline is only for a test that has already failed."""
    deadline = time.monotonic() + seconds
    while not (result := found()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)
    return result


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    json: object


class Receiver:
    """Keeps every request in `seen`, and those that it answered with a 2xx in `taken`."""

    def __init__(self):
        self.seen, self.taken = [], []
        self.status = 200
        self.answering = threading.Event()
        self.answering.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.receiver = self
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.address}"

    def answer(self, request):
        return self.status, {}

    def bodies(self):
        return [request.json for request in self.taken]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        receiver = self.server.receiver
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, dict(self.headers), json.loads(body) if body else None)
        receiver.seen.append(request)
        receiver.answering.wait()
        status, answer = receiver.answer(request)
        if status < 300:
            receiver.taken.append(request)
        data = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "text/html" if isinstance(answer, str) else "application/json")
            self.send_header("Content-Length", str(len(data)))
            if 300 <= status < 400:
                self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_POST = respond

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def refusing_address():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


def free_address():
    with refusing_address() as address:
        return address


def program(unavailable, *names):
    return next(filter(None, map(shutil.which, names)), None) or unavailable(f"needs {names[0]}")


@contextlib.contextmanager
def running(command, log):
    with log.open("w") as output:
        process = subprocess.Popen([str(part) for part in command], stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def wait_until_up(process, url, log):
    def answers():
        assert process.poll() is None, log.read_text()
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(url).is_success

    eventually(answers, 300)


@contextlib.contextmanager
def alertmanager(unavailable, folder, webhook_url):
    """Yields its address. It passes each alert on to the webhook at once."""
    binary = program(unavailable, "prometheus-alertmanager", "alertmanager")
    config, log, address = folder / "alertmanager.yml", folder / "alertmanager.log", free_address()
    route = {"receiver": "hook", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"}
    receiver = {"name": "hook", "webhook_configs": [{"url": webhook_url, "send_resolved": True}]}
    config.write_text(json.dumps({"route": route, "receivers": [receiver]}))
    options = (f"--config.file={config}", f"--storage.path={folder / 'alerts'}", f"--web.listen-address={address}")
    with running([binary, *options, "--cluster.listen-address="], log) as process:
        wait_until_up(process, f"http://{address}/-/ready", log)
        yield address


def notified(webhook, status, **labels):
    """The alerts with this status and these labels that an Alertmanager has passed on."""
    alerts = [alert for body in webhook.bodies() for alert in body["alerts"]]
    return [alert for alert in alerts if alert["status"] == status and labels.items() <= alert["labels"].items()]
