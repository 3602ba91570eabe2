"""What became of a logged answer, for a person to read."""

from collections.abc import Iterator
from typing import NamedTuple

from calibrant.promises.coverage import Coverage
from calibrant.promises.error import ErrorBound
from calibrant.promises.kinds import topic_of
from calibrant.store.decisions import Logged
from calibrant.store.labels import truths
from calibrant.store.records import Label
from calibrant.wire.answers import Answer
from calibrant.wire.jsontext import plain
from calibrant.wire.labelled import CONTESTED, NO_VERDICT, title_of
from calibrant.wire.served import NOTE_MEANINGS, Served


class OptionLine(NamedTuple):
    title: str
    raw: float
    served: float
    is_chosen: bool
    in_set: bool
    recall: float | None


class Story(NamedTuple):
    """Of an answer that has options. `gold` is what its `labels` say together, if they say anything."""

    name: str
    served: Served
    answer: Answer
    labels: list[Label]
    gold: int | None

    def title(self, option: int) -> str:
        return title_of(self.answer.question, option)

    @property
    def chosen(self) -> str:
        return self.title(self.served.top)

    @property
    def confidence(self) -> float:
        return (self.served.probabilities or self.answer.raw)[self.served.top]

    @property
    def is_contested(self) -> bool:
        return len({label.option for label in self.labels if not label.superseded} - {NO_VERDICT}) > 1

    @property
    def is_settled(self) -> bool:
        return self.gold not in (None, CONTESTED)

    @property
    def is_wrong(self) -> bool:
        return self.is_settled and self.gold != self.served.top

    @property
    def has_missed(self) -> bool:
        """Whether its set lacks the truth, or it is wrong and was sure enough to automate."""
        served = self.served
        was_sure = served.automate or served.note == "held_for_audit"
        return self.is_wrong and bool(was_sure or (served.members is not None and self.gold not in served.members))

    @property
    def coverage(self) -> float | None:
        grant = self.served.grants.get(Coverage.name)
        return grant.promised if grant else None

    @property
    def fate(self) -> str:
        """Whether it was automated, and why not."""
        served = self.served
        grant = served.grants.get(ErrorBound.name)
        noted = f" The answer {NOTE_MEANINGS[served.note]}." if served.note in NOTE_MEANINGS else ""
        if grant is None:
            return f"Not automated: the request had no max_error.{noted}"
        bound = f"at most {100 * grant.level:g}% errors"
        if served.automate:
            return f"Automated, under a promise of {bound}.{noted}"
        if not grant.made or served.note == "held_for_audit":
            return f"Not automated.{noted}"
        kept_for = [self.title(at) for at in self._recalls() if at != served.top and at in (served.members or ())]
        if kept_for:
            return f"Not automated: it might be {' or '.join(kept_for)}, whose recall is promised.{noted}"
        return f"Not automated: it was not sure enough for {bound}.{noted}"

    def options(self) -> list[OptionLine]:
        """Most probable first."""
        served = self.served
        recalls = self._recalls()
        lines = [
            OptionLine(self.title(at), raw, share, at == served.top, at in (served.members or ()), recalls.get(at))
            for at, (raw, share) in enumerate(
                zip(self.answer.raw, served.probabilities or self.answer.raw, strict=True)
            )
        ]
        return sorted(lines, key=lambda line: (not line.is_chosen, -line.served))

    def _recalls(self) -> dict[int, float]:
        """By option, the level that was promised."""
        topics = ((topic_of(key), grant) for key, grant in self.served.grants.items() if grant.made)
        return {topic.option: grant.level for topic, grant in topics if topic and topic.option is not None}


def stories_of(logged: Logged) -> Iterator[Story]:
    truth_by_name = truths(logged.labels)
    for served, answer in logged.labelable():
        name = plain(served.name)
        own_labels = [label for label in logged.labels if label.question == name]
        yield Story(name, served, answer, own_labels, truth_by_name[name].gold if name in truth_by_name else None)
