"""The real service and the real command, as processes."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from tempfile import NamedTemporaryFile

import requests
from prometheus_client.parser import text_string_to_metric_families

from tests.support.forks import Fork

COMMAND = [sys.executable, "-m", "calibrant"]
TOKEN = "admin-secret"


def free_port():
    """Outside the range that the kernel hands out, so that no client takes it before the server does."""
    while True:
        port = 20_000 + int.from_bytes(os.urandom(2)) % 12_000
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def environment(**settings):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("CALIBRANT_")}
    return clean | {f"CALIBRANT_{name.upper()}": str(value) for name, value in settings.items() if value is not None}


def calibrant(*words, status=0, cwd=None, **settings):
    words = list(map(str, words))
    with NamedTemporaryFile("r") as stdout, NamedTemporaryFile("r") as stderr:
        returncode = Fork(words, environment(**settings), cwd, stdout.name, stderr.name).wait(600)
        done = subprocess.CompletedProcess(words, returncode, stdout.read(), stderr.read())
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def eventually(check, seconds=40):
    """The first true value of `check`. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


class Service:
    """`calibrant serve`, with settings given as keywords. With a `command` it is no fork."""

    def __init__(self, upstream, data_dir, command=None, **settings):
        self.settings = {
            "admin_token": TOKEN,
            "port": free_port(),
            "upstream": upstream,
            "data_dir": data_dir,
        } | settings
        self.port, self.data_dir, self._command = self.settings["port"], data_dir, command
        self.url = f"http://127.0.0.1:{self.port}"
        self._log = data_dir.with_name(f"{data_dir.name}.log")
        self._http = requests.Session()
        self._http.trust_env = False
        self._http.mount("http://", requests.adapters.HTTPAdapter(pool_maxsize=64))

    def start(self, wait=True):
        variables = environment(**self.settings)
        folder = self._log.parent
        self._log.touch()
        if self._command or "workers" in self.settings:
            with self._log.open("a") as log:
                words = [*(self._command or COMMAND), "serve"]
                self.process = subprocess.Popen(words, env=variables, stderr=log, start_new_session=True, cwd=folder)
        else:
            self.process = Fork(["serve"], variables, folder, os.devnull, self._log)
        return self.ready() if wait else self

    def ready(self):
        def answers():
            assert self.process.poll() is None, self.log
            with suppress(requests.ConnectionError):
                return self.get("/readyz").ok

        eventually(answers, 90)
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        # One that has only just been forked has no group of its own yet.
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self.kill()

    @property
    def log(self):
        return self._log.read_text()

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=30)

    def call(self, method, path, token=TOKEN, headers=None, **options):
        sent = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        return self._http.request(method, self.url + path, headers=sent, allow_redirects=False, timeout=180, **options)

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def post(self, path, **options):
        return self.call("POST", path, **options)

    def ask(self, request, token="caller-key", **options):
        """The raw reply to a decision."""
        return self.post("/v1/systemone", token=token, **({"json": request} if request else {}), **options)

    def decide(self, request, **options):
        reply = self.ask(request, **options)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def decide_all(self, requests_to_send):
        """With a bare client, since `requests` would take longer over each than the service does."""
        headers = {"authorization": "Bearer caller-key", "content-type": "application/json"}
        own = threading.local()
        with ExitStack() as connections, ThreadPoolExecutor(16) as threads:

            def connect():
                own.connection = connections.enter_context(closing(HTTPConnection("127.0.0.1", self.port, timeout=180)))
                return own.connection

            def decide(request):
                connection = getattr(own, "connection", None) or connect()
                path = "/v1/decisions" if "input" in request else "/v1/systemone"
                connection.request("POST", path, json.dumps(request).encode(), headers)
                reply = connection.getresponse()
                body = reply.read()
                assert reply.status == 200, body
                return json.loads(body)

            return list(threads.map(decide, requests_to_send))

    def upload(self, calibration, query=""):
        content = calibration if isinstance(calibration, bytes) else json.dumps(calibration)
        reply = self.post(f"/admin/calibrations{query}", data=content)
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]

    def label(self, records, query="?sampling=random"):
        reply = self.post(f"/v1/labels{query}", json={"labels": records})
        assert reply.status_code == 200, reply.text
        return reply.json()

    def job(self, number):
        """Once it has ended."""

        def ended():
            state = self.get(f"/admin/recalibrations/{number}").json()
            return state["status"] not in ("queued", "running") and state

        return eventually(ended, 240)

    def recalibrate(self, **request):
        return self.job(self.post("/admin/recalibrations", json=request).json()["id"])

    def samples(self):
        return [
            sample for family in text_string_to_metric_families(self.get("/metrics").text) for sample in family.samples
        ]

    def metric(self, name, **labels):
        """The sum over the series that match, or None when there are none."""
        found = [
            each.value
            for each in self.samples()
            if each.name == f"calibrant_{name}" and labels.items() <= each.labels.items()
        ]
        return sum(found) if found else None

    def cli(self, *words, **options):
        """A command on this service's log."""
        return calibrant(*words, data_dir=self.data_dir, database_url=self.settings.get("database_url"), **options)
