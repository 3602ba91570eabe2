"""The demo: collect, label, recalibrate and compare, all through the real service's own routes."""

import os
import secrets
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

import uvicorn

from calibrant.demo import toy
from calibrant.demo.tickets import QUESTIONS, Ticket, ticket
from calibrant.errors import Unavailable
from calibrant.monitoring.headline import HOLDING
from calibrant.settings import ENV_PREFIX
from calibrant.web.auth import new_session
from calibrant.web.dashboard.frame import HOME
from calibrant.wire.dialects import SYSTEMONE
from calibrant.wire.jsontext import Json, dumps, loads

_TICKETS = 1500
_ASKS = {"coverage": 0.9, "max_error": 0.1, "trust": True}
# These stay unlabelled, so that the review page has some to show.
_LEFT_FOR_REVIEW = 150
_CALLERS = 24
_POLL_SECONDS = 0.1
_ACTIVATION_SECONDS = 0.5
_TICKETS_A_ROUND = 500
_MOST_SHIFTED = 6000
_MOST_ROUNDS_TO_DECIDE = 6
_ROUNDS_TO_RECOVER = 2
# Time for the monitor to read a round.
_MONITOR_SECONDS = 2


def run(port: int, *, drift: bool) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    _say("This demo runs the real service. Its tickets are synthetic, and its model is an overconfident toy.\n")
    with suppress(KeyboardInterrupt), _service(port) as (process, tour):
        tour.collect_and_recalibrate()
        tour.check()
        tour.invite()
        if drift:
            tour.shift()
        _say("Serving until Ctrl-C. All data is then deleted.")
        process.wait()


class _Tour:
    def __init__(self, url: str, token: str) -> None:
        self._url = url
        self._token = token
        self._random = Random()
        self._client = build_opener(ProxyHandler({}))

    def call(self, path: str, body: Json | None = None) -> Any:
        headers = {} if path == SYSTEMONE.path else {"Authorization": f"Bearer {self._token}"}
        request = Request(self._url + path, data=dumps(body) if body else None, headers=headers)
        with self._client.open(request, timeout=30) as reply:
            content = reply.read()
        return content.decode() if path == HOME else loads(content)

    def collect_and_recalibrate(self) -> None:
        _say(f"1. Sending {_TICKETS:,} tickets in English, German and Turkish, and labelling them.")
        self._send_and_label(_TICKETS)
        _say(f"2. Recalibration {self._recalibrate()}.")

    def check(self) -> None:
        _say("3. Sending new tickets that ask for 90% sets and at most 10% errors, and labelling those too.\n")
        self._send_and_label(_TICKETS)
        for _ in range(_MOST_ROUNDS_TO_DECIDE):
            if self._comes_to_hold():
                break
            self._send_and_label(_TICKETS_A_ROUND)
        _say(f"   {'':10}{'Right':>14}{'ECE':>18}{'Sets cover':>12}{'Size':>6}")
        for group in self.call("/admin/report?raw_apart=true")["groups"]:
            _say(_comparison_row(group))
        _say("   Before → after, on tickets that the calibration never saw.\n")

    def invite(self) -> None:
        self._send([ticket(self._random, shifted=False) for _ in range(_LEFT_FOR_REVIEW)])
        state = "Hello, my parcel has not arrived and I was charged twice."
        body = dumps({"state": state, "coverage": 0.99, "questions": {"team": QUESTIONS["team"]}}).decode()
        _say(f"Try it:\n  curl {self._url}/v1/systemone -d {shlex.quote(body)}\n")
        _say(f"Dashboard:\n  {self._url}/ui/login?session={new_session(self._token)}\n")
        _say(f"Admin token:\n  {self._token}\n")

    def shift(self) -> None:
        _say("4. Customers now write in words that the toy never learnt.")
        sent = 0
        while not (suspensions := self._suspensions()) and sent < _MOST_SHIFTED:
            self._shifted_round()
            sent += _TICKETS_A_ROUND
        for suspension in suspensions:
            _say(f"   After {sent:,} tickets, {suspension['group']} is suspended: {suspension['reason']}.")
        _say("5. People handle those tickets, and their outcomes earn a new promise.")
        for _ in range(_ROUNDS_TO_RECOVER):
            self._shifted_round()
        _say(f"   Recalibration {self._recalibrate()}.")
        for _ in range(_ROUNDS_TO_RECOVER):
            self._shifted_round()
        _say(f"   {len(self._suspensions())} suspensions stand. The overview shows the fall and the recovery.\n")

    def _comes_to_hold(self) -> bool:
        """Whether the overview says so, once the monitor has had time to read the labels."""
        deadline = time.monotonic() + _MONITOR_SECONDS
        while not (holds := HOLDING in self.call(HOME)) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return holds

    def _shifted_round(self) -> None:
        self._send_and_label(_TICKETS_A_ROUND, shifted=True)
        time.sleep(_MONITOR_SECONDS)

    def _suspensions(self) -> list[Json]:
        found: list[Json] = self.call("/admin/suspensions")["suspensions"]
        return found

    def _recalibrate(self) -> str:
        """How it ended, in words. By then the service has taken up the result."""
        number = self.call("/admin/recalibrations", {"activate": "if-better"})["id"]
        while (job := self.call(f"/admin/recalibrations/{number}"))["status"] in ("queued", "running"):
            time.sleep(_POLL_SECONDS)
        time.sleep(_ACTIVATION_SECONDS)
        return f"{job['status']}; {job['reason']}"

    def _send_and_label(self, count: int, *, shifted: bool = False) -> None:
        """As a helpdesk would: every outcome is sent, and the service decides which count."""
        tickets = [ticket(self._random, shifted=shifted) for _ in range(count)]
        labels = []
        for stamp, sent in zip(self._send(tickets), tickets, strict=True):
            decision_id = stamp["decision_id"]
            for question, label in sent.truth.items():
                labels.append({"decision_id": decision_id, "question": question, "label": label, "source": "generator"})
        self.call("/v1/labels", {"labels": labels})

    def _send(self, tickets: list[Ticket]) -> list[Any]:
        with ThreadPoolExecutor(_CALLERS) as threads:
            return list(threads.map(self._decide, tickets))

    def _decide(self, sent: Ticket) -> Any:
        request = {
            "state": sent.text,
            "language": sent.language,
            "questions": QUESTIONS,
            **_ASKS,
            "reference": f"T-{secrets.token_hex(4)}",
        }
        return self.call(SYSTEMONE.path, request)["x_calibrant"]


def _comparison_row(group: Json) -> str:
    """One group of the report, before and after calibration."""
    raw = group["raw"]
    name = f"{group['question']} {group['language']}"
    accuracy = f"{raw['accuracy']:.0%} → {group['accuracy']:.0%}"
    ece = f"{raw['ece']:.3f} → {group['ece']:.3f}"
    sets = next(at_level for at_level in group["sets"] if at_level["level"] == _ASKS["coverage"])
    return f"   {name:10}{accuracy:>14}{ece:>18}{sets['coverage']:>12.1%}{sets['size']:>6.2f}"


@contextmanager
def _service(port: int) -> Iterator[tuple["subprocess.Popen[bytes]", _Tour]]:
    """The toy in a thread, and the service in front of it as a process that sees none of the user's settings."""
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    model = uvicorn.Server(uvicorn.Config(toy.app, log_level="error", lifespan="off"))
    Thread(target=model.run, args=([listener],), daemon=True).start()
    token = secrets.token_urlsafe(16)
    environment = {name: value for name, value in os.environ.items() if not name.upper().startswith(ENV_PREFIX)}
    environment[f"{ENV_PREFIX}ADMIN_TOKEN"] = token
    toy_url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with TemporaryDirectory(prefix="calibrant-demo-") as folder, Path(folder, "log").open("w+") as log:
        command = [sys.executable, "-P", "-m", "calibrant", "serve", "--port", str(port), "--data-dir", folder]
        command += ["--log-state", "--audit-rate", "0.2", "--upstream", toy_url]
        tour = _Tour(f"http://127.0.0.1:{port}", token)
        with subprocess.Popen(command, env=environment, stderr=log) as process:
            try:
                while not _is_ready(tour):
                    if process.poll() is not None:
                        raise Unavailable(Path(log.name).read_text().removeprefix("error: "))
                    time.sleep(_POLL_SECONDS)
                yield process, tour
            finally:
                process.terminate()


def _is_ready(tour: _Tour) -> bool:
    """Asked with the token, so that another service on the port is not taken for this one."""
    with suppress(OSError, ValueError):
        return "calibrations" in tour.call("/admin/calibrations")
    return False


def _say(text: str) -> None:
    print(text, flush=True)
