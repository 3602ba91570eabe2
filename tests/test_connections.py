"""What callers and upstreams do on the wire."""

import gzip
import json
import socket
import subprocess
import time
from http.client import HTTPResponse

import pytest

from calibrant.wire.encodings import zstd
from tests.support.service import Service, eventually
from tests.support.shared import program
from tests.support.tls import self_signed
from tests.support.upstream import REQUEST, RESPONSE, Upstream

BODY = json.dumps(REQUEST).encode()
ANSWER = json.dumps(RESPONSE).encode()
H2C = b"connection: Upgrade, HTTP2-Settings\r\nupgrade: h2c\r\nhttp2-settings: AAMAAABkAAQCAAAAAAIAAAAA\r\n"


@pytest.fixture(scope="module")
def service(module_upstream, tmp_path_factory):
    with Service(module_upstream.url + "/v1/", tmp_path_factory.mktemp("wire") / "data", read_timeout=1) as running:
        yield running
    assert "Traceback" not in running.log


def post(headers=b"", body=BODY, path=b"/v1/systemone"):
    return b"POST %s HTTP/1.1\r\nhost: x\r\n%scontent-length: %d\r\n\r\n%s" % (path, headers, len(body), body)


def chunked(headers=b"", trailers=b""):
    head = b"POST /v1/systemone HTTP/1.1\r\nhost: x\r\n%stransfer-encoding: chunked\r\n\r\n" % headers
    return head + b"%x\r\n%s\r\n0\r\n%s\r\n" % (len(BODY), BODY, trailers)


class OneStream:
    """Lets several replies be read from one buffer."""

    def __init__(self, caller):
        self._file = caller.makefile("rb")

    def makefile(self, *_):
        return self

    def close(self):
        pass

    def __getattr__(self, name):
        return getattr(self._file, name)


def replies(service, *pieces, count=1):
    """The status and the body of each."""
    found = []
    with service.connect() as caller:
        caller.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in pieces:
            caller.sendall(piece)
            time.sleep(0.02)
        stream = OneStream(caller)
        for _ in range(count):
            reply = HTTPResponse(stream)
            reply.begin()
            found.append((reply.status, reply.read()))
    return found


def statuses(service, *pieces, count=1):
    return [status for status, _ in replies(service, *pieces, count=count)]


@pytest.mark.parametrize("sent", [post(H2C), chunked(H2C)], ids=["with a length", "chunked"])
@pytest.mark.parametrize("cut", [-9, -2, 0, 9])
def test_an_offer_of_http2_is_declined_and_the_body_kept(service, upstream, sent, cut):
    at = sent.index(b"\r\n\r\n") + 4 + cut
    assert statuses(service, sent[:at], sent[at:] + post(), count=2) == [200, 200]
    assert [(each.path, each.body) for each in upstream.received] == [("/v1/systemone", BODY)] * 2
    assert not {"upgrade", "http2-settings"} & upstream.received[0].headers.keys()


def test_curl_with_http2_keeps_a_recalibrations_options(service):
    options = ["-s", "--noproxy", "*", "--http2", "-H", "Authorization: Bearer admin-secret", "-d", '{"days": "x"}']
    done = subprocess.run([program("curl"), *options, f"{service.url}/admin/recalibrations"], capture_output=True)
    assert json.loads(done.stdout)["detail"][0]["loc"] == ["body", "days"]


@pytest.mark.parametrize("after", [b"\r\n", post(), post()[:30], post()[:-9]], ids=["CRLF", "whole", "head", "body"])
def test_what_follows_a_request_does_not_time_out_its_slow_reply(service, upstream, after):
    upstream.script = lambda exchange: (time.sleep(1.3), exchange.echo())
    assert statuses(service, post(), after) == [200]


def test_pipelined_requests_are_answered_in_order(service, upstream):
    bodies = [json.dumps({"x_reply": {"model": str(at), "answers": {}}}).encode() for at in range(300)]
    found = replies(service, b"".join(post(body=body) for body in bodies), count=300)
    assert [json.loads(body)["model"] for _, body in found] == list(map(str, range(300)))


def test_the_limit_on_headers_holds_however_they_arrive(service, upstream):
    def headers(size):
        return b"x-filler: %s\r\n" % (b"y" * 988) * (size // 1000)

    assert statuses(service, post(headers(60_000))) == [200]
    assert statuses(service, post(headers(66_000))) == [413]
    assert statuses(service, post() + post(headers(66_000)), count=2) == [200, 413]
    assert statuses(service, chunked(trailers=headers(70_000))) == [413]


def test_trailers_are_no_headers_in_either_direction(service, upstream):
    head = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"
    raw = head + b"%x\r\n%s\r\n0\r\nx-late: 1\r\n\r\n" % (len(ANSWER), ANSWER)
    upstream.script = lambda exchange: exchange.wfile.write(raw)
    assert statuses(service, chunked(trailers=b"x-late: 1\r\n")) == [200]
    assert "x-late" not in upstream.received[0].headers
    assert "x-late" not in service.ask(REQUEST).headers


def test_headers_keep_their_repeats_and_lose_those_for_one_hop(service, upstream):
    seen = []

    def script(exchange):
        seen.append(exchange.headers)
        exchange.reply(200, ANSWER, {"connection": "X-Theirs", "x-theirs": "1", "x-kept": "1"})

    upstream.script = script
    assert statuses(service, post(b"x-tag: a\r\nx-tag: b\r\nconnection: X-Mine\r\nx-mine: 1\r\n")) == [200]
    assert (seen[0].get_all("x-tag"), seen[0]["x-mine"]) == (["a", "b"], None)
    assert {"x-theirs", "x-kept"} & set(service.ask(REQUEST).headers) == {"x-kept"}


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("zstd", zstd.compress)])
def test_a_body_may_be_compressed_in_several_members(service, upstream, encoding, compress):
    headers = {"content-encoding": encoding}
    upstream.script = lambda exchange: exchange.reply(200, compress(ANSWER[:50]) + compress(ANSWER[50:]), headers)
    assert service.ask(None, data=compress(BODY[:50]) + compress(BODY[50:]), headers=headers).json()["model"] == "jev-1"
    assert upstream.received[0].body == BODY


def test_a_decision_that_the_upstream_has_held_is_not_sent_again(service, upstream):
    service.decide(REQUEST)
    upstream.script = lambda exchange: (time.sleep(0.5), setattr(exchange, "close_connection", True))
    assert (service.ask(REQUEST).status_code, len(upstream.received)) == (502, 2)


def test_a_malformed_chunk_fails_the_call_at_once(service, upstream):
    def script(exchange):
        exchange.wfile.write(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n1\r\n{\r\n")
        time.sleep(0.1)
        exchange.wfile.write(b"ZZ\r\n")

    upstream.script = script
    assert service.ask(REQUEST).status_code == 502


def test_a_refused_key_counts_towards_the_upstreams_alert(service, upstream):
    for status in (401, 402, 403, 422):
        upstream.script = lambda exchange, status=status: exchange.reply(status, b"{}")
        assert service.ask(REQUEST).status_code == status
    assert service.metric("upstream_errors_total", kind="key_refused") == 3


def test_a_names_second_address_is_tried_when_the_first_is_silent(serve, upstream, tmp_path, monkeypatch):
    port = upstream.server_port
    (tmp_path / "sitecustomize.py").write_text(
        "import socket, uvloop\n"
        "async def both(self, host, port, **_):\n"
        "    hosts = ['127.0.0.2', '127.0.0.1'] if host == 'localhost' else [host]\n"
        "    return [(socket.AF_INET, socket.SOCK_STREAM, 6, '', (each, port)) for each in hosts]\n"
        "uvloop.Loop.getaddrinfo = both\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    # A listener whose queue is full lets further attempts go unanswered.
    with socket.create_server(("127.0.0.2", port), backlog=0), socket.create_connection(("127.0.0.2", port)):
        assert serve(upstream=f"http://localhost:{port}", upstream_timeout=20).ask(REQUEST).status_code == 200


def test_an_https_proxy_is_dialled_with_tls(serve, tmp_path, monkeypatch):
    certificate, tls = self_signed(tmp_path)
    for name in ("no_proxy", "NO_PROXY", "https_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with Upstream(tls) as proxy:
        proxy.script = lambda exchange: exchange.reply(407, b"")
        address = f"localhost:{proxy.server_port}"
        monkeypatch.setenv("HTTPS_PROXY", f"https://user:hidden@{address}")
        message = serve(upstream=f"https://{address}").ask(REQUEST).json()["detail"]["message"]
    assert ([each.path for each in proxy.received], "407" in message, "hidden" in message) == ([address], True, False)


def test_workers_leave_the_port_when_their_parent_is_killed(serve):
    service = serve(workers=2)
    service.process.kill()

    def is_free():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", service.port)) != 0

    assert eventually(is_free)
