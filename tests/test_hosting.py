"""The service under other hosts than `calibrant serve`, and faults that must stay where they happen."""

import asyncio
import gc
import json
import os
import signal
import subprocess
import sys
from functools import partial

import httpx2
import pytest
import requests

from calibrant import offload
from calibrant.errors import CalibrantError, Invalid
from calibrant.proxy import finish
from calibrant.settings import Settings, load
from calibrant.web.app import create_app
from tests.support.service import TOKEN, environment, eventually, free_port
from tests.support.upstream import IMPORTED, REQUEST


def test_uvicorn_can_be_given_the_factory(upstream, tmp_path):
    port = free_port()
    (tmp_path / "c.json").write_text(json.dumps(IMPORTED))
    settings = environment(upstream=upstream.url, data_dir=tmp_path / "new/data", calibration=tmp_path / "c.json")
    command = [sys.executable, "-m", "uvicorn", "--factory", "calibrant.web.app:create_app", "--port", str(port)]
    http = requests.Session()
    http.trust_env = False

    def ready():
        try:
            return http.get(f"http://127.0.0.1:{port}/readyz").json()
        except requests.ConnectionError:
            assert server.poll() is None

    with subprocess.Popen(command, env=settings) as server:
        try:
            assert eventually(ready) == {"status": "ok", "calibration": 1, "database": "up"}
            reply = http.post(f"http://127.0.0.1:{port}/v1/systemone", json=REQUEST | {"coverage": 0.9}).json()
            assert reply["answers"]["team"]["coverage"] == 0.9
        finally:
            server.terminate()


def in_process(upstream, tmp_path, visit):
    """With no lifespan events, as a test client or a mount sends none."""
    app = create_app(Settings(upstream=upstream.url, data_dir=tmp_path / "data", admin_token=TOKEN))

    async def run():
        headers = {"Authorization": f"Bearer {TOKEN}"}
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://app", headers=headers) as c:
            return await visit(c)

    return asyncio.run(run())


def test_it_runs_inside_a_program_and_leaves_the_interpreter_alone(upstream, tmp_path):
    async def visit(client):
        assert (await client.get("/readyz")).status_code == 200
        decision = (await client.post("/v1/systemone", json=REQUEST)).json()["x_calibrant"]["decision_id"]
        assert (await client.get(f"/admin/decisions/{decision}")).status_code == 200
        job = (await client.post("/admin/recalibrations")).json()["id"]
        async with asyncio.timeout(60):
            while (await client.get(f"/admin/recalibrations/{job}")).json()["status"] != "declined":
                await asyncio.sleep(0.1)

    before = gc.get_threshold(), gc.get_freeze_count(), sys.getswitchinterval()
    in_process(upstream, tmp_path, visit)
    assert (gc.get_threshold(), gc.get_freeze_count(), sys.getswitchinterval()) == before


@pytest.mark.parametrize("step", ["decide", "render"])
def test_one_failing_decision_never_fails_its_batch(upstream, tmp_path, monkeypatch, step):
    real = getattr(finish, step)
    batches = []

    def failing_in_latin(*arguments):
        cases = arguments[1] if step == "decide" else [arguments[2]]
        if any(case.language == "la" for case in cases):
            raise ZeroDivisionError
        return real(*arguments)

    async def one_batch(self, work=finish.Finisher._work):
        while len(self._waiting) < 9:
            await asyncio.sleep(0.01)
        batches.append(len(self._waiting))
        await work(self)

    async def visit(client):
        sent = [client.post("/v1/systemone", json=REQUEST | {"lang": tag}) for tag in ["en"] * 4 + ["la"] + ["de"] * 4]
        return await asyncio.gather(*sent, return_exceptions=True)

    monkeypatch.setattr(finish, step, failing_in_latin)
    monkeypatch.setattr(finish.Finisher, "_work", one_batch)
    replies = in_process(upstream, tmp_path, visit)
    assert isinstance(replies.pop(4), ZeroDivisionError)
    assert (batches, [reply.json()["x_calibrant"]["language"] for reply in replies]) == ([9], ["en"] * 4 + ["de"] * 4)


@pytest.mark.parametrize(
    ("work", "cause", "blames_memory"),
    [
        (partial(divmod, 1, 0), "ZeroDivisionError", False),
        (partial(open, "/no/such/file"), "No such file or directory: '/no/such/file'", False),
        (partial(os._exit, 3), "status 3", False),
        (partial(signal.raise_signal, signal.SIGTERM), "signal 15", False),
        (partial(bytearray, 1 << 60), "ran out of memory", True),
        (partial(signal.raise_signal, signal.SIGKILL), "was killed", True),
    ],
)
def test_work_in_another_process_fails_with_its_own_cause(caplog, work, cause, blames_memory):
    with pytest.raises(CalibrantError, match=cause) as raised:
        offload.run(work, apart=True)
    assert ("check free memory" in str(raised.value)) == blames_memory
    assert ("Traceback" in caplog.text) == (cause == "ZeroDivisionError")


def test_work_that_prints_or_refuses_is_not_taken_for_a_fault():
    assert offload.run(partial(print, "noise"), apart=True) is None
    with pytest.raises(Invalid, match="--upstream"):
        offload.run(partial(load, Settings, upstream="no URL"), apart=True)
