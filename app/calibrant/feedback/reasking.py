"""Ask another model about the log's labelled states. Its answers are evidence with the weights that the labels had."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace

import numpy as np

from calibrant.evidence.collect import collect
from calibrant.evidence.columns import Evidence
from calibrant.evidence.counting import Standing
from calibrant.feedback.export import Wanted, Weights, rows_of
from calibrant.feedback.job_records import Declined
from calibrant.fitting.grouping import ITEMS_FOR_QUESTION
from calibrant.library.asker import KeyRefused
from calibrant.library.asking import Asking, with_answers
from calibrant.library.kept import Asked, Kept
from calibrant.library.requests import Requests
from calibrant.rows.row import LeftOut, Row
from calibrant.settings import UpstreamSettings
from calibrant.store import reasked
from calibrant.store.database import Database
from calibrant.store.decisions import Where
from calibrant.store.records import moment_of
from calibrant.wire.answers import model_of
from calibrant.wire.jsontext import Json, dumps, loads
from calibrant.wire.labelled import LabelledAnswer, Logging
from calibrant.wire.listed import named_if_listed

_CONCURRENCY = 8
_TELLING_SECONDS = 2


@dataclass
class Reasking:
    """`tell` is given its progress in words. It counts its `calls`, and the decisions that it had to leave out."""

    database: Database
    model: str
    upstream: UpstreamSettings
    tell: Callable[[str], None]
    calls: int = 0
    reused: int = 0
    stateless: int = 0
    askable: int = 0
    answered: int = 0

    def evidence(self, window: Where, weights: Weights, *, texts: bool) -> Evidence:
        """Oldest first. Raises Declined."""
        requests = Requests(self.upstream.upstream, self.model, reask=True, any_labels=False)
        asking = Asking(self.upstream, requests, _CONCURRENCY, passes_over=True)
        rows = self._askable(rows_of(self.database, window, weights, Wanted()))
        kept = _KeptInLog(self.database, self.model)
        try:
            return _weighed_as_given(self._labelled(with_answers(rows, asking, nullcontext(kept), self._watch)), texts)
        except KeyRefused as error:
            raise Declined(f"{error}, for the process that runs the job") from None

    @property
    def remarks(self) -> list[str]:
        remarks = [f"made {self.calls:,} calls to {self.model}, and reused {self.reused:,} answers"]
        if self.stateless:
            remarks.append(f"{self.stateless:,} labelled decisions are left out, since their state is not in the log")
        if unanswered := self.askable - self.answered:
            remarks.append(f"{unanswered:,} were refused, or under way when an earlier job was cut short")
        return remarks

    def _askable(self, exported: Iterable[Json]) -> Iterator[Row]:
        """Those whose labels count. Nothing is asked until the last has been given."""
        items = set()
        for number, fields in enumerate(map(named_if_listed, exported), 1):
            row = Row(fields, f"the decision {fields['id']}, row", number, number)
            if not row.has_labels(only_counting=True):
                continue
            if not row.can_be_asked:
                self.stateless += 1
                continue
            items.add(fields["item"])
            self.askable += 1
            yield row
        if len(items) < ITEMS_FOR_QUESTION:
            raise Declined(
                f"only {len(items)} labelled items have their whole state in the log, and a fit needs "
                f"{ITEMS_FOR_QUESTION}; serve with --log-state, or give rows of your own to `fit --reask`"
            )

    def _labelled(self, rows: Iterable[Row]) -> Iterator[LabelledAnswer]:
        for row in rows:
            self.answered += bool(row.fields["targets"])
            logging = Logging(moment_of(row.fields["id"]), audit_rate=None, run=None)
            for answer in row.labelled(LeftOut(), raw_only=True):
                yield answer._replace(logging=logging)

    @contextmanager
    def _watch(self, calls: int, reused: int) -> Iterator[Callable[[], None]]:
        self.reused = reused
        plan = f"making {calls:,} calls to {self.model}, with {reused:,} answers kept from before"
        self.tell(plan)
        told_at = time.monotonic()

        def advance() -> None:
            nonlocal told_at
            self.calls += 1
            if time.monotonic() - told_at > _TELLING_SECONDS:
                told_at = time.monotonic()
                self.tell(f"{plan}: {self.calls:,} made")

        yield advance


def _weighed_as_given(answers: Iterable[LabelledAnswer], texts: bool) -> Evidence:
    """They have the log's times, and rows' own weights."""
    weights = []
    missing = []

    def noted(answer: LabelledAnswer) -> LabelledAnswer:
        weights.append(0.0 if answer.truth.said == "other" else answer.truth.weight)
        missing.append(answer.truth.missing)
        return answer

    evidence = collect(map(noted, answers), texts=texts)
    weight = np.array(weights)
    standing = np.where(weight > 0, Standing.OUTCOME, Standing.INCOMPLETE).astype(np.int8)
    return replace(evidence, weight=weight, missing=np.array(missing), standing=standing)


class _KeptInLog(Kept):
    """A request is noted before it is sent, since one whose reply is lost with its job has been paid for too."""

    def __init__(self, database: Database, model: str) -> None:
        self._database = database
        self._model = model
        self._keys = reasked.keys_for(database, model)

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def get(self, key: str) -> Asked:
        response = reasked.response(self._database, key)
        return Asked(None if response is None else loads(response.encode()))

    def begin(self, key: str, row: Row) -> None:
        reasked.note_sent(self._database, key, row.fields["id"], self._model)

    def add(self, key: str, asked: Asked) -> None:
        assert asked.response
        self._keys.add(key)
        reasked.note_answered(self._database, key, model_of(asked.response), dumps(asked.response).decode())

    def abandon(self, key: str) -> None:
        reasked.forget(self._database, key)
