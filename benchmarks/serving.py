"""The decision route: by request shape, database and workers; with a slow upstream; and past each limit."""

import json
import sys
import time
import timeit
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from tempfile import mkdtemp

import psutil

from benchmarks.rig import IMPORTED, OTHER_CORE, SERVICE_CORE, nginx, peak, process, seconds, shape, table, wrk
from calibrant.deciding.decide import decide
from calibrant.deciding.exchange import read_case
from calibrant.evidence.collect import collect
from calibrant.fitting.fit import fit
from calibrant.promises.asks import Asks
from tests.support.limits import MIB, PAST_LIMITS
from tests.support.service import COMMAND, Service, free_port
from tests.support.worlds import fitted, seeded
from tests.support.writers import as_mail, useful

# Enough English for the state to be detected as such.
_OPENING = "Order NUMBER left your warehouse nine days ago, and the tracking page has shown nothing since then."


def service_on(folder, upstream, **settings):
    command = COMMAND if settings.get("workers") else [*SERVICE_CORE, *COMMAND]
    return Service(upstream, folder / mkdtemp(dir=folder), command, **settings)


def fitted_file(worlds, items=2000):
    return fit(
        collect(each for name, world in worlds.items() for each in world.answers(seeded(), items, name=name))
    ).file.to_bytes()


@contextmanager
def stand_in(core, kind, source):
    port = free_port()
    with process([*core, sys.executable, "-m", "benchmarks.stand_ins", kind, str(port), source]):
        time.sleep(3)
        yield f"http://127.0.0.1:{port}"


def serving(folder, postgres):
    def figures(name, url, request):
        loaded, alone = peak(folder, url, request), wrk(folder, url, request, 1, 2)
        return name, f"{loaded.rate:,.0f}", f"{loaded.p99_ms:.0f}", f"{alone.median_ms:.2f}"

    def case(name, shaped=None, use_fitted=False, **settings):
        request, response, worlds = shaped or shape()
        with nginx(folder, response) as upstream, service_on(folder, upstream, **settings) as service:
            service.upload(fitted_file(worlds) if use_fitted else IMPORTED)
            time.sleep(3 * ("workers" in settings))
            return figures(name, service.url, request)

    def rows():
        request, response, _ = shape()
        with nginx(folder, response) as upstream, stand_in(SERVICE_CORE, "forward", upstream) as forwarder:
            yield figures("Forwarding only", forwarder, request)
        yield case("The usual request")
        yield case("On PostgreSQL", database_url=postgres.new_database())
        yield case("Two workers", workers=2)
        yield case("Two workers on PostgreSQL", workers=2, database_url=postgres.new_database())
        yield case("Fitted file, with `max_error` and `trust`", shape(max_error=0.1, trust=True), use_fitted=True)
        yield case("1 question of 2 options", shape(1, 2))
        yield case("1 question of 77 options", shape(1, 77))
        yield case("The same under a fitted file", shape(1, 77), use_fitted=True)
        yield case("1 question of 255 options", shape(1, 255))
        yield case("100 questions", shape(100))
        yield case("A 200-kB state", shape(state=200_000))

    table(("Case", "Requests/s", "p99 ms", "Median ms, one connection"), rows())


def with_text(folder, _):
    """Under a file with text, against one that was fitted on the same labels without it."""

    def case(questions, options, size, as_state=str):
        request, response, worlds = shape(questions, options, max_error=0.1)
        answers = [
            each
            for name, world in worlds.items()
            for each in replace(world, writer=partial(useful, length=30)).answers(seeded(), 3000, name=name)
        ]
        words = " ".join(each.state for each in answers[:1500])
        # Its made-up words are in no language.
        request |= {"state": as_state(f"{_OPENING} {words}"[:size]), "language": "en"}
        found = []
        with nginx(folder, response) as upstream, service_on(folder, upstream) as service:
            for reads_text in (False, True):
                service.upload(fit(collect(answers, words=reads_text)).file.to_bytes())
                alone = wrk(folder, service.url, request, 1, 2)
                found.append((peak(folder, service.url, request).rate, alone.median_ms))
            served = service.post("/v1/systemone", json=request).json()["answers"]
            assert all(answer["coverage"] for answer in served.values())
        (plain_rate, plain_ms), (rate, ms) = found
        return f"{plain_rate:,.0f}", f"{rate:,.0f}", f"{rate / plain_rate:.0%}", f"{ms - plain_ms:.2f}"

    def rows():
        yield "3 questions of 4 options, 200 bytes", *case(3, 4, 200)
        yield "1 question of 77 options, 200 bytes", *case(1, 77, 200)
        yield "The same, 200 kB", *case(1, 77, 200_000)
        yield "The same, 200 kB of HTML mail", *case(1, 77, 600, partial(as_mail, padding=200_000))

    table(("Case", "Requests/s without text", "With", "Kept", "ms added, one connection"), rows())


def in_flight(folder, _):
    request, response, _ = shape()
    (folder / "reply").write_text(json.dumps(response))
    with stand_in(OTHER_CORE, "slow", folder / "reply") as upstream, service_on(folder, upstream) as service:
        service.upload(IMPORTED)
        run = wrk(folder, service.url, request, 500, 10)
        memory = psutil.Process(service.process.pid).memory_info().rss / 1e6
    print(f"500 in flight: {run.rate:,.0f}/s, p99 {run.p99_ms:.0f} ms, {run.errors:.0f} errors, {memory:.0f} MB\n")


def limits(folder, _):
    with nginx(folder, {}) as upstream, service_on(folder, upstream) as service:
        worker = psutil.Process(service.process.pid)
        worker.rlimit(psutil.RLIMIT_DATA, (worker.memory_info().data + 400 * MIB,) * 2)

        def refusal(name, path, make, headers, status, _):
            replies, body = [], make()
            taken = seconds(lambda: replies.append(service.post(path, data=body, headers=headers)))
            assert replies[0].status_code == status
            return name, str(status), f"{1000 * taken:.0f}"

        table(("Past the limit", "Status", "ms"), (refusal(name, *each) for name, each in PAST_LIMITS.items()))


def trust(*_):
    def added(options, together):
        request, response, worlds = shape(1, options)
        calibration = fitted(worlds["q0"].answers(seeded(), 500))

        def run(asks):
            case = read_case(request, response, asks, language="en", state_length=200, embeddings={})
            decide(calibration, [case] * together)

        with_it, without = (
            min(timeit.repeat(partial(run, Asks(trust=each)), number=100, repeat=15)) for each in (True, False)
        )
        return f"{(with_it - without) / 100 / together * 1e6:.0f}"

    rows = ((str(options), added(options, 1), added(options, 32)) for options in (4, 77, 255))
    table(("Options", "µs that `trust` adds, alone", "Among 32 answers"), rows)
