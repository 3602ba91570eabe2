"""Bounded traffic from threads, while something else is done to the service."""

import json
import threading
from collections import Counter
from contextlib import suppress

import requests

from tests.support.service import eventually
from tests.support.upstream import REQUEST

_MOST_EACH = 20_000


class Load:
    """Callers behind a load balancer: they use the replicas that were last seen ready, and pass one that refuses."""

    def __init__(self, *services, callers=8):
        self.ids, self.failures = [], Counter()
        self._services, self._done = services, threading.Event()
        self._threads = [threading.Thread(target=self._call, args=(at,)) for at in range(callers)]
        self._threads.append(threading.Thread(target=self._probe))
        self._ready = set(services)

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self.more()

    def __exit__(self, *_):
        self._done.set()
        for thread in self._threads:
            thread.join()

    def more(self, count=100):
        goal = len(self.ids) + count
        eventually(lambda: len(self.ids) >= goal)
        return self

    def _probe(self):
        while not self._done.wait(0.05):
            self._ready = set(filter(_is_ready, self._services))

    def _call(self, turn):
        for step in range(_MOST_EACH):
            if self._done.wait(0.005):
                return
            service = self._services[(turn + step) % len(self._services)]
            if service not in self._ready:
                continue
            try:
                reply = service.ask(REQUEST)
                self.ids.append(reply.json()["x_calibrant"]["decision_id"]) if reply.ok else self.failures.update(
                    [reply.status_code]
                )
            except requests.RequestException as error:
                if "refused" not in str(error):
                    self.failures[service.port] += 1


def _is_ready(service):
    with suppress(requests.RequestException):
        return service.get("/readyz").ok


def logged_ids(service):
    return [json.loads(line)["id"] for line in service.cli("export").stdout.splitlines()]
