"""A request past each limit: its path, a maker of its body, its headers, its status and the limit's name."""

import gzip
import json

from calibrant.wire.encodings import zstd

MIB = 1 << 20
DECIDE = "/v1/systemone"


def _asking(questions):
    return json.dumps({"state": "", "questions": questions}).encode()


PAST_LIMITS = {
    "request": (DECIDE, lambda: b" " * (16 * MIB + 1), {}, 413, "max_request_bytes"),
    "chunked request": (DECIDE, lambda: (b" " * MIB for _ in range(17)), {}, 413, "max_request_bytes"),
    "gzip bomb": (
        DECIDE,
        lambda: gzip.compress(bytes(600 * MIB), 1),
        {"Content-Encoding": "gzip"},
        413,
        "max_request_bytes",
    ),
    "zstd bomb": (
        DECIDE,
        lambda: zstd.compress(bytes(600 * MIB)),
        {"Content-Encoding": "zstd"},
        413,
        "max_request_bytes",
    ),
    "nesting": (DECIDE, lambda: b'{"state": ' + b"[" * 128 + b"]" * 128 + b"}", {}, 422, "max_nesting"),
    "16 MiB of nesting": (DECIDE, lambda: b"[" * (16 * MIB), {}, 422, "max_nesting"),
    "questions": (DECIDE, lambda: _asking({at: {"type": "noul"} for at in range(1001)}), {}, 422, "max_questions"),
    "500,000 questions": (
        DECIDE,
        lambda: _asking({at: {"type": "noul"} for at in range(500_000)}),
        {},
        422,
        "max_questions",
    ),
    "options": (DECIDE, lambda: _asking({"q": {"criteria": dict.fromkeys(range(1001))}}), {}, 422, "max_options"),
    "calibration": ("/admin/calibrations", lambda: b" " * (64 * MIB + 1), {}, 413, "max_upload_bytes"),
    "labels": ("/v1/labels", lambda: b" " * (64 * MIB + 1), {}, 413, "max_upload_bytes"),
    "label bomb": (
        "/v1/labels",
        lambda: zstd.compress(bytes(600 * MIB)),
        {"Content-Encoding": "zstd"},
        413,
        "max_upload_bytes",
    ),
}
