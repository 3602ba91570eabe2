"""Bounded traffic from threads, while something else is done to the service."""

import json
import threading
from collections import Counter

import requests

from tests.support.service import eventually
from tests.support.upstream import REQUEST

_MOST_EACH = 20_000


class Load:
    """Callers that go to the next replica when one refuses the connection, as a load balancer would."""

    def __init__(self, *services, callers=8):
        self.ids, self.failures = [], Counter()
        self._services, self._done = services, threading.Event()
        self._threads = [threading.Thread(target=self._call, args=(at,)) for at in range(callers)]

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

    def _call(self, turn):
        for step in range(_MOST_EACH):
            if self._done.wait(0.005):
                return
            service = self._services[(turn + step) % len(self._services)]
            try:
                reply = service.ask(REQUEST)
                self.ids.append(reply.json()["x_calibrant"]["decision_id"]) if reply.ok else self.failures.update(
                    [reply.status_code]
                )
            except requests.RequestException as error:
                if "refused" not in str(error):
                    self.failures[service.port] += 1


def logged_ids(service):
    return [json.loads(line)["id"] for line in service.cli("export").stdout.splitlines()]
