"""What the speed benchmarks share: nginx as the upstream, wrk as the callers, and timers."""

import json
import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from tests.support.service import COMMAND, environment, free_port
from tests.support.worlds import World, body_of, seeded

# One worker gets the first core. Callers, the upstream and PostgreSQL share the second.
SERVICE_CORE, OTHER_CORE = ["taskset", "-c", "0"], ["taskset", "-c", "1"]
IMPORTED = {"temperatures": {"default": 1.8}, "conformal": {"default": {"0.9": 0.85}}, "fitted_on": 1000}
_TEXT = "Order NUMBER left your warehouse nine days ago and the tracking page has shown nothing since then. "


class Run(NamedTuple):
    rate: float
    median_ms: float
    p99_ms: float
    errors: int


def shape(questions=3, options=4, state=200, **asks):
    """A request, the upstream's reply to it, and the world of each question."""
    worlds = {
        f"q{at}": World(width=options, signal=4, lean=1, instructions=f"Question {at}?") for at in range(questions)
    }
    request = {
        "model": "simulated",
        "state": (_TEXT + _TEXT.replace("NUMBER", "two") * state)[:state],
        "coverage": 0.9,
        **asks,
    }
    request["questions"] = {name: world.asked for name, world in worlds.items()}
    answers = {name: body_of(world.answers(seeded(at), 1)[0]) for at, (name, world) in enumerate(worlds.items())}
    return request, {"model": "simulated", "answers": answers}, worlds


@contextmanager
def process(command, **options):
    with subprocess.Popen(command, **options) as running:
        try:
            yield running
        finally:
            running.terminate()


@contextmanager
def nginx(folder, response):
    port = free_port()
    (folder / "reply").write_text(json.dumps(response))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr; "
        "events { worker_connections 4096; }"
        "http { access_log off; keepalive_requests 10000000; client_max_body_size 0; open_file_cache max=1; "
        f"server {{ listen 127.0.0.1:{port}; root {folder}; default_type application/json; "
        "location / { rewrite ^ /reply break; error_page 405 =200 /reply; } } }"
    )
    with process([*OTHER_CORE, "nginx", "-c", folder / "nginx.conf"]):
        time.sleep(0.3)
        yield f"http://127.0.0.1:{port}"


def wrk(folder, url, request, connections, seconds, pause_ms=0, segments=0):
    """Each request differs in its state, and in its reference if it has one. SEGMENT stands for one of so many."""
    with_segment = f':gsub("SEGMENT", math.random(0, {segments - 1}))' if segments else ""
    (folder / "post.lua").write_text(
        f"local body, n = [==[{json.dumps(request)}]==], os.time() % 100000 * 10000\n"
        "request = function() n = n + 1\n"
        f'return wrk.format("POST", nil, {{}}, (body:gsub("NUMBER", n, 2){with_segment})) end\n'
        + (f"delay = function() return math.random(0, {2 * pause_ms}) end\n" if pause_ms else "")
        + "done = function(s, l) local e = s.errors; print('RESULT', s.requests / s.duration * 1e6, "
        "l:percentile(50) / 1e3, l:percentile(99) / 1e3, e.connect + e.read + e.write + e.status + e.timeout) end\n"
    )
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", folder / "post.lua"]
    route = "decisions" if "input" in request else "systemone"
    printed = subprocess.check_output([*OTHER_CORE, *command, f"{url}/v1/{route}"], text=True)
    return Run(*map(float, re.search(r"RESULT\s+(.*)", printed)[1].split()))


def peak(folder, url, request):
    """The middle of three runs at 64 connections."""
    wrk(folder, url, request, 64, 1)
    runs = sorted(wrk(folder, url, request, 64, 2) for _ in range(3))
    assert not any(each.errors for each in runs), runs
    return runs[1]


def side_by_side(folder, *contenders, seconds=20, **options):
    """For each pair of a service and a request, the requests that it serves for each second of processor time.

    They run at once on one core, so whatever slows the machine slows them alike.
    """

    def rate(contender):
        service, request = contender
        own_folder = Path(mkdtemp(dir=folder))
        wrk(own_folder, service.url, request, 64, 2, **options)
        before = _processor_seconds(service.process.pid)
        run = wrk(own_folder, service.url, request, 64, seconds, **options)
        assert not run.errors, run
        return run.rate * seconds / (_processor_seconds(service.process.pid) - before)

    with ThreadPoolExecutor() as threads:
        return list(threads.map(rate, contenders))


def _processor_seconds(pid):
    user_ticks, system_ticks = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(*words, **settings):
    """A command's time and its peak memory."""
    start = time.perf_counter()
    # Through GNU time, since a child of this process would inherit its peak.
    timed = ["time", "--format", "%M", *COMMAND, *map(str, words)]
    done = subprocess.run(
        timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=environment(**settings)
    )
    assert done.returncode == 0, done.stderr
    return f"{time.perf_counter() - start:.1f} s, {int(done.stderr.split()[-1]) / 1000:,.0f} MB"


def table(headings, rows):
    print("| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)
    print()
