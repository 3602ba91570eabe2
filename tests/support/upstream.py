"""A scripted upstream on loopback. By default it answers with the request's own `x_reply`."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import NamedTuple

from tests.support.listed import listed_request, listed_response

QUESTIONS = {
    "team": {
        "type": "choice",
        "instructions": "Which team?",
        "criteria": {"billing": "Bills", "technical": None, "sales": None},
    },
    "urgency": {"type": "score", "instructions": "How urgent?", "criteria": ["Can wait", "Today", "Now"]},
    "refund": {"type": "noul", "instructions": "Money back?"},
}
REQUEST = {
    "model": "jev-latest",
    "state": "We were billed twice and would like our money back.",
    "questions": QUESTIONS,
}
RESPONSE = {
    "model": "jev-1",
    "usage": {"input_tokens": 20, "output_tokens": 3},
    "answers": {
        "team": {
            "type": "choice",
            "choice": "billing",
            "confidence": 0.55,
            "probabilities": {"billing": 0.7, "technical": 0.2, "sales": 0.1},
        },
        "urgency": {
            **{"type": "score", "score": 0.4, "confidence": 0.4, "probabilities": {"0": 0.7, "1": 0.2, "2": 0.1}},
            "legend": {"0": "Can wait", "1": "Today", "2": "Now"},
        },
        "refund": {"type": "noul", "noul": 0.9},
    },
}
LISTED_REQUEST = listed_request(REQUEST)
LISTED_RESPONSE = listed_response(RESPONSE, QUESTIONS)
IMPORTED = {"temperatures": {"default": 2.0}, "conformal": {"default": {"0.8": 0.6, "0.9": 0.75}}, "fitted_on": 500}


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes


def replaying(row, **asks):
    """The request for a recorded row, to which this upstream gives the recorded answer."""
    fields = {"state": row["state"], "questions": row["questions"], "language": row["lang"], "x_reply": row["response"]}
    return fields | asks


def labels_for(rows):
    """For rows that were sent with their id as the reference."""
    return [
        {"reference": row["id"], "question": name, "label": target["label"]}
        for row in rows
        for name, target in row["targets"].items()
    ]


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    served = 0

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.received.append(
            Received(self.path, {name.lower(): value for name, value in self.headers.items()}, self.body)
        )
        with suppress(ConnectionError):
            (self.server.script or Exchange.echo)(self)
        self.served += 1

    do_GET = do_CONNECT = do_POST

    def echo(self):
        reply = LISTED_RESPONSE if self.path.endswith("/decisions") else RESPONSE
        with suppress(ValueError, KeyError, TypeError):
            reply = json.loads(self.body)["x_reply"]
        self.reply(200, json.dumps(reply).encode())

    def reply(self, status, body, headers=()):
        self.send_response(status)
        for name, value in ({"content-type": "application/json", "content-length": len(body)} | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Upstream(ThreadingHTTPServer):
    """Set `script` to a function of an Exchange to answer otherwise."""

    request_queue_size = 2048
    block_on_close = False

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Exchange)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received, self.script = [], None
        Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def handle_error(self, *_):
        """Services are killed with connections open."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
