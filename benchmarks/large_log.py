"""Every route and command that reads the log, with a million decisions in it."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

import numpy as np

from benchmarks.rig import command, nginx, peak, seconds, shape, table
from benchmarks.serving import fitted_file, service_on
from calibrant.settings import Storage
from calibrant.store.decisions import EVERYTHING, Reader
from calibrant.store.records import Entry, new_id
from calibrant.store.schema import open_database
from calibrant.store.writer import Writer
from tests.support.service import Service, eventually
from tests.support.upstream import Upstream
from tests.support.worlds import body_of, seeded

DECISIONS = 1_000_000
_DISTINCT = 3000
_SETTLING_SECONDS = 20
_PAGES = (
    "",
    "/report",
    "/report?question=q0",
    "/calibrations",
    "/calibrations/2",
    "/decisions",
    "/decisions?language=xx",
    "/decisions?show=contested",
    "/labels",
)


def fill(service, size, request, worlds):
    """Copy a few thousand real decisions until the log has `size`. Returns CSV labels for 100,000 answers."""
    drawn = {name: world.answers(seeded(at), _DISTINCT) for at, (name, world) in enumerate(worlds.items())}
    replies = [
        {"model": "simulated", "answers": {name: body_of(each[at]) for name, each in drawn.items()}}
        for at in range(_DISTINCT)
    ]
    service.decide_all(request | {"x_reply": reply, "reference": at} for at, reply in enumerate(replies))
    service.stop()
    database = open_database(
        Storage(data_dir=service.data_dir, database_url=service.settings["database_url"]), create=False
    )
    originals = sorted(
        (each.decision for each in Reader(database).scan(EVERYTHING)), key=lambda each: int(each.reference)
    )
    writer, copies = Writer(database), islice(enumerate(cycle(originals)), _DISTINCT, size)
    while batch := list(islice(copies, 5000)):
        # With no run, since a copy repeats its original's turns.
        renamed = (each._replace(id=new_id(time.time()), reference=str(at), run=None) for at, each in batch)
        writer.store([Entry(each, []) for each in renamed])
    database.close()
    lines = [
        f"{at},{name},{each[0].traffic.question.options[each[at % _DISTINCT].truth.gold]}"
        for at in sorted(seeded().choice(size, 50_000, replace=False).tolist())
        for name, each in islice(drawn.items(), 2)
    ]
    return ["\n".join(["reference,question,label", *part]) for part in (lines[:50_000], lines)]


def beside_traffic(service, request, work):
    """The time of `work`, and the p99 that callers saw meanwhile at 200 a second, from when each request was due."""
    with ThreadPoolExecutor(32) as threads:

        def ask(due):
            service.decide(request)
            return time.perf_counter() - due

        taken, waits, due = threads.submit(seconds, work), [], time.perf_counter()
        while not taken.done():
            time.sleep(max(0, (due := due + 0.005) - time.perf_counter()))
            waits.append(threads.submit(ask, due))
    return f"{taken.result():.1f} s, p99 {1000 * np.quantile([each.result() for each in waits], 0.99):.0f} ms"


def until_filled(service, path):
    def is_filled():
        page = service.get(f"/ui{path}")
        page.raise_for_status()
        return not re.search("fills in by itself|Counting", page.text)

    return f"{1000 * seconds(lambda: eventually(is_filled)):,.0f} ms"


def reviewing(service):
    page = service.get("/ui/review").text
    waits = []
    for _ in range(30):
        start = time.perf_counter()
        stored = service.post(re.search(r'action="(/ui/review/[^"]+)', page)[1], data={"option": 0})
        page = service.get(stored.headers["location"]).text
        waits.append(1000 * (time.perf_counter() - start))
        time.sleep(0.5)
    return f"{np.median(waits):.0f} and {max(waits):.0f} ms"


def measure(folder, size, url, empty_url):
    request, response, worlds = shape()
    found, file = {}, fitted_file(worlds)
    with Upstream() as recorder, service_on(folder, recorder.url, database_url=url) as first:
        first.upload(file)
        first.upload(file, "?activate=false")
        half, whole = fill(first, size, request, worlds)
    settings = {"data_dir": first.data_dir, "database_url": url}
    with nginx(folder, response) as upstream:
        with Service(upstream, **settings) as service:

            def get(path):
                return f"{1000 * seconds(lambda: service.get(path).raise_for_status()):,.0f} ms"

            def upload(labels, source):
                rows = labels.replace("\n", f",{source}\n").replace(f"label,{source}", "label,source", 1) + f",{source}"
                assert service.post("/v1/labels?sampling=random", data=rows).json()["accepted"] >= 50_000

            upload(half, "a")
            found["From the upload until the report is ready"] = until_filled(service, "/report")
            time.sleep(_SETTLING_SECONDS)
            for path in ("/metrics", "/admin/decisions", "/admin/review-queue", "/admin/calibrations", "/admin/report"):
                found[f"`GET {path}`"] = get(path)
            for path in _PAGES:
                found[f"`/ui{path}`, until it has its figures"] = until_filled(service, path)
            found["From a label to the next ticket, median and worst of 30"] = reviewing(service)
            time.sleep(8)
            found["`report --html`"] = command("report", "--html", folder / "report.html", **settings)
            found["100,000 labels, beside traffic"] = beside_traffic(service, request, lambda: upload(whole, "b"))
            found["Recalibration, beside traffic"] = beside_traffic(
                service, request, lambda: service.recalibrate()["comparison"]["items"]
            )
        service = service_on(folder, upstream, database_url=url)
        service.settings |= settings
        with service, service_on(folder, upstream, database_url=empty_url) as empty:
            empty.upload(file)
            time.sleep(10)
            full_rate, empty_rate = (peak(folder, each.url, request).rate for each in (service, empty))
        found["Throughput against an empty log"] = f"{full_rate / empty_rate:.0%}"
    found["`export`"] = command("export", **settings)
    found["`prune`, all"] = command("prune", "--older-than", "0s", "--include-labelled", "--include-audit", **settings)
    return found


def large_log(folder, postgres):
    columns = {}
    for kind in ("SQLite", "PostgreSQL"):
        urls = [postgres.new_database() if kind == "PostgreSQL" else None for _ in range(2)]
        columns[kind] = measure(folder, DECISIONS, *urls)
    first = next(iter(columns.values()))
    table(("", *columns), ((name, *(each[name] for each in columns.values())) for name in first))
