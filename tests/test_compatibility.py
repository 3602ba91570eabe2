"""The official SDK and an independent conformance suite, through Calibrant."""

import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import requests
from typesafe_sdk import Choice, Image, Noul, TypeSafeClient

from tests.support.manual import code_blocks
from tests.support.service import eventually, free_port
from tests.support.upstream import IMPORTED

JEVCOMPAT = Path(sys.executable).with_name("jevcompat")
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def test_jevcompat_passes_every_requirement(serve, tmp_path):
    port = free_port()
    with subprocess.Popen(
        [JEVCOMPAT, "mock", "--port", str(port), "--key", "key"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as mock:

        def is_up():
            with suppress(requests.ConnectionError):
                return requests.get(f"http://127.0.0.1:{port}/v1/models").status_code

        try:
            eventually(is_up)
            service = serve(upstream=f"http://127.0.0.1:{port}")
            service.upload(IMPORTED)
            result = subprocess.run([JEVCOMPAT, "test", service.url, "--key", "key"], capture_output=True, text=True)
        finally:
            mock.kill()
    assert "MUST 32/32, SHOULD 15/15" in result.stdout, result.stdout


def test_the_sdk_with_zstd_an_image_and_the_manuals_example(serve, upstream, monkeypatch, capsys):
    service = serve()
    service.upload(IMPORTED)
    questions = {
        "team": Choice(criteria=dict.fromkeys(("billing", "technical", "sales"))),
        "refund": Noul(instructions="Refund?"),
    }
    client = TypeSafeClient(api_key="key", base_url=service.url, compression="zstd")
    assert client.system_one("long " * 500, questions).answers["refund"].noul == pytest.approx(0.75)
    assert json.loads(upstream.received[0].body)["state"] == "long " * 500

    picture = Image(PNG_SIGNATURE + bytes(range(256)) * 8)
    reply = client.system_one({"photo": picture}, questions, extra_body={"coverage": 0.9})
    assert reply.raw_http_response.json()["answers"]["team"]["set"] == ["billing", "technical"]
    _, headers, body = upstream.received[1]
    assert headers["content-type"].startswith("multipart/form-data")
    assert bytes(range(256)) * 8 in body
    assert b"coverage" not in body

    monkeypatch.setenv("TYPESAFE_API_KEY", "key")
    (example,) = code_blocks("docs/api.md", "python")
    exec(example.replace("http://127.0.0.1:8080", service.url), {"__name__": "example"})
    assert capsys.readouterr().out == "['billing', 'technical'] 0.9 False\n['billing', 'technical']\n"
