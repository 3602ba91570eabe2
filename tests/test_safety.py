"""Secrets, defaults and limits."""

import gzip
import json
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from calibrant.web.app import create_api
from tests.support.limits import MIB, PAST_LIMITS
from tests.support.service import Service, calibrant, eventually, free_port
from tests.support.upstream import REQUEST


def test_with_no_settings_it_is_private_and_keeps_no_text(serve):
    service = serve(admin_token=None)
    token_file = service.data_dir / "admin-token"
    token = token_file.read_text().strip()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (token_file, service.data_dir)] == [0o600, 0o700]
    listening = [
        each.laddr.ip for each in psutil.Process(service.process.pid).net_connections() if each.status == "LISTEN"
    ]
    assert listening == ["127.0.0.1"]
    service.decide(REQUEST)
    assert service.get("/admin/decisions", token=token).json()["decisions"][0]["state"] is None
    service.stop()
    stored = b"".join(path.read_bytes() for path in service.data_dir.glob("calibrant.db*"))
    assert b"Which team?" in stored
    assert not any(secret in stored for secret in (b"billed twice", b"caller-key"))
    assert str(token_file) in service.log
    assert not any(secret in service.log for secret in (token, "caller-key", "billed twice"))
    assert all(json.loads(line)["level"] == "info" for line in service.log.splitlines())


def test_each_token_opens_only_its_own_routes(serve, upstream):
    service = serve(label_token="labels", upstream_api_key="paid-for", api_keys="one, two")
    guarded = [
        (method.upper(), path.replace("{id}", "1"))
        for path, operations in create_api().openapi()["paths"].items()
        for method in operations
        if path.startswith("/admin")
    ]
    pages = [
        ("GET", f"/ui{page}")
        for page in ("", "/report", "/calibrations", "/calibrations/1/file", "/decisions", "/review", "/labels")
    ]
    for method, path in (*guarded, *pages, ("POST", "/ui/recalibrations"), ("POST", "/ui/calibrations")):
        assert {service.call(method, path, token=each).status_code for each in (None, "labels", "one", "é")} == {401}, (
            path
        )
    assert [
        service.post("/v1/labels", token=each, json={"labels": []}).status_code for each in (None, "one", "labels")
    ] == [401, 401, 200]
    assert [service.ask(REQUEST, token=each).status_code for each in (None, "paid-for", "labels")] == [401] * 3
    assert service.get("/v1/models", token=None).status_code == 401
    assert not upstream.received
    service.decide(REQUEST, token="two")
    assert upstream.received[0].headers["authorization"] == "Bearer paid-for"


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"upstream": None}, "--upstream or CALIBRANT_UPSTREAM: must be set"),
        ({"upstream": "localhost:9"}, "base URL"),
        ({"upstream_api_key": "hidden"}, "CALIBRANT_API_KEYS"),
        ({"database_url": "postgresql://user:hidden@127.0.0.1:1/db"}, "CALIBRANT_ADMIN_TOKEN"),
        ({"database_url": "mysql://user:hidden@127.0.0.1/db"}, "must be postgresql://"),
        ({"audit_rate": 5}, "--audit-rate"),
        ({"calibration": "absent.json"}, "absent.json"),
    ],
)
def test_it_will_not_start_unsafely_and_says_why(tmp_path, settings, named):
    usual = {"upstream": "http://127.0.0.1:9", "port": free_port()}
    error = calibrant("serve", status=1, cwd=tmp_path, **usual | settings).stderr
    assert named in error
    assert "hidden" not in error


@pytest.fixture(scope="module")
def capped(module_upstream, tmp_path_factory):
    """Default limits, in a process that may not grow by more than 400 MiB."""
    with Service(module_upstream.url, tmp_path_factory.mktemp("capped") / "data") as service:
        service.decide(REQUEST)
        service.get("/admin/calibrations")
        process = psutil.Process(service.process.pid)
        if hasattr(process, "rlimit"):
            process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + 400 * MIB,) * 2)
        yield service
        service.decide(REQUEST)
    assert "Traceback" not in service.log


@pytest.mark.parametrize("name", PAST_LIMITS)
def test_past_a_limit_it_refuses_and_names_it(capped, upstream, name):
    path, make, headers, status, limit = PAST_LIMITS[name]
    reply = capped.post(path, data=make(), headers=headers)
    assert (reply.status_code, limit in reply.text, upstream.received) == (status, True, [])


def test_at_the_limits_it_answers(capped):
    assert capped.ask(None, data=b'{"state": ' + b"[" * 127 + b'"[[\\"[["' + b"]" * 127 + b"}").ok
    questions = {
        str(at): {"type": "choice", "criteria": list(map(str, range(1000 if at == 0 else 2)))} for at in range(1000)
    }
    assert capped.ask({"state": "x" * (15 * MIB), "questions": questions}).ok


def test_an_oversized_reply_is_cut_off(capped, upstream):
    bomb = gzip.compress(b" " * (600 * MIB), 1)
    upstream.script = lambda exchange: exchange.reply(200, bomb, {"content-encoding": "gzip"})
    reply = capped.ask(REQUEST)
    assert (reply.status_code, "max_reply_bytes" in reply.text) == (502, True)


def test_endless_headers_are_cut_off(capped):
    with capped.connect() as caller:
        caller.sendall(b"POST /v1/systemone HTTP/1.1\r\nx: " + b"y" * 66_000)
        assert b" 413 " in caller.recv(1000)


@pytest.mark.parametrize(("setting", "value"), [("max_requests_in_flight", 3), ("max_bytes_in_flight", 35_000)])
def test_overload_gets_a_503_and_then_clears(serve, upstream, setting, value):
    service, release, request = serve(**{setting: value}), threading.Event(), REQUEST | {"state": "x" * 10_000}
    upstream.script = lambda exchange: (release.wait(30), exchange.echo())
    with ThreadPoolExecutor(3) as threads:
        held = [threads.submit(service.ask, request) for _ in range(3)]
        eventually(lambda: len(upstream.received) == 3)
        refused = service.ask(request)
        assert service.get("/readyz").ok
        release.set()
    assert (refused.status_code, refused.headers["retry-after"], setting in refused.text) == (503, "1", True)
    assert [each.result().status_code for each in held] + [service.ask(request).status_code] == [200] * 4


def test_slow_senders_are_let_go(serve):
    service = serve(read_timeout=0.3, max_requests_in_flight=1)
    for sent in (b"", b"POST /v1/sys", b"POST /v1/systemone HTTP/1.1\r\nhost: x\r\ncontent-length: 9\r\n\r\n{"):
        with service.connect() as caller:
            caller.sendall(sent)
            assert b"read_timeout" in caller.makefile("rb").read()
    assert eventually(lambda: service.ask(REQUEST).ok)


def test_a_graceful_stop_finishes_what_is_in_flight(serve, upstream):
    service, release = serve(), threading.Event()
    upstream.script = lambda exchange: (release.wait(30), exchange.echo())
    with ThreadPoolExecutor(1) as thread:
        held = thread.submit(service.decide, REQUEST)
        eventually(lambda: upstream.received)
        service.process.terminate()
        eventually(
            lambda: not any(each.status == "LISTEN" for each in psutil.Process(service.process.pid).net_connections())
        )
        release.set()
    assert service.process.wait(30) == 0
    assert json.loads(service.cli("export").stdout)["id"] == held.result()["x_calibrant"]["decision_id"]
