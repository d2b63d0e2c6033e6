import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from collectors.spark_hook.delivery import Sender

PATIENCE = 30


@pytest.fixture
def receiver():
    """Answers with its `status`, and keeps what it accepted in `got`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            event, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), server.status
            if status == 200:
                server.got.append((self.path, self.headers["Authorization"], event["n"]))
            self.send_response(status)
            self.end_headers()
            server.answers.put(status)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.got, server.answers = 200, [], queue.Queue()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def job(url, spool, *numbers, **options):
    sender = Sender(url, spool=str(spool), **options)
    for number in numbers:
        sender.send(f"run{number}", [{"n": number}])
    sender.close(PATIENCE)


def numbers(receiver):
    return sorted(number for _, _, number in receiver.got)


@pytest.mark.parametrize(
    ("given", "route"),
    [("", "/api/v1/lineage"), ("/api/v1/lineage/", "/api/v1/lineage"), ("/sources/s", "/sources/s/api/v1/lineage")],
)
def test_events_go_to_the_lineage_route_with_the_token(receiver, tmp_path, given, route):
    job(receiver.url + given, tmp_path, 1, token="t")
    assert receiver.got == [(route, "Bearer t", 1)]
    assert not list(tmp_path.rglob("*.jsonl"))


@pytest.mark.parametrize("status", [503, 401, 404])
def test_the_next_job_sends_what_could_not_be_delivered(receiver, tmp_path, status, caplog):
    receiver.status = status
    job(receiver.url, tmp_path, 1, 2)
    assert f"HTTP {status}" in caplog.text
    receiver.status = 200
    job(receiver.url, tmp_path, 3)
    assert numbers(receiver) == [1, 2, 3]


def test_a_running_job_tries_again_by_itself(receiver, tmp_path):
    receiver.status = 503
    sender = Sender(receiver.url, spool=str(tmp_path))
    sender.send("run", [{"n": 1}])
    receiver.answers.get(timeout=PATIENCE)
    receiver.status = 200
    while receiver.answers.get(timeout=PATIENCE) != 200:
        pass
    sender.close(PATIENCE)
    assert numbers(receiver) == [1]


def test_a_rejected_event_does_not_block_the_spool(receiver, tmp_path):
    receiver.status = 413
    job(receiver.url, tmp_path, 1)
    assert not list(tmp_path.rglob("*.jsonl"))


def test_another_receivers_events_are_left_alone(receiver, tmp_path):
    receiver.status = 503
    job(f"{receiver.url}/sources/other", tmp_path, 1)
    receiver.status = 200
    job(receiver.url, tmp_path, 2)
    assert numbers(receiver) == [2]


def test_a_held_event_is_sent_at_exit_unless_it_was_withdrawn(receiver, tmp_path):
    sender = Sender(receiver.url, spool=str(tmp_path))
    sender.send("kept", [{"n": 1}], delay=3600)
    sender.withdraw(sender.send("step", [{"n": 2}], delay=3600))
    sender.close(PATIENCE)
    assert numbers(receiver) == [1]


def test_events_are_sent_even_where_they_cannot_be_spooled(receiver, tmp_path, caplog):
    (tmp_path / "file").touch()
    job(receiver.url, tmp_path / "file", 1)
    assert numbers(receiver) == [1]
    assert "cannot spool" in caplog.text
