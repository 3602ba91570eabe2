"""What a caller asks of Calibrant."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from calibrant.errors import Invalid, Place
from calibrant.promises.arrays import Calibrated, Fate, Ruling, Tally
from calibrant.promises.kinds import KINDS, every_topic, topic_of
from calibrant.promises.promise import Promise, Topic
from calibrant.stats.arrays import Floats
from calibrant.wire.jsontext import Json
from calibrant.wire.questions import ABSTENTION, Question, listed
from calibrant.wire.request import check_question_name, question_named, questions_of
from calibrant.wire.served import Grant

TRUST = "trust"
# The fields of a request that hold asks.
ASK_FIELDS = (*KINDS, TRUST)
_LONGEST_NAME = 80


class Ask(NamedTuple):
    """`option` is a position, for a kind that is about one."""

    kind: type[Promise]
    level: float
    option: int | None = None

    @property
    def topic(self) -> Topic:
        return Topic(self.kind, self.option)

    def rule(self, answers: Calibrated, threshold: float | Floats) -> Ruling:
        return self.kind.rule(answers, threshold, self.option)

    def judge(self, fate: Fate) -> Tally:
        return self.kind.judge(fate, self.option)


class Asks(NamedTuple):
    """A request's. A question in `by_question` has all of its promises there, and any other has `promises`.

    `written` gives each of its asks about an option, with the name that the caller used.
    """

    promises: tuple[Ask, ...] = ()
    trust: bool = False
    by_question: Mapping[str, tuple[Ask, ...]] = {}
    written: Mapping[str, Mapping[Ask, str]] = {}

    def of(self, name: str) -> tuple[Ask, ...]:
        return self.by_question.get(name, self.promises)

    def as_answered(self, name: str, question: Question) -> "Asks":
        """An answer may know its options by other names than the request did, and `set` has the answer's."""
        moved = {
            ask: ask._replace(option=question.index[option])
            for ask, option in self.written[name].items()
            if question.index.get(option, ask.option) != ask.option
        }
        if not moved:
            return self
        return self._replace(
            by_question={**self.by_question, name: tuple(moved.get(ask, ask) for ask in self.of(name))}
        )

    def has_any_for(self, name: str) -> bool:
        return bool(self.trust or self.of(name))


class Wish(NamedTuple):
    """An ask as it was written: for the question with this name or for all, and an option by its name."""

    kind: type[Promise]
    level: float
    question: str | None = None
    option: str | None = None


class Wishes(NamedTuple):
    """What is asked for, before it is held against a request's questions."""

    promises: list[Wish]
    trust: bool

    @property
    def name_questions(self) -> bool:
        return any(wish.question is not None for wish in self.promises)

    def check_names(self, request: Json, within: Place = ()) -> None:
        """A misspelt name would silently go without its promise. `within` is the place of the fields."""
        for wish in self.promises:
            if wish.question is not None:
                place = within and (*within, wish.kind.name, wish.question)
                check_question_name(request, wish.question, place, wish.kind.name)

    def asks(self, request: Json, within: Place = ()) -> Asks:
        """Those for questions that the request lacks are passed over."""
        for_all: list[Ask] = []
        by_question: dict[str, list[Ask]] = {}
        written: dict[str, dict[Ask, str]] = {}
        for wish in self.promises:
            if wish.question is None:
                for asks in (for_all, *by_question.values()):
                    asks.append(Ask(wish.kind, wish.level))
            elif wish.question in questions_of(request):
                ask = Ask(wish.kind, wish.level)
                if wish.option is not None:
                    ask = ask._replace(option=_position(wish.option, wish, request, within))
                    written.setdefault(wish.question, {})[ask] = wish.option
                by_question.setdefault(wish.question, for_all.copy()).append(ask)
        return Asks(tuple(for_all), self.trust, {name: tuple(asks) for name, asks in by_question.items()}, written)


def every_ask(levels_of: Callable[[type[Promise]], tuple[float, ...]], options: Iterable[int] = ()) -> list[Ask]:
    """Each kind of promise at each of the levels given for it, and for each of these options."""
    return [Ask(kind, level, option) for kind, option in every_topic(options) for level in levels_of(kind)]


def asks_behind(grants: Iterable[tuple[str, Grant]]) -> tuple[Ask, ...]:
    """From grants with the keys of their topics."""
    return tuple(Ask(topic.kind, grant.level, topic.option) for key, grant in grants if (topic := topic_of(key)))


def read_wishes(given: Mapping[str, Any], places: Mapping[str, Place] | None = None) -> Wishes:
    """From values by field, where None is no ask. `places` say where each stood, for an error."""
    promises: list[Wish] = []
    for name, kind in KINDS.items():
        if (value := given.get(name)) is not None:
            promises.extend(_wishes_in(value, kind, places[name] if places else ()))
    trust = given.get(TRUST)
    if trust is not None and type(trust) is not bool:
        raise Invalid.at(places[TRUST] if places else (), f"{TRUST} must be true or false")
    return Wishes(promises, bool(trust))


def _wishes_in(value: Any, kind: type[Promise], place: Place) -> Iterator[Wish]:
    if not (kind.is_about_option or isinstance(value, dict)):
        yield _checked(Wish(kind, value), place)
        return
    for question, own in _entries(value, kind, place):
        if kind.is_about_option:
            for option, level in _entries(own, kind, place, question):
                yield _checked(Wish(kind, level, question, option), place and (*place, question, option))
        else:
            yield _checked(Wish(kind, own, question), place and (*place, question))


def _entries(value: Any, kind: type[Promise], place: Place, question: str | None = None) -> list[tuple[str, Any]]:
    if not isinstance(value, dict):
        example = f'{{"fraud": {{"yes": {kind.words.example}}}}}'
        message = f"{_named(Wish(kind, 0, question))} must give a level by question and option, as in {example}"
        raise Invalid.at(place if question is None else place and (*place, question), message)
    return [(str(name), own) for name, own in value.items() if own is not None]


def _checked(wish: Wish, place: Place) -> Wish:
    level = wish.level
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        example = wish.kind.words.example
        rule = f"must be a number above 0 and below 1, such as {example} for {example:.0%}"
        raise Invalid.at(place, f"{_named(wish)} {rule}")
    return wish if type(level) is float else wish._replace(level=float(str(level)))


def _position(option: str, wish: Wish, request: Json, within: Place) -> int:
    name = wish.question or ""
    question = question_named(request, name)
    if question and option in question.index:
        return question.index[option]
    if question and option in question.steps_by("positions"):
        return int(option)
    if question and option == ABSTENTION and question.may_abstain:
        return len(question.options)
    remedy = f"use one of {listed(question.options)}" if question and question.options else "that question lists none"
    place = within and (*within, wish.kind.name, name, option)
    raise Invalid.at(place, f"{_named(wish)}: there is no such option; {remedy}")


def _named(wish: Wish) -> str:
    option = "" if wish.option is None else f" of {wish.option[:_LONGEST_NAME]!r}"
    question = "" if wish.question is None else f" in {wish.question[:_LONGEST_NAME]!r}"
    return f"{wish.kind.name}{option}{question}"
