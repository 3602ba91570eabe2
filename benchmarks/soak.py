"""Twenty minutes at half of peak, with labels, scrapes and uploads; then what a decision costs to store."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil

from benchmarks.rig import IMPORTED, nginx, peak, shape, table, wrk
from benchmarks.serving import service_on

MINUTES = 20


def soak(folder, _):
    request, response, _ = shape()
    with nginx(folder, response) as upstream, service_on(folder, upstream) as service, ThreadPoolExecutor(1) as thread:
        service.upload(IMPORTED)
        worker, half = psutil.Process(service.process.pid), peak(folder, service.url, request).rate / 2
        # Callers pause between requests for about as long as gives this rate.
        load = thread.submit(wrk, folder, service.url, request, 256, 60 * MINUTES, round(256_000 / half * 0.85))
        memory = []
        while not load.done():
            queue = service.get("/admin/review-queue?limit=20").json()["decisions"]
            service.label([{"decision_id": each["id"], "question": "q0", "label": "o001"} for each in queue])
            if len(memory) % 12 == 0:
                service.upload(IMPORTED)
            memory.append((service.metric("decisions_total"), worker.memory_info().rss / 1e6))
            time.sleep(5)
        run, lost = load.result(), service.metric("log_decisions_total", outcome="lost")
        print(
            f"{run.rate:,.0f}/s (half of peak is {half:,.0f}), p99 {run.p99_ms:.0f} ms, "
            f"{run.errors:.0f} errors, {lost:.0f} lost\n"
        )
        shown = memory[len(memory) // 10 :: len(memory) // 5] + memory[-1:]
        table(("Decisions", "MB"), ((f"{count:,.0f}", f"{size:.0f}") for count, size in shown))


def storage(folder, postgres):
    def row(name, shaped):
        request, response, _ = shaped
        cells = []
        for url in (None, postgres.new_database()):
            with nginx(folder, response) as upstream, service_on(folder, upstream, database_url=url) as service:
                service.upload(IMPORTED)
                wrk(folder, service.url, request, 64, 4)
                count = service.metric("decisions_total")
            size = (
                postgres.run(url, "SELECT pg_total_relation_size('decisions')")[0][0] if url else sqlite_size(service)
            )
            cells.append(f"{size / count:,.0f}")
        return name, *cells

    cases = {"The usual request": shape(), "With a reference": shape(reference="T-NUMBER"), "77 options": shape(1, 77)}
    table(("Bytes for each decision", "SQLite", "PostgreSQL"), (row(*each) for each in cases.items()))


def sqlite_size(service):
    with closing(sqlite3.connect(service.data_dir / "calibrant.db")) as connection:
        return connection.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[
            0
        ]
