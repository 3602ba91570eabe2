"""How soon does an upload of labels take effect on every worker, with a million decisions in the log?"""

import time

from benchmarks.large_log import DECISIONS, fill
from benchmarks.rig import shape, table
from benchmarks.serving import fitted_file, service_on
from tests.support.service import Service, eventually
from tests.support.upstream import Upstream

_LABELS = 500
# So many replies in a row come from both of a replica's workers, all but surely.
_IN_A_ROW = 8
_QUIET_SECONDS = 10


def seconds_to_suspend(replicas, request, name):
    """From the start of an upload that contradicts every set, until all replicas say so."""
    asked = [request | {"reference": f"{name}-{at}"} for at in range(_LABELS)]
    replicas[0].decide_all(asked)
    labels = [{"reference": each["reference"], "question": name, "label": "none of these"} for each in asked]
    time.sleep(_QUIET_SECONDS)

    def is_suspended(replica):
        return replica.decide(request)["x_calibrant"]["answers"][name].get("note") == "suspended"

    assert not any(map(is_suspended, replicas))
    start = time.perf_counter()
    replicas[0].label(labels, "")
    while not all(is_suspended(replica) for replica in replicas for _ in range(_IN_A_ROW)):
        time.sleep(0.05)
    return time.perf_counter() - start


def measure(folder, url):
    request, response, worlds = shape()
    with Upstream() as upstream:
        with service_on(folder, upstream.url, database_url=url) as first:
            first.upload(fitted_file(worlds))
            earlier_labels, _ = fill(first, DECISIONS, request, worlds)
        settings = {"data_dir": first.data_dir, "database_url": url}
        with Service(upstream.url, workers=2, **settings) as one, Service(upstream.url, **settings) as other:
            one.post("/v1/labels?sampling=random", data=earlier_labels).raise_for_status()
            eventually(lambda: other.metric("observed_coverage"))
            replayed = request | {"x_reply": response}
            return [f"{seconds_to_suspend([one, other], replayed, name):.2f} s" for name in worlds]


def reaction(folder, postgres):
    urls = {"SQLite": None, "PostgreSQL": postgres.new_database()}
    table(("Database", "Three uploads"), ((name, ", ".join(measure(folder, url))) for name, url in urls.items()))
