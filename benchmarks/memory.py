"""Each flood under a real cap of 1 GB on a worker and its children. It needs root, to make a control group.

usage: python -m benchmarks.memory
"""

import os
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.floods import FLOODS
from tests.support.service import COMMAND, Service
from tests.support.upstream import Upstream

CAP = 10**9


def capped_group():
    """A new control group, and the name of the file that says how much it holds apart from cached files."""
    is_first_version = Path("/sys/fs/cgroup/memory").is_dir()
    root = Path("/sys/fs/cgroup/memory" if is_first_version else "/sys/fs/cgroup")
    own = next(
        line for line in Path("/proc/self/cgroup").read_text().splitlines() if ":memory:" in line or "::" in line
    )
    parent = root / own.split(":")[2].lstrip("/") if is_first_version else root
    group = parent / f"calibrant-{os.getpid()}"
    group.mkdir()
    (group / ("memory.limit_in_bytes" if is_first_version else "memory.max")).write_text(str(CAP))
    return group, "rss" if is_first_version else "anon"


def measure(flood, upstream, group, held):
    command = ["sh", "-c", f'echo $$ > {group}/cgroup.procs && exec "$@"', "sh", *COMMAND]
    sizes = []
    waits = []
    done = threading.Event()
    with (
        TemporaryDirectory() as folder,
        Service(upstream.url, Path(folder) / "data", command, log_state=True) as service,
    ):

        def watch():
            while not done.wait(0.02):
                figures = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                sizes.append(int(figures[held]))
                waits.append(service.get("/healthz").elapsed.total_seconds())

        watcher = threading.Thread(target=watch)
        watcher.start()
        start = time.monotonic()
        statuses = flood(service, upstream)
        seconds = time.monotonic() - start
        time.sleep(0.2)
        done.set()
        watcher.join()
    upstream.script = None
    megabytes = max(sizes) / 1e6
    print(f"{flood.__name__:26} {megabytes:5.0f} MB, /healthz {max(waits):.2f} s, took {seconds:4.1f} s: {statuses}")


def main():
    group, held = capped_group()
    try:
        with Upstream() as upstream:
            for flood in FLOODS:
                measure(flood, upstream, group, held)
    finally:
        group.rmdir()


if __name__ == "__main__":
    main()
