"""Narrow labelled answers to those that a user asked about, whether they come from rows or from the log."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from calibrant.wire.labelled import LabelledAnswer
from calibrant.wire.language import normal_tag


@dataclass(frozen=True)
class Selection:
    """`question` is a name. With a `source`, only its labels are taken."""

    question: str | None = None
    source: str | None = None
    model: str | None = None
    language: str | None = None

    def among(self, answers: Iterable[LabelledAnswer]) -> Iterator[LabelledAnswer]:
        language = normal_tag(self.language) or self.language or None
        for answer in answers:
            if self.question not in (None, answer.name):
                continue
            if self.model not in (None, answer.traffic.model) or language not in (None, answer.traffic.language):
                continue
            if self.source is None:
                yield answer
            elif truth := answer.truth.according_to(self.source):
                yield answer._replace(truth=truth)
