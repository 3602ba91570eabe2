"""An upstream that holds several models, and answers by the state that it is asked about."""

import json
from collections import Counter

from tests.support.listed import listed_response


class Models:
    """A script for the upstream. Each model is given as recorded rows, or as a function of the request."""

    def __init__(self, **models):
        self._models = {name: model if callable(model) else _recorded(model) for name, model in models.items()}
        self.asked = Counter()

    def __call__(self, exchange):
        request = json.loads(exchange.body)
        if request["model"] not in self._models:
            return exchange.reply(422, b'{"detail": "no such model"}')
        self.asked[request["model"], request.get("state") or request["input"]] += 1
        return exchange.reply(
            200, json.dumps(self._models[request["model"]](request) | {"model": request["model"]}).encode()
        )

    def calls_to(self, model):
        return [count for (name, _), count in self.asked.items() if name == model]


def _recorded(rows):
    by_state = {row["state"]: row for row in rows}

    def answer(request):
        if "input" not in request:
            return by_state[request["state"]]["response"]
        row = by_state[request["input"]]
        return listed_response(row["response"], row["questions"])

    return answer
