"""The decision route against a scripted upstream."""

import gzip
import json
import select
import threading
import time

import pytest

from calibrant.wire.encodings import zstd
from tests.support.service import Service, eventually, free_port
from tests.support.tls import self_signed
from tests.support.upstream import IMPORTED, REQUEST, RESPONSE, Exchange, Upstream

BODY = json.dumps(RESPONSE).encode()


@pytest.fixture(scope="module")
def running(module_upstream, tmp_path_factory):
    with Service(module_upstream.url + "/api/", tmp_path_factory.mktemp("proxy") / "data") as service:
        yield service
    assert "Traceback" not in service.log


@pytest.fixture
def service(running, upstream):
    running.upload(IMPORTED)
    return running


def test_the_upstream_gets_all_that_is_not_ours_in_order(service, upstream):
    sent = b'{"z": 123456789012345678901234567890, "coverage": 0.9, "state": "\\ud83d \\u0000", "trust": true, '
    sent += b'"max_error": 0.1, "lang": "de", "reference": "T-1", "a": [1.5, null], "questions": {}}'
    headers = {"Calibrant-Language": "tr", "X-Title": "mine", "Cookie": "private=1"}
    assert service.ask(None, data=sent, headers=headers).ok
    ((path, forwarded, body),) = upstream.received
    expected = {
        "z": 123456789012345678901234567890,
        "state": "\ud83d \0",
        "lang": "de",
        "a": [1.5, None],
        "questions": {},
    }
    assert list(json.loads(body).items()) == list(expected.items())
    assert (path, forwarded["authorization"], forwarded["x-title"]) == (
        "/api/v1/systemone",
        "Bearer caller-key",
        "mine",
    )
    assert forwarded["content-type"] == "application/json"
    assert not {"calibrant-language", "cookie"} & forwarded.keys()


def test_headers_ask_as_fields_do_and_the_reply_says_what_was_done(service):
    headers = {"Calibrant-Coverage": "0.85", "Calibrant-Language": "DE_at", "Calibrant-Reference": "Köln-7".encode()}
    reply = service.ask(REQUEST, headers=headers)
    stamp, team = reply.json()["x_calibrant"], reply.json()["answers"]["team"]
    assert (team["set"], team["coverage"], stamp["language"]) == (["billing", "technical"], 0.9, "de-at")
    assert stamp["answers"]["team"] == {"group": "default", "scope": "imported"}
    assert reply.headers["calibrant-decision-id"] == stamp["decision_id"]
    assert service.get(f"/admin/decisions/{stamp['decision_id']}").json()["reference"] == "Köln-7"
    assert reply.json()["usage"] == RESPONSE["usage"]


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("zstd", zstd.compress)])
def test_compressed_requests_are_forwarded_plain(service, upstream, encoding, compress):
    plain = json.dumps(REQUEST).encode()
    assert service.ask(None, data=compress(plain), headers={"Content-Encoding": encoding}).ok
    assert upstream.received[0].body == plain
    assert "content-encoding" not in upstream.received[0].headers
    assert service.ask(None, data=compress(plain)[:-9], headers={"Content-Encoding": encoding}).status_code == 422


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("coverage", 1),
        ("coverage", 90.0),
        ("coverage", "0.9"),
        ("max_error", 0.0),
        ("trust", "yes"),
        ("reference", [1]),
    ],
)
def test_a_bad_field_is_named_and_nothing_is_spent(service, upstream, field, value):
    reply = service.ask(REQUEST | {field: value})
    assert (reply.status_code, reply.json()["detail"][0]["loc"]) == (422, ["body", field])
    assert not upstream.received


@pytest.mark.parametrize("body", [b"{", b"[]", b"\xff\xfe\xfd", b'{"state": NaN}', b'{"state": 1e999}'])
def test_a_body_that_is_no_json_object_is_refused(service, body):
    assert service.ask(None, data=body).json()["detail"][0]["loc"] == ["body"]


def test_a_gzipped_200_is_calibrated(service, upstream):
    upstream.script = lambda exchange: exchange.reply(200, gzip.compress(BODY), {"content-encoding": "gzip"})
    assert service.decide(REQUEST)["answers"]["refund"]["noul"] == pytest.approx(0.75)


def test_a_reply_in_slow_pieces_is_read_whole(service, upstream):
    def trickle(exchange):
        padded = BODY + b" " * 3_000_000 + b"\n"
        exchange.reply(200, padded[:50], {"content-length": len(padded)})
        for piece in (padded[50:99], padded[99:]):
            time.sleep(0.1)
            exchange.wfile.write(piece)

    upstream.script = trickle
    assert service.decide(REQUEST)["model"] == "jev-1"


def test_a_gzipped_429_passes_through_once_with_its_headers(service, upstream):
    headers = {"retry-after": "7", "retry-after-ms": "7000", "x-typesafe-request-id": "req-1"}
    body = b'{"detail": {"error_type": "rate_limit_error", "message": "slow down"}}'
    upstream.script = lambda exchange: exchange.reply(429, gzip.compress(body), headers | {"content-encoding": "gzip"})
    reply = service.ask(REQUEST)
    assert (reply.status_code, reply.content, len(upstream.received)) == (429, body, 1)
    assert {name: reply.headers[name] for name in headers} == headers


def test_a_header_that_is_not_text_does_not_spoil_a_reply(service, upstream):
    upstream.script = lambda exchange: exchange.reply(200, BODY, {"x-place": "K\xf6ln"})
    assert service.ask(REQUEST, headers={"X-Title": "Köln".encode()}).status_code == 200


@pytest.mark.parametrize(
    ("raw", "status"),
    [
        (b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(BODY), BODY), 200),
        (b"HTTP/1.0 200 OK\r\n\r\n" + BODY, 200),
        (b"HTTP/1.1 103 Early Hints\r\nlink: x\r\n\r\nHTTP/1.1 200 OK\r\nconnection: close\r\n\r\n" + BODY, 200),
        (b"HTTP/1.1 200 OK\r\ncontent-length: 9999\r\n\r\n" + BODY, 502),
        (b"HTTP/1.1 999 Odd\r\ncontent-length: 0\r\n\r\n", 502),
        (b"HTTP/1.1 204 No Content\r\n\r\n", 204),
        (b"SSH-2.0\r\n", 502),
    ],
    ids=["chunked", "ended by close", "informational first", "cut short", "no such status", "empty", "not HTTP"],
)
def test_each_way_that_a_reply_can_be_framed(service, upstream, raw, status):
    upstream.script = lambda exchange: (exchange.wfile.write(raw), setattr(exchange, "close_connection", True))
    assert (service.ask(REQUEST).status_code, len(upstream.received)) == (status, 1)


def test_a_reply_sent_twice_never_reaches_another_caller(service, upstream):
    def twice(exchange):
        body = json.dumps(json.loads(exchange.body)["x_reply"]).encode()
        whole = b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body)
        exchange.wfile.write(whole + whole[:-5])

    upstream.script = twice
    names = [service.decide({"x_reply": {"model": name, "answers": {}}})["model"] for name in "abc"]
    assert names == list("abc")


def test_a_reply_that_comes_again_later_never_reaches_another_caller(service, upstream):
    repeated = threading.Semaphore(0)
    upstream.script = lambda exchange: (exchange.echo(), time.sleep(0.05), exchange.echo(), repeated.release())
    for name in "abc":
        assert service.decide({"x_reply": {"model": name, "answers": {}}})["model"] == name
        assert repeated.acquire(timeout=30)


def test_https_checks_the_certificate_directly_and_through_a_proxy(serve, upstream, tmp_path, monkeypatch):
    certificate, tls = self_signed(tmp_path)

    def tunnel_to_itself(exchange):
        if exchange.command != "CONNECT":
            return exchange.echo()
        exchange.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        exchange.close_connection = True
        return Exchange(tls.wrap_socket(exchange.connection, server_side=True), exchange.client_address, upstream)

    for name in ("no_proxy", "NO_PROXY", "https_proxy", "HTTPS_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with Upstream(tls) as secure:
        address = f"https://localhost:{secure.server_port}"
        assert "certificate" in serve(upstream=address).ask(REQUEST).json()["detail"]["message"]
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert serve(upstream=address).decide_all([REQUEST] * 40)[-1]["model"] == "jev-1"
    upstream.script = tunnel_to_itself
    monkeypatch.setenv("HTTPS_PROXY", upstream.url.replace("//", "//user:p%40ss@"))
    assert serve(upstream=address).decide(REQUEST)["model"] == "jev-1"
    assert [each.path for each in upstream.received] == [address.removeprefix("https://"), "/v1/systemone"]
    assert upstream.received[0].headers["proxy-authorization"] == "Basic dXNlcjpwQHNz"


def test_a_redirect_is_not_followed(service, upstream):
    upstream.script = lambda exchange: exchange.reply(307, b"", {"location": "/elsewhere"})
    assert (service.ask(REQUEST).status_code, len(upstream.received)) == (307, 1)


@pytest.mark.parametrize("body", [b"<html>", b"[]", b'{"answers": 3}', b"", b"[" * 5000])
def test_an_unreadable_200_is_a_502(service, upstream, body):
    upstream.script = lambda exchange: exchange.reply(200, body)
    reply = service.ask(REQUEST)
    assert (reply.status_code, reply.json()["detail"]["error_type"]) == (502, "upstream_error")


def test_models_pass_through(service, upstream):
    upstream.script = lambda exchange: exchange.reply(200, b'{"models": []}')
    assert service.get("/v1/models?limit=2", token="key").content == b'{"models": []}'
    assert upstream.received[0].path == "/api/v1/models?limit=2"


def test_only_a_kept_alive_connection_that_closes_is_retried(serve, upstream):
    service = serve()
    upstream.script = lambda exchange: setattr(exchange, "close_connection", True)
    assert (service.ask(REQUEST).status_code, len(upstream.received)) == (502, 1)

    def once_a_connection(exchange):
        exchange.close_connection = bool(exchange.served)
        if not exchange.served:
            exchange.echo()

    upstream.script = once_a_connection
    assert [service.ask(REQUEST).status_code for _ in range(20)] == [200] * 20
    assert len(upstream.received) > 21


def test_a_caller_that_hangs_up_cancels_its_upstream_call(service, upstream):
    closed = threading.Event()

    def wait_for_close(exchange):
        if select.select([exchange.connection], [], [], 30)[0] and not exchange.connection.recv(1):
            closed.set()

    upstream.script = wait_for_close
    with service.connect() as caller:
        caller.sendall(b"POST /v1/systemone HTTP/1.1\r\nhost: x\r\ncontent-length: 2\r\n\r\n{}")
        eventually(lambda: upstream.received)
    assert closed.wait(30)
    assert eventually(lambda: service.metric("requests_total", status="499")) == 1


def test_an_absent_upstream_is_a_502_and_a_silent_one_a_504(serve, upstream):
    assert serve(upstream=f"http://127.0.0.1:{free_port()}").ask(REQUEST).status_code == 502
    upstream.script = lambda exchange: time.sleep(2)
    service = serve(upstream_timeout=0.3)
    reply = service.ask(REQUEST)
    assert (reply.status_code, len(upstream.received)) == (504, 1)
    assert "upstream_timeout" in reply.json()["detail"]["message"]
    assert service.metric("upstream_errors_total", kind="timeout") == 1


def test_callers_cannot_grow_the_metrics(service):
    def varied(number):
        answers = {f"name {number} {at}": {"type": "noul", "noul": 0.5} for at in range(3)}
        questions = {name: {"type": "noul", "instructions": name} for name in answers}
        reply = {"model": f"model {number}", "answers": answers}
        return {"state": "", "language": f"en-{number}", "questions": questions, "x_reply": reply, "coverage": 0.9}

    service.decide_all(map(varied, range(1500)))
    eventually(lambda: service.metric("drift_score", group="all", signal="model"))
    assert len(service.samples()) < 150
    assert "model 1" not in service.get("/metrics").text
