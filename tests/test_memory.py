"""Within the default limits, a worker and its children stay under a gigabyte."""

import threading
from contextlib import suppress

import psutil
import pytest

from tests.support.floods import FLOODS
from tests.support.limits import MIB
from tests.support.service import COMMAND, Service
from tests.support.upstream import REQUEST


@pytest.fixture(scope="module")
def service(module_upstream, tmp_path_factory):
    with Service(module_upstream.url, tmp_path_factory.mktemp("floods") / "data", COMMAND, log_state=True) as running:
        yield running
    assert "Traceback" not in running.log


def resident(service):
    worker = psutil.Process(service.process.pid)
    total = worker.memory_info().rss
    for child in worker.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            # Until it has begun its own program, it shows its parent's memory.
            total += child.memory_info().rss if "serve" not in child.cmdline() else 0
    return total


@pytest.mark.parametrize("flood", FLOODS, ids=lambda flood: flood.__name__)
def test_a_flood_is_served_or_refused(service, upstream, flood):
    sizes = []
    done = threading.Event()

    def watch():
        while not done.wait(0.05):
            sizes.append(resident(service))

    threading.Thread(target=watch, daemon=True).start()
    try:
        assert flood(service, upstream) <= FLOODS[flood]
    finally:
        done.set()
    assert max([*sizes, resident(service)]) < 950 * MIB
    upstream.script = None
    service.decide(REQUEST)


def test_pages_that_are_cut_short_still_list_every_decision(serve):
    service = serve(log_state=True)
    made = [service.decide(REQUEST | {"state": "x" * MIB * size}) for size in (1, 1, 5, 0, 3, 2)]
    listed = []
    cursor = None
    pages = 0
    while cursor or not pages:
        page = service.get("/admin/decisions", params={"cursor": cursor}).json()
        listed += [decision["id"] for decision in page["decisions"]]
        cursor = page["next_cursor"]
        pages += 1
    assert (listed[::-1], pages > 2) == ([each["x_calibrant"]["decision_id"] for each in made], True)
    service.label([{"decision_id": each, "question": "refund", "label": "no"} for each in listed])
    assert [len(service.cli("export", *flags).stdout.splitlines()) for flags in ([], ["--labelled"])] == [6, 6]
