"""Ways to make the service hold much memory from within its limits. Each returns the statuses that it got."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from calibrant.wire.encodings import zstd
from tests.support.limits import MIB
from tests.support.upstream import REQUEST, RESPONSE

HEAD = b"POST /v1/systemone HTTP/1.1\r\nhost: x\r\n"


def _together(count, call):
    with ThreadPoolExecutor(count) as threads:
        return {reply.status_code for reply in threads.map(lambda _: call(), range(count))}


def _compressed_states(service, upstream, state, count):
    upstream.script = lambda exchange: (upstream.received.clear(), exchange.reply(200, json.dumps(RESPONSE).encode()))
    body = zstd.compress(b'{"state":%s}' % state)
    return _together(count, lambda: service.ask(None, data=body, headers={"Content-Encoding": "zstd"}))


def millions_of_lists(service, upstream):
    return _compressed_states(service, upstream, b"[%s[]]" % (b"[]," * (5 * MIB)), 12)


def as_many_lists_as_allowed(service, upstream):
    return _compressed_states(service, upstream, b"[%s[]]" % (b"[]," * 500_000), 24)


def wide_text(service, upstream):
    return _compressed_states(service, upstream, '"😀'.encode() + b"x" * (15 * MIB) + b'"', 16)


def replies_of_lists(service, upstream):
    reply = b'{"answers":{},"x":[%s[]]}' % (b"[]," * 500_000)
    upstream.script = lambda exchange: exchange.reply(200, reply)
    return _together(24, lambda: service.ask(REQUEST))


def unmatched_labels(service, _, size=16 * MIB):
    rows = b"reference,question,label\n" + b"".join(b"%d,q,a\n" % at for at in range(size // 12))
    return {service.post("/v1/labels", data=rows).status_code}


def uploads_of_lists(service, _):
    body = b"[%s{}]" % (b"{}," * (21 * MIB))
    return _together(3, lambda: service.post("/v1/labels", data=body)) | {
        service.post("/admin/calibrations", data=body).status_code
    }


def _pour(service, start, piece):
    """A gigabyte, or until the service stops reading."""
    with service.connect() as caller, suppress(OSError):
        caller.settimeout(1)
        caller.sendall(start)
        for _ in range(1024 * MIB // len(piece)):
            caller.sendall(piece)
    return set()


def trailers(service, _):
    return _pour(service, HEAD + b"transfer-encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n", b"a: b\r\n" * 100_000)


def pipelined_requests(service, upstream):
    return _pour(service, b"", (HEAD + b"content-length: 2\r\n\r\n{}") * 10_000)


def unread_replies(service, upstream):
    reply = json.dumps(RESPONSE | {"x": "y" * (15 * MIB)}).encode()
    upstream.script = lambda exchange: exchange.reply(200, reply)
    found = set()
    with ExitStack() as callers:
        for _ in range(70):
            caller = callers.enter_context(service.connect())
            caller.sendall(HEAD + b"content-length: 2\r\n\r\n{}")
            found.add(int(caller.recv(12, socket.MSG_WAITALL)[-3:]))
    return found


def pages_of_large_states(service, upstream):
    upstream.script = lambda exchange: (upstream.received.clear(), exchange.reply(200, json.dumps(RESPONSE).encode()))
    service.decide_all([REQUEST | {"state": "x" * MIB}] * 100)
    return _together(12, lambda: service.get("/admin/decisions?limit=500"))


# With the statuses that each may get.
FLOODS = {
    millions_of_lists: {413, 503},
    as_many_lists_as_allowed: {200, 503},
    wide_text: {200, 503},
    replies_of_lists: {200, 503},
    unmatched_labels: {200},
    uploads_of_lists: {413, 422, 503},
    trailers: set(),
    pipelined_requests: set(),
    unread_replies: {200},
    pages_of_large_states: {200},
}
